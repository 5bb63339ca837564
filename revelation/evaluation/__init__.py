"""The ladder for each policy, and the result type."""
