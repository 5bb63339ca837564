"""Features to a standardised matrix, so that their units never change an answer."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import fdtrc, ndtri

from revelation.arrays import Array

#: Levels that get a column of their own, over all features. Rarer ones are pooled.
MAX_INDICATORS = 200


@dataclass(frozen=True)
class Numeric:
    """A monotone map through `knots`. An empty cell is 0, the middle."""

    feature: str
    knots: Array
    scores: Array
    #: Whether there are enough values for a curve to differ from a line.
    curved: bool

    def __call__(self, column: pl.Series) -> Array:
        return np.nan_to_num(np.interp(column.to_numpy(), self.knots, self.scores))


@dataclass(frozen=True)
class Indicator:
    """Marks one level, or the empty cells, and is centred."""

    feature: str
    level: str | None
    share: float

    def __call__(self, column: pl.Series) -> Array:
        marked = column.is_null() if self.level is None else column.eq_missing(self.level)
        return marked.to_numpy() - self.share


@dataclass(frozen=True)
class LevelMean:
    """A level's standardised mean of the target, which tells even pooled levels apart."""

    feature: str
    means: dict[str, float]

    def __call__(self, column: pl.Series) -> Array:
        return column.replace_strict(self.means, default=0.0, return_dtype=pl.Float64).to_numpy()


Column = Numeric | Indicator | LevelMean


@dataclass(frozen=True)
class Encoding:
    """The columns of the matrix. A feature that never varies gets none."""

    columns: tuple[Column, ...]

    @classmethod
    def learn(cls, features: pl.DataFrame, weight: Array, target: Array | None = None) -> Encoding:
        """`target` is the logged price or action, never the outcome."""
        categories = sum(kind == pl.String for kind in features.dtypes)
        most = max(MAX_INDICATORS // max(categories, 1), 8)
        columns: list[Column] = []
        for column in features:
            if column.dtype == pl.String:
                columns += _levels(column, weight, most)
                columns += _level_means(column, weight, target) if target is not None else []
            else:
                columns += _numeric(column, weight)
        return cls(tuple(columns))

    def matrix(self, features: pl.DataFrame, rows: int) -> Array:
        """Shape (rows, columns)."""
        matrix = np.empty((rows, len(self.columns)), order="F")
        for at, column in enumerate(self.columns):
            matrix[:, at] = column(features[column.feature])
        return matrix


def standardised(values: Array, weight: Array) -> Array:
    """Weighted mean 0 and sd 1 along the first axis; all 0 where nothing varies."""
    centred = values - np.average(values, axis=0, weights=weight)
    spread = np.sqrt(np.average(centred**2, axis=0, weights=weight))
    return centred / np.where(spread > 1e-9 * np.abs(values).max(axis=0), spread, np.inf)


def quantile_groups(mass: Array, groups: int) -> Array:
    """Merge ordered classes into at most this many groups of about equal mass."""
    if len(mass) <= groups:
        return np.arange(len(mass))
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    return np.unique((middle * groups + 1e-9).astype(int), return_inverse=True)[1]


def _numeric(column: pl.Series, weight: Array) -> list[Column]:
    filled = column.is_not_null().to_numpy()
    found: list[Column] = []
    if filled.any() and not filled.all():
        found.append(Indicator(column.name, None, float(np.average(~filled, weights=weight))))
    values, place = np.unique(column.to_numpy()[filled], return_inverse=True)
    if len(values) < 2:
        return found
    mass = np.bincount(place, weight[filled])
    scores, kept = standardised(values / np.abs(values).max(), mass), np.array([0, -1])
    skew, kurtosis = (np.average(scores**power, weights=mass) for power in (3, 4))
    if len(values) == 2:
        scores = np.array([-mass[1], mass[0]]) / mass.sum()
    elif abs(skew) > 1.25 or kurtosis > 6:
        # A long tail would let a few rows decide a slope, so use normal scores of the ranks.
        scores = standardised(ndtri((np.cumsum(mass) - mass / 2) / mass.sum()), mass)
        kept = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], 64)))
    return [Numeric(column.name, values[kept], scores[kept], len(values) > 3), *found]


def _levels(column: pl.Series, weight: Array, most: int) -> list[Column]:
    shares = pl.DataFrame({"level": column, "share": weight}).group_by("level").sum()
    ranked = shares.sort(["share", "level"], descending=[True, False]).rows()
    # Of two levels, one column says everything.
    kept = ranked[:most] if len(ranked) > 2 else ranked[1:]
    return [Indicator(column.name, level, share / weight.sum()) for level, share in kept]


def _level_means(column: pl.Series, weight: Array, target: Array) -> list[Column]:
    """One column, and only where an F-test says that the levels differ in the target."""
    levels, place = np.unique(column.fill_null("").to_numpy(), return_inverse=True)
    mass, target = np.bincount(place, weight), standardised(target, weight)
    means, spare = np.bincount(place, weight * target) / mass, weight.sum() - len(levels)
    explained = np.average(means**2, weights=mass)
    if len(levels) < 3 or spare < 1:
        return []
    ratio = explained / (len(levels) - 1) * spare / max(1 - explained, 1e-12)
    if fdtrc(len(levels) - 1, spare, ratio) > 1e-3:
        return []
    return [LevelMean(column.name, dict(zip(levels, standardised(means, mass), strict=True)))]
