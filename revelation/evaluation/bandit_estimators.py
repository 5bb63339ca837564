"""The named estimators that stand beside a general log's ladder."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from revelation.arrays import Array
from revelation.estimators import scavenging, weighting
from revelation.estimators.intervals import Estimate, bounds_interval
from revelation.estimators.moments import Moments
from revelation.estimators.shrinkage import shrunk, switched
from revelation.evaluation.bandit_ladder import Ladder
from revelation.evaluation.bandit_scavenging import limits
from revelation.evaluation.bandit_weights import Weights, moments_of

_MODELLED = ("dr", "direct", "dr_shrunk", "dr_switch")


def other_estimators(
    weights: Weights,
    ladder: Ladder,
    level: float,
    thresholded: bool,
    adaptive: bool,
    shrinkage: Array | None,
    switch: Array | None,
) -> tuple[dict[str, Estimate | None], dict[str, str]]:
    """Each estimate, or None; and for each None, the reason."""
    log, support, moments = weights.log, weights.support, ladder.moments
    assert moments
    names = ["ips", "snips", *_MODELLED, "betting" if support.recorded else "scavenging"]
    found: dict[str, Estimate] = {}
    why = dict.fromkeys(names, "it leaves the logged support.")
    if not ladder.reason and not ladder.size:
        why = dict.fromkeys(names, "no row took its action.")
    elif not ladder.reason:
        means = weighting.estimates(moments, *log.reward_range)
        found = {name: mean.interval(level) for name, mean in means.items()}
        if weights.predicted is None:
            del found["dr"]
            why |= dict.fromkeys(_MODELLED, "they need its probability of every action.")
        else:
            # Only the doubly robust estimate measures their bias, so they share its interval.
            points = {
                "direct": moments["direct"],
                "dr_shrunk": _tamed(weights, shrunk, shrinkage, moments.units),
                "dr_switch": _tamed(weights, switched, switch, np.sqrt(moments.units)),
            }
            ends = found["dr"].lower, found["dr"].upper
            found |= {name: _covering(point, *ends) for name, point in points.items()}
        if support.recorded:
            betting = map(log.from_unit, weights.bets().interval(level))
            found["betting"] = _covering(means["snips"].point, *betting)
        elif support.source == "independent" and weights.target.rule:
            found = _scavenged(weights, found, level, adaptive)
        else:
            why["scavenging"] = "the policy is not given as a rule of the features."
    if support.source == "estimated":
        why["scavenging"] = "the logged actions depend on the features, or on what the policy sees."
    if thresholded:
        clipped = weights.target.logged / np.maximum(support.propensity, support.threshold)
        point = log.from_unit(np.average(clipped * log.unit_reward, weights=log.count))
        bounds = bounds_interval(*ladder.sharp, level)
        found["thresholded"] = _covering(point, bounds.lower, bounds.upper)
    return {**dict.fromkeys(names), **found}, {n: why[n] for n in names if n not in found}


def _scavenged(
    weights: Weights, found: dict[str, Estimate], level: float, adaptive: bool
) -> dict[str, Estimate]:
    """With the scavenging estimate. Under an adaptive schedule, only its interval holds."""
    log = weights.log
    earned = np.bincount(log.action, log.count * weights.target.logged * log.reward, len(log.times))
    point, wide = scavenging.estimate(earned, log.times), limits(weights, level, adaptive=True)
    if adaptive:
        found = {name: _covering(estimate.estimate, *wide) for name, estimate in found.items()}
    return found | {
        "scavenging": _covering(point, *limits(weights, level, adaptive)),
        "scavenging_adaptive": _covering(point, *wide),
    }


def _tamed(
    weights: Weights, tame: Callable[[Array, float], Array], given: Array | None, default: float
) -> float:
    """The doubly robust estimate with tamed weights; of several, that of least estimated error."""
    log = weights.log
    assert weights.predicted is not None

    if given is None or len(given) == 1:
        weight, residual = weights.matched
        corrected = tame(weight, default if given is None else given[0]) @ residual
        return float((log.count @ weights.predicted + corrected) / log.count.sum())

    def moments(weight: Array) -> Moments:
        return moments_of(log, {"dr": weights.predicted + log.per_row(weight * weights.residual)})

    untamed = moments(weights.weight)["dr"]
    tried = [moments(tame(weights.weight, value)) for value in given]
    return min(tried, key=lambda m: (m["dr"] - untamed) ** 2 + m.variance(dr=1.0))["dr"]


def _covering(point: float, lower: float, upper: float) -> Estimate:
    return Estimate(float(point), float(min(lower, point)), float(max(upper, point)))
