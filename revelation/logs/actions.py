"""Actions with labels, and distributions over them that need no rows × actions array."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.tables.table import Table

MAX_ACTIONS = 100_000
#: The most cells of any table with a line for each row and a column for each action.
MAX_CELLS = 200_000_000
#: Loose enough for thirds written as 0.333.
SLACK = 5e-3

Label = int | float | str


def label_of(value: Any) -> Label:
    """One spelling for each action: 1, 1.0, "1" and True are the same."""
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return int(text.lower() == "true")
    if text.removeprefix("-").isdecimal() and len(text) < 100:
        return int(text)
    try:
        number = float(text)
    except ValueError:
        return text
    if not math.isfinite(number) or "_" in text:
        return text
    number = number if number.is_integer() else float(f"{number:.7g}")
    return int(number) if number.is_integer() else number


def _folded(label: Label) -> Label:
    return label.lower() if isinstance(label, str) else label


def action_column(table: Table, name: str) -> pl.Series:
    """The column as numbers where that keeps its values apart, and otherwise as text."""
    column = table.frame[table.find(name)]
    if column.dtype.is_integer():
        return column
    typed = table.typed(name)
    exact = typed.dtype == pl.Float64 and not (typed.abs() > 2**53).any()
    return typed if exact else table.text(name)


@dataclass(frozen=True)
class Actions:
    """Labels in order, numbers first. An action's code is its place, and any other's is `len`.

    Letter case does not count. Where one action is spelled two ways, all labels are in lower case.
    """

    labels: tuple[Label, ...]

    @classmethod
    def of(cls, values: Iterable[Any]) -> Actions:
        spelled = set(map(label_of, values))
        labels = min(spelled, set(map(_folded, spelled)), key=len)
        return cls(tuple(sorted(labels, key=lambda label: (isinstance(label, str), label))))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _codes(self) -> dict[Label, int]:
        return {_folded(label): code for code, label in enumerate(self.labels)}

    def code(self, value: Any) -> int:
        return self._codes.get(_folded(label_of(value)), len(self))

    def codes(self, column: pl.Series) -> Array:
        """A code for each cell. An empty cell gets `len`."""
        if column.dtype.is_integer() and len(column) > 10_000 and not column.null_count():
            values = column.to_numpy()
            if values.min() >= 0 and (top := int(values.max())) < len(values) / 100:
                return np.array([self.code(value) for value in range(top + 1)])[values]
        seen = column.drop_nulls().unique()
        codes = pl.Series([self.code(value) for value in seen], dtype=pl.Int64)
        return column.replace_strict(seen, codes, default=len(self)).to_numpy()

    def column(self, codes: Array) -> Array:
        """The labels of some codes."""
        mixed = len({isinstance(label, str) for label in self.labels}) > 1
        return np.array(self.labels, dtype=object if mixed else None)[codes]


@dataclass(frozen=True, eq=False)
class Probabilities:
    """Each row's probability of each action.

    Rows that share a distribution share a line of `shares`, whose last column stands for every
    action that the log does not know. `line` has one entry a row, and is None for a single line.
    """

    shares: Array
    line: Array | None = None

    @classmethod
    def of(cls, shares: Array) -> Probabilities:
        """From one line for all rows, or one for each."""
        return cls(shares, np.arange(len(shares)) if len(shares) > 1 else None)

    def take(self, rows: slice | Array) -> Probabilities:
        if self.line is None:
            return self
        line = self.line[rows]
        if len(line) >= len(self.shares):
            return Probabilities(self.shares, line)
        return Probabilities(self.shares[line], np.arange(len(line)))

    def table(self, rows: int) -> Array:
        """A line for each row. Where all are alike, that takes no memory."""
        if self.line is None:
            return np.broadcast_to(self.shares, (rows, self.shares.shape[1]))
        return self.shares[self.line]

    def lines(self, rows: Array) -> Array:
        return np.zeros(len(rows), np.intp) if self.line is None else self.line[rows]

    def at(self, rows: Array | slice, actions: Array) -> Array:
        """The probability of each action in the row beside it."""
        if self.line is None:
            return self.shares[0][actions]
        return self.shares[self.line[rows], actions]

    def average(self, values: Array) -> Array:
        """Σₐ probability(a)·values[a] for each row, or once where all rows are alike."""
        means = self.shares @ values
        return means if self.line is None else means[self.line]

    def peaks(self) -> Array:
        """Each action's greatest probability in any row."""
        return self.shares.max(axis=0)

    def totals(self, weight: Array) -> Array:
        """Each action's probability, summed over rows with these weights."""
        return (
            np.bincount(self.lines(np.arange(len(weight))), weight, len(self.shares)) @ self.shares
        )

    def within(self, support: Probabilities) -> Probabilities:
        """Move the probability of what `support` rules out to the last column."""
        line, mine, theirs = self.line, np.arange(len(self.shares)), np.zeros(1, np.intp)
        if support.line is not None:
            width = len(support.shares)
            pairs = self.lines(np.arange(len(support.line))) * width + support.line
            kept, line = np.unique(pairs, return_inverse=True)
            mine, theirs = np.divmod(kept, width)
        possible = support.shares[theirs] > 0
        shares = self.shares[mine] * possible
        shares[:, -1] = (self.shares[mine] * ~possible).sum(axis=1)
        return Probabilities(shares, line)


@dataclass(frozen=True, eq=False)
class Chosen:
    """One sure action a row, of `size` in all, with the methods of `Probabilities`."""

    action: Array
    size: int

    def take(self, rows: slice | Array) -> Chosen:
        return Chosen(self.action[rows], self.size)

    def at(self, rows: Array | slice, actions: Array) -> Array:
        return (self.action[rows] == actions).astype(float)

    def average(self, values: Array) -> Array:
        return values[self.action]

    def peaks(self) -> Array:
        return np.minimum(np.bincount(self.action, minlength=self.size + 1), 1.0)

    def totals(self, weight: Array) -> Array:
        return np.bincount(self.action, weight, self.size + 1)

    def within(self, support: Probabilities) -> Chosen:
        if support.line is None and support.shares[0, :-1].all():
            return self
        possible = support.at(slice(None), self.action) > 0
        return Chosen(np.where(possible, self.action, self.size), self.size)


Rule = Probabilities | Chosen


def mixed(instead: Array, rule: Probabilities) -> Probabilities:
    """The distribution of `instead[row, a]`, where a is drawn from the rule."""
    (rows, actions), width = instead.shape, rule.shares.shape[1]
    cell = instead + width * np.arange(rows)[:, None]
    shares = np.bincount(cell.ravel(), rule.table(rows)[:, :actions].ravel(), rows * width)
    return Probabilities.of(shares.reshape(rows, width))


def common(rule: Rule, other: Rule, rows: int) -> tuple[Rule, Array]:
    """The law of the action given that two rules agree, and for each row Σₐ min(rule, other).

    Two actions that the log does not know may differ, so they never agree.
    """
    for sure, second in ((rule, other), (other, rule)):
        if isinstance(sure, Chosen):
            return sure, second.at(slice(None), sure.action) * (sure.action < sure.size)
    assert isinstance(rule, Probabilities)
    assert isinstance(other, Probabilities)
    lines = 1 if rule.line is other.line is None else rows
    shares = np.minimum(rule.table(lines), other.table(lines))
    shares[:, -1] = 0.0
    agreed = shares.sum(axis=1)
    given = Probabilities.of(shares / np.maximum(agreed, 1e-300)[:, None])
    return given, np.broadcast_to(agreed, rows)


def check_cells(rows: int, actions: int, what: str) -> None:
    if rows * actions > MAX_CELLS:
        raise InputError(
            f"{what} needs a probability for each of {rows:,} rows and {actions:,} actions; "
            f"the limit is {MAX_CELLS:,} in all. "
            "Use fewer rows, or fewer actions."
        )


def read_probabilities(
    given: Mapping[Any, Any], table: Table, actions: Actions, what: str
) -> Probabilities:
    """From {action: a probability, a column of them or an array}. The sum is not checked."""
    columns = []
    for label, probability in given.items():
        if isinstance(probability, str):
            columns.append(table.probabilities(probability, zero=True))
            continue
        try:
            column = np.asarray(probability, dtype=float).reshape(-1)
        except (TypeError, ValueError):
            column = np.zeros(0)
        if len(column) not in (1, len(table)):
            raise InputError(
                f"{what} must give action {label!r} a probability, a column or one a row."
            )
        for row in np.flatnonzero(~((column >= 0) & (column <= 1 + 1e-6)))[:1]:
            where = f", row {row + 1}" if len(column) > 1 else ""
            hint = "; if these are logarithms, take their exponential" * bool(column[row] < 0)
            raise InputError(
                f"{what}, action {label!r}{where}: {column[row]:g} is not a probability "
                f"from 0 to 1{hint}."
            )
        columns.append(column)
    lines = max(map(len, columns), default=1)
    check_cells(lines, len(actions), what)
    shares = np.zeros((lines, len(actions) + 1))
    for label, column in zip(given, columns, strict=True):
        shares[:, actions.code(label)] += column
    return Probabilities.of(shares)


def summing_to_one(probabilities: Probabilities, what: str) -> Probabilities:
    """Refuse a distribution that is none, and scale away the rounding of one that is."""
    total = probabilities.shares.sum(axis=1)
    for row in np.flatnonzero(~(np.abs(total - 1) <= SLACK))[:1]:
        where = f" in row {row + 1}" if len(total) > 1 else ""
        raise InputError(f"{what}: the probabilities sum to {total[row]:.6g}{where}, not to 1.")
    return Probabilities(probabilities.shares / total[:, None], probabilities.line)
