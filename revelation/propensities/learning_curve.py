"""Whether what the scores leave unexplained is chance, or a rule that is not yet learned.

Chance cannot be learned away, so overlap is shown by a held-out loss that stops falling as rows are
added. A small holdout hides in a loss that still falls. It shows as misses among the surest half of
the rows, which are not halved by four times the rows, and are spread evenly over that half.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from revelation.arrays import Array
from revelation.propensities.evidence import STRAY
from revelation.propensities.target import Target
from revelation.tables.encoding import midranks

#: A rule's loss falls to this share, or less, when its rows are multiplied by four. In simulations
#: of five kinds of score, rules gave 0.2 to 0.8, and moderate odds 0.9 to 1.
FALLING = 0.9
#: How often the surest rows of a rule may pass for chance.
_PASSES = 0.05
#: The surest quarter's share of the surest half's misses. Less is a border that is not yet learned,
#: and more is a score carried too far past its rows.
_EVEN = (1 / 3, 2 / 3)
#: An amount with less of its variance left than this is a function of the features.
_EXACT = 1e-3
#: Overconfidence is no part of the curve, so scores are multiplied by the best of these.
_TEMPERS = (0.25, 0.5, 1.0)


class Judged(NamedTuple):
    """For each held-out row."""

    loss: Array
    #: Whether its action was not the likeliest one.
    missed: Array
    #: The rank, from 0 to 1, of the likeliest action's lead over the next.
    sureness: Array


def judged(target: Target, score: Array) -> Judged:
    if not target.actions:
        return _judged_amounts(target, score[0])
    losses = (target.with_best_lapse(t * score).losses(t * score) for t in _TEMPERS)
    *_, second, first = np.sort(np.vstack([0 * score, score]) if len(score) == 1 else score, axis=0)
    missed = target.chances(score).argmax(axis=0) != target.values
    return Judged(min(losses, key=target.weight.dot), missed, _ranks(first - second, target.weight))


def is_rule(full: Judged, quarter: Judged, target: Target) -> bool:
    """From the same rows, as judged by fits to all the others and to a quarter of them."""
    weight, customers = target.weight, target.weight.sum()
    loss, earlier = weight @ full.loss, weight @ quarter.loss
    half, surest = weight * (full.sureness > 1 / 2), weight * (full.sureness > 3 / 4)
    lasting = full.missed - quarter.missed / 2
    misses = half @ full.missed
    seldom = misses < STRAY / 2 * half.sum()
    holdout = (
        not seldom
        and half @ lasting > -ndtri(_PASSES) * np.sqrt(half @ lasting**2)
        and _EVEN[0] <= surest @ full.missed / misses <= _EVEN[1]
    )
    if target.actions:
        return bool(loss < FALLING * earlier and not holdout)
    # Losses are squares here, of an amount with variance 1. If amounts hardly repeat, most guesses
    # miss, and misses say nothing.
    if weight @ full.missed < customers / 2 and (seldom or holdout):
        return bool(seldom)
    return bool(loss < max(_EXACT * customers, FALLING**2 * min(earlier, customers)))


def _judged_amounts(target: Target, score: Array) -> Judged:
    """The guess is the amount with the score's rank, so that rounding and curvature cost nothing.

    It is surest in the middle of the ranks that have that amount.
    """
    amounts, own = np.unique(target.values.round(9), return_inverse=True)
    share = np.bincount(own, target.weight) / target.weight.sum()
    rank = _ranks(score, target.weight)
    guess = np.searchsorted(np.cumsum(share), rank).clip(max=len(share) - 1)
    off_centre = np.abs(rank - midranks(share)[guess]) / share[guess]
    loss = (target.values - amounts[guess]) ** 2
    return Judged(loss, guess != own, _ranks(-off_centre, target.weight))


def _ranks(values: Array, weight: Array) -> Array:
    place = np.unique(values.round(9), return_inverse=True)[1]
    return midranks(np.bincount(place, weight))[place]
