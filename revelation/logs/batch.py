"""Some checked rows of a log. A subclass adds what its kind of revelation shows of each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.actions import Probabilities
from revelation.tables.moments import Moments
from revelation.tables.table import Table

Rows = slice | Array
#: Rows are worked on this many at a time, which bounds the memory of each thread.
BLOCK = 65_536


@dataclass(frozen=True, eq=False, kw_only=True)
class Batch:
    """Each array has an entry for each row."""

    table: Table
    features: pl.DataFrame
    count: Array
    #: Small non-negative integers, which mean nothing outside the batch.
    cluster: Array | None = None
    #: Whether a cluster's rows share a count, and stand for that many separate clusters.
    copies: bool = False
    #: The recorded probability of the logged action.
    propensity: Array | None = None
    #: The stated probability of every action.
    logging: Probabilities | None = None

    def __len__(self) -> int:
        return len(self.count)

    @property
    def size(self) -> float:
        """How many of the log's rows these are."""
        return float(self.count.sum())

    @property
    def contents(self) -> list[Array]:
        """Numbers that tell apart rows with equal features."""
        raise NotImplementedError

    def keys(self) -> pl.DataFrame:
        """Equal for rows that say the same."""
        return pl.DataFrame(
            {str(at): key for at, key in enumerate([*self.features, *self.contents])}
        )

    def moments(self, record: Any, stream: Sequence[int] = (0,)) -> Moments:
        """Of a record of terms for these rows."""
        return Moments.of(record, self.count, self.cluster, stream, self.copies)

    def per_row(self, values: Array) -> Array:
        """Sum a value of each logged reward within its row."""
        return values

    def take(self, rows: Rows, **given: Any) -> Self:
        """Some rows. The fields that are `given` are replaced."""
        names = (field.name for field in fields(self) if field.name not in given)
        return replace(self, **{name: pick(getattr(self, name), rows) for name in names}, **given)

    def joined(self, other: Self) -> Self:
        """These rows and then the other's, of another part of the same log."""

        def both(ours: Any, theirs: Any) -> Any:
            if isinstance(ours, Table):
                return ours.holding(both(ours.frame, theirs.frame))
            if isinstance(ours, pl.DataFrame):
                return pl.concat([ours, theirs], how="vertical_relaxed")
            if isinstance(ours, Probabilities) and not (ours.line is theirs.line is None):
                return Probabilities.of(
                    np.vstack([ours.table(len(self)), theirs.table(len(other))])
                )
            return np.concatenate([ours, theirs]) if isinstance(ours, np.ndarray) else ours

        names = (field.name for field in fields(self))
        return replace(self, **{n: both(getattr(self, n), getattr(other, n)) for n in names})

    def blocks(self, size: int = BLOCK) -> Iterator[tuple[Rows, Self]]:
        """Runs of about `size` rows that split no cluster, each with its place in this batch.

        A block's `table` is still the whole batch's.
        """
        blocks = -(-len(self) // size)
        places: Sequence[Rows] = [slice(at * size, (at + 1) * size) for at in range(blocks)]
        if self.cluster is not None and blocks > 1:
            block = self.cluster % blocks
            places = np.split(np.argsort(block, kind="stable"), np.cumsum(np.bincount(block))[:-1])
        for rows in places:
            if len(self.count[rows]):
                cluster = None if self.cluster is None else self.cluster[rows] // blocks
                yield rows, self.take(rows, table=self.table, cluster=cluster)


def pick(values: Any, rows: Rows) -> Any:
    """Some rows of an array, a frame, a record of those, or anything with `take`."""
    if isinstance(values, np.ndarray):
        return values[rows]
    if isinstance(values, pl.DataFrame):
        return values[rows] if values.width else values
    if hasattr(values, "_make"):
        return values._make(pick(field, rows) for field in values)
    return values.take(rows) if hasattr(values, "take") else values
