"""Which actions each customer of a general log could have been given, and how likely each was."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.special import ndtri, xlogy

from revelation.arrays import Array
from revelation.estimators.crossfit import Folds, fitted
from revelation.estimators.segments import Segments, possible, propensities
from revelation.logs.bandit_actions import MAX_CELLS, SLACK, Chances, Rule
from revelation.logs.bandit_log import BanditLog
from revelation.tables.encoding import Encoding

#: Models of the action learn from this many rows. Segments take more where they alone estimate
#: the propensities, and do not just look for gaps in the support.
_MODEL_ROWS, _SEGMENT_ROWS = 20_000, 100_000
#: With more actions than this, the segments alone estimate the propensities by default.
_MODELLED_ACTIONS = 50
_MAX_RUNS = 2_000


@dataclass(frozen=True, eq=False)
class Support:
    """What the log says of its logging policy."""

    #: known: the whole policy. recorded: the logged actions' propensities. independent: none are
    #: recorded, and the actions ignore the features. estimated: they depend on the features.
    source: Literal["known", "recorded", "independent", "estimated"]
    #: Of each revealed reward.
    propensity: Array
    #: Positive for each action that a row could have been given.
    allowed: Chances
    #: Every action's probability, known or estimated.
    logging: Chances | None = None
    #: τ: an estimated propensity under this counts as impossible.
    threshold: float = 0.0
    #: A feature that determines the logged action, which is then the only one possible.
    fixed_by: str | None = None

    @property
    def recorded(self) -> bool:
        return self.source in ("known", "recorded")


def find_support(
    log: BanditLog,
    encoded: tuple[Array, Folds] | None,
    threshold: float | None = None,
    classifier: Any = None,
    seed: int = 0,
) -> Support:
    """`encoded` is the feature matrix with the folds, or None where there are no features."""
    source: Any = "estimated" if log.propensity is None else "recorded"
    if name := _determining(log):
        return Support(source, np.ones(len(log)), _everything(log), fixed_by=name)
    if log.logging and log.propensity is not None:
        return Support("known", log.propensity, log.logging, log.logging)
    unseen = log.times == 0
    if log.propensity is not None:
        each = log.least_propensity * ~unseen
        if not log.sets and (log.propensity <= (each * (1 + 1e-6))[log.action]).all():
            # Each customer's probabilities sum to 1, which they do here only with every action.
            if abs(room := 1 - each.sum()) < SLACK:
                return Support("known", log.propensity, Chances(each[None]), Chances(each[None]))
            if 0 < room * log.worth.sum() < 5 * unseen[:-1].sum():  # Too rare to have been seen.
                return Support("recorded", log.propensity, _everything(log))
    segment, counts = log.row[:0], log.times[None, :-1]
    if encoded:
        segment = segments(log, encoded[0], log.action, encoded[1])
        counts = _counts(log, segment, log.count)
    counts = counts * (log.worth.sum() / log.count.sum())
    line = segment if len(counts) > 1 else None
    if log.propensity is not None:
        allowed = _padded(possible(counts, log.least_propensity[:-1])) & ~unseen
        known = Chances(allowed, line)
        return Support(
            "recorded", log.propensity, log.available.within(known) if log.available else known
        )
    logging = Chances(_padded(propensities(counts, possible(counts))), line)
    if encoded and encoded[0].shape[1]:
        logging = _best_model(log, *encoded, logging, classifier, seed)
    independent = logging.line is None
    if threshold is None:
        threshold = 0.0 if independent else min(0.01, 0.05 / len(log.actions))
    allowed = Chances((logging.shares > 0) & (logging.shares >= threshold), logging.line)
    propensity = np.maximum(log.chance(logging), 1e-12)
    source = "independent" if independent else source
    return Support(source, propensity, allowed, logging, threshold)


def feature_matrix(log: BanditLog, folds: Folds) -> Array:
    """The features as numbers, with a line for each row."""
    if not log.features.width:
        return np.zeros((len(log), 0))
    rows, worth = _sample(log, folds)
    action = None if log.sets else log.action[rows].astype(float)
    return Encoding.learn(log.features[rows], worth, action).matrix(log.features, len(log))


def segments(log: BanditLog, matrix: Array, classes: Array, folds: Folds) -> Array:
    """Each row's segment of customers whose `classes`, one for each revealed reward, are alike."""
    weight = np.bincount(*_sample(log, folds), len(log))[log.row]
    at = np.flatnonzero(weight)
    return Segments.grow(matrix[log.row[at]], classes[at], weight[at]).of(matrix)


def overused(log: BanditLog, rule: Rule | None, propensity: Array) -> Array:
    """Which actions were logged more often than the propensities allow, where `rule` takes them.

    If the rule does not follow the logged action, π(a|x)·(1[b = a]/p − 1) has mean 0 or less.
    With no rule, this is a check of the propensities themselves.
    """
    action, worth, chance = log.action, log.per_reward(log.worth), np.ones(1)
    if rule is not None:
        at = np.flatnonzero((chance := log.chance(rule)) > 0)
        action, worth, propensity, chance = action[at], worth[at], propensity[at], chance[at]
    weight = chance / propensity
    counted = worth * weight
    total = np.bincount(action, counted, len(log.times))
    excess = total - (log.worth.sum() if rule is None else rule.totals(log.worth))
    if (excess <= SLACK * total).all():
        return np.zeros(len(total), bool)
    counted *= np.subtract(weight, chance, out=weight)
    variance = np.bincount(action, counted, len(log.times))
    return excess > -ndtri(1e-3 / len(log.actions)) * np.sqrt(variance) + SLACK * total


def _determining(log: BanditLog) -> str | None:
    """A feature of which the action is a function, where that is too unlikely to be chance."""
    if log.sets or not log.features.width or np.count_nonzero(log.times) < 2:
        return None
    chance = log.propensity
    if chance is None or chance.min() > 1 - 1e-9:
        chance = (log.times / log.times.sum())[log.action]
    surprise = -xlogy(log.worth, chance).sum() - 5 - np.log(log.features.width)
    for column in log.features:
        rows = pl.DataFrame({"value": column, "action": log.action, "worth": log.worth})
        # A few rows are enough to rule out most features.
        if _runs(rows.head(3 * _MAX_RUNS)) is None or (found := _runs(rows)) is None:
            continue
        values, runs = found
        # The log of the number of such functions: by value, or by range where none is a stray.
        choices = values * np.log(len(log.actions))
        if column.dtype != pl.String and runs.min() >= 3:
            choices = min(choices, len(runs) * np.log(values * len(log.actions)))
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


def _sample(log: BanditLog, folds: Folds) -> tuple[Array, Array]:
    """Rows to learn from, and how many independent customers each is worth."""
    rows, count = folds.sample(_SEGMENT_ROWS if log.propensity is None else _MODEL_ROWS)
    return rows, count if log.cluster is None else count * log.worth[rows] / log.count[rows].clip(1)


def _counts(log: BanditLog, segment: Array, weight: Array) -> Array:
    size = len(log.actions)
    cell = log.per_reward(segment) * size + log.action
    return np.bincount(cell, log.per_reward(weight), (segment.max() + 1) * size).reshape(-1, size)


def _padded(shares: Array) -> Array:
    return np.pad(shares, ((0, 0), (0, 1)))


def _everything(log: BanditLog) -> Chances:
    return log.available or Chances(_padded(np.ones((1, len(log.actions)))))


def _best_model(
    log: BanditLog, matrix: Array, folds: Folds, segmented: Chances, classifier: Any, seed: int
) -> Chances:
    """The user's classifier; or the segments, unless another model predicts clearly better.

    A linear model sees smooth dependence on many features, and a forest sees interactions.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    size, seen = len(log.actions), np.count_nonzero(log.times)
    if classifier is not None:
        return _cross_fitted(log, matrix, folds, classifier, seed)[0]
    if not 1 < seen <= _MODELLED_ACTIONS or len(log) * size > MAX_CELLS / 4 or log.worth.sum() < 30:
        return segmented
    leaf = min(5 * seen / min(log.worth.sum(), _MODEL_ROWS), 0.1)
    forest = RandomForestClassifier(30, min_weight_fraction_leaf=leaf, max_features=0.5)
    # Any dependence is a finding, and needs strong evidence. A better model of it does not.
    needed = 0.0 if len(segmented.shares) > 1 else 3.0
    rival = _score(log, log.chance(segmented))
    best, most = segmented, log.worth @ rival + needed
    line = LogisticRegression(max_iter=200)
    # scikit-learn 1.10 renamed the penalty, and Python 3.11 stops at 1.9.
    line.set_params(**{"alpha": 1 / 30} if "alpha" in line.get_params() else {"C": 30})
    for model in (line, forest):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found, score = _cross_fitted(log, matrix, folds, model, seed, rival)
        if score > most:
            best, most = found, score
    return best


def _score(log: BanditLog, chance: Array) -> Array:
    return np.log(chance + 1e-3 / len(log.actions))


def _cross_fitted(
    log: BanditLog, matrix: Array, folds: Folds, model: Any, seed: int, rival: Array | None = None
) -> tuple[Chances, float]:
    """The predictions and their held-out log likelihood.

    Each fold is scored by itself: equal rows are spread over all the folds, so the average of
    their predictions has seen them. Given each row's score under a `rival`, a model that loses a
    fold by five standard errors cannot win, so it stops there and scores −∞.
    """
    shares, score = np.zeros((len(log), len(log.times))), 0.0
    for fold, rows, share in folds:
        training, count = folds.sample(_MODEL_ROWS, without=fold)
        predicted = np.zeros((len(rows), len(log.times)))
        if len(training):
            # A count table has few rows a class, of which scikit-learn warns.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                found = fitted(model, matrix[training], log.action[training], count, seed)
            predicted[:, found.classes_] = found.predict_proba(matrix[rows])
        shares[rows] += share[:, None] * predicted
        logged = predicted[np.arange(len(rows)), log.action[rows]]
        weight, scores = share * log.worth[rows], _score(log, logged)
        score += weight @ scores
        if rival is not None:
            lead = scores - rival[rows]
            if weight @ lead < -5 * np.sqrt(weight @ lead**2):
                score = -np.inf
                break
    return Chances(shares, np.arange(len(log))), score
