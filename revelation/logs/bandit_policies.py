"""Policies for a general log, as users give them, to each row's chance of each action."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.bandit_actions import (
    SLACK,
    Chances,
    Chosen,
    Rule,
    action_column,
    check_cells,
    label_of,
    read_chances,
    summing_to_one,
)
from revelation.logs.bandit_log import BanditLog
from revelation.tables.expressions import Expression
from revelation.tables.sources import read_table

_PAIR = re.compile(r"""\s*['"]?([^=:(){}<>'"]+)['"]?\s*[=:]([^=:(){}<>'"]+)""")
_PROBABILITY = re.compile(r"(?i)probability\((.+)\)")


@dataclass(frozen=True, eq=False)
class Target:
    """A policy on one log."""

    #: The policy's probability of the action of each revealed reward.
    logged: Array
    #: Every action's probability, unless only `logged` was given.
    rule: Rule | None = None
    #: Whether it is plainly a function of the features, and so cannot follow the logged action.
    plain: bool = False
    #: Whether it takes the logged action in every row.
    on_policy: bool = False
    #: For an expression in the logged action: its whole distribution, given the logging policy.
    following: Callable[[Chances], Chances] | None = None
    notes: tuple[str, ...] = ()


def read_policy(log: BanditLog, name: str, given: Any) -> Target:
    """See docs/general-logs.md for the forms that a policy can take."""
    what = f"Policy {name!r}"
    if hasattr(given, "choices"):  # A learner.
        labels, notes = given.choices(log)
        plain = set(given.schema_) <= set(log.features.columns)
        return replace(_from_values(log, labels, what), plain=plain, on_policy=False, notes=notes)
    if isinstance(given, str):
        return _from_text(log, given.strip(), what)
    return _from_values(log, given(log.table.native()) if callable(given) else given, what)


def compute(log: BanditLog, text: str, what: str, action: int | None = None) -> pl.Series:
    """A column or an expression. With `action`, as if that were the logged one in every row."""
    table = log.table
    expression = None if table.matches(text) else Expression.parse(text, what)
    columns = {}
    for name in expression.columns if expression else [text]:
        try:
            own = table.find(name)
        except InputError as error:
            raise InputError(f"{what}: {error}") from None
        if own in log.reward_columns:
            raise InputError(f"{what} uses {own!r}, which is known only after the action is taken.")
        columns[name] = _operand(log, own) if expression else action_column(table, own)
        if action is not None and own == log.action_column:
            logged = columns[name].gather(np.flatnonzero(log.action == action)[:1])
            stand_in = logged if len(logged) else pl.Series([log.actions.labels[action]])
            columns[name] = stand_in.new_from_index(0, len(log))
    return expression.evaluate(columns, len(log)) if expression else columns[text]


def _operand(log: BanditLog, name: str) -> pl.Series:
    """A column for an expression. Text that names actions stays so, even yes, no or a date."""
    typed = log.table.typed(name)
    names_actions = typed.dtype == pl.String and (log.actions.codes(typed) < len(log.actions)).any()
    return typed if names_actions else log.table.meant(name)


def numbers(given: Any, what: str) -> Array:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} is not an array of numbers: {str(error)[:200]}.") from error


def at_positions(matrix: Array, log: BanditLog, what: str) -> Array:
    """From obp's rounds × actions × positions, each row's line at its own position."""
    if matrix.ndim != 3:
        return matrix
    position = np.zeros(len(log), np.intp) if log.position is None else log.position
    depth = matrix.shape[2]
    if len(matrix) != len(log) or depth <= position.max() or (log.position is None and depth > 1):
        raise InputError(
            f"{what} has shape {matrix.shape}, but the log has {len(log)} rows "
            f"and {position.max() + 1} positions."
        )
    return matrix[np.arange(len(log)), :, position]


def _from_text(log: BanditLog, text: str, what: str) -> Target:
    table, size = log.table, len(log.actions)
    column, label = bool(table.matches(text)), log.actions.code(text) < size
    if column and label and table.find(text) in log.reward_columns:
        column = False  # Reward columns are often named after their actions.
    if column and label:
        raise InputError(
            f"{what}: {text!r} is both a column and an action. "
            f"""Write "{text}" in double quotes for the column, or '{text}' for the action."""
        )
    if not column:
        if label or not isinstance(label_of(text), str) or _is_new_label(log, text):
            return _from_values(log, {text: 1.0}, what)
        if text.lower() == "uniform":
            even = Chances(np.append(np.full(size, 1 / size), 0.0)[None])
            return _target(log, log.available or even, plain=True)
        if found := _PROBABILITY.fullmatch(text):
            if log.sets:
                raise InputError(f"{what}: for revealed sets, give every action's probability.")
            return Target(table.probabilities(found[1].strip(), zero=True))
        items = [_PAIR.fullmatch(item) for item in text.strip("{}").split(",")]
        if all(items) and (len(items) > 1 or text.startswith("{")):
            return _from_values(log, {m[1]: _chance(m[2]) for m in items if m}, what)
    values = compute(log, text, what)
    used = {table.find(n) for n in ([text] if column else Expression.parse(text, what).columns)}
    target = _from_labels(log, values, what)
    if log.action_column not in used:
        plain = used <= {table.find(name) for name in log.features.columns}
        return replace(target, plain=True, on_policy=False) if plain else target
    if log.sets:
        raise InputError(f"{what} uses {log.action_column!r}, but a row reveals several actions.")
    if isinstance(target.rule, Chosen) and np.array_equal(target.rule.action, log.action):
        return replace(target, on_policy=True)

    def following(logging: Chances) -> Chances:
        check_cells(len(log), size, what)
        shares = np.zeros((len(log), size + 1))
        for logged in np.flatnonzero(logging.peaks()):
            chosen = log.actions.codes(compute(log, text, what, int(logged)))
            shares[log.row, chosen] += logging.at(log.row, np.full(len(log), logged))
        return Chances.of(shares)

    return replace(target, following=following)


def _chance(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip()


def _is_new_label(log: BanditLog, text: str) -> bool:
    """Whether a bare word is an action that was never logged, and not a slip of the pen."""
    names = [label for label in log.actions.labels if isinstance(label, str)]
    if not names or not text.isidentifier() or text.lower() == "uniform":
        return False
    columns = [name.lower() for name in log.table.frame.columns]
    return not get_close_matches(text.lower(), [*columns, "uniform"], cutoff=0.8)


def _from_values(log: BanditLog, given: Any, what: str) -> Target:
    if isinstance(given, pl.Series):
        return _from_labels(log, given, what)
    if hasattr(given, "columns"):
        given = {label: np.asarray(given[label]) for label in given.columns}
    if isinstance(given, Mapping):
        rule = summing_to_one(read_chances(given, log.table, log.actions, what), what)
        return _target(log, rule, plain=rule.line is None)
    if isinstance(given, str | int | float | np.generic) and given == given:
        return _from_values(log, {given: 1.0}, what)
    values = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    if values.ndim == 0:
        raise InputError(f"{what} is {given!r}, which is no action, array or function.")
    if values.ndim == 1 and not _are_probabilities(log, values):
        return _from_labels(log, action_column(read_table({what: given}, ()), what), what)
    matrix = at_positions(np.atleast_2d(numbers(values, what)), log, what)
    if matrix.ndim != 2 or len(matrix) not in (1, len(log)):
        raise InputError(f"{what} has shape {values.shape}, but the log has {len(log)} rows.")
    labels: Any = log.actions.labels
    if (width := matrix.shape[1]) != len(labels):
        if labels[0] != 0 or not set(labels) <= set(range(width)):
            raise InputError(
                f"{what} has {width} probabilities a row, but the log has {len(labels)} actions. "
                "Give {action: probability}, or list every action with actions= in read_log."
            )
        labels = range(width)
    return _from_values(log, dict(zip(labels, matrix.T, strict=True)), what)


def _are_probabilities(log: BanditLog, values: Array) -> bool:
    """Whether a flat array is one distribution for all rows, and not one action for each."""
    if values.dtype.kind in "iu" and len(values) == len(log):
        return False
    try:
        found = numbers(values, "")
    except InputError:
        return False
    if len(found) != len(log):
        return len(found) == len(log.actions) or abs(found.sum() - 1) < SLACK
    strangers = (v for v in found if v % 1 and log.actions.code(v) == len(log.actions))
    return bool(np.isfinite(found).all() and abs(found.sum() - 1) < SLACK and any(strangers))


def _from_labels(log: BanditLog, labels: pl.Series, what: str) -> Target:
    if len(labels) != len(log):
        raise InputError(f"{what} gives {len(labels)} actions, but the log has {len(log)} rows.")
    if labels.dtype.is_nested():
        raise InputError(f"{what} gives {labels.dtype} for each row, and not an action.")
    empty = (labels.fill_nan(None) if labels.dtype.is_float() else labels).is_null()
    for row in empty.arg_true().head(1):
        raise InputError(
            f"{what} gives no action for row {row + 1} ({empty.sum():,} such rows in all). "
            "In an expression, coalesce(column, 0) fills empty cells, and CASE needs an ELSE."
        )
    action = log.actions.codes(labels)
    unknown = labels.filter(pl.Series(action == len(log.actions)))
    whole = not any(isinstance(label, float) for label in log.actions.labels)
    if whole and unknown.dtype.is_float() and (unknown % 1 != 0).any():
        raise InputError(
            f"{what} gives {unknown.filter(unknown % 1 != 0)[0]:g}, which is no action. If these "
            "are its probabilities of the logged actions, write probability(column)."
        )
    flat = bool((action == action[0]).all())
    target = _target(log, Chosen(action, len(log.actions)), plain=flat)
    return replace(target, on_policy=not (flat or log.sets) and bool(target.logged.all()))


def _target(log: BanditLog, rule: Rule, plain: bool) -> Target:
    return Target(log.chance(rule), rule, plain)
