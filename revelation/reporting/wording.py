"""The report's checks in plain words."""

from __future__ import annotations

from collections.abc import Iterator

from revelation.display import percent
from revelation.evaluation.policy_result import PolicyResult
from revelation.evaluation.result import Result


def checks(result: Result) -> Iterator[tuple[bool, str]]:
    """Whether each check passed, and what it found."""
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
