"""What is learned from a log before any policy is named, and how a value follows from it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from revelation.arrays import Array
from revelation.display import percent
from revelation.errors import InputError
from revelation.estimators.estimator import Estimator, Setting
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.difference import Difference, DifferencePass
from revelation.evaluation.draws import DRAWS, Scores, in_order_of
from revelation.evaluation.ladder import Ladder, interval
from revelation.evaluation.lift import NO_LIFT, Comparison, as_point
from revelation.evaluation.methods.records import Account, Value, Verdict
from revelation.evaluation.options import Options
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.evaluation.revealed import Ends
from revelation.evaluation.sums import OutcomeFit, Pass, Question, Reliance
from revelation.evaluation.value import between, own_error
from revelation.logs.batch import BLOCK
from revelation.logs.log import Log
from revelation.logs.policies import Policy
from revelation.logs.selection import Subset
from revelation.progress import track
from revelation.tables.table import plain_name

#: Policies in one pass over the log, each of which holds a choice for every row of a part.
_TOGETHER = 8


class Method(ABC):
    """By default there is no prior, and a value is the middle of the sharp bounds."""

    #: The options of `evaluate` that it takes.
    takes: ClassVar[tuple[str, ...]] = ()
    name: str
    logging: Any = None
    fit: Any = None

    def __init__(self, log: Log[Any, Any], options: Options) -> None:
        for option in options.given:
            if option not in self.takes:
                raise InputError(
                    f"The option {option!r} does not apply to {log.revelation.called}. "
                    "Leave it out."
                )
        self.log, self.options = log, options
        self.level, self.seed = options.level, options.seed

    def checked(self, policy: Policy) -> Policy:
        """Refuse a bad policy. This comes before any long work."""
        return self.log.revelation.checked(self.log, policy)

    def question(self, policy: Policy) -> Question:
        return Question(policy)

    def totalled(self, question: Question) -> Question:
        """With any totals over this log on which the policy's terms depend."""
        return question

    def within(self, subset: Subset) -> Method:
        """The same fit, for some of the rows."""
        raise InputError(
            f"by and where do not apply to {self.log.revelation.called}. Make a log of the rows "
            "that you want, and evaluate that."
        )

    def sees(self, subset: Subset) -> bool:
        """Whether the features say who is in the subset."""
        features = set(map(plain_name, self.log.sample.features.columns))
        return features >= set(map(plain_name, subset.columns))

    @abstractmethod
    def outcomes(self, policies: int) -> OutcomeFit: ...

    @abstractmethod
    def account(self, ladders: Sequence[Ladder], results: Sequence[PolicyResult]) -> Account: ...

    def setting(self) -> Setting:
        return Setting(
            self.log.revelation, self.log.rows, self.options.shrinkage, self.options.switch
        )

    def block(self, estimators: Sequence[Estimator]) -> int:
        return BLOCK

    def ladders(
        self, questions: Sequence[Question], estimators: Sequence[Estimator] = ()
    ) -> Iterator[Ladder]:
        for start in track(range(0, len(questions), _TOGETHER), "Evaluating policies"):
            some = questions[start : start + _TOGETHER]
            outcomes: Any = self.outcomes(len(some))
            job = Pass(
                self.log.revelation,
                self.logging,
                outcomes,
                some,
                estimators,
                self.block(estimators),
            )
            draws = partial(getattr(outcomes, "draws", np.asarray), seed=self.seed)
            for question, moments in zip(some, self.log.parts.sum(job), strict=True):
                yield Ladder(question, moments.averaged(), draws)

    def doubts(self, ladder: Ladder) -> tuple[Ends, ...]:
        """Wider ends, which every interval must cover too."""
        return ladder.sharp.doubts

    def time_uniform(self, ladder: Ladder) -> tuple[float, float] | None:
        return None

    def verdict(self, ladder: Ladder) -> Verdict:
        sharp, notes = ladder.sharp, []
        revealed = ladder.revealed_bounds(self.level)
        bounds = interval([sharp.ends, *self.doubts(ladder)], self.level).inside(revealed)
        if sharp.doubts:
            notes.append(
                "Its weights average well under 1, so the log may miss customers for whom its "
                "action is rare. The bounds' interval allows for any reward there."
            )
        if sharp.weight_ratio > 1:
            notes.append(
                f"Its importance weights average {sharp.weight_ratio:.2f}, not 1. Either the "
                "propensities are too small or rows are missing from the log, so distrust IPS."
            )
        if sharp.unsupported:
            return Verdict(bounds, sharp.unsupported, self._why_bounded(ladder), tuple(notes))
        if ladder.terms.weight and not ladder.terms.weight.value:
            notes.append(
                "No row took its action, though any could have, so the bounds say little yet."
            )
        return Verdict(as_point(bounds), 0.0, None, tuple(notes))

    def obstacle(self, ladder: Ladder) -> str | None:
        """Why the importance weights cannot be used, if they cannot."""
        policy, weight = ladder.question.policy, ladder.terms.weight
        if not weight or policy.on_policy:
            return None
        if reason := self.log.revelation.why_no_weights(ladder.terms.sharp, policy):
            return reason
        if ladder.terms.sharp and ladder.sharp.weight_ratio < 1:
            return "its weights show that some customers could not have been given its action."
        return None if weight.value else "no row took its action."

    def values(self, ladders: Sequence[Ladder]) -> list[Value]:
        """Each policy's own figures, with draws that are joint across them."""
        alone = [self.value(ladder, Scores.alone(self.seed)) for ladder in ladders]
        if len(ladders) == 1:
            return alone
        scores = Scores.joint(list(map(self.loadings, ladders)), self.seed)
        return list(map(_reordered, alone, map(self.draws, ladders, scores)))

    def value(self, ladder: Ladder, scores: Scores) -> Value:
        draws, lift_draws = self.draws(ladder, scores)
        lift = None
        if lift_draws is not None:
            lift = Lift(*_middle(self.lift_bounds(ladder)), float(np.mean(lift_draws > 0)))
        value = Estimate(*_middle(self.verdict(ladder).bounds))
        return Value(value, draws, lift, lift_draws)

    def lift_bounds(self, ladder: Ladder) -> Bounds:
        """Against the logging policy, whose value is the mean reward."""
        assert ladder.baseline
        if ladder.question.policy.on_policy:
            return NO_LIFT
        earned, ends = ladder.baseline.average, [ladder.sharp.ends, *self.doubts(ladder)]
        bounds = interval([(low.less(earned), high.less(earned)) for low, high in ends], self.level)
        return bounds if ladder.sharp.unsupported else as_point(bounds)

    def against_logging(self, ladder: Ladder, value: Value) -> Comparison | None:
        if value.lift is None:
            return None
        draws, lift = self.draws(ladder, Scores.alone(self.seed))
        assert lift is not None
        return Comparison(value.lift, self.lift_bounds(ladder), lift, draws - lift)

    def against(self, ladders: Sequence[Ladder], values: Sequence[Value]) -> Comparison | None:
        """The first of two policies against the second."""
        if ladders[1].question.policy.on_policy:
            return self.against_logging(ladders[0], values[0])
        scores = Scores.joint(list(map(self.loadings, ladders)), self.seed)
        joint = [self.draws(*pair)[0] for pair in zip(ladders, scores, strict=True)]
        own, baseline = (d - d.mean() + v.draws.mean() for d, v in zip(joint, values, strict=True))
        difference = self.difference([ladder.question for ladder in ladders])
        if difference.none:
            return Comparison.of_equals(baseline)
        ends = [difference.ends(lambda ladder: ladder.sharp.ends)]
        if any(map(self.doubts, difference.ladders[0])):
            ends.append(difference.ends(lambda one: [one.sharp.ends, *self.doubts(one)][-1]))
        bounds = interval(ends, self.level)
        draws = between(ends[-1], difference.ladders[0][0], Scores.alone(self.seed), self.seed)
        comparison = Comparison(
            Lift(*_middle(bounds), float(np.mean(draws > 0))),
            bounds if any(ladder.sharp.unsupported for ladder in ladders) else as_point(bounds),
            in_order_of(draws, own - baseline),
            baseline,
        )
        return self.modelled(comparison, own - baseline, values, ends)

    def modelled(
        self, comparison: Comparison, draws: Array, values: Sequence[Value], ends: Sequence[Ends]
    ) -> Comparison:
        """A comparison from the bounds alone, with what a prior adds: `draws` are the lift's."""
        return comparison

    def difference(
        self, questions: Sequence[Question], estimators: Sequence[Estimator] = ()
    ) -> Difference:
        outcomes: Any = self.outcomes(2 * len(questions))
        job = DifferencePass(
            self.log.revelation, self.logging, outcomes, questions, estimators, BLOCK
        )
        [moments] = self.log.parts.sum(replace(job, totals=self.netted_totals(job)))
        draws = partial(getattr(outcomes, "draws", np.asarray), seed=self.seed)
        return Difference(questions, moments.averaged(), draws)

    def netted_totals(self, job: DifferencePass) -> Any:
        return None

    def conversions(
        self, ladders: Sequence[Ladder], values: Sequence[Value]
    ) -> list[Estimate | None]:
        """The share who buy under each policy, and then under the logging policy."""
        return [None] * (len(ladders) + 1)

    def draws(self, ladder: Ladder, scores: Scores) -> tuple[Array, Array | None]:
        """Of the value, and of the lift where there is one."""
        low, high = [ladder.sharp.ends, *self.doubts(ladder)][-1]
        draws = between((low, high), ladder, scores, self.seed)
        if not ladder.baseline:
            return draws, None
        if ladder.question.policy.on_policy:
            return draws, np.zeros(DRAWS)
        earned = ladder.baseline.average
        return draws, between((low.less(earned), high.less(earned)), ladder, scores, self.seed)

    def loadings(self, ladder: Ladder) -> Scores:
        low, high = [ladder.sharp.ends, *self.doubts(ladder)][-1]
        customers = own_error(low.average + high.average, ladder)[0].error
        gap = ladder.sharp_terms.gap
        return Scores(customers, np.zeros(1), np.zeros(1) if gap is None else gap.loadings)

    def logging_value(self, ladder: Ladder) -> Estimate | None:
        return ladder.baseline.mean.interval(self.level) if ladder.baseline else None

    def true_value(self, ladder: Ladder) -> float | None:
        return None

    def inclusion(self, policies: Mapping[str, Policy]) -> Callable[[str], Array] | None:
        return None

    def _why_bounded(self, ladder: Ladder) -> str:
        share = percent(ladder.sharp.unsupported)
        if ladder.question.reliance is Reliance.REVEALED:
            return (
                f"Customers who got other actions are not comparable, and {share} did not reveal "
                "what they would do under this policy."
            )
        if ladder.sharp.refuted:
            return (
                "Reweighting the log gives a value outside the revealed bounds, so an assumption "
                "below is false. Most often something outside the features chose the actions, or "
                "the propensities are wrong."
            )
        if ladder.sharp.weight_ratio < 1:
            return (
                f"Its weights fall short, which shows that about {share} of customers could not "
                "have been given its action, though the features do not say which."
            )
        return self.log.revelation.why_bounded(
            ladder.sharp_terms, ladder.question.logging or self.logging
        )


def _middle(bounds: Bounds) -> tuple[float, float, float]:
    return (bounds.low + bounds.high) / 2, bounds.lower, bounds.upper


def _reordered(value: Value, joint: tuple[Array, Array | None]) -> Value:
    value = replace(value, draws=in_order_of(value.draws, joint[0]))
    if value.lift_draws is None or joint[1] is None:
        return value
    return replace(value, lift_draws=in_order_of(value.lift_draws, joint[1]))
