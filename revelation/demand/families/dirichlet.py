"""A Dirichlet prior on the valuation's mass between the knots. It ignores the features."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from revelation.demand.design import Customers, Prices


def dirichlet(x: Customers, a: Prices) -> jax.Array:
    # Independent gamma masses, once normalised, are Dirichlet. The padding's masses go unused.
    shape = jnp.where(a.real, jnp.maximum(2 / a.real.sum(), 0.25), 1.0)
    between = a.real * numpyro.sample("between", dist.Gamma(shape, 1.0).to_event(1))
    below, above = numpyro.sample("outside", dist.Gamma(jnp.ones(2), 1.0).to_event(1))
    passed = jnp.clip(a.passed, 0, 1)
    beyond = a.scaled - jnp.clip(a.scaled, 0, 1)
    return jnp.log(above + (1 - passed) @ between) - jnp.log(below + passed @ between) - 3 * beyond
