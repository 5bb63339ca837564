"""The two direct reductions: to regression, and to multiclass classification."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

from revelation.arrays import Array
from revelation.decisions.learners.base import Decide, Examples, Learner, always
from revelation.errors import InputError
from revelation.logs.folds import fitted


class ArgmaxRegression(Learner):
    """Fit a regressor for each action, and take the action of the greatest prediction.

    With `target="weighted"`, each regresses r(a)·1[a ∈ 𝒜]/p(a ∈ 𝒜|x) over all rows. With
    "reward", it regresses r(a) over the rows that reveal it. Both have the action's expected
    reward as their mean, and the second is less noisy.
    """

    def __init__(self, regressor: Any = None, target: str = "weighted", seed: int = 0) -> None:
        self.regressor, self.target, self.seed = regressor, target, seed

    def _learn(self, examples: Examples) -> Decide:
        if self.target not in ("weighted", "reward"):
            raise InputError(f"target is 'weighted' or 'reward', not {self.target!r}.")
        regressor, models = Ridge() if self.regressor is None else self.regressor, {}
        for action in np.unique(examples.action):
            at = examples.action == action
            rows, target = examples.row[at], examples.reward[at]
            if self.target == "weighted":
                weighted = np.bincount(rows, target / examples.propensity[at], len(examples.count))
                rows = np.flatnonzero(examples.count)
                target = weighted[rows]
            matrix, count = examples.matrix[rows], examples.count[rows]
            models[action] = fitted(regressor, matrix, target, count, self.seed)
        return partial(_argmax, models)


class ImportanceWeighted(Learner):
    """Each revealed reward is an example of its action's class, with weight r(a)/p(a ∈ 𝒜|x)."""

    def __init__(self, classifier: Any = None, seed: int = 0) -> None:
        self.classifier, self.seed = classifier, seed

    def _learn(self, examples: Examples) -> Decide:
        at = np.flatnonzero(examples.reward)
        if not len(at):
            return partial(always, examples.action[0])
        rows, weight = examples.row[at], examples.reward[at] / examples.propensity[at]
        data = examples.matrix[rows], examples.action[at], weight, examples.count[rows]
        return self._classify(self.classifier, *data).predict


def _argmax(models: dict[int, Any], matrix: Array) -> Array:
    best, chosen = np.full(len(matrix), -np.inf), np.zeros(len(matrix), np.intp)
    for action, model in models.items():
        predicted = np.ravel(model.predict(matrix))
        chosen[predicted > best] = action
        best = np.maximum(best, predicted)
    return chosen
