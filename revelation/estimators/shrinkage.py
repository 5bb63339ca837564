"""Tamed importance weights for the doubly robust estimator: some bias, for less variance."""

from __future__ import annotations

import numpy as np

from revelation.arrays import Array


def shrunk(weight: Array, strength: float) -> Array:
    """λw/(w² + λ) (Su, Dimakopoulou, Krishnamurthy and Dudík 2020). A large λ leaves w alone."""
    return weight / (1 + weight * weight / strength)


def switched(weight: Array, limit: float) -> Array:
    """w up to τ, then 0, which leaves the row to the model (Wang, Agarwal and Dudík 2017)."""
    return np.where(weight <= limit, weight, 0.0)
