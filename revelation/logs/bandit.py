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
    Chances,
    action_column,
    read_chances,
    summing_to_one,
)
from revelation.logs.bandit_log import BanditLog
from revelation.logs.distributed import is_distributed
from revelation.logs.features import read_features
from revelation.logs.sources import read_table
from revelation.logs.table import Table


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The keywords of `read_log` that describe a general log."""

    action: str | None = None
    #: A column; or {action: column} for rows that reveal a set, with the other cells empty.
    reward: str | Mapping[Any, str] | None = None
    propensity: str | None = None
    logging: Mapping[Any, Any] | None = None
    features: tuple[str, ...] = ()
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
        return [name for name in named if isinstance(name, str)]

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
    source: Any,
    *,
    format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    **keywords: Any,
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

        return read_vowpal(source, format, encoding, roles)
    if isinstance(source, Mapping) and "n_actions" in source:
        from revelation.logs.bandit_feedback import read_feedback

        return read_feedback(source, roles)
    roles.check()
    return from_table(read_table(source, [*roles.taken, *roles.features], encoding, decimal), roles)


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
    usable = []
    for name in context:
        try:
            usable += read_features(table, [name], log.reward, ()).get_columns()
        except InputError:  # An id, say, which the user never asked to have as a feature.
            continue
    return replace(log, features=pl.DataFrame(usable))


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
        propensity = _filled(table, roles.propensity, row).probabilities(roles.propensity)[row]
        table.refuse(roles.propensity, _spread(propensity < 1e-15, row, table), "is under 1e-15")
    reward_range, notes = _range(table, roles, reward)
    outcome = np.zeros(len(table)) if sets else reward
    log = BanditLog(
        table=table,
        actions=actions,
        row=row,
        action=action,
        reward=reward,
        propensity=propensity,
        sets=sets,
        reward_range=reward_range,
        features=read_features(table, roles.features, outcome, roles.taken),
        count=count,
        cluster=cluster,
        action_column=roles.action and table.find(roles.action),
        reward_columns=tuple(map(table.find, roles.rewards)),
        logging=logging,
        notes=notes,
    )
    return _by_event(log, roles) if roles.event else _on_pages(log, roles) if roles.slot else log


def _long(table: Table, roles: Roles) -> tuple[Actions, Array, Array, Array]:
    """One action a row. Within an event, a row with no action says that nothing was revealed."""
    assert roles.action
    [name], column = roles.rewards, action_column(table, roles.action)
    empty = column.is_null()
    if roles.event:
        table.refuse(name, empty & table.text(name).is_not_null(), "is the reward of no action")
    else:
        table.refuse(roles.action, empty, "names no action")
    actions = _actions(column.drop_nulls().unique(), roles)
    row = np.flatnonzero(~empty.to_numpy())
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
    return Actions.of([*seen, *declared])


def _rewards(table: Table, name: str) -> Array:
    """Numbers, or yes and no."""
    if table.typed(name).dtype == pl.String and table.read_numbers(name)[0].is_null().all():
        return table.outcomes(name)
    values = table.numbers(name)
    table.refuse(name, np.abs(values) > 1e100, "is too large for a reward")
    return values


def _spread(marks: Array, row: Array, table: Table) -> Array:
    return row_mask(row[marks], len(table))


def row_mask(rows: Array, length: int) -> Array:
    return np.bincount(rows, minlength=length) > 0


def _filled(table: Table, name: str, row: Array) -> Table:
    """The column with its other rows overwritten, so that only the cells in `row` are checked."""
    if len(row) == len(table):
        return table
    column, kept = table.frame[table.find(name)], pl.Series(row_mask(row, len(table)))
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
    if not -1e100 <= least < most <= 1e100:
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


def _groups(table: Table, name: str, alike: Sequence[str | None]) -> tuple[Array, Array]:
    """Each row's group and each group's first row. The `alike` columns cannot vary in a group."""
    group = table.clusters(name)
    assert group is not None
    first = np.unique(group, return_index=True)[1]
    for other in filter(None, alike):
        column = table.typed(other)
        differs = column.ne_missing(column.gather(first[group]))
        table.refuse(other, differs, f"differs from the first row with the same {name!r}")
    return group, first


def _repeats(group: Array, value: Array) -> Array:
    return ~pl.DataFrame([group, value]).to_struct().is_first_distinct().to_numpy()


def _by_event(log: BanditLog, roles: Roles) -> BanditLog:
    """Keep one row for each event, in order of appearance."""
    assert roles.event
    assert roles.action
    table = log.table
    event, first = _groups(table, roles.event, [*roles.features, roles.count, roles.cluster])
    twice = _spread(_repeats(event[log.row], log.action), log.row, table)
    table.refuse(roles.action, twice, f"is revealed twice in one {roles.event!r}")
    place, first = np.argsort(np.argsort(first)), np.sort(first)
    logging = log.logging
    if logging and logging.line is not None:
        logging = Chances.of(logging.shares[first])
    events = Table(table.frame[first], table.decimal, table.separator, table.polars, " by event")
    return replace(
        log,
        table=events,
        row=place[event[log.row]],
        features=read_features(events, roles.features, np.zeros(len(first)), ()),
        count=log.count[first],
        cluster=None if log.cluster is None else log.cluster[first],
        logging=logging,
    )


def _on_pages(log: BanditLog, roles: Roles) -> BanditLog:
    assert roles.slot
    assert roles.page
    page = _groups(log.table, roles.page, [roles.count, roles.cluster])[0]
    slot = log.table.numbers(roles.slot)
    log.table.refuse(roles.slot, _repeats(page, slot), f"is filled twice in one {roles.page!r}")
    if log.reward_range[0] < 0:
        raise InputError("A slot multiplies an ad's reward, so rewards cannot be negative.")
    return replace(log, slot=slot, page=page)
