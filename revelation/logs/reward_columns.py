"""The columns of a general log, checked."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.actions import MAX_ACTIONS, Actions, Probabilities, label_of
from revelation.logs.rewards import Rewards
from revelation.logs.roles import Roles
from revelation.tables.features import read_features
from revelation.tables.moments import Extent
from revelation.tables.table import Table

#: Within these, no sum of squared weights and rewards can overflow.
LEAST_PROPENSITY, MAX_REWARD = 1e-15, 1e100


def read_rewards(table: Table, name: str) -> Array:
    """Numbers, or yes and no."""
    if table.typed(name).dtype == pl.String and table.read_numbers(name)[0].is_null().all():
        return table.outcomes(name)
    values = table.numbers(name)
    table.refuse(name, np.abs(values) > MAX_REWARD, "is too large for a reward")
    return values


def read_propensities(table: Table, name: str) -> Array:
    propensity = table.probabilities(name)
    table.refuse(name, propensity < LEAST_PROPENSITY, f"is under {LEAST_PROPENSITY:g}")
    return propensity


def stated(rows: Rewards, logging: Probabilities, actions: Actions) -> Rewards:
    """The rows with their whole logging policy, and the propensities that follow from it."""
    propensity = rows.probability(logging)
    for at in np.flatnonzero(propensity == 0)[:1]:
        raise InputError(
            f"Row {np.arange(len(rows))[rows.owner][at] + 1}{rows.table.place}: action "
            f"{actions.labels[rows.action[at]]!r} is in the log, but has probability 0 "
            "under logging. "
            "Correct logging, or leave it out."
        )
    return replace(rows, logging=logging, propensity=propensity)


def checked_features(
    table: Table, roles: Roles, rewards: list[tuple[Array | slice, Array]]
) -> pl.DataFrame:
    """Also refuse a reward in other units."""
    whole = len(rewards) == 1 and len(rewards[0][1]) == len(table)
    outcome = rewards[0][1] if whole else np.zeros(len(table))
    features = read_features(table, roles.features, outcome, roles.taken, roles.categories)
    for rows, reward in rewards if features.width else ():
        if len(reward) < 20 or np.count_nonzero(reward != np.median(reward)) < 10:
            continue
        # A few rows, among them both extremes, are enough to clear most features.
        few = np.append(np.arange(20), [reward.argmin(), reward.argmax()])
        for column in features.select(pl.col(pl.Float64)):
            values = column.to_numpy()[rows]
            if _in_step(values[few], reward[few]) and _in_step(values, reward):
                raise InputError(
                    f"Feature {column.name!r} is a copy of the reward. Features must be known "
                    "before the action is taken, so leave it out."
                )
    return features


def groups(table: Table, name: str, alike: Iterable[pl.Series]) -> tuple[Array, Array]:
    """Each row's group and each group's first row. The `alike` columns cannot vary in a group."""
    group = table.clusters(name, exact=True)
    assert group is not None
    first = np.unique(group, return_index=True)[1]
    for column in alike:
        differs = column.ne_missing(column.gather(first[group]))
        table.refuse(column.name, differs, f"differs from the first row with the same {name!r}")
    return group, first


def counts_and_clusters(rows: Rewards, roles: Roles) -> list[pl.Series]:
    """Under their columns' names."""
    given = (roles.count, rows.count), (roles.cluster, rows.cluster)
    return [pl.Series(name, values) for name, values in given if name]


def repeated(group: Array, value: Array) -> Array:
    return ~pl.DataFrame([group, value]).to_struct().is_first_distinct().to_numpy()


def _in_step(column: Array, reward: Array) -> bool:
    """Whether one is a linear function of the other."""
    pair = np.stack([column, reward])
    with np.errstate(all="ignore"):
        return bool(abs(np.corrcoef(pair / np.abs(pair).max(axis=1)[:, None])[0, 1]) > 1 - 1e-9)


def all_actions(seen: set[Any], roles: Roles) -> Actions:
    declared = [*(() if roles.actions is None else roles.actions)], [*(roles.logging or ())]
    if (most := max(len(seen), *map(len, declared))) > MAX_ACTIONS:
        raise InputError(
            f"There are {most:,} different actions; the limit is {MAX_ACTIONS:,}. "
            "Round or group an action that is a continuous amount."
        )
    for listed in declared:
        if len(Actions.of(listed)) < len(set(map(label_of, listed))):
            raise InputError("Two declared actions differ only in letter case. Rename one.")
    return Actions.of([*seen, *declared[0], *declared[1]])


def reward_range(roles: Roles, seen: Extent) -> tuple[tuple[float, float], str]:
    low, high = seen.least, seen.most
    if roles.reward_range is None:
        if low >= 0 and high <= 1:
            return (0.0, 1.0), "Rewards are taken to lie in [0, 1]; reward_range changes that."
        low, high = (low, high) if low < high else (min(low, 0.0), max(high, 0.0))
        return (low, high), (
            f"Rewards are taken to lie in their observed range, [{low:g}, {high:g}]. "
            "If others are possible, give reward_range: the bounds and intervals rest on it."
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
    return (least, most), f"Rewards lie in [{least:g}, {most:g}], as given."
