"""logit D = c + x·β − g(a), where the slope of g is a power of the price."""

import jax

from revelation.demand import priors
from revelation.demand.design import Customers
from revelation.demand.grid import Prices


def plain(x: Customers, a: Prices) -> jax.Array:
    level = priors.normal("intercept", 0.0, "intercept") + priors.linear(x)
    return level - priors.climbed(a, priors.power_steps(a))
