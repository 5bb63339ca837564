"""Demand curves drawn from the prior of each fitted family, and the prior at untried prices."""

from __future__ import annotations

import numpy as np

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.demand.bridge import Bridge
from revelation.demand.posterior import DRAWS, Posterior
from revelation.demand.prior_draws import prior_draws
from revelation.evaluation.scale import Scale
from revelation.processes.kinds.valuations import PriceLog

_CURVES, _CUSTOMERS, _POINTS = 400, 64, 256


def prior_demand(posterior: Posterior, log: PriceLog, prices: Array, scale: Scale) -> Array:
    """The mean demand of some of the log's customers, shaped (draw, price)."""
    few, design, rng = log.sample.thinned(_CUSTOMERS), posterior.design, np.random.default_rng(0)
    x = design.customers(few.features, len(few))
    asked = scale.prices(few.rows, scale.sign * prices[:, None]) / design.unit(few.features)
    points = np.unique(np.quantile(asked, np.linspace(0, 1, _POINTS), method="nearest"))
    bridge = Bridge.of(design.ends, points, posterior.scale("roughness"), bool(design.reference))
    curves = []
    for component in posterior.components:
        moved = bridge.drawn(gaps.CHANCE, -(-_CURVES * component.share // DRAWS), rng)
        a = design.prices(np.array([np.interp(asked, points, line) for line in moved]))
        curves.append(prior_draws(component.density, x, a, rng)[0])
    return np.average(np.concatenate(curves), axis=-1, weights=few.weight)
