"""The sharp bounds of one policy's value less another's.

They are narrower than the two policies' own bounds would give, since both must be read off one
population. The revelation nets out what the two share, and then

    low = low(π) − high(π₀),    high = high(π) − low(π₀).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from revelation.arrays import Array
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.revealed import Bound, Ends
from revelation.evaluation.sums import Pass, Question, Reliance, Terms
from revelation.logs.batch import Batch
from revelation.processes.revelation import ROUNDING, Netted
from revelation.tables.moments import Average


class Summed(NamedTuple):
    #: For the low end and the high one, the terms of the policy and of the baseline.
    ends: tuple[tuple[Terms[Any], ...], ...]
    agreed: Any
    cancelled: tuple[tuple[Any, Any], ...]


@dataclass(frozen=True, eq=False)
class DifferencePass(Pass):
    """A `Pass` for a policy and its baseline, which gives the moments of one `Summed`."""

    #: For netted choices that follow the logged action: their totals, laid out as `Summed.ends`.
    totals: Any = None

    def netted(self, batch: Batch, choices: Sequence[Any], outcomes: Any) -> Netted:
        comparable = all(q.reliance is not Reliance.REVEALED for q in self.questions)
        support = self.logging.support(batch) if self.logging and comparable else None
        return self.revelation.netted(batch, choices[0], choices[1], support, outcomes)

    def terms(
        self, batch: Batch, choices: Sequence[Any], logged: Any, outcomes: Any
    ) -> Iterator[Any]:
        netted, ends = self.netted(batch, choices, outcomes), []
        for at, pair in enumerate(netted.ends):
            if self.totals:
                own = zip(pair, self.totals[at], strict=True)
                pair = tuple(choice._replace(transfers=totals) for choice, totals in own)
            ends.append(tuple(super().terms(batch, pair, logged, outcomes)))
        yield Summed((ends[0], ends[-1]), netted.agreed, netted.cancelled)


@dataclass(frozen=True, eq=False)
class Difference:
    questions: Sequence[Question]
    summed: Summed
    #: As in `Ladder`.
    draws: Callable[[Any], Array]

    @property
    def none(self) -> bool:
        """Whether the two policies agree in every row."""
        return bool(self.summed.agreed.value > 1 - ROUNDING)

    @cached_property
    def ladders(self) -> list[list[Ladder]]:
        """Laid out as `Summed.ends`."""
        return [
            [Ladder(q, terms, self.draws) for q, terms in zip(self.questions, pair, strict=True)]
            for pair in self.summed.ends
        ]

    def ends(self, of: Callable[[Ladder], Ends]) -> Ends:
        """`of` gives the ends of each netted policy."""
        (policy, baseline), (other_policy, other_baseline) = self.ladders
        limits = (
            min(policy.limits[0] - baseline.limits[1], 0.0),
            max(other_policy.limits[1] - other_baseline.limits[0], 0.0),
        )
        low = _less(of(policy)[0], of(baseline)[1], self._cancelled(0), limits)
        high = _less(of(other_policy)[1], of(other_baseline)[0], self._cancelled(-1) * -1.0, limits)
        return low, high

    def _cancelled(self, at: int) -> Average:
        """The lesser serves wherever the two policies' ends are of different rungs."""
        revealed, sharp = self.summed.cancelled[at]
        if all(ladder.sharp.ends is ladder.revealed for ladder in self.ladders[0]):
            return revealed
        return min(revealed, sharp, key=lambda average: average.value)


def _less(end: Bound, other: Bound, cancelled: Average, limits: tuple[float, float]) -> Bound:
    """One more row moves either end by its leverage times its range."""
    span = limits[1] - limits[0]
    reach = sum(b.mean.leverage * (b.limits[1] - b.limits[0]) for b in (end, other))
    leverage = reach / span if reach and span else None
    average = end.average - other.average + cancelled
    return Bound(average, limits, leverage, end.borrowed + other.borrowed)
