"""`bending`, where g can also drop at a few prices, or at all the round ones."""

import jax

from revelation.demand import priors
from revelation.demand.design import Customers
from revelation.demand.families.bending import bent
from revelation.demand.grid import Prices


def stepped(x: Customers, a: Prices) -> jax.Array:
    level = priors.normal("intercept", 0.0, "intercept") + priors.flexible(x)
    return bent(x, a, level, priors.roughened(a, priors.smooth_steps(a)))
