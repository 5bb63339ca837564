"""Some of a log's rows: those that meet `where`, and those at each level of `by`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.batch import Batch
from revelation.logs.hindsight import refuse_undeclared
from revelation.logs.log import Log
from revelation.logs.policies import known_before
from revelation.logs.roles import Roles
from revelation.tables.expressions import Expression
from revelation.tables.parts import InMemory
from revelation.tables.table import Table, plain_levels

MAX_GROUPS = 1_000
EMPTY = "(empty)"


@dataclass(frozen=True, eq=False)
class Subset:
    """A log that was made of some rows of another."""

    log: Log[Any, Any]
    #: Their places in the other, where that is in memory.
    rows: Array | None
    #: The own names of the columns that chose them.
    columns: frozenset[str] = frozenset()


class Levels(dict[str, Any]):
    """By the name of a group, which is found as a category is: North is north, and 7.0 is 7."""

    def __missing__(self, level: Any) -> Any:
        plain = plain_levels(pl.Series([str(level), *self]))
        for name, spelling in zip(self, plain[1:], strict=True):
            if spelling == plain[0]:
                return self[name]
        names = ", ".join(map(repr, list(self)[:20])) + ", …" * (len(self) > 20)
        raise InputError(f"There is no group {level!r}. The groups are {names}.")


def meeting(log: Log[Any, Any], where: str) -> Subset:
    """A row for which the condition is empty does not meet it, and a note counts those."""
    if not isinstance(where, str):
        raise InputError(f'where is a condition as text, such as "age < 30", not {where!r}.')
    marked = log.parts.map(partial(_marked, log.roles, where))
    met, unknown = marked.sum(
        lambda m: [m[0].count @ flag.to_numpy() for flag in (m[1].fill_null(False), m[1].is_null())]
    )
    if not met:
        raise InputError(
            f"No row meets where: {where[:200]!r}. Check its spelling, and put text and dates in "
            "single quotes, as in day >= '2026-06-01'."
        )
    note = f"{unknown:,.0f} rows are left out because an empty cell leaves where undecided."
    noted = log.noting(*[note] * bool(unknown))
    return _subset(noted, marked, True, _columns(log, [where], "where"))


def levels(log: Log[Any, Any], by: str | Sequence[str]) -> Iterator[tuple[str, Subset]]:
    """Each group's name and rows, in order. Several keys give a group for each combination."""
    keys = _keys(by)
    labelled = log.parts.map(partial(_labelled, log.roles, keys))
    names = labelled.sum(_names, lambda a, b: _first_spellings(pl.concat([a, b])))
    if len(names) > MAX_GROUPS:
        raise InputError(
            f"by gives over {MAX_GROUPS:,} groups, which is the limit. Put values in bands, as "
            "in age // 10 * 10 or month(day), or choose some rows with where."
        )
    marked, columns = labelled.map(lambda m: (m[0], m[1]["level"])), _columns(log, keys, "by")
    order = pl.col("name").cast(pl.Float64, strict=False), "level"
    ordered = names.sort(order, nulls_last=True).rows()
    return ((name, _subset(log, marked, level, columns)) for level, name in ordered)


def splits_clusters(log: Log[Any, Any], by: str | Sequence[str] | None, where: str | None) -> bool:
    """Whether most clusters that have several rows would be split between groups."""
    keys = [*([] if by is None else _keys(by)), *filter(None, [where])]

    def counted(part: Batch) -> Array:
        labels = _labelled(log.roles, keys, part)[1].with_columns(cluster=part.cluster)
        each = labels.group_by("cluster").agg(pl.len(), pl.n_unique("level"))
        return np.array([(each["level"] > 1).sum(), (each["len"] > 1).sum()])

    split, several = log.parts.sum(counted) if keys else (0, 0)
    return bool(2 * split > several)


def _keys(by: Any) -> list[str]:
    keys = [by] if isinstance(by, str) else list(by) if isinstance(by, Sequence) else []
    if not keys or not all(isinstance(key, str) for key in keys):
        raise InputError(f"by is a column, an expression or a list of those, not {by!r}.")
    return keys


def named_by(by: str | Sequence[str] | None) -> str | None:
    return by if isinstance(by, str | None) else ", ".join(by)


def _subset(log: Log[Any, Any], marked: Any, mark: Any, columns: frozenset[str]) -> Subset:
    parts = marked.select(partial(_taken, mark))
    rows = _places(mark, marked.whole[1]) if isinstance(marked, InMemory) else None
    return Subset(Log(log.revelation, log.roles, parts, log.notes), rows, columns)


def _places(mark: Any, marks: pl.Series) -> Array:
    return marks.eq_missing(mark).arg_true().to_numpy().astype(np.intp)


def _taken(mark: Any, marked: tuple[Batch, pl.Series]) -> Batch | None:
    part, rows = marked[0], _places(mark, marked[1])
    if not part.count[rows].any():
        return None
    cluster = None if part.cluster is None else np.unique(part.cluster[rows], False, True)[1]
    return part.take(rows, cluster=cluster)


def _marked(roles: Roles, where: str, part: Batch) -> tuple[Batch, pl.Series]:
    marks = _computed(part.table, roles, where, "where")
    if marks.dtype != pl.Boolean:
        if not marks.dtype.is_numeric() or not marks.drop_nulls().is_in([0, 1]).all():
            raise InputError(
                f"where must be true or false for each row, and {where[:200]!r} is not. Write a "
                "comparison, such as region = 'north'."
            )
        marks = marks != 0
    return part, marks


def _labelled(roles: Roles, keys: list[str], part: Batch) -> tuple[Batch, pl.DataFrame]:
    table, texts = part.table, {}
    for key in keys:
        values = _computed(table, roles, key, "by")
        written = table.holding(values.to_frame("level")) if not table.matches(key) else table
        text = written.text(key if written is table else "level")
        texts[key] = text.str.replace(r"^(-?\d+)\.0+$", "$1").fill_null(EMPTY)
    forms = {"level": {key: plain_levels(text) for key, text in texts.items()}, "name": texts}
    joined = pl.concat_str(pl.all(), separator=", ")
    labels = {form: pl.DataFrame(each).select(joined).to_series() for form, each in forms.items()}
    return part, pl.DataFrame(labels)


def _names(labelled: tuple[Batch, pl.DataFrame]) -> pl.DataFrame:
    return _first_spellings(labelled[1].filter(pl.Series(labelled[0].count > 0)))


def _first_spellings(labels: pl.DataFrame) -> pl.DataFrame:
    return labels.group_by("level").agg(pl.min("name")).head(MAX_GROUPS + 1)


def _computed(table: Table, roles: Roles, text: str, what: str) -> pl.Series:
    own = _own_names(table, roles, text, what)
    if table.matches(text):
        return table.meant(text)
    expression = Expression.parse(text, what)
    columns = {name: table.meant(column) for name, column in own.items()}
    return expression.evaluate(
        columns, len(table), {n: table.text(own[n]) for n in expression.as_text}
    )


def _own_names(table: Table, roles: Roles, text: str, what: str) -> dict[str, str]:
    """Groups that the offer itself chose would not be comparable at another price."""
    names = [text] if table.matches(text) else Expression.parse(text, what).columns
    own = {name: known_before(table, name, roles, what) for name in names}
    for role in filter(None, [roles.price, roles.action, roles.propensity]):
        if table.find(role) in own.values():
            raise InputError(
                f"{what} uses {role!r}, which says what each customer was given, and not who they "
                "are. To compare prices or actions, give each as a policy."
            )
    return own


def _columns(log: Log[Any, Any], texts: list[str], what: str) -> frozenset[str]:
    def used(part: Batch) -> frozenset[str]:
        each = (_own_names(part.table, log.roles, text, what).values() for text in texts)
        return frozenset().union(*each)

    columns = log.parts.sum(used, lambda a, b: a | b)
    refuse_undeclared(log, columns, what)
    return columns
