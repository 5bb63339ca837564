"""Simulated markets whose true policy values are known. Needs NumPy only.

`CLASSIC` has five normal features, and `TUNING` varies what real logs vary. Models and priors are
chosen on these two, which make up `MARKETS`. `HELD_OUT`, in `benchmarks.held_out`, informed only
the allowance for bias. In `GAPS` no target price is logged.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np


def normals(count):
    return lambda n, rng: {f"x{j}": x for j, x in enumerate(rng.standard_normal((n, count)).T)}


FIVE_NORMALS = normals(5)


def size(x):
    return len(next(iter(x.values())))


def uniform(x, prices):
    return np.full((size(x), len(prices)), 1 / len(prices))


def classic_rules(x):
    return {
        "flat_low": 34.0,
        "flat_mid": 46.0,
        "flat_high": 62.0,
        "linear_rule": 42 + 7 * x["x0"] + 4 * x["x1"],
        "two_tier": np.where(x["x1"] > 0.3, 57.0, 38.0),
    }


def snap(wanted, prices):
    return prices[np.searchsorted((prices[1:] + prices[:-1]) / 2, wanted)]


def evenly(count, least=20, most=80):
    return np.round(np.linspace(least, most, count), 2)


@dataclass(frozen=True, eq=False)
class Market:
    prices: np.ndarray
    valuation: Callable
    logging: Callable = uniform
    customers: Callable = FIVE_NORMALS
    rules: Callable = classic_rules
    #: The prices to which the rules are rounded, where these are not the logged ones.
    targets: np.ndarray | None = None

    @property
    def features(self):
        return list(self.customers(1, np.random.default_rng(0)))

    def policies(self, x):
        grid = self.prices if self.targets is None else self.targets
        zero = np.zeros(size(x))
        return {name: snap(zero + wanted, grid) for name, wanted in self.rules(x).items()}

    def log(self, rows, seed):
        """The features, `price`, `bought`, `propensity`, and a column for each policy."""
        rng = np.random.default_rng(seed)
        x = self.customers(rows, rng)
        logging = self.logging(x, self.prices)
        offered = ((logging + 1e-300) / rng.exponential(size=logging.shape)).argmax(axis=1)
        price = self.prices[offered]
        bought = (self.valuation(x, rng) >= price).astype(float)
        propensity = logging[np.arange(rows), offered]
        return {**x, "price": price, "bought": bought, "propensity": propensity, **self.policies(x)}

    @cache  # noqa: B019
    def truth(self, batches=8):
        """Each policy's revenue and the logging policy's, from 500,000 customers a batch."""
        totals = {}
        for batch in range(batches):
            log = self.log(500_000, 2**31 + batch)
            valuation = self.valuation(log, np.random.default_rng(2**32 + batch))
            for name in [*self.rules(log), "price"]:
                earned = np.mean(log[name] * (valuation >= log[name])) / batches
                totals[name] = totals.get(name, 0.0) + float(earned)
        return totals


def peaked(centre, width, floor=0.02, scale=lambda price: price):
    def logging(x, prices):
        weight = np.exp(-0.5 * ((scale(prices) - centre(x)[:, None]) / width) ** 2) + floor
        return weight / weight.sum(axis=1, keepdims=True)

    return logging


def mostly(listed, share=0.8):
    def logging(x, prices):
        return share * (prices == snap(listed(x), prices)[:, None]) + (1 - share) / len(prices)

    return logging


def list_price(x):
    return 48 + 6 * x["x0"]


def logit(x, rng):
    return 50 + 9 * x["x0"] + 5 * x["x1"] - 3 * x["x2"] + rng.logistic(0, 8, len(x["x0"]))


def curved(x, rng):
    centre = 0.2 * x["x0"] + 0.18 * np.sin(2 * x["x1"]) + 0.15 * x["x0"] * x["x2"]
    return 48 * np.exp(centre + 0.3 * np.exp(0.3 * x["x1"]) * rng.standard_normal(len(centre)))


def two_tribes(x, rng):
    n = len(x["x0"])
    keen = x["x0"] + 0.7 * x["x1"] + rng.logistic(size=n) > 0.3
    return np.where(keen, rng.normal(70, 6, n), rng.normal(36, 5, n)) + 2 * x["x2"]


def round_numbers(x, rng):
    exact = logit(x, rng)
    return np.where(rng.random(len(exact)) < 0.6, 10 * np.round(exact / 10), exact)


def rare_buyers(x, rng):
    interested = rng.logistic(size=len(x["x0"])) < -1.8 + 0.8 * x["x1"] - 0.6 * np.abs(x["x3"])
    return interested * (20 + rng.gamma(4, 9 * np.exp(0.25 * x["x0"])))


CLASSIC = {
    "logit": Market(evenly(11), logit),
    "curved": Market(evenly(21), curved, peaked(list_price, 12)),
    "two_tribes": Market(evenly(21), two_tribes),
    "round_numbers": Market(evenly(41), round_numbers),
    "rare_buyers": Market(evenly(11), rare_buyers, peaked(list_price, 12)),
    "little_exploration": Market(evenly(11), curved, mostly(list_price)),
}
GAPS = {
    f"gaps_{valuation.__name__}": Market(evenly(4, 25, 70), valuation, targets=np.arange(20.5, 80))
    for valuation in (logit, curved, two_tribes, round_numbers)
}


def shoppers(levels):
    """Two normal features, a skewed one, a binary one, and a category whose levels thin out."""
    share = 1 / np.arange(2, levels + 2)
    names = np.array([f"city {at:03}" for at in range(levels)])

    def customers(n, rng):
        return {
            **normals(2)(n, rng),
            "income": np.exp(10 + rng.standard_normal(n)),
            "member": (rng.random(n) < 0.3).astype(float),
            "city": names[rng.choice(levels, n, p=share / share.sum())],
        }

    return customers


def city_effect(x):
    names, place = np.unique(x["city"], return_inverse=True)
    return np.array([1.4 * np.sin(2.4 * int(name[5:])) for name in names])[place]


def wealth(x):
    return np.log(x["income"]) - 10


def shopper_rules(x):
    by_wealth = {"linear_rule": 44 + 8 * wealth(x), "two_tier": np.where(x["member"], 56.0, 38.0)}
    return {**classic_rules(x), **by_wealth}


def mixed_features(x, rng):
    centre = 0.2 * wealth(x) + 0.25 * x["member"] + 0.12 * city_effect(x) + 0.05 * x["x0"]
    return 50 * np.exp(centre) * rng.weibull(3, len(centre))


def sparse(x, rng):
    centre = 47 + 10 * x["x0"] + 8 * np.tanh(2 * x["x1"]) - 4 * (x["x17"] ** 2 - 1)
    return centre + rng.normal(0, 14, len(centre))


def heavy_tails(x, rng):
    centre = 0.6 * x["x0"] + 0.3 * np.maximum(x["x1"], 0) + 0.2 * x["x0"] * x["x1"]
    return 40 * np.exp(centre + 0.7 * rng.standard_t(3, len(centre)))


def log_rules(x):
    personal = {
        "linear_rule": 40 * np.exp(0.6 * x["x0"]),
        "two_tier": np.where(x["x1"] > 0, 90.0, 25.0),
    }
    return {"flat_low": 15.0, "flat_mid": 50.0, "flat_high": 160.0, **personal}


def one_percent(x, rng):
    return 17 * np.exp(0.2 * x["x0"] + 0.12 * x["x1"]) * rng.exponential(0.45, len(x["x0"]))


def thresholds(x, rng):
    centre = 38 + 18 * (x["x0"] > 0.4) + 10 * (x["x1"] > -0.5) * (x["x2"] > 0) + 2 * x["x3"]
    return centre + rng.laplace(0, 9, len(centre))


def many_cities(x, rng):
    centre = 45 + 7 * city_effect(x) + 6 * np.minimum(wealth(x), 1) + 6 * x["member"] * x["x0"]
    return centre + rng.gumbel(-4, 9 + 5 * x["member"])


def three_types(x, rng):
    n = len(x["x0"])
    kind = (np.column_stack([-x["x0"], 0 * x["x0"], x["x1"]]) + rng.gumbel(size=(n, 3))).argmax(1)
    return np.array([27, 50, 85])[kind] * np.exp(0.08 * x["x2"] + rng.normal(0, 0.16, n))


def rival(x, rng):
    """Half of the customers know a rival's price, and will not pay more than it."""
    own = 58 * np.exp(0.2 * x["x0"] + 0.1 * x["x1"] + rng.normal(0, 0.35, len(x["x0"])))
    return np.where(rng.logistic(size=len(own)) < x["x2"], np.minimum(own, 49.0), own)


def correlated(n, rng):
    shared = rng.standard_normal(n)
    return {name: 0.8 * x + 0.6 * shared for name, x in normals(30)(n, rng).items()}


def dense(x, rng):
    centre = sum(x[f"x{j}"] * 7 / (1 + j) * (-1) ** (j // 2) for j in range(30))
    return 47 + centre + rng.uniform(-28, 28, len(centre))


TUNING = {
    "mixed_features": Market(evenly(13), mixed_features, uniform, shoppers(12), shopper_rules),
    "three_of_thirty": Market(evenly(9), sparse, peaked(list_price, 16), normals(30)),
    "log_prices": Market(
        np.round(np.geomspace(5, 500, 17), 2),
        heavy_tails,
        peaked(lambda x: 3.8 + 0.4 * x["x0"], 1.2, scale=np.log),
        rules=log_rules,
    ),
    "one_percent": Market(evenly(7), one_percent, peaked(list_price, 20)),
    "thresholds": Market(evenly(16), thresholds, peaked(list_price, 14)),
    "many_cities": Market(evenly(11), many_cities, uniform, shoppers(80), shopper_rules),
    "three_types": Market(evenly(25), three_types, mostly(lambda x: 45 + 8 * x["x1"], 0.5)),
    "rival_price": Market(evenly(13), rival),
    "thirty_correlated": Market(evenly(7), dense, uniform, correlated),
}
MARKETS = {**CLASSIC, **TUNING}
#: The market for timing: 5 features, 16 prices and 5 policies.
TIMING = replace(CLASSIC["curved"], prices=evenly(16))
