"""For whom, for when and in what unit: one answer for each part of what was asked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from revelation.evaluation.answer import asked, climbed
from revelation.evaluation.methods.method import Method
from revelation.evaluation.policy_result import PolicyResult
from revelation.evaluation.result import Result
from revelation.evaluation.sums import Question
from revelation.logs.batch import pick
from revelation.logs.policies import Policy, baseline_of
from revelation.logs.price_policies import RowRule
from revelation.logs.selection import Levels, Subset, levels, meeting, named_by, splits_clusters
from revelation.progress import track

_SPLIT = (
    "The number of a customer's offers depends on their price, so figures per offer can mislead. "
    "There are none per customer here, since by or where splits most customers' offers. Choose by "
    "what does not change between a customer's offers."
)


@dataclass(frozen=True, eq=False)
class Inquiry:
    """Each field is the argument of `evaluate` that has its name."""

    policies: Mapping[str, Any]
    baseline: Any = None
    volume: float | None = None
    by: str | Sequence[str] | None = None
    where: str | None = None

    def answered(self, method: Method) -> Result:
        """With the figures per customer, and those of the latest period, where they matter."""
        result = self._answered(method)
        if method.name != "demand posterior":
            return result
        from revelation.evaluation.customers import visits  # These need JAX.
        from revelation.evaluation.drift import drift
        from revelation.evaluation.methods.demand import Demand
        from revelation.evaluation.scale import bare_multiples, refuse_bare_multiples

        assert isinstance(method, Demand)
        refuse_bare_multiples(method, {"The baseline": self._baseline and self._baseline.rule})
        rules = {Policy(name, rule).label: rule for name, rule in self.policies.items()}
        result = replace(result, notes=(*bare_multiples(method, rules), *result.notes))
        each, prices = self.per_customer(method)
        if each is not method:
            return replace(result, per_customer=prices.answered(each))
        returning = visits(method.log)
        if note := _SPLIT if returning.customers else returning.note:
            result = replace(result, notes=(*result.notes, note))
        chosen = method if self.where is None else method.within(meeting(method.log, self.where))
        if not (moved := drift(chosen)):
            return result
        latest = replace(self.narrowed(moved.where), by=None)._answered(method)
        return replace(result, latest=latest, notes=(moved.sentence, *result.notes))

    def narrowed(self, where: str) -> Inquiry:
        return replace(self, where=where if self.where is None else f"({self.where}) and {where}")

    def deciding(self, whole: Any) -> tuple[Any, Inquiry]:
        """For a price log: the method, and these policies, on the rows that verdicts go by."""
        method, own = self.per_customer(whole)
        return own._within(method)

    def per_customer(self, method: Any) -> tuple[Any, Inquiry]:
        """The same for a row for each customer; or as they are, where that does not matter."""
        from revelation.evaluation.customers import visits
        from revelation.evaluation.methods.demand import Demand

        customers = visits(method.log).customers
        if not customers or splits_clusters(method.log, self.by, self.where):
            return method, self
        each = Demand(customers.log, replace(method.options, fit=None))
        return each, self._carried(method, customers, lambda rule: method.tariff.sign * rule.price)

    def _within(self, whole: Method) -> tuple[Method, Inquiry]:
        if self.where is None:
            return whole, self
        subset = meeting(whole.log, self.where)
        return whole.within(subset), self._carried(whole, subset, lambda rule: rule)

    def _answered(self, whole: Method) -> Result:
        method, own = self._within(whole)
        groups = None if self.by is None else levels(method.log, self.by)
        policies = [Policy(name, rule) for name, rule in own.policies.items()]
        questions, against = asked(method, policies, own._baseline)
        result = climbed(method, questions, against, self.volume)
        if groups is not None:
            each = {
                name: _group(method, group, questions, against, self.volume)
                for name, group in track(list(groups), "Evaluating groups")
            }
            result = _with_groups(result, each)
        result = replace(result, targets=dict(self.policies), baseline_target=self.baseline)
        return replace(result, log=whole.log, fit=whole.fit, by=named_by(self.by), where=self.where)

    @property
    def _baseline(self) -> Policy | None:
        return None if self.baseline is None else baseline_of(self.baseline, self.policies)

    def _carried(self, method: Method, subset: Subset, form: Any) -> Inquiry:
        """An array or a function is read on the whole log, for which it was made, and then cut."""

        def rule(policy: Policy) -> Any:
            if isinstance(policy.rule, str | Real | RowRule) or subset.rows is None:
                return policy.rule
            return form(pick(method.checked(policy).rule, subset.rows))

        policies = {name: rule(Policy(name, given)) for name, given in self.policies.items()}
        named = self.baseline is None or isinstance(self.baseline, str)
        baseline = self.baseline if named else rule(Policy("baseline", self.baseline))
        return replace(self, policies=policies, baseline=baseline)


def _group(
    whole: Method,
    group: Subset,
    questions: Sequence[Question],
    against: Question | None,
    volume: float | None,
) -> Result:
    """The group's totals are for its share of the volume."""
    method = whole.within(group)

    def carried(question: Question) -> Question:
        rule = question.policy.rule
        rule = rule if group.rows is None else pick(rule, group.rows)
        return method.totalled(replace(question, policy=replace(question.policy, rule=rule)))

    share = volume and volume * group.log.rows / whole.log.rows
    return climbed(method, list(map(carried, questions)), against and carried(against), share)


def _with_groups(result: Result, groups: Mapping[str, Result]) -> Result:
    def grouped(policy: PolicyResult, each: Sequence[Any]) -> PolicyResult:
        return replace(policy, groups=Levels(zip(groups, each, strict=True)))

    policies = (grouped(p, [group[p.name] for group in groups.values()]) for p in result.policies)
    baseline = result.baseline and grouped(result.baseline, [g.baseline for g in groups.values()])
    return replace(result, policies=tuple(policies), baseline=baseline)
