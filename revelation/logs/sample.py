"""The distinct rows of a log with their counts; for a long log, a sample of them.

Whatever is not a sum over rows is learned from this. It depends neither on the order of the
rows, nor on how they are split into parts, nor on whether equal rows came as a count.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from zlib import crc32

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError

SIZE = 32_768


@dataclass(frozen=True, eq=False)
class Sample:
    """Priority sampling (Duffield, Lund and Thorup 2007), with a row's hash as its randomness."""

    features: pl.DataFrame
    lower: Array
    upper: Array
    propensity: Array | None
    count: Array
    #: The priority of the first row left out, or 0 where none was.
    threshold: float
    #: The total count of the log.
    customers: float
    #: A total over the log that depends on its prices, outcomes, features and propensities.
    checksum: float = 0.0

    def __len__(self) -> int:
        return len(self.count)

    @property
    def complete(self) -> bool:
        return self.threshold == 0

    @cached_property
    def weight(self) -> Array:
        """The counts of a shorter log with the same law."""
        return self.count if self.complete else np.maximum(self.count / self.threshold, 1.0)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """Every finite interval end, and its row. For single offers, the prices in row order."""
        both = np.column_stack([self.lower, self.upper])
        kept = np.isfinite(both)
        kept[:, 1] &= self.upper > self.lower
        return both[kept], np.nonzero(kept)[0]

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal logs. It uses only totals, which no library's version can change."""
        return f"{self.features.columns} {self.customers:.0f} {self.checksum:.7g}"

    def thinned(self, size: int) -> Sample:
        """At most `size` of these rows, as a shorter log with the same law."""
        at, count = thin(self.weight, size)
        return Sample(
            pick(self.features, at),
            self.lower[at],
            self.upper[at],
            None if self.propensity is None else self.propensity[at],
            count / max(count.min(), 1.0) if len(self) > size else count,
            0.0,
            self.customers,
        )


def pick(features: pl.DataFrame, rows: slice | Array) -> pl.DataFrame:
    """Some rows of a frame that may have no columns."""
    return features[rows] if features.width else features


def thin(weight: Array, size: int) -> tuple[Array, Array]:
    """A systematic sample of at most `size` rows, with weights of the same total."""
    if len(weight) <= size or not weight.any():
        return np.arange(len(weight))[:size], weight[:size]
    step = weight.sum() / size
    # Each stretch gives one row, from a place that shifts so that no period in the rows aliases.
    marks = np.arange(size) + np.arange(1, size + 1) * 0.618_033_988_749_895 % 1
    at, times = np.unique(np.searchsorted(np.cumsum(weight), marks * step), return_counts=True)
    return at, times * step


def draw(
    features: pl.DataFrame,
    lower: Array,
    upper: Array,
    count: Array,
    propensity: Array | None,
    threshold: float = 0.0,
    spelling: Callable[[str], pl.Series] | None = None,
) -> Sample:
    """Collapse equal rows, keep at most `SIZE` of them, and sort those by their values.

    `spelling` gives a feature's categories as they were typed, which is how saved fits total them.
    """
    known = {"lower": lower, "upper": upper}
    if propensity is not None:
        known["propensity"] = propensity
    rows = pl.DataFrame({f"x{at}": column for at, column in enumerate(features)} | known)
    key, first, place = np.unique(rows.hash_rows().to_numpy(), True, True)
    total = np.bincount(place, count)
    priority = total * 2.0**64 / (key + 1.0)
    if np.count_nonzero(total) > SIZE:
        threshold = max(threshold, float(np.partition(priority, -SIZE - 1)[-SIZE - 1]))
    kept = np.flatnonzero(priority > threshold)
    kept = kept[rows[first[kept]].select(pl.arg_sort_by(rows.columns)).to_series().to_numpy()]
    at = first[kept]
    mixed = np.where(np.isfinite(lower), lower, 0.7 * upper)
    for column in features.select(pl.col(pl.Float64)):
        mixed = 0.9 * mixed + column.fill_null(0.5).to_numpy()
    for column in map(spelling or features.get_column, features.select(pl.col(pl.String)).columns):
        codes = {level: crc32(level.encode()) / 2**32 for level in column.unique().drop_nulls()}
        mixed = mixed * (0.5 + column.replace_strict(codes, default=0.5).to_numpy())
    mixed = mixed if propensity is None else mixed * (1 + propensity)
    return Sample(
        pick(features, at),
        lower[at],
        upper[at],
        None if propensity is None else propensity[at],
        total[kept],
        threshold,
        float(count.sum()),
        float(count @ np.abs(np.arcsinh(np.nan_to_num(mixed, posinf=1.0, neginf=2.0)))),
    )


def merge(a: Sample, b: Sample) -> Sample:
    """The sample of two parts together."""
    for name, kind in a.features.schema.items():
        if b.features.schema[name] != kind:
            raise InputError(f"Feature {name!r} is numbers in one partition and text in another.")
    both = draw(
        pl.concat([a.features, b.features]),
        np.append(a.lower, b.lower),
        np.append(a.upper, b.upper),
        np.append(a.count, b.count),
        None if a.propensity is None or b.propensity is None else np.r_[a.propensity, b.propensity],
        max(a.threshold, b.threshold),
    )
    return replace(both, customers=a.customers + b.customers, checksum=a.checksum + b.checksum)
