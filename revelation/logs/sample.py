"""The distinct rows of a log with their counts; for a long log, a sample of them.

Whatever is not a sum over rows is learned from this. It depends neither on the order of the
rows, nor on how they are split into parts, nor on whether equal rows came as a count.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.batch import Batch
from revelation.tables.parts import Parts
from revelation.tables.table import Table

SIZE = 32_768
B = TypeVar("B", bound=Batch)
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Sample(Generic[B]):
    """Priority sampling (Duffield, Lund and Thorup 2007), with a row's hash as its randomness."""

    #: In order of their values, each with its count in the whole log. They have no table.
    rows: B
    #: The priority of the first row left out, or 0 where none was.
    threshold: float
    #: The total count of the log.
    customers: float

    @classmethod
    def of(cls, parts: Parts[B], size: int) -> Sample[B]:
        return parts.sum(partial(cls.draw, size=size), partial(cls.merge, size=size))

    @classmethod
    def draw(cls, batch: B, size: int, threshold: float = 0.0) -> Sample[B]:
        """Collapse equal rows, and keep the `size` of them with the greatest count / hash."""
        keys = batch.keys()
        hashes, first, place = np.unique(keys.hash_rows().to_numpy(), True, True)
        count = np.bincount(place, batch.count)
        priority = count * 2.0**64 / (hashes + 1.0)
        if np.count_nonzero(count) > size:
            threshold = max(threshold, float(np.partition(priority, -size - 1)[-size - 1]))
        kept = np.flatnonzero(priority > threshold)
        kept = kept[keys[first[kept]].select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()]
        rows = batch.take(first[kept], table=Table(pl.DataFrame()), count=count[kept], cluster=None)
        return cls(rows, threshold, float(batch.count.sum()))

    def merge(self, other: Sample[B], size: int) -> Sample[B]:
        """The sample of two parts together."""
        both = self.draw(self.rows.joined(other.rows), size, max(self.threshold, other.threshold))
        return replace(both, customers=self.customers + other.customers)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def features(self) -> pl.DataFrame:
        return self.rows.features

    @property
    def complete(self) -> bool:
        return self.threshold == 0

    @cached_property
    def weight(self) -> Array:
        """The counts of a shorter log with the same law."""
        count = self.rows.count
        return count if self.complete else np.maximum(count / self.threshold, 1.0)

    def thinned(self, size: int) -> Sample[B]:
        """At most `size` of these rows, as a shorter log with the same law."""
        at, count = thin(self.weight, size)
        count = count / max(count.min(), 1.0) if len(self) > size else count
        return Sample(self.rows.take(at, table=self.rows.table, count=count), 0.0, self.customers)


def thin(weight: Array, size: int) -> tuple[Array, Array]:
    """A systematic sample of at most `size` rows, with weights of the same total."""
    if len(weight) <= size or not weight.any():
        return np.arange(len(weight))[:size], weight[:size]
    step = weight.sum() / size
    # Each stretch gives one row, from a place that shifts so that no period in the rows aliases.
    marks = np.arange(size) + np.arange(1, size + 1) * _GOLDEN_RATIO % 1
    at, times = np.unique(np.searchsorted(np.cumsum(weight), marks * step), return_counts=True)
    return at, times * step
