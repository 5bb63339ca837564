"""Boosted trees on binned columns. Each is full to one depth, so a tree is three arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array
from revelation.propensities.cuts import BINS, binned, edges
from revelation.propensities.target import Target

_DEPTH, _MOST_TREES, _RATE = 4, 150, 0.3
#: Trees that may pass without a better held-out loss.
_PATIENCE = 10
#: The prior precision of a leaf's value.
_RIDGE = 3.0
#: The first columns are the most promising, and only this many are tried.
_COLUMNS = 24


@dataclass(frozen=True)
class Trees:
    #: Each of shape (trees, leaves − 1). Node i has the children 2i + 1 and 2i + 2.
    columns: Array
    thresholds: Array
    #: Shape (trees, outputs, leaves).
    values: Array

    def __call__(self, matrix: Array) -> Array:
        """Shape (outputs, rows)."""
        total = np.zeros((self.values.shape[1], len(matrix)))
        for *tree, values in zip(self.columns, self.thresholds, self.values, strict=True):
            total += values[:, _leaves(matrix, *tree)]
        return total

    def times(self, factor: float) -> Trees:
        return Trees(self.columns, self.thresholds, factor * self.values)


def boost(matrix: Array, known: Target, held_out: Array, unknown: Target) -> Trees:
    """Trees up to the least held-out loss."""
    thresholds = [edges(column, known.weight) for column in matrix.T[:_COLUMNS]]
    bins = binned(matrix[:, :_COLUMNS], thresholds)
    padded = np.array([np.append(at, [np.inf] * (BINS - len(at))) for at in thresholds])
    score, test = (np.zeros((known.outputs, len(rows))) for rows in (matrix, held_out))
    losses, trees = list[float](), list[tuple[Array, Array, Array]]()
    while len(trees) < _MOST_TREES and len(trees) - np.argmin([np.inf, *losses]) < _PATIENCE:
        asked, places, leaf, values = _tree(bins, *known.derivatives(score))
        trees.append((asked, padded[asked, places], values))
        score += values[:, leaf]
        test += values[:, _leaves(held_out, asked, padded[asked, places])]
        losses.append(unknown.loss(test))
    return Trees(*map(np.array, zip(*trees[: np.argmin(losses) + 1], strict=True)))


def _tree(bins: Array, gradient: Array, curvature: Array) -> tuple[Array, Array, Array, Array]:
    """Each node's column and bin, each row's leaf, and the leaves' Newton steps G/(H + ridge).

    Cuts are chosen for the output with the most left to learn.
    """
    steepest = ((gradient**2).sum(axis=1)).round(6).argmax()
    leaf, asked, places = np.zeros(bins.shape[1], np.intp), [], []
    for depth in range(_DEPTH):
        keys, size = bins + leaf * BINS, 2**depth * BINS
        pull, height = (
            np.array([np.bincount(key, term[steepest], size) for key in keys])
            .reshape(len(bins), -1, BINS)
            .cumsum(axis=2)
            for term in (gradient, curvature)
        )
        gain = pull**2 / (height + _RIDGE)
        gain += (pull[..., -1:] - pull) ** 2 / (height[..., -1:] - height + _RIDGE)
        gain = (gain / (gain.max() + 1e-300)).round(7).transpose(1, 0, 2)
        column, place = np.divmod(gain.reshape(2**depth, -1).argmax(axis=1), BINS)
        leaf = 2 * leaf + (bins[column[leaf], np.arange(len(leaf))] > place[leaf])
        asked += list(column)
        places += list(place)
    pull, height = (
        np.array([np.bincount(leaf, line, 2**_DEPTH) for line in term])
        for term in (gradient, curvature)
    )
    return np.array(asked), np.array(places), leaf, _RATE * pull / (height + _RIDGE)


def _leaves(matrix: Array, asked: Array, thresholds: Array) -> Array:
    rows = np.arange(len(matrix))
    node = np.zeros_like(rows)
    for _ in range(len(asked).bit_length()):
        node = 2 * node + 1 + (matrix[rows, asked[node]] > thresholds[node])
    return node - len(asked)
