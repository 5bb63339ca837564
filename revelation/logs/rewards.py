"""The rows of a general log, and their totals for each action."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.logs.actions import Probabilities, Rule
from revelation.logs.batch import Batch
from revelation.logs.log import Log


@dataclass(frozen=True, eq=False, kw_only=True)
class Rewards(Batch):
    """`action`, `reward` and `propensity` have an entry for each logged reward: here, one a row."""

    action: Array
    reward: Array
    #: A hash of the cluster's id, which is the same in every part of the log.
    unit: Array | None = None
    #: Equal probabilities for the actions that each row had to choose from, where rows differ.
    available: Probabilities | None = None
    #: Each row's place in a list, which is the third axis of an obp `action_dist`.
    position: Array | None = None
    #: The user's own model: a reward for each row and action.
    predictions: Array | None = None
    #: Whether `count` holds sampling weights, so that each row is still one observation.
    thinned: bool = False

    @property
    def size(self) -> float:
        return len(self) if self.thinned else super().size

    @property
    def contents(self) -> list[Array]:
        return [
            key for key in (self.action, self.reward, self.propensity, self.unit) if key is not None
        ]

    @property
    def owner(self) -> Array | slice:
        """The row of each logged reward."""
        return slice(None)

    @cached_property
    def worth(self) -> Array:
        """How many independent observations each row is, at the least: a cluster is one."""
        if self.cluster is None:
            return self.count
        size = np.bincount(self.cluster, None if self.copies else self.count)
        return self.count / np.maximum(size, 1)[self.cluster]

    def probability(self, rule: Rule) -> Array:
        """The rule's probability of the action of each logged reward."""
        return rule.at(self.owner, self.action)

    def by_action(self, values: Array, actions: int) -> Array:
        """Sum a value of each logged reward. The last entry, 0, is for any unknown action."""
        return np.bincount(self.action, values, actions + 1)


@dataclass(frozen=True)
class Tally:
    """For each action, and then for any action that the log does not know."""

    times: Array
    #: The same in independent observations.
    worth: Array
    reward: Array
    #: 1 for an action that was never logged.
    least_propensity: Array
    most_propensity: Array
    largest_cluster: float
    customers: float
    units: float

    @classmethod
    def of(cls, log: Log[Any, Rewards]) -> Tally:
        return log.parts.sum(partial(cls._of_part, actions=len(log.revelation.actions)))

    @classmethod
    def _of_part(cls, part: Rewards, actions: int) -> Tally:
        count, least, most = part.count[part.owner], np.ones(actions + 1), np.zeros(actions + 1)
        if part.propensity is not None:
            np.minimum.at(least, part.action, part.propensity)
            np.maximum.at(most, part.action, part.propensity)
        times = worth = part.by_action(count, actions)
        largest = 1.0
        if part.cluster is not None:
            worth = part.by_action(part.worth[part.owner], actions)
            largest = np.bincount(part.cluster, part.count).max()
        reward = part.by_action(count * part.reward, actions)
        return cls(times, worth, reward, least, most, largest, part.count.sum(), part.worth.sum())

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.times + other.times,
            self.worth + other.worth,
            self.reward + other.reward,
            np.minimum(self.least_propensity, other.least_propensity),
            np.maximum(self.most_propensity, other.most_propensity),
            max(self.largest_cluster, other.largest_cluster),
            self.customers + other.customers,
            self.units + other.units,
        )


def tally(log: Log[Any, Any]) -> Tally:
    return log.once(Tally.of)
