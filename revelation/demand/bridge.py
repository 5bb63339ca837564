"""The prior of `gaps`, drawn as whole curves: a random, rising map of prices.

The map keeps every logged price, and moves each other one within its gap. A family that is read
at the moved prices is still monotone, has the same likelihood, and strays as `gaps` says between
and beyond the logged prices. `gaps.places` is the closed form of this for one policy.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaincinv, ndtr

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.demand.grid import log_prices
from revelation.logs.prices import same

_TINY, _LEAST_SHAPE = 1e-300, 1e-9


@dataclass(frozen=True, eq=False)
class Bridge:
    """The gamma process has an increment that ends at each point.

    The points are the prices that were not logged, and the top of each gap that holds one.
    """

    prices: Array
    #: Each price's point, or −1 if it was logged.
    point: Array
    #: For each point: the logged price that it is measured from, and how far its fall reaches.
    end: Array
    reach: Array
    inner: Array
    #: The sd of the bend within a gap, or of the drift outside.
    sd: Array
    #: Which increments lie between a point and its end, and which lie in its gap.
    before: Array
    beside: Array
    #: The logarithms of each increment's quantiles, over c: (market, point, score).
    table: Array

    @classmethod
    def of(cls, logged: Array, prices: Array, roughness: float, multiples: bool = False) -> Bridge:
        """`logged` is in rising order. `multiples` of a reference are round for different
        customers at different places, so over all of them no heap shows."""
        sides = np.r_[-np.inf, logged, np.inf]
        gap = np.searchsorted(logged, prices)
        untried = ~(same(prices, sides[gap]) | same(prices, sides[gap + 1]))
        tops = sides[gap[untried & (gap > 0) & (gap < len(logged))] + 1]
        price = np.unique(np.r_[prices[untried], tops])
        point = np.where(untried, np.searchsorted(price, prices), -1)
        gap = np.searchsorted(logged, price)
        below, above = sides[gap], sides[gap + 1]
        inner, end = np.isfinite(below + above), np.where(gap > 0, below, above)
        last = np.where(gap > 0, logged[-1] - logged[-2], logged[0] - logged[1])
        length = np.where(inner, above - end, last)
        distance = (price - end) / length
        # Further than one gap out, the factor on the fall stays as it is.
        near = np.where(inner, price, end + length * np.minimum(distance, 1))
        bent = (gaps.bent(np.array([below, price, above]), logged) - end) / length
        rounded = gaps.ROUNDED * (not multiples)
        heaped = rounded @ gaps.heaps(end, near, np.where(inner, above, near), inner)
        even, share = 1 - rounded.sum(axis=1, keepdims=True), np.minimum(distance, 1)
        passed = np.where(inner, even * bent + heaped, (even + heaped) * share)
        beside = gap[:, None] == gap
        before = beside & (distance <= distance[:, None])
        c = gaps.concentrations(roughness)[:, None]
        shape = np.maximum(c * np.linalg.solve(before, passed.T).T, _LEAST_SHAPE)
        quantiles = gammaincinv(shape[..., None], ndtr(gaps.SCORES)) / c[..., None]
        span = log_prices(end + length, logged) - log_prices(end, logged)
        sd = np.where(inner, gaps.BEND * span, gaps.drift(np.abs(price - end), logged) * roughness)
        reach = length * np.where(inner, 1.0, bent / share)
        return cls(prices, point, end, reach, inner, sd, before, beside, np.log(quantiles + _TINY))

    def __len__(self) -> int:
        return len(self.end)

    def moved(self, market: Any, turn: Any, scores: Any) -> Any:
        """The prices, for a kind of market and standard Normal draws: one, and one a point.

        Takes NumPy or JAX arrays, with or without a first axis for draws.
        """
        xp, cells = scores.__array_namespace__(), len(gaps.SCORES) - 1
        if not len(self):
            return xp.broadcast_to(xp.asarray(self.prices), (*scores.shape[:-1], len(self.prices)))
        at = xp.clip((scores - gaps.SCORES[0]) / np.ptp(gaps.SCORES), 0, 1) * cells
        cell = xp.minimum(at.astype(int), cells - 1)
        table, points = xp.asarray(self.table), np.arange(len(self))
        low, high = (table[market[..., None], points, cell + step] for step in (0, 1))
        increments = xp.exp(low + (at - cell) * (high - low))
        fallen = (increments @ self.before.T) * xp.exp(self.sd * turn[..., None])
        left = increments @ (self.beside & ~self.before).T
        moved = self.end + self.reach * fallen / xp.where(self.inner, fallen + left, 1.0)
        # Past an end price the reach bends back, which could put two points out of order.
        moved = xp.maximum.accumulate(moved, axis=moved.ndim - 1)
        return xp.where(self.point < 0, self.prices, moved[..., self.point])

    def drawn(self, chances: Array, draws: int, rng: np.random.Generator) -> Array:
        """Shaped (draw, price), given the chance of each kind of market."""
        market, turn = gaps.market(chances, rng.random(draws)), rng.standard_normal(draws)
        return self.moved(market, turn, rng.standard_normal((draws, len(self))))
