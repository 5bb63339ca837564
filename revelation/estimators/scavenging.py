"""Exploration scavenging (Langford, Strehl and Wortman 2008), for logs with no propensities.

It needs each action to have been chosen without regard to that row's features. `times` holds
T(a), how often each action was chosen. Radii are for rewards in [0, 1], and fail with
probability `delta`.
"""

from __future__ import annotations

import numpy as np

from revelation.arrays import Array

#: The adaptive radius is tightest for actions with some tens of times this many rows.
_START = 20.0


def estimate(earned: Array, action: Array, times: Array) -> float:
    """Σₜ rₜ·1[h(xₜ) = aₜ] / T(aₜ), where `earned` holds each row's numerator."""
    return float(np.bincount(action, earned, len(times)) @ (1 / np.maximum(times, 1)))


def published_radius(times: Array, delta: float = 0.05, policies: int = 1) -> float:
    """Theorem 2.1's Σₐ √(2 ln(2kT/δ) / T(a)); for several policies, Corollary 2.1's regret.

    Regret is up to twice a deviation, yet the corollary has no factor 2. It holds all the same,
    because Hoeffding's inequality for rewards in [0, 1] gives half of the theorem's radius.
    """
    times = np.asarray(times, dtype=float)
    return float(np.sqrt(2 * np.log(2 * len(times) * times.sum() * policies / delta) / times).sum())


def radius(times: Array, delta: float = 0.05, reach: Array | float = 1.0) -> float:
    """Hoeffding's √(ln(2/δ)/2 · Σₐ c(a)²/T(a)), for a schedule that ignores past rewards.

    `reach` is c(a), the greatest probability that the policy gives each action.
    """
    return float(np.sqrt(np.log(2 / delta) / 2 * np.sum(np.square(reach) / np.asarray(times))))


def adaptive_radius(times: Array, delta: float = 0.05, reach: Array | float = 1.0) -> float:
    """A radius for any schedule that depends only on the past, and for all times at once.

    Each action's sum of errors S(a) has Robbins's normal-mixture supermartingale. One action
    moves at a time, so their product is one too, and by Ville's inequality
    Σₐ 2S(a)²/(T(a) + ρ) stays under ln(1/δ) + ½ Σₐ ln(1 + T(a)/ρ). Cauchy-Schwarz then bounds
    Σₐ c(a)·S(a)/T(a).
    """
    times = np.asarray(times, dtype=float)
    budget = np.log(1 / delta) + np.log1p(times / _START).sum() / 2
    return float(np.sqrt(budget / 2 * np.sum(np.square(reach) * (times + _START) / times**2)))
