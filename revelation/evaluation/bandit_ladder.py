"""From a policy's weights to its bounds, value and lift. Each is linear in a few means."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.special import ndtr

from revelation.arrays import Array
from revelation.display import percent
from revelation.estimators import weighting
from revelation.estimators.intervals import Bounds, Estimate, Mean, bounds_interval
from revelation.estimators.moments import Moments
from revelation.evaluation.bandit_weights import Weights, moments_of
from revelation.evaluation.result import Lift, PolicyResult

DRAWS = 2_000
#: The chance of seeing weights so light under full support: first for doubt, then for a verdict.
_DOUBTFUL, _UNSUPPORTED = 0.025, 0.001

Ends = tuple[Mean, Mean]


@dataclass(frozen=True)
class Ladder:
    """Each rung is a pair of ends, which meet where the policy is identified."""

    revealed: Ends
    sharp: Ends
    lift: Ends | None
    unsupported: float = 0.0
    reason: str | None = None
    #: Wider ends for the value and the lift, which the intervals must also cover.
    doubts: tuple[tuple[Ends, Ends | None], ...] = ()
    size: float | None = None
    notes: tuple[str, ...] = ()
    moments: Moments | None = None


def climb(weights: Weights, by_model: bool) -> Ladder:
    """The supported part of the value is mean(predicted) + s·Σw·residual/Σw, for supported share s.

    With no model that is s·SNIPS. Where the weights fall short of s, some support is missing in
    rows that cannot be told apart, and only mean(w·r) is known to belong to the value.
    """
    log, target, (least, most) = weights.log, weights.target, weights.log.reward_range
    terms = weighting.terms(weights.weight, log.reward, np.zeros(1), weights.residual)
    terms |= {"seen": target.logged, "earned": target.logged * log.reward, "reward": log.reward}
    terms = {name: log.per_row(term) for name, term in terms.items()}
    predicted = np.zeros(len(log)) if weights.predicted is None else weights.predicted
    terms["dr"] += predicted
    terms |= {"direct": predicted, "supported": weights.supported}
    moments = moments_of(log, terms)
    size, weight, share = moments.effective_size("weight"), moments["weight"], moments["supported"]
    leverage = max(share / size if size else 0.0, 1 / moments.units)

    def ends(known: dict[str, float], mass: str, lever: float, lift: bool = False) -> Ends:
        """The `known` part of the value, with the worst and best reward outside `mass`."""
        base = moments["reward"] * lift

        def end(fill: float) -> Mean:
            slopes = {**known, "reward": -float(lift)}
            slopes[mass] = slopes.get(mass, 0.0) - fill
            estimate = fill + sum(slope * moments[name] for name, slope in slopes.items())
            return Mean(estimate, moments.variance(**slopes), lever, least - base, most - base)

        low = end(least)
        return low, low if mass == "supported" and share > 1 - 1e-9 else end(most)

    def rungs(known: dict[str, float], mass: str) -> tuple[Ends, Ends | None]:
        lift = None if log.sets else ends(known, mass, leverage, lift=True)
        return ends(known, mass, leverage), lift

    revealed = ends({"earned": 1.0}, "seen", 1 / moments.units)
    unplaced, notes, doubts = rungs({"ips": 1.0}, "weight"), target.notes, []
    missing = weights.support.source != "known" and _light(moments, weights.heaviest, _UNSUPPORTED)
    if missing or not size:
        (sharp, lift), unsupported = unplaced, 1 - (weight if missing else share)
    else:
        modelled = by_model and weights.predicted is not None
        left = {"dr": 1.0, "direct": -1.0} if modelled else {"ips": 1.0}
        ratio, scale = sum(c * moments[n] for n, c in left.items()) / weight, share / weight
        # These slopes are the ratio's derivatives, and they also reproduce its value.
        known = {name: scale * sign for name, sign in left.items()}
        known |= {"weight": -scale * ratio, "supported": ratio}
        known["direct"] = known.get("direct", 0.0) + modelled
        (sharp, lift), unsupported = rungs(known, "supported"), 1 - share
        seen = float(log.per_row(weights.weight).max())
        unseen = weights.support.source != "known" or weights.heaviest > 2 * seen
        if unseen and _light(moments, seen, _DOUBTFUL):
            doubts.append(unplaced)
            notes += (
                f"Its weights average {weight / share:.2f}, not 1, so the log may miss customers "
                "for whom its action is rare. The intervals allow for any reward there.",
            )
    if target.on_policy:
        sharp, lift = (revealed[0], revealed[0]), (Mean(0.0, 0.0, 1.0, 0.0, 0.0),) * 2
    unsupported = unsupported if unsupported > 1e-9 else 0.0
    if not (size or unsupported):
        notes += ("No row took its action, though any could have, so the log says nothing yet.",)
    reason = _reason(weights, unsupported, missing) if unsupported else None
    return Ladder(revealed, sharp, lift, unsupported, reason, tuple(doubts), size, notes, moments)


def summarise(
    name: str, ladder: Ladder, level: float, random: np.random.Generator
) -> tuple[PolicyResult, dict[str, Array]]:
    """The policy's result, without other estimators, and draws that match its intervals."""
    values = [ladder.sharp, *(value for value, _ in ladder.doubts)]
    bounds = _bounds(values, level)
    if not ladder.reason:
        bounds = replace(bounds, low=_middle(bounds).estimate, high=_middle(bounds).estimate)
    noise = random.standard_normal(DRAWS), random.random(DRAWS)
    draws, lift = {"value": _draws(values[-1], *noise)}, None
    if ladder.lift:
        lifts = [ladder.lift, *(ends for _, ends in ladder.doubts if ends)]
        draws["lift"] = _draws(lifts[-1], *noise)
        summary = asdict(_middle(_bounds(lifts, level)))
        lift = Lift(**summary, probability_positive=float(np.mean(draws["lift"] > 0)))
    result = PolicyResult(
        name=name,
        status="bounded" if ladder.reason else "identified",
        value=_middle(bounds),
        lift=lift,
        bounds=bounds,
        revealed_bounds=bounds_interval(*ladder.revealed, level),
        estimators=None,
        unsupported_share=float(ladder.unsupported),
        reason=ladder.reason,
        effective_sample_size=ladder.size,
        notes=ladder.notes,
    )
    return result, draws


def _light(moments: Moments, heaviest: float, chance: float) -> bool:
    """Whether the weights' mean is clearly under the share that was thought to be supported."""
    weights = moments.mean("weight", 0.0, max(heaviest, 1.0))
    return weights.upper(chance) < moments["supported"] * (1 - 5e-3)


def _bounds(ends: list[Ends], level: float) -> Bounds:
    """The first pair of ends, with an interval that covers those of all."""
    found = [bounds_interval(*pair, level) for pair in ends]
    return replace(found[0], lower=min(b.lower for b in found), upper=max(b.upper for b in found))


def _middle(bounds: Bounds) -> Estimate:
    return Estimate((bounds.low + bounds.high) / 2, bounds.lower, bounds.upper)


def _draws(ends: Ends, normal: Array, between: Array) -> Array:
    """Each end drawn from the law whose quantiles are its limits, and a point between the two."""
    grid = np.linspace(-4, 4, 17)

    def drawn(end: Mean) -> Array:
        limits = [
            end.lower(ndtr(z)) if z < 0 else end.upper(ndtr(-z)) if z else end.point for z in grid
        ]
        return np.interp(normal, grid, limits)

    low = drawn(ends[0])
    return low + between * (drawn(ends[1]) - low)


def _reason(weights: Weights, unsupported: float, missing: bool) -> str:
    if weights.entangled:
        return (
            "It follows the logged action, and weighting such a policy needs the whole logging "
            "policy. Give that as logging, and the policy as an expression in the action's column."
        )
    reason = f"For {percent(unsupported)} of customers, it takes an action that "
    if name := weights.support.fixed_by:
        return reason + f"they could not have been given, as {name} determines the logged one."
    if missing:
        return reason + "they seem never to have been given: its weights fall short by that much."
    rule, log, tau = weights.target.rule, weights.log, weights.support.threshold
    never = rule.totals(log.count)[log.times == 0].sum() / log.count.sum() if rule else 0.0
    if never > 0.999 * unsupported:
        shown = [repr(log.actions.labels[code]) for code in np.flatnonzero(log.times)[:9]]
        listed = ", ".join(shown[:8] + ["…"] * (len(shown) > 8))
        return reason + f"the log never shows. The logged actions are {listed}."
    if tau:
        return reason + f"they had an estimated chance under {tau:g} of getting."
    return reason + "they could not have been given."
