"""The door for general logs: a table and the role of each column, to a `BanditLog`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.bandit_actions import (
    MAX_ACTIONS,
    Actions,
    action_column,
    label_of,
    read_chances,
    summing_to_one,
)
from revelation.logs.bandit_groups import by_event, on_pages, table_mask
from revelation.logs.bandit_log import BanditLog
from revelation.tables.distributed import is_distributed
from revelation.tables.features import read_features
from revelation.tables.sources import read_table
from revelation.tables.table import Table

#: Within these, no sum of squared weights and rewards can overflow.
LEAST_PROPENSITY, MAX_REWARD = 1e-15, 1e100


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The keywords of `read_log` that describe a general log."""

    action: str | None = None
    #: A column; or {action: column} for rows that reveal a set, with the other cells empty.
    reward: str | Mapping[Any, str] | None = None
    propensity: str | None = None
    logging: Mapping[Any, Any] | None = None
    features: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    count: str | None = None
    cluster: str | None = None
    reward_range: Sequence[float] | None = None
    #: Every action that exists, where the log may lack some.
    actions: Sequence[Any] = ()
    #: Rows with one value of this column are one occasion, which revealed their set of actions.
    event: str | None = None
    slot: str | None = None
    page: str | None = None

    @property
    def rewards(self) -> tuple[str, ...]:
        given = self.reward
        return tuple(given.values()) if isinstance(given, Mapping) else (given or "",)

    @property
    def taken(self) -> list[str]:
        """The columns that say what happened, which cannot also be features."""
        named = [self.action, *self.rewards, self.propensity, self.cluster, self.event, self.slot]
        return [name for name in named if isinstance(name, str) and name]

    def check(self) -> None:
        wide = isinstance(self.reward, Mapping)
        if not self.reward or wide == bool(self.action):
            raise InputError(
                "Name the columns action and reward. For rows that reveal several rewards, "
                "add event, or give no action and reward as {action: column}."
            )
        if self.logging is not None and not isinstance(self.logging, Mapping):
            raise InputError("logging maps each action to a probability or a column.")
        if self.propensity and self.logging:
            raise InputError("Give propensity or logging, not both: logging holds the propensity.")
        if wide and (self.event or not self.logging):
            raise InputError(
                "With a reward column for each action, give each action's inclusion probability "
                "as logging, and no event."
            )
        if self.event and not (self.propensity or self.logging):
            raise InputError("Revealed sets need inclusion probabilities: propensity or logging.")
        if bool(self.slot) != bool(self.page):
            raise InputError("A log of ads on pages needs both slot and page.")
        if self.slot and (self.event or self.propensity or self.logging):
            raise InputError("A log of ads on pages takes no event, propensity or logging.")
        if isinstance(self.actions, str) or not isinstance(self.actions, Iterable):
            raise InputError(f"actions is a list of every action's label, not {self.actions!r}.")


def read_bandit(
    source: Any, reading: Mapping[str, Any], /, *, format: str | None = None, **keywords: Any
) -> BanditLog:
    """Read a table, an obp feedback dict, or with `format` a Vowpal Wabbit file."""
    known = [role.name for role in fields(Roles)]
    for unknown in keywords.keys() - known:
        raise InputError(f"read_log has no keyword {unknown!r}. A general log takes {known}.")
    roles = Roles(**keywords)
    if is_distributed(source):
        raise InputError("A general log must fit in memory. Call compute() on the Dask frame.")
    if format is not None:
        from revelation.logs.vowpal import read_vowpal

        return read_vowpal(source, format, reading["encoding"], roles)
    if isinstance(source, Mapping) and "n_actions" in source:
        from revelation.logs.bandit_feedback import read_feedback

        return read_feedback(source, roles)
    roles.check()
    table = read_table(source, [*roles.taken, *roles.features], **reading)
    if table.blank and not roles.action and table.frame.width == len(roles.rewards):
        raise InputError(
            "A row of empty cells could be a gap in the file, or an occasion that revealed no "
            f"reward, and there are {table.blank:,}. Add a column that every occasion fills, such "
            "as an id."
        )
    return from_table(table, roles)


def preset(
    roles: Roles, table: Table, context: Sequence[str], actions: Iterable[int], **fixed: Any
) -> BanditLog:
    """Read a format that fixes the roles itself. Its usable `context` is the default features."""
    for role in ("action", "reward", "propensity", "logging", "event", "slot", "page"):
        if getattr(roles, role) not in (None, fixed.get(role)):
            raise InputError(f"This format settles which column is which, so leave out {role}.")
    roles = replace(roles, **fixed)
    roles.check()
    log = from_table(table, replace(roles, actions=[*actions, *roles.actions]))
    if roles.features:
        return log
    usable, notes = [], []
    for name in context:
        try:
            usable += _features(
                table, Roles(features=(name,)), [(log.row, log.reward)]
            ).get_columns()
        except InputError as error:  # An id, say, which the user never asked to have as a feature.
            notes.append(f"{name!r} is not used as a feature. {str(error).partition('. ')[0]}.")
    return replace(log, features=pl.DataFrame(usable), notes=(*log.notes, *notes))


def from_table(table: Table, roles: Roles) -> BanditLog:
    """Check every cell that has a role."""
    if not len(table):
        raise InputError("The log is empty: it has no rows.")
    count, cluster = table.counts(roles.count), table.clusters(roles.cluster)
    if not count.any():
        raise InputError(f"The log has no customers: every {roles.count!r} is 0.")
    actions, row, action, reward = (_long if roles.action else _wide)(table, roles)
    sets = bool(roles.event) or not roles.action
    if not len(row):
        raise InputError("No row of the log reveals a reward.")
    logging = propensity = None
    if roles.logging:
        logging = read_chances(roles.logging, table, actions, "logging")
        logging = logging if sets else summing_to_one(logging, "logging")
        propensity = logging.at(row, action)
        for at in np.flatnonzero(propensity == 0)[:1]:
            raise InputError(
                f"Row {row[at] + 1}: action {actions.labels[action[at]]!r} is in the log, but has "
                "probability 0 under logging."
            )
    elif roles.propensity:
        cells = _filled(table, roles.propensity, row).probabilities(roles.propensity)
        propensity = cells[row] if sets else cells
        tiny = table_mask(row[propensity < LEAST_PROPENSITY], table)
        table.refuse(roles.propensity, tiny, f"is under {LEAST_PROPENSITY:g}")
    reward_range, notes = _range(table, roles, reward)
    parts = [slice(None)] if roles.action else [action == code for code in np.unique(action)]
    log = BanditLog(
        table=table,
        actions=actions,
        row=row,
        action=action,
        reward=reward,
        propensity=propensity,
        sets=sets,
        reward_range=reward_range,
        features=_features(table, roles, [(row[p], reward[p]) for p in parts]),
        count=count,
        cluster=cluster,
        action_column=roles.action and table.find(roles.action),
        reward_columns=tuple(map(table.find, roles.rewards)),
        logging=logging,
        notes=notes,
    )
    return by_event(log, roles) if roles.event else on_pages(log, roles) if roles.slot else log


def _features(table: Table, roles: Roles, rewards: list[tuple[Array, Array]]) -> pl.DataFrame:
    """Also refuse a reward in other units. `rewards` has each reward column's rows and values."""
    whole = len(rewards) == 1 and len(rewards[0][0]) == len(table)
    outcome = rewards[0][1] if whole else np.zeros(len(table))
    features = read_features(table, roles.features, outcome, roles.taken, roles.categories)
    for row, reward in rewards if features.width else ():
        if len(row) < 20 or np.count_nonzero(reward != np.median(reward)) < 10:
            continue
        # A few rows, among them both extremes, are enough to clear most features.
        few = np.append(np.arange(20), [reward.argmin(), reward.argmax()])
        for column in features.select(pl.col(pl.Float64)):
            if all(_in_step(column.gather(row[at]), reward[at]) for at in (few, slice(None))):
                raise InputError(
                    f"Feature {column.name!r} is a copy of the reward. Features must be known "
                    "before the action is taken, so leave it out."
                )
    return features


def _in_step(column: pl.Series, reward: Array) -> bool:
    """Whether one is a linear function of the other."""
    pair = np.stack([column.to_numpy(), reward])
    with np.errstate(all="ignore"):
        return bool(abs(np.corrcoef(pair / np.abs(pair).max(axis=1)[:, None])[0, 1]) > 1 - 1e-9)


def _long(table: Table, roles: Roles) -> tuple[Actions, Array, Array, Array]:
    """One action a row. Within an event, a row with no action says that nothing was revealed."""
    assert roles.action
    [name], column = roles.rewards, action_column(table, roles.action)
    empty = column.is_null()
    if roles.event:
        table.refuse(name, empty & table.typed(name).is_not_null(), "is the reward of no action")
    else:
        table.refuse(roles.action, empty, "names no action")
    actions = _actions(column.drop_nulls().unique(maintain_order=True), roles)
    row = np.flatnonzero(~empty.to_numpy()) if empty.any() else np.arange(len(table))
    reward = _rewards(_filled(table, name, row), name)
    whole = len(row) == len(table)
    action = actions.codes(column)
    return (actions, row, action, reward) if whole else (actions, row, action[row], reward[row])


def _wide(table: Table, roles: Roles) -> tuple[Actions, Array, Array, Array]:
    assert isinstance(roles.reward, Mapping)
    actions, parts = _actions(list(roles.reward), roles), []
    if len(Actions.of(roles.reward)) < len(roles.reward):
        raise InputError(f"reward names one action twice, among {list(roles.reward)}.")
    for label, name in roles.reward.items():
        row = np.flatnonzero(~np.isnan(table.numbers(name, empty=True)))
        reward = _rewards(_filled(table, name, row), name)[row]
        parts.append((row, np.full(len(row), actions.code(label)), reward))
    row, action, reward = map(np.concatenate, zip(*parts, strict=True))
    return actions, row, action, reward


def _actions(seen: Any, roles: Roles) -> Actions:
    declared = [*roles.actions, *(roles.logging or ())]
    if (most := max(len(seen), len(declared))) > MAX_ACTIONS:
        raise InputError(
            f"There are {most:,} different actions; the limit is {MAX_ACTIONS:,}. "
            "Round or group an action that is a continuous amount."
        )
    for listed in (roles.actions, roles.logging or ()):
        if len(Actions.of(listed)) < len(set(map(label_of, listed))):
            raise InputError("Two declared actions differ only in letter case. Rename one.")
    return Actions.of([*seen, *declared])


def _rewards(table: Table, name: str) -> Array:
    """Numbers, or yes and no."""
    if table.typed(name).dtype == pl.String and table.read_numbers(name)[0].is_null().all():
        return table.outcomes(name)
    values = table.numbers(name)
    table.refuse(name, np.abs(values) > MAX_REWARD, "is too large for a reward")
    return values


def _filled(table: Table, name: str, row: Array) -> Table:
    """The column with its other rows overwritten, so that only the cells in `row` are checked."""
    if len(row) == len(table):
        return table
    column, kept = table.frame[table.find(name)], pl.Series(table_mask(row, table))
    filler = column.gather(row[:1]) if len(row) else pl.Series([1.0])
    filled = pl.select(pl.when(kept).then(column).otherwise(filler).alias(column.name))
    return Table(filled, table.decimal, table.separator) if len(row) else Table(filled.fill_nan(1))


def _range(table: Table, roles: Roles, reward: Array) -> tuple[tuple[float, float], tuple[str]]:
    low, high = float(reward.min()), float(reward.max())
    if roles.reward_range is None:
        if low >= 0 and high <= 1:
            return (0, 1), ("Rewards are taken to lie in [0, 1]; reward_range changes that.",)
        low, high = (low, high) if low < high else (min(low, 0), max(high, 0))
        return (low, high), (
            f"Rewards are taken to lie in their observed range, [{low:g}, {high:g}]. "
            "If others are possible, give reward_range: the bounds and intervals rest on it.",
        )
    try:
        least, most = map(float, roles.reward_range)
    except (TypeError, ValueError):
        least = most = math.nan
    if not -MAX_REWARD <= least < most <= MAX_REWARD:
        raise InputError(
            "reward_range is the least and the greatest possible reward, such as 0,100, "
            f"not {roles.reward_range!r}."
        )
    if low < least or high > most:
        for name in roles.rewards:
            cells = table.read_numbers(name)[0]
            outside = ((cells < least) | (cells > most)).fill_null(False)
            table.refuse(name, outside, f"is outside reward_range, [{least:g}, {most:g}]")
        raise InputError(f"Rewards run from {low:g} to {high:g}, which is outside reward_range.")
    return (least, most), (f"Rewards lie in [{least:g}, {most:g}], as given.",)
