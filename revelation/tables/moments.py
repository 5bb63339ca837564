"""Sums from which means and their covariances follow. They add across the parts of a log."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.tables.parts import add

#: A variance read off the sketch is right to within √(2/BUCKETS), and exact with fewer units.
BUCKETS = 1_024
#: Terms are compared in full only where they agree on this many rows.
_START = 256


@dataclass(frozen=True)
class Extent:
    """The least and the greatest of some numbers. Adding two gives the extent of both."""

    least: float
    most: float

    @classmethod
    def of(cls, values: Array | float) -> Extent:
        return (
            cls(float(np.min(values)), float(np.max(values)))
            if np.size(values)
            else cls(np.inf, -np.inf)
        )

    def __add__(self, other: Extent) -> Extent:
        return Extent(min(self.least, other.least), max(self.most, other.most))


@dataclass(frozen=True)
class Total:
    """An array that is already summed over rows."""

    values: Array

    def __add__(self, other: Total) -> Total:
        return Total(self.values + other.values)


@dataclass(frozen=True)
class _Term:
    """Marks the place of a per-row term in a record."""

    position: int

    def __add__(self, other: _Term) -> _Term:
        return self


class _Distinct:
    """Each term as a multiple of a column. Equal terms share one, and constants share the first."""

    def __init__(self) -> None:
        self.columns, self.places, self.factors = [np.ones(1)], [0], [1.0]
        self._by_start: dict[bytes, int] = {}

    def placed(self, leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray | float):
            return leaf
        term = np.atleast_1d(leaf)
        start = term[:_START].astype(float)
        constant = (start == start[0]).all() and not (term.strides[0] and (term != term[0]).any())
        self.places.append(0 if constant else self._column(term, start.tobytes()))
        self.factors.append(start[0] if constant else 1.0)
        return _Term(len(self.places) - 1)

    def _column(self, term: Array, start: bytes) -> int:
        at = self._by_start.get(start)
        if at is None or not np.array_equal(self.columns[at], term):
            at = self._by_start[start] = len(self.columns)
            self.columns.append(term)
        return at


@dataclass(frozen=True)
class Moments:
    """Totals of per-row terms, and their cross products over independent units.

    A unit is a cluster where there are clusters, and otherwise one of the `count` customers
    that a row stands for. A cluster must not be split between two `Moments` that are added.
    Term 0 is the constant 1.
    """

    record: Any
    totals: Array
    products: Array
    #: The cross products as if there were no clusters.
    unclustered: Array
    #: The units' terms, with random signs, summed in buckets (Charikar, Chen and Farach-Colton
    #: 2002). Two sketches of the same rows give covariances without being summed together.
    sketch: Array

    @classmethod
    def of(
        cls,
        record: Any,
        count: Array,
        cluster: Array | None,
        stream: Sequence[int] = (0,),
        copies: bool = False,
    ) -> Moments:
        """Sum a record: tuples, nested or named, of terms and of whatever else has `+`.

        A term is an array with an entry for each row, or one float for all. `cluster` holds small
        non-negative integers. `stream` seeds the signs, and must differ between blocks of rows.
        With `copies`, a cluster's rows share a count, and stand for that many separate clusters.
        """
        distinct = _Distinct()
        record = _mapped(distinct.placed, record)
        totals, units = _units(distinct.columns, count, cluster, copies)
        shape = units.shape[1] // BUCKETS, BUCKETS
        signs = np.random.default_rng(stream).integers(2, size=shape, dtype=np.int8) * 2.0 - 1
        sketch = np.einsum("tkb,kb->tb", units.reshape(-1, *shape), signs)
        at, factor = distinct.places, np.array(distinct.factors)

        def products(table: Array) -> Array:
            return (table @ table.T)[np.ix_(at, at)] * np.outer(factor, factor)

        clustered = unclustered = products(units)
        if cluster is not None:
            unclustered = products(_units(distinct.columns, count, None, False)[1])
        return cls(
            record, totals[at] * factor, clustered, unclustered, sketch[at] * factor[:, None]
        )

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            add(self.record, other.record),
            self.totals + other.totals,
            self.products + other.products,
            self.unclustered + other.unclustered,
            self.sketch + other.sketch,
        )

    @property
    def customers(self) -> float:
        return float(self.totals[0])

    @property
    def units(self) -> float:
        """The effective number of independent units."""
        return float(self.totals[0] ** 2 / self.products[0, 0])

    def averaged(self) -> Any:
        """The record, with an `Average` in place of each term."""
        slopes = np.eye(len(self.totals))

        def mean(leaf: Any) -> Any:
            if not isinstance(leaf, _Term):
                return leaf
            value = float(self.totals[leaf.position] / self.totals[0])
            return Average(value, slopes[leaf.position], self)

        return _mapped(mean, self.record)


@dataclass(frozen=True, eq=False)
class Average:
    """A mean over the log, or a function of several. Arithmetic follows the delta method."""

    value: float
    #: The derivative with respect to each term's mean.
    slopes: Array
    moments: Moments

    def __add__(self, other: Average | float) -> Average:
        if isinstance(other, Average):
            return Average(self.value + other.value, self.slopes + other.slopes, self.moments)
        return Average(self.value + other, self.slopes, self.moments)

    def __sub__(self, other: Average | float) -> Average:
        return self + other * -1.0

    def __mul__(self, other: Average | float) -> Average:
        if not isinstance(other, Average):
            return Average(self.value * other, self.slopes * other, self.moments)
        slopes = self.slopes * other.value + other.slopes * self.value
        return Average(self.value * other.value, slopes, self.moments)

    def __truediv__(self, other: Average) -> Average:
        ratio = self.value / other.value
        return Average(ratio, (self.slopes - ratio * other.slopes) / other.value, self.moments)

    def covariance(self, other: Average) -> float:
        return float(self._influence @ self.moments.products @ other._influence)

    @property
    def variance(self) -> float:
        return max(self.covariance(self), 0.0)

    @property
    def rows_per_unit(self) -> float:
        """How many independent rows a cluster is worth: its size over the design effect."""
        moments, influence = self.moments, self._influence
        unclustered = influence @ moments.unclustered @ influence
        # Under this, a variance is only the rounding of its sums.
        rounding = 1e-12 * np.abs(influence) @ np.abs(moments.unclustered) @ np.abs(influence)
        if unclustered <= rounding:
            return 1.0
        design_effect = max(self.variance / unclustered, 1.0)
        return max(moments.customers / moments.units / design_effect, 1.0)

    @property
    def error(self) -> Array:
        """Its inner product with any other average's, of the same log, is their covariance."""
        return self._influence @ self.moments.sketch

    @property
    def effective_size(self) -> float:
        """For a mean of weights, Kish's (Σw)² / Σw² over independent units."""
        total = self.slopes @ self.moments.totals
        return float(total**2 / (self.slopes @ self.moments.products @ self.slopes)) if total else 0

    @property
    def _influence(self) -> Array:
        """The slopes, with the constant's set so that the units' contributions sum to zero."""
        totals, centred = self.moments.totals, self.slopes.copy()
        centred[0] -= centred @ totals / totals[0]
        return centred / totals[0]


def _units(
    columns: list[Array], count: Array, cluster: Array | None, copies: bool
) -> tuple[Array, Array]:
    """Each term's total, and a table whose cross products are those of the independent units."""
    size = len(count) if cluster is None else int(cluster.max()) + 1
    units = np.empty((len(columns), -(-size // BUCKETS) * BUCKETS))
    units[:, size:] = 0.0
    times, within = count, np.ones(len(count))
    if cluster is not None:
        times = np.ones(size)
        times[cluster], within = (count, within) if copies else (1.0, count)
    for line, column in zip(units, columns, strict=True):
        line[:size] = column if cluster is None else np.bincount(cluster, column * within)
    totals = units[:, :size] @ times
    if (times != 1).any():
        units[:, :size] *= np.sqrt(times)
    return totals, units


def _mapped(function: Callable[[Any], Any], record: Any) -> Any:
    if not isinstance(record, tuple):
        return function(record)
    return getattr(record, "_make", tuple)([_mapped(function, branch) for branch in record])
