"""Evaluate policies on a price log."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.demand import npmle
from revelation.estimators import weighting
from revelation.estimators.dependence import Dependence
from revelation.estimators.intervals import Estimate, bounds_interval
from revelation.evaluation import wording
from revelation.evaluation.checks import policy_dependence
from revelation.evaluation.fit import Fit, fitted
from revelation.evaluation.ladder import Ladder, Logging
from revelation.evaluation.result import Lift, PolicyResult, Result
from revelation.evaluation.sums import Pass, valuations
from revelation.inference.nuts import CHAINS
from revelation.logs.pricing import PricingLog
from revelation.logs.targets import Target, checked
from revelation.progress import track

#: Policies in one pass over the log.
_BATCH = 8
#: The most rows × prices for which the 𝒮′ estimator is summed.
MAX_CELLS = 200_000_000
_WEIGHTED = ("ips", "snips", "dr")


def evaluate(
    log: PricingLog,
    policies: Mapping[str, Any],
    *,
    level: float,
    seed: int,
    family: Any = None,
    prior_scales: Mapping[str, float] | None = None,
    inference: str | None = None,
    fit: Fit | None = None,
) -> Result:
    targets = [checked(log, name, rule) for name, rule in policies.items()]
    fit = fitted(log, fit, family=family, prior_scales=prior_scales, inference=inference)
    kinds = [policy_dependence(log, fit.posterior, fit.repeats, target) for target in targets]
    cells = log.sample.customers if not log.sample.complete else len(log.sample)
    cells *= len(fit.support.comparable.classes)
    revelation = not log.intervals and not fit.support.fixed and cells <= MAX_CELLS
    found = list(ladders(log, fit, targets, kinds, seed, revelation=revelation))
    logging, draws = found[0].logging, {"value": np.array([_value(ladder) for ladder in found])}
    if logging:
        draws["lift"] = draws["value"] - logging.draws
    by_name = {target.name: target for target in targets}
    return Result(
        rows=log.rows,
        level=level,
        policies=tuple(map(partial(_answer, log, level), targets, kinds, found)),
        logging_value=logging.mean.interval(level) if logging else None,
        assumptions=wording.assumptions(log, fit),
        notes=tuple(wording.log_notes(log, fit)),
        diagnostics={**fit.diagnostics, "contradicts_monotone_demand": fit.contradicted},
        draws={name: drawn.T.reshape(CHAINS, -1, len(found)) for name, drawn in draws.items()},
        log=log,
        fit=fit,
        targets=policies,
        inclusion=None
        if log.intervals
        else lambda name: _inclusion(log, fit, level, by_name[name]),
    )


def ladders(
    log: PricingLog,
    fit: Fit,
    targets: Sequence[Target],
    kinds: Sequence[Dependence],
    seed: int,
    **options: Any,
) -> Iterator[Ladder]:
    """Each policy's ladder. The options are those of `Pass`."""
    curve = npmle.of_log(log) if log.intervals and not log.sample.features.width else None
    recorded = log.sample.propensity is not None and bool(fit.support.comparable.classes.atom.all())
    listed = log.columns.logging is not None
    for start in track(range(0, len(targets), _BATCH), "Evaluating policies"):
        batch = slice(start, start + _BATCH)
        random = [kind.random for kind in kinds[batch]]
        job = Pass(fit, targets[batch], random, seed, log.sample.customers, curve=curve, **options)
        sums = log.parts.sum(job)
        logging = None if log.intervals else Logging(sums.pop(), fit, seed)
        for summed, kind in zip(sums, kinds[batch], strict=True):
            trusted = not (kind.unseen or fit.confounded or fit.contradicted)
            # Without the model, only weights can correct for what it misses. They need recorded
            # propensities where those are in doubt, and a policy that ignores the logged price.
            revealed_only = (fit.contradicted and not recorded) or (kind.random and not trusted)
            weighed = recorded and not kind.random
            yield Ladder(summed, fit, seed, logging, trusted, revealed_only, weighed, listed)


def _value(ladder: Ladder) -> Array:
    return ladder.logging.draws if ladder.logging and ladder.is_logging else ladder.draws


def _answer(
    log: PricingLog, level: float, target: Target, kind: Dependence, ladder: Ladder
) -> PolicyResult:
    value, logging, lift = Estimate.from_draws(_value(ladder), level), ladder.logging, None
    if logging:
        lift = Lift.from_draws(_value(ladder) - logging.draws, level)
        value = logging.mean.interval(level) if ladder.is_logging else value
    estimators, why_not = _estimators(kind, ladder, level) if logging else (None, {})
    weighted = bool(estimators and estimators["ips"]) and not ladder.is_logging
    return PolicyResult(
        name=target.name,
        status="bounded" if ladder.unsupported else "identified",
        value=value,
        lift=lift,
        bounds=bounds_interval(ladder.sharp("low"), ladder.sharp("high"), level),
        revealed_bounds=bounds_interval(ladder.revealed("low"), ladder.revealed("high"), level),
        estimators=estimators,
        not_computable=why_not,
        unsupported_share=ladder.unsupported,
        reason=wording.why_bounded(log, ladder) if ladder.unsupported else None,
        effective_sample_size=ladder.moments.effective_size("weight") if weighted else None,
        notes=tuple(wording.policy_notes(kind, ladder)),
    )


def _estimators(
    kind: Dependence, ladder: Ladder, level: float
) -> tuple[dict[str, Estimate | None], dict[str, str]]:
    """The estimates, and why each of the missing ones is missing."""
    assert ladder.logging
    moments, found, why_not = ladder.moments, {}, {}
    names = (*_WEIGHTED, "revelation_weighted")
    if ladder.is_logging:
        return dict.fromkeys(names, ladder.logging.mean.interval(level)), {}
    if reason := wording.why_no_weights(kind, ladder):
        why_not = dict.fromkeys(_WEIGHTED, reason)
    else:
        found = weighting.estimates(moments, *ladder.range)
    if "surplus" not in moments.names or ladder.weight_excess < 0 or ladder.revealed_only:
        why_not["revelation_weighted"] = reason or wording.TOO_MANY_CELLS
    else:
        # The 𝒮′ terms see only customers for whom the price can be revealed, which gives the
        # reward at the next supported price. The posterior adds the part that never is.
        share = np.mean(ladder.draws - ladder.end_draws("low")) if ladder.unsupported else 0.0
        found["revelation_weighted"] = replace(
            ladder.sharp("low"),
            estimate=float(
                np.clip(moments["low_model"] + share + moments["surplus"], *ladder.range)
            ),
            variance=float(ladder.draws.var() + moments.variance(surplus=1.0)),
            leverage=1 / moments.units,
        )
    return {name: found[name].interval(level) if name in found else None for name in names}, why_not


def _inclusion(log: PricingLog, fit: Fit, level: float, target: Target) -> Array:
    part = log.in_memory("A table of inclusion probabilities")
    prices, found = target.prices(part), np.empty((len(part), 3))
    blocks = list(part.blocks(max(500_000 // len(fit.support.comparable.classes), 256)))
    for at, offers in track(blocks, "Inclusion probabilities"):
        segment = fit.support.comparable.segment(offers.features, len(offers))
        found[at] = valuations(fit, offers, segment).inclusion(prices[at], level)
    return found
