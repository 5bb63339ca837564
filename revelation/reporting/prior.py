"""Demand curves drawn from the prior of each fitted family."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers

from revelation.arrays import Array
from revelation.demand.density import Density
from revelation.demand.design import Customers, Prices
from revelation.demand.posterior import DRAWS, Posterior
from revelation.evaluation.scale import Scale
from revelation.processes.kinds.valuations import PriceLog

_CURVES = 400


def prior_demand(posterior: Posterior, log: PriceLog, prices: Array, scale: Scale) -> Array:
    """The mean demand of some of the log's customers, shaped (draw, price)."""
    few, design, rng = log.sample.thinned(64), posterior.design, np.random.default_rng(0)
    x = design.customers(few.features, len(few))
    a = design.prices(scale.prices(few.rows, scale.sign * prices[:, None]))
    with jax.enable_x64():
        curves = [
            _drawn(c.density, -(-_CURVES * c.share // DRAWS), x, a, rng)
            for c in posterior.components
        ]
    return np.average(np.concatenate(curves), axis=-1, weights=few.weight)


def _drawn(density: Density, draws: int, x: Customers, a: Prices, rng: Any) -> Array:
    """NumPy draws the usual laws, because JAX takes seconds to compile a sampler for each site."""

    def curve(draw: jax.Array, x: Customers, a: Prices) -> jax.Array:
        def value(site: dict[str, Any]) -> Any:
            if site["type"] != "sample":
                return dict(density.scales).get(site["name"])
            law = site["fn"]
            shape = draws, *law.shape(site["kwargs"]["sample_shape"])
            law = law.base_dist if isinstance(law, dist.Independent) else law
            if type(law) is dist.Normal:
                return law.loc + law.scale * jnp.asarray(rng.standard_normal(shape))[draw]
            if type(law) is dist.Gamma and not isinstance(law.concentration, jax.core.Tracer):
                return jnp.asarray(rng.gamma(law.concentration, size=shape))[draw] / law.rate
            return None

        seeded = handlers.seed(density.model, jax.random.key(draw))
        logits = handlers.substitute(seeded, substitute_fn=value)(x, a)
        return jnp.broadcast_to(jax.nn.sigmoid(logits), (len(a.scaled), len(x.linear)))

    return np.asarray(jax.jit(jax.vmap(curve, (0, None, None)))(np.arange(draws), x, a))
