"""The probability that a valuation lies in an interval, from the logits of demand at its ends.

With logits u at the lower end and w at the upper,
    log(σ(u) − σ(w)) = log σ(u) + log σ(−w) + log(1 − exp(w − u)):
a sale at one end, a refusal at the other, and a term that ties them. An open end drops its own
term and the tie, so one likelihood serves single offers, follow-up offers and exact values. No
tail is clipped.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import polars as pl
from scipy.special import expit

from revelation.arrays import Array
from revelation.demand.design import Customers, Design
from revelation.demand.grid import Prices
from revelation.logs.batch import pick

#: The lengths of a chunk: for Jacobians, and for lighter work on long logs.
SHORT, LONG = 1_024, 8_192
_NARROWEST = 1e-12
#: Without any one row, at least this share of the information on its logit is left.
_LEAST_KEPT = 0.1


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Chunk:
    """Rows padded to a fixed length, so that compiled code serves logs of any length."""

    x: Customers
    #: The finite ends, of shape (1, rows) where no row has two, and otherwise (2, rows).
    a: Prices
    #: Of the same shape: 1 at a lower end, −1 at an upper end, and 0 at none.
    side: Array
    weight: Array


def chunks(
    design: Design, features: pl.DataFrame, lower: Array, upper: Array, weight: Array, size: int
) -> Iterator[Chunk]:
    lower, upper = np.array([lower, upper]) / design.unit(features)
    upper = design.widened(lower, upper)
    ends, side = np.stack([lower, upper]), np.stack([np.isfinite(lower), -1.0 * np.isfinite(upper)])
    if not side.all(axis=0).any():
        ends, side = np.where(side[0], lower, upper)[None], side.sum(axis=0, keepdims=True)
    for rows, x in customers(design, features, len(weight), size):
        a = design.prices(padded(ends[:, rows], size))
        yield Chunk(x, a, padded(side[:, rows], size), padded(weight[rows], size))


def customers(
    design: Design, features: pl.DataFrame, length: int, size: int
) -> Iterator[tuple[slice, Customers]]:
    """Each run of `size` rows, and its customers. The last run is padded with zeros."""
    for start in range(0, length, size):
        rows = slice(start, min(start + size, length))
        x = design.customers(pick(features, rows), rows.stop - start)
        yield rows, jax.device_put(replace(x, linear=padded(x.linear.T, size).T))


def padded(values: Array, size: int) -> Array:
    """Zeros added to the last axis."""
    spare = size - values.shape[-1]
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, spare)]) if spare else values


def log_probability(logits: Any, side: Any) -> Any:
    """One number a row. Takes NumPy or JAX arrays of shape (ends, rows)."""
    xp = logits.__array_namespace__()
    total = -(xp.abs(side) * xp.logaddexp(0.0, -side * logits)).sum(axis=0)
    if len(side) == 1:
        return total
    tied = side[0] * side[1] != 0
    apart = xp.where(tied, xp.maximum(logits[0] - logits[1], _NARROWEST), 1.0)
    return total + tied * xp.log(-xp.expm1(-apart))


def left_out(logits: Array, jacobian: Array, side: Array, covariance: Array) -> Array:
    """Each row's log probability under the mode that a fit without one such row would have.

    That is one Newton step from the mode (Rad and Maleki 2020). With the row's gradient g and
    leverage h, its logits move by −J·Σ·g / (1 − h).
    """
    directions, slope, curvature = derivatives(logits, jacobian, side)
    moved = directions @ covariance
    leverage = (curvature * np.einsum("trp,trp->tr", moved, directions)).sum(axis=0)
    shift = np.einsum("erp,trp,tr->er", jacobian, moved, slope)
    return log_probability(logits - shift / np.maximum(1 - leverage, _LEAST_KEPT), side)


def derivatives(logits: Array, jacobian: Array, side: Array) -> tuple[Array, Array, Array]:
    """The likelihood's terms: for each, its direction in the parameters, slope and curvature.

    `jacobian` has shape (ends, rows, parameters). The gradient is Σ slope·direction, and the
    Gauss-Newton matrix is Σ curvature·direction·directionᵀ, over terms and rows.
    """
    miss = expit(-side * logits)
    slope, curvature = side * miss, np.abs(side) * miss * (1 - miss)
    if len(side) == 1:
        return jacobian, slope, curvature
    apart = np.clip(logits[0] - logits[1], _NARROWEST, 500)
    tie = (side[0] * side[1] != 0) / np.expm1(apart)
    directions = np.concatenate([jacobian, jacobian[:1] - jacobian[1:]])
    return directions, np.vstack([slope, tie]), np.vstack([curvature, tie * (1 + tie)])
