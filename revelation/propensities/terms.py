"""Lines, bends, steps and products of the features, let in one at a time by a score test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from revelation.arrays import Array
from revelation.propensities.evidence import ERROR_RATE

LINE, STEP, BEND = range(3)
#: The most columns that act linearly, and the most that may step or multiply, or bend.
_LINES, _FACTORS, _BENT = 96, 48, 24
#: Quantiles at which a column may bend.
_KNOTS = np.array([0.08, 0.22, 0.36, 0.5, 0.64, 0.78, 0.92])
#: Candidates that are tested given the terms so far, and the most that enter in one round.
_SHORTLIST, _ENTERING = 48, 24


#: The constant.
_ONE = (-1.0, LINE, 0.0)


@dataclass(frozen=True)
class Terms:
    """Each term is a product of three shapes, and a shape is (column, kind, knot)."""

    #: Shape (terms, 3, 3). A term's constant shapes come last.
    factors: Array

    def __len__(self) -> int:
        return len(self.factors)

    @classmethod
    def of(cls, shapes: Sequence[tuple[float, float, float]]) -> Terms:
        return cls(np.array([(shape, _ONE, _ONE) for shape in shapes]).reshape(-1, 3, 3))

    @classmethod
    def linear(cls, columns: int) -> Terms:
        return cls.of([_ONE, *((at, LINE, 0.0) for at in range(columns))])

    def __call__(self, matrix: Array) -> Array:
        """Shape (terms, rows)."""
        values = np.ones((len(self), len(matrix)))
        for line, term in zip(values, self.factors, strict=True):
            for column, kind, knot in term[term[:, 0] >= 0]:
                x = matrix[:, int(column)] - knot
                line *= x if kind == LINE else np.sign(x) if kind == STEP else x.clip(0)
        return values

    def shifted(self, matrix: Array, slopes: Array, gradient: Array, curvature: Array) -> Terms:
        """With each step moved to where the loss is least, to second order.

        Moving a step past a row changes its score by δ = −2·slope·term, and its log likelihood by
        g·δ − h·δ²/2.
        """
        factors = self.factors.copy()
        for term, place in zip(*np.nonzero(factors[:, :, 1] == STEP), strict=True):
            column, _, knot = factors[term, place]
            change = -2 * np.outer(slopes[:, term], Terms(factors[[term]])(matrix))
            gain = (gradient * change - curvature * change**2 / 2).sum(axis=0)
            values, rank = np.unique(matrix[:, int(column)].round(9), return_inverse=True)
            knots = (values[1:] + values[:-1]) / 2
            passed = np.cumsum(np.bincount(rank, gain))[:-1]
            now = passed[np.searchsorted(knots, knot - 1e-9).clip(max=len(knots) - 1)]
            saved = (np.sign(knots - knot) * (passed - now)).round(6)
            factors[term, place, 2] = knots[saved.argmax()] if saved.max() > 0 else knot
        return Terms(factors)


@dataclass(frozen=True)
class Shapes:
    """The shapes that terms can be made of, on some rows."""

    matrix: Array
    #: The constant, then lines and steps; and their values.
    factors: Terms
    values: Array
    bends: Terms

    @classmethod
    def learn(cls, matrix: Array, weight: Array) -> Shapes:
        """Columns come in order of promise, since only the first few get every shape."""
        factors, bends = [_ONE], []
        for at, column in enumerate(matrix.T[:_FACTORS]):
            values, place = np.unique(column.round(9), return_inverse=True)
            factors.append((at, LINE, 0.0))
            if len(values) > 2:
                share = np.cumsum(np.bincount(place, weight)) / weight.sum()
                last = np.searchsorted(share, _KNOTS - 1e-9).clip(max=len(values) - 2)
                knots = (values[last] + values[last + 1]) / 2
                factors.append((at, STEP, knots[len(knots) // 2]))
                bends += [(at, BEND, knot) for knot in np.unique(knots) if at < _BENT]
        terms = Terms.of(factors)
        return cls(matrix, terms, terms(matrix), Terms.of(bends))

    def statistics(self, parents: Array, gradient: Array, height: Array) -> Array:
        """(Σ g·z)² / Σ h·z², summed over the outputs, for z each parent times each factor."""
        variance = (parents**2 * height) @ (self.values**2).T
        return sum(((parents * g) @ self.values.T) ** 2 for g in gradient) / (variance + 1e-9)

    def extended(
        self, terms: Terms, design: Array, gradient: Array, curvature: Array, noise: float
    ) -> Terms:
        """Forward selection. A term enters if noise would give one as good less than once."""
        height = curvature.mean(axis=0)
        pairs = np.triu(self.statistics(self.values, gradient, height))
        # Bends and products that are in already can take one more factor.
        grown = (terms.factors[:, 2, 0] < 0) & (
            (terms.factors[:, 1, 0] >= 0) | (terms.factors[:, 0, 1] == BEND)
        )
        statistic = np.vstack([pairs, self.statistics(design[grown], gradient, height)])
        parents = np.concatenate([self.factors.factors, terms.factors[grown]])
        best = np.argsort(-statistic.ravel().round(2), kind="stable")[:_SHORTLIST]
        parent, factor = np.divmod(best, len(self.factors))
        products = np.concatenate([self.factors.factors[factor, :1], parents[parent, :2]], axis=1)
        order = np.argsort(products[:, :, 0] < 0, axis=1, kind="stable")
        products = np.take_along_axis(products, order[..., None], axis=1)
        offered = np.concatenate([products, self.bends.factors])
        tries = np.count_nonzero(statistic) + len(self.bends)
        values = Terms(offered)(self.matrix)
        known = np.linalg.solve(
            (design * height) @ design.T + 1e-6 * np.eye(len(design)), (design * height) @ values.T
        )
        floor = 1e-6 * (values**2 @ height) + 1e-9
        values -= known.T @ design
        gram, pull, entered = (values * height) @ values.T, gradient @ values.T, []
        for _ in range(_ENTERING):
            variance = gram.diagonal()
            gain = (
                np.where(variance > floor, (pull**2).sum(axis=0) / variance.clip(1e-9), 0) / noise
            )
            at = int(gain.round(4).argmax())
            if chdtrc(len(gradient), gain[at]) * (tries + 1) >= 1:
                break
            entered.append(at)
            part = gram[at] / gram[at, at]
            pull, gram = pull - np.outer(pull[:, at], part), gram - np.outer(gram[at], part)
        return Terms(np.concatenate([terms.factors, offered[entered]]))


def screen(matrix: Array, residual: Array, weight: Array) -> Array | None:
    """The columns in order of promise; or None if neither the lines together, nor any one step or
    product, predicts the residuals at level α. `residual` has shape (outputs, rows)."""
    residual = residual / np.sqrt(residual**2 @ weight / weight.sum() + 1e-300)[:, None]
    gradient, outputs = weight * residual, len(residual)
    centred = matrix - weight @ matrix / weight.sum()
    pull = gradient @ centred
    gram = (centred.T * weight) @ centred
    promise = (pull**2).sum(axis=0) / (gram.diagonal() + 1e-9)
    together = (pull.T * np.linalg.solve(gram + np.eye(len(gram)), pull.T)).sum()
    order = np.argsort(-promise.round(4), kind="stable")
    shapes = Shapes.learn(matrix[:, order], weight)
    statistic = shapes.statistics(shapes.values, gradient, weight)
    any_product = chdtrc(outputs, statistic.max()) * statistic.size / 2
    if min(chdtrc(outputs * len(gram), together), any_product) > ERROR_RATE / 2:
        return None
    np.maximum.at(
        promise, order[shapes.factors.factors[1:, 0, 0].astype(int)], statistic[1:].max(axis=1)
    )
    return np.argsort(-promise.round(2), kind="stable")[:_LINES]
