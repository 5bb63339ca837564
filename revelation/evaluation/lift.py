"""A policy against the baseline: the lift, its sharp bounds, and the lift as a fraction."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace

import numpy as np

from revelation.arrays import Array
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.draws import DRAWS, in_order_of
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.evaluation.revealed import Ends

#: A model's lift gives way to the rows' own once they differ by so many standard errors.
CLEARLY = 3
NO_LIFT = Bounds(0.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Comparison:
    lift: Lift
    bounds: Bounds | None
    #: Of the lift and of the baseline's value, jointly.
    draws: Array
    baseline: Array

    @classmethod
    def of_equals(cls, baseline: Array) -> Comparison:
        return cls(Lift(0.0, 0.0, 0.0, 0.0), NO_LIFT, np.zeros(DRAWS), baseline)

    def given_to(
        self, policy: PolicyResult, baseline: Estimate | None, volume: float | None, level: float
    ) -> PolicyResult:
        """With this lift in each of its forms. `baseline` is the baseline's value."""
        lift = self.lift
        return replace(
            policy,
            lift=lift,
            lift_bounds=self.bounds,
            relative_lift=baseline and _relative(lift, self.draws, baseline, self.baseline, level),
            total_lift=Estimate(*(volume * x for x in astuple(lift)[:3])) if volume else None,
        )


def _relative(
    lift: Estimate, lift_draws: Array, baseline: Estimate, baseline_draws: Array, level: float
) -> Estimate | None:
    """lift / |baseline|, from joint draws. None where the baseline may be worth nothing.

    The lift's draws are first stretched to its interval, so the two agree on the sign.
    """
    if baseline.lower <= 0 <= baseline.upper:
        return None
    tails = [(1 - level) / 2, (1 + level) / 2]
    (least, most), draws = np.quantile(lift_draws, tails), lift_draws
    if most > least:
        draws = lift.lower + (draws - least) * (lift.upper - lift.lower) / (most - least)
    size = np.maximum(np.abs(baseline_draws), 1e-9 * abs(baseline.estimate))
    point = lift.estimate / abs(baseline.estimate)
    return Estimate.covering(point, *np.quantile(draws / size, tails))


def as_point(bounds: Bounds) -> Bounds:
    """For what is identified, whose two estimated ends differ only by rounding."""
    middle = (bounds.low + bounds.high) / 2
    return replace(bounds, low=middle, high=middle)


def corrected(model: Array, own: Array, ends: Ends) -> Array:
    """A posterior's draws of a lift, moved towards the draws that the rows give alone.

    Two policies may differ for so few customers that a bias there never shows in either value.
    For a distance d from the nearer sharp bound, whose variance is σ², the rows' share is

        k = τ² / (τ² + σ²),    τ² = max(d² − (3σ)², 0).
    """
    centre, (low, high) = float(np.median(model)), (end.mean for end in ends)
    distance = max(low.point - centre, centre - high.point, 0.0)
    variance = (low if centre < low.point else high).spread ** 2
    excess = max(distance**2 - CLEARLY**2 * variance, 0.0)
    share = excess / (excess + variance) if excess else 0.0
    return model + share * (in_order_of(own, model) - model)
