"""D = σ(h(x))·σ(exp(x·s)·(x·β − g(a))): only some customers would buy at any price."""

import jax
import jax.numpy as jnp

from revelation.demand import priors
from revelation.demand.design import Customers
from revelation.demand.grid import Prices

#: The prior mean of h: about three customers in four are interested.
_INTEREST = 1.0


def hurdle(x: Customers, a: Prices) -> jax.Array:
    interested = priors.normal("interest", _INTEREST, "intercept") + priors.additive(x, "interest_")
    level = priors.normal("intercept", 0.0, "intercept") + priors.linear(x)
    curve = priors.climbed(a, priors.smooth_steps(a))
    willing = jnp.exp(priors.effect(x, "spread", "spread")) * (level - curve)
    return -jnp.logaddexp(-interested, jax.nn.softplus(-interested) - willing)
