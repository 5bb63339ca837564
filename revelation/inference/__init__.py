"""Laplace, learned scales, NUTS and model weights, for any NumPyro model."""
