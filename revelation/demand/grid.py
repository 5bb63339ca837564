"""Prices as a demand family sees them: on a grid of knots."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from revelation.arrays import Array
from revelation.logs.prices import down, up
from revelation.tables.encoding import quantile_edges

MAX_KNOTS = 65
#: The steps between knots, where there are too many prices to give each its own.
_POOLED_STEPS = 32
#: A grid is padded to one of a few lengths, so that compiled code serves many logs.
_LENGTHS = (4, 8, 16, 24, 32, 48, MAX_KNOTS - 1)
#: Under about this share of a low logged amount, a logarithm gives way to a line through 0.
_NEAR_ZERO = 0.1
#: The closest prices may have a cliff between them, as 9.99 and 10 do, so count as this far apart.
_LEAST_RANGE = 0.01
#: How many sizes of round number a grid marks, such as 5, 10 and 50.
UNITS = 3


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Prices:
    """Prices, and the steps between the knots. Steps past the last knot pad the grid's length."""

    #: 0 at the lowest logged price and 1 at the highest. Broadcasts against the customers.
    scaled: Array
    #: For each step: where it starts, its width, and whether it is real.
    start: Array
    width: Array
    real: Array
    #: The centred logarithm of its middle price, and its place from 0 to 1 in the grid.
    log_price: Array
    place: Array
    #: The share of it that the average logged price has passed.
    centre: Array
    #: The logarithm of the highest logged price over the lowest.
    log_range: Array
    #: Whether it passes a round price, or reaches one from below, less the share of steps that do.
    #: It has those two columns for each of `UNITS` sizes of round number.
    rounds: Array
    #: From `damping`.
    damping: Array
    #: False in fits saved before format version 3, whose end steps run on for ever.
    mirrored: bool = field(default=True, metadata={"static": True})

    @property
    def passed(self) -> jax.Array:
        """The share of each step that each price has passed, with the steps `reflected`."""
        if self.mirrored:
            end, mirror, rest = reflected(jnp.asarray(self.scaled)[..., None])
            to_end, to_mirror = (
                jnp.clip((at - self.start) / self.width, 0, self.real) for at in (end, mirror)
            )
            return 2 * to_end - to_mirror + rest * self.damping * self.real
        step = jnp.arange(len(self.start))
        least = jnp.where(step == 0, -jnp.inf, 0.0)
        most = jnp.where(step == self.real.sum() - 1, jnp.inf, self.real)
        return jnp.clip((self.scaled[..., None] - self.start) / self.width, least, most)


def reflected(scaled: Any) -> tuple[Any, Any, Any]:
    """Past an end price a curve g falls as it did over the same distance before it, so that one
    narrow step, which may be a cliff, does not set the slope for ever:

        g(a) = 2·g(end) − g(mirror) + rest·damping·(g(1) − g(0)).

    `rest` is the distance past a whole range's length. Within the range, end = mirror = a.
    """
    end = scaled.clip(0, 1)
    mirror = (2 * end - scaled).clip(0, 1)
    return end, mirror, scaled - (2 * end - mirror)


def damping(knots: Array) -> float:
    """The share of the fall across the range that is slope: near 1, but for the closest prices."""
    span = np.ptp(log_prices(knots, knots))
    return float(span / np.hypot(span, _LEAST_RANGE))


def log_prices(price: Array, knots: Array) -> Array:
    """The logarithm of the price, up to a constant, in a form that can pass through zero."""
    low = np.quantile(np.abs(knots[knots != 0]), 0.1, method="lower")
    return np.arcsinh(price / (_NEAR_ZERO * low))


def knots_of(values: Array, mass: Array) -> Array:
    """The distinct prices, or some of them where they are many."""
    if len(values) <= MAX_KNOTS:
        return values
    # Half by mass and half by distance, so that neither a crowd nor a tail goes without.
    spaced = mass / mass.sum() + 0.5 * np.gradient(values) / np.ptp(values)
    return quantile_edges(values, spaced, _POOLED_STEPS)


def _rounds(knots: Array) -> Array:
    """The units are the least of 1, 5, 10, 50 and so on that most steps are shorter than."""
    usual = up(np.median(np.diff(knots)))
    sizes = 10 ** np.floor(np.log10(usual)) * np.array([1, 5, 10, 50, 100])
    units = sizes[sizes > usual][:UNITS]
    passed, reached = np.ceil(down(knots)[:, None] / units), np.floor(up(knots)[:, None] / units)
    marked = np.diff(np.hstack([passed, reached]), axis=0) > 0
    return marked - marked.mean(axis=0)


def grid_of(knots: Array, values: Array, mass: Array) -> Prices:
    steps, span = len(knots) - 1, knots[-1] - knots[0]
    length = min(size for size in _LENGTHS if size >= steps)
    middle = (knots[1:] + knots[:-1]) / 2
    one_sign = knots[0] >= 0 or knots[-1] <= 0
    log_price = np.log(np.abs(middle) if one_sign else middle - knots[0] + span)
    passed = np.clip((values[:, None] - knots[:-1]) / np.diff(knots), 0, 1)

    def padded(per_step: Array, fill: float = 0.0) -> Array:
        return np.pad(per_step, (0, length - steps), constant_values=fill)

    return Prices(
        scaled=np.zeros(()),
        start=padded((knots[:-1] - knots[0]) / span),
        width=padded(np.diff(knots) / span, 1.0),
        real=padded(np.ones(steps)),
        log_price=padded(log_price - log_price.mean()),
        place=padded((np.arange(steps) + 0.5) / steps),
        centre=padded(np.average(passed, axis=0, weights=mass)),
        log_range=np.asarray(np.hypot(np.ptp(log_prices(knots, knots)), _LEAST_RANGE)),
        damping=np.asarray(damping(knots)),
        rounds=np.pad(_rounds(knots), ((0, length - steps), (0, 0))),
    )
