"""One policy's ladder, from fewest assumptions to most."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from revelation.arrays import Array
from revelation.estimators.intervals import Bounds, Estimate


@dataclass(frozen=True)
class Lift(Estimate):
    """A policy's value minus the baseline's."""

    probability_positive: float

    @classmethod
    def from_draws(cls, draws: Array, level: float) -> Lift:
        summary = Estimate.from_draws(draws, level)
        return cls(**asdict(summary), probability_positive=float(np.mean(draws > 0)))


@dataclass(frozen=True)
class PolicyResult:
    """One policy's ladder. Amounts are rewards per row, which is the result's `unit`."""

    name: str
    status: Literal["identified", "bounded"]
    value: Estimate
    lift: Lift | None
    bounds: Bounds
    revealed_bounds: Bounds
    estimators: Mapping[str, Estimate | None] | None
    #: Why each estimator that is None is not computable.
    not_computable: Mapping[str, str] = field(default_factory=dict)
    #: The share of customers who could not have been given the policy's action.
    unsupported_share: float = 0.0
    #: Why the policy is only bounded, as a sentence.
    reason: str | None = None
    #: How many equally weighted rows the importance weights are worth.
    effective_sample_size: float | None = None
    notes: tuple[str, ...] = ()
    #: Known only in a simulation.
    true_value: float | None = None
    #: The sharp bounds of the lift.
    lift_bounds: Bounds | None = None
    #: The lift over the size of the baseline's value; None where that may be zero.
    relative_lift: Estimate | None = None
    #: The lift times the result's `volume`.
    total_lift: Estimate | None = None
    #: In a price log, the share who buy.
    conversion: Estimate | None = None
    #: How many rows the answer is for.
    rows: int | None = None
    #: With `by`, the same answer for each level.
    groups: Mapping[str, PolicyResult] | None = None

    def to_dict(self) -> dict[str, Any]:
        groups = {name: group.to_dict() for name, group in (self.groups or {}).items()} or None
        return {**asdict(replace(self, groups=None)), "notes": list(self.notes), "groups": groups}
