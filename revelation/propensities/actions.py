"""Which actions each customer of a general log could have been given, and how likely each was."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import xlogy

from revelation.arrays import Array
from revelation.logs.actions import SLACK, Probabilities
from revelation.logs.folds import Folds, fitted
from revelation.logs.log import Log
from revelation.logs.rewards import Rewards, Tally, tally
from revelation.logs.sample import Sample
from revelation.propensities.protocol import ActionSet, Source
from revelation.propensities.segments import Segments, possible, propensities

#: Models of the action learn from this many rows. Segments take more where they alone estimate
#: the propensities, and do not just look for gaps in the support.
_MODEL_ROWS, _SEGMENT_ROWS = 20_000, 100_000
#: With more actions than this, the segments alone estimate the propensities by default.
_MODELLED_ACTIONS = 50
_MAX_RUNS = 2_000

Predict = Callable[[Rewards], Probabilities]


@dataclass(frozen=True, eq=False)
class ActionLogging:
    """What a general log says of its logging policy."""

    source: Source
    #: Each action's probability; with recorded propensities, only whether it was possible.
    predict: Predict
    #: τ: an estimated propensity under this counts as impossible.
    threshold: float = 0.0
    #: A feature that determines the logged action, which is then the only one possible.
    fixed_by: str | None = None

    @classmethod
    def learn(
        cls,
        log: Log[Any, Rewards],
        folds: Callable[[], Folds],
        threshold: float | None = None,
        classifier: Any = None,
    ) -> ActionLogging:
        totals, size = tally(log), len(log.revelation.actions)
        recorded, features = totals.most_propensity.any(), bool(log.roles.features)
        stated, single = log.parts.sum(
            lambda p: (p.logging is not None, isinstance(p.owner, slice)), min
        )
        everything = _always(np.append(np.ones(size), 0.0))
        if features and single and (name := _determining(log, totals)):
            return cls("recorded" if recorded else "estimated", everything, fixed_by=name)
        if stated:
            return cls("known", lambda batch: batch.logging or everything(batch))
        unseen = totals.times == 0
        each = totals.least_propensity * ~unseen
        if recorded and single and (totals.most_propensity <= each * (1 + 1e-6)).all():
            # Each customer's probabilities sum to 1, which they do here only with every action.
            if abs(room := 1 - each.sum()) < SLACK:
                return cls("known", _always(each))
            if 0 < room * totals.units < 5 * unseen[:-1].sum():  # Too rare to have been seen.
                return cls("recorded", everything)
        tree, counts, scale = Segments(), totals.times[None], totals.units / totals.customers
        if features:
            few = folds().sample.thinned(_MODEL_ROWS if recorded else _SEGMENT_ROWS).rows
            matrix = folds().encoding.matrix(few.features, len(few))
            tree = Segments.grow(matrix[few.owner], few.action, few.count[few.owner] * scale)
        encoding = folds().encoding if tree.splits else None

        def segment(batch: Rewards) -> Array | None:
            return tree.of(encoding.matrix(batch.features, len(batch))) if encoding else None

        def counted(part: Rewards) -> Array:
            cell = np.asarray(segment(part))[part.owner] * (size + 1) + part.action
            cells = np.bincount(cell, part.count[part.owner], len(tree) * (size + 1))
            return cells.reshape(len(tree), -1)

        counts = (log.parts.sum(counted) if tree.splits else counts)[:, :-1] * scale
        if recorded:
            allowed = _padded(possible(counts, totals.least_propensity[:-1])) & ~unseen
            return cls("recorded", lambda batch: Probabilities(allowed, segment(batch)))
        shares = _padded(propensities(counts, possible(counts)))
        segmented: Predict = lambda batch: Probabilities(shares, segment(batch))  # noqa: E731
        best = segmented
        if features and folds().encoding.columns:
            best = _best_model(folds(), totals, segmented, bool(tree.splits), classifier)
        independent = best is segmented and not tree.splits
        if threshold is None:
            threshold = 0.0 if independent else min(0.01, 0.05 / size)
        return cls("independent" if independent else "estimated", best, threshold)

    def support(self, batch: Rewards) -> ActionSet:
        shares = allowed = self.predict(batch)
        if self.fixed_by:
            ones = np.ones(len(batch))
            return ActionSet(ones, batch.available or allowed, None, ones > 0)
        if batch.propensity is None:
            allowed = replace(
                shares, shares=(shares.shares > 0) & (shares.shares >= self.threshold)
            )
            propensity = np.maximum(batch.probability(shares), 1e-12)
            return ActionSet(propensity, allowed, shares, np.zeros(1, bool))
        # A propensity of 1 rules out every other action for that row.
        certain = (batch.propensity > 1 - 1e-9) & isinstance(batch.owner, slice)
        if self.source == "known":
            return ActionSet(batch.propensity, shares, shares, certain)
        allowed = batch.available.within(allowed) if batch.available else allowed
        return ActionSet(batch.propensity, allowed, None, certain)

    def notes(self, features: bool) -> list[str]:
        if self.fixed_by:
            return [
                f"The feature {self.fixed_by!r} determines the logged action, so no customer could "
                "have got another. If it only records a random draw or its result, leave it out."
            ]
        if self.source == "estimated":
            return [
                "The log has no propensities, and its actions depend on the features, so they were "
                f"estimated. An action under {self.threshold:g} counts as unsupported."
            ]
        if self.source != "independent":
            return []
        checked = (
            "No feature predicts the action."
            if features
            else "No features were given to check that."
        )
        return [
            f"The log has no propensities, so actions are taken to ignore the customer. {checked}"
        ]


def _always(shares: Array) -> Predict:
    return lambda batch: Probabilities(shares[None])


def _padded(shares: Array) -> Array:
    return np.pad(shares, ((0, 0), (0, 1)))


def _determining(log: Log[Any, Rewards], totals: Tally) -> str | None:
    """A feature of which the action is a function, where that is too unlikely to be chance."""
    if np.count_nonzero(totals.times) < 2:
        return None
    sample: Sample[Rewards] = log.sample
    action, worth = sample.rows.action, sample.weight * totals.units / totals.customers
    chance, size = sample.rows.propensity, len(totals.times) - 1
    if chance is None or chance.min() > 1 - 1e-9:
        chance = (totals.times / totals.times.sum())[action]
    surprise = -xlogy(worth, chance).sum() - 5 - np.log(sample.features.width)
    for column in sample.features:
        found = _runs(pl.DataFrame({"value": column, "action": action, "worth": worth}))
        if found is None:
            continue
        values, runs = found
        # The log of the number of such functions: by value, or by range where none is a stray.
        choices = values * np.log(size)
        if column.dtype != pl.String and runs.min() >= 3:
            choices = min(choices, len(runs) * np.log(values * size))
        if surprise > choices:
            return column.name
    return None


def _runs(rows: pl.DataFrame) -> tuple[int, Array] | None:
    """The number of values, and the worth of each run of them with one action, if runs are few."""
    cells = rows.filter(pl.col("worth") > 0).group_by("value", "action").sum().sort("value")
    run = cells["action"].rle_id().to_numpy()
    if cells["value"].n_unique() < len(cells) or run.max(initial=0) >= _MAX_RUNS:
        return None
    return len(cells), np.bincount(run, cells["worth"].to_numpy())


def _best_model(
    folds: Folds, totals: Tally, segmented: Predict, split: bool, classifier: Any
) -> Predict:
    """The user's classifier; or the segments, unless another model predicts clearly better.

    A linear model sees smooth dependence on many features, and a forest sees interactions.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    size, seen = len(totals.times), np.count_nonzero(totals.times)
    if classifier is not None:
        return _CrossFitted(folds, size, [_fit(folds, k, classifier) for k in range(len(folds))])
    if not 1 < seen <= _MODELLED_ACTIONS or totals.units < 30:
        return segmented
    leaf = min(5 * seen / min(totals.units, _MODEL_ROWS), 0.1)
    forest = RandomForestClassifier(30, min_weight_fraction_leaf=leaf, max_features=0.5)
    line = LogisticRegression(max_iter=200)
    # scikit-learn 1.10 renamed the penalty, and Python 3.11 stops at 1.9.
    line.set_params(**{"alpha": 1 / 30} if "alpha" in line.get_params() else {"C": 30})
    rows = folds.sample.rows
    worth = folds.sample.weight * totals.units / totals.customers
    matrix = folds.encoding.matrix(rows.features, len(rows))
    rival = np.log(rows.probability(segmented(rows)) + 1e-3 / size)
    # Any dependence is a finding, and needs strong evidence. A better model of it does not.
    best, most = segmented, 0.0 if split else 3.0
    for model in (line, forest):
        models, gain = [], 0.0
        for fold, share in enumerate(folds.shares):
            models.append(_fit(folds, fold, model))
            at = np.flatnonzero(share)
            logged = _predicted(models[-1], matrix[at], size)[np.arange(len(at)), rows.action[at]]
            lead, weight = np.log(logged + 1e-3 / size) - rival[at], share[at] * worth[at]
            gain += weight @ lead
            # A model that loses one fold by five standard errors cannot win.
            if weight @ lead < -5 * np.sqrt(weight @ lead**2):
                break
        else:
            if gain > most:
                best, most = _CrossFitted(folds, size, models), gain
    return best


def _fit(folds: Folds, fold: int, model: Any) -> Any:
    rows = folds.training(fold)
    if not len(at := np.flatnonzero(rows.count)):
        return None
    at = at[np.linspace(0, len(at) - 1, min(len(at), _MODEL_ROWS)).astype(int)]
    matrix = folds.encoding.matrix(rows.features[at], len(at))
    # A count table has few rows a class, of which scikit-learn warns.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return fitted(model, matrix, rows.action[at], rows.count[at], folds.seed)


def _predicted(model: Any, matrix: Array, size: int) -> Array:
    shares = np.zeros((len(matrix), size))
    if model is not None and len(matrix):
        shares[:, model.classes_] = model.predict_proba(matrix)
    return shares


@dataclass(frozen=True)
class _CrossFitted:
    folds: Folds
    size: int
    models: list[Any]

    def __call__(self, batch: Rewards) -> Probabilities:
        matrix = self.folds.encoding.matrix(batch.features, len(batch))
        shares = np.zeros((len(batch), self.size))
        for fold, rows, share in self.folds.held_out(batch):
            shares[rows] += share[:, None] * _predicted(self.models[fold], matrix[rows], self.size)
        return Probabilities(shares, np.arange(len(batch)))
