"""A recommendation's part of the saved document: its candidates, and a policy that needs no log."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import polars as pl

from revelation.decisions.choice import Candidate
from revelation.decisions.frontier import Point
from revelation.decisions.limits import Limits, Setting
from revelation.decisions.policy import ByGroup, Personalised, PricePolicy, Uniform
from revelation.decisions.products import Row
from revelation.decisions.recommendation import Recommendation
from revelation.decisions.terms import Terms
from revelation.demand.families import Family
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.policy_result import Lift
from revelation.evaluation.result import Result
from revelation.logs.price_policies import Tariff
from revelation.logs.roles import Roles
from revelation.logs.selection import Levels
from revelation.propensities.summary import Summary
from revelation.rewards.earnings import Basis, Earnings, Regression
from revelation.saving import encodings, fits, logging_policy, logs

_KEPT = ("candidates", "frontier", "groups", "outside", "sold", "broken", "limited", "gain")
_FIGURES = {
    **dict.fromkeys(["value", "reward", "conversion"], Estimate),
    "bounds": Bounds,
    "lift": Lift,
}


def dump(found: Recommendation) -> dict[str, Any]:
    whole = found.to_dict()
    return {
        **{key: whole[key] for key in (*_KEPT, "usual_prices")},
        "terms": asdict(found.terms),
        "flat": found.flat and asdict(found.flat),
        "policy": _dump_policy(found.policy, found.result),
    }


def restore(saved: dict[str, Any], result: Result, families: Sequence[Family]) -> Recommendation:
    terms, groups = Terms(**saved["terms"]), saved["groups"]
    policy = _restore_policy(saved["policy"], terms, result, families)
    rules = {} if groups and result.where else {result.policies[0].name: policy}
    return Recommendation(
        result=replace(result, targets=rules | dict(result.targets)),
        terms=terms,
        policy=policy,
        flat=saved["flat"] and Setting(**saved["flat"]),
        candidates=tuple(_record(Candidate, one) for one in saved["candidates"]),
        frontier=tuple(_record(Point, one) for one in saved["frontier"]),
        groups=groups and Levels({name: _record(Row, row) for name, row in groups.items()}),
        outside=saved["outside"],
        sold=saved["sold"],
        broken=tuple(saved["broken"]),
        limited=saved["limited"],
        gain=saved["gain"] and Lift(**saved["gain"]),
        usual_prices=saved["usual_prices"],
    )


def _record(kind: Any, saved: dict[str, Any]) -> Any:
    figures = {k: _FIGURES[k](**v) for k, v in saved.items() if k in _FIGURES and v}
    return kind(**{field.name: saved[field.name] for field in fields(kind)} | figures)


def _dump_policy(policy: PricePolicy, result: Result) -> dict[str, Any]:
    limits = policy.limits
    saved = {
        "keywords": logs.keywords(limits.tariff.roles),
        "listed": limits.listed,
        "reference": logging_policy.dump(limits.reference),
    }
    if isinstance(policy, Uniform):
        return {**saved, "kind": "uniform", "offset": policy.offset}
    if isinstance(policy, ByGroup):
        return {**saved, "kind": "by", "by": policy.by, "offsets": list(policy.offsets.items())}
    assert isinstance(policy, Personalised)
    earnings: Any = limits.tariff.earnings
    return {
        **saved,
        "kind": "personalised",
        "fit": None if policy.fit is result.fit else fits.dump(policy.fit),
        "features": [[name, kind == pl.String] for name, kind in policy.features.items()],
        "candidates": policy.candidates,
        "top_sale": np.array(policy.top_sale),
        "bonus": policy.bonus,
        "earnings": earnings and _dump_earnings(earnings),
    }


def _restore_policy(
    saved: dict[str, Any], terms: Terms, result: Result, families: Sequence[Family]
) -> PricePolicy:
    roles: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in saved["keywords"].items()}
    earnings = saved.get("earnings") and _restore_earnings(saved["earnings"])
    tariff = replace(Tariff.of(Roles(**roles)), earnings=earnings)
    reference = logging_policy.restore(saved["reference"])
    limits = Limits(tariff, terms.floor, terms.ceiling, saved["listed"], reference)
    if saved["kind"] == "uniform":
        return Uniform(limits, saved["offset"])
    if saved["kind"] == "by":
        return ByGroup(limits, saved["by"], dict(saved["offsets"]))
    return Personalised(
        limits=limits,
        fit=fits.restore(saved["fit"], families) if saved["fit"] else result.fit,
        features=pl.Schema(
            {n: pl.String() if text else pl.Float64() for n, text in saved["features"]}
        ),
        candidates=saved["candidates"],
        objective=terms.objective,
        top_sale=float(saved["top_sale"]),
        bonus=saved["bonus"],
    )


def _dump_earnings(earnings: Earnings) -> dict[str, Any]:
    """The means alone, which are all that a policy reads."""
    basis, summary = earnings.basis, earnings.basis.encoding.extend
    return {
        "encoding": encodings.dump(basis.encoding),
        "summary": logging_policy.dump(summary.model) if isinstance(summary, Summary) else None,
        "multiplied": basis.multiplied,
        "knots": basis.knots,
        "logging": logging_policy.dump(basis.logging),
        "refusal": earnings.refusal.coefficients,
        "sale": earnings.sale.coefficients,
    }


def _restore_earnings(saved: dict[str, Any]) -> Earnings:
    summary = saved["summary"] and Summary(logging_policy.restore(saved["summary"]))
    encoding = encodings.restore(saved["encoding"], summary)
    logging = logging_policy.restore(saved["logging"])
    refusal, sale = (Regression.exact(saved[outcome]) for outcome in ("refusal", "sale"))
    return Earnings(Basis(encoding, saved["multiplied"], saved["knots"], logging), refusal, sale)
