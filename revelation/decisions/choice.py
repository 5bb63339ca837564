"""Choosing among the candidates: one price for everybody, or a price for each customer."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.decisions import curse
from revelation.decisions.limits import Limits
from revelation.decisions.menu import Menu, if_sold
from revelation.decisions.policy import PricePolicy
from revelation.errors import InputError
from revelation.estimators.dependence import Dependence
from revelation.estimators.intervals import Bounds, Estimate, bounds_interval
from revelation.evaluation.fit import Fit
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.pricing import ladders
from revelation.logs.pricing import Offers, PricingLog
from revelation.logs.targets import Target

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
    curse: float
    #: For "above" and "below", the share of customers whose best price may lie there.
    outside: dict[str, float]


def flat_ladders(
    log: PricingLog, fit: Fit, prices: Array, seed: int, **options: Any
) -> list[Ladder]:
    """For prices in the stored direction."""
    targets = [Target(f"{price:g}", float(price)) for price in log.columns.sign * prices]
    return list(ladders(log, fit, targets, [Dependence()] * len(targets), seed, **options))


def flat(
    log: PricingLog, menu: Menu, limits: Limits, objective: str, level: float, seed: int
) -> tuple[Choice, list[Candidate]]:
    """The scores come from each price's ladder, so they survive a wrong demand family."""
    prices = menu.price[:, 0]
    found = flat_ladders(log, menu.fit, prices, seed)
    bounds = [bounds_interval(x.sharp("low"), x.sharp("high"), level) for x in found]
    score = _flat_score(menu, found, bounds, objective)
    best, draws = int(score.argmax()), np.array([ladder.draws for ladder in found])
    if objective in ("supported", "worst") and np.isinf(menu.above[0]).all():
        way = "below" if log.columns.rising else "above"
        raise InputError(
            f"Every allowed price lies {way} those logged, where the log says nothing. Test some "
            "with design, or choose the objective mean to let the prior decide."
        )
    chance = (draws >= draws[best]).mean(axis=1)
    candidates = [
        Candidate(
            float(log.columns.sign * prices[at]) + 0.0,
            "bounded" if found[at].unsupported else "identified",
            Estimate.from_draws(draws[at], level),
            bounds[at],
            float(score[at]),
            bool(chance[at] > (1 - level) / 2),
        )
        for at in range(len(prices))
    ]
    hopeful = np.array([ends.high > draws[best].mean() for ends in bounds])
    plausible = (chance > _PLAUSIBLE) & (menu.sold[:, 0] | (prices == prices[best]))
    lines = prices, menu.mean(menu.covered) > 0.5, plausible, hopeful
    outside = _outside(log, limits, np.ones(1), *(line[:, None] for line in lines))
    settled = found[best].is_logging or not menu.sold.any()
    lucky = 0.0 if settled else _flat_curse(log, menu, found, score, objective, seed)
    ordered = sorted(candidates, key=lambda candidate: candidate.price)
    return Choice(candidates[best].price, lucky, outside), ordered


def personal(
    log: PricingLog, few: Offers, policy: PricePolicy, seed: int
) -> tuple[Choice, list[float]]:
    """The choice, and the 5%, 50% and 95% points of its prices. `few` stands for the log."""
    menu = policy.menu(replace(policy.unpriced(few.table), count=few.count))
    score = menu.score(policy.objective)
    won = np.arange(len(score))[:, None] == score.argmax(axis=0)
    errors = curse.model_errors(log, menu, _read_at(menu, policy.objective), seed, pooled=False)
    hopeful = menu.best > (won * menu.cautious).sum(axis=0)
    outside = _outside(log, policy.limits, few.count, menu.price, menu.covered, won, hopeful)
    prices = log.columns.sign * (won * menu.price).sum(axis=0)
    usual = np.quantile(prices, [0.05, 0.5, 0.95], method="inverted_cdf", weights=few.count)
    return Choice(policy, float(menu.mean(curse.excess(score, errors))), outside), usual.tolist()


def _flat_score(menu: Menu, found: list[Ladder], bounds: list[Bounds], objective: str) -> Array:
    low, high = np.array([(ends.low, ends.high) for ends in bounds]).T
    comparable = np.array([not x.revealed_only and x.weight_excess >= 0 for x in found])
    if objective == "mean":
        return np.array([ladder.draws.mean() for ladder in found])
    if objective == "regret":
        regret = high[:, None] - low
        regret -= comparable * np.array([menu.mean(menu.slack(at)) for at in range(len(low))])
        np.fill_diagonal(regret, 0.0)
        return -regret.max(axis=0)
    if objective == "supported":
        low = np.array([ladder.end_draws("low").mean() for ladder in found])
        low += comparable * menu.mean(menu.cautious - menu.worst)
    return if_sold(low, menu.sold[:, 0])


def _flat_curse(
    log: PricingLog, menu: Menu, found: list[Ladder], score: Array, objective: str, seed: int
) -> float:
    """A sharp bound has the model's error and a residual one. The value takes up a share of the
    residual, and that share is the posterior variance of the model's bias over the residual's."""
    at = _read_at(menu, objective)
    errors = curse.model_errors(log, menu, at, seed, pooled=True)
    sharp, drawn, modelled = np.transpose([_variances(ladder) for ladder in found])
    residual = np.maximum(sharp - errors.var(axis=0)[:, 0], sharp / 4) + 1e-300
    taken = np.clip(drawn - modelled, 0, residual) / residual
    # Prices that lean on the same logged one share its luck.
    source = np.unique(menu.mean(np.where(np.isinf(at), 0, at)), return_inverse=True)[1]
    rng = np.random.default_rng([seed, 1])
    noise = rng.standard_normal((len(errors), len(score)))
    noise = noise[:, source] * np.sqrt(residual)
    if np.average(log.sample.lower == log.sample.upper, weights=log.sample.weight) > 0.5:
        noise = _bridge(1 - menu.mean(menu.demands[0]), len(errors), rng) * np.sqrt(sharp)
    reported = errors + (taken * noise)[..., None]
    scored = errors + noise[..., None] if objective in ("worst", "regret") else reported
    return max(float(curse.excess(score[:, None], scored, reported)[0]), 0.0)


def _bridge(refusing: Array, draws: int, rng: np.random.Generator) -> Array:
    """Standard errors at each price where valuations are seen exactly, so prices share rows."""
    steps = np.maximum(np.diff(refusing, prepend=0, append=1), 1e-12)
    walk = np.cumsum(rng.standard_normal((draws, len(steps))) * np.sqrt(steps), axis=1)
    tied = walk[:, :-1] - walk[:, -1:] * refusing
    return tied / tied.std(axis=0)


def _variances(ladder: Ladder) -> tuple[float, float, float]:
    """Of the low end's estimate and posterior, less the sampling of customers; then the model's."""
    sampled = ladder.moments.variance(low_model=1.0)
    return (
        max(ladder.sharp("low").variance - sampled, 0.0),
        ladder.end_draws("low").var() - sampled,
        (ladder.sums["draws"][0] / ladder.customers).var(),
    )


def _read_at(menu: Menu, objective: str) -> Array:
    return menu.price if objective == "mean" else menu.informing


def _outside(log: PricingLog, limits: Limits, count: Array, *lines: Array) -> dict[str, float]:
    """`lines` say, by candidate and customer: the price, whether it is in the logged range,
    whether it may be the best, and whether its upper bound beats the choice."""
    found = {}
    for way, limit in ((1, limits.most), (-1, limits.least)):
        price, covered, contender, hopeful = (line[::way] for line in lines)
        beyond = ~np.logical_or.accumulate(covered[::-1])[::-1]
        beyond &= covered.any(axis=0) | (way * price > way * log.sample.ends[0].mean())
        if limits.listed is not None:
            doubt = (beyond & hopeful).any(axis=0)
        else:
            edge = np.vstack([beyond[1:], np.ones_like(beyond[:1])])
            doubt = (edge & contender & (beyond | (way * price < way * limit))).any(axis=0)
        if (share := float(np.average(doubt, weights=count))) > _NOTABLE:
            found["above" if way * log.columns.sign > 0 else "below"] = share
    return found
