"""Five firms that each ran a price test, with known truths. Needs NumPy only.

Each seed draws a new market as well as a new log, so the best price moves from seed to seed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Firm:
    #: The log, and the keywords of `read_log` and of `optimize`.
    columns: dict
    roles: dict
    options: dict
    #: For each row: the price of each arm of the test, shaped (arms, rows); and today's price.
    arms: np.ndarray
    today: np.ndarray
    #: From a price for each row to its expected reward.
    earns: Callable
    #: For each row, the group that gets a price of its own.
    group: np.ndarray = field(default_factory=lambda: np.zeros(1, int))

    def value(self, price):
        return float(np.mean(self.earns(price + 0 * self.today)))

    def best_of(self, scores):
        """For scores shaped as `arms`, the prices of the arm with each group's highest total."""
        group = self.group + np.zeros(len(self.today), int)
        chosen = np.argmax([np.bincount(group, line) for line in scores], axis=0)
        return self.arms[chosen[group], np.arange(len(group))]

    @property
    def ideal(self):
        return self.best_of([self.earns(line) for line in self.arms])


def expit(logit):
    return 1 / (1 + np.exp(-logit))


def offered(arms, rng):
    return arms[rng.integers(len(arms), size=arms.shape[1]), np.arange(arms.shape[1])]


def same_for_all(prices, rows):
    return np.tile(np.array(prices, float)[:, None], rows)


def two_arms(seed, rows=10_000):
    """49 against 59, at a conversion near 6%."""
    rng = np.random.default_rng([seed, 1])
    elasticity, mobile = rng.uniform(0.2, 2.0), rng.random(rows) < 0.6

    def demand(price):
        return np.where(mobile, 0.045, 0.085) * (price / 49) ** -elasticity

    arms = same_for_all([49, 59], rows)
    price = offered(arms, rng)
    columns = {"mobile": mobile, "price": price, "bought": rng.random(rows) < demand(price)}
    roles = {"features": ["mobile"], "randomised": True}
    return Firm(columns, roles, {"baseline": 49}, arms, arms[0], lambda p: p * demand(p))


def insurer(seed, rows=10_000):
    """Premiums near 500 with a random loading. Some customers shop around, and most hardly do."""
    rng = np.random.default_rng([seed, 2])
    shoppers, tolerance = rng.uniform(0.15, 0.5), rng.uniform(0.05, 0.2)
    premium = rng.lognormal(np.log(500), 0.45, rows).round(2)
    claims, tenure = (0.6 * premium).round(2), rng.integers(0, 10, rows)

    def demand(price):
        loading = price / premium - 1
        keen = expit((tolerance + 0.005 * tenure - loading) / 0.035)
        return shoppers * keen + (1 - shoppers) * expit(2.4 + 0.08 * tenure - 7 * loading)

    arms = (np.array([1.0, 1.05, 1.1, 1.15, 1.2])[:, None] * premium).round(2)
    price = offered(arms, rng)
    columns = {"premium": premium, "claims": claims, "tenure": tenure, "price": price}
    columns["bought"] = rng.random(rows) < demand(price)
    roles = {"features": ["tenure"], "reference": "premium", "margin": "price - claims"}
    options = {"baseline": "premium"}
    return Firm(columns, roles, options, arms, premium, lambda p: (p - claims) * demand(p))


def retailer(seed, rows=30_000, products=300):
    """Each product is tested at its shelf price and at one other. Both sales and units respond."""
    rng = np.random.default_rng([seed, 3])
    sku = rng.integers(products, size=rows)
    shelf = rng.lognormal(3, 0.6, products).round(2)
    other = (shelf * rng.choice([0.8, 0.9, 1.1, 1.2], products)).round(2)
    cost = (shelf * rng.uniform(0.3, 0.6, products)).round(2)[sku]
    appeal, basket = rng.normal(-1, 0.4, products)[sku], rng.uniform(0.3, 2, products)[sku]
    slope = (rng.uniform(1, 3) * rng.lognormal(0, 0.45, products))[sku]
    arms = np.array([shelf, other])[:, sku]

    def demand(price):
        return expit(appeal - slope * np.log(price / arms[0]))

    def extra(price):
        return basket * arms[0] / price

    price = offered(arms, rng)
    bought = rng.random(rows) < demand(price)
    units = bought * (1 + rng.poisson(extra(price)))
    columns = {"sku": np.char.add("p", sku.astype(str)), "shelf": arms[0], "cost": cost}
    columns |= {"price": price, "bought": bought, "units": units, "profit": (price - cost) * units}
    roles = {"features": ["cost"], "randomised_within": ["sku"], "reward": "profit"}
    options = {"baseline": "shelf", "by": "sku"}
    return Firm(
        columns,
        roles,
        options,
        arms,
        arms[0],
        lambda p: (p - cost) * demand(p) * (1 + extra(p)),
        sku,
    )


def lender(seed, rows=12_000):
    """A higher rate drives off the safer borrowers, so those who take it default more."""
    rng = np.random.default_rng([seed, 4])
    slope, selection = rng.uniform(0.1, 0.3), rng.uniform(0.12, 0.3)
    score = rng.normal(size=rows)

    def demand(rate):
        return expit(-0.5 - 0.3 * score - slope * (rate - 10))

    def defaults(rate):
        return expit(-2.8 - 0.6 * score + selection * (rate - 10))

    arms = same_for_all([6, 8, 10, 12, 14], rows)
    price = offered(arms, rng)
    bought = rng.random(rows) < demand(price)
    defaulted = bought & (rng.random(rows) < defaults(price))
    columns = {"score": score, "price": price, "bought": bought, "defaulted": 1 * defaulted}
    columns["profit"] = bought * 100 * (price - 3) - 4_000 * defaulted
    roles = {"features": ["score"], "randomised": True, "reward": "profit"}

    def earns(rate):
        return demand(rate) * (100 * (rate - 3) - 4_000 * defaults(rate))

    return Firm(columns, roles, {"baseline": 8}, arms, arms[1], earns)


def three_plans(seed, rows=12_000):
    """Basic costs 9 and Pro 49, and the price of Plus is tested. `bought` is a sale of Plus."""
    rng = np.random.default_rng([seed, 5])
    slope, teams = rng.uniform(0.05, 0.12), rng.uniform(0.15, 0.4)
    company = rng.random(rows) < 0.3

    def shares(price):
        """Of no plan, Basic, Plus and Pro. Teams, whom the log cannot see, move up to Pro."""
        mixed, zero = 0.0, 0 * price
        for share, worth in ((teams, [0, -1, 0.4, -0.3]), (1 - teams, [0, -1.2, -1.3, -5])):
            moved = np.array([zero, zero, 0.4 * company - slope * (price - 24), 0.4 * company])
            odds = np.exp(np.array(worth)[:, None] + moved)
            mixed = mixed + share * odds / odds.sum(axis=0)
        return mixed

    def paid(price):
        return np.array([0 * price, 9 + 0 * price, price, 49 + 0 * price])

    arms = same_for_all([14, 19, 24, 29, 34, 39], rows)
    price = offered(arms, rng)
    plan = (rng.random(rows) > shares(price).cumsum(axis=0)).sum(axis=0)
    columns = {"company": company, "price": price, "plan": plan, "bought": plan == 2}
    columns["revenue"] = paid(price)[plan, np.arange(rows)]
    roles = {"features": ["company"], "randomised": True, "reward": "revenue"}
    return Firm(
        columns, roles, {"baseline": 19}, arms, arms[1], lambda p: (shares(p) * paid(p)).sum(axis=0)
    )


FIRMS = {firm.__name__: firm for firm in (two_arms, insurer, retailer, lender, three_plans)}
