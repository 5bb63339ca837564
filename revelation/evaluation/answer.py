"""From a method and some policies to a result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from revelation.estimators.catalogue import ESTIMATORS
from revelation.estimators.estimator import Estimator, Evidence, NotComputable
from revelation.estimators.intervals import Estimate
from revelation.evaluation.draws import CHAINS, in_order_of
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.methods.method import Method
from revelation.evaluation.methods.records import Value
from revelation.evaluation.policy_result import PolicyResult
from revelation.evaluation.result import Result
from revelation.evaluation.sums import Question
from revelation.logs.log import unit
from revelation.logs.policies import Policy, baseline_of


def answer(
    method: Method,
    rules: Mapping[str, Any],
    baseline: Any = None,
    volume: float | None = None,
    conversion: bool = True,
) -> Result:
    """Check the policies, sum over the log, and climb each policy's ladder."""
    policies = [Policy(name, rule) for name, rule in rules.items()]
    questions, against = asked(
        method, policies, None if baseline is None else baseline_of(baseline, rules)
    )
    result = climbed(method, questions, against, volume, conversion)
    return replace(result, targets=dict(rules), baseline_target=baseline)


def asked(
    method: Method, policies: Sequence[Policy], baseline: Policy | None
) -> tuple[list[Question], Question | None]:
    """All are checked against the log before any long work."""
    checked = [method.checked(policy) for policy in [*policies, *filter(None, [baseline])]]
    questions = list(map(method.question, checked))
    return questions[: len(policies)], questions[-1] if baseline else None


def climbed(
    method: Method,
    questions: Sequence[Question],
    against: Question | None,
    volume: float | None,
    conversion: bool = True,
) -> Result:
    """Each policy's ladder and its lift. The baseline, where there is one, is evaluated last."""
    setting, size = method.setting(), len(questions)
    estimators = [estimator(setting) for estimator in ESTIMATORS]
    ladders = list(method.ladders([*questions, *filter(None, [against])], estimators))
    values, earned = method.values(ladders), method.logging_value(ladders[0])
    *shares, bought = (
        method.conversions(ladders, values) if conversion else [None] * (len(ladders) + 1)
    )
    results = [
        replace(_result(method, estimators, ladder, value), conversion=share)
        for ladder, value, share in zip(ladders, values, shares, strict=True)
    ]
    baseline = replace(results.pop(), lift=None) if against else None
    lifts = []
    for at, (ladder, value) in enumerate(zip(ladders[:size], values, strict=False)):
        if baseline:
            compared = method.against([ladder, ladders[-1]], [value, values[-1]])
            lift = compared and in_order_of(compared.draws, value.draws - values[-1].draws)
        else:
            compared, lift = method.against_logging(ladder, value), value.lift_draws
        if compared:
            worth = baseline.value if baseline else earned
            results[at] = compared.given_to(results[at], worth, volume, method.level)
            lifts.append(lift)
    account = method.account(ladders[:size], results)
    draws: dict[str, list[Any]] = {"value": [value.draws for value in values[:size]], "lift": lifts}
    by_policy = {
        k: np.transpose(d).reshape(CHAINS, -1, size) for k, d in draws.items() if len(d) == size
    }
    return Result(
        rows=method.log.rows,
        level=method.level,
        policies=tuple(results),
        method=method.name,
        logging_value=earned,
        assumptions=account.assumptions,
        notes=(*method.log.notes, *account.notes),
        diagnostics=account.diagnostics,
        draws={**by_policy, **account.draws},
        log=method.log,
        fit=method.fit,
        inclusion=method.inclusion({q.policy.name: q.policy for q in questions}),
        baseline=baseline,
        volume=volume,
        logging_conversion=bought,
        unit=unit(method.log),
    )


def _result(
    method: Method, estimators: Sequence[Estimator], ladder: Ladder, value: Value
) -> PolicyResult:
    verdict, policy, weight = method.verdict(ladder), ladder.question.policy, ladder.terms.weight
    evidence = Evidence(
        level=method.level,
        limits=ladder.limits,
        sharp=ladder.terms.sharp,
        bounds=verdict.bounds,
        weight=weight,
        obstacle=method.obstacle(ladder),
        time_uniform=method.time_uniform(ladder),
        variance=float(value.draws.var()),
        prior_part=value.prior_part,
    )
    estimates = {
        estimator.name: _estimate(estimator, terms, evidence)
        for estimator, terms in zip(estimators, ladder.terms.estimators, strict=True)
        if terms is not None
    }
    weighted = weight and not evidence.obstacle and not policy.on_policy
    return PolicyResult(
        name=policy.name,
        status="bounded" if verdict.reason else "identified",
        value=value.value,
        lift=value.lift,
        bounds=verdict.bounds,
        revealed_bounds=ladder.revealed_bounds(method.level),
        estimators={n: e if isinstance(e, Estimate) else None for n, e in estimates.items()}
        or None,
        not_computable={n: e.reason for n, e in estimates.items() if isinstance(e, NotComputable)},
        unsupported_share=verdict.unsupported,
        reason=verdict.reason,
        effective_sample_size=weight.effective_size if weight and weighted else None,
        notes=(*ladder.question.notes, *verdict.notes),
        true_value=method.true_value(ladder),
        rows=method.log.rows,
    )


def _estimate(estimator: Estimator, terms: Any, evidence: Evidence) -> Estimate | NotComputable:
    if estimator.needs_weights and evidence.obstacle:
        return NotComputable(evidence.obstacle)
    return terms if isinstance(terms, NotComputable) else estimator.estimate(terms, evidence)
