"""A result's decision and verdicts, in plain words for a reader who is no statistician."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from revelation.display import decimals_for, number
from revelation.estimators.intervals import Estimate
from revelation.evaluation.policy_result import PolicyResult

if TYPE_CHECKING:
    from revelation.evaluation.result import Result

BETTER, WORSE, SAME, OPEN = "Earns more", "Earns less", "No change", "Too close to call"
MAYBE_BETTER, MAYBE_WORSE, UNKNOWN = "May earn more", "May earn less", "The log cannot tell"


@dataclass(frozen=True)
class Reading:
    """What a result lets one say. Nothing is called better on the strength of the prior alone."""

    result: Result

    @cached_property
    def digits(self) -> int:
        policies = self.result.policies
        values = [*(p.value for p in policies), *filter(None, [self.result.baseline_value])]
        # A price at which hardly anybody buys has a tiny interval, and needs no more digits.
        widest = max(v.upper - v.lower for v in values)
        values = [v for v in values if max(abs(v.lower), abs(v.upper)) >= widest / 10]
        figures = [*values, *(p.lift for p in policies if p.lift)]
        return decimals_for((f.upper - f.lower for f in figures), (v.estimate for v in values))

    def number(self, value: float, sign: str = "") -> str:
        return number(value, self.digits, f"{sign},").replace("-", "−")

    def between(self, figure: Estimate, sign: str = "") -> str:
        return f"{self.number(figure.lower, sign)} to {self.number(figure.upper, sign)}"

    @property
    def baseline(self) -> str:
        """What lifts are measured from."""
        return f"“{self.result.baseline.name}”" if self.result.baseline else "the logged policy"

    def verdict(self, policy: PolicyResult, group: str | None = None) -> str | None:
        """Against the baseline, where there is one. `policy` may be that of a `group`."""
        lift, bounds, baseline = policy.lift, policy.lift_bounds, self.result.baseline
        if lift is None or policy.name in self.result.quantities:
            return None
        if lift.lower == lift.upper == 0:
            return SAME
        if baseline and baseline.groups and group is not None:
            baseline = baseline.groups[group]
        earned = self.result.logging_value
        measured = baseline.status == "identified" if baseline else earned is not None
        known = measured and policy.status == "identified"
        if bounds:
            least, most = bounds.lower, bounds.upper
        elif earned:  # From a file that was saved before lifts had bounds.
            least, most = policy.bounds.lower - earned.upper, policy.bounds.upper - earned.lower
        else:
            least = most = 0.0
        if lift.lower > 0:
            return BETTER if known or least > 0 else MAYBE_BETTER
        if lift.upper < 0:
            return WORSE if known or most < 0 else MAYBE_WORSE
        return OPEN if known else UNKNOWN

    @cached_property
    def rivals(self) -> list[PolicyResult]:
        """The policies, less any that is the baseline itself."""
        policies = self.result.policies
        return [p for p in policies if self.verdict(p) != SAME] or list(policies)

    @cached_property
    def leader(self) -> PolicyResult:
        """The highest estimate, among the policies that are shown to gain if any is."""
        if self.result.quantities:  # They are no rivals, so the first that was asked for leads.
            return self.result[self.result.quantities[0]]
        return max(self.rivals, key=lambda p: (self.verdict(p) == BETTER, p.value.estimate))

    def headline(self) -> str:
        result = self.result
        scope = f", where {result.where}" * bool(result.where)
        finding = self.finding() + scope
        if result.latest:
            latest = Reading(result.latest).finding()
            finding = (
                "The best price has moved over time, and in the latest period "
                f"{latest[0].lower()}{latest[1:]}"
            )
        return result.conditional(finding)

    def finding(self) -> str:
        leader, several, per = self.leader, len(self.rivals) > 1, f"per {self.result.unit}"
        if self.result.quantities:
            if leader.status == "identified":
                return f"“{leader.name}” is about {self.number(leader.value.estimate)}"
            lower, upper = map(self.number, (leader.bounds.lower, leader.bounds.upper))
            return f"The log puts “{leader.name}” between {lower} and {upper}"
        if leader.lift is None:
            about = f"about {self.number(leader.value.estimate)}"
            worth = about if leader.status == "identified" else self.between(leader.value)
            return f"“{leader.name}” would earn {worth} {per}"
        if self.verdict(leader) == BETTER:
            ends = leader.lift_bounds
            known = ends.low == ends.high if ends else leader.status == "identified"
            about = f"about {self.number(leader.lift.estimate)}"
            gain = about if known else self.between(leader.lift)
            return f"“{leader.name}” would earn {gain} more {per} than {self.baseline}"
        if all(self.verdict(policy) == WORSE for policy in self.rivals):
            who = "Each of these policies" if several else f"“{leader.name}”"
            return f"{who} would earn less {per} than {self.baseline}"
        who = "any of these policies" if several else f"“{leader.name}”"
        return f"The log does not show that {who} would earn more {per} than {self.baseline}"

    def answer(self) -> Iterator[str]:
        """The sentences under the report's headline."""
        leader, result = self.leader, self.result
        if baseline := result.baseline:
            yield (
                f"The baseline, {self.baseline}, would earn "
                f"{self.number(baseline.value.estimate)} per {result.unit}."
            )
        elif earned := result.logging_value:
            yield (
                "The logged policy, which is the one that made this log, earned "
                f"{self.number(earned.estimate)} per {result.unit}."
            )
        yield (
            f"The estimate for “{leader.name}” is {self.number(leader.value.estimate)}, "
            f"with a likely range of {self.between(leader.value)}."
        )
        if result.assignment:
            yield result.assignment
        if leader.status == "bounded":
            yield "The log only bounds that figure: where it lies in the range is an assumption."
        others = [p for p in self.rivals if p is not leader and not result.quantities]
        close = [f"“{p.name}”" for p in others if p.value.upper >= leader.value.lower]
        if close:
            rivals = " or ".join(close) if len(close) < 3 else f"{len(close)} other policies"
            yield f"These ranges leave room for {rivals} to do as well or better."
        elif others and all(policy.status == "identified" for policy in result.policies):
            yield "Its whole range lies above that of every other policy here."
        if len(close) >= 3:
            yield "The highest of many close estimates tends to be too high."
