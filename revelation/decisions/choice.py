"""Choosing among the candidates: one price for everybody, or a price for each customer."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.decisions import selection_bias
from revelation.decisions.candidates import Candidates, if_sold
from revelation.decisions.limits import Limits
from revelation.decisions.policy import PricePolicy
from revelation.errors import InputError
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.methods.demand import Demand
from revelation.logs.offers import Offers
from revelation.processes.kinds.valuations import PriceLog

#: The share of customers at an end of their logged range that is worth a warning.
_NOTABLE = 0.05
#: The same for a flat price: the chance that an end of the range earns as much as the choice.
_PLAUSIBLE = 0.1


@dataclass(frozen=True)
class Candidate:
    """One flat price, as `evaluate` would report it: with no allowance for being chosen."""

    price: float
    status: str
    value: Estimate
    bounds: Bounds
    #: What the objective maximises. For "regret", the worst regret negated.
    score: float
    #: Whether its value may well be as high as the chosen price's.
    contender: bool


@dataclass(frozen=True)
class Choice:
    """What was chosen, as a policy for `evaluate`, and what to know about the choice."""

    rule: Any
    selection_bias: float
    #: For "above" and "below", the share of customers whose best price may lie there.
    outside: dict[str, float]


def flat(
    method: Demand, table: Candidates, limits: Limits, objective: str
) -> tuple[Choice, list[Candidate]]:
    """The scores come from each price's ladder, so they survive a wrong demand family."""
    log, prices = method.log, table.price[:, 0]
    ladders = method.flat(prices)
    bounds = [method.verdict(ladder).bounds for ladder in ladders]
    values = method.values(ladders)
    draws = np.array([value.draws for value in values])
    lows = np.array([method.posterior(ladder).end(0) for ladder in ladders])
    score = _flat_score(table, ladders, bounds, draws, lows, objective)
    best = int(score.argmax())
    if objective in ("supported", "worst") and np.isinf(table.above[0]).all():
        way = "below" if log.roles.rising else "above"
        raise InputError(
            f"Every allowed price lies {way} those logged, where the log says nothing. Test some "
            "with design, or choose the objective mean to let the prior decide."
        )
    probability = (draws >= draws[best]).mean(axis=1)
    candidates = [
        Candidate(
            float(log.revelation.tariff.sign * prices[at]) + 0.0,
            "bounded" if ladders[at].sharp.unsupported else "identified",
            values[at].value,
            bounds[at],
            float(score[at]),
            bool(probability[at] > (1 - method.level) / 2),
        )
        for at in range(len(prices))
    ]
    hopeful = np.array([ends.high > draws[best].mean() for ends in bounds])
    plausible = (probability > _PLAUSIBLE) & (table.sold[:, 0] | (prices == prices[best]))
    lines = prices, table.mean(table.covered) > 0.5, plausible, hopeful
    outside = _outside(log, limits, np.ones(1), *(line[:, None] for line in lines))
    settled = ladders[best].question.policy.on_policy or not table.sold.any()
    lucky = 0.0 if settled else _flat_bias(method, table, ladders, lows, score, objective)
    ordered = sorted(candidates, key=lambda candidate: candidate.price)
    return Choice(candidates[best].price, lucky, outside), ordered


def personal(
    log: PriceLog, few: Offers, policy: PricePolicy, seed: int
) -> tuple[Choice, list[float]]:
    """The choice, and the 5%, 50% and 95% points of its prices. `few` stands for the log."""
    table = policy.table(replace(policy.unpriced(few.table), count=few.count))
    score = table.score(policy.objective)
    won = np.arange(len(score))[:, None] == score.argmax(axis=0)
    errors = selection_bias.model_errors(
        log, table, _read_at(table, policy.objective), seed, pooled=False
    )
    hopeful = table.best > (won * table.cautious).sum(axis=0)
    outside = _outside(log, policy.limits, few.count, table.price, table.covered, won, hopeful)
    prices = log.revelation.tariff.sign * (won * table.price).sum(axis=0)
    usual = np.quantile(prices, [0.05, 0.5, 0.95], method="inverted_cdf", weights=few.count)
    return Choice(
        policy, float(table.mean(selection_bias.excess(score, errors))), outside
    ), usual.tolist()


def _flat_score(
    table: Candidates,
    ladders: list[Ladder],
    bounds: list[Bounds],
    draws: Array,
    lows: Array,
    objective: str,
) -> Array:
    low, high = np.array([(ends.low, ends.high) for ends in bounds]).T
    comparable = np.array(
        [ladder.sharp.placed or ladder.question.policy.on_policy for ladder in ladders]
    )
    if objective == "mean":
        return draws.mean(axis=1)
    if objective == "regret":
        regret = high[:, None] - low
        regret -= comparable * np.array([table.mean(table.slack(at)) for at in range(len(low))])
        np.fill_diagonal(regret, 0.0)
        return -regret.max(axis=0)
    if objective == "supported":
        low = lows.mean(axis=1) + comparable * table.mean(table.cautious - table.worst)
    return if_sold(low, table.sold[:, 0])


def _flat_bias(
    method: Demand,
    table: Candidates,
    ladders: list[Ladder],
    lows: Array,
    score: Array,
    objective: str,
) -> float:
    """A sharp bound has the model's error and a residual one. The value takes up a share of the
    residual, and that share is the posterior variance of the model's bias over the residual's."""
    log, seed, at = method.log, method.seed, _read_at(table, objective)
    errors = selection_bias.model_errors(log, table, at, seed, pooled=True)
    sharp, drawn, modelled = np.transpose(list(map(_variances, ladders, lows)))
    residual = np.maximum(sharp - errors.var(axis=0)[:, 0], sharp / 4) + 1e-300
    taken = np.clip(drawn - modelled, 0, residual) / residual
    # Prices that lean on the same logged one share its luck.
    source = np.unique(table.mean(np.where(np.isinf(at), 0, at)), return_inverse=True)[1]
    rng = np.random.default_rng([seed, 1])
    noise = rng.standard_normal((len(errors), len(score)))
    noise = noise[:, source] * np.sqrt(residual)
    if np.average(log.sample.rows.exact, weights=log.sample.weight) > 0.5:
        noise = _bridge(1 - table.mean(table.demands[0]), len(errors), rng) * np.sqrt(sharp)
    reported = errors + (taken * noise)[..., None]
    scored = errors + noise[..., None] if objective in ("worst", "regret") else reported
    return max(float(selection_bias.excess(score[:, None], scored, reported)[0]), 0.0)


def _bridge(refusing: Array, draws: int, rng: np.random.Generator) -> Array:
    """Standard errors at each price where valuations are seen exactly, so prices share rows."""
    steps = np.maximum(np.diff(refusing, prepend=0, append=1), 1e-12)
    walk = np.cumsum(rng.standard_normal((draws, len(steps))) * np.sqrt(steps), axis=1)
    tied = walk[:, :-1] - walk[:, -1:] * refusing
    return tied / tied.std(axis=0)


def _variances(ladder: Ladder, low: Array) -> tuple[float, float, float]:
    """Of the low end's estimate and posterior, less the sampling of customers; then the model's."""
    sampled = ladder.sharp_terms.low.model.variance
    return (
        max(ladder.sharp.ends[0].mean.variance - sampled, 0.0),
        low.var() - sampled,
        ladder.draws(ladder.sharp_terms.low.posterior).var(),
    )


def _read_at(table: Candidates, objective: str) -> Array:
    return table.price if objective == "mean" else table.informing


def _outside(log: PriceLog, limits: Limits, count: Array, *lines: Array) -> dict[str, float]:
    """`lines` say, by candidate and customer: the price, whether it is in the logged range,
    whether it may be the best, and whether its upper bound beats the choice."""
    shares = {}
    for way, limit in ((1, limits.most), (-1, limits.least)):
        price, covered, contender, hopeful = (line[::way] for line in lines)
        beyond = ~np.logical_or.accumulate(covered[::-1])[::-1]
        beyond &= covered.any(axis=0) | (way * price > way * log.sample.rows.ends[0].mean())
        if limits.listed is not None:
            doubt = (beyond & hopeful).any(axis=0)
        else:
            edge = np.vstack([beyond[1:], np.ones_like(beyond[:1])])
            doubt = (edge & contender & (beyond | (way * price < way * limit))).any(axis=0)
        if (share := float(np.average(doubt, weights=count))) > _NOTABLE:
            shares["above" if way * log.revelation.tariff.sign > 0 else "below"] = share
    return shares
