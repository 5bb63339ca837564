"""The likelihood of the logged actions given scores, which every learner here climbs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from revelation.arrays import Array

#: Shares of rows that ignore the scores, as a holdout does. Without them those rows would flatten
#: the fit everywhere. The least keeps one miss from costing an unbounded loss.
_LAPSES = np.array([0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6])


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
        """Shape (actions, rows), from scores of shape (outputs, rows)."""
        share = expit(np.vstack([-score, score])) if len(score) == 1 else softmax(score, axis=0)
        return (1 - self.lapse) * share + self.lapse / self.actions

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
