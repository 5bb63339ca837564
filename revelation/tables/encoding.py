"""Features to a standardised matrix, so that their units never change an answer.

scikit-learn's encoders are not used. They count rows where a log has weights, and a saved fit
holds these columns' arrays. `OneHotEncoder` also took five times as long on 200,000 rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import fdtrc, ndtri

from revelation.arrays import Array

#: Levels that get a column of their own, over all features. Rarer ones are pooled.
MAX_INDICATORS = 200
#: However many features there are, each keeps this many.
_FEWEST_INDICATORS = 8
#: Beyond this skew or kurtosis a tail is long. A Normal law has 0 and 3, an exponential 2 and 9.
_SKEWED, _HEAVY = 1.25, 6
#: The points through which a long-tailed feature's map is drawn.
_KNOTS = 64
#: The p-value under which levels differ in the target. It is strict, as every feature is tested.
_SIGNIFICANT = 1e-3
#: A relative difference under this is rounding error.
_ROUNDING = 1e-9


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
Extend = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Encoding:
    """The columns of the matrix. A feature that never varies gets none."""

    columns: tuple[Column, ...]
    #: Adds columns that are computed from the features.
    extend: Extend | None = None

    @classmethod
    def learn(
        cls,
        features: pl.DataFrame,
        weight: Array,
        target: Array | None = None,
        extend: Extend | None = None,
    ) -> Encoding:
        """`target` is the logged price or action, never the outcome."""
        features = extend(features) if extend else features
        categories = sum(kind == pl.String for kind in features.dtypes)
        most = max(MAX_INDICATORS // max(categories, 1), _FEWEST_INDICATORS)
        columns: list[Column] = []
        for column in features:
            if column.dtype == pl.String:
                columns += _levels(column, weight, most)
                columns += _level_means(column, weight, target) if target is not None else []
            else:
                columns += _numeric(column, weight)
        return cls(tuple(columns), extend)

    def matrix(self, features: pl.DataFrame, rows: int) -> Array:
        """Shape (rows, columns)."""
        features = self.extend(features) if self.extend else features
        matrix = np.empty((rows, len(self.columns)), order="F")
        for at, column in enumerate(self.columns):
            matrix[:, at] = column(features[column.feature])
        return matrix


def standardised(values: Array, weight: Array) -> Array:
    """Weighted mean 0 and sd 1 along the first axis; all 0 where nothing varies."""
    centred = values - np.average(values, axis=0, weights=weight)
    spread = np.sqrt(np.average(centred**2, axis=0, weights=weight))
    return centred / np.where(spread > _ROUNDING * np.abs(values).max(axis=0), spread, np.inf)


def midranks(mass: Array) -> Array:
    """For ordered classes, the share of all the mass that lies under each one's middle."""
    return (np.cumsum(mass) - mass / 2) / mass.sum()


def quantile_groups(mass: Array, groups: int) -> Array:
    """Merge ordered classes into at most this many groups of about equal mass."""
    if len(mass) <= groups:
        return np.arange(len(mass))
    return np.unique((midranks(mass) * groups + _ROUNDING).astype(int), return_inverse=True)[1]


def quantile_edges(values: Array, mass: Array, groups: int) -> Array:
    """Of rising values: the first in each of their `quantile_groups`, and the last of all."""
    first = np.unique(quantile_groups(mass, groups), return_index=True)[1]
    return np.unique(np.append(values[first], values[-1]))


def _numeric(column: pl.Series, weight: Array) -> list[Column]:
    filled = column.is_not_null().to_numpy()
    missing: list[Column] = []
    if filled.any() and not filled.all():
        missing.append(Indicator(column.name, None, float(np.average(~filled, weights=weight))))
    values, place = np.unique(column.to_numpy()[filled], return_inverse=True)
    if len(values) < 2:
        return missing
    mass = np.bincount(place, weight[filled])
    scores = standardised(values / np.abs(values).max(), mass)
    kept = np.array([0, -1])
    skew, kurtosis = (np.average(scores**power, weights=mass) for power in (3, 4))
    if len(values) == 2:
        scores = np.array([-mass[1], mass[0]]) / mass.sum()
    elif abs(skew) > _SKEWED or kurtosis > _HEAVY:
        # A long tail would let a few rows decide a slope, so use normal scores of the ranks.
        scores = standardised(ndtri(midranks(mass)), mass)
        kept = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS)))
    return [Numeric(column.name, values[kept], scores[kept], len(values) > 3), *missing]


def _levels(column: pl.Series, weight: Array, most: int) -> list[Column]:
    shares = pl.DataFrame({"level": column, "share": weight}).group_by("level").sum()
    ranked = shares.sort(["share", "level"], descending=[True, False]).rows()
    # Of two levels, one column says everything.
    kept = ranked[:most] if len(ranked) > 2 else ranked[1:]
    return [Indicator(column.name, level, share / weight.sum()) for level, share in kept]


def _level_means(column: pl.Series, weight: Array, target: Array) -> list[Column]:
    """One column, and only where an F-test says that the levels differ in the target."""
    levels, place = np.unique(column.fill_null("").to_numpy(), return_inverse=True)
    between, within = len(levels) - 1, weight.sum() - len(levels)  # Degrees of freedom.
    if between < 2 or within < 1:
        return []
    mass = np.bincount(place, weight)
    means = np.bincount(place, weight * standardised(target, weight)) / mass
    explained = np.average(means**2, weights=mass)
    ratio = explained / between * within / max(1 - explained, 1e-12)
    if fdtrc(between, within, ratio) > _SIGNIFICANT:
        return []
    return [LevelMean(column.name, dict(zip(levels, standardised(means, mass), strict=True)))]
