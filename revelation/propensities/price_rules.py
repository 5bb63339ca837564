"""How the logged price follows the features: its usual level, and whether that is all of it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.tables.encoding import standardised

_MOST_ROWS = 8_192


@dataclass(frozen=True)
class Regression:
    """A linear fit, and boosted trees on what it leaves where they clearly help."""

    slopes: Array
    trees: Any = None

    @classmethod
    def linear(cls, matrix: Array, target: Array, weight: Array) -> Regression:
        terms = np.column_stack([np.ones(len(matrix)), matrix])
        gram = terms.T @ (weight[:, None] * terms)
        ridge = 1e-9 * weight.sum() * np.eye(len(gram))
        return cls(np.linalg.solve(gram + ridge, terms.T @ (weight * target)))

    def boosted(self, matrix: Array, target: Array) -> Regression:
        from sklearn.ensemble import HistGradientBoostingRegressor

        trees = HistGradientBoostingRegressor(
            max_iter=60, learning_rate=0.25, max_leaf_nodes=8, min_samples_leaf=5, max_bins=127
        )
        line = self(matrix)
        trees.set_params(early_stopping=False).fit(np.c_[matrix, line], target - line)
        return Regression(self.slopes, trees)

    def __call__(self, matrix: Array) -> Array:
        line = self.slopes[0] + matrix @ self.slopes[1:]
        return line if self.trees is None else line + self.trees.predict(np.c_[matrix, line])


def usual_price(matrix: Array, price: Array, weight: Array) -> tuple[Regression, bool]:
    """A regression of the price on the features, and whether the price is a function of them.

    No test can prove that. But noise sets a floor under the error of any prediction, so where
    the error is small and still falling as rows are added, what looks like variation in the price
    may all be the regression's own error, and it cannot be relied on.
    """
    price = standardised(price, weight)
    line = Regression.linear(matrix, price, weight)
    if len(price) < 40 or np.average((price - line(matrix)) ** 2, weights=weight) > 0.9:
        return line, False
    rows = np.random.default_rng(0).permutation(len(price))[:_MOST_ROWS]
    test, many = rows[::2], rows[1::2]
    # Trees are slow to learn a score with products in it, so they also get one that has them.
    main = matrix[:, np.argsort(-np.abs(line.slopes[1:]).round(9), kind="stable")[:6]]
    first, second = np.triu_indices(main.shape[1])
    wider = np.c_[matrix, main[:, first] * main[:, second]]

    def tried(terms: Array, train: Array) -> list[tuple[float, Regression]]:
        plain = Regression.linear(terms[train], price[train], np.ones(len(train)))
        fits = plain, plain.boosted(terms[train], price[train])
        return [(float(np.mean((price[test] - fit(terms[test])) ** 2)), fit) for fit in fits]

    (straight, _), (curved, trees) = tried(matrix, many)
    usual = trees if curved < 0.7 * straight else line
    if min(straight, curved) > 0.4:
        return usual, False
    error = min(straight, curved, *(found for found, _ in tried(wider, many)))
    few = min(found for x in (matrix, wider) for found, _ in tried(x, many[: len(many) // 4]))
    return usual, error < 1e-6 or (error < 0.25 and error < 0.7 * few)


def looked_up(features: pl.DataFrame, price_class: Array, weight: Array) -> bool:
    """Whether the price is read from a table of some features, such as the store and the week."""
    ranks = (column.rank("dense").fill_null(0).to_numpy() for column in features)
    keys = sorted((rank for rank in ranks if rank.max() < 0.8 * len(rank)), key=np.max)
    tables = [keys[:count] for count in range(3, min(len(keys), 12) + 1)]
    tables += [list(some) for count in (1, 2) for some in combinations(keys[-12:], count)]
    few = slice(None, None, len(weight) // 1_000 + 1)
    return any(
        same_features_same_price(table[few], price_class[few], weight[few]) is not False
        and same_features_same_price(table, price_class, weight, 7 + np.log(len(tables)))
        for table in map(np.column_stack, tables)
    )


def same_features_same_price(
    matrix: Array, price_class: Array, weight: Array, evidence: float = 7.0
) -> bool | None:
    """Whether customers with equal features always got equal prices; None if too few are equal."""
    cell = np.unique(matrix @ np.sqrt(np.arange(2, matrix.shape[1] + 2) + np.pi), True, True)[2]
    pairs = np.unique(cell * (price_class.max() + 1) + price_class)
    repeats, cells = np.maximum(np.bincount(cell, weight) - 1, 0).sum(), cell.max() + 1
    if len(pairs) > cells:
        return False if len(pairs) - cells > 0.05 * min(repeats, cells) else None
    share = np.bincount(price_class, weight) / weight.sum()
    # Rows that repeat one customer's features by accident say nothing of the other customers.
    common = repeats >= 0.2 * weight.sum()
    return True if common and repeats * -np.log(share @ share) > evidence else None


def follows_in_order(scores: Array, price_class: Array) -> bool:
    """Whether the price only ever rises, or only falls, along some column of `scores`."""
    counts = np.bincount(price_class)
    if len(price_class) - counts.max() < 6:
        return False
    for score in scores.T:
        for direction in (1, -1):
            # Ties are put in the worst order, so they pass only if their prices are equal.
            order = np.lexsort((-price_class, direction * score))
            if (np.diff(price_class[order]) >= 0).all():
                return True
    return False


def rounds_to(usual: Array, price: Array, price_class: Array) -> bool:
    """Whether every price is the logged one nearest to the usual price, give or take a little."""
    levels = np.bincount(price_class, price) / np.maximum(np.bincount(price_class), 1)
    # With fewer prices, the middle of them is near enough to all.
    if not 4 < len(levels) < len(price) / 4:
        return False
    gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
    gap = np.where(usual > price, gaps[price_class + 1], gaps[price_class])
    # An even test of two prices is also half a gap away, but there half the rows overshoot that.
    off = np.abs(usual - price) / gap
    return bool(off.max() < 0.65 and np.mean(off > 0.5) < 0.1)
