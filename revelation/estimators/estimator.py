"""What an estimator is: terms for each row, and a function of their averages."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from revelation.arrays import Array
from revelation.estimators.intervals import Bounds, Estimate, Mean
from revelation.logs.policies import Policy
from revelation.logs.rewards import Tally
from revelation.processes.revelation import Sharp, Weighted
from revelation.tables.moments import Average


@dataclass(frozen=True)
class NotComputable:
    reason: str

    def __add__(self, other: NotComputable) -> NotComputable:
        return self


@dataclass(frozen=True)
class Setting:
    """What is known of the whole log before any pass, and the user's options."""

    revelation: Any
    #: About how many independent rows there are.
    units: float
    shrinkage: Array | None = None
    switch: Array | None = None
    #: For a general log: its totals, τ if the user gave it, and whether the schedule of its
    #: actions may have reacted to their rewards.
    tally: Tally | None = None
    threshold: float | None = None
    adaptive: bool = False
    #: For a price log: whether its rows × prices are too many to visit.
    too_many_cells: bool = False


@dataclass(frozen=True, eq=False)
class Nuisances:
    """One policy on one batch, with the logging policy and the outcome model for its rows."""

    batch: Any
    policy: Policy
    choice: Any
    logging: Any
    support: Any
    outcomes: Any
    sharp: Sharp[Any] | None
    weighted: Weighted | None

    def corrected(self, weight: Array) -> Array:
        """q(x, π) + weight·(r − q(x, b)) for each row."""
        assert self.weighted
        return self.weighted.predicted + self.batch.per_row(weight * self.weighted.residual)

    @cached_property
    def weighted_reward(self) -> Array:
        assert self.weighted
        return self.batch.per_row(self.weighted.weight * self.weighted.reward)

    @cached_property
    def doubly_robust(self) -> Array:
        assert self.weighted
        return self.corrected(self.weighted.weight)


@dataclass(frozen=True)
class Evidence:
    """What the ladder found for the policy."""

    level: float
    #: The least and the greatest value.
    limits: tuple[float, float]
    sharp: Sharp[Average] | None
    bounds: Bounds
    #: The mean importance weight, and why it cannot be used, if it cannot.
    weight: Average | None
    obstacle: str | None
    #: An interval that replaces those for a fixed logging policy, where that may have adapted.
    time_uniform: tuple[float, float] | None
    #: The variance of the value's draws, and how much of their mean lies above the low bound.
    #: The second is None where the value does not rest on a model.
    variance: float
    prior_part: float | None

    def interval(self, average: Average, leverage: float | None = None) -> Estimate:
        """By default, one more row could weigh as much as the weights' effective size says."""
        if self.time_uniform:
            return Estimate.covering(average.value, *self.time_uniform)
        if leverage is None:
            assert self.weight
            leverage = max(
                self.weight.value / self.weight.effective_size, 1 / average.moments.units
            )
        return Mean.of(average, self.limits, leverage).interval(self.level)


@dataclass(frozen=True)
class Estimator(ABC):
    #: Its key in `estimators`.
    name: ClassVar[str]
    #: Whether it is withheld wherever the importance weights cannot be used.
    needs_weights: ClassVar[bool] = True
    setting: Setting

    @abstractmethod
    def terms(self, nuisances: Nuisances) -> Any:
        """A record for `Moments.of`; `NotComputable`; or None, for a log that it does not suit."""

    @abstractmethod
    def estimate(self, terms: Any, evidence: Evidence) -> Estimate | NotComputable:
        """From that record over the whole log, with an `Average` for each per-row term."""
