"""For a general log: a cross-fitted reward model, corrected by importance weights."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from revelation.errors import InputError
from revelation.estimators import scavenging
from revelation.estimators.estimator import Estimator, Setting
from revelation.estimators.intervals import Mean
from revelation.evaluation.difference import Difference
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.methods.method import Method
from revelation.evaluation.methods.records import Account
from revelation.evaluation.options import Options
from revelation.evaluation.policy_result import PolicyResult
from revelation.evaluation.revealed import Bound, Ends
from revelation.evaluation.sums import OutcomeFit, Question, with_choice
from revelation.logs.action_policies import Choice, at_positions, numbers
from revelation.logs.actions import Chosen, check_cells
from revelation.logs.folds import Folds
from revelation.logs.policies import Policy
from revelation.logs.rewards import Rewards, Tally, tally
from revelation.logs.selection import Subset
from revelation.processes.kinds.unordered import GeneralLog
from revelation.propensities.actions import ActionLogging, action_model
from revelation.propensities.dependence import Use
from revelation.propensities.summary import Summary
from revelation.rewards import regression
from revelation.tables.moments import Extent

_FOLDS = 5
_SHARP = {
    "known": "also, actions were drawn with the stated probabilities.",
    "recorded": "also, actions were drawn with the recorded propensities.",
    "independent": "also, actions were chosen without regard to the customer.",
    "estimated": "also, actions depended on nothing but the features, as estimated.",
}


class Regression(Method):
    takes = (
        "regressor",
        "predictions",
        "folds",
        "threshold",
        "classifier",
        "schedule",
        "shrinkage",
        "switch",
    )
    log: GeneralLog

    def __init__(self, log: GeneralLog, options: Options) -> None:
        super().__init__(log, options)
        self.tally, size = tally(log), len(log.revelation.actions)
        self.recorded = bool(self.tally.most_propensity.any())
        for option in ("threshold", "classifier", "schedule"):
            if self.recorded and option in options.given:
                raise InputError(f"{option} is for a log with no propensities. Leave it out.")
        if options.classifier is not None:
            check_cells(len(log), size, "A classifier")
            if not hasattr(options.classifier, "predict_proba") or not log.roles.features:
                raise InputError("classifier needs predict_proba, and a log with features.")
        self._given = log
        if self.recorded and "propensity" in log.once(action_model).refuted:
            self.log, self.recorded = log.map(_without_propensities), False
            self.tally = tally(self.log)
        if options.predictions is not None:
            log.in_memory("An array of predictions")
            self.log = self.log.map(partial(_with_predictions, log, options.predictions))
        informed = options.predictions is not None or log.roles.features
        self.name = "self-normalised doubly robust" if informed else "SNIPS"
        # A schedule that drops an action after a bad run leaves every action's mean too low.
        even = scavenging.is_even(self.tally.worth[self.tally.worth > 0])
        self.adaptive = (
            options.schedule == "adaptive" if options.schedule else not (even or self.recorded)
        )
        self._notes: dict[str, tuple[str, ...]] = {}

    @cached_property
    def logging(self) -> ActionLogging:
        return self._logging(self._given)

    def _logging(self, log: GeneralLog) -> ActionLogging:
        folds = partial(log.once, Folds.of, self.options.folds or _FOLDS, self.seed)
        return ActionLogging.learn(log, folds, self.options.threshold, self.options.classifier)

    def within(self, subset: Subset) -> Regression:
        """Where the features do not say who is in it, its actions may have had other chances."""
        other = copy(self)
        other._model, other.logging = self._model, self.logging
        other.log, other.tally = subset.log, tally(subset.log)
        if not (self.sees(subset) or self.logging.stated):
            other.logging = self._logging(subset.log)
        return other

    def checked(self, policy: Policy) -> Policy:
        if not hasattr(policy.rule, "choices"):
            return super().checked(policy)
        # A learner says what it would choose for rows that it has not seen.
        action, self._notes[policy.name] = policy.rule.choices(self.log)
        choice = self.log.revelation.choice(
            self.log.in_memory("A learner"), Policy(policy.name, action)
        )
        plain = set(policy.rule.schema_) <= set(self.log.roles.features)
        return Policy(policy.name, choice._replace(plain=plain))

    def question(self, policy: Policy) -> Question:
        """A policy may see more than the features. If that is the logged action it is a random
        policy, and otherwise estimated propensities must see the same."""
        log, revelation = self.log, self.log.revelation
        notes = self._notes.get(policy.name, ())
        choice = partial(revelation.choice, policy=policy)
        formula, taken = log.parts.sum(lambda part: _sees(choice(part)))
        if not formula and taken.least == taken.most:
            return Question(Policy(policy.name, policy.rule), notes=notes)
        if formula or policy.on_policy:
            return Question(replace(policy, follows=True))
        if self.recorded:
            use = log.parts.sum(lambda p: Use.of(p, choice(p).rule, len(revelation.actions)))
            follows = use.excessive.any() and (use.excessive & ~self._overused).any()
            return Question(replace(policy, follows=bool(follows)), notes=notes)
        if self.logging.fixed_by:
            return Question(policy, notes=notes)
        wider = log.map(lambda part: with_choice(part, choice(part)))
        wider = replace(wider, roles=replace(log.roles, features=(*log.roles.features, "action")))
        return Question(policy, notes=notes, logging=self._logging(wider))

    @cached_property
    def _overused(self) -> Any:
        size = len(self.log.revelation.actions)
        return self._given.parts.sum(lambda part: Use.of(part, None, size)).excessive

    def outcomes(self, policies: int) -> OutcomeFit:
        return self._model

    @cached_property
    def _model(self) -> OutcomeFit:
        options = self.options
        if options.predictions is not None:
            return regression.Given(self.tally)
        if options.regressor is None and not self.log.roles.features:
            return regression.Featureless(self.tally)
        folds = self.log.once(Folds.of, options.folds or _FOLDS, self.seed)
        if summary := Summary.of(self.logging.model):
            folds = folds.extended(summary)
        return regression.CrossFitted(self.tally, folds, options.regressor)

    def setting(self) -> Setting:
        known = {
            "tally": self.tally,
            "threshold": self.options.threshold,
            "adaptive": self.adaptive,
        }
        return replace(super().setting(), units=self.tally.units, **known)  # type: ignore[arg-type]

    def time_uniform(self, ladder: Ladder) -> tuple[float, float] | None:
        for terms in ladder.terms.estimators if self.adaptive else ():
            if isinstance(terms, scavenging.Scavenged):
                return terms.limits(
                    self.setting(), self.level, True, ladder.sharp_terms.unsupported.value
                )
        return None

    def difference(
        self, questions: Sequence[Question], estimators: Sequence[Estimator] = ()
    ) -> Difference:
        """With the terms that `time_uniform` reads."""
        return super().difference(questions, [scavenging.Scavenging(self.setting())])

    def doubts(self, ladder: Ladder) -> tuple[Ends, ...]:
        if not (limits := self.time_uniform(ladder)):
            return ladder.sharp.doubts
        low, high = (
            _Limit(ladder.revealed[0].average * 0.0 + end, ladder.limits) for end in limits
        )
        return *ladder.sharp.doubts, (low, high)

    def account(self, ladders: Sequence[Ladder], results: Sequence[PolicyResult]) -> Account:
        source, revelation = self.logging.source, self.log.revelation
        notes = self.logging.notes(self.log.roles)
        refuted = "propensity" in self.logging.model.refuted
        for code in np.flatnonzero(self._overused)[:1] if self.recorded or refuted else ():
            notes.append(
                f"Action {revelation.actions.labels[code]!r} was logged far more often than its "
                "propensities allow."
                + " Check them, and whether rows were filtered out: every estimate rests on them."
                * self.recorded
            )
        if source == "independent":
            notes.append(self._schedule_note())
        diagnostics: dict[str, Any] = {
            "propensities": source,
            "assignment": self.logging.assignment,
            "assignment_stated": self.logging.stated,
            "reward_range": list(revelation.reward_range),
        }
        estimates = {p.name: (p.estimators or {}).get("scavenging") for p in results}
        if scavenged := {name: found.estimate for name, found in estimates.items() if found}:
            span = float(np.ptp(revelation.reward_range))
            chosen = diagnostics["scavenging"] = _choice(
                self.tally, scavenged, span, self.level, self.adaptive
            )
            if len(scavenged) > 1 and chosen["regret"] < span:
                notes.append(
                    f"Scavenging prefers {chosen['best']}. With probability {self.level:g}, it "
                    f"is within {chosen['regret']:.3g} of the best of the {len(scavenged)} "
                    "policies that it could value."
                )
        assumptions = (
            revelation.assumption,
            _SHARP[source],
            f"the {self.name} estimate. For a bounded policy it is only the middle of the sharp "
            "bounds, and P(>0) takes every value between them as equally likely.",
        )
        return Account(assumptions, notes, diagnostics)

    def _schedule_note(self) -> str:
        if self.options.schedule:
            return f"The schedule of actions is {self.options.schedule}, as given."
        if self.adaptive:
            return (
                "Some actions were logged far more often than others, so the intervals allow for a "
                "schedule that reacted to rewards. If it did not, schedule=fixed narrows them."
            )
        return "The actions were logged about equally often, so the schedule is taken to be fixed."


class _NormalMean(Mean):
    def lower(self, tail: float) -> float:
        return float(max(self.point + ndtri(tail) * np.sqrt(self.variance), self.least))


@dataclass(frozen=True)
class _Limit(Bound):
    """An end that is already a confidence limit. Only a baseline taken from it has any error."""

    @property
    def mean(self) -> Mean:
        return _NormalMean.of(self.average, self.limits)


def _sees(choice: Choice) -> tuple[bool, Extent]:
    """Whether it is a formula in the logged action; and an extent that is one point only if the
    policy is the same for all who look alike, or is too little known to test."""
    if choice.plain or choice.rule is None:
        return False, Extent(0, 0)
    sure = isinstance(choice.rule, Chosen)
    return bool(choice.formula), Extent.of(choice.rule.action) if sure else Extent(0, 1)  # type: ignore[union-attr]


def _without_propensities(part: Rewards) -> Rewards:
    return replace(part, propensity=None, logging=None)


def _with_predictions(log: GeneralLog, predictions: Any, part: Rewards) -> Rewards:
    table = at_positions(numbers(predictions, "predictions"), part, "predictions")
    shape = len(part), len(log.revelation.actions)
    if table.shape != shape or not np.isfinite(table).all():
        raise InputError(
            f"predictions must be finite numbers of shape {shape}; their shape is {table.shape}."
        )
    return replace(part, predictions=table)


def _choice(
    tally: Tally, estimates: dict[str, float], span: float, level: float, adaptive: bool
) -> dict[str, Any]:
    """Theorem 2.1's radius, and the best policy with its regret."""
    times, delta = tally.times[tally.times > 0] / tally.largest_cluster, 1 - level
    radius = scavenging.adaptive_radius if adaptive else scavenging.radius
    return {
        "schedule": "adaptive" if adaptive else "fixed",
        "published_radius": span * scavenging.published_radius(times, delta),
        "best": max(estimates, key=estimates.__getitem__),
        "regret": 2 * span * radius(times, delta / len(estimates)),
        "published_regret": span * scavenging.published_radius(times, delta, len(estimates)),
    }
