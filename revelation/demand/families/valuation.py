"""A valuation whose place and spread depend on the features, with a free law for its noise.

    g(v) = f(x) + exp(−x·s)·ε,    P(ε ≥ −z) = σ(L(z)),    so logit D = L(exp(x·s)·(f(x) − g(a))).

g is a learned power of the price, from a line to a logarithm. L rises, with a slope that changes
smoothly: a line gives logistic noise, and others give light, heavy or lopsided tails.
"""

import jax
import jax.numpy as jnp
import numpy as np

from revelation.demand import priors
from revelation.demand.design import Customers
from revelation.demand.grid import Prices

#: The logits at which the slope of L turns, and the logits that a turn takes.
_TURNS, _WIDTH = np.arange(-3.0, 4.0), 1 / 3


def valuation(x: Customers, a: Prices) -> jax.Array:
    level = priors.normal("intercept", 0.0, "intercept") + priors.flexible(x)
    curve = priors.climbed(a, priors.power_steps(a))
    z = jnp.exp(priors.effect(x, "spread", "spread")) * (level - curve)
    pieces = len(_TURNS) + 1
    slopes = jnp.exp(priors.waves((np.arange(pieces) + 0.5) / pieces, "noise"))
    ramps = jax.nn.softplus((z[..., None] - _TURNS) / _WIDTH) - np.logaddexp(0, -_TURNS / _WIDTH)
    return slopes[0] * z + _WIDTH * ramps @ jnp.diff(slopes)
