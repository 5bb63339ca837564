"""How the logged price follows the features: its usual level, and whether that is all of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.estimators.encoding import standardised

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
    errors = []
    for train in (many[: len(many) // 4], many):
        plain = Regression.linear(matrix[train], price[train], np.ones(len(train)))
        fits = plain, plain.boosted(matrix[train], price[train])
        errors.append([np.mean((price[test] - fit(matrix[test])) ** 2) for fit in fits])
    few, (straight, curved) = min(errors[0]), errors[1]
    error = min(straight, curved)
    fixed = error < 1e-6 or (error < 0.25 and error < 0.7 * few)
    return fits[1] if curved < 0.7 * straight else line, bool(fixed)


def same_features_same_price(matrix: Array, price_class: Array, weight: Array) -> bool | None:
    """Whether customers with equal features always got equal prices; None if too few are equal."""
    cell = np.unique(matrix @ np.sqrt(np.arange(2, matrix.shape[1] + 2) + np.pi), True, True)[2]
    pairs = np.unique(cell * (price_class.max() + 1) + price_class)
    repeats, cells = np.maximum(np.bincount(cell, weight) - 1, 0).sum(), cell.max() + 1
    if len(pairs) > cells:
        return False if len(pairs) - cells > 0.05 * min(repeats, cells) else None
    share = np.bincount(price_class, weight) / weight.sum()
    # Rows that repeat one customer's features by accident say nothing of the other customers.
    common = repeats >= 0.2 * weight.sum()
    return True if common and repeats * -np.log(share @ share) > 7 else None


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
    return bool((np.abs(usual - price) < 0.65 * gap).all())
