"""Tournaments: a binary classifier at each node picks between the winners of its two halves.

Nodes are trained from the leaves up, so a reward reaches a node only if its action won below.
The three learners differ only in the gain that a row gives the left input over the right. Its
sign is the label and its size the weight, and its mean is in step with r(left) − r(right).
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.decisions.learners.base import Decide, Examples, Learner, always


@dataclass(frozen=True)
class Entrant:
    """One input of a node, for each row that reveals either input."""

    action: Array
    revealed: Array
    #: Where the input is not revealed, the reward is 0 and the propensity 1.
    reward: Array
    propensity: Array
    #: The input's probability of being revealed, known or estimated, in every row.
    probability: Array


class _Tournament(Learner):
    def __init__(self, classifier: Any = None, seed: int = 0) -> None:
        self.classifier, self.seed = classifier, seed

    @abstractmethod
    def _gain(self, left: Entrant, right: Entrant, count: Array) -> Array: ...

    def _learn(self, examples: Examples) -> Decide:
        return self._node(examples, np.unique(examples.action), np.arange(len(examples.row)))[0]

    def _node(self, examples: Examples, actions: Array, at: Array) -> tuple[Decide, Array]:
        """The decision among `actions`, and which of their rewards, `at`, belong to its winners."""
        if len(actions) == 1:
            return partial(always, actions[0]), at
        half = len(actions) // 2
        low = examples.action[at] < actions[half]
        halves = (
            self._node(examples, actions[:half], at[low]),
            self._node(examples, actions[half:], at[~low]),
        )
        alive = np.concatenate([won for _, won in halves])
        rows = np.unique(examples.row[alive])
        if not len(rows):
            return halves[0]
        matrix, count = examples.matrix[rows], examples.count[rows]
        left, right = (_entrant(examples, rows, decide(matrix), won) for decide, won in halves)
        gain = self._gain(left, right, count)
        if not len(used := np.flatnonzero(gain)):
            return halves[0]
        data = matrix[used], gain[used] > 0, np.abs(gain[used]), count[used]
        model = self._classify(self.classifier, *data)
        winner = np.where(model.predict(matrix), left.action, right.action)
        won = examples.action[alive] == winner[np.searchsorted(rows, examples.row[alive])]
        return partial(_play, model, halves[0][0], halves[1][0]), alive[won]


class CostSensitive(_Tournament):
    """Cost-sensitive classification by the filter tree. A revealed action costs −r/p, others 0."""

    def _gain(self, left: Entrant, right: Entrant, count: Array) -> Array:
        return left.reward / left.propensity - right.reward / right.propensity


class FilterOffsetTree(_Tournament):
    """The offset tree for revealed sets (Mineiro 2010).

    Where both inputs are revealed, the gain is r(left) − r(right). Where only the left is, it is
    (r − ½)·(u + w)/u, for the probabilities u and w that only the left and only the right are
    revealed. A log gives only each action's own probability, so how often a pair is revealed
    together is estimated. That is exact in the limit if sets ignore the features, or if actions
    are revealed independently.
    """

    def _gain(self, left: Entrant, right: Entrant, count: Array) -> Array:
        both = left.revealed & right.revealed
        sides = (left, right), (right, left)
        alone = [1 - _joined(one, other, count) for one, other in sides]
        u, w = left.probability * alone[0], right.probability * alone[1]
        offsets = [
            side.revealed * (side.reward - 0.5) / (side.propensity * np.maximum(share, 1e-9))
            for side, share in zip((left, right), alone, strict=True)
        ]
        # If one input is never revealed alone, the other's lone rewards have no counterweight.
        scale = (u + w) * (np.minimum(u, w) > 1e-9)
        return np.where(both, left.reward - right.reward, scale * (offsets[0] - offsets[1]))


class OffsetTree(FilterOffsetTree):
    """The offset tree (Beygelzimer and Langford 2009), for one action a row.

    The logged action a gains (r − ½)·(p(a) + p(rival))/p(a): the filter-offset tree's gain when
    no two actions are ever revealed together.
    """

    takes_sets = False


def _entrant(examples: Examples, rows: Array, action: Array, won: Array) -> Entrant:
    place = np.searchsorted(rows, examples.row[won])
    revealed, reward, propensity = (
        np.zeros(len(rows), bool),
        np.zeros(len(rows)),
        np.ones(len(rows)),
    )
    revealed[place], reward[place] = True, examples.reward[won]
    propensity[place] = examples.propensity[won]
    return Entrant(action, revealed, reward, propensity, examples.logging.at(rows, action))


def _joined(one: Entrant, other: Entrant, count: Array) -> Array:
    """P(other is revealed | one is, x), as a multiple of the other's probability for each pair."""
    pair = np.unique(one.action * (other.action.max() + 1) + other.action, return_inverse=True)[1]
    seen = count * one.revealed
    together, apart = (
        np.bincount(pair, seen * other.revealed),
        np.bincount(pair, seen * other.probability),
    )
    return np.minimum(other.probability * (together / np.maximum(apart, 1e-300))[pair], 1.0)


def _play(model: Any, left: Decide, right: Decide, matrix: Array) -> Array:
    chosen, first = np.empty(len(matrix), np.intp), model.predict(matrix).astype(bool)
    for rows, decide in ((first, left), (~first, right)):
        if rows.any():
            chosen[rows] = decide(matrix[rows])
    return chosen
