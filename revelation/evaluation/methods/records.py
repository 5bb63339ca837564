"""What a method says of one policy's second and third rungs, and of the log as a whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.policy_result import Lift


@dataclass(frozen=True)
class Verdict:
    """The second rung, as a result reports it."""

    bounds: Bounds
    unsupported: float
    #: Why the policy is only bounded; None where it is identified.
    reason: str | None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Value:
    """The third rung."""

    value: Estimate
    draws: Array
    lift: Lift | None = None
    lift_draws: Array | None = None
    #: As in `Evidence`.
    prior_part: float | None = None

    @classmethod
    def of(cls, draws: Array, lift: Array | None, level: float) -> Value:
        summary = None if lift is None else Lift.from_draws(lift, level)
        return cls(Estimate.from_draws(draws, level), draws, summary, lift)

    def at(self, point: float) -> Value:
        """With another estimate, and the lift's to match."""
        value, lift = Estimate.covering(point, self.value.lower, self.value.upper), self.lift
        if lift:
            gain = lift.estimate + point - self.value.estimate
            lift = replace(lift, **asdict(Estimate.covering(gain, lift.lower, lift.upper)))
        return replace(self, value=value, lift=lift)

    def reaching(self, wider: Bounds) -> Value:
        """With an interval that covers that one too, and the lift's as much wider."""
        value, lift = self.value, self.lift
        down, up = min(wider.lower - value.lower, 0.0), max(wider.upper - value.upper, 0.0)
        value = replace(value, lower=value.lower + down, upper=value.upper + up)
        lift = lift and replace(lift, lower=lift.lower + down, upper=lift.upper + up)
        return replace(self, value=value, lift=lift)

    def inside(self, outer: Bounds) -> Value:
        """Cut to that interval. If the estimate has to move, its draws and the lift move too."""
        value = self.value.inside(outer)
        if not (shift := value.estimate - self.value.estimate):
            return replace(self, value=value)
        moved = replace(self, value=value, draws=self.draws + shift)
        if self.lift is None or self.lift_draws is None:
            return moved
        draws = self.lift_draws + shift
        figures = (self.lift.estimate + shift, self.lift.lower + shift, self.lift.upper + shift)
        return replace(moved, lift=Lift(*figures, float(np.mean(draws > 0))), lift_draws=draws)


@dataclass(frozen=True)
class Account:
    """What a result says of the log as a whole."""

    assumptions: tuple[str, str, str]
    notes: Sequence[str] = ()
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    #: Of anything but the policies' values, each shaped (chain, draw, …).
    draws: Mapping[str, Array] = field(default_factory=dict)
