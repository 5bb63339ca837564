"""What `design` returns, in words, tables and JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from revelation.decisions.limits import Setting
from revelation.display import Displayed, Document, Grid, decimals_for
from revelation.estimators.intervals import Estimate
from revelation.evaluation.policy_result import PolicyResult


@dataclass(frozen=True, kw_only=True)
class Arm(Setting):
    """One price of the test."""

    share: float
    customers: int


@dataclass(frozen=True)
class Widths:
    """Of the value's interval, and of the sharp bounds before sampling error."""

    interval: float
    bounds: float

    @classmethod
    def of(cls, answers: Sequence[PolicyResult]) -> Widths:
        """The means over some results."""
        widths = [(p.value.upper - p.value.lower, p.bounds.high - p.bounds.low) for p in answers]
        return cls(*np.mean(widths, axis=0).tolist())


@dataclass(frozen=True)
class Forecast:
    """What is known of one policy now, and what should be after the test."""

    name: str
    now: Widths
    after: Widths

    @classmethod
    def of(cls, now: PolicyResult, rehearsed: Sequence[PolicyResult]) -> Forecast:
        return cls(now.name, Widths.of([now]), Widths.of(rehearsed))


@dataclass(frozen=True, repr=False)
class Plan(Displayed):
    """A test that gives each new customer one of the arms' prices at random."""

    rows: int
    level: float
    customers: int
    arms: tuple[Arm, ...]
    #: The column that a multiplier or a markup applies to.
    reference: str | None
    policies: tuple[Forecast, ...]
    #: The reward that the whole test forgoes. It is negative where the test should earn more.
    cost: Estimate
    cost_against: str
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The plan in JSON types, as `--json` prints it."""
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    def document(self) -> Document:
        digits = decimals_for(policy.after.interval for policy in self.policies)
        arms = [[a.said(self.reference), f"{a.share:.1%}", f"{a.customers:,}"] for a in self.arms]
        widths = [
            [
                p.name,
                *(f"{width.bounds:.{digits}f}" for width in (p.now, p.after)),
                *(f"{width.interval:.{digits}f}" for width in (p.now, p.after)),
            ]
            for p in self.policies
        ]
        return [
            f"Offer {self.customers:,} new customers these prices, at random.",
            Grid(["price", "share", "customers"], arms),
            f"The widths of the sharp bounds and the {100 * self.level:g}% interval should become:",
            Grid(["policy", "bounds now", "after", "interval now", "after"], widths),
            self._cost(),
            *(f"Note: {note}" for note in self.notes),
        ]

    def _cost(self) -> str:
        digits = decimals_for([self.cost.upper - self.cost.lower])
        way, word = (1, "less") if self.cost.estimate > 0 else (-1, "more")
        ends = sorted((way * self.cost.lower, way * self.cost.upper))
        middle, low, high = (f"{x:z,.{digits}f}" for x in (way * self.cost.estimate, *ends))
        return (
            f"In all, the test should earn {middle} [{low}, {high}] {word} than "
            f"{self.cost_against} would from the same customers."
        )
