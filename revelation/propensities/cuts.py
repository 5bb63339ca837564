"""A tree that cuts customers apart only where that saves held-out log loss."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array
from revelation.propensities.evidence import FINDING, dirichlet_loss, resolutions
from revelation.tables.encoding import quantile_groups, standardised

MAX_LEAVES = 256
#: Places at which a column is tried.
BINS = 64
#: A node's actions are pooled into this many groups, and then into that many.
_GROUPS = (3, 24)
#: Rows at which the best cut is placed exactly, of those in the two bins beside it.
_NEAR = 1_024
#: A leaf is thin in an action at under this fraction of the action's overall share.
_THIN = 0.25


@dataclass(frozen=True)
class Cuts:
    """Each (leaf, column, threshold) moves the leaf's rows above the threshold to a new leaf."""

    splits: tuple[tuple[int, int, float], ...] = ()

    def __len__(self) -> int:
        return len(self.splits) + 1

    def __call__(self, matrix: Array) -> Array:
        members = [np.arange(len(matrix))]
        for leaf, column, threshold in self.splits:
            rows = members[leaf]
            above = matrix[rows, column] > threshold
            members[leaf] = rows[~above]
            members.append(rows[above])
        leaves = np.empty(len(matrix), np.int64)
        for leaf, rows in enumerate(members):
            leaves[rows] = leaf
        return leaves


def edges(column: Array, weight: Array) -> Array:
    """Thresholds between bins of about equal weight, each halfway between two values."""
    values, place = np.unique(column.round(9), return_inverse=True)
    last = np.flatnonzero(np.diff(quantile_groups(np.bincount(place, weight), BINS)))[: BINS - 1]
    return (values[last] + values[last + 1]) / 2


def binned(matrix: Array, thresholds: list[Array]) -> Array:
    """Shape (columns, rows)."""
    bins = [np.searchsorted(at, column) for at, column in zip(thresholds, matrix.T, strict=True)]
    return np.array(bins, np.intp).reshape(matrix.shape[::-1])


def grow(matrix: Array, label: Array, weight: Array) -> tuple[Cuts, float]:
    """The tree, and the loss that it costs to name it. Its first cut must be a finding."""
    thresholds = [edges(column, weight) for column in matrix.T]
    tries = len(_GROUPS) * sum(map(len, thresholds))
    if not tries:
        return Cuts(), 0.0
    bins, splits = binned(matrix, thresholds), list[tuple[int, int, float]]()
    waiting = deque([(0, np.arange(len(label)))])
    while waiting and len(splits) + 1 < MAX_LEAVES:
        leaf, rows = waiting.popleft()
        saved, column, place, group = _best_cut(bins[:, rows], label[rows], weight[rows])
        if saved > np.log(tries) + FINDING * (not splits):
            values = matrix[rows, column]
            threshold = _placed(values, bins[column, rows] - place, group, weight[rows])
            splits.append((leaf, column, threshold))
            waiting += [(leaf, rows[values <= threshold]), (len(splits), rows[values > threshold])]
    return Cuts(tuple(splits)), FINDING + len(splits) * float(np.log(tries))


def halved(cuts: Cuts, matrix: Array, scores: int, label: Array, weight: Array) -> Cuts:
    """With the leaf where each action is thinnest cut in two, along that action's score.

    A random holdout reaches both halves, and rows that leaked past a blurred border only the
    nearer one. The overlap test can then tell them apart. The last `scores` columns are scores.
    """
    leaf, splits = cuts(matrix), dict[int, tuple[int, int, float]]()
    size, centred = np.bincount(leaf, weight), standardised(matrix[:, -scores:], weight)
    for action in np.unique(label):
        got = weight * (label == action)
        chance = np.bincount(leaf, got) / size
        thinnest = int(chance.argmin())
        if 0 < chance[thinnest] < _THIN * got.sum() / weight.sum():
            column = matrix.shape[1] - scores + int(np.abs(got @ centred).argmax())
            values, mass = matrix[leaf == thinnest, column].round(9), weight[leaf == thinnest]
            middle = np.quantile(values, 0.5, method="inverted_cdf", weights=mass)
            splits.setdefault(thinnest, (thinnest, column, float(middle) + 5e-10))
    return Cuts((*cuts.splits, *splits.values())[: MAX_LEAVES - 1])


def _best_cut(bins: Array, label: Array, weight: Array) -> tuple[float, int, int, Array]:
    """The greatest saving, its column, the last bin under it, and the groups that show it."""
    best = (-np.inf, 0, 0, label)
    for group in resolutions(label, weight, _GROUPS)[: len(_GROUPS)]:
        if (size := group.max() + 1) < 2:
            break
        counts = np.array([np.bincount(at * size + group, weight, BINS * size) for at in bins])
        counts = counts.reshape(len(bins), BINS, size)
        column, place = np.nonzero(counts.any(axis=2))
        saved = _saved(counts.cumsum(axis=1)[column, place], np.bincount(group, weight))
        if saved.max() > best[0]:
            best = (saved.max(), int(column[saved.argmax()]), int(place[saved.argmax()]), group)
    return best


def _saved(under: Array, total: Array) -> Array:
    """For each line of counts under a cut. Rounded, so that ties fall the same way in any units."""
    prior = np.full(len(total), 0.5)
    over = (total - under).clip(0)
    saved = (
        dirichlet_loss(total, prior) - dirichlet_loss(under, prior) - dirichlet_loss(over, prior)
    )
    return saved.round(4)


def _placed(values: Array, side: Array, group: Array, weight: Array) -> float:
    """The best threshold within the two bins that meet at a cut. `side` is 0 for the lower one."""
    near = np.flatnonzero((side >= 0) & (side <= side[side > 0].min()))
    distinct, place = np.unique(values[near].round(9), return_inverse=True)
    size, below = group.max() + 1, side < 0
    counts = np.bincount(place * size + group[near], weight[near], len(distinct) * size)
    under = counts.reshape(-1, size).cumsum(axis=0) + np.bincount(group[below], weight[below], size)
    tried = np.arange(0, len(distinct) - 1, len(distinct) // _NEAR + 1)
    last = tried[_saved(under[tried], np.bincount(group, weight)).argmax()]
    return float(distinct[last] + distinct[last + 1]) / 2
