"""What each of some customers would yield at each candidate price, under each objective."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.evaluation.fit import Fit
from revelation.logs.offers import Offers
from revelation.logs.price_policies import Tariff
from revelation.logs.prices import same, up
from revelation.processes.kinds.valuations import PriceLog
from revelation.propensities.evidence import ENOUGH
from revelation.propensities.prices import PriceLogging

#: In a log too short for `ENOUGH` rows at a price, this share of the commonest price's will do.
_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each array is shaped (candidate, customer), and prices rise along the first axis."""

    fit: Fit
    offers: Offers
    price: Array
    margin: Array
    #: The nearest prices that the customer could have been offered; infinite where there is none.
    below: Array
    above: Array
    #: Whether the price was logged, or lies among close continuously varying ones.
    supported: Array
    #: Whether anybody at all was seen to accept this price or a higher one.
    sold: Array
    #: What is earned besides margin × demand: from refusals, or from valuations above the price.
    base: Array | float = 0.0
    tariff: Tariff | None = None

    @classmethod
    def of(
        cls, fit: Fit, tariff: Tariff, offers: Offers, prices: Array, top_sale: float
    ) -> Candidates:
        """`prices` has a line for each candidate, of one price or of one for each customer."""
        price = np.broadcast_to(prices, (len(prices), len(offers)))
        support = fit.logging.support(offers)
        sides = list(map(support.nearest, price))
        below, above = (np.array([pair[at].price for pair in sides]) for at in (0, 1))
        close = np.array([support.close(*pair) for pair in sides])
        margin = np.array([tariff.margins(offers, line) for line in price])
        supported = close | (same(below, price) & same(above, price))
        sold = fit.logging.reference.offset(offers.features, price) <= up(top_sale)
        base = _base(fit, tariff, offers, price, margin)
        return cls(fit, offers, price, margin, below, above, supported, sold, base, tariff)

    def mean(self, values: Array) -> Array:
        """Over the customers."""
        return values @ self.offers.count / self.offers.count.sum()

    @cached_property
    def covered(self) -> Array:
        """Whether the price lies within the customer's logged range."""
        return np.isfinite(self.below) & np.isfinite(self.above)

    def _read(self, prices: Array) -> Array:
        return self.fit.posterior.demand(self.offers.features, len(self.offers), prices)

    @cached_property
    def demands(self) -> tuple[Array, Array, Array]:
        """The model's demand at the price, and at the supported prices below and above it."""
        own = self._read(self.price)
        top, bottom = own.copy(), own.copy()
        for found, end in ((top, self.below), (bottom, self.above)):
            if (other := ~same(end, self.price).all(axis=1)).any():
                found[other] = self._read(end[other])
        return own, top, bottom

    @cached_property
    def worst(self) -> Array:
        return self.base + self.margin * np.where(self.margin >= 0, *self.demands[:0:-1])

    @cached_property
    def best(self) -> Array:
        return self.base + self.margin * np.where(self.margin >= 0, *self.demands[1:])

    @cached_property
    def cautious(self) -> Array:
        """The posterior mean where the price is supported, and the worst case elsewhere."""
        return np.where(self.supported, self.base + self.margin * self.demands[0], self.worst)

    @property
    def informing(self) -> Array:
        """The price whose demand decides `cautious`."""
        return np.where(
            self.supported, self.price, np.where(self.margin >= 0, self.above, self.below)
        )

    def score(self, objective: str) -> Array:
        """What each customer's own price should maximise."""
        if objective == "regret":
            rivals = (self.best[at] - self.slack(at) for at in range(len(self.price)))
            return self.worst - reduce(np.maximum, rivals)
        if objective == "mean":
            return self.base + self.margin * self.conversion(objective)
        return if_sold(self.worst if objective == "worst" else self.cautious, self.sold)

    def conversion(self, objective: str) -> Array:
        """Only the objective "mean" trusts the prior where a price is not supported."""
        if objective != "mean":
            return np.where(self.supported, self.demands[0], self.demands[2])
        prices, design = np.array([self.below, self.price, self.above]), self.fit.posterior.design
        read = None if self.fit.logging.fixed else self._read
        unit = design.unit(self.offers.features)
        return gaps.central(prices, self.demands[1:], design.knots, read, unit)

    def slack(self, rival: int) -> Array:
        """How much less than `best[rival] − worst` the regret of each price can really be.

        The rival at its best and a price at its worst may need demand to rise between the two.
        The worst case that monotone demand allows then has one demand at both.
        """
        (_, top, bottom), margin = self.demands, self.margin
        theirs = np.where(margin[rival] >= 0, top[rival], bottom[rival])
        ours = np.where(margin >= 0, bottom, top)
        way = np.sign(rival - np.arange(len(margin)))[:, None]
        rises = (way * (theirs - ours) > 0) | (way == 0)
        more = margin[rival] - margin
        shared = np.where(more >= 0, np.minimum(top, top[rival]), np.maximum(bottom, bottom[rival]))
        return rises * (margin[rival] * theirs - margin * ours - more * shared)


def if_sold(score: Array, sold: Array) -> Array:
    """Above the highest sale, whatever demand the model sees is the prior's."""
    return np.where(sold, score, np.minimum(score, 0.0))


def well_tried(rows: Array) -> Array:
    """Whether each price has too many rows behind it to win by the luck of a few."""
    return rows >= min(ENOUGH, _SHARE * rows.max())


def top_sale(log: PriceLog, logging: PriceLogging) -> float:
    """The highest price, or offset from the reference, that anybody was seen to accept."""
    return log.parts.sum(partial(_top_sale, logging), max)


def _top_sale(logging: PriceLogging, part: Offers) -> float:
    sold = np.isfinite(part.lower) & (part.count > 0)
    offsets = logging.reference.offset(part.features, np.where(sold, part.lower, 0.0))
    return float(offsets[sold & np.isfinite(offsets)].max(initial=-np.inf))


def _base(fit: Fit, tariff: Tariff, offers: Offers, price: Array, margin: Array) -> Array | float:
    if tariff.earnings:
        return np.array(list(map(tariff.amounts(offers)[0].mean, price)))
    if not tariff.uses_valuation:
        return 0.0
    # β·∫ D from the price up, by trapezoids between the knots.
    posterior, rows = fit.posterior, np.arange(len(offers))
    knots, unit = posterior.design.knots, posterior.design.unit(offers.features)
    at_knots = posterior.at_knots(offers.features, len(rows))
    own = posterior.demand(offers.features, len(rows), price)
    areas = unit * np.diff(knots)[:, None] * (at_knots[1:] + at_knots[:-1]) / 2
    beyond = np.vstack([np.cumsum(areas[::-1], axis=0)[::-1], 0 * rows])
    after = np.searchsorted(knots, price / unit).clip(max=len(knots) - 1)
    first = np.maximum(unit * knots[after] - price, 0) * (own + at_knots[after, rows]) / 2
    step = unit * np.ptp(knots) / len(knots)
    slope = (
        np.array([tariff.margins(offers, line, line + step) for line in price]) - margin
    ) / step
    return slope * (first + beyond[after, rows])
