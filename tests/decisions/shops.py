"""A market with one feature, whose demand is known exactly."""

import numpy as np
from scipy.special import expit, ndtri

import revelation as rv

PLAIN = {"family": "plain", "inference": "laplace"}
PRICES = np.array([10.0, 15.0, 20.0, 25.0, 30.0])


def demand(price, x):
    return expit((20 + 6 * x - price) / 4)


def offers(price=None, rows=3_000, seed=0, **columns):
    """`price` is a function of x and a generator. Default: one of `PRICES`, at random."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    offered = rng.choice(PRICES, rows) if price is None else price(x, rng)
    return {"x": x, "price": offered, "bought": rng.random(rows) < demand(offered, x), **columns}


def read(columns, **keywords):
    return rv.read_log(columns, price="price", bought="bought", **{"features": "x", **keywords})


def everybody(rows=2_000):
    """Evenly spread quantiles of x, so that a mean over them is a population's."""
    return ndtri((np.arange(rows) + 0.5) / rows)


def revenue(price):
    """Of a flat price, or of a price for each of `everybody`."""
    return float(np.mean(price * demand(price, everybody())))


def holds(figure, truth):
    return figure.lower <= truth <= figure.upper
