"""The demand posterior as the outcome model of a price log."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.demand.npmle import Curve
from revelation.demand.posterior import Posterior, Predictor
from revelation.logs.offers import Offers
from revelation.logs.prices import same, up
from revelation.processes.inclusion import Cells
from revelation.processes.kinds.valuations import Priced
from revelation.propensities.protocol import PriceSet, Side
from revelation.tables.moments import Total


class Gap(NamedTuple):
    """From `gaps.totals` and `gaps.loadings`."""

    shares: Total
    loadings: Total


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

    def draws(self, total: Total, seed: int) -> Array:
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

    def gap(self, choice: Priced, below: Side, above: Side, demands: Array) -> Gap:
        prices = np.array([below.price, choice.price, above.price])
        rows = np.flatnonzero(~same(prices[::2], choice.price).all(axis=0))
        prices, margin, (top, own, bottom) = prices[:, rows], choice.margin[rows], demands[:, rows]
        modelled = (top - own) / np.maximum(top - bottom, 1e-12) if self.fit.sloped else None
        passed = gaps.passed(prices[1], prices[0], prices[2], modelled)
        stake = margin * (np.abs(top - bottom) + 1e-9) * self.offers.count[rows]
        dense = (below.windowed & above.windowed)[rows]
        shares = gaps.totals(np.where(margin >= 0, 1 - passed, passed), dense, np.abs(stake))
        return Gap(
            Total(shares), Total(gaps.loadings(self.fit.posterior.design.knots, prices, stake))
        )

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
