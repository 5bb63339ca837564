"""Demand at many flat prices of a long log, for the cost of the logged ones.

Between two logged prices, every price has the same sharp bounds: the low end of the logged price
above it, and the high end of the one below. Only the prior's place between those ends differs,
and a few customers are enough to measure that.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from revelation.arrays import Array
from revelation.estimators.dependence import Dependence
from revelation.estimators.intervals import Mean
from revelation.evaluation.fit import Fit
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.pricing import ladders
from revelation.logs.prices import same
from revelation.logs.pricing import Offers, PricingLog
from revelation.logs.sample import thin
from revelation.logs.targets import Target
from revelation.tables.parts import Parts, Total, add

_FEW = 1_024


def demand_ladders(log: PricingLog, fit: Fit, prices: Array, seed: int) -> list[Ladder]:
    """A ladder of sales for each price. Prices are in the log's stored direction."""

    def summed(source: PricingLog, at: Array) -> dict[float, Ladder]:
        targets = [Target(str(price), float(log.columns.sign * price)) for price in at]
        found = ladders(source, fit, targets, [Dependence()] * len(at), seed, sales=True)
        return dict(zip(at, found, strict=True))

    inside = ends = prices[:0]
    if _on_a_grid(log, fit):
        grid = np.unique([*fit.support.comparable.classes.centre, prices.min(), prices.max()])
        inside = prices[~same(prices[:, None], grid).any(axis=1)]
        ends = grid[grid.searchsorted(inside) - np.array([[0], [1]])]
    needed = np.union1d(np.setdiff1d(prices, inside), ends)
    if len(needed) >= len(prices):
        return list(summed(log, prices).values())
    found = summed(log, needed)
    few = summed(replace(log, parts=_Few(log.parts, log.sample.customers)), inside)
    for (price, own), above, below in zip(few.items(), *ends, strict=True):
        found[price] = _Between(**vars(own), ends={"low": found[above], "high": found[below]})
    return [found[price] for price in prices]


def _on_a_grid(log: PricingLog, fit: Fit) -> bool:
    """Whether this is a long log of single offers, drawn from one list of prices."""
    comparable = fit.support.comparable
    listed = comparable.classes.atom.all() and not comparable.anchor.feature
    return bool(listed) and not (
        log.sample.complete or log.intervals or fit.support.fixed or fit.contradicted
    )


@dataclass(frozen=True)
class _Few:
    """Some customers of each part, weighted to stand for the rest."""

    parts: Parts[Offers]
    customers: float

    def sum(
        self, term: Callable[[Offers], Total], merge: Callable[[Total, Total], Total] = add
    ) -> Total:
        def thinned(part: Offers) -> Total:
            at, count = thin(part.count, int(_FEW * part.count.sum() / self.customers) + 1)
            return term(replace(part.take(at), count=count, cluster=None))

        return self.parts.sum(thinned, merge)


@dataclass(frozen=True, eq=False)
class _Between(Ladder):
    """Its own sums are of a few customers, so each end comes from a neighbour's."""

    ends: Mapping[str, Ladder]

    @cached_property
    def weight_excess(self) -> float:
        return min(ladder.weight_excess for ladder in self.ends.values())

    def revealed(self, end: str) -> Mean:
        return self.ends[end].revealed(end)

    def sharp(self, end: str) -> Mean:
        return self.ends[end].sharp(end)

    def end_draws(self, end: str) -> Array:
        return self.ends[end].end_draws(end)
