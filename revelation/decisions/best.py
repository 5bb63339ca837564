"""The best price: check the question, choose, and value the choice honestly."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from revelation.decisions import choice
from revelation.decisions.candidates import Candidates, top_sale
from revelation.decisions.limits import Limits
from revelation.decisions.policy import PricePolicy
from revelation.decisions.recommendation import OBJECTIVES, PERSONALISED, Recommendation
from revelation.decisions.selection_bias import discounted
from revelation.errors import InputError
from revelation.evaluation.answer import answer
from revelation.evaluation.fit import Families, Fit, Inference
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.options import Options
from revelation.keywords import known_keywords
from revelation.logs.log import Log
from revelation.logs.price_policies import Tariff
from revelation.tables.parts import InMemory

#: So many customers stand for the log when candidates are compared.
_FEW = 1_024


@known_keywords
def optimize(
    log: Log[Any, Any],
    *,
    personalised: bool = False,
    objective: str = "supported",
    floor: float | None = None,
    ceiling: float | None = None,
    prices: ArrayLike | None = None,
    level: float = 0.95,
    seed: int = 0,
    family: Families | None = None,
    prior_scales: Mapping[str, float] | None = None,
    inference: Inference | None = None,
    fit: Fit | None = None,
) -> Recommendation:
    """The best flat price, or a personalised policy, with a value free of the winner's curse.

    Args:
        log: A price log.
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
        family: As for `fit`.
        prior_scales: As for `fit`.
        inference: As for `fit`.
        fit: Instead of those three, a ready fit of this log.
    """
    method = Demand(log, Options(level, seed, family, prior_scales, inference, fit))
    log, tariff = method.log, method.tariff
    limits = Limits.of(tariff.sign, floor, ceiling, prices)
    _check_question(tariff, personalised, objective)
    fit = method.fit
    candidates = limits.candidates(log, fit, between=objective in ("mean", "regret"))
    few, sale = log.represented(_FEW).in_memory("A sample"), top_sale(log)
    if personalised:
        _check_comparable(log, fit)
    table = Candidates.of(fit, tariff, few, candidates[:, None], sale)
    flat, considered = choice.flat(method, table, limits, objective)
    chosen, policy, usual = {f"flat {flat.rule:.10g}": flat}, None, None
    rules = dict.fromkeys(chosen, flat.rule)
    if personalised:
        schema = log.sample.features.schema
        policy = PricePolicy(fit, tariff, schema, limits, candidates, objective, sale)
        whole = isinstance(log.parts, InMemory)
        rule = policy.prices(log.in_memory("Pricing").table) if whole else policy
        personal, usual = choice.personal(log, few, policy, seed)
        chosen, rules = {PERSONALISED: personal, **chosen}, {PERSONALISED: rule, **rules}
    result = answer(method, rules)
    return Recommendation(
        result=discounted(result, {name: one.selection_bias for name, one in chosen.items()}, seed),
        objective=objective,
        flat_price=flat.rule,
        candidates=tuple(considered),
        outside=next(iter(chosen.values())).outside,
        limits=(floor, ceiling),
        sold=sale > -float("inf"),
        policy=policy,
        usual_prices=usual,
    )


def _check_question(tariff: Tariff, personalised: bool, objective: str) -> None:
    if objective not in list(OBJECTIVES):
        raise InputError(f"objective must be one of {', '.join(OBJECTIVES)}, not {objective!r}.")
    if tariff.roles.rising and tariff.is_revenue:
        raise InputError(
            "Acceptance rises with the amount, and the reward is the amount itself, so more is "
            "always better. Give a margin, such as 100 - price."
        )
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
