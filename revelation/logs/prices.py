"""When two prices are the same price."""

from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError

TOLERANCE = 1e-6
#: The most that can be asked about at once.
MAX_PRICES = 1_000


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


def read_prices(prices: Any) -> Array:
    try:
        values = np.unique(np.asarray(prices, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"prices must be numbers: {error}.") from error
    if not np.isfinite(values).all() or not 0 < len(values) <= MAX_PRICES:
        raise InputError(f"prices must be from 1 to {MAX_PRICES:,} finite numbers.")
    return values
