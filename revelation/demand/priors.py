"""The pieces from which demand families are built. Each samples its own NumPyro sites."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from revelation.arrays import Array
from revelation.demand.design import Customers
from revelation.demand.grid import Prices
from revelation.errors import InputError
from revelation.inference import shrinkage

#: The prior scale of each kind of term, on standardised features and prices.
SCALES = {
    "intercept": 2.5,
    "rise": 1.25,
    "power": 0.7,
    "linear": 0.6,
    "curves": 0.2,
    "products": 0.08,
    "spread": 0.08,
    "bends": 0.15,
    "smooth": 0.3,
    "jumps": 0.8,
    "heaps": 0.1,
    "noise": 0.2,
    "types": 1.0,
    "tails": 0.4,
    "roughness": 1.0,
}
#: Prior means: a price curve between a line and a logarithm, whose slope against the logarithm of
#: the price is e¹ ≈ 2.7. That is the elasticity where few buy.
_POWER, LOG_SLOPE = -0.3, 1.0
#: The cosines in a smooth curve. From the third on, their sizes fall as 1 / frequency.
_WAVES = 6
#: Where a tail begins, in logits: at a demand of 12% or 88%.
_TAIL = 2
#: Where only a few steps jump, their mean scale is this share of `jumps`.
_RARE_JUMPS = 0.06
#: The logarithm of a jump is cut off here, so that none overflows.
_HIGHEST = 30


def checked_scales(given: Mapping[str, float] | None) -> tuple[tuple[str, float], ...]:
    given = given or {}
    if not isinstance(given, Mapping):
        raise InputError(f"prior_scales maps each kind of term to its scale, not {given!r}.")
    for kind, scale in given.items():
        if kind not in SCALES:
            raise InputError(f"There is no prior scale {kind!r}. Choose from {', '.join(SCALES)}.")
        if not isinstance(scale, Real) or not 1e-6 <= float(scale) <= 100:
            raise InputError(f"The prior scale {kind!r} must be from 1e-6 to 100, not {scale!r}.")
    return tuple(sorted(given.items()))


def normal(name: str, mean: float | Sequence[float], kind: str) -> jax.Array:
    """A Normal site whose sd is the prior scale of this kind of term."""
    centre = np.asarray(mean, float)
    law = dist.Normal(centre, _scale(kind)).to_event(centre.ndim)
    return cast(jax.Array, numpyro.sample(name, law))


def shrunk(name: str, groups: Sequence[int], kind: str, sure: bool = False) -> jax.Array:
    """Coefficients whose scales are learned, around the prior scale of this kind of term."""
    return shrinkage.shrunk(name, groups, _scale(kind), sure) if len(groups) else jnp.zeros(0)


def linear(x: Customers, name: str = "") -> jax.Array:
    """x·β. A categorical feature's levels share one scale."""
    return jnp.matmul(x.linear, shrunk(f"{name}linear", x.linear_groups, "linear"))


def additive(x: Customers, name: str = "") -> jax.Array:
    """Linear terms, and a smooth curve for each main numeric feature."""
    return linear(x, name) + x.curves @ shrunk(f"{name}curves", x.curve_groups, "curves")


def flexible(x: Customers, name: str = "") -> jax.Array:
    """`additive`, and the pairwise products of the main features."""
    products = x.products @ shrunk(f"{name}products", range(x.products.shape[-1]), "products")
    return additive(x, name) + products


def effect(x: Customers, name: str, kind: str) -> jax.Array:
    """A linear effect of the main features, each with its own scale."""
    return jnp.matmul(x.main, shrunk(name, range(x.main.shape[-1]), kind))


def power_steps(a: Prices) -> jax.Array:
    """Positive steps of a price curve whose slope is a learned power of the price.

    A power of 0 is a straight line, and -1 a logarithm. They sum to exp(rise) for each unit
    of the logarithm of the price, so the prior on the slope is the same whatever range was logged.
    """
    power = normal("power", _POWER, "power")
    rise = normal("rise", LOG_SLOPE, "rise")
    steps = a.real * a.width * jnp.exp(power * a.log_price)
    return jnp.exp(rise) * a.log_range * steps / steps.sum()


def smooth_steps(a: Prices) -> jax.Array:
    """`power_steps`, times a smooth curve."""
    return power_steps(a) * jnp.exp(waves(a.place, "smooth"))


def waves(place: Array, kind: str) -> jax.Array:
    """A smooth curve around zero, at places from 0 to 1. Its site is named for its kind."""
    frequency = np.arange(1, _WAVES + 1)
    cosines = jnp.cos(np.pi * place[:, None] * frequency) * np.minimum(2 / frequency, 1)
    return cosines @ shrunk(kind, [0] * _WAVES, kind)


def roughened(a: Prices, steps: jax.Array) -> jax.Array:
    """The same total, of which a few steps, or all that pass a round price, may take much more."""
    jumps = shrinkage.rare("jumps", len(a.place), _RARE_JUMPS * _scale("jumps"))
    heaps = shrinkage.rare("heaps", a.rounds.shape[-1], _scale("heaps"))
    rough = steps * jnp.exp(jnp.clip(jumps + a.rounds @ heaps, -_HIGHEST, _HIGHEST))
    return steps.sum() * rough / rough.sum()


def climbed(a: Prices, steps: jax.Array) -> jax.Array:
    """The price curve g(a): the steps that each price has passed, less the logged average."""
    return (a.passed - a.centre) @ steps


def tails() -> Callable[[jax.Array], jax.Array]:
    """A rising map of logits with a learned slope in each tail, as not all tails are logistic."""
    upper, lower = jnp.expm1(normal("tails", [0.0, 0.0], "tails"))
    return lambda z: z + upper * jax.nn.softplus(z - _TAIL) - lower * jax.nn.softplus(-z - _TAIL)


def _scale(kind: str) -> float:
    return numpyro.param(f"{kind}_scale", SCALES[kind])
