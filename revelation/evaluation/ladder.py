"""One policy's sums over a log, and the two rungs that need no prior."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from revelation.arrays import Array
from revelation.estimators.intervals import Bounds, bounds_interval
from revelation.evaluation.revealed import Bound, Ends, revealed_ends, value_limits
from revelation.evaluation.sharp import SharpEnds, conflict, sharp_ends, unrevealed
from revelation.evaluation.sums import Question, Reliance, Terms
from revelation.processes.revelation import ROUNDING, Sharp
from revelation.tables.moments import Average


@dataclass(frozen=True, eq=False)
class Ladder:
    question: Question
    terms: Terms[Average]
    #: From the `posterior` of an end or of the baseline to the draws of its `model`.
    draws: Callable[[Any], Array]

    @property
    def sharp_terms(self) -> Sharp[Average]:
        assert self.terms.sharp
        return self.terms.sharp

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value."""
        return self.revealed[0].limits

    @cached_property
    def baseline(self) -> Bound | None:
        """What the logging policy earned."""
        baseline = self.terms.baseline
        return Bound(baseline.reward, value_limits(baseline.range)) if baseline else None

    @cached_property
    def revealed(self) -> Ends:
        return revealed_ends(self.terms.revealed)

    def revealed_bounds(self, level: float) -> Bounds:
        """Every later rung is kept inside their interval."""
        return interval([self.revealed], level)

    @cached_property
    def sharp(self) -> SharpEnds:
        terms, question = self.sharp_terms, self.question
        all_revealed = self.terms.revealed.hidden.value < ROUNDING
        # Rows with a logged action reveal every reward of another policy only by luck.
        conclusive = all_revealed and (question.policy.on_policy or self.terms.weight is None)
        if conclusive or question.reliance is Reliance.REVEALED:
            return unrevealed(self.revealed, self.terms.revealed)
        # With no weights, one step from a model's fit does not shed that model's own doubt.
        unweighted = terms.low.posterior is not None and self.terms.weight is None
        low, high = (self.draws(end.posterior).var() if unweighted else 0.0 for end in terms.ends)
        sharp = sharp_ends(terms, self.revealed, all_revealed, (low, high))
        if conflict(sharp.ends, self.revealed):
            return replace(unrevealed(self.revealed, self.terms.revealed), refuted=True)
        return sharp


def interval(ends: Sequence[Ends], level: float) -> Bounds:
    """The first pair of ends, with an interval that covers those of all."""
    each = [bounds_interval(low.mean, high.mean, level) for low, high in ends]
    return replace(each[0], lower=min(b.lower for b in each), upper=max(b.upper for b in each))
