"""Two hidden types of customer, whose shares depend on the features.

D = Σₖ softmax(x·w)ₖ · σ(T(κₖ·(x·β − g(a)) + x·δₖ + cₖ)), where T is `priors.tails`.
"""

import jax
import jax.numpy as jnp

from revelation.demand import priors
from revelation.demand.design import Customers
from revelation.demand.grid import Prices

#: The prior mean of each type's distance from the middle. At 0 the two could trade places.
_APART = 1.5
#: The prior sd of log κ, relative to the scale of `types`.
_STEEPNESS = 0.4
#: Logits are cut off here, so that a product of three odds does not overflow.
_LARGEST = 100


def two_types(x: Customers, a: Prices) -> jax.Array:
    z = priors.linear(x) - priors.climbed(a, priors.power_steps(a))
    share = priors.normal("share", 0.0, "types") + priors.linear(x, "share_")
    level = priors.normal("intercept", 0.0, "intercept")
    apart = priors.normal("apart", _APART, "intercept") + priors.effect(x, "shift", "bends")
    steep = jnp.exp(_STEEPNESS * priors.normal("steep", 0.0, "types"))
    tails = priors.tails()
    logits = share, tails(steep * z + level + apart), tails(z / steep + level - apart)
    odds, keen, wary = (jnp.exp(jnp.clip(logit, -_LARGEST, _LARGEST)) for logit in logits)
    buys = odds * keen * (1 + wary) + wary * (1 + keen)
    return jnp.log(buys / (odds * (1 + wary) + 1 + keen))
