"""The refusal of a margin, a group or a limit that uses what is known only after the sale.

A margin is computed for every customer at every price, so a column that was filled in for those
who refused, such as `defaulted` or a quantity, would say that none of them could ever default.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.log import DOUBT, Log
from revelation.logs.roles import Roles
from revelation.tables.parts import Parts
from revelation.tables.table import Table, plain_name

#: How often a column that is unrelated to sales may be refused, and may get a note.
_FALSE_ALARMS, _DOUBTFUL = 1e-3, 0.05
_USE_REWARD = (
    "Put what each row really earned in a column, with 0 where it earned nothing, and give that "
    "as reward in place of margin."
)


class Filled(NamedTuple):
    """A column that has one value, or none, for all who refused."""

    name: str
    words: str
    #: The probability that all who have another value would buy, were it unrelated to sales.
    chance: float


def filled(tables: Parts[Table], roles: Roles, columns: Iterable[str]) -> Iterator[Filled]:
    for name in columns:
        values = tables.sum(partial(_of_refusals, roles, name), operator.or_)
        if values and len(values - {None}) <= 1:
            customers, sales, others = tables.sum(partial(_tally, roles, name, values))
            said = ("empty" if v is None else f"{v:g}" if type(v) is float else v for v in values)
            words = f"it is {' or '.join(sorted(map(str, said)))} for everybody who did not buy"
            yield Filled(name, words, (sales / customers) ** others)


def refuse_hindsight(
    tables: Parts[Table],
    roles: Roles,
    columns: Iterable[str],
    what: str = "The margin",
    advice: str = _USE_REWARD,
) -> list[str]:
    """Refuse a filled column. Where too few buyers have another value to be sure, give a note."""
    notes = []
    for name, words, chance in filled(tables, roles, columns):
        if chance < _FALSE_ALARMS:
            raise InputError(
                f"{what} uses {name!r}, which is known only after the sale: {words}. {advice}"
            )
        if chance < _DOUBTFUL:
            notes.append(
                f"{what} uses {name!r}, which may be known only after the sale: {words}. "
                f"{DOUBT} {advice}"
            )
    return notes


def refuse_undeclared(log: Log[Any, Any], columns: Iterable[str], what: str) -> None:
    """For columns that choose customers or limit their prices. Features are taken on trust."""
    features = set(map(plain_name, log.roles.features))
    others = sorted({name for name in columns if plain_name(name) not in features})
    if log.roles.bought:
        advice = "Use what was known before the offer. If it was, name it among the features."
        refuse_hindsight(log.parts.map(lambda part: part.table), log.roles, others, what, advice)


def doubted_features(log: Log[Any, Any], tables: Parts[Table]) -> list[str]:
    """A note on each that looks filled. It is no refusal, since some customers may all buy."""
    rows = log.sample.rows
    refused = pl.Series(rows.count * (1 - rows.bought) > 0)
    stated = (column for column in rows.features if column.name in log.roles.features)
    names = [one.name for one in stated if one.filter(refused).drop_nulls().n_unique() <= 1]
    return [
        f"The feature {name!r} may be known only after the sale: {words}. {DOUBT} Leave it out."
        for name, words, chance in filled(tables, log.roles, names)
        if chance < _FALSE_ALARMS
    ]


def _outcomes(roles: Roles, table: Table) -> tuple[Array, Array]:
    return table.counts(roles.count), table.outcomes(str(roles.bought))


def _of_refusals(roles: Roles, name: str, table: Table) -> set[Any]:
    """Three of the column's values among refusals, if it has so many."""
    count, bought = _outcomes(roles, table)
    return set(table.typed(name).filter(pl.Series(count * (1 - bought) > 0)).unique().head(3))


def _tally(roles: Roles, name: str, values: set[Any], table: Table) -> Array:
    """The customers, the sales, and the customers who have another value."""
    count, bought = _outcomes(roles, table)
    other = np.all([table.typed(name).ne_missing(value) for value in values], axis=0)
    return np.array([count.sum(), count @ bought, count @ other])
