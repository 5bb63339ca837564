"""A frame whose columns are read on demand, and whose faults are named by column, row and value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.tables.amounts import amounts, decimal_marks, is_empty, other_currency
from revelation.tables.dates import DATE, orders, times

#: Above any real amount, and low enough that no sum of squares overflows.
LARGEST = 1e30
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_TIME = pl.Datetime("us")
_OUTCOMES = {
    **dict.fromkeys(["1", "1.0", "1,0", "yes", "y", "true", "t"], 1.0),
    **dict.fromkeys(["0", "0.0", "0,0", "no", "n", "false", "f"], 0.0),
}


def plain_name(name: str) -> str:
    """A column's name without its letter case and the spaces around it."""
    return normalize("NFKC", name).strip().casefold()


def plain_levels(text: pl.Series) -> pl.Series:
    """One spelling for each category: North is north, and 007 and 7.0 are 7."""
    return text.str.to_lowercase().str.replace(r"^0*(\d+)(?:\.0+)?$", "$1")


def is_opaque(kind: pl.DataType) -> bool:
    """Whether cells of this type are neither numbers, times nor text, as pandas' periods are."""
    return kind.is_nested() or isinstance(
        kind, pl.Object | pl.Binary | pl.Duration | pl.BaseExtension
    )


@dataclass(frozen=True, eq=False)
class Table:
    """Rows are counted from 1, under the header."""

    frame: pl.DataFrame
    decimal: str | None = None
    separator: str = ","
    #: Whether the user gave a Polars frame, and so expects one in a policy function.
    polars: bool = False
    #: Which part of a distributed log this is, for messages.
    place: str = ""
    #: The order of day and month, where the user gave it.
    dates: str | None = None
    #: How many rows under a file's header had only empty cells, and were left out.
    blank: int = 0
    _typed: dict[str, pl.Series] = field(default_factory=dict, repr=False)
    _meant: dict[str, pl.Series] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return self.frame.height

    def take(self, rows: slice | Array) -> Table:
        """Some rows. Columns that were already read keep their types."""
        typed, meant = (
            {n: c[rows] for n, c in read.items()} for read in (self._typed, self._meant)
        )
        return replace(self, frame=self.frame[rows], _typed=typed, _meant=meant)

    def holding(self, frame: pl.DataFrame) -> Table:
        """Other rows of the same log, spelled as these are."""
        return replace(self, frame=frame, _typed={}, _meant={})

    def census(self, name: str) -> tuple[Table, Array]:
        """A table with the column's every kind of cell, and how many rows each stands for."""
        return self, np.ones(len(self), np.int64)

    def matches(self, name: str) -> list[str]:
        """The column of exactly this name, or else those that differ in case or spaces."""
        columns = self.frame.columns
        if name in columns:
            return [name]
        return [column for column in columns if plain_name(column) == plain_name(name)]

    def find(self, name: str) -> str:
        """The column's own name."""
        if not isinstance(name, str):
            raise InputError(f"Expected the name of a column, not a {type(name).__name__}.")
        matching = self.matches(name)
        if len(matching) > 1:
            raise InputError(f"{len(matching)} columns are named {name!r}. Rename all but one.")
        if not matching:
            known = {plain_name(column): column for column in self.frame.columns}
            near = get_close_matches(plain_name(name), known, n=1, cutoff=0.5)
            if not known:
                raise InputError(
                    f"There is no column {name!r}: this log has none, as a declared process's log "
                    "has only records. For a group of types, evaluate rv.mean(f, given=g)."
                )
            hint = f" Did you mean {known[near[0]]!r}?" if near else ""
            if {"*", "/", "+"} & set(name):
                hint += " An expression will not do here, so compute it as a column first."
            listed = ", ".join(map(repr, self.frame.columns[:20])) + ", …" * (len(known) > 20)
            raise InputError(f"There is no column {name!r}.{hint} The columns are {listed}.")
        return matching[0]

    def refuse(self, name: str, bad: Array | pl.Series, why: str) -> None:
        """Raise for the first row where `bad` holds. `why` follows the cell's value."""
        rows = np.flatnonzero(np.asarray(bad))
        if len(rows):
            value = self.frame[self.find(name)][int(rows[0])]
            shown = "an empty cell" if value is None else repr(value)[:80]
            more = f" There are {len(rows):,} such rows." if len(rows) > 1 else ""
            raise InputError(
                f"Column {name!r}, row {rows[0] + 1}{self.place}: {shown} {why}.{more}"
            )

    def text(self, name: str) -> pl.Series:
        """The column as trimmed text, with null for empty cells."""
        column = self.frame[self.find(name)]
        if is_opaque(column.dtype):
            raise InputError(f"Column {name!r} holds {column.dtype}, not numbers or text.")
        text = (
            column.cast(pl.String).str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
        )
        return text.str.strip_chars().replace("", None)

    def typed(self, name: str) -> pl.Series:
        """Float64 where every filled cell is a number, Boolean for true and false, else text."""
        name = self.find(name)
        if name not in self._typed:
            column = self.frame[name]
            if column.dtype != pl.Boolean and not column.dtype.is_temporal():
                numbers, stray = self.read_numbers(name)
                column = self.text(name) if stray.any() else numbers
            self._typed[name] = _truths(column, "true", "false").alias(name)
        return self._typed[name]

    def meant(self, name: str) -> pl.Series:
        """`typed`, with whole numbers as Int64, yes and no as Boolean, and dates as UTC times."""
        name = self.find(name)
        if name not in self._meant:
            column = _truths(self.typed(name), "yes", "no")
            if column.dtype == pl.String:
                read, stray = self.read_times(name)
                column = column if stray.any() else read
            elif column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all():
                column = column.cast(pl.Int64)
            elif column.dtype == pl.Datetime:
                column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            self._meant[name] = column
        return self._meant[name]

    def levels(self, name: str) -> pl.Series:
        """The column as categories."""
        return plain_levels(self.text(name))

    def numbers(self, name: str, *, empty: bool = False) -> Array:
        """Finite numbers. With `empty`, also NaN for empty cells and infinities."""
        column = self.typed(name)
        if column.dtype not in (pl.Float64, pl.Boolean):
            column, stray = self.read_numbers(name)
            self.refuse(name, stray, "is not a number")
        values, given = column.cast(pl.Float64).to_numpy(), self.frame[self.find(name)]
        if not empty:
            self.refuse(name, ~np.isfinite(values), "is not a finite number")
        huge = np.isfinite(values) & (np.abs(values) > LARGEST)
        self.refuse(name, huge, f"is too large; the limit is {LARGEST:g}")
        if given.dtype == pl.String and given.cast(pl.Float64, strict=False).has_nulls():
            mixed = other_currency(self.text(name).set(pl.Series(~np.isfinite(values)), None))
            self.refuse(name, mixed, "is not in the currency of the rows above it")
        return values

    def outcomes(self, name: str) -> Array:
        """1.0 for yes and 0.0 for no."""
        column = self.typed(name)
        if column.dtype not in (pl.Float64, pl.Boolean):
            words = self.text(name).str.to_lowercase()
            column = words.replace_strict(_OUTCOMES, default=None, return_dtype=pl.Float64)
        values = column.cast(pl.Float64).to_numpy()
        why = "is neither yes nor no (write 1/0, yes/no or true/false)"
        self.refuse(name, (values != 0) & (values != 1), why)
        return values

    def probabilities(self, name: str, *, zero: bool = False) -> Array:
        """Numbers in (0, 1]; with `zero`, in [0, 1]."""
        values = self.numbers(name)
        bad = (values > 1 + 1e-9) | (values < 0 if zero else values <= 0)
        why = f"is not a probability {'from' if zero else 'above'} 0 and up to 1"
        if (values < 0).any():
            why += "; if these are logarithms, take their exponential first"
        self.refuse(name, bad, why)
        return np.minimum(values, 1.0)

    def counts(self, name: str | None) -> Array:
        """How many customers each row stands for: one, where there is no such column."""
        if name is None:
            return np.ones(len(self))
        values = self.numbers(name)
        bad = (values < 0) | (values != np.round(values)) | (values > 1e15)
        self.refuse(name, bad, "is not a count of customers (a whole number from 0 to 1e15)")
        return values

    def clusters(self, name: str | None, *, exact: bool = False) -> Array | None:
        """Each row's cluster, numbered from 0. Letter case counts only with `exact`.

        To take two customers for one only widens an interval, while the reverse narrows it.
        """
        if name is None:
            return None
        ids = self.text(name) if exact else self.text(name).str.to_lowercase()
        self.refuse(name, ids.is_null(), "names no customer")
        return ids.rank("dense").to_numpy().astype(np.intp) - 1

    def apply(self, function: Callable[[Any], Any]) -> Any:
        """A user's function of the frame, which is Polars where that was given, else pandas."""
        if self.polars:
            return function(self.frame)
        columns = [self.typed(c.name) if c.dtype == pl.String else c for c in self.frame]
        answer = function(pl.DataFrame(columns).to_pandas())
        # The function may have sorted or grouped the rows.
        indexed = hasattr(answer, "iloc") and answer.index.inferred_type == "integer"
        return answer.sort_index() if indexed else answer

    def read_numbers(self, name: str) -> tuple[pl.Series, pl.Series]:
        """The cells as numbers, null where they are none, and where a filled cell is no number."""
        column = self.frame[self.find(name)]
        if column.dtype.is_numeric():
            # Through text, so that a 32-bit 9.99 stays 9.99.
            column = column.cast(pl.String) if column.dtype == pl.Float32 else column
            return column.cast(pl.Float64).fill_nan(None), pl.repeat(False, len(self), eager=True)
        text = self.text(name)
        numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
        doubt = {None: _THOUSANDS, ",": r"\."}.get(self.decimal)
        if numbers.null_count() > text.null_count() or (doubt and text.str.contains(doubt).any()):
            words = text.drop_nulls().unique()
            read = amounts(words, self.decimal or self._decimal_mark(name, words))
            numbers = text.replace_strict(words, read, default=None, return_dtype=pl.Float64)
            return numbers, numbers.is_null() & ~is_empty(text)
        return numbers, pl.repeat(False, len(self), eager=True)

    def read_times(self, name: str) -> tuple[pl.Series, pl.Series]:
        """As `read_numbers`, for a column of text. Refuse to guess at 03/04/2026."""
        text = self.text(name)
        words = text.drop_nulls().unique()
        words = words.filter(words.str.contains(DATE))
        order, *rivals = [self.dates] if self.dates else orders(words)
        read = text.replace_strict(words, times(words, order), default=None, return_dtype=_TIME)
        stray = read.is_null() & ~is_empty(text)
        if rivals and not stray.any():
            self.refuse(
                name,
                text.is_in(
                    words.filter(times(words, order) != times(words, *rivals)).implode()
                ).fill_null(False),
                "could have the day or the month first; give the order "
                "with --dates dmy or --dates mdy (dates= in Python)",
            )
        return read, stray

    def _decimal_mark(self, name: str, words: pl.Series) -> str:
        """The column's own evidence, then the other columns'. Refuse to guess at 1,234."""
        if marks := decimal_marks(words):
            return marks[0]
        unclear = words.filter((amounts(words, ".") != amounts(words, ",")).fill_null(False))
        if unclear.is_empty():
            return "."
        top = self.frame.head(1000).select(pl.col(pl.String)).get_columns()
        possible = set(decimal_marks(pl.concat([words.head(0), *top]).unique()))
        # Outside a file with semicolons, a bare 1.234 is how programs write a decimal.
        if self.separator != ";" and not unclear.str.contains("[,€]").any():
            possible.add(".")
        if len(possible) != 1:
            self.refuse(
                name,
                self.text(name).is_in(unclear.implode()).fill_null(False),
                "could be a decimal or a number of thousands; give the decimal mark "
                "with --decimal . or --decimal , (decimal= in Python)",
            )
        return min(possible, default=".")


def _truths(column: pl.Series, yes: str, no: str) -> pl.Series:
    """Boolean where the text holds only these two words, in any letter case, and empty cells."""
    if column.dtype != pl.String or len(words := column.unique()) > 40:
        return column
    said = words.filter(~is_empty(words)).str.to_lowercase()
    if not (words.str.to_lowercase().is_in([yes, no]).any() and said.is_in([yes, no]).all()):
        return column
    truths = {yes: True, no: False}
    return column.str.to_lowercase().replace_strict(truths, default=None, return_dtype=pl.Boolean)
