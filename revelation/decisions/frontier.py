"""Reward against conversion, and the least sacrifice that meets `min_conversion`.

Where customers or groups get prices of their own, each maximises reward + λ·conversion, with one λ
for all. No other choice then earns more at as high a conversion (Everett 1963).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from revelation.arrays import Array
from revelation.decisions.limits import Setting
from revelation.errors import InputError
from revelation.estimators.intervals import Estimate

#: λ is sought up to this many times the spread of the rewards, in so many halvings.
_STEEPEST, _HALVINGS = 1e6, 60


@dataclass(frozen=True, kw_only=True)
class Point(Setting):
    """One candidate. With `by` that is a whole table of prices, so it has no setting."""

    reward: Estimate
    conversion: Estimate
    #: Whether no other candidate has both a higher reward and a higher conversion.
    efficient: bool = True


def frontier(points: Sequence[Point]) -> tuple[Point, ...]:
    pairs = np.array([(point.reward.estimate, point.conversion.estimate) for point in points])
    beaten = [(pair < pairs).all(axis=1).sum() for pair in pairs]
    return tuple(replace(p, efficient=not lost) for p, lost in zip(points, beaten, strict=True))


def converting(score: Array, conversion: Array, weight: Array) -> Callable[[float], float]:
    """From λ to the overall conversion. The arrays are shaped (candidate, customer or group)."""

    def reached(bonus: float) -> float:
        chosen = (score + bonus * conversion).argmax(axis=0)
        return float(np.average(conversion[chosen, np.arange(len(chosen))], weights=weight))

    return reached


def steepest(score: Array) -> float:
    """A λ at which only the conversion counts."""
    return _STEEPEST * (float(np.ptp(score[np.isfinite(score)])) or 1.0)


def least_bonus(reached: Callable[[float], float], most: float, wanted: float) -> float:
    """The least λ that reaches the wanted conversion, or `most` if none does."""
    if reached(0.0) >= wanted:
        return 0.0
    low, high = 0.0, most
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if reached(middle) >= wanted else (middle, high)
    return high


def refuse_unreached(wanted: float | None, highest: float) -> None:
    if wanted is not None and highest < wanted:
        raise InputError(
            f"No allowed price reaches a conversion of {wanted:.2%}: the highest is {highest:.2%}. "
            "Lower min_conversion, widen the limits, or test more attractive prices with design."
        )
