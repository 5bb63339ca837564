"""Segments of comparable customers, and which actions each segment could have been given.

Actions are classes numbered from 0. Neighbouring numbers are pooled where counts are thin, so
number prices in order.
"""

from __future__ import annotations

import warnings
from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from revelation.arrays import Array
from revelation.tables.encoding import quantile_groups

MAX_SEGMENTS = 1_024
#: An action counts as impossible once this many customers should have got it, and none did.
_MISSED = 5.0


@dataclass(frozen=True)
class Segments:
    """A tree that splits only where the logged actions differ beyond chance.

    Each split (segment, column, threshold) moves the segment's rows above the threshold to a
    new segment. With no split, everybody is comparable.
    """

    splits: tuple[tuple[int, int, float], ...] = ()

    def __len__(self) -> int:
        return len(self.splits) + 1

    @classmethod
    def grow(cls, matrix: Array, action: Array, weight: Array) -> Segments:
        """`weight` says how many independent customers each row is worth."""
        matrix = matrix.astype(np.float32)
        tries = sum(min(len(np.unique(column)) - 1, 30) for column in matrix.T)
        splits: list[tuple[int, int, float]] = []
        waiting = deque([(0, np.arange(len(action)), 0)] if tries else [])
        while waiting and len(splits) + 1 < MAX_SEGMENTS:
            segment, rows, depth = waiting.popleft()
            chance = 0.01 / tries / (1 + depth)
            if cut := _significant_cut(matrix[rows], action[rows], weight[rows], chance):
                splits.append((segment, *cut))
                above = matrix[rows, cut[0]] > np.float64(cut[1])
                waiting.append((segment, rows[~above], depth + 1))
                waiting.append((len(splits), rows[above], depth + 1))
        return cls(tuple(splits))

    def of(self, matrix: Array) -> Array:
        """Each row's segment."""
        members = [np.arange(len(matrix))]
        for segment, column, threshold in self.splits:
            rows = members[segment]
            above = matrix[rows, column].astype(np.float32) > np.float64(threshold)
            members[segment] = rows[~above]
            members.append(rows[above])
        found = np.empty(len(matrix), np.intp)
        for segment, rows in enumerate(members):
            found[rows] = segment
        return found


def possible(counts: Array, least_propensity: Array | None = None) -> Array:
    """Which classes each segment could have been given, from counts of shape (segment, class).

    Rare is not impossible. An empty cell is ruled out only if it would not have stayed empty at
    the lowest rate at which its class is given anywhere: `least_propensity` where the log
    records that, and otherwise the lowest observed rate. Evidence is pooled over a class's empty
    cells, and over a segment's run of neighbouring empty classes.
    """
    empty, size = counts == 0, counts.sum(axis=1, keepdims=True)
    rate = np.where(empty, 1.0, counts / np.maximum(size, 1e-9)).min(axis=0)
    # A class seen a few times tells little about its rate, wherever those few fell.
    # And a stray in one large segment is more often a blurred border than a tiny rate.
    overall = counts.sum(axis=0) / size.sum()
    rate = np.clip(rate, 0.02 * overall, 2 * overall)
    if least_propensity is not None:
        rate = np.minimum(least_propensity, 1.0)
    expected = size * rate
    missed, by_chance = np.where(empty, expected, 0.0), np.exp(-expected)
    noise = (expected * by_chance).sum(axis=0) + 3 * np.sqrt((expected**2 * by_chance).sum(axis=0))
    by_class = missed.sum(axis=0) > np.maximum(_MISSED, noise)
    starts = np.column_stack([np.ones(len(counts), bool), ~empty[:, :-1]])
    run = np.cumsum(starts).reshape(counts.shape)
    by_run = np.bincount(run.ravel(), missed.ravel())[run] > _MISSED + np.log(counts.size)
    return ~(empty & (by_class | by_run | empty.all(axis=0)))


def propensities(counts: Array, allowed: Array) -> Array:
    """Each class's probability in each segment; 0 where it is not `allowed`.

    A cell that is empty by chance gets half a customer. The class's other cells shrink to stand
    in for it, so that importance weights still average 1.
    """
    size = np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    covered = (size * (counts > 0)).sum(axis=0) / np.maximum((size * allowed).sum(axis=0), 1e-9)
    rare = np.minimum(0.5 / size, counts.sum(axis=0) / size.sum())
    return np.where(counts > 0, covered * counts / size, rare * allowed)


def _significant_cut(
    matrix: Array, action: Array, weight: Array, chance: float
) -> tuple[int, float] | None:
    """Try fine classes, then three groups, which see a shift in a few rows."""
    from sklearn.tree import DecisionTreeClassifier

    present, place = np.unique(action, return_inverse=True)
    if len(present) < 2:
        return None
    mass = np.bincount(place, weight)
    fine = int(np.clip(weight.sum() / 10, 3, 48))
    for groups in dict.fromkeys([min(fine, len(present)), min(3, len(present))]):
        label = quantile_groups(mass, groups)[place]
        stump = DecisionTreeClassifier(criterion="entropy", max_depth=1, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # A count table has few rows a class.
            tree = stump.fit(matrix, label, sample_weight=weight).tree_
        if tree.node_count == 1:
            continue
        seen = tree.value[1:, 0] * tree.weighted_n_node_samples[1:, None]
        even = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
        # Each statistic overstates the evidence in a different kind of thin table.
        statistic = min(2 * xlogy(seen, seen / even).sum(), ((seen - even) ** 2 / even).sum())
        if chdtrc(seen.shape[1] - 1, statistic) < chance:
            return int(tree.feature[0]), float(tree.threshold[0])
    return None
