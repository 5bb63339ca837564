"""A checked general log: rows, and for each row the actions whose rewards it reveals."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.bandit_actions import Actions, Chances
from revelation.logs.table import Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BanditLog:
    """What `read_log` returns for actions and rewards.

    `row`, `action`, `reward` and `propensity` have an entry for each revealed reward. That is one
    a row, in order, unless `sets` is true. Every other array has one entry a row.
    """

    kind: ClassVar[str] = "bandit"
    table: Table
    actions: Actions
    row: Array
    action: Array
    reward: Array
    #: The probability that the action is revealed: None where the log does not record it.
    propensity: Array | None
    sets: bool
    reward_range: tuple[float, float]
    features: pl.DataFrame
    count: Array
    cluster: Array | None
    #: The columns that hold the logged action and the rewards.
    action_column: str | None
    reward_columns: tuple[str, ...]
    #: Every action's probability in every row, where that is known.
    logging: Chances | None = None
    #: Equal chances for the actions that each row had to choose from, where rows differ in that.
    available: Chances | None = None
    #: Whether `count` holds sampling weights, so that each row is still one observation.
    thinned: bool = False
    #: Each row's place in a list, which is the third axis of an obp `action_dist`.
    position: Array | None = None
    #: In a log of ads, each row's slot and its page, numbered from 0.
    slot: Array | None = None
    page: Array | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.count)

    @property
    def rows(self) -> int:
        """The number of rows, each counted as often as its `count` says."""
        return len(self) if self.thinned else round(self.count.sum())

    @cached_property
    def times(self) -> Array:
        """How often each action was revealed, then 0 for an action that the log does not know."""
        return np.bincount(self.action, self.per_reward(self.count), len(self.actions) + 1)

    @cached_property
    def worth(self) -> Array:
        """How many independent observations each row is, at the least: a cluster is one."""
        if self.cluster is None:
            return self.count
        return self.count / np.maximum(np.bincount(self.cluster, self.count), 1)[self.cluster]

    @cached_property
    def unit_reward(self) -> Array:
        """The rewards, with `reward_range` scaled to [0, 1]."""
        least, most = self.reward_range
        return self.reward if (least, most) == (0, 1) else (self.reward - least) / (most - least)

    def per_row(self, values: Array) -> Array:
        """Sum a value of each revealed reward within its row."""
        return np.bincount(self.row, values, len(self)) if self.sets else values

    def per_reward(self, values: Array) -> Array:
        """Repeat a value of each row for the rewards that it reveals."""
        return values[self.row] if self.sets else values

    def __repr__(self) -> str:
        features = ", ".join(self.features.columns) or "none"
        kind = "revealed sets" if self.sets else "rows"
        return (
            f"<General log of {self.rows:,} {kind} and {len(self.actions):,} actions; "
            f"features: {features}>"
        )
