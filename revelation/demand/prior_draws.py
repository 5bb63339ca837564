"""Draws from a family's prior."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers

from revelation.arrays import Array
from revelation.demand.density import Density
from revelation.demand.design import Customers
from revelation.demand.grid import Prices

#: So many draws are worked out at once, which bounds the memory.
_BATCH = 20


@jax.enable_x64()
def prior_draws(
    density: Density, x: Customers, a: Prices, rng: np.random.Generator
) -> tuple[Array, dict[str, Array]]:
    """Demand and the sites, for each line along the first axis of the prices.

    NumPy draws the usual laws, because JAX takes seconds to compile a sampler for each site.
    """
    draws, start = len(a.scaled), rng.spawn(1)[0].integers(2**30)

    def curve(draw: jax.Array, x: Customers, a: Prices) -> Any:
        def value(site: dict[str, Any]) -> Any:
            if site["type"] != "sample":
                return dict(density.scales).get(site["name"])
            law = site["fn"]
            shape = draws, *law.shape(site["kwargs"]["sample_shape"])
            law = law.base_dist if isinstance(law, dist.Independent) else law
            if type(law) in (dist.Normal, dist.LogNormal):
                normal = law.loc + law.scale * jnp.asarray(rng.standard_normal(shape))[draw]
                return normal if type(law) is dist.Normal else jnp.exp(normal)
            if type(law) is dist.Gamma and not isinstance(law.concentration, jax.core.Tracer):
                return jnp.asarray(rng.gamma(law.concentration, size=shape))[draw] / law.rate
            return None

        own, seeded = (
            replace(a, scaled=a.scaled[draw]),
            handlers.seed(density.model, jax.random.key(start + draw)),
        )
        with handlers.trace() as sites:
            logits = handlers.substitute(seeded, substitute_fn=value)(x, own)
        demand = jnp.broadcast_to(jax.nn.sigmoid(logits), (len(own.scaled), len(x.linear)))
        return demand, {name: sites[name]["value"] for name, _, _ in density.sites}

    def curves(x: Customers, a: Prices) -> Any:
        return jax.lax.map(
            lambda draw: curve(draw, x, a), np.arange(draws), batch_size=min(_BATCH, draws)
        )

    return jax.tree.map(np.asarray, jax.jit(curves)(x, a))
