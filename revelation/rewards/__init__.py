"""Models of the reward that assume no order among the actions."""
