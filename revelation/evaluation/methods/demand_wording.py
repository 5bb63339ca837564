"""What a price log's result says of its assumptions, and of what the checks found."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from revelation.evaluation.methods.records import Account

if TYPE_CHECKING:
    from revelation.evaluation.methods.demand import Demand


def account(method: Demand) -> Account:
    context, rising = method.tariff.context, method.log.roles.rising
    monotone = (
        "accepts an amount would accept more"
        if rising
        else "buys at a price would buy at a lower one"
    )
    named = ", ".join(context) if len(context) <= 8 else f"the {len(context)} features"
    given = f", given {named}" * bool(context)
    assumptions = (
        f"assume only that whoever {monotone}.",
        f"also assume that offers were unrelated to what customers would pay{given}.",
        f"also uses a prior on the shape of demand ({method.fit.weights}).",
    )
    if limit := method.options.max_elasticity:
        capped_too = (
            f"{assumptions[1][:-1]}, and that elasticity is nowhere over {limit:g} in size."
        )
        assumptions = assumptions[0], capped_too, assumptions[2]
    if method.tariff.earnings:
        assumptions = (
            f"{assumptions[0]} At another price, a row earns within the range of the logged "
            "rewards for its outcome.",
            f"{assumptions[1]} Between two tried prices, what a sale brings on average lies "
            "between what it brings at those two, and likewise for a refusal. Past the tried "
            "prices it is only within the range.",
            f"{assumptions[2]} What a sale or a refusal brings is a regression on the features "
            "and the price.",
        )
    notes = list(findings(method))
    if rising and method.tariff.is_revenue:
        notes.append(
            "The reward is the amount itmethod. Give a margin, such as 100 - price, for gains."
        )
    diagnostics = {
        **method.fit.diagnostics,
        "contradicts_monotone_demand": method.fit.contradicted,
        # The ends of an interval follow the answers, so they do not show how offers were set.
        "assignment": method.logging.assignment if method.log.roles.price else None,
        "assignment_stated": method.logging.stated,
        "reference": method.logging.reference.feature,
        **({"max_elasticity": limit} if limit else {}),
    }
    return Account(assumptions, notes, diagnostics)


def findings(method: Demand) -> Iterator[str]:
    """What the checks found."""
    fit, roles = method.fit, method.log.roles
    if fit.contradicted:
        way = "less often at higher amounts" if roles.rising else "more often at higher prices"
        yield (
            f"The data contradict monotone demand: comparable customers accepted {way}. Prices "
            "were probably set on something outside the features; add it as a feature. If the "
            f"direction is the other way, {'leave out' if roles.rising else 'use'} rising."
        )
    if fit.confounded:
        yield (
            "The propensities depend on something that is not among the features, so values "
            "rest on the doubly robust estimate. Add that as a feature to narrow the intervals."
        )
    yield from method.logging.notes(roles)
    if roles.cluster and fit.design_effect > 1.005:
        yield (
            f"Rows that share a {roles.cluster} are alike: "
            f"{fit.design_effect:.3g} rows are worth one independent row."
        )
