"""When two prices are the same price."""

import numpy as np

from revelation.arrays import Array

TOLERANCE = 1e-6


def same(a: Array | float, b: Array | float) -> Array:
    """Equal within a relative 1e-6."""
    return (a >= down(b)) & (a <= up(b))


def up(price: Array | float) -> Array:
    """The greatest number that is the same price."""
    return price * (1 + TOLERANCE * np.sign(price))


def down(price: Array | float) -> Array:
    """The least number that is the same price."""
    return price * (1 - TOLERANCE * np.sign(price))


def distinct(prices: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct prices in order, the weight at each, and each input's place among them."""
    values, place = np.unique(prices, return_inverse=True)
    starts = np.append(True, values[1:] > up(values[:-1]))[: len(values)]
    # Dense prices would otherwise chain into one, however far apart the chain's ends.
    first = values[starts][np.cumsum(starts) - 1]
    chained = np.flatnonzero(~starts)
    steps = np.zeros(len(values))
    steps[chained] = np.abs(np.log(values[chained] / first[chained])) // (0.999 * TOLERANCE)
    starts[chained] = steps[chained] > steps[chained - 1]
    place = (np.cumsum(starts) - 1)[place]
    return values[starts], np.bincount(place, weights), place
