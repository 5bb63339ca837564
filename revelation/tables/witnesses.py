"""A few cells that stand for a whole log, so that every partition reads each column alike.

A column's type, decimal mark, order of dates and currency depend only on which kinds of cell it
has. So a partition that is read beside some cells of each kind gets the whole log's reading.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.tables.amounts import amounts, is_empty
from revelation.tables.dates import DATE, ORDERS, times
from revelation.tables.table import Table, is_opaque

#: How many distinct cells of a kind are kept: enough to tell a few levels from many values.
_KEPT = 16


@dataclass(frozen=True)
class Witnesses:
    """For each column: a `cell`, its `kind`, and how many `rows` of the log it stands for."""

    columns: dict[str, pl.DataFrame]

    @classmethod
    def of(cls, table: Table) -> Witnesses:
        readable = (column for column in table.frame if not is_opaque(column.dtype))
        return cls({column.name: _few(_kinds(column)) for column in readable})

    def __add__(self, other: Witnesses) -> Witnesses:
        joined = {
            name: _merged(ours, other.columns[name])
            for name, ours in self.columns.items()
            if name in other.columns
        }
        return Witnesses(self.columns | other.columns | joined)

    def partition(self, table: Table) -> Partition:
        given = table.frame, table.decimal, table.separator
        return Partition(*given, place=table.place, dates=table.dates, witnesses=self)

    def cells(self) -> pl.DataFrame:
        """Every column's, with empty cells below the shorter ones."""
        longest = max(map(len, self.columns.values()), default=0)
        return pl.DataFrame(
            few["cell"].extend_constant(None, longest - len(few)).alias(name)
            for name, few in self.columns.items()
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Partition(Table):
    """Some rows of a log, whose columns are read as the whole log's are."""

    witnesses: Witnesses

    @cached_property
    def _witnessed(self) -> _Witnessed:
        own = pl.DataFrame(list(map(_untyped_if_empty, self.frame)))
        frame = pl.concat([self.witnesses.cells(), own], how="diagonal_relaxed")
        return _Witnessed(frame, self.decimal, self.separator, dates=self.dates, partition=self)

    def typed(self, name: str) -> pl.Series:
        return self._witnessed.typed(name).tail(len(self))

    def meant(self, name: str) -> pl.Series:
        return self._witnessed.meant(name).tail(len(self))

    def numbers(self, name: str, *, empty: bool = False) -> Array:
        return self._witnessed.numbers(name, empty=empty)[len(self._witnessed) - len(self) :]

    def read_numbers(self, name: str) -> tuple[pl.Series, pl.Series]:
        read, stray = self._witnessed.read_numbers(name)
        return read.tail(len(self)), stray.tail(len(self))

    def read_times(self, name: str) -> tuple[pl.Series, pl.Series]:
        read, stray = self._witnessed.read_times(name)
        return read.tail(len(self)), stray.tail(len(self))

    def census(self, name: str) -> tuple[Table, Array]:
        if (own := self.find(name)) not in self.witnesses.columns:
            return super().census(name)
        rows = self.witnesses.columns[own]["rows"].to_numpy()
        return self._witnessed, np.pad(rows, (0, len(self._witnessed) - len(rows)))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Witnessed(Table):
    """A partition's rows, below the witnesses."""

    partition: Partition

    def refuse(self, name: str, bad: Array | pl.Series, why: str) -> None:
        """A witness at fault is named by the partition that it came from."""
        self.partition.refuse(name, bad[len(self) - len(self.partition) :], why)


def _untyped_if_empty(column: pl.Series) -> pl.Series:
    """pandas guesses a type for a column of empty cells, which says nothing of the log's."""
    empty = column.null_count() == len(column)
    return pl.repeat(None, len(column), eager=True).alias(column.name) if empty else column


def _kinds(column: pl.Series) -> pl.DataFrame:
    """The distinct cells. Two are of one kind where no rule of reading tells them apart."""
    column = _untyped_if_empty(column)
    cells = column.to_frame("cell").group_by("cell", maintain_order=True).len("rows")
    if column.dtype.is_numeric():
        traits = _of_numbers(Table(cells).read_numbers("cell")[0])
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
        traits = _of_text(Table(cells).text("cell"))
    else:
        traits = [cells["cell"].is_null()]
    kind = pl.DataFrame({str(at): trait for at, trait in enumerate(traits)}).hash_rows()
    return cells.select("cell", kind=kind, rows=pl.col("rows").cast(pl.Int64))


def _of_numbers(numbers: pl.Series) -> list[pl.Series]:
    return [numbers % 1 == 0, numbers.abs() < 2**53]


def _of_text(text: pl.Series) -> list[pl.Series]:
    point, comma = (amounts(text, mark) for mark in ".,")
    days = text.filter(text.str.contains(DATE)).unique()
    day_first, month_first = (
        text.replace_strict(days, times(days, order), default=None, return_dtype=pl.Datetime("us"))
        for order in ORDERS
    )
    return [
        *_of_numbers(point),
        *_of_numbers(comma),
        point == comma,
        day_first.is_null(),
        month_first.is_null(),
        day_first == month_first,
        is_empty(text),
        text.str.contains(r"^\d+\."),
        text.str.contains(",", literal=True),
        text.str.to_lowercase().str.extract("^(true|false|yes|no)$"),
        text.str.extract(r"(\p{Sc})"),
        text.str.extract(r"\b([A-Z]{3})\b").set(point.is_null() & comma.is_null(), None),
    ]


def _merged(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    both = pl.concat([ours, theirs], how="vertical_relaxed").group_by("cell", maintain_order=True)
    return _few(both.agg(pl.first("kind"), pl.sum("rows")))


def _few(cells: pl.DataFrame) -> pl.DataFrame:
    """The first cells of each kind. The very first also stands for those that are left out."""
    rows, place = pl.col("rows"), pl.int_range(pl.len()).over("kind")
    left_out = (rows * (pl.int_range(pl.len()) >= _KEPT)).sum().over("kind")
    return cells.with_columns(rows + (place == 0) * left_out).filter(place < _KEPT)
