"""Formats that fix the role of each column themselves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from revelation.errors import InputError
from revelation.logs.log import Log
from revelation.logs.reward_columns import checked_features
from revelation.logs.roles import Roles
from revelation.processes.kinds.one_action import OneAction
from revelation.processes.kinds.unordered import GeneralLog
from revelation.tables.parts import InMemory
from revelation.tables.table import Table

_FREE = ("features", "categories", "count", "cluster", "reward_range", "actions")


def preset(
    roles: Roles, table: Table, context: Sequence[str], actions: Iterable[int], **fixed: Any
) -> GeneralLog:
    """The usable columns of `context` are the default features."""
    for role in roles.given:
        if role not in _FREE and getattr(roles, role) != fixed.get(role):
            raise InputError(f"This format settles which column is which, so leave out {role}.")
    declared = [*actions, *(() if roles.actions is None else roles.actions)]
    log: GeneralLog = OneAction.read(replace(roles, actions=declared, **fixed), InMemory(table))
    if roles.features:
        return log
    rows, usable, notes = log.in_memory("This format"), list[pl.Series](), list(log.notes)
    for name in context:
        try:
            usable += checked_features(
                table, Roles(features=(name,)), [(slice(None), rows.reward)]
            ).get_columns()
        except InputError as error:  # An id, say, which the user never asked to have as a feature.
            notes.append(f"{name!r} is not used as a feature. {str(error).partition('. ')[0]}.")
    rows = replace(rows, features=pl.DataFrame(usable))
    roles = replace(log.roles, features=tuple(rows.features.columns))
    return Log(log.revelation, roles, InMemory(rows), tuple(notes))
