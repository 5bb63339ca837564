"""The prior on demand at prices that a customer could not have been offered.

Between the nearest supported prices demand falls by a known amount, and no number of rows says
where. The share that has fallen by the target price gets a broad prior, with room for a cliff at
either end. One draw serves all customers: drawn for each row, the doubt would average away.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit

from revelation.arrays import Array

#: Values of a standard logistic variable, at which the prior is summed over rows.
NODES = np.linspace(-9.0, 9.0, 25)
CELLS = 1_024


def passed(price: Array, below: Array, above: Array, modelled: Array | None) -> Array:
    """The prior's median for the share of the fall that lies before `price`.

    It blends the fitted curve's share with that of distance alone. Past the last supported price,
    distance alone takes demand down with an elasticity of 2, to no less than a sixteenth. So it
    does at the start of a gap, however far off the other end.
    """
    inner = np.isfinite(below) & np.isfinite(above)
    nearest = np.where(np.isfinite(below), below, np.where(np.isfinite(above), above, price))
    with np.errstate(invalid="ignore"):
        between = (price - below) / np.maximum(above - below, 1e-300)
    left = (1 + np.minimum(np.abs(price - nearest) / (np.abs(nearest) + 1e-150), 3)) ** -2.0
    outer = np.where(np.isfinite(below), 1 - left, np.where(np.isfinite(above), left, 0.5))
    distance = np.where(inner, np.maximum(between, np.minimum(outer, 0.5)), outer)
    return distance if modelled is None else (distance + np.clip(modelled, 0, 1)) / 2


def totals(median: Array, dense: Array, weight: Array) -> Array:
    """Σ weight·share at each node, then Σ weight.

    In mid-gap the share is nearly uniform. The spread grows toward the ends, so that a cliff just
    past a logged price stays plausible. It is halved among continuously varying prices.
    """
    centre = logit(np.clip(median, 1e-9, 1 - 1e-9))
    spread = (0.8 + 0.12 * np.abs(centre)) * np.where(dense, 0.5, 1.0)
    return np.array([*(weight @ expit(centre + spread * node) for node in NODES), weight.sum()])


def shares(summed: Array, quantiles: Array) -> Array:
    """The weighted mean share at these quantiles of the prior, from `totals`."""
    if summed[-1] <= 0:
        return quantiles
    at_nodes = logit(np.clip(summed[:-1] / summed[-1], 1e-12, 1 - 1e-12))
    return expit(np.interp(logit(quantiles), NODES, at_nodes))


def loadings(knots: Array, prices: Array, weight: Array) -> Array:
    """How a policy's doubt rides on the fall in each of `CELLS` stretches of price.

    `prices` has lines for below, at and above. Between two supported prices the share fallen is
    taken to vary as a Brownian bridge, so two policies' doubts agree as far as these overlap.
    """
    span = np.ptp(knots)
    axis = np.r_[knots[0] - span, knots, knots[-1] + span]
    below, price, above = np.interp(prices, axis, np.linspace(0, CELLS - 3, len(axis))).astype(int)
    price, above = price + 1, above + 2
    share = (price - below) / (above - below)
    height = weight / np.sqrt((price - below) * (1 - share))
    steps = (below, height * (1 - share)), (price, -height), (above, height * share)
    return np.cumsum(sum(np.bincount(at, step, CELLS) for at, step in steps))
