"""The pieces from which demand families are built. Each samples its own NumPyro sites."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from revelation.demand.design import Customers, Prices

#: The prior scale of each kind of term, on standardised features and prices.
SCALES = {
    "intercept": 2.5,
    "rise": 1.0,
    "power": 0.7,
    "linear": 0.6,
    "curves": 0.2,
    "products": 0.08,
    "spread": 0.08,
    "bends": 0.15,
    "smooth": 0.5,
    "jumps": 0.4,
    "types": 1.0,
}
# Gamma shapes of the learned scales. Under 1 puts much of the mass near zero.
_SHARED, _OWN = 1.0, 0.7


def normal(name: str, mean: float | Sequence[float], kind: str) -> jax.Array:
    """A Normal site whose sd is the prior scale of this kind of term."""
    centre = np.asarray(mean, float)
    return numpyro.sample(name, dist.Normal(centre, _scale(kind)).to_event(centre.ndim))


def shrunk(name: str, groups: Sequence[int], kind: str) -> jax.Array:
    """Coefficients whose scales are learned, so that useless ones vanish.

    Coefficient j is Normal(0, shared · own[groups[j]]), where `shared` has the prior scale of
    this kind of term as its mean, and each group's `own` has mean 1.
    """
    index = np.asarray(groups, int)
    if not len(index):
        return jnp.zeros(0)
    learned = {"scale_of": name}
    shared = numpyro.sample(
        f"{name}_shared", dist.Gamma(_SHARED, _SHARED / _scale(kind)), infer=learned
    )
    own = numpyro.sample(
        f"{name}_own", dist.Gamma(_OWN, _OWN), sample_shape=(index.max() + 1,), infer=learned
    )
    coefficients = dist.Normal(0.0, shared * own[index]).to_event(1)
    return numpyro.sample(name, coefficients, infer={"groups": index})


def linear(x: Customers, name: str = "") -> jax.Array:
    """x·β. A categorical feature's levels share one scale."""
    return x.linear @ shrunk(f"{name}linear", x.linear_groups, "linear")


def flexible(x: Customers, name: str = "") -> jax.Array:
    """Linear terms, a smooth curve for each main feature, and their pairwise products."""
    curves = x.curves @ shrunk(f"{name}curves", x.curve_groups, "curves")
    products = x.products @ shrunk(f"{name}products", range(x.products.shape[-1]), "products")
    return linear(x, name) + curves + products


def effect(x: Customers, name: str, kind: str) -> jax.Array:
    """A linear effect of the main features, each with its own scale."""
    return x.main @ shrunk(name, range(x.main.shape[-1]), kind)


def power_steps(a: Prices, name: str = "") -> jax.Array:
    """Positive steps of a price curve whose slope is a learned power of the price.

    A power of 0 is a straight line, and -1 a logarithm. They sum to exp(rise).
    """
    power, rise = normal(f"{name}power", -0.3, "power"), normal(f"{name}rise", 1.0, "rise")
    steps = a.real * a.width * jnp.exp(power * a.log_price)
    return jnp.exp(rise) * steps / steps.sum()


def free_steps(a: Prices, name: str = "") -> jax.Array:
    """`power_steps`, times a smooth curve and independent jumps, so cliffs can appear."""
    frequency = np.arange(1, 9)
    waves = jnp.cos(np.pi * a.place[:, None] * frequency) / np.sqrt(frequency)
    smooth = waves @ shrunk(f"{name}smooth", [0] * len(frequency), "smooth")
    jumps = shrunk(f"{name}jumps", [0] * len(a.place), "jumps")
    return power_steps(a, name) * jnp.exp(smooth + jumps)


def climbed(a: Prices, steps: jax.Array) -> jax.Array:
    """The price curve g(a): the steps that each price has passed, less the logged average."""
    return (a.passed - a.centre) @ steps


def mixed(share: jax.Array, first: jax.Array, second: jax.Array) -> jax.Array:
    """The logit of σ(share)·σ(first) + σ(−share)·σ(second)."""
    odds, a, b = (jnp.exp(jnp.clip(logit, -100, 100)) for logit in (share, first, second))
    return jnp.log((odds * a * (1 + b) + b * (1 + a)) / (odds * (1 + b) + 1 + a))


def _scale(kind: str) -> float:
    return numpyro.param(f"{kind}_scale", SCALES[kind])
