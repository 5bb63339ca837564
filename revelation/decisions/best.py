"""The best price: check the question, choose, and value the choice honestly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from revelation.decisions import choice
from revelation.decisions.candidates import top_sale
from revelation.decisions.frontier import frontier
from revelation.decisions.groups import Groups, with_feature
from revelation.decisions.limits import Limits
from revelation.decisions.policy import Personalised, PricePolicy, Uniform
from revelation.decisions.products import by_group
from revelation.decisions.recommendation import PERSONALISED, Recommendation
from revelation.decisions.selection_bias import discounted
from revelation.decisions.terms import OBJECTIVES, Terms
from revelation.errors import InputError
from revelation.evaluation.drift import drift
from revelation.evaluation.fit import Families, Fit, Inference
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.options import Options, checked_volume
from revelation.evaluation.policy_result import Lift
from revelation.evaluation.questions import Inquiry
from revelation.evaluation.result import Result
from revelation.keywords import known_keywords
from revelation.logs.log import Log, price_log
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy, baseline_of
from revelation.logs.price_policies import Tariff
from revelation.logs.prices import same

#: So many customers stand for the log when candidates are compared.
_FEW = 1_024


@known_keywords
def optimize(
    log: Log[Any, Any],
    *,
    baseline: Any = None,
    confidence: float = 0.8,
    volume: float | None = None,
    by: str | None = None,
    personalised: bool = False,
    where: str | None = None,
    objective: str = "supported",
    floor: float | str | None = None,
    ceiling: float | str | None = None,
    prices: ArrayLike | None = None,
    min_conversion: float | None = None,
    level: float = 0.95,
    seed: int = 0,
    family: Families | None = None,
    prior_scales: Mapping[str, float] | None = None,
    inference: Inference | None = None,
    fit: Fit | None = None,
) -> Recommendation:
    """The best allowed prices, whether to switch to them, and a value free of the winner's curse.

    With a reference price, stated or found, the choice is a multiple of that.

    Args:
        log: A price log.
        baseline: Today's prices, as any policy. Default: the logging policy.
        confidence: The probability of beating the baseline that a change needs.
        volume: How many customers, or offers, the total lift is for.
        by: A column, such as the product. Each of its levels gets a price of its own.
        personalised: Instead, give each customer a price of their own, from the features.
        where: A condition on the columns. The choice is for the rows that meet it.
        objective: "supported" maximises the posterior mean, but counts a price at its worst case
            wherever the log cannot show it. "mean" trusts the prior there too. "worst" maximises
            the lower sharp bound, and "regret" minimises the worst regret within the bounds.
        floor: The lowest price allowed: a number, or an expression in the columns.
        ceiling: The highest price allowed, likewise.
        prices: The only prices, or multiples, allowed. Default: the logged ones; for "mean" and
            "regret", also a grid from the floor to the ceiling, or else across the logged range.
        min_conversion: The least share of all customers who must be expected to buy.
        level: The coverage of every interval.
        seed: The same seed gives the same answer.
        family: As for `fit`.
        prior_scales: As for `fit`.
        inference: As for `fit`.
        fit: Instead of those three, a ready fit of this log.
    """
    options, log = Options(level, seed, family, prior_scales, inference, fit), price_log(log)
    limits = Limits.of(log, floor, ceiling, prices)
    wanted = None if min_conversion is None else _share(min_conversion, "min_conversion")
    terms = Terms(objective, limits.floor, limits.ceiling, wanted, _share(confidence, "confidence"))
    _check_question(limits.tariff, personalised, by, objective)
    whole = Demand(log if by is None else with_feature(log, by, fit is not None), options)
    inquiry = Inquiry({}, baseline, checked_volume(volume), where=where)
    method, own = inquiry.deciding(whole)
    if moved := drift(method):
        inquiry = inquiry.narrowed(moved.where)
        method, own = inquiry.deciding(whole)
    log, today = method.log, _today(method, own.baseline)
    limits = limits.relative_to(method)
    few, sale = log.represented(_FEW).in_memory("A sample"), top_sale(log, method.logging)

    def recommended(chosen: choice.Choice, rules: Any, revise: Any, **more: Any) -> Recommendation:
        result = replace(inquiry, policies=rules).answered(whole)
        if by is not None and where is not None:  # Other groups have no price.
            result = _without_rules(result)
        deciding = revise(result.deciding)
        if moved:
            diagnostics = {**deciding.diagnostics, "drift": moved.sentence}
            deciding = replace(deciding, diagnostics=diagnostics)
        broken, limited = _limited(method, chosen.policy, today)
        return Recommendation(
            result=replace(result, per_customer=deciding) if result.per_customer else deciding,
            terms=terms,
            policy=chosen.policy,
            outside=chosen.outside,
            sold=sale > -np.inf,
            broken=(*broken, *_too_few(deciding, wanted)),
            limited=limited,
            gain=_gain(deciding),
            **more,
        )

    if by is not None:
        table = by_group(method, few, Groups.of(log, by, limits), terms, today)
        rules = {f"by {by}": table.choice.policy}
        return recommended(
            table.choice, rules, table.revise, groups=table.rows, frontier=table.frontier
        )
    usual = None
    if personalised:
        _check_comparable(log, method.fit)
        log.parts.sum(limits.refuse_unreferenced)
    flat, considered = choice.flat(method, few, limits, objective, wanted)
    assert isinstance(flat.policy, Uniform)
    choices, rules = {flat.policy.name: flat}, {flat.policy.name: flat.policy.rule}
    if personalised:
        offsets = limits.candidates(log, method.logging, between=objective in ("mean", "regret"))
        schema = log.sample.features.schema
        policy = Personalised(limits, method.fit, schema, offsets, objective, sale)
        personal, usual = choice.personal(method, few, policy, wanted)
        choices, rules = (
            {PERSONALISED: personal, **choices},
            {PERSONALISED: personal.policy, **rules},
        )
    curses = {name: one.selection_bias for name, one in choices.items()}
    return recommended(
        next(iter(choices.values())),
        rules,
        partial(discounted, curses=curses, seed=seed),
        flat=limits.setting(flat.policy.offset),
        candidates=tuple(considered),
        frontier=frontier([candidate.point for candidate in considered]),
        usual_prices=usual,
    )


def _today(method: Demand, baseline: Any) -> Policy | None:
    """The baseline, which is refused now if it is bad. A log of intervals may have none."""
    rule = method.log.roles.price if baseline is None else baseline
    return None if rule is None else method.checked(baseline_of(rule, {}))


def _limited(method: Demand, policy: PricePolicy, today: Policy | None) -> tuple[list[str], float]:
    """The limits that the baseline breaks, and the share whom a limit moves off a flat choice."""
    limits, revelation = policy.limits, method.log.revelation
    if limits.floor is None and limits.ceiling is None:
        return [], 0.0

    def counts(part: Offers) -> Any:
        marks = np.zeros((3, len(part)), bool)
        if today:
            marks[:2] = limits.broken_by(part, revelation.choice(part, today).price)
        if isinstance(policy, Uniform):
            free = replace(policy, limits=replace(limits, floor=None, ceiling=None))
            marks[2] = ~same(policy.stored(part), free.stored(part))
        return marks @ part.count

    floor, ceiling, moved = method.log.parts.sum(counts)
    return ["floor"] * bool(floor) + ["ceiling"] * bool(ceiling), float(moved / method.log.rows)


def _without_rules(result: Result) -> Result:
    each = result.per_customer
    return replace(result, targets={}, per_customer=each and _without_rules(each))


def _too_few(result: Result, wanted: float | None) -> list[str]:
    share = result.baseline.conversion if result.baseline else result.logging_conversion
    return ["min_conversion"] if wanted and share and share.estimate < wanted else []


def _gain(result: Result) -> Lift | None:
    value = result.draws["value"]
    if value.shape[-1] == 1:
        return None
    return Lift.from_draws(value[..., 0] - value[..., -1], result.level)


def _share(given: Any, name: str) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) <= 1:
        raise InputError(f"{name} must be a share from 0 to 1, such as 0.8, not {given!r}.")
    return float(given)


def _check_question(tariff: Tariff, personalised: bool, by: Any, objective: str) -> None:
    if objective not in list(OBJECTIVES):
        raise InputError(f"objective must be one of {', '.join(OBJECTIVES)}, not {objective!r}.")
    if tariff.roles.rising and tariff.is_revenue:
        raise InputError(
            "Acceptance rises with the amount, and the reward is the amount itself, so more is "
            "always better. Give a margin, such as 100 - price."
        )
    if personalised and by is not None:
        raise InputError("Give by or personalised, not both. To personalise, make it a feature.")
    if personalised and not tariff.context:
        raise InputError("A personalised policy needs features. Name some when reading the log.")


def _check_comparable(log: Log[Any, Any], fit: Fit) -> None:
    propensity = None if fit.logging.model.density else log.sample.rows.propensity
    if fit.logging.fixed or (propensity is not None and propensity.min() > 1 - 1e-9):
        raise InputError(
            "No customer could have been offered another price, so the log cannot say which "
            "suits whom. Plan a price test with design."
        )
    if fit.contradicted:
        raise InputError(
            "The data contradict monotone demand, so prices were probably set on something "
            "outside the features. Add it as a feature before personalising."
        )
