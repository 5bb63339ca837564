"""A note on a column that the prices seem to have been set on, and that was given no role.

Without it, dear offers seem to sell as well as cheap ones, so the highest price seems the best.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.log import DOUBT, Log
from revelation.logs.offers import Offers
from revelation.logs.sample import thin
from revelation.tables.table import plain_name

#: A short list of prices is a test's arms, and a column that follows those only labels them.
_ARMS = 20
#: So many rows of each part are read.
_ROWS = 500
#: Shares of the variance of log price. Past the second, the column was made from the price.
_EXPLAINS, _COPY = 0.5, 0.9999


def unnamed_reference(log: Log[Any, Offers], named: list[str]) -> list[str]:
    """Where the column of amounts that best explains the log price is not among those `named`."""
    roles = log.roles
    if roles.reference or len(np.unique(log.sample.rows.price)) <= _ARMS:
        return []
    sums = log.parts.sum(partial(_sums, {*map(plain_name, roles.taken)}), _shared)
    explained = {name: share for name, s in sums.items() if (share := _explained(s)) < _COPY}
    best = max(explained, key=explained.__getitem__, default=None)
    if best is None or explained[best] < _EXPLAINS or plain_name(best) in map(plain_name, named):
        return []
    return [
        f"The prices move with {best!r}, which is not among the features, and may have been set "
        f"on it. {DOUBT} Give it as reference, or as a feature."
    ]


def _sums(taken: set[str], part: Offers) -> dict[str, Array]:
    """For each column of positive numbers: the products of 1, its log and the log price."""
    rows, count = thin(part.count * (part.price != 0), _ROWS)
    table, price, sums = part.table.take(rows[count > 0]), part.price[rows[count > 0]], {}
    for name in table.frame.columns:
        if plain_name(name) in taken or len(table.matches(name)) > 1:
            continue
        if (column := table.typed(name)).dtype == pl.Float64:
            values = column.to_numpy()
            known = np.isfinite(values)
            if (values[known] > 0).all():
                terms = np.log([np.exp(np.ones(len(price))), values, np.abs(price)])[:, known]
                sums[name] = count[count > 0][known] * terms @ terms.T
    return sums


def _shared(one: dict[str, Array], other: dict[str, Array]) -> dict[str, Array]:
    return {name: one[name] + other[name] for name in one if name in other}


def _explained(sums: Array) -> float:
    """R², of the log price on the column's log."""
    if sums[0, 0] <= _ARMS:
        return 0.0
    (of_column, link), (_, of_price) = sums[1:, 1:] - np.outer(*[sums[0, 1:]] * 2) / sums[0, 0]
    varies = min(of_column / (sums[1, 1] or 1.0), of_price / (sums[2, 2] or 1.0)) > 1e-9
    return float(link**2 / (of_column * of_price)) if varies else 0.0
