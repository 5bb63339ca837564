"""Places where demand jumps with the features, which no smooth term can follow.

A split marks the customers on one side of a cut in a main column, or in each of two: a leaf of a
tree of depth two, as in RuleFit (Friedman and Popescu 2008). Splits are added one at a time, while
a score test finds one that a smooth logistic regression lacks. With Bonferroni's correction, a log
that such a regression describes gets any split with a probability under `_FALSE_ALARMS`.
"""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, expit

from revelation.arrays import Array
from revelation.inference.laplace import Prior, Quadratic, search

MOST_SPLITS, _FALSE_ALARMS = 6, 0.02
#: Cuts are tested between so many quantiles of each column, and then placed exactly.
_BINS = 32
#: The information, Σ D·(1 − D), under which a leaf's score is too far from Normal to test.
_LEAST_INFORMATION = 10
#: The logits over which the link may bend.
_BROAD = 4


class Split(NamedTuple):
    """The leaf where sides·column > sides·cuts in both columns, which may be the same one."""

    columns: tuple[int, ...]
    sides: tuple[float, ...]
    cuts: tuple[float, ...]
    #: The share of customers in the leaf, which centres its column.
    share: float = 0.0

    def __call__(self, matrix: Array) -> Array:
        return (self._within(matrix, 0) & self._within(matrix, 1)) - self.share

    def _within(self, matrix: Array, at: int) -> Array:
        return self.sides[at] * (matrix[:, self.columns[at]] - self.cuts[at]) > 0

    def sharpened(self, matrix: Array, score: Array, at: int) -> Split:
        """With one cut moved to where the leaf's total score is furthest from 0."""
        inside = self._within(matrix, 1 - at)
        values, place = np.unique(matrix[inside, self.columns[at]], return_inverse=True)
        if len(values) < 2 or np.isinf(self.cuts[at]):
            return self
        under = np.cumsum(np.bincount(place, score[inside]))
        leaf = under[-1] - under[:-1] if self.sides[at] > 0 else under[:-1]
        best = int(np.abs(leaf).argmax())
        cuts = list(self.cuts)
        cuts[at] = float(values[best : best + 2].mean())
        return self._replace(cuts=tuple(cuts))


def splits(main: Array, smooth: Array, outcome: Array, weight: Array) -> tuple[Split, ...]:
    """`smooth` holds the terms of the regression, and `outcome` lies in [0, 1]."""
    columns = main.shape[1]
    if not columns:
        return ()
    edges = [_edges(column) for column in main.T]
    bins = [np.searchsorted(cuts, column) for cuts, column in zip(edges, main.T, strict=True)]
    pairs = list(combinations_with_replacement(range(columns), 2))
    # Leaves of one cut and of two share the false alarms.
    cuts = _BINS * columns
    needed = chdtri(
        1, _FALSE_ALARMS / 2 / np.array([2 * cuts**2 if i < j else cuts for i, j in pairs])
    )
    found: list[Split] = []
    theta = _logistic(smooth, outcome, weight, np.zeros(smooth.shape[1]))[0]
    # Tukey's terms, or a link that is not logistic would pass for leaves in the corners.
    index = np.tanh(smooth @ theta / _BROAD)[:, None]
    smooth = np.hstack([smooth, _BROAD * index ** np.arange(2, 5), index * main])
    theta = np.pad(theta, (0, smooth.shape[1] - len(theta)))
    while len(found) < MOST_SPLITS:
        theta, covariance = _logistic(smooth, outcome, weight, theta)
        demand = expit(smooth @ theta)
        score, information = weight * (outcome - demand), weight * demand * (1 - demand)
        leaves = [_likeliest(pair, edges, bins, score, information) for pair in pairs]
        marks = np.column_stack([leaf(main) for leaf in leaves])
        excess = _chi_squared(marks, smooth, score, information, covariance) / needed
        if excess.max() < 1:
            break
        best = leaves[excess.argmax()].sharpened(main, score, 0).sharpened(main, score, 1)
        mark = best(main)[:, None]
        found.append(best._replace(share=float(np.average(mark[:, 0], weights=weight))))
        smooth, theta = np.hstack([smooth, mark]), np.append(theta, 0.0)
    return tuple(found)


def _edges(column: Array) -> Array:
    """Cuts that lie between values, so that rounding moves no customer across one."""
    values, counts = np.unique(column, return_counts=True)
    at = np.searchsorted(np.cumsum(counts), np.arange(1, _BINS) * len(column) / _BINS)
    at = np.unique(np.minimum(at, len(values) - 2))
    return (values[at] + values[at + 1]) / 2


def _likeliest(
    pair: tuple[int, ...], edges: list[Array], bins: list[Array], score: Array, information: Array
) -> Split:
    """The leaf of these columns with the greatest (Σ score)² / Σ information."""
    first, second = pair
    shape = len(edges[first]) + 1, len(edges[second]) + 1
    cell = bins[first] * shape[1] + bins[second]
    sums = np.array([np.bincount(cell, x, shape[0] * shape[1]) for x in (score, information)])
    best, most = Split(pair, (1, 1), (-np.inf, -np.inf)), 0.0
    for sides in ((1, 1), (1, -1), (-1, 1), (-1, -1))[: 1 if first == second else 4]:
        inward = sums.reshape(2, *shape)[:, :: -sides[0], :: -sides[1]]
        total, size = inward.cumsum(axis=1).cumsum(axis=2)[:, :-1, :-1]
        gain = total**2 / np.maximum(size * (1 - size / information.sum()), _LEAST_INFORMATION)
        if gain.max() > most:
            at, most = np.unravel_index(gain.argmax(), gain.shape), gain.max()
            cuts = [edges[j][::-side][i] for j, side, i in zip(pair, sides, at, strict=True)]
            best = Split(pair, sides, (max(cuts), -np.inf) if first == second else tuple(cuts))
    return best


def _chi_squared(
    marks: Array, smooth: Array, score: Array, information: Array, covariance: Array
) -> Array:
    """Rao's statistic for each column z: (zᵀs)² / (zᵀWz − zᵀWX·Σ·XᵀWz)."""
    overlap = (marks.T * information) @ smooth
    variance = information @ marks**2 - ((overlap @ covariance) * overlap).sum(axis=1)
    enough = information @ marks >= _LEAST_INFORMATION
    return enough * (score @ marks) ** 2 / np.maximum(variance, 1.0)


def _logistic(terms: Array, outcome: Array, weight: Array, theta: Array) -> tuple[Array, Array]:
    """The mode and covariance under standard Normal priors."""

    def expand(theta: Array) -> Quadratic:
        logit = terms @ theta
        demand = expit(logit)
        root = terms * np.sqrt(weight * demand * (1 - demand))[:, None]
        value = weight @ (outcome * logit - np.logaddexp(0, logit))
        return Quadratic(value, (weight * (outcome - demand)) @ terms, root.T @ root)

    mode = search(expand, theta, Prior(np.zeros(len(theta)), np.ones(len(theta)), ()))
    return mode.theta, mode.covariance
