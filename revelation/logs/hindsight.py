"""The refusal of a margin that uses what is known only after the sale.

A margin is computed for every customer at every price, so a column that was filled in for those
who refused, such as `defaulted` or a quantity, would say that none of them could ever default.
"""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.roles import Roles
from revelation.tables.parts import Parts
from revelation.tables.table import Table

#: How often a column that is unrelated to sales may be refused.
_FALSE_ALARMS = 1e-3
_USE_REWARD = (
    "Put what each row really earned in a column, with 0 where it earned nothing, and give that "
    "as reward in place of margin."
)


def refuse_hindsight(
    tables: Parts[Table],
    roles: Roles,
    columns: list[str],
    what: str = "The margin",
    advice: str = _USE_REWARD,
) -> None:
    """Such a column has one value for all who refused, and too many buyers have another."""
    for name in columns:
        of_refusals = tables.sum(partial(_of_refusals, roles, name), operator.or_)
        if len(of_refusals) != 1:
            continue
        [value] = of_refusals
        customers, sales, others = tables.sum(partial(_tally, roles, name, value))
        if (sales / customers) ** others < _FALSE_ALARMS:
            filled = "empty" if value is None else f"{value:g}" if type(value) is float else value
            raise InputError(
                f"{what} uses {name!r}, which is known only after the sale: it is {filled} for "
                f"everybody who did not buy. {advice}"
            )


def _outcomes(roles: Roles, table: Table) -> tuple[Array, Array]:
    return table.counts(roles.count), table.outcomes(str(roles.bought))


def _of_refusals(roles: Roles, name: str, table: Table) -> set[Any]:
    """Two of the column's values among refusals, if it has so many."""
    count, bought = _outcomes(roles, table)
    return set(table.typed(name).filter(pl.Series(count * (1 - bought) > 0)).unique().head(2))


def _tally(roles: Roles, name: str, value: Any, table: Table) -> Array:
    """The customers, the sales, and the customers who have another value."""
    count, bought = _outcomes(roles, table)
    other = table.typed(name).ne_missing(value).to_numpy()
    return np.array([count.sum(), count @ bought, count @ other])
