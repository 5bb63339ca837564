"""Prior-free estimators, support and intervals."""
