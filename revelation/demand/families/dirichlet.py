"""A Dirichlet prior on the valuation's mass between the knots. It ignores the features."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from revelation.demand.design import Customers
from revelation.demand.grid import Prices

#: The prior's total mass between the knots, and the least for one step, in customers.
_MASS, _LEAST_MASS = 2, 0.25
#: Outside the logged prices, the logit falls by this much over a length of their range.
_OUTER_SLOPE = 3


def dirichlet(x: Customers, a: Prices) -> jax.Array:
    # Independent gamma masses, once normalised, are Dirichlet. The padding's masses go unused.
    shape = jnp.where(a.real, jnp.maximum(_MASS / a.real.sum(), _LEAST_MASS), 1.0)
    between = a.real * numpyro.sample("between", dist.Gamma(shape, 1.0).to_event(1))
    below, above = numpyro.sample("outside", dist.Gamma(jnp.ones(2), 1.0).to_event(1))
    passed = jnp.clip(a.passed, 0, 1)
    beyond = a.scaled - jnp.clip(a.scaled, 0, 1)
    buys, refuses = above + (1 - passed) @ between, below + passed @ between
    return jnp.log(buys) - jnp.log(refuses) - _OUTER_SLOPE * beyond
