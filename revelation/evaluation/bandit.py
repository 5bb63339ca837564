"""The ladder for a general log: the options, and what all its policies share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.bandit_support import Support, feature_matrix, find_support, overused
from revelation.estimators.crossfit import Folds
from revelation.estimators.rewards import ActionMeans, CrossFitted, Predictions, RewardModel
from revelation.evaluation import bandit_scavenging as scavenging
from revelation.evaluation.bandit_estimators import other_estimators
from revelation.evaluation.bandit_ladder import climb, summarise
from revelation.evaluation.bandit_weights import weigh
from revelation.evaluation.result import Result
from revelation.logs.bandit_actions import Chosen, check_cells
from revelation.logs.bandit_log import BanditLog
from revelation.logs.bandit_policies import Target, at_positions, numbers, read_policy
from revelation.progress import track

_SHARP = {
    "known": "also, actions were drawn with the stated probabilities.",
    "recorded": "also, actions were drawn with the recorded propensities.",
    "independent": "also, actions were chosen without regard to the customer.",
    "estimated": "also, actions depended on nothing but the features, as estimated.",
}


def evaluate(
    log: BanditLog,
    policies: Mapping[str, Any],
    *,
    level: float,
    seed: int,
    regressor: Any = None,
    predictions: Any = None,
    folds: int = 5,
    shrinkage: float | Sequence[float] | None = None,
    switch: float | Sequence[float] | None = None,
    threshold: float | None = None,
    classifier: Any = None,
    schedule: str | None = None,
) -> Result:
    """Called by `revelation.evaluate`.

    Args:
        regressor: The reward model: "ridge", "boosting", "forest" or a scikit-learn estimator.
        predictions: Instead, ready cross-fitted rewards, of shape (rows, actions).
        folds: How many folds models are cross-fitted on.
        shrinkage: λ for `dr_shrunk`, or several to choose from. Default: the number of rows.
        switch: The greatest weight that `dr_switch` keeps, or several. Default: √rows.
        threshold: τ. Where propensities are estimated, an action under it is unsupported.
        classifier: A scikit-learn model of the action, in place of the default choice of one.
        schedule: With no propensities: "fixed" if actions were chosen without regard to past
            rewards, else "adaptive". Default: fixed only if all were logged about equally often.
    """
    given = regressor, predictions, shrinkage, switch, threshold, classifier, schedule
    if log.slot is not None:
        from revelation.evaluation.bandit_slates import evaluate_orders

        if any(option is not None for option in given):
            raise InputError("A log of ads on pages takes no options but level and seed.")
        return evaluate_orders(log, policies, level, seed)
    models = Models(log, seed, regressor, predictions, folds, threshold, classifier)
    taming = {"shrinkage": _positive(shrinkage, "shrinkage"), "switch": _positive(switch, "switch")}
    adaptive, thresholded = scavenging.is_adaptive(log, schedule), threshold is not None
    targets = {name: read_policy(log, name, policy) for name, policy in policies.items()}
    results, draws, scavenged, random = [], [], {}, np.random.default_rng(seed)
    for name in track(list(targets), "Evaluating"):
        weights = weigh(log, targets[name], models.support_for(targets[name]), models.reward)
        ladder = climb(weights, models.by_model)
        if adaptive and weights.support.source == "independent" and weights.target.rule:
            ladder = scavenging.widened(weights, ladder, level)
        found, missing = other_estimators(weights, ladder, level, thresholded, adaptive, **taming)
        result, drawn = summarise(name, ladder, level, random)
        results.append(replace(result, estimators=found, not_computable=missing))
        draws.append(drawn)
        if estimate := found.get("scavenging"):
            scavenged[name] = estimate.estimate
    support = models.support
    diagnostics: dict[str, Any] = {
        "value": "self-normalised doubly robust" if models.by_model else "SNIPS",
        "propensities": support.source,
        "reward_range": list(map(float, log.reward_range)),
    }
    notes = [*log.notes, *_propensity_notes(log, support)]
    if support.source == "independent":
        notes.append(scavenging.schedule_note(adaptive, schedule is not None))
    if scavenged:
        diagnostics["scavenging"], choice = scavenging.summary(log, scavenged, level, adaptive)
        notes += choice
    assert ladder.moments
    earned = None if log.sets else ladder.moments.mean("reward", *log.reward_range)
    return Result(
        rows=log.rows,
        level=level,
        policies=tuple(results),
        logging_value=earned.interval(level) if earned else None,
        assumptions=(
            "rewards lie in their range; actions may have been chosen on anything.",
            _SHARP[support.source],
            f"the {diagnostics['value']} estimate. For a bounded policy it is only the middle of "
            "the sharp bounds, and P(>0) takes every value between them as equally likely.",
        ),
        notes=tuple(notes),
        diagnostics=diagnostics,
        draws={key: np.stack([d[key] for d in draws], axis=-1)[None] for key in draws[0]},
        log=log,
        targets=dict(policies),
    )


@dataclass(frozen=True, eq=False)
class Models:
    """The models of the action and of the reward, each fitted when it is first needed."""

    log: BanditLog
    seed: int = 0
    regressor: Any = None
    predictions: Any = None
    splits: int = 5
    threshold: float | None = None
    classifier: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.splits, Integral) or not 2 <= self.splits <= 100:
            raise InputError(f"folds must be a whole number from 2 to 100, not {self.splits!r}.")
        if self.regressor is not None and self.predictions is not None:
            raise InputError("Give regressor or predictions, not both.")
        estimating = self.threshold is not None or self.classifier is not None
        if estimating and self.log.propensity is not None:
            raise InputError("threshold and classifier are for a log with no propensities.")
        if not isinstance(tau := self.threshold or 0, int | float) or not 0 <= tau < 1:
            raise InputError(f"threshold must be at least 0 and under 1, not {tau!r}.")
        if self.classifier is not None:
            check_cells(len(self.log), len(self.log.actions), "A classifier")
            if not hasattr(self.classifier, "predict_proba") or not self.log.features.width:
                raise InputError("classifier needs predict_proba, and a log with features.")

    @property
    def by_model(self) -> bool:
        """Whether a reward model has anything to go on, so that the value should use it."""
        return self.predictions is not None or self.log.features.width > 0

    @cached_property
    def encoded(self) -> tuple[Array, Folds]:
        folds = Folds.of(self.log, self.splits, self.seed)
        return feature_matrix(self.log, folds), folds

    @cached_property
    def support(self) -> Support:
        log = self.log
        encoded = self.encoded if log.features.width and not log.logging else None
        return find_support(log, encoded, self.threshold, self.classifier, self.seed)

    def support_for(self, target: Target) -> Support:
        """A policy may see more than the features. Estimated propensities must then see it too."""
        rule, features = target.rule, self.log.features
        settled = self.support.recorded or self.support.fixed_by
        if settled or target.plain or target.on_policy or target.following or not rule:
            return self.support
        likeliest = rule.action if isinstance(rule, Chosen) else rule.shares.argmax(axis=1)
        # As categories, many actions would need a column each.
        kind = pl.String if len(self.log.actions) <= 20 else pl.Float64
        choice = pl.Series("the policy's own action", likeliest).cast(kind)
        wider = replace(self.log, features=pl.DataFrame([*features, choice]))
        return replace(self, log=wider).support

    @cached_property
    def reward(self) -> RewardModel:
        log = self.log
        if self.predictions is not None:
            table = at_positions(numbers(self.predictions, "predictions"), log, "predictions")
            if table.shape != (len(log), len(log.actions)) or not np.isfinite(table).all():
                raise InputError(
                    f"predictions must be finite numbers of shape {len(log), len(log.actions)}; "
                    f"their shape is {table.shape}."
                )
            return Predictions(log, table)
        if self.regressor is None and not log.features.width:
            return ActionMeans(log)
        return CrossFitted(log, *self.encoded, self.regressor, self.seed)


def _positive(given: Any, option: str) -> Array | None:
    if given is None:
        return None
    values = numbers(given, option).ravel()
    if not (len(values) and (values > 0).all()):
        raise InputError(f"{option} must be a positive number, or several, not {given!r}.")
    return values


def _propensity_notes(log: BanditLog, support: Support) -> list[str]:
    if support.fixed_by:
        return [
            f"The feature {support.fixed_by!r} determines the logged action, so no customer could "
            "have got another. If it only records a random draw or its result, leave it out."
        ]
    if support.source == "estimated":
        return [
            "The log has no propensities, and its actions depend on the features, so they were "
            f"estimated. An action under {support.threshold:g} counts as unsupported."
        ]
    if support.source == "independent":
        checked = (
            "No feature predicts the action."
            if log.features.width
            else "No features were given to check that."
        )
        return [
            f"The log has no propensities, so actions are taken to ignore the customer. {checked}"
        ]
    return [
        f"Action {log.actions.labels[code]!r} was logged far more often than its propensities "
        "allow. Check them, and whether rows were filtered out: every estimate rests on them."
        for code in np.flatnonzero(overused(log, None, support.propensity))[:1]
    ]
