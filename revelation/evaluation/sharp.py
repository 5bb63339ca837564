"""The second rung: what also holds if, given the features, actions were unrelated to rewards."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from revelation.estimators.intervals import Mean
from revelation.evaluation.revealed import Bound, Ends
from revelation.logs.actions import SLACK
from revelation.processes.revelation import ROUNDING, End, Revealed, Sharp
from revelation.tables.moments import Average

#: The probability of weights so far from their expected mean, were the support and propensities
#: right: first for a wider interval, and then for a verdict.
_DOUBTFUL, _REFUTED = 0.025, 1e-4
#: Rows that show less than this share of an outcome's variance are scaled up no further.
LEAST_SHOWN = 0.02
#: A revealed end takes the place of an estimated one that it beats by so many standard errors.
_CLEARLY = 3


@dataclass(frozen=True)
class SharpEnds:
    ends: Ends
    #: Each end's doubly robust estimate, where the value may lean on the outcome model.
    robust: tuple[Average | None, Average | None]
    #: The share of customers for whom the log cannot give the policy's reward.
    unsupported: float
    #: The weights' mean over what it should be, where they differ beyond chance; else 1.
    weight_ratio: float = 1.0
    #: Wider ends, which the intervals must cover too.
    doubts: tuple[Ends, ...] = ()
    #: Whether the estimated ends lay clearly outside the revealed ones, which then replace them.
    refuted: bool = False

    @property
    def placed(self) -> bool:
        """Whether the features say which customers lack support."""
        return self.weight_ratio >= 1 and any(self.robust)


def unrevealed(revealed: Ends, terms: Revealed[Average]) -> SharpEnds:
    """Where rows can stand only for themselves."""
    return SharpEnds(revealed, (None, None), _share(terms.hidden.value))


def sharp_ends(
    terms: Sharp[Average], revealed: Ends, all_revealed: bool, borrowed: tuple[float, float]
) -> SharpEnds:
    """Each end is model + residual·expected/weight: self-normalised and doubly robust.

    Weights average to the share of customers who could have got the action. Where they fall short,
    some could not, though the features do not say who, and only the `blind` ends stand.
    """
    pair, limits = terms.ends, revealed[0].limits
    robust = [end.model + residual(end) for end in pair]
    leverages = [leverage(end, terms.stake) for end in pair]
    low, high = (
        Bound(robust[at] + pair[at].slack, limits, leverages[at], borrowed[at]) for at in (0, 1)
    )
    least, most = (Bound(pair[at].blind + pair[at].slack, limits, leverages[at]) for at in (0, 1))
    blind = least, most
    unsupported = _share(terms.unsupported.value)
    if all_revealed:
        return SharpEnds(revealed, (robust[0], robust[1]), unsupported)
    ratio = min(
        (_ratio(end, end.possible_weights.most, _REFUTED) for end in pair), key=_shortfall_first
    )
    if ratio < 1:
        sharp = SharpEnds(blind, (None, None), 1 - ratio * (1 - unsupported), ratio)
    elif terms.low.posterior is None and not (terms.low.weight.value or terms.high.weight.value):
        sharp = SharpEnds(blind, (None, None), unsupported)
    else:
        doubts = (blind,) * any(map(_is_doubtful, pair))
        sharp = SharpEnds((low, high), (robust[0], robust[1]), unsupported, ratio, doubts)
    return _tightened(sharp, revealed) if sharp.unsupported else sharp


def _tightened(sharp: SharpEnds, revealed: Ends) -> SharpEnds:
    """With each revealed end that is clearly the tighter in place of the estimated one."""
    (low, high), (robust_low, robust_high) = sharp.ends, sharp.robust
    if _beats(revealed[0], low, 1):
        low, robust_low = revealed[0], None
    if _beats(revealed[1], high, -1):
        high, robust_high = revealed[1], None
    return replace(sharp, ends=(low, high), robust=(robust_low, robust_high))


def conflict(sharp: Ends, revealed: Ends) -> bool:
    """Whether the two rungs have no value in common, which refutes what the second assumes."""
    return _beats(revealed[0], sharp[1], 1) or _beats(revealed[1], sharp[0], -1)


def residual(end: End[Average]) -> Average:
    """Self-normalised, and scaled up where rows show only part of an outcome."""
    normalised = end.residual * (end.expected / end.weight) if end.weight.value else end.residual
    return normalised * magnification(end)


def magnification(end: End[Average]) -> float:
    """The inverse of the share of an outcome's variance that rows show."""
    return 1 / max(1 - end.unseen_noise.value / (end.noise.value + 1e-300), LEAST_SHOWN)


def leverage(end: End[Average], stake: Average) -> float:
    """The share of the estimate that one more row, as heavy as the weights are, could decide."""
    supported = end.expected.value / (stake.value + 1e-300)
    effective = end.weight.effective_size or 1.0
    return magnification(end) * max(supported / effective, 1 / stake.moments.units)


def _ratio(end: End[Average], heaviest: float, tail: float) -> float:
    """The weights' mean over what it should be, or 1 where chance could explain the difference."""
    if np.isinf(end.possible_weights.most) or not end.expected.value:
        return 1.0
    expected = end.expected.value
    weight = Mean.of(end.weight - end.expected + expected, (0.0, max(heaviest, expected)))
    too_high = weight.lower(tail) > expected * (1 + SLACK)
    too_low = weight.upper(tail) < expected * (1 - SLACK)
    return end.weight.value / expected if too_high or too_low else 1.0


def _is_doubtful(end: End[Average]) -> bool:
    """Whether the weights fall short, unless the log happened to miss heavier ones."""
    return _ratio(end, end.weights.most, _DOUBTFUL) < 1


def _shortfall_first(ratio: float) -> tuple[bool, float]:
    return ratio == 1, ratio


def _beats(revealed: Bound, estimated: Bound, way: int) -> bool:
    """Whether the revealed end is clearly the tighter, as where the support is underrated."""
    own, other = revealed.mean, estimated.mean
    noise = (own.variance + other.variance) ** 0.5
    return way * (own.point - other.point) > _CLEARLY * noise + ROUNDING * (own.most - own.least)


def _share(share: float) -> float:
    return min(share, 1.0) if share > ROUNDING else 0.0
