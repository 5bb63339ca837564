"""A result's part of the saved document."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real
from typing import Any

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.evaluate import evaluate
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.evaluation.result import Result
from revelation.logs.policies import Policy
from revelation.logs.selection import Levels


def dump(result: Result, rows: bool) -> dict[str, Any]:
    """What `--json` prints, with the assumptions, and the policies that are numbers or text."""
    rules = []
    for name, rule in result.targets.items():
        if isinstance(rule, str | Real):
            rules.append([name, rule if isinstance(rule, str | int) else float(rule)])
        elif rows:
            offers, tariff = result.log.in_memory("Saving the rows"), result.log.revelation.tariff
            rules.append([name, tariff.sign * tariff.prices(offers, Policy(name, rule))])
    given = result.baseline_target
    baseline = given if isinstance(given, str | Real) else None
    extra = {"assumptions": result.assumptions, "rules": rules, "baseline_rule": baseline}
    return result.to_dict() | extra


def restore(saved: dict[str, Any], draws: dict[str, Array]) -> Result:
    return Result(
        rows=saved["rows"],
        level=saved["level"],
        policies=tuple(map(_policy, saved["policies"])),
        method=saved.get("method") or _method(saved["diagnostics"]),
        logging_value=_estimate(saved["logging_value"]),
        assumptions=saved["assumptions"] and tuple(saved["assumptions"]),
        notes=tuple(saved["notes"]),
        diagnostics=saved["diagnostics"],
        draws=draws,
        targets=dict(saved["rules"]),
        baseline_target=saved.get("baseline_rule"),
        baseline=_policy(saved["baseline"]) if saved.get("baseline") else None,
        volume=saved.get("volume"),
        unit=saved.get("unit", "customer"),
        by=saved.get("by"),
        where=saved.get("where"),
        per_customer=_part(saved.get("per_customer")),
        latest=_part(saved.get("latest")),
        logging_conversion=_estimate(saved.get("logging_conversion")),
    )


def _part(saved: dict[str, Any] | None) -> Result | None:
    """A result within a result has its figures, and no draws."""
    return restore({**saved, "assumptions": None, "rules": []}, {}) if saved else None


def with_log(result: Result, log: Any) -> Result:
    """A restored result, which can give inclusion probabilities again where it has the log."""

    def inclusion(name: str) -> Array:
        if log is None or name not in result.targets:
            raise InputError(
                "Inclusion probabilities need each row and its price under the policy, which "
                "this file lacks. Evaluate the policy on the log again."
            )
        policy = {name: result.targets[name]}
        again = evaluate(log, policy, where=result.where, level=result.level, fit=result.fit)
        return again.inclusion_probability(name).to_numpy()

    return replace(result, log=log, inclusion=inclusion)


def _method(diagnostics: dict[str, Any]) -> str:
    """Version 1 does not name the method, but each left its own diagnostics."""
    marks = {"families": "demand posterior", "r_hat": "population posterior"}
    named = (name for key, name in marks.items() if key in diagnostics)
    return next(named, diagnostics.get("value", "slot reweighting"))


def _policy(saved: dict[str, Any]) -> PolicyResult:
    lift, estimators, groups = saved["lift"], saved["estimators"], saved.get("groups")
    return PolicyResult(
        name=saved["name"],
        status=saved["status"],
        value=Estimate(*_interval(saved["value"])),
        lift=lift and Lift(*_interval(lift), lift["probability_positive"]),
        bounds=_bounds(saved["bounds"]),
        revealed_bounds=_bounds(saved["revealed_bounds"]),
        estimators=estimators and {name: _estimate(found) for name, found in estimators.items()},
        not_computable=saved["not_computable"],
        unsupported_share=saved["unsupported_share"],
        reason=saved["reason"],
        effective_sample_size=saved["effective_sample_size"],
        notes=tuple(saved["notes"]),
        true_value=saved["true_value"],
        lift_bounds=_bounds(saved["lift_bounds"]) if saved.get("lift_bounds") else None,
        relative_lift=_estimate(saved.get("relative_lift")),
        total_lift=_estimate(saved.get("total_lift")),
        conversion=_estimate(saved.get("conversion")),
        rows=saved.get("rows"),
        groups=groups and Levels({name: _policy(group) for name, group in groups.items()}),
    )


def _interval(saved: dict[str, float]) -> tuple[float, float, float]:
    return saved["estimate"], saved["lower"], saved["upper"]


def _estimate(saved: dict[str, float] | None) -> Estimate | None:
    return Estimate(*_interval(saved)) if saved else None


def _bounds(saved: dict[str, float]) -> Bounds:
    return Bounds(saved["low"], saved["high"], saved["lower"], saved["upper"])
