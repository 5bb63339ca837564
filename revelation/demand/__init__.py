"""Monotone priors, inference, inclusion probabilities and the nonparametric curve."""
