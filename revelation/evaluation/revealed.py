"""The first rung: what holds however the logged actions were chosen."""

from __future__ import annotations

from dataclasses import dataclass, replace

from revelation.estimators.intervals import Mean
from revelation.processes.revelation import Range, Revealed
from revelation.tables.moments import Average

#: The mean margin is itself an estimate, so a value may pass it by this many standard errors.
_ERRORS = 3


@dataclass(frozen=True)
class Bound:
    """An estimate of one end of a rung."""

    average: Average
    limits: tuple[float, float]
    leverage: float | None = None
    #: Variance beyond the sampling of rows.
    borrowed: float = 0.0

    @property
    def mean(self) -> Mean:
        mean = Mean.of(self.average, self.limits, self.leverage)
        return replace(mean, variance=mean.variance + self.borrowed)

    def less(self, baseline: Average) -> Bound:
        """The same end of the lift."""
        least, most = (limit - baseline.value for limit in self.limits)
        return replace(self, average=self.average - baseline, limits=(least, most))


Ends = tuple[Bound, Bound]


def revealed_ends(terms: Revealed[Average]) -> Ends:
    """The mean of the reward where a row shows it, and elsewhere of the worst or best case."""
    limits = value_limits(terms.range)
    return Bound(terms.low, limits), Bound(terms.high, limits)


def value_limits(terms: Range[Average]) -> tuple[float, float]:
    least = terms.least.value - _ERRORS * terms.least.variance**0.5
    most = terms.most.value + _ERRORS * terms.most.variance**0.5
    return max(least, terms.extent.least), min(most, terms.extent.most)
