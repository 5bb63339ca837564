"""Policies for a general log, as users give them, to each row's probability of each action."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.actions import (
    SLACK,
    Actions,
    Chosen,
    Probabilities,
    Rule,
    action_column,
    check_cells,
    label_of,
    read_probabilities,
    summing_to_one,
)
from revelation.logs.policies import FILL_EMPTY_CELLS, known_before
from revelation.logs.rewards import Rewards
from revelation.logs.roles import Roles
from revelation.tables.expressions import Expression
from revelation.tables.sources import read_table

_FEW_ACTIONS = 20
_PAIR = re.compile(r"""\s*['"]?([^=:(){}<>'"]+)['"]?\s*[=:]([^=:(){}<>'"]+)""")
_PROBABILITY = re.compile(r"(?i)probability\((.+)\)")


class Choice(NamedTuple):
    """A policy on some rows."""

    #: Every action's probability; or else only that of each row's logged action.
    rule: Rule | None
    logged: Array | None = None
    #: Whether it is plainly a function of the features, and so cannot follow the logged action.
    plain: bool = False
    #: The text of an expression in the logged action, and what it takes if that is each in turn.
    formula: str | None = None
    instead: Array | None = None
    #: As in `Policy`.
    follows: bool = False

    def probability(self, batch: Rewards) -> Array:
        """Of the action of each logged reward."""
        return np.asarray(self.logged) if self.rule is None else batch.probability(self.rule)

    def likeliest(self, rows: int) -> pl.Series:
        """Each row's likeliest action: a category, unless there are too many for a column each."""
        assert self.rule
        if isinstance(self.rule, Chosen):
            action, size = self.rule.action, self.rule.size
        else:
            action, size = self.rule.table(rows).argmax(axis=1), self.rule.shares.shape[1] - 1
        return pl.Series(action).cast(pl.String if size <= _FEW_ACTIONS else pl.Float64)


@dataclass(frozen=True)
class Reader:
    """Reads one policy on one part of a log. docs/general-logs.md lists the forms."""

    part: Rewards
    actions: Actions
    roles: Roles
    #: Names the policy in messages.
    what: str

    def choice(self, given: Any) -> Choice:
        if isinstance(given, str):
            return self._from_text(given.strip())
        return self._from_values(self.part.table.apply(given) if callable(given) else given)

    def column(self, text: str, action: int | None = None) -> pl.Series:
        """A column or an expression. With `action`, as if that were the logged one in every row."""
        table = self.part.table
        expression = None if table.matches(text) else Expression.parse(text, self.what)
        columns, written = {}, dict[str, pl.Series]()
        for name in expression.columns if expression else [text]:
            own = known_before(table, name, self.roles, self.what)
            columns[name] = self._operand(own) if expression else action_column(table, own)
            if action is not None and own == table.find(str(self.roles.action)):
                logged = columns[name].gather(np.flatnonzero(self.part.action == action)[:1])
                stand_in = logged if len(logged) else pl.Series([self.actions.labels[action]])
                columns[name] = stand_in.new_from_index(0, len(table))
            if expression and name in expression.as_text:
                is_action = own in table.matches(self.roles.action or "")
                written |= {} if is_action else {name: table.text(own)}
        return expression.evaluate(columns, len(table), written) if expression else columns[text]

    def instead(self, text: str) -> Array:
        """What an expression in the logged action takes, by row and by that action."""
        check_cells(len(self.part), len(self.actions), self.what)
        taken = (self.actions.codes(self.column(text, code)) for code in range(len(self.actions)))
        return np.column_stack(list(taken))

    def uses(self, text: str) -> set[str]:
        """The columns in a column's name or an expression."""
        table = self.part.table
        names = [text] if table.matches(text) else Expression.parse(text, self.what).columns
        return set(map(table.find, names))

    def _operand(self, name: str) -> pl.Series:
        """A column for an expression. Text that names actions stays so, even yes, no or a date."""
        typed, actions = self.part.table.typed(name), self.actions
        names_actions = typed.dtype == pl.String and (actions.codes(typed) < len(actions)).any()
        return typed if names_actions else self.part.table.meant(name)

    def _from_text(self, text: str) -> Choice:
        table, size, what = self.part.table, len(self.actions), self.what
        sets = not isinstance(self.part.owner, slice)
        column, label = bool(table.matches(text)), self.actions.code(text) < size
        if column and label and table.find(text) in map(table.find, self.roles.rewards):
            column = False  # Reward columns are often named after their actions.
        if column and label:
            raise InputError(
                f"{what}: {text!r} is both a column and an action. "
                f"""Write "{text}" in double quotes for the column, or '{text}' for the action."""
            )
        if not column:
            if label or not isinstance(label_of(text), str) or self._is_new_label(text):
                return self._from_values({text: 1.0})
            if text.lower() == "uniform":
                even = Probabilities(np.append(np.full(size, 1 / size), 0.0)[None])
                return Choice(self.part.available or even, plain=True)
            if match := _PROBABILITY.fullmatch(text):
                if sets:
                    raise InputError(f"{what}: for revealed sets, give every action's probability.")
                return Choice(None, table.probabilities(match[1].strip(), zero=True))
            pairs = [_PAIR.fullmatch(item) for item in text.strip("{}").split(",")]
            if all(pairs) and (len(pairs) > 1 or text.startswith("{")):
                return self._from_values({m[1]: _number_or_name(m[2]) for m in pairs if m})
        choice, used = self._from_labels(self.column(text)), self.uses(text)
        follows = bool(self.roles.action) and table.find(str(self.roles.action)) in used
        if follows and sets:
            raise InputError(
                f"{what} uses {self.roles.action!r}, but a row reveals several actions. "
                "Use only the features."
            )
        plain = used <= set(map(table.find, self.part.features.columns))
        return choice._replace(plain=plain, formula=text if follows else None)

    def _is_new_label(self, text: str) -> bool:
        """Whether a bare word is an action that was never logged, and not a slip of the pen."""
        names = [label for label in self.actions.labels if isinstance(label, str)]
        if not names or not text.isidentifier() or text.lower() == "uniform":
            return False
        columns = [name.lower() for name in self.part.table.frame.columns]
        return not get_close_matches(text.lower(), [*columns, "uniform"], cutoff=0.8)

    def _from_values(self, given: Any) -> Choice:
        rows, what = len(self.part), self.what
        if isinstance(given, pl.Series):
            return self._from_labels(given)
        if hasattr(given, "columns"):
            given = {label: np.asarray(given[label]) for label in given.columns}
        if isinstance(given, Mapping):
            rule = read_probabilities(given, self.part.table, self.actions, what)
            return Choice(summing_to_one(rule, what), plain=rule.line is None)
        if isinstance(given, str | int | float | np.generic) and given == given:
            return self._from_values({given: 1.0})
        values = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
        if values.ndim == 0:
            raise InputError(
                f"{what} is {given!r}, which is no action, array or function. "
                "Give one of those, or an expression as text."
            )
        if values.ndim == 1 and not self._are_probabilities(values):
            return self._from_labels(action_column(read_table({what: given}, ()), what))
        matrix = at_positions(np.atleast_2d(numbers(values, what)), self.part, what)
        if matrix.ndim != 2 or len(matrix) not in (1, rows):
            raise InputError(
                f"{what} has shape {values.shape}, but the log has {rows} rows. "
                "Give one line for each row."
            )
        labels: Any = self.actions.labels
        if (width := matrix.shape[1]) != len(labels):
            if labels[0] != 0 or not set(labels) <= set(range(width)):
                raise InputError(
                    f"{what} has {width} probabilities a row, but the log has {len(labels)} "
                    "actions. Give {action: probability}, or list every action with actions= in "
                    "read_log."
                )
            labels = range(width)
        return self._from_values(dict(zip(labels, matrix.T, strict=True)))

    def _are_probabilities(self, values: Array) -> bool:
        """Whether a flat array is one distribution for all rows, and not one action for each."""
        actions = self.actions
        if values.dtype.kind in "iu" and len(values) == len(self.part):
            return False
        try:
            shares = numbers(values, "")
        except InputError:
            return False
        if len(shares) != len(self.part):
            return len(shares) == len(actions) or abs(shares.sum() - 1) < SLACK
        strangers = (v for v in shares if v % 1 and actions.code(v) == len(actions))
        return bool(np.isfinite(shares).all() and abs(shares.sum() - 1) < SLACK and any(strangers))

    def _from_labels(self, labels: pl.Series) -> Choice:
        rows, actions, what = len(self.part), self.actions, self.what
        if len(labels) != rows:
            raise InputError(
                f"{what} gives {len(labels)} actions, but the log has {rows} rows. "
                "Give one for each row."
            )
        if labels.dtype.is_nested():
            raise InputError(
                f"{what} gives {labels.dtype} for each row, and not an action. "
                "Give each row's action by its label."
            )
        empty = (labels.fill_nan(None) if labels.dtype.is_float() else labels).is_null()
        for row in empty.arg_true().head(1):
            raise InputError(
                f"{what} gives no action for row {row + 1}{self.part.table.place} "
                f"({empty.sum():,} such rows in all). {FILL_EMPTY_CELLS}"
            )
        action = actions.codes(labels)
        if labels.dtype.is_float() and not any(isinstance(a, float) for a in actions.labels):
            for stranger in labels.filter(pl.Series(action == len(actions)) & (labels % 1 != 0))[
                :1
            ]:
                raise InputError(
                    f"{what} gives {stranger:g}, which is no action. If these are its "
                    "probabilities of the logged actions, write probability(column)."
                )
        return Choice(Chosen(action, len(actions)))


def numbers(given: Any, what: str) -> Array:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{what} is not an array of numbers: {str(error)[:200]}. Give numbers only."
        ) from error


def at_positions(matrix: Array, part: Rewards, what: str) -> Array:
    """From obp's rounds × actions × positions, each row's line at its own position."""
    if matrix.ndim != 3:
        return matrix
    rows, depth = len(part), matrix.shape[2]
    position = np.zeros(rows, np.intp) if part.position is None else part.position
    if len(matrix) != rows or depth <= position.max() or (part.position is None and depth > 1):
        raise InputError(
            f"{what} has shape {matrix.shape}, but the log has {rows} rows "
            f"and {position.max() + 1} positions. "
            "Give a line for each row and position."
        )
    return matrix[np.arange(rows), :, position]


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip()
