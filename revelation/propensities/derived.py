"""Features that were computed from the logged price, such as its distance from a rival's."""

from __future__ import annotations

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.tables.encoding import standardised

#: The share of the price's variance that an identity may leave, for rounding.
_EXACT = 1e-4
#: Standard errors within which a correlation counts as none, or a slope as 1.
_ERRORS = 4.0
#: How near to 1 a slope must be shown to lie.
_SLOPE = 0.2
#: The most features in an identity, and the fewest rows that can show one.
_TERMS, _ROWS = 3, 30


def made_from_price(features: pl.DataFrame, price: Array, weight: Array) -> str | None:
    """A feature f in an exact identity, price = f + g or price = f · g, that cannot be a rule.

    A rule such as cost + markup is an identity too. But there each term moves the price, and the
    price varies as freely as they do. So f was made from the price if g is unrelated to the
    price, or if the price takes a few values while f and g take many.
    """
    numbers = features.select(pl.col(pl.Float64)).drop_nulls()
    if numbers.width < 2 or len(numbers) < _ROWS or not np.ptp(price):
        return None
    filled = (
        features.select(pl.all_horizontal(pl.col(pl.Float64).is_not_null())).to_series().to_numpy()
    )
    price, weight, matrix = price[filled], weight[filled], numbers.to_numpy()
    forms = [(matrix, price)]
    if price.min() * price.max() > 0:
        # A change in per cent, or as a fraction, is a ratio less 100 or less 1.
        for added in (0, 1, 100):
            lowest = matrix.min(axis=0)
            ratios = np.where((lowest <= 0) & (lowest > -added), matrix + added, matrix)
            forms.append(
                (np.log(np.where(ratios.min(axis=0) > 0, ratios, 1.0)), np.log(np.abs(price)))
            )
    for columns, amount in forms:
        columns, amount = standardised(columns, weight), standardised(amount, weight)
        terms = _identity(columns, amount, weight / weight.sum())
        if len(terms) > 1:
            related = np.abs((weight * amount) @ columns[:, terms]) / np.sqrt(weight.sum())
            fewest = min(len(np.unique(column)) for column in matrix.T[terms])
            if related.min() < _ERRORS < related.max() or len(np.unique(price)) ** 2 < fewest:
                return numbers.columns[terms[related.argmax()]]
    return None


def _identity(columns: Array, amount: Array, share: Array) -> Array:
    """The few columns that give the amount exactly, if there are any."""
    gram, pull = (columns.T * share) @ columns, (share * amount) @ columns
    slopes = np.linalg.solve(gram + 1e-10 * np.eye(len(gram)), pull)
    terms = np.flatnonzero(slopes**2 > 100 * _EXACT)
    exact = share @ (amount - columns @ slopes) ** 2 < _EXACT
    return terms if exact and len(terms) <= _TERMS else terms[:0]


def moves_with_price(features: pl.DataFrame, price: Array, weight: Array) -> str | None:
    """A feature f that may be ±price + g, for some g that is not among the features.

    Then f ∓ price is unrelated to the price, yet related to f. Were the price set around f, it
    would be the other way. Odds that depend on f can look the same by luck, so this proves nothing.
    """
    root = np.sqrt(weight.sum())
    for column in features.select(pl.col(pl.Float64)) if root**2 >= _ROWS else ():
        for sign in () if column.null_count() else (1, -1):
            columns = np.column_stack([column.to_numpy() - sign * price, price, column.to_numpy()])
            spread = np.sqrt(np.cov(columns[:, :2].T, aweights=weight, ddof=0).diagonal())
            rest, *others = standardised(columns, weight).T
            with_price, with_feature = np.abs(np.array(others) @ (weight * rest)) / root
            precise = _ERRORS * spread[0] < _SLOPE * root * spread[1]
            if precise and with_price < _ERRORS < with_feature:
                return column.name
    return None
