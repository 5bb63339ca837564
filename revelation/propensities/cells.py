"""A table: customers who share the values of a few features, such as a store and a week."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.propensities.evidence import ENOUGH, FINDING, resolutions, saving
from revelation.tables.encoding import quantile_groups

#: The most possible cells, so that a cell, a leaf and an action fit in one 64-bit key.
MAX_CELLS = 10**11
#: The most cells times actions that are searched, so that a table of the chances fits in memory.
_MOST_ENTRIES = 3 * 10**7
#: Two or three features can matter only together, so every such set of the best few is tried.
_TOGETHER = {2: 12, 3: 6}


@dataclass(frozen=True)
class Levels:
    """One feature's values in order. A number belongs to the greatest one at or under it."""

    feature: str
    values: Array
    #: Whether these are all the values, and not the starts of ranges.
    exact: bool = True

    def __len__(self) -> int:
        return len(self.values) + 2

    @classmethod
    def of(cls, column: pl.Series) -> Levels:
        values = column.drop_nulls().unique().sort().to_numpy()
        return cls(column.name, values.astype(str) if column.dtype == pl.String else values)

    @classmethod
    def learn(cls, column: pl.Series, weight: Array) -> Levels:
        """Numbers that hardly repeat, such as times, are cut into short ranges."""
        levels = cls.of(column)
        if column.dtype == pl.String or 2 * len(levels.values) <= weight.sum():
            return levels
        mass = np.bincount(levels(column), weight, len(levels))[2:]
        group = quantile_groups(mass, int(weight.sum() / ENOUGH) + 1)
        return cls(column.name, levels.values[np.unique(group, return_index=True)[1]], False)

    def __call__(self, column: pl.Series) -> Array:
        """0 for an empty cell, 1 for an unknown value, and from 2 on for the levels."""
        if column.dtype == pl.String:
            known = pl.Series(self.values, dtype=pl.String)
            places = column.replace_strict(known, pl.Series(np.arange(len(known))), default=-1)
            code = places.cast(pl.Int64).fill_null(-1).to_numpy() + 2
        else:
            code = np.searchsorted(self.values[1:], column.to_numpy(), "right") + 2
        return np.where(column.is_null().to_numpy(), 0, code.clip(max=len(self) - 1))


@dataclass(frozen=True)
class Cells:
    """With no features, everybody is in one cell."""

    levels: tuple[Levels, ...] = ()

    @property
    def features(self) -> list[str]:
        return [levels.feature for levels in self.levels]

    def __call__(self, features: pl.DataFrame, rows: int) -> Array:
        cell = np.zeros(rows, np.int64)
        for levels in self.levels:
            cell = cell * len(levels) + levels(features[levels.feature])
        return cell


def best_cells(
    features: pl.DataFrame, label: Array, weight: Array, kept: tuple[str, ...] = ()
) -> tuple[Cells, float]:
    """The table that saves the most log loss, and that saving less the cost of the search.

    Each feature in the table must be a finding by itself, among all the features, except
    those that are `kept` because the user named them.
    """
    if not features.width:
        return Cells(), 0.0
    levels = [Levels.of(x) if x.name in kept else Levels.learn(x, weight) for x in features]
    given = {features.columns.index(name) for name in kept}
    codes = [coded(column) for coded, column in zip(levels, features, strict=True)]
    most = _MOST_ENTRIES // (label.max() + 1)
    labels = resolutions(label, weight)
    savings: dict[tuple[int, ...], float] = {(): -np.inf if kept else 0.0}

    def consider(tables: list[tuple[int, ...]]) -> tuple[int, ...]:
        for table in {tuple(sorted({*table, *given})) for table in tables} - set(savings):
            size = prod(len(levels[at]) for at in table)
            if size <= MAX_CELLS and (min(size, len(label)) <= most or set(table) == given):
                cell = np.ravel_multi_index(
                    [codes[at] for at in table], [len(levels[at]) for at in table]
                )
                cost = (len(table) - len(given)) * (FINDING + np.log(len(levels)))
                savings[table] = saving(cell, labels, weight) - cost
        # Features that name the same cells tie, and rounding must not break the tie.
        return max(sorted(savings), key=lambda table: round(savings[table], 3))

    varying = [at for at, code in enumerate(codes) if np.ptp(code)]
    consider([(), *((at,) for at in varying)])
    discrete = [at for at in varying if levels[at].exact]
    discrete.sort(key=lambda at: -round(savings.get(tuple(sorted({at, *given})), 0), 3))
    sets = [some for size, few in _TOGETHER.items() for some in combinations(discrete[:few], size)]
    best, last = consider([*sets, tuple(discrete[: max(_TOGETHER.values())])]), tuple[int, ...]()
    while best != last:
        larger = [(*best, at) for at in discrete if at not in best]
        best, last = consider([*larger, *combinations(best, len(best) - 1)]), best
    return Cells(tuple(levels[at] for at in best)), savings[best]
