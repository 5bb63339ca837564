"""The probability that a price's reward is revealed, p(a ∈ 𝒜 | x, r), under the posterior.

For a valuation v it is P(a ≤ b ≤ v | x) if v ≥ a, and P(v < b ≤ a | x) otherwise, over logged
prices b. A row gives only an interval for v, and the posterior says where in it v lies.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from revelation.arrays import Array
from revelation.logs.offers import Offers
from revelation.logs.prices import down, up
from revelation.propensities.protocol import PriceSet


@dataclass(frozen=True)
class Cells:
    """The K prices of the logging policy cut valuations into K + 1 cells, for each row."""

    #: Ordered prices, shaped (K, rows) or (K, 1), with their propensities and demands (K, rows).
    prices: Array
    propensities: Array
    demand: Array
    #: The logged price's place among them, and its outcome.
    logged: Array
    bought: Array

    @classmethod
    def of(cls, offers: Offers, support: PriceSet, demand: Callable[[Array], Array]) -> Cells:
        prices, propensities = support.listed()
        if prices.shape[1] == 1:
            logged = np.searchsorted((prices[1:, 0] + prices[:-1, 0]) / 2, offers.price)
        else:
            logged = np.abs(prices - offers.price).argmin(axis=0)
        return cls(prices, propensities, demand(prices), logged, offers.bought)

    @cached_property
    def masses(self) -> Array:
        """P(cell | x, what the row revealed), shaped (K + 1, rows)."""
        mass = np.maximum(-np.diff(self.demand, axis=0, prepend=1.0, append=0.0), 1e-300)
        mass *= (np.arange(len(mass))[:, None] > self.logged) == self.bought.astype(bool)
        return mass / mass.sum(axis=0)

    @cached_property
    def reached(self) -> Array:
        """P(b ≤ v | x) in each cell."""
        return np.cumsum(np.pad(self.propensities, [(1, 0), (0, 0)]), axis=0)

    def inclusion(self, price: Array, level: float) -> Array:
        """For each row the mean, and the ends of an equal-tailed interval: (rows, 3)."""
        under, upto = (self._count(limit) for limit in (down(price), up(price)))
        rows, cell = np.arange(len(price)), np.arange(len(self.masses))[:, None]
        buys, refuses = (
            self.reached - self.reached[under, rows],
            self.reached[upto, rows] - self.reached,
        )
        values = np.clip(np.where(cell > under, buys, refuses), 0, 1)
        order = np.argsort(values, axis=0)
        passed = np.cumsum(np.take_along_axis(self.masses, order, 0), axis=0)
        lower, upper = (
            values[order[(passed < share).sum(axis=0), rows], rows]
            for share in ((1 - level) / 2, (1 + level) / 2)
        )
        mean = np.clip((self.masses * values).sum(axis=0), 0, 1)
        return np.column_stack([mean, np.minimum(lower, mean), np.maximum(upper, mean)])

    def revealed_sale(self, price: Array) -> Array:
        """E[1[the row reveals a sale at `price`] / p(a ∈ 𝒜 | x, r)], given what it revealed."""
        under = self._count(down(price))
        rows = np.flatnonzero(self.bought * (self.logged >= under))
        reach = self.reached[:, rows] - self.reached[under[rows], rows]
        sale = np.zeros(len(price))
        sale[rows] = (self.masses[:, rows] / np.where(reach > 1e-12, reach, np.inf)).sum(axis=0)
        return sale

    def _count(self, limit: Array) -> Array:
        if self.prices.shape[1] == 1:
            return np.searchsorted(self.prices[:, 0], limit)
        return (self.prices < limit).sum(axis=0)
