"""Sums from which means and their variances follow. They add across parts of a log."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array
from revelation.estimators.intervals import Mean

_ONE = "one"


@dataclass(frozen=True)
class Moments:
    """Totals of named per-row terms, and their cross products over independent units.

    A unit is a cluster where there are clusters, and otherwise one of the `count` customers
    that a row stands for. A cluster must not be split between two `Moments` that are added.
    """

    names: tuple[str, ...]
    totals: Array
    products: Array

    @classmethod
    def of(cls, terms: Mapping[str, Array], count: Array, cluster: Array | None) -> Moments:
        """`cluster` holds small non-negative integers, one per row."""
        table = np.stack([np.ones(len(count)), *terms.values()])
        counted = table if (count == 1).all() else table * count
        if cluster is not None:
            table = counted = np.stack([np.bincount(cluster, row) for row in counted])
        products = counted @ table.T
        return cls((_ONE, *terms), products[0] if cluster is None else table.sum(axis=1), products)

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.names, self.totals + other.totals, self.products + other.products)

    @property
    def units(self) -> float:
        """The effective number of independent units."""
        return float(self.totals[0] ** 2 / self.products[0, 0])

    def __getitem__(self, name: str) -> float:
        """The mean of one term."""
        return float(self.totals[self.names.index(name)] / self.totals[0])

    def variance(self, **coefficients: float) -> float:
        """The sampling variance of a linear combination of the terms' means."""
        vector = np.array([coefficients.get(name, 0.0) for name in self.names])
        vector[0] = -vector @ self.totals / self.totals[0]
        return float(max(vector @ self.products @ vector, 0.0) / self.totals[0] ** 2)

    def mean(self, name: str, least: float, most: float) -> Mean:
        """The plain mean of one term, which lies in [least, most]."""
        return Mean(self[name], self.variance(**{name: 1.0}), 1 / self.units, least, most)

    def effective_size(self, weight: str) -> float:
        """Kish's (Σw)² / Σw² over independent units."""
        at = self.names.index(weight)
        return float(self.totals[at] ** 2 / self.products[at, at]) if self.totals[at] else 0.0
