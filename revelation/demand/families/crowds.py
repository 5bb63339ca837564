"""Three hidden crowds of customers, whose shares depend on the features.

D = Σₖ softmax(wₖ + x·γₖ) · σ(κₖ·(f(x) − g(a) + cₖ)), where g can drop at a few prices, or at all
the round ones. Crowds that overlap give one crowd of any shape.
"""

import jax
import jax.numpy as jnp
import numpy as np

from revelation.demand import priors
from revelation.demand.design import Customers
from revelation.demand.grid import Prices

#: The prior means of the crowds' places, which keep them from trading places.
_PLACES = np.array([-1.0, 0.0, 1.0])
#: The prior sds of a crowd's place and of log κ, relative to the scale of `types`.
_STRAY, _STEEPNESS = 0.3, 0.4
#: Within one crowd demand is this many times as steep as in the whole market.
_NARROWER = 2
#: Logits are cut off here, so that a product of odds does not overflow.
_LARGEST = 100


def crowds(x: Customers, a: Prices) -> jax.Array:
    count, columns, zeros = len(_PLACES), x.main.shape[-1], [0.0] * len(_PLACES)
    steps = _NARROWER * priors.roughened(a, priors.power_steps(a))
    z = priors.normal("intercept", 0.0, "intercept") + priors.flexible(x) - priors.climbed(a, steps)
    # They lie a logit apart, and further where that spreads them over the logged prices.
    apart = 1 + steps.sum() / count
    place = apart * (_PLACES + _STRAY * priors.normal("places", zeros, "types"))
    steep = jnp.exp(_STEEPNESS * priors.normal("steep", zeros, "types"))
    leaning = priors.shrunk("share_linear", range(columns * count), "linear")
    share = priors.normal("share", zeros, "types") + x.main @ leaning.reshape(columns, count)
    logits = share, steep * (z[..., None] + place)
    size, odds = (jnp.exp(jnp.clip(logit, -_LARGEST, _LARGEST)) for logit in logits)
    refuses = size / (1 + odds)
    return jnp.log((refuses * odds).sum(axis=-1) / refuses.sum(axis=-1))
