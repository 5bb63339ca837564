"""Importance weighting: IPS, SNIPS and the doubly robust estimator."""

from __future__ import annotations

from revelation.arrays import Array
from revelation.estimators.intervals import Mean
from revelation.estimators.moments import Moments


def terms(weight: Array, reward: Array, predicted: Array, residual: Array) -> dict[str, Array]:
    """The per-row terms whose `Moments` give all three estimates.

    `weight` is π(b|x)/p(b|x) for the logged action b. `predicted` is a model's reward under the
    policy, and `residual` is the logged reward minus the model's reward for b.
    """
    return {"weight": weight, "ips": weight * reward, "dr": predicted + weight * residual}


def estimates(moments: Moments, least: float, most: float) -> dict[str, Mean]:
    """IPS = mean(w·r), SNIPS = Σw·r / Σw and DR = mean(predicted + w·residual).

    Each needs every action of the policy to have had a positive propensity, and some weight to
    be positive. The value lies in [least, most].
    """
    size, weight = moments.effective_size("weight"), moments["weight"]
    ratio, leverage = moments["ips"] / weight, max(weight / size, 1 / moments.units)
    spread = moments.variance(ips=1.0, weight=-ratio) / weight**2
    return {
        "ips": Mean(moments["ips"], moments.variance(ips=1.0), leverage, least, most),
        "snips": Mean(ratio, spread, 1 / size, least, most),
        "dr": Mean(moments["dr"], moments.variance(dr=1.0), leverage, least, most),
    }
