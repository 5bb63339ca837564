"""What every learner shares: examples from a log, and being a policy."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.evaluation.methods.regression import Regression
from revelation.evaluation.options import Options
from revelation.logs.actions import Probabilities
from revelation.logs.folds import fitted
from revelation.logs.log import Log
from revelation.logs.rewards import Rewards, tally
from revelation.processes.kinds.unordered import GeneralLog, Unordered
from revelation.tables.encoding import Encoding
from revelation.tables.features import features_like
from revelation.tables.sources import read_table
from revelation.tables.table import Table

MAX_ACTIONS = 2_000
_FOLDS = 5

#: From a feature matrix to an action's code for each row.
Decide = Callable[[Array], Array]


@dataclass(frozen=True)
class Examples:
    """`matrix` and `count` have a line for each row, and the rest an entry for each reward."""

    matrix: Array
    count: Array
    row: Array
    action: Array
    #: Scaled to [0, 1].
    reward: Array
    propensity: Array
    logging: Probabilities

    def counted(self, count: Array) -> Examples:
        """With other counts, and without the rewards of rows whose count is 0."""
        kept = count[self.row] > 0
        fields = {
            name: getattr(self, name)[kept] for name in ("row", "action", "reward", "propensity")
        }
        return replace(self, count=count, **fields)


class Learner(BaseEstimator, ABC):
    """`fit` takes a log from `read_log`, and `predict` gives an action for each row of a frame."""

    #: Whether it learns from rows that reveal several rewards.
    takes_sets: ClassVar[bool] = True
    seed: int

    @abstractmethod
    def _learn(self, examples: Examples) -> Decide: ...

    def fit(self, log: GeneralLog) -> Self:
        """Propensities that the log lacks are estimated, as in `evaluate`."""
        if not isinstance(log, Log) or not isinstance(log.revelation, Unordered) or log.roles.slot:
            raise InputError("A learner fits a log from read_log(..., action=..., reward=...).")
        rows = log.in_memory("A learner")
        if not isinstance(rows.owner, slice) and not self.takes_sets:
            raise InputError(f"{type(self).__name__} needs one action a row. Use FilterOffsetTree.")
        if (size := np.count_nonzero(tally(log).times)) > MAX_ACTIONS:
            raise InputError(
                f"There are {size:,} actions; a learner's limit is {MAX_ACTIONS:,}. "
                "Merge similar actions."
            )
        self.actions_, self.schema_ = log.revelation.actions, rows.features.schema
        self.encoding_ = Encoding.learn(rows.features, rows.count + 1e-12)
        self.decide_ = self._learn(self._examples(log))
        self.trained_on_ = _fingerprint(rows)
        return self

    def predict(self, frame: Any) -> Array:
        """`frame` is a log, a frame, a dict of arrays or a path, with the features' columns."""
        if not hasattr(self, "decide_"):
            raise InputError(f"This {type(self).__name__} is not fitted yet. Call fit(log) first.")
        names = list(self.schema_)
        table = (
            frame.in_memory("A learner").table
            if isinstance(frame, Log)
            else read_table(frame, names)
        )
        return self.actions_.column(self.decide_(self._matrix(self._features(table), len(table))))

    __call__ = predict

    def choices(self, log: GeneralLog) -> tuple[Array, tuple[str, ...]]:
        """Its actions for `evaluate`, and any notes. No row is scored by a model that saw it."""
        chosen, roles = self.predict(log), replace(log.roles, features=tuple(self.schema_))
        log = replace(
            log.map(lambda part: replace(part, features=self._features(part.table))), roles=roles
        )
        rows = log.in_memory("A learner")
        if not np.isin(_fingerprint(rows), self.trained_on_).any():
            return chosen, ()
        if rows.count.max() > 1 and not rows.thinned:
            raise InputError(
                "This learner was fitted to these rows, and a count table cannot be cross-fitted. "
                "Evaluate it on another log, or give each customer a row."
            )
        examples, random = self._examples(log), np.random.default_rng(self.seed)
        unit = np.arange(len(rows)) if rows.cluster is None else rows.cluster
        fold = random.permutation(unit.max() + 1)[unit] % _FOLDS
        action = np.zeros(len(rows), np.intp)
        for held in (fold == number for number in np.unique(fold)):
            if len((others := examples.counted(rows.count * ~held)).row):
                action[held] = self._learn(others)(examples.matrix[held])
        note = f"It was fitted to these rows, so it is scored by refitting on {_FOLDS} folds."
        return log.revelation.actions.column(action), (note,)

    def _examples(self, log: GeneralLog) -> Examples:
        rows, logging = log.in_memory("A learner"), Regression(log, Options(seed=self.seed)).logging
        support = logging.support(rows)
        return Examples(
            self._matrix(rows.features, len(rows)),
            rows.count,
            np.arange(len(rows))[rows.owner],
            rows.action,
            log.revelation.to_unit(rows.reward),
            np.maximum(support.propensity, logging.threshold),
            support.probabilities or Probabilities(tally(log).times[None] / rows.count.sum()),
        ).counted(rows.count)

    def _features(self, table: Table) -> pl.DataFrame:
        return features_like(table, self.schema_)

    def _matrix(self, features: pl.DataFrame, rows: int) -> Array:
        matrix = self.encoding_.matrix(features, rows)
        return matrix if matrix.shape[1] else np.zeros((rows, 1))

    def _classify(
        self, model: Any, matrix: Array, label: Array, weight: Array, count: Array
    ) -> Any:
        """Weights are scaled to average 1, so that a penalty means the same in every learner."""
        model = LogisticRegression(max_iter=1000) if model is None else model
        weight = weight / np.average(weight, weights=count)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            return fitted(model, matrix, label, count, self.seed, weight)


def always(action: int, matrix: Array) -> Array:
    return np.full(len(matrix), action)


def _fingerprint(rows: Rewards) -> Array:
    """Hashes to know these rows by: of the whole log, and of each row if no two are alike."""
    hashes = replace(rows, propensity=None, unit=None).keys().hash_rows().to_numpy()
    distinct = np.unique(hashes)
    telling = rows.features.width and rows.features.n_unique() > max(0.999 * len(rows), 20)
    return np.append(distinct if telling else distinct[:0], hashes.sum())
