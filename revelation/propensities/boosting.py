"""Boosted trees in which each level asks one question of every row, so a tree is three arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array
from revelation.propensities.cuts import BINS, binned, edges
from revelation.propensities.target import Target

_DEPTH, _MOST_TREES, _RATE = 4, 60, 0.3
#: Trees that may pass without a better held-out loss.
_PATIENCE = 4
#: The prior precision of a leaf's value.
_RIDGE = 3.0
#: The first columns are the most promising, and only this many are tried.
_COLUMNS = 24


@dataclass(frozen=True)
class Trees:
    #: Each of shape (trees, depth).
    columns: Array
    thresholds: Array
    #: Shape (trees, outputs, leaves).
    values: Array

    def __call__(self, columns: Array) -> Array:
        """From shape (columns, rows) to shape (outputs, rows)."""
        total = np.zeros((self.values.shape[1], columns.shape[1]))
        for asked, thresholds, values in zip(
            self.columns, self.thresholds, self.values, strict=True
        ):
            total += values[:, _leaves(columns, asked, thresholds)]
        return total


def boost(
    known: Target, columns: Array, unknown: Target, held_out: Array, needed: float
) -> Trees | None:
    """Trees up to the least held-out loss; none unless they lower it by `needed`.

    The first of the columns are the scores so far, one for each output.
    """
    outputs = known.outputs
    thresholds = [edges(column, known.weight) for column in columns[: outputs + _COLUMNS]]
    bins = binned(columns[: len(thresholds)].T, thresholds)
    score, test = columns[:outputs].copy(), held_out[:outputs].copy()
    losses, trees = [unknown.loss(test)], list[tuple[Array, list[float], Array]]()
    while len(trees) < _MOST_TREES and len(trees) - np.argmin(losses) < _PATIENCE:
        asked, places, leaf, values = _tree(bins, *known.derivatives(score))
        cuts = [np.append(thresholds[j], np.inf)[at] for j, at in zip(asked, places, strict=True)]
        trees.append((asked, cuts, values))
        score += values[:, leaf]
        test += values[:, _leaves(held_out, asked, cuts)]
        losses.append(unknown.loss(test))
    if min(losses) > losses[0] - needed:
        return None
    return Trees(*map(np.array, zip(*trees[: np.argmin(losses)], strict=True)))


def _tree(bins: Array, gradient: Array, curvature: Array) -> tuple[Array, Array, Array, Array]:
    """Each level's column and bin, each row's leaf, and the leaves' Newton steps G/(H + ridge).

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
        gain = gain.sum(axis=1)
        column, place = divmod(int((gain / (gain.max() + 1e-300)).round(7).argmax()), BINS)
        leaf += (bins[column] > place) << depth
        asked.append(column)
        places.append(place)
    pull, height = (
        np.array([np.bincount(leaf, line, 2**_DEPTH) for line in term])
        for term in (gradient, curvature)
    )
    return np.array(asked), np.array(places), leaf, _RATE * pull / (height + _RIDGE)


def _leaves(columns: Array, asked: Array, thresholds: Array | list[float]) -> Array:
    return (1 << np.arange(len(asked))) @ (columns[asked] > np.array(thresholds)[:, None])
