"""A checked general log: rows, and for each row the actions whose rewards it reveals."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.bandit_actions import Actions, Chances, Rule
from revelation.tables.table import Table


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
    def least_propensity(self) -> Array:
        """Each action's smallest recorded propensity, and 1 for one that was never logged."""
        least = np.ones(len(self.times))
        np.minimum.at(least, self.action, 1.0 if self.propensity is None else self.propensity)
        return least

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

    def from_unit(self, share: float) -> float:
        """A value on the scale of `unit_reward`, in the rewards' own units."""
        least, most = self.reward_range
        return float(least + (most - least) * share)

    @cached_property
    def largest_cluster(self) -> float:
        return 1.0 if self.cluster is None else np.bincount(self.cluster, self.count).max()

    @cached_property
    def contents(self) -> list[Array]:
        """Numbers that tell apart rows with different actions or rewards, whatever their order."""
        if not self.sets:
            return [self.action, self.reward]
        hashes = pl.DataFrame([self.action, self.reward]).hash_rows().to_numpy()
        return [self.per_row((hashes >> np.uint64(32)).astype(float))]

    def chance(self, rule: Rule) -> Array:
        """The rule's probability of the action of each revealed reward."""
        return rule.at(self.row if self.sets else slice(None), self.action)

    def per_row(self, values: Array) -> Array:
        """Sum a value of each revealed reward within its row."""
        return np.bincount(self.row, values, len(self)) if self.sets else values

    def per_reward(self, values: Array) -> Array:
        """Repeat a value of each row for the rewards that it reveals."""
        return values[self.row] if self.sets else values

    def __repr__(self) -> str:
        names = self.features.columns
        features = ", ".join(names[:8] + ["…"] * (len(names) > 8)) or "none"
        kind = "revealed sets" if self.sets else "rows"
        return (
            f"<General log of {self.rows:,} {kind} and {len(self.actions):,} actions; "
            f"features: {features}>"
        )
