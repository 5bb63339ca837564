"""Feature columns, checked: each is numbers (Float64) or categories (String), with nulls."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.tables.table import LARGEST, Table

MAX_FEATURES = 500
MAX_LEVELS = 50_000
#: A column is an id when it has this many cells, and this share of them are distinct.
_ID_ROWS, _ID_SHARE = 50, 0.98
#: With fewer rows of one outcome, a feature could match the outcome by luck.
_COPY_ROWS = 10
#: A column of numbers with fewer values than this may be levels, if over this share are words.
_FEW_VALUES, _COMMON_SHARE = 10, 0.02
#: Under such a name, whole numbers are labels and not quantities.
_CODE = re.compile(
    r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode|sku)$"
    r"|^(store|shop|branch|outlet|site|region|product|category|channel)"
    r"[\W_]*(id|code|no|nr|num|number)?\W*$)|[a-z](I[dD]|Code)$"
)


def feature_names(features: str | Sequence[str] | None) -> tuple[str, ...]:
    """One name or several, each once."""
    listed = [] if features is None else [features] if isinstance(features, str) else features
    listed = list(listed) if isinstance(listed, Iterable) else [listed]
    if not all(isinstance(name, str) for name in listed):
        raise InputError("features is the name of a column, or a list of such names.")
    names = tuple(dict.fromkeys(listed))
    if len(names) > MAX_FEATURES:
        raise InputError(
            f"There are {len(names):,} features; the limit is {MAX_FEATURES}. "
            "Keep those that the prices were set on, and the most telling others."
        )
    return names


def read_features(
    table: Table,
    names: Sequence[str],
    outcome: Array,
    taken: Sequence[str],
    categories: Sequence[str] = (),
) -> pl.DataFrame:
    """Refuse ids, copies of the outcome, and the columns in `taken`, which have another role."""
    roles = {table.find(name) for name in taken}
    columns, declared = {}, {table.find(name) for name in categories}
    for name in names:
        if table.find(name) in roles:
            raise InputError(
                f"Column {name!r} already has a role in the log, so it is no feature. "
                "Take it out of features."
            )
        column = columns[name] = _feature(table, name, table.find(name) in declared)
        if _is_id(name, column):
            raise InputError(
                f"Feature {name!r} looks like an id: hardly any two rows share a value. "
                "Leave it out, and name it as cluster if one customer can have many rows."
            )
        if _copies(column, outcome):
            raise InputError(
                f"Feature {name!r} is a copy of the outcome. Features must be known before "
                "the offer is made, so leave it out."
            )
    return pl.DataFrame(columns)


def features_like(table: Table, schema: pl.Schema) -> pl.DataFrame:
    """New customers' features, each of the kind that it was in the log."""

    def numeric(name: str) -> pl.Series:
        if table.meant(name).dtype == pl.String:
            times, stray = table.read_times(name)
            table.refuse(name, stray & bool(times.count()), "is not a date")
            table.numbers(name, empty=True)  # Names the cell that is no number.
        return _numbers(table, name)

    return pl.DataFrame(
        {n: table.levels(n) if kind == pl.String else numeric(n) for n, kind in schema.items()}
    )


def _feature(table: Table, name: str, declared: bool) -> pl.Series:
    own = table.find(name)
    if not declared and table.frame[own].dtype not in (pl.Categorical, pl.Enum):
        whole, rows = table.census(name)
        meant = whole.meant(name)
        if meant.dtype == pl.String:
            _refuse_strays(whole, rows, name, "number", *whole.read_numbers(name))
            _refuse_strays(whole, rows, name, "date", *whole.read_times(name))
        elif not (
            meant.dtype.is_numeric() and _CODE.search(own.strip()) and (meant % 1 == 0).all()
        ):
            return _numbers(table, name)
    column = table.levels(name)
    if (levels := column.n_unique()) > MAX_LEVELS and not _is_id(name, column):
        raise InputError(
            f"Feature {name!r} has {levels:,} levels; the limit is {MAX_LEVELS:,}. "
            "Merge its rare levels, or leave it out."
        )
    return column


def _refuse_strays(
    table: Table, rows: Array, name: str, kind: str, read: pl.Series, stray: pl.Series
) -> None:
    """A few words must not turn a column of numbers or dates into categories."""
    if not (read_rows := rows[read.is_not_null().to_numpy()].sum()):
        return
    read, strays = read.drop_nulls(), table.levels(name).filter(stray)
    stray_rows = rows[stray.to_numpy()].sum()
    # Levels such as 1, 2, 3 and "4+" are categories: there the word is about as common.
    few = read.n_unique() < _FEW_VALUES
    common = few and stray_rows > max(2, _COMMON_SHARE * rows.sum())
    mostly = stray_rows < read_rows or (not few and strays.n_unique() <= 2)
    if mostly and strays.n_unique() < max(read.n_unique(), 2) and not common:
        table.refuse(
            name,
            stray,
            f"is not a {kind}, as the column's other values are; correct it, leave it empty, "
            "or name the column in --categories (categories= in Python)",
        )


def _numbers(table: Table, name: str) -> pl.Series:
    """True is 1, and a date is in milliseconds since 1970, whichever library held it."""
    column = table.meant(name)
    if column.dtype in (pl.Date, pl.Datetime):
        column = column.dt.epoch("ms")
    column = column.to_physical().cast(pl.Float64)
    huge = (column.abs() > LARGEST).fill_null(False)
    table.refuse(name, huge, f"is not a finite number up to {LARGEST:g}")
    return column


def _is_id(name: str, column: pl.Series) -> bool:
    column = column.drop_nulls()
    if len(column) < _ID_ROWS:
        return False
    if column.dtype != pl.String:
        values = column.to_numpy()
        called_id = re.match(r"(?i)id[\W_]", name)
        if (values != np.round(values)).any() or not (called_id or np.ptp(values) < len(values)):
            return False
    return column.n_unique() >= _ID_SHARE * len(column)


def _copies(column: pl.Series, outcome: Array) -> bool:
    """Whether one value of the column marks exactly the rows with one value of the outcome."""
    same = outcome == outcome[0]
    if min(same.sum(), (~same).sum()) < _COPY_ROWS:
        return False
    if column.dtype != pl.String and np.array_equal(column.to_numpy(), outcome):
        return True
    return any(
        np.array_equal(column.eq_missing(column[int(side.argmax())]).to_numpy(), side)
        for side in (same, ~same)
    )
