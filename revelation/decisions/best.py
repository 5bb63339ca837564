"""The best price: check the question, choose, and value the choice honestly."""

from __future__ import annotations

from typing import Any

from revelation.decisions import choice
from revelation.decisions.curse import discounted
from revelation.decisions.limits import Limits
from revelation.decisions.menu import Menu, representatives, top_sale
from revelation.decisions.policy import PricePolicy
from revelation.decisions.recommendation import OBJECTIVES, PERSONALISED, Recommendation
from revelation.errors import InputError
from revelation.evaluation.evaluate import check_options, evaluate
from revelation.evaluation.fit import Fit, fitted
from revelation.logs.pricing import PricingLog
from revelation.tables.parts import InMemory


def optimize(
    log: PricingLog,
    *,
    personalised: bool = False,
    objective: str = "supported",
    floor: float | None = None,
    ceiling: float | None = None,
    prices: Any = None,
    level: float = 0.95,
    seed: int = 0,
    fit: Fit | None = None,
    **options: Any,
) -> Recommendation:
    """The best flat price, or a personalised policy, with a value free of the winner's curse.

    Args:
        log: A price log from `read_log`.
        personalised: Give each customer a price of their own, from the features.
        objective: "supported" maximises the posterior mean, but counts a price at its worst case
            wherever the log cannot show it. "mean" trusts the prior there too. "worst" maximises
            the lower sharp bound, and "regret" minimises the worst regret within the bounds.
        floor: The lowest price allowed.
        ceiling: The highest price allowed.
        prices: The only prices allowed. Default: the logged ones; for "mean" and "regret", also a
            grid from the floor to the ceiling, or else across the logged range.
        level: The coverage of every interval.
        seed: The same seed gives the same answer.
        fit: A ready fit of this log. Otherwise `options` go to `fit`.
    """
    check_options(level, seed)
    limits = Limits.of(log, floor, ceiling, prices)
    _check_question(log, personalised, objective)
    fit = fitted(log, fit, **options)
    candidates = limits.candidates(log, fit, between=objective in ("mean", "regret"))
    few, sale = representatives(log), top_sale(log)
    if personalised:
        _check_comparable(log, fit)
    menu = Menu.of(fit, few, candidates[:, None], sale)
    flat, table = choice.flat(log, menu, limits, objective, level, seed)
    chosen, policy, usual = {f"flat {flat.rule:.10g}": flat}, None, None
    rules = dict.fromkeys(chosen, flat.rule)
    if personalised:
        schema = log.sample.features.schema
        policy = PricePolicy(fit, log.columns, schema, limits, candidates, objective, sale)
        whole = isinstance(log.parts, InMemory)
        rule = policy.prices(log.in_memory("Pricing").table) if whole else policy
        personal, usual = choice.personal(log, few, policy, seed)
        chosen, rules = {PERSONALISED: personal, **chosen}, {PERSONALISED: rule, **rules}
    result = evaluate(log, rules, level=level, seed=seed, fit=fit)
    return Recommendation(
        result=discounted(result, {name: one.curse for name, one in chosen.items()}, seed),
        objective=objective,
        flat_price=flat.rule,
        candidates=tuple(table),
        outside=next(iter(chosen.values())).outside,
        limits=(floor, ceiling),
        sold=sale > -float("inf"),
        policy=policy,
        usual_prices=usual,
    )


def _check_question(log: PricingLog, personalised: bool, objective: str) -> None:
    columns = log.columns
    if objective not in list(OBJECTIVES):
        raise InputError(f"objective must be one of {', '.join(OBJECTIVES)}, not {objective!r}.")
    if columns.rising and columns.margin.text == "price":
        raise InputError(
            "Acceptance rises with the amount, and the reward is the amount itself, so more is "
            "always better. Give a margin, such as 100 - price."
        )
    if personalised and not columns.context:
        raise InputError("A personalised policy needs features. Name some when reading the log.")


def _check_comparable(log: PricingLog, fit: Fit) -> None:
    propensity = log.sample.propensity
    if fit.support.fixed or (propensity is not None and propensity.min() > 1 - 1e-9):
        raise InputError(
            "No customer could have been offered another price, so the log cannot say which "
            "suits whom. Plan a price test with design."
        )
    if fit.contradicted:
        raise InputError(
            "The data contradict monotone demand, so prices were probably set on something "
            "outside the features. Add it as a feature before personalising."
        )
