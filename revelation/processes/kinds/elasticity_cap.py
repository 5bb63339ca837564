"""Bounds on demand that falls no faster than a power of the price.

With elasticity at most ε in size, for a price a at which more customers buy than at b,

    r·D(a) ≤ D(b) ≤ D(a),    r = (the smaller of a and b / the greater)^ε.

So demand at an untried price is bounded at each end by the nearest tried price on either side. Both
bounds always hold, and the outcome model only picks the tighter for each row.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.logs.prices import same
from revelation.propensities.protocol import Side

#: A tried price whose demand would be multiplied by more than this says too little to use.
_FURTHEST = 1e6


@dataclass(frozen=True, eq=False)
class ElasticityCap:
    limit: float
    #: The outcome model, for passes over the log that have no other.
    model: Any

    def retained(self, price: Array, other: Array) -> Array:
        """r. It is 0, and says nothing, where a price is 0 or infinite, or their signs differ."""
        with np.errstate(all="ignore"):
            ratio = np.nan_to_num(np.minimum(price / other, other / price), posinf=0, neginf=0)
        return np.where(same(price, other), 1.0, np.maximum(ratio, 0) ** self.limit)

    def sides(
        self, price: Array, margin: Array, below: Side, above: Side, outcomes: Any
    ) -> list[tuple[Side, Array]]:
        """For the low end of margin·D(price) and the high one: a side, and the margin at it."""
        top, bottom = (outcomes.read(side.price)[0] for side in (below, above))
        down, up = (self.retained(price, side.price) for side in (below, above))
        raised = down * top > bottom
        lowered = (bottom < up * top) & (up * _FURTHEST > 1)
        least = _either(raised, below, above), np.where(raised, down, 1)
        most = _either(lowered, above, below), 1 / np.where(lowered, up, 1)
        gains = margin >= 0
        return [
            (_either(gains, own[0], other[0]), margin * np.where(gains, own[1], other[1]))
            for own, other in ((least, most), (most, least))
        ]

    def netted(
        self, prices: Array, margins: Array, tied: Array, support: Any, follows: bool, outcomes: Any
    ) -> list[Array]:
        """For each end of m(a)·D(a) − m(b)·D(b), margins whose own bounds give its sharp bound.

        Where a and b are `tied` in one gap, a multiple of either inequality between D(a) and D(b)
        may be left out of the end that it cannot help. The best multiple cancels a margin, or is 0.
        """
        cheaper = np.array([prices[0] <= prices[1], prices[0] > prices[1]])
        retained, signs = self.retained(*prices), np.array([[1], [-1]])
        # Each is the pair of weights on D(a) and D(b) in a sum that is never negative.
        inequalities = np.where(cheaper, 1.0, -1.0), np.where(cheaper, -retained, 1.0)
        reach = np.array([self._reach(price, support, follows, outcomes) for price in prices])
        ends = []
        for way in (1, -1):
            weights = way * signs * margins
            options = [weights]
            for inequality in inequalities:
                multiples = np.divide(weights, inequality, where=inequality != 0, out=0 * weights)
                options += [weights - np.maximum(m, 0) * tied * inequality for m in multiples]
            lows = [np.min(option[:, None] * reach, axis=1).sum(axis=0) for option in options]
            best = np.take_along_axis(np.array(options), np.argmax(lows, axis=0)[None, None], 0)[0]
            ends.append(way * signs * best)
        return ends

    def _reach(self, price: Array, support: Any, follows: bool, outcomes: Any) -> list[Array]:
        """The least and the greatest demand at the price, by the model at the tried ones."""
        below, above = support.nearest(price, follows)
        ends = self.sides(price, np.ones(len(price)), below, above, outcomes)
        return [factor * outcomes.read(side.price)[0] for side, factor in ends]


def _either(first: Array, own: Side, other: Side) -> Side:
    return Side(*map(np.where, [first] * 3, own, other))
