"""Reward models q(x, a) for a general log. None predicts a row from that row's own reward.

Each has `at(batch)`, which gives the `Means` of those rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.actions import Chosen, Rule
from revelation.logs.folds import Folds, fitted
from revelation.logs.rewards import Rewards, Tally

#: With more actions than this, a regressor sees an action's mean reward in place of indicators.
MAX_INDICATED = 100
#: The ridge penalty on an action's own coefficients, in rows' worth of evidence.
_PENALTY = 20.0


@dataclass(eq=False)
class ActionMeans:
    """With no features: each action's mean reward, leaving out the customer in question."""

    tally: Tally
    batch: Rewards
    informed: bool = False

    @cached_property
    def _totals(self) -> Array:
        """With one more reward for each action, at the mean of all."""
        return self.tally.reward + self.tally.reward.sum() / self.tally.times.sum()

    @cached_property
    def logged(self) -> Array:
        action = self.batch.action
        return (self._totals[action] - self.batch.reward) / np.maximum(self.tally.times, 1)[action]

    def expected(self, rule: Rule) -> Array:
        batch, means = self.batch, self._totals / (self.tally.times + 1)
        means[-1] = 0.0
        left_out = (self.logged - means[batch.action]) * batch.probability(rule)
        return batch.per_row(left_out) + rule.average(means)


class Regression(Protocol):
    def predict(self, matrix: Array, action: Array) -> Array: ...

    def expected(self, matrix: Array, rule: Rule) -> Array: ...


@dataclass(eq=False)
class HeldOut:
    """Each row's prediction from the models that did not see it."""

    tally: Tally
    batch: Rewards
    matrix: Array
    #: Each model, the rows that it serves, and its share of each.
    models: list[tuple[Regression, Array, Array]]
    informed: bool

    @cached_property
    def logged(self) -> Array:
        batch, predicted = self.batch, np.zeros(len(self.batch.action))
        owner = np.arange(len(batch))[batch.owner]
        for model, rows, share in self.models:
            shares = np.bincount(rows, share, len(batch))[owner]
            if len(at := np.flatnonzero(shares)):
                predicted[at] += shares[at] * model.predict(
                    self.matrix[owner[at]], batch.action[at]
                )
        return predicted

    def expected(self, rule: Rule) -> Array:
        predicted = np.zeros(len(self.batch))
        for model, rows, share in self.models:
            predicted[rows] += share * model.expected(self.matrix[rows], rule.take(rows))
        return predicted


class CrossFitted:
    """A model for each fold, fitted to the others. By default it is `_Ridge`."""

    def __init__(self, tally: Tally, folds: Folds, regressor: Any) -> None:
        self.tally, self.folds, self.models = tally, folds, list[Regression]()
        regressor = _named(regressor) if isinstance(regressor, str) else regressor
        sample, size = folds.sample.rows, len(tally.times) - 1
        matrix = folds.encoding.matrix(sample.features, len(sample))[sample.owner]
        for fold in range(len(folds)):
            weight = folds.training(fold).count[sample.owner]
            at = np.flatnonzero(weight)
            data = size, matrix[at], sample.action[at], sample.reward[at], weight[at]
            if regressor is None or not len(at):
                self.models.append(_Ridge(*data))
            else:
                self.models.append(_Learned(*data, regressor, folds.seed))

    def at(self, batch: Rewards) -> HeldOut:
        matrix = self.folds.encoding.matrix(batch.features, len(batch))
        models = [(self.models[k], rows, share) for k, rows, share in self.folds.held_out(batch)]
        return HeldOut(self.tally, batch, matrix, models, batch.features.width > 0)


@dataclass(frozen=True)
class Featureless:
    tally: Tally

    def at(self, batch: Rewards) -> ActionMeans:
        return ActionMeans(self.tally, batch)


@dataclass(frozen=True)
class Given:
    """The user's own `predictions`."""

    tally: Tally

    def at(self, batch: Rewards) -> HeldOut:
        assert batch.predictions is not None
        everyone = _Table(), np.arange(len(batch)), np.ones(len(batch))
        return HeldOut(self.tally, batch, batch.predictions, [everyone], informed=True)


class _ByAction:
    """Σₐ rule(a|x)·predict(x, a), one action at a time."""

    def predict(self, matrix: Array, action: Array) -> Array:
        raise NotImplementedError

    def expected(self, matrix: Array, rule: Rule) -> Array:
        if isinstance(rule, Chosen):
            known = rule.action < rule.size
            return self.predict(matrix, rule.action * known) * known
        total = np.zeros(len(matrix))
        for code in np.flatnonzero(rule.peaks()[:-1]):
            action = np.full(len(matrix), code)
            total += rule.at(slice(None), action) * self.predict(matrix, action)
        return total


class _Table(_ByAction):
    def predict(self, matrix: Array, action: Array) -> Array:
        return matrix[np.arange(len(matrix)), action]


class _Learned(_ByAction):
    """A scikit-learn model of the reward, given the features and the action."""

    def __init__(
        self,
        size: int,
        matrix: Array,
        action: Array,
        reward: Array,
        weight: Array,
        regressor: Any,
        seed: int,
    ) -> None:
        if size <= MAX_INDICATED:
            self.codes = np.eye(size)
        else:
            total, times = (np.bincount(action, w, size) for w in (weight * reward, weight))
            self.codes = ((total + total.sum() / times.sum()) / (times + 1))[:, None]
        self.model = fitted(regressor, np.c_[matrix, self.codes[action]], reward, weight, seed)

    def predict(self, matrix: Array, action: Array) -> Array:
        design = np.c_[matrix, self.codes[action]]
        if hasattr(self.model, "predict_proba"):
            return self.model.predict_proba(design) @ self.model.classes_
        return np.ravel(self.model.predict(design))


class _Ridge:
    """A linear model of all rewards, and for each action a ridge regression of what is left.

    scikit-learn's `ridge_regression` gives the same, but its import doubles the time of a small
    run, and its checks of the input take tens of times as long as each action's solve.
    """

    def __init__(
        self, size: int, matrix: Array, action: Array, reward: Array, weight: Array
    ) -> None:
        design = np.c_[np.ones(len(matrix)), matrix]
        identity = np.eye(design.shape[1])

        def solve(rows: Any, target: Array) -> Array:
            weighted = design[rows].T * weight[rows]
            gram = weighted @ design[rows] + _PENALTY * identity
            return np.linalg.solve(gram, weighted @ target[rows])

        mean = np.average(reward, weights=weight) if len(reward) else 0.0
        shared = solve(slice(None), reward - mean) + mean * identity[0]
        residual, order = reward - design @ shared, np.argsort(action, kind="stable")
        starts = np.searchsorted(action[order], np.arange(1, size))
        own = [shared + solve(rows, residual) for rows in np.split(order, starts)]
        self.coefficients = np.array([*own, 0 * shared])

    def predict(self, matrix: Array, action: Array) -> Array:
        return _linear(matrix, self.coefficients[action])

    def expected(self, matrix: Array, rule: Rule) -> Array:
        mixed = rule.average(self.coefficients)
        return _linear(matrix, np.broadcast_to(mixed, (len(matrix), mixed.shape[1])))


def _linear(matrix: Array, coefficients: Array) -> Array:
    return coefficients[:, 0] + np.einsum("ij,ij->i", matrix, coefficients[:, 1:])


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
