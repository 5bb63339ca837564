"""Two hidden types, each with a plain curve of its own."""

import jax
import jax.numpy as jnp

from revelation.demand import priors
from revelation.demand.design import Customers, Prices


def two_markets(x: Customers, a: Prices) -> jax.Array:
    curve = priors.climbed(a, priors.power_steps(a))
    z = priors.linear(x) - curve
    share = priors.normal("share", 0.0, "types") + priors.linear(x, "share_")
    level = priors.normal("intercept", 0.0, "intercept")
    apart = priors.normal("apart", 1.5, "intercept") + priors.effect(x, "shift", "bends")
    steep = 0.4 * priors.normal("steep", 0.0, "types")
    keen = jnp.exp(steep) * z + level + apart
    wary = jnp.exp(-steep) * z + level - apart
    return priors.mixed(share, keen, wary)
