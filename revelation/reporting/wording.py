"""A result in plain words, for a reader who is no statistician."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from revelation.display import decimals_for, percent
from revelation.estimators.intervals import Estimate
from revelation.evaluation.policy_result import PolicyResult
from revelation.evaluation.result import Result

BETTER, WORSE, SAME, OPEN = "Earns more", "Earns less", "No change", "Too close to call"
MAYBE_BETTER, MAYBE_WORSE, UNKNOWN = "May earn more", "May earn less", "The log cannot tell"


@dataclass(frozen=True)
class Reading:
    """What a result lets one say. Nothing is called better on the strength of the prior alone."""

    result: Result

    @cached_property
    def _digits(self) -> int:
        return decimals_for(p.value.upper - p.value.lower for p in self.result.policies)

    def number(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}z,.{self._digits}f}".replace("-", "−")

    def between(self, figure: Estimate, sign: str = "") -> str:
        return f"{self.number(figure.lower, sign)} to {self.number(figure.upper, sign)}"

    def verdict(self, policy: PolicyResult) -> str | None:
        """Against the logging policy, where there is one to compare with."""
        lift, earned = policy.lift, self.result.logging_value
        if lift is None:
            return None
        if lift.lower == lift.upper == 0:
            return SAME
        known = policy.status == "identified" and earned is not None
        if lift.lower > 0:
            return (
                BETTER if known or (earned and policy.bounds.lower > earned.upper) else MAYBE_BETTER
            )
        if lift.upper < 0:
            return (
                WORSE if known or (earned and policy.bounds.upper < earned.lower) else MAYBE_WORSE
            )
        return OPEN if known else UNKNOWN

    @cached_property
    def leader(self) -> PolicyResult:
        """The highest estimate, among the policies that are shown to gain if any is."""
        return max(
            self.result.policies, key=lambda p: (self.verdict(p) == BETTER, p.value.estimate)
        )

    def headline(self) -> str:
        return self.result.conditional(self._finding())

    def _finding(self) -> str:
        leader, several = self.leader, len(self.result.policies) > 1
        if leader.lift is None:
            about = f"about {self.number(leader.value.estimate)}"
            worth = about if leader.status == "identified" else self.between(leader.value)
            return f"“{leader.name}” would earn {worth} per customer"
        if self.verdict(leader) == BETTER:
            gain = (
                f"about {self.number(leader.lift.estimate)}"
                if leader.status == "identified"
                else self.between(leader.lift)
            )
            return f"“{leader.name}” would earn {gain} more per customer than the logged policy"
        if all(self.verdict(policy) == WORSE for policy in self.result.policies):
            who = "Each of these policies" if several else f"“{leader.name}”"
            return f"{who} would earn less than the logged policy"
        who = "any of these policies" if several else f"“{leader.name}”"
        return f"The log does not show that {who} would earn more"

    def answer(self) -> Iterator[str]:
        """The sentences under the headline."""
        leader, result = self.leader, self.result
        if earned := result.logging_value:
            yield (
                "The logged policy, which is the one that made this log, earned "
                f"{self.number(earned.estimate)} per customer."
            )
        yield (
            f"The estimate for “{leader.name}” is {self.number(leader.value.estimate)}, "
            f"with a likely range of {self.between(leader.value)}."
        )
        if result.assignment:
            yield result.assignment
        if leader.status == "bounded":
            yield "The log only bounds that figure: where it lies in the range is an assumption."
        others = [policy for policy in result.policies if policy is not leader]
        close = [f"“{p.name}”" for p in others if p.value.upper >= leader.value.lower]
        if close:
            rivals = " or ".join(close) if len(close) < 3 else f"{len(close)} other policies"
            yield f"These ranges leave room for {rivals} to do as well or better."
        elif others and all(policy.status == "identified" for policy in result.policies):
            yield "Its whole range lies above that of every other policy here."
        if len(close) >= 3:
            yield "The highest of many close estimates tends to be too high."

    def checks(self) -> Iterator[tuple[bool, str]]:
        """Whether each check passed, and what it found."""
        result = self.result
        if result.diagnostics.get("contradicts_monotone_demand"):
            yield False, "Demand runs the wrong way with the price, by more than chance allows."
        elif "contradicts_monotone_demand" in result.diagnostics and result.logging_value:
            yield True, "Demand does not run the wrong way with the price, beyond chance."
        if getattr(result.fit, "confounded", False):
            yield False, "The logged prices depend on something that is not among the features."
        if all(policy.status == "identified" for policy in result.policies):
            yield True, "Every policy takes only actions whose rewards this log can measure."
        # A general log's value is a weighted estimate itself, so it could hardly disagree.
        modelled = result.policies if result.method.endswith("posterior") else ()
        compared = [p for p in modelled if (p.estimators or {}).get("dr")]
        apart = [policy for policy in compared if _disagrees(policy)]
        if compared and not apart:
            yield (
                True,
                "Where it can be computed, the doubly robust estimate agrees with the value.",
            )
        for policy in result.policies:
            name, rows = f"“{policy.name}”", policy.effective_sample_size
            if share := policy.unsupported_share:
                yield False, f"For {percent(share)} of customers the log cannot measure {name}."
            if policy in apart:
                yield False, f"For {name} the doubly robust estimate disagrees with the value."
            if rows is not None and rows < 30:
                yield False, f"Only about {rows:.0f} rows directly match {name}."


def sentence(text: str) -> str:
    """With a capital at its start."""
    return text[:1].upper() + text[1:]


def _disagrees(policy: PolicyResult) -> bool:
    other = (policy.estimators or {})["dr"]
    return other is not None and (
        other.lower > policy.value.upper or other.upper < policy.value.lower
    )
