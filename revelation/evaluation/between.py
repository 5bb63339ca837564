"""Demand at many flat prices of a long log, for the cost of the logged ones.

Between two logged prices, every price has the same sharp bounds: the low end of the logged price
above it, and the high end of the one below. Only the prior's place between those ends differs,
and a few customers are enough to measure that.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.draws import Scores
from revelation.evaluation.ladder import Ladder, interval
from revelation.evaluation.methods.demand import Demand
from revelation.logs.prices import same

_FEW = 1_024


class Rungs(NamedTuple):
    value: Estimate
    bounds: Bounds
    unsupported: float


def flat_rungs(method: Demand, ladder: Ladder) -> Rungs:
    value = method.value(ladder, Scores.alone(method.seed)).value
    return Rungs(value, method.verdict(ladder).bounds, ladder.sharp.unsupported)


def sale_rungs(method: Demand, prices: Array) -> list[Rungs]:
    """For the share who buy at each price, in the log's stored direction."""
    sales, inside, sides = method.counting_sales(), prices[:0], np.zeros((2, 0))
    if _on_a_grid(method):
        grid = np.unique([*method.logging.classes.centre, prices.min(), prices.max()])
        inside = prices[~same(prices[:, None], grid).any(axis=1)]
        sides = grid[grid.searchsorted(inside) - np.array([[0], [1]])]
    needed = np.union1d(np.setdiff1d(prices, inside), sides)
    if len(needed) >= len(prices):
        return [flat_rungs(sales, ladder) for ladder in sales.flat(prices)]
    whole = dict(zip(needed, sales.flat(needed), strict=True))
    rungs = {price: flat_rungs(sales, ladder) for price, ladder in whole.items()}
    few = sales.on(sales.log.represented(_FEW)).flat(inside)
    for price, own, above, below in zip(inside, few, *sides, strict=True):
        low, high = whole[above], whole[below]
        ends = sales.posterior(low).end(0), sales.posterior(high).end(1)
        placed = low.sharp.placed and high.sharp.placed
        place = sales.untried.place(own, Scores.alone(sales.seed), placed)
        centre = gaps.central_place(own.sharp_terms.gap.pools.values) if placed else 0.5
        drawn = Estimate.from_draws(ends[0] + place * (ends[1] - ends[0]), sales.level)
        point = np.mean(ends[0] + centre * (ends[1] - ends[0]))
        value = Estimate.covering(point, drawn.lower, drawn.upper)
        bounds = interval([(low.sharp.ends[0], high.sharp.ends[1])], sales.level)
        rungs[price] = Rungs(value, bounds, own.sharp_terms.unsupported.value)
    return [rungs[price] for price in prices]


def _on_a_grid(method: Demand) -> bool:
    """Whether this is a long log of single offers, drawn from one list of prices."""
    logging, sample = method.logging, method.log.sample
    listed = logging.classes.atom.all() and not logging.reference.feature and not logging.fixed
    return bool(listed) and not (
        sample.complete or sample.rows.intervals or method.fit.contradicted
    )
