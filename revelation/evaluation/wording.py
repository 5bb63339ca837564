"""The sentences that explain a price log's result."""

from __future__ import annotations

from collections.abc import Iterator

from revelation.display import percent
from revelation.estimators.dependence import Dependence
from revelation.evaluation.fit import Fit
from revelation.evaluation.ladder import Ladder
from revelation.logs.prices import same
from revelation.logs.pricing import PricingLog

TOO_MANY_CELLS = "the log has too many rows times distinct prices to average over valuations."


def assumptions(log: PricingLog, fit: Fit) -> tuple[str, str, str]:
    """What each rung of the ladder takes for granted."""
    monotone = (
        "whoever accepts an amount would accept more"
        if log.columns.rising
        else "whoever buys at a price would buy at a lower one"
    )
    given = f", given {_listed(log.columns.context)}" if log.columns.context else ""
    families = ", ".join(f"{c['family']} {c['weight']:.0%}" for c in fit.diagnostics["families"])
    return (
        f"assume only that {monotone}.",
        f"also assume that offers were unrelated to what customers would pay{given}.",
        f"also uses a prior on the shape of demand ({families}).",
    )


def log_notes(log: PricingLog, fit: Fit, rewards: bool = True) -> Iterator[str]:
    if fit.contradicted:
        way = (
            "less often at higher amounts" if log.columns.rising else "more often at higher prices"
        )
        hint = "leave out" if log.columns.rising else "use"
        yield (
            f"The data contradict monotone demand: comparable customers accepted {way}. Prices "
            "were probably set on something outside the features; add it as a feature. If the "
            f"direction is simply the other way, {hint} rising."
        )
    if fit.confounded:
        yield (
            "The propensities depend on something that is not among the features, so values rest "
            "on the doubly robust estimate. Add that as a feature to narrow the intervals."
        )
    comparable = fit.support.comparable
    if fit.support.fixed or (comparable.anchor.feature and len(comparable.classes) == 1):
        yield "The features determine the logged price, so no customer could have got another."
    if rewards and log.columns.rising and log.columns.margin.text == "price":
        yield "The reward is the amount itself. Give a margin, such as 100 - price, to value gains."
    if log.columns.cluster:
        yield (
            f"Rows that share a {log.columns.cluster} are alike: "
            f"{fit.repeats:.3g} rows are worth one independent row."
        )


def policy_notes(kind: Dependence, ladder: Ladder) -> Iterator[str]:
    if kind.random and ladder.revealed_only and not ladder.is_logging:
        yield (
            "it follows the logged price, and the features do not explain "
            f"{'its own price' if kind.unseen else 'the logged one'}. Add what does as a feature."
        )
    elif kind.unseen:
        yield (
            "its price depends on something that is not among the features, so its value rests on "
            "the doubly robust estimate. Add that as a feature to narrow the interval."
        )
    if ladder.weight_excess > 0:
        yield (
            f"its importance weights average {1 + ladder.weight_excess:.2f}, not 1. Either the "
            "propensities are too small or rows are missing from the log, so distrust IPS."
        )


def why_bounded(log: PricingLog, ladder: Ladder) -> str:
    """For what share of customers the log is silent, and why."""
    if ladder.revealed_only:
        return (
            "Customers who got other prices are not comparable, and "
            f"{percent(ladder.unsupported)} did not reveal what they would do at its price."
        )
    if ladder.weight_excess < 0:
        return (
            f"The propensities show that about {percent(ladder.unsupported)} of customers could "
            "not have been offered its price, though the features do not say which."
        )
    over, under, dense = (ladder.share(name) for name in ("over", "under", "windowed"))
    between = ladder.unsupported - over - under - dense
    if log.columns.rising:
        over, under = under, over
    if ladder.fit.support.fixed:
        known = "the only price that they could have been offered"
    else:
        known = (
            f"every price that customers like them were {'asked' if log.intervals else 'offered'}"
        )
    # Where all these customers have the same nearest prices, name them.
    nearest = ladder.sums["nearest"]
    low, high = sorted(log.columns.sign * extent.least + 0.0 for extent in nearest)
    shared = all(same(extent.least, extent.most) for extent in nearest)
    pair = f"{low:.10g} and {high:.10g}, the nearest " if shared else ""
    parts = {
        f"lies above {known}" + f" (the highest is {low:.10g})" * shared: over,
        f"lies below {known}" + f" (the lowest is {high:.10g})" * shared: under,
        f"lies between {pair}prices that customers like them were offered": between,
        "lies among continuously varying prices, near to many but equal to none": dense,
    }
    said = [
        f"for {percent(part)} of customers it {why}" for why, part in parts.items() if part > 1e-9
    ]
    return (
        f"The log cannot show demand at its price: {'; '.join(said)}. "
        "Where the value lies within the sharp bounds is the prior's doing."
    )


def why_no_weights(kind: Dependence, ladder: Ladder) -> str | None:
    """Why IPS and its kin cannot be computed, if they cannot."""
    if unsupported := max(ladder.share("unsupported"), -ladder.weight_excess):
        if ladder.share("windowed") > unsupported / 2:
            return "prices vary continuously, so no one price has a positive probability."
        return "some customers had no chance of being offered the policy's price."
    if kind.random:
        return "the policy follows the logged price, so a match with that price is no random event."
    if not ladder.moments["weight"]:
        return "no customer happened to be offered the policy's price."
    return None


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names) if len(names) <= 8 else f"the {len(names)} features"
