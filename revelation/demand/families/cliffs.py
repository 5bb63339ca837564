"""logit D = exp(x·s)·(f(x) − g(a)), where g can jump between any two neighbouring prices."""

import jax
import jax.numpy as jnp

from revelation.demand import priors
from revelation.demand.design import Customers
from revelation.demand.grid import Prices


def cliffs(x: Customers, a: Prices) -> jax.Array:
    level = priors.normal("intercept", 0.0, "intercept") + priors.flexible(x)
    jumps = priors.shrunk("jumps", [0] * len(a.place), "jumps", sure=True)
    curve = priors.climbed(a, priors.smooth_steps(a) * jnp.exp(jumps))
    return jnp.exp(priors.effect(x, "spread", "spread")) * (level - curve)
