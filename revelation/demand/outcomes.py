"""The demand posterior as the outcome model of a price log."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.demand.npmle import Curve
from revelation.demand.posterior import DRAWS, Posterior, Predictor
from revelation.logs.offers import Offers
from revelation.logs.prices import same, up
from revelation.processes.inclusion import Cells
from revelation.processes.kinds.earned import WithAmounts
from revelation.processes.kinds.valuations import Priced
from revelation.propensities.protocol import PriceSet, Side
from revelation.tables.moments import Total


class Gap(NamedTuple):
    """Each is a single 0 where it has no rows to sum."""

    #: From `gaps.pooled` and `gaps.loadings`.
    pools: Total
    loadings: Total
    #: The posterior of how far logit demand moves, from the last supported price to one past it.
    carried: Total


@dataclass(frozen=True, eq=False)
class DemandFit:
    posterior: Posterior
    #: In the whole log.
    customers: float
    #: About how many prices each row is read at.
    columns: int
    #: Whether prices varied among comparable customers, so that the fitted slope means something.
    sloped: bool
    #: Stands in for the model's mean in a log of intervals without features.
    curve: Curve | None

    def at(self, batch: Offers) -> DemandAt:
        detail = batch.count.sum() / self.customers
        predictor = Predictor(self.posterior, batch.features, batch.count, self.columns, detail)
        return DemandAt(self, batch, predictor)

    def draws(self, total: Total | WithAmounts[Total], seed: int) -> Array:
        if isinstance(total, WithAmounts):
            return self.draws(total.demand, seed) + total.drawn(DRAWS, seed) / self.customers
        return self.posterior.draws(total, seed) / self.customers


@dataclass(eq=False)
class DemandAt:
    """The `Demand` of some rows."""

    fit: DemandFit
    offers: Offers
    predictor: Predictor
    _cells: Cells | None = None

    @cached_property
    def seen(self) -> Array:
        offers = self.offers
        upper = np.where(offers.exact, up(up(offers.upper)), offers.upper)
        ends = [offers.lower, upper] if offers.intervals else [offers.price]
        return np.array([self.read(price)[0] for price in ends])

    def read(self, price: Array, margin: Array | None = None) -> tuple[Array, Total | None]:
        if margin is None:
            demand, total = self.predictor.demand(price), None
        else:
            demand, total = self.predictor.total(price, margin * self.offers.count)
        if curve := self.fit.curve:
            middle = (curve.most(price) + curve.least(price)) / 2
            demand = np.where(np.isinf(price), price < 0, middle)
        elif price is self.offers.price and not self.offers.intervals:
            self.seen = demand[None]
        return demand, total

    def gap(self, choice: Priced, below: Side, above: Side, ends: tuple[Array, Array]) -> Gap:
        prices = np.array([below.price, choice.price, above.price])
        rows = np.flatnonzero(~same(prices[::2], choice.price).all(axis=0))
        if not len(rows):
            return Gap(*[Total(np.zeros(1))] * 3)
        design, read = self.fit.posterior.design, self.predictor.demand
        knots, unit = design.knots, design.unit(self.offers.features)
        top, bottom = (read(below.price), read(above.price)) if self.fit.curve else ends
        own = gaps.central(prices, (top, bottom), knots, read if self.fit.sloped else None, unit)
        margin, dense = choice.margin * self.offers.count, below.windowed & above.windowed
        demands = np.array([top, own, bottom])
        units = np.broadcast_to(unit, len(margin))[rows]
        pools = gaps.pooled(
            prices[:, rows], demands[:, rows], margin[rows], dense[rows], knots, units
        )
        loadings = gaps.loadings(
            knots, prices[:, rows] / units, (margin * (top - bottom + 1e-9))[rows]
        )
        return Gap(Total(pools), Total(loadings), self._carried(prices, np.abs(margin), unit))

    def _carried(self, prices: Array, weight: Array, unit: Array | float) -> Total:
        below, _, above = prices
        weight = weight * (1.0 * np.isinf(below) - np.isinf(above))
        if not self.fit.sloped or not weight.any():
            return Total(np.zeros(1))
        there = unit * gaps.bent(prices / unit, self.fit.posterior.design.knots)
        end = np.where(np.isfinite(below), below, above)
        moved, start = (self.predictor.logit_total(price, weight) for price in (there, end))
        return Total(moved.values - start.values)

    def cells(self, support: PriceSet) -> Cells:
        """The posterior of each row's valuation, among the prices that it could have had."""
        if self._cells is None:
            offers, posterior = self.offers, self.fit.posterior
            self._cells = Cells.of(
                offers,
                support,
                lambda prices: posterior.demand(offers.features, len(offers), prices),
            )
        return self._cells
