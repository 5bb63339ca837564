"""𝒮: an occasion reveals the rewards of a set of actions, drawn without regard to the rewards."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.actions import Actions, action_column, read_probabilities
from revelation.logs.batch import Rows
from revelation.logs.reward_columns import (
    counts_and_clusters,
    groups,
    read_propensities,
    read_rewards,
    repeated,
    stated,
)
from revelation.logs.rewards import Rewards
from revelation.logs.roles import Roles
from revelation.processes.kinds.unordered import Unordered
from revelation.tables.moments import Extent
from revelation.tables.table import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class Occasions(Rewards):
    #: The row of each logged reward, in rising order.
    row: Array

    @property
    def owner(self) -> Array:
        return self.row

    @property
    def contents(self) -> list[Array]:
        hashes = pl.DataFrame([self.action, self.reward]).hash_rows().to_numpy()
        whole_set = self.per_row((hashes >> np.uint64(32)).astype(float))
        return [whole_set] if self.unit is None else [whole_set, self.unit]

    def per_row(self, values: Array) -> Array:
        return np.bincount(self.row, values, len(self))

    def take(self, rows: Rows, **given: Any) -> Self:
        taken = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        start, stop = np.searchsorted(self.row, [taken, taken + 1])
        row = np.repeat(np.arange(len(taken)), stop - start)
        at = start[row] + np.arange(len(row)) - np.searchsorted(row, row)
        propensity = None if self.propensity is None else self.propensity[at]
        own = {"action": self.action[at], "reward": self.reward[at], "propensity": propensity}
        return super().take(rows, row=row, **own, **given)

    def joined(self, other: Self) -> Self:
        return super().joined(replace(other, row=other.row + len(self)))


class Sets(Unordered):
    """A reward column for each action; or a row for each reward, joined by `event`."""

    name, noun = "sets", "revealed sets"
    needs = ("reward",)
    takes = ("action", "event", "propensity", "logging", "reward_range", "actions")

    @classmethod
    def survey(cls, roles: Roles, table: Table) -> tuple[set[Any], Extent]:
        if not (roles.propensity or roles.logging):
            raise InputError("Revealed sets need inclusion probabilities: propensity or logging.")
        if isinstance(roles.reward, Mapping):
            _check_wide(roles, table)
            labels = set(roles.reward)
        elif roles.action and roles.event:
            labels = set(action_column(table, roles.action).drop_nulls().unique())
        else:
            raise InputError(
                "Name the columns action and reward. For rows that reveal several rewards, "
                "add event, or give no action and reward as {action: column}."
            )
        return labels, Extent.of(np.concatenate([r for _, r in _rewards(roles, table)]))

    def rows(self, table: Table) -> Occasions:
        roles, rewards = self.roles, list(_rewards(self.roles, table))
        row, reward = map(np.concatenate, zip(*rewards, strict=True))
        if isinstance(roles.reward, Mapping):
            action = np.repeat(
                [*map(self.actions.code, roles.reward)], [len(r) for r, _ in rewards]
            )
        else:
            action = self.actions.codes(action_column(table, str(roles.action)))[row]
        order = np.argsort(row, kind="stable")
        row, action, reward = row[order], action[order], reward[order]
        rows: Any = Occasions(
            row=row, action=action, reward=reward, **self.shared(table, [*rewards])
        )
        if roles.logging:
            logging = read_probabilities(roles.logging, table, self.actions, "logging")
            rows = stated(rows, logging, self.actions)
        else:
            name = str(roles.propensity)
            rows = replace(rows, propensity=read_propensities(_only(table, name, row), name)[row])
        return _by_event(rows, roles) if roles.event else rows


def _check_wide(roles: Roles, table: Table) -> None:
    assert isinstance(roles.reward, Mapping)
    if roles.action or roles.event or not roles.logging:
        raise InputError(
            "With a reward column for each action, give each action's inclusion probability "
            "as logging, and no action or event."
        )
    if len(Actions.of(roles.reward)) < len(roles.reward):
        raise InputError(
            f"reward names one action twice, among {list(roles.reward)}. "
            "Give each action one column."
        )
    if table.blank and table.frame.width == len(roles.rewards):
        raise InputError(
            "A row of empty cells could be a gap in the file, or an occasion that revealed no "
            f"reward, and there are {table.blank:,}. Add a column that every occasion fills, such "
            "as an id."
        )


def _rewards(roles: Roles, table: Table) -> Iterator[tuple[Array, Array]]:
    """Each reward column's filled rows and their values."""
    for name in roles.rewards:
        if roles.action:  # A row with no action says that its event revealed nothing.
            filled = action_column(table, roles.action).is_not_null()
            table.refuse(
                name, ~filled & table.typed(name).is_not_null(), "is the reward of no action"
            )
            row = np.flatnonzero(filled.to_numpy())
        else:
            row = np.flatnonzero(~np.isnan(table.numbers(name, empty=True)))
        yield row, read_rewards(_only(table, name, row), name)[row]


def _by_event(rows: Occasions, roles: Roles) -> Occasions:
    """Keep one row for each event, in order of appearance."""
    table, name = rows.table, str(roles.event)
    event, first = groups(table, name, [*rows.features, *counts_and_clusters(rows, roles)])
    twice = np.isin(np.arange(len(table)), rows.row[repeated(event[rows.row], rows.action)])
    table.refuse(str(roles.action), twice, f"is revealed twice in one {name!r}")
    row = np.argsort(np.argsort(first))[event[rows.row]]
    order, events = np.argsort(row, kind="stable"), rows.take(np.sort(first))
    assert rows.propensity is not None
    return replace(
        events,
        table=replace(events.table, place=f" by event{table.place}"),
        row=row[order],
        action=rows.action[order],
        reward=rows.reward[order],
        propensity=rows.propensity[order],
    )


def _only(table: Table, name: str, row: Array) -> Table:
    """The column with its other rows overwritten, so that only the cells in `row` are checked."""
    if len(row) == len(table):
        return table
    column = table.frame[table.find(name)]
    if not len(row):
        return Table(pl.DataFrame({column.name: np.ones(len(table))}))
    source = np.full(len(table), row[0])
    source[row] = row
    return table.holding(column.gather(source).to_frame())
