"""logit D = T(exp(x·s)·(f(x) − Σₘ exp(x·γₘ)·gₘ(a))): a feature can bend one part of the curve.

T is `priors.tails`.
"""

import jax
import jax.numpy as jnp

from revelation.demand import priors
from revelation.demand.design import Customers
from revelation.demand.grid import Prices

PIECES = 4


def bending(x: Customers, a: Prices) -> jax.Array:
    level = priors.normal("intercept", 0.0, "intercept") + priors.flexible(x)
    return bent(x, a, level, priors.smooth_steps(a))


def bent(x: Customers, a: Prices, level: jax.Array, steps: jax.Array) -> jax.Array:
    # Overlapping tents that sum to 1 cut the steps into pieces.
    tents = jnp.maximum(1 - jnp.abs((PIECES - 1) * a.place[:, None] - jnp.arange(PIECES)), 0)
    pieces = priors.climbed(a, steps[:, None] * tents)
    columns = x.main.shape[-1]
    bends = priors.shrunk("bends", [j for j in range(columns) for _ in range(PIECES)], "bends")
    curve = (pieces * jnp.exp(x.main @ bends.reshape(columns, PIECES))).sum(axis=-1)
    z = jnp.exp(priors.effect(x, "spread", "spread")) * (level - curve)
    return priors.tails()(z)
