"""For a price log: the posterior of monotone demand."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import asdict, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.demand import gaps, npmle
from revelation.demand.outcomes import DemandFit
from revelation.estimators.estimator import Estimator, Setting
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.capped import (
    capped,
    cut,
    need_plain_margin,
    refuse_crossed,
    refuse_steeper_demand,
    tightened,
)
from revelation.evaluation.checks import policy_dependence
from revelation.evaluation.conversion import conversions
from revelation.evaluation.difference import Difference, DifferencePass
from revelation.evaluation.draws import Scores
from revelation.evaluation.fit import Fit, fitted
from revelation.evaluation.ladder import Ladder, interval
from revelation.evaluation.lift import Comparison, corrected
from revelation.evaluation.methods.demand_wording import account
from revelation.evaluation.methods.method import Method
from revelation.evaluation.methods.records import Account, Value, Verdict
from revelation.evaluation.misfit import misfit
from revelation.evaluation.options import Options
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.evaluation.revealed import Ends
from revelation.evaluation.sums import Question, Reliance
from revelation.evaluation.untried import Untried
from revelation.evaluation.value import PosteriorValue, own_error, own_residual
from revelation.logs.batch import BLOCK, pick
from revelation.logs.log import Log, price_log
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.selection import Subset
from revelation.processes.kinds.valuations import PriceLog, Valuations
from revelation.progress import track
from revelation.rewards.earnings import with_earnings
from revelation.tables.parts import add

#: Rows × prices: the most in a log for which the 𝒮′ estimator is summed, and in one block.
MAX_CELLS, _BLOCK_CELLS = 200_000_000, 2_000_000
#: A lift is cut to its bounds' interval at this level, at which the cut costs no coverage.
_SURELY = 0.999


class Demand(Method):
    takes = ("family", "prior_scales", "inference", "fit", "shrinkage", "switch", "max_elasticity")
    name = "demand posterior"
    log: PriceLog

    def __init__(self, log: Log[Any, Any], options: Options) -> None:
        super().__init__(with_earnings(price_log(log)), options)
        self._fitted_log, self.tariff = self.log, self.log.revelation.tariff
        self._tightened: dict[Ladder, tuple[Bounds, Bounds | None]] = {}
        if options.max_elasticity:
            need_plain_margin(self.log)

    @cached_property
    def fit(self) -> Fit:
        return fitted(self._fitted_log, self.options)

    @property
    def logging(self) -> Any:
        return self.fit.logging

    def on(self, log: PriceLog) -> Demand:
        """The same fit, summed over other rows or with another margin."""
        other = copy(self)
        other.log, other.fit = log, self.fit
        return other

    def within(self, subset: Subset) -> Demand:
        from revelation.evaluation.methods.group import Group  # It is a subclass.

        return Group(self, subset.log, self.sees(subset))

    def counting_sales(self) -> Demand:
        return self.on(replace(self.log, revelation=self.log.revelation.counting_sales()))

    def flat(self, prices: Array) -> list[Ladder]:
        """A ladder for each flat price, in the log's stored direction."""
        return self.plain((self.tariff.sign * prices).tolist())

    def plain(self, rules: Sequence[Any]) -> list[Ladder]:
        """A ladder for each price, or rule of the features alone."""
        rows, only = self._fitted_log.sample.rows, self._fitted_log.sample.complete
        policies = [Policy(f"{rule:g}" if isinstance(rule, float) else "", rule) for rule in rules]
        if only and np.ptp(rows.ends[0]) <= 1e-6 * np.abs(rows.ends[0]).max():
            policies = list(map(self.checked, policies))  # One may be the logging policy.
        return list(self.ladders([Question(p, self._reliance(False, False)) for p in policies]))

    def question(self, policy: Policy) -> Question:
        if policy.on_policy:
            return Question(policy)
        dependence = policy_dependence(self.log, self.fit.posterior, self.fit.design_effect, policy)
        reliance, notes = self._reliance(dependence.follows, dependence.unseen), []
        if dependence.follows and reliance is Reliance.REVEALED:
            notes.append(
                "It follows the logged price, and the features do not explain "
                f"{'its own price' if dependence.unseen else 'the logged one'}. "
                "Add what does as a feature."
            )
        elif dependence.unseen:
            notes.append(
                "Its price depends on something that is not among the features, so its value rests "
                "on the doubly robust estimate. Add that as a feature to narrow the interval."
            )
        policy = replace(policy, follows=dependence.follows)
        return self.totalled(Question(policy, reliance, tuple(notes)))

    def totalled(self, question: Question) -> Question:
        policy = question.policy
        if policy.on_policy or not policy.follows or self.logging.fixed:
            return question
        job = partial(_transfers, self.log.revelation, self.logging, policy)
        return replace(question, policy=replace(policy, totals=self.log.parts.sum(job)))

    def netted_totals(self, job: DifferencePass) -> Any:
        follows = any(question.policy.follows for question in job.questions)
        if not follows or self.logging.fixed:
            return None
        return self.log.parts.sum(partial(_netted_transfers, job))

    def conversions(
        self, ladders: Sequence[Ladder], values: Sequence[Value]
    ) -> list[Estimate | None]:
        return conversions(self, ladders, values)

    def _reliance(self, follows: bool, unseen: bool) -> Reliance:
        """Without the model, only weights can correct for what it misses. They need recorded
        propensities where those are in doubt, and a policy that ignores the logged price."""
        fit = self.fit
        if not (unseen or fit.confounded or fit.contradicted):
            return Reliance.MODEL
        recorded = self.logging.recorded
        return (
            Reliance.REVEALED
            if follows or (fit.contradicted and not recorded)
            else Reliance.WEIGHTS
        )

    def outcomes(self, policies: int) -> DemandFit:
        sample = self.log.sample
        featureless = sample.rows.intervals and not sample.features.width
        curve = self._fitted_log.once(npmle.of_log) if featureless else None
        return DemandFit(
            self.fit.posterior, sample.customers, 2 * policies, not self.logging.fixed, curve
        )

    def setting(self) -> Setting:
        sample = self.log.sample
        cells = (len(sample) if sample.complete else sample.customers) * len(self.logging.classes)
        units = sample.customers / self.fit.design_effect
        return replace(super().setting(), units=units, too_many_cells=cells > MAX_CELLS)

    def block(self, estimators: Sequence[Estimator]) -> int:
        if not estimators or self.log.sample.rows.intervals or estimators[0].setting.too_many_cells:
            return BLOCK
        return min(max(_BLOCK_CELLS // len(self.logging.classes), 1_024), BLOCK)

    def posterior(self, ladder: Ladder, scores: Scores | None = None) -> PosteriorValue:
        scores, linearised = scores or Scores.alone(self.seed), self.fit.posterior.linearised
        effect = self.fit.design_effect
        evidence = self._fitted_log.once(misfit, self.fit.posterior, effect)
        return PosteriorValue(ladder, scores, self.seed, effect, linearised, evidence)

    def end(self, ladder: Ladder, at: int, scores: Scores) -> Array:
        """Draws of the low sharp bound (0) or the high one (1)."""
        return self.posterior(ladder, scores).end(at)

    def draws(self, ladder: Ladder, scores: Scores) -> tuple[Array, Array | None]:
        """V = low + u·(high − low): the two sharp ends, and the prior's place u between them."""
        posterior = self.posterior(ladder, scores)
        earned = posterior.logging.value
        if ladder.question.policy.on_policy and earned is not None:
            return earned, earned - earned
        draws = posterior.end(0)
        if ladder.sharp.unsupported:
            place = self.untried.place(ladder, scores, ladder.sharp.placed)
            draws = draws + place * (posterior.end(1) - draws)
        return draws, None if earned is None else draws - earned

    @cached_property
    def untried(self) -> Untried:
        return Untried(self.fit, self._fitted_log.sample, self.seed)

    def value(self, ladder: Ladder, scores: Scores) -> Value:
        value = Value.of(*self.draws(ladder, scores), self.level)
        if ladder.question.policy.on_policy:
            value = replace(value, value=self.logging_value(ladder) or value.value)
        elif ladder.sharp.placed:
            value = replace(value, prior_part=0.0)
            if ladder.sharp.unsupported:
                # The prior is skewed, so the estimate is the value at its centre and not its mean.
                low, high = (self.posterior(ladder, scores).end(at).mean() for at in (0, 1))
                added = gaps.central_place(ladder.sharp_terms.gap.pools.values) * (high - low)
                value = replace(value.at(low + added), prior_part=added)
        # Where the features explain the propensities, the model also covers whom the weights miss.
        if self.fit.confounded and (doubts := self.doubts(ladder)):
            value = value.reaching(interval(doubts, self.level))
        return value.inside(ladder.revealed_bounds(self.level))

    def values(self, ladders: Sequence[Ladder]) -> list[Value]:
        values = super().values(ladders)
        if not self.options.max_elasticity:
            return values
        refuse_steeper_demand(self)
        bounded = [ladder for ladder in ladders if ladder.sharp.unsupported]
        method = capped(self)
        for ladder, own in zip(
            bounded, method.ladders([method.totalled(b.question) for b in bounded]), strict=True
        ):
            refuse_crossed(own, self, f"around the prices of {own.question.policy.name!r}")
            ends, lift = [own.sharp.ends, *self.doubts(own)], None
            if earned := own.baseline and own.baseline.average:
                lifts = [(low.less(earned), high.less(earned)) for low, high in ends]
                lift = tightened(lifts, self.lift_bounds(ladder), self.level)
            self._tightened[ladder] = tightened(ends, self.verdict(ladder).bounds, self.level), lift
        return [
            cut(value, *self._tightened[ladder]) if ladder in bounded else value
            for ladder, value in zip(ladders, values, strict=True)
        ]

    def verdict(self, ladder: Ladder) -> Verdict:
        verdict = super().verdict(ladder)
        return replace(verdict, bounds=self._tightened.get(ladder, [verdict.bounds])[0])

    def lift_bounds(self, ladder: Ladder) -> Bounds:
        return self._tightened.get(ladder, (None, None))[1] or super().lift_bounds(ladder)

    def difference(
        self, questions: Sequence[Question], estimators: Sequence[Estimator] = ()
    ) -> Difference:
        method = capped(self) if self.options.max_elasticity else self
        return Method.difference(method, questions, estimators)

    def modelled(
        self, comparison: Comparison, draws: Array, values: Sequence[Value], ends: Sequence[Ends]
    ) -> Comparison:
        """The difference of the two posteriors, which cannot leave the lift's sharp bounds."""
        moved, possible = corrected(draws, comparison.draws, ends[0]), interval(ends, _SURELY)
        point = values[0].value.estimate - values[1].value.estimate + np.mean(moved - draws)
        moved = np.clip(moved, possible.lower, possible.upper)
        drawn, bounds = Lift.from_draws(moved, self.level), comparison.bounds
        lower, upper = drawn.lower, drawn.upper
        if self.fit.confounded and bounds and len(ends) > 1:
            lower, upper = min(lower, bounds.lower), max(upper, bounds.upper)
        estimate = Estimate.covering(np.clip(point, possible.lower, possible.upper), lower, upper)
        return replace(comparison, lift=replace(drawn, **asdict(estimate)), draws=moved)

    def loadings(self, ladder: Ladder, ends: tuple[int, int] = (0, 1)) -> Scores:
        terms, sharp = ladder.sharp_terms, ladder.sharp
        low, high = (
            terms.ends[at].model if sharp.robust[at] else sharp.ends[at].average for at in ends
        )
        residual = reduce(add, (own_residual(terms.ends[at], ladder) for at in ends))
        gap = np.broadcast_to(terms.gap.loadings.values, gaps.CELLS)
        return Scores(own_error(low + high, ladder)[0].error, residual.error, gap)

    def inclusion(self, policies: Mapping[str, Policy]) -> Callable[[str], Array] | None:
        return (
            None if self.log.sample.rows.intervals else lambda name: self._inclusion(policies[name])
        )

    def _inclusion(self, policy: Policy) -> Array:
        part, demand = self.log.in_memory("A table of inclusion probabilities"), self.outcomes(1)
        price, lines = self.log.revelation.choice(part, policy).price, np.empty((len(part), 3))
        blocks = list(part.blocks(max(_BLOCK_CELLS // 4 // len(self.logging.classes), 256)))
        for rows, batch in track(blocks, "Inclusion probabilities"):
            cells = demand.at(batch).cells(self.logging.support(batch))
            lines[rows] = cells.inclusion(price[rows], self.level)
        return lines

    def account(self, ladders: Sequence[Ladder], results: Sequence[PolicyResult]) -> Account:
        return account(self)


def _netted_transfers(job: DifferencePass, part: Offers) -> Any:
    revelation: Any = job.revelation
    choices = [revelation.choice(part, question.policy) for question in job.questions]

    def summed(rows: Any, batch: Offers) -> Any:
        assert job.logging
        support = job.logging.support(batch)
        ends = job.netted(batch, [pick(choice, rows) for choice in choices], None).ends
        return [[revelation.transfers(batch, own, support) for own in pair] for pair in ends]

    return reduce(add, (summed(*block) for block in part.blocks()))


def _transfers(revelation: Valuations, logging: Any, policy: Policy, part: Offers) -> Any:
    choice = revelation.choice(part, policy)
    each = (
        revelation.transfers(batch, pick(choice, rows), logging.support(batch))
        for rows, batch in part.blocks()
    )
    return reduce(add, each)
