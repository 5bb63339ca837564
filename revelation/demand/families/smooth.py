"""smooth"""

import jax
import jax.numpy as jnp

from revelation.demand import priors
from revelation.demand.design import Customers, Prices


def smooth(x: Customers, a: Prices) -> jax.Array:
    level = priors.normal("intercept", 0.0, "intercept") + priors.flexible(x)
    curve = priors.climbed(a, priors.power_steps(a))
    return jnp.exp(priors.effect(x, "spread", "spread")) * (level - curve)
