"""The user's own model of the action, cross-fitted in place of ours."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from revelation.logs.actions import Probabilities
from revelation.logs.folds import Folds, fitted
from revelation.logs.rewards import Rewards

_MOST_ROWS = 20_000


@dataclass(frozen=True)
class CrossFitted:
    folds: Folds
    actions: int
    #: For each fold, the fit to the others; None where they are empty.
    models: list[Any]

    @classmethod
    def of(cls, folds: Folds, actions: int, classifier: Any) -> CrossFitted:
        return cls(folds, actions, [_fit(folds, fold, classifier) for fold in range(len(folds))])

    def __call__(self, batch: Rewards) -> Probabilities:
        matrix = self.folds.encoding.matrix(batch.features, len(batch))
        shares = np.zeros((len(batch), self.actions + 1))
        for fold, rows, share in self.folds.held_out(batch):
            if (model := self.models[fold]) is not None:
                predicted = model.predict_proba(matrix[rows])
                shares[np.ix_(rows, model.classes_)] += share[:, None] * predicted
        return Probabilities(shares, np.arange(len(batch)))


def _fit(folds: Folds, fold: int, classifier: Any) -> Any:
    rows = folds.training(fold)
    if not len(at := np.flatnonzero(rows.count)):
        return None
    at = at[np.linspace(0, len(at) - 1, min(len(at), _MOST_ROWS)).astype(int)]
    matrix = folds.encoding.matrix(rows.features[at], len(at))
    # A count table has few rows a class, of which scikit-learn warns.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return fitted(classifier, matrix, rows.action[at], rows.count[at], folds.seed)
