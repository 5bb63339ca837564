"""Reward models q(x, a) for a general log. None predicts a row from that row's own reward.

Each gives `logged`, its prediction for each revealed reward, and `expected(rule)`, which is
Σₐ rule(a|x)·q(x, a) for each row, over the actions that the log knows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.crossfit import Folds, fitted
from revelation.logs.bandit_actions import Chosen, Rule
from revelation.logs.bandit_log import BanditLog

MAX_TRAINING_ROWS = 200_000
#: With more actions than this, a regressor sees an action's mean reward in place of indicators.
MAX_INDICATED = 100
#: The ridge penalty on an action's own coefficients, in rows' worth of evidence.
_PENALTY = 20.0


def expectation(rule: Rule, rows: Array, size: int, predict: Any) -> Array:
    """Σₐ rule(a|x)·predict(rows, a), one action at a time."""
    if isinstance(rule, Chosen):
        action = rule.action[rows]
        return predict(rows, np.minimum(action, size - 1)) * (action < size)
    total = np.zeros(len(rows))
    for code in np.flatnonzero(rule.peaks()[:size]):
        action = np.full(len(rows), code)
        total += rule.at(rows, action) * predict(rows, action)
    return total


class ActionMeans:
    """With no features: each action's mean reward, leaving out the customer in question."""

    def __init__(self, log: BanditLog) -> None:
        count = log.per_reward(log.count)
        total = np.bincount(log.action, count * log.reward, len(log.times))
        overall = total.sum() / log.times.sum()
        self.log, self.means = log, (total + overall) / (log.times + 1)
        self.means[-1] = 0.0
        self.logged = (total + overall)[log.action]
        self.logged -= log.reward
        self.logged /= np.maximum(log.times, 1)[log.action]

    def expected(self, rule: Rule) -> Array:
        log = self.log
        left_out = (-self.means)[log.action]
        left_out += self.logged
        left_out *= log.chance(rule)
        found = log.per_row(left_out)
        found += rule.average(self.means)
        return found


@dataclass(frozen=True)
class Predictions:
    """The user's own, of shape (rows, actions)."""

    log: BanditLog
    table: Array

    @property
    def logged(self) -> Array:
        return self.table[self.log.row, self.log.action]

    def expected(self, rule: Rule) -> Array:
        rows = np.arange(len(self.log))
        return expectation(rule, rows, len(self.log.actions), lambda i, a: self.table[i, a])


class CrossFitted:
    """A model for each fold, fitted to the others. By default it is `_Ridge`."""

    def __init__(
        self, log: BanditLog, matrix: Array, folds: Folds, regressor: Any, seed: int
    ) -> None:
        self.log, self.parts = log, []
        regressor = _named(regressor) if isinstance(regressor, str) else regressor
        for fold, rows, share in folds:
            training, count = folds.sample(MAX_TRAINING_ROWS, without=fold)
            weight = np.bincount(training, count, len(log))[log.row]
            at = np.flatnonzero(weight)
            data = log.row[at], log.action[at], log.reward[at], weight[at]
            simple = regressor is None or not len(at)
            model = (
                _Ridge(log, matrix, *data) if simple else _Any(log, matrix, *data, regressor, seed)
            )
            self.parts.append((rows, share, model))

    @cached_property
    def logged(self) -> Array:
        log, found = self.log, np.zeros(len(self.log.row))
        for rows, share, model in self.parts:
            shares = np.bincount(rows, share, len(log))[log.row]
            if len(at := np.flatnonzero(shares)):
                found[at] += shares[at] * model.predict(log.row[at], log.action[at])
        return found

    def expected(self, rule: Rule) -> Array:
        found = np.zeros(len(self.log))
        for rows, share, model in self.parts:
            found[rows] += share * model.expected(rule, rows)
        return found


class _Ridge:
    """A linear model of all rewards, and for each action a ridge regression of what is left."""

    def __init__(
        self, log: BanditLog, matrix: Array, row: Array, action: Array, reward: Array, weight: Array
    ) -> None:
        self.matrix = matrix
        mean = np.average(reward, weights=weight) if len(row) else np.mean(log.reward_range)
        design, penalty = (
            np.column_stack([np.ones(len(row)), matrix[row]]),
            np.eye(matrix.shape[1] + 1),
        )

        def solve(at: Any, target: Array) -> Array:
            weighted = design[at].T * weight[at]
            return np.linalg.solve(
                weighted @ design[at] + _PENALTY * penalty, weighted @ target[at]
            )

        shared = solve(slice(None), reward - mean) + mean * penalty[0]
        residual, order = reward - design @ shared, np.argsort(action, kind="stable")
        starts = np.searchsorted(action[order], np.arange(1, len(log.actions)))
        own = [shared + solve(at, residual) for at in np.split(order, starts)]
        self.coefficients = np.array([*own, 0 * shared])

    def predict(self, rows: Array, action: Array) -> Array:
        return self._apply(rows, self.coefficients[action])

    def expected(self, rule: Rule, rows: Array) -> Array:
        if isinstance(rule, Chosen):
            return self.predict(rows, rule.action[rows])
        lines, place = np.unique(rule.lines(rows), return_inverse=True)
        return self._apply(rows, (rule.shares[lines] @ self.coefficients)[place])

    def _apply(self, rows: Array, coefficients: Array) -> Array:
        return coefficients[:, 0] + np.einsum("ij,ij->i", self.matrix[rows], coefficients[:, 1:])


class _Any:
    """A scikit-learn model of the reward, given the features and the action."""

    def __init__(
        self,
        log: BanditLog,
        matrix: Array,
        row: Array,
        action: Array,
        reward: Array,
        weight: Array,
        regressor: Any,
        seed: int,
    ) -> None:
        self.matrix, self.size = matrix, len(log.actions)
        if self.size <= MAX_INDICATED:
            self.codes = np.eye(self.size)
        else:
            total, times = (np.bincount(action, w, self.size) for w in (weight * reward, weight))
            self.codes = ((total + total.sum() / times.sum()) / (times + 1))[:, None]
        self.model = fitted(regressor, self._design(row, action), reward, weight, seed)

    def predict(self, rows: Array, action: Array) -> Array:
        design = self._design(rows, action)
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(design) @ self.model.classes_
        return np.ravel(self.model.predict(design))

    def expected(self, rule: Rule, rows: Array) -> Array:
        return expectation(rule, rows, self.size, self.predict)

    def _design(self, rows: Array, action: Array) -> Array:
        return np.column_stack([self.matrix[rows], self.codes[action]])


def _named(name: str) -> Any:
    if name == "ridge":
        return None
    from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

    known = {
        "boosting": HistGradientBoostingRegressor(max_leaf_nodes=15),
        "forest": RandomForestRegressor(50, min_samples_leaf=10, max_features=0.5),
    }
    if name not in known:
        raise InputError(
            f"regressor is ridge, boosting, forest or a scikit-learn estimator, not {name!r}."
        )
    return known[name]


RewardModel = ActionMeans | Predictions | CrossFitted
