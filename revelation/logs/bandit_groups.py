"""Rows of a general log that belong together: the rewards of one event, the ads of one page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.bandit_actions import Chances
from revelation.logs.bandit_log import BanditLog
from revelation.tables.features import read_features
from revelation.tables.table import Table

if TYPE_CHECKING:
    from revelation.logs.bandit import Roles


def by_event(log: BanditLog, roles: Roles) -> BanditLog:
    """Keep one row for each event, in order of appearance."""
    assert roles.event
    assert roles.action
    table = log.table
    event, first = _groups(table, roles.event, [*log.features, *_shared(log, roles)])
    twice = table_mask(log.row[_repeats(event[log.row], log.action)], table)
    table.refuse(roles.action, twice, f"is revealed twice in one {roles.event!r}")
    place, first = np.argsort(np.argsort(first)), np.sort(first)
    logging = log.logging
    if logging and logging.line is not None:
        logging = Chances.of(logging.shares[first])
    events = replace(table.take(first), place=" by event")
    return replace(
        log,
        table=events,
        row=place[event[log.row]],
        features=read_features(events, roles.features, np.zeros(len(first)), (), roles.categories),
        count=log.count[first],
        cluster=None if log.cluster is None else log.cluster[first],
        logging=logging,
    )


def on_pages(log: BanditLog, roles: Roles) -> BanditLog:
    assert roles.slot
    assert roles.page
    page = _groups(log.table, roles.page, _shared(log, roles))[0]
    slot = log.table.numbers(roles.slot)
    log.table.refuse(roles.slot, _repeats(page, slot), f"is filled twice in one {roles.page!r}")
    if log.reward_range[0] < 0:
        raise InputError("A slot multiplies an ad's reward, so rewards cannot be negative.")
    return replace(log, slot=slot, page=page)


def table_mask(rows: Array, table: Table) -> Array:
    """True in these rows of the table."""
    mask = np.zeros(len(table), bool)
    mask[rows] = True
    return mask


def _shared(log: BanditLog, roles: Roles) -> list[pl.Series]:
    """The counts and the clusters, under their columns' names."""
    given = (roles.count, log.count), (roles.cluster, log.cluster)
    return [pl.Series(name, values) for name, values in given if name]


def _groups(table: Table, name: str, alike: Sequence[pl.Series]) -> tuple[Array, Array]:
    """Each row's group and each group's first row. The `alike` columns cannot vary in a group."""
    group = table.clusters(name, exact=True)
    assert group is not None
    first = np.unique(group, return_index=True)[1]
    for column in alike:
        differs = column.ne_missing(column.gather(first[group]))
        table.refuse(column.name, differs, f"differs from the first row with the same {name!r}")
    return group, first


def _repeats(group: Array, value: Array) -> Array:
    return ~pl.DataFrame([group, value]).to_struct().is_first_distinct().to_numpy()
