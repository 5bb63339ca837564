"""One fit of the action on the features: screened terms by Fisher scoring, then boosted trees."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from revelation.arrays import Array
from revelation.propensities import boosting, terms
from revelation.propensities.evidence import FINDING

#: Shares of rows that ignore the scores, as a holdout does. Without them those rows would flatten
#: the fit everywhere. The least keeps one miss from costing an unbounded loss.
_LAPSES = np.array([0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6])
#: The prior precision of a standardised term: an sd of 5 logits, so that a rule can be steep.
_RIDGE = 1 / 25
#: Rounds of screening, and steps of Fisher scoring after each.
_ROUNDS, _STEPS = 4, 8


@dataclass(frozen=True)
class Target:
    """What is predicted: one of a few actions, or else an amount by least squares.

    p(a | x) = (1 − λ)·softmax(f(x))ₐ + λ/K, where two actions need only one score.
    """

    values: Array
    weight: Array
    #: K, or 0 for an amount.
    actions: int
    lapse: float = float(_LAPSES[0])

    @property
    def outputs(self) -> int:
        return self.actions if self.actions > 2 else 1

    def take(self, rows: Array) -> Target:
        return replace(self, values=self.values[rows], weight=self.weight[rows])

    def chances(self, score: Array) -> Array:
        return _chances(score, self.lapse)

    def losses(self, score: Array) -> Array:
        if not self.actions:
            return (self.values - score[0]) ** 2 / 2
        return -np.log(self.chances(score)[self.values, np.arange(len(self.values))])

    def loss(self, score: Array) -> float:
        return float(self.weight @ self.losses(score))

    def derivatives(self, score: Array) -> tuple[Array, Array]:
        """The likelihood's gradient and its expected curvature, each times the row's weight."""
        if not self.actions:
            return self.weight * (self.values - score), self.weight * np.ones_like(score)
        chance, floor = self.chances(score), self.lapse / self.actions
        share = (chance - floor) / (1 - self.lapse)
        taken = np.arange(self.actions)[:, None] == self.values
        followed = 1 - floor / (chance * taken).sum(axis=0)
        gradient = followed * (taken - share)
        curvature = ((chance - floor) * (1 - share)) ** 2 / (chance * (1 - chance))
        # All the scores step at once, which would overshoot by this factor (Friedman 2001).
        curvature *= self.actions / (self.actions - 1) if self.actions > 2 else 1
        return self.weight * gradient[-self.outputs :], self.weight * curvature[-self.outputs :]

    def with_best_lapse(self, score: Array) -> Target:
        if not self.actions:
            return self
        share = np.exp(-replace(self, lapse=1e-300).losses(score))
        chance = (1 - _LAPSES[:, None]) * share + _LAPSES[:, None] / self.actions
        return replace(self, lapse=float(_LAPSES[(np.log(chance) @ self.weight).argmax()]))

    def noise(self, score: Array) -> float:
        """What the gradient's variance is, over its curvature."""
        return 1.0 if self.actions else 2 * self.loss(score) / self.weight.sum() + 1e-12


@dataclass(frozen=True)
class Regression:
    """f(x) = slopes · terms(x) + trees(x, that sum)."""

    terms: terms.Terms
    #: Shape (outputs, terms).
    slopes: Array
    #: λ, or 0 for an amount.
    lapse: float
    trees: boosting.Trees

    def __call__(self, matrix: Array) -> Array:
        """Shape (outputs, rows)."""
        columns = self.columns(matrix)
        return columns[: len(self.slopes)] + self.trees(columns)

    def columns(self, matrix: Array) -> Array:
        """What the trees see: the scores that they start from, then the features."""
        line = self.slopes @ self.terms(matrix)
        if self.lapse:
            logs = np.log(_chances(line, self.lapse))
            line = logs if len(line) > 1 else logs[1:] - logs[:1]
        return np.vstack([line, matrix.T])


def regress(matrix: Array, target: Target, training: Array, held_out: Array) -> Regression:
    """The fit to the training rows. The held-out ones decide only when boosting stops."""
    x, known = np.asfortranarray(matrix[training]), target.take(training)
    shapes, chosen = terms.Shapes.learn(x, known.weight), terms.Terms.linear(x.shape[1])
    slopes = np.zeros((known.outputs, 0))
    for rounds in range(_ROUNDS + 1):
        design = chosen(x)
        slopes = np.pad(slopes, [(0, 0), (0, len(chosen) - slopes.shape[1])])
        slopes, known = _scored(design, slopes, known)
        if rounds:
            chosen = chosen.shifted(x, slopes, *known.derivatives(slopes @ design))
            design = chosen(x)
        if rounds < _ROUNDS:
            score = slopes @ design
            chosen = shapes.extended(chosen, design, *known.derivatives(score), known.noise(score))
        if len(chosen) == len(design):
            break
    line = Regression(chosen, slopes, known.lapse * bool(known.actions), boosting.Trees.none(len(slopes)))
    # The trees allow no lapses, so that they go after the rows that the terms gave up on.
    known, unknown = target.take(training), target.take(held_out)
    tested = line.columns(np.asfortranarray(matrix[held_out]))
    needed = FINDING * unknown.noise(tested[: len(slopes)])
    return replace(line, trees=boosting.boost(known, line.columns(x), unknown, tested, needed))


def _chances(score: Array, lapse: float) -> Array:
    """Shape (actions, rows), from scores of shape (outputs, rows)."""
    if len(score) == 1:
        second = expit(score)
        share = np.vstack([1 - second, second])
    else:
        share = softmax(score, axis=0)
    return (1 - lapse) * share + lapse / len(share)


def _scored(design: Array, slopes: Array, target: Target) -> tuple[Array, Target]:
    """Fisher scoring, with each step halved until the penalised loss falls."""
    ridge = _RIDGE if target.actions else 1e-6

    def penalised(at: Array) -> float:
        return target.loss(at @ design) + ridge * (at**2).sum() / 2

    for _ in range(_STEPS if target.actions else 1):
        gradient, curvature = target.derivatives(slopes @ design)
        grams = np.array([(design * line) @ design.T for line in curvature])
        pull = gradient @ design.T - ridge * slopes
        step = np.linalg.solve(grams + ridge * np.eye(len(design)), pull[..., None])[..., 0]
        before = penalised(slopes)
        steps = (step / 2**halvings for halvings in range(5))
        step = next((size for size in steps if penalised(slopes + size) < before), 0 * step)
        slopes = slopes + step
        target = target.with_best_lapse(slopes @ design)
        if before - penalised(slopes) < 0.5:  # Under half a nat, which no test could notice.
            break
    return slopes, target
