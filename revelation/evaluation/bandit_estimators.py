"""The named estimators that stand beside a general log's ladder."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.estimators import scavenging, weighting
from revelation.estimators.intervals import Estimate, bounds_interval
from revelation.estimators.shrinkage import shrunk, switched
from revelation.evaluation.bandit_ladder import Ladder
from revelation.evaluation.bandit_weights import Weights, moments_of
from revelation.logs.bandit_log import BanditLog

_MODELLED = ("dr", "direct", "dr_shrunk", "dr_switch")


def other_estimators(
    weights: Weights,
    ladder: Ladder,
    level: float,
    thresholded: bool,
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
            limits = in_reward_units(log, *weights.bets().interval(level))
            found["betting"] = _covering(means["snips"].point, *limits)
        elif support.source == "independent" and weights.target.rule:
            found |= _scavenged(weights, level)
        else:
            why["scavenging"] = "the policy is not given as a rule of the features."
    if support.source == "estimated":
        why["scavenging"] = "the logged actions depend on the features, or on what the policy sees."
    if thresholded:
        clipped = weights.target.logged / np.maximum(support.propensity, support.threshold)
        point = in_reward_units(log, np.average(clipped * log.unit_reward, weights=log.count))[0]
        bounds = bounds_interval(*ladder.sharp, level)
        found["thresholded"] = _covering(point, bounds.lower, bounds.upper)
    return {**dict.fromkeys(names), **found}, {n: why[n] for n in names if n not in found}


def in_reward_units(log: BanditLog, *shares: float) -> list[float]:
    """From the scale on which rewards lie in [0, 1]."""
    least, most = log.reward_range
    return [float(least + (most - least) * share) for share in shares]


def scavenging_summary(
    log: BanditLog, estimates: Mapping[str, float], level: float
) -> tuple[dict[str, Any], list[str]]:
    """Theorem 2.1's radius, and the best policy with its regret; then that choice in words."""
    times, delta, span = _independent_times(log), 1 - level, float(np.ptp(log.reward_range))
    times, size = times[times > 0], len(estimates)
    found: dict[str, Any] = {
        "published_radius": span * scavenging.published_radius(times, delta),
        "best": max(estimates, key=estimates.__getitem__),
        "regret": 2 * span * scavenging.radius(times, delta / size),
        "adaptive_regret": 2 * span * scavenging.adaptive_radius(times, delta / size),
        "published_regret": span * scavenging.published_radius(times, delta, size),
    }
    note = (
        f"Scavenging prefers {found['best']}. With probability {level:g}, it is within "
        f"{found['regret']:.3g} of the best of these {size} policies."
    )
    return found, [note] * (size > 1 and found["regret"] < span)


def scavenging_reach(weights: Weights) -> tuple[Array, Array]:
    """Which actions the policy takes, and its greatest probability of each."""
    assert weights.target.rule
    peaks = weights.target.rule.peaks()
    used = np.flatnonzero((peaks > 0) & (weights.log.times > 0))
    return used, peaks[used]


def _scavenged(weights: Weights, level: float) -> dict[str, Estimate]:
    log = weights.log
    earned = log.count * weights.weight * weights.support.propensity
    point = scavenging.estimate(earned * log.reward, log.action, log.times)
    # The radii are for rewards in [0, 1], and the estimator is not the same after a shift.
    centre = scavenging.estimate(earned * log.unit_reward, log.action, log.times)
    used, reach = scavenging_reach(weights)
    radii = {"scavenging": scavenging.radius, "scavenging_adaptive": scavenging.adaptive_radius}
    found = {}
    for name, radius in radii.items():
        half = radius(_independent_times(log)[used], 1 - level, reach)
        limits = in_reward_units(log, *np.clip([centre - half, centre + half], 0, 1))
        found[name] = _covering(point, *limits)
    return found


def _independent_times(log: BanditLog) -> Array:
    """T(a), discounted as if every cluster were as large as the largest."""
    return log.times / (1 if log.cluster is None else np.bincount(log.cluster, log.count).max())


def _tamed(
    weights: Weights, tame: Callable[[Array, float], Array], given: Array | None, default: float
) -> float:
    """The doubly robust estimate with tamed weights; of several, that of least estimated error."""
    log = weights.log
    assert weights.predicted is not None

    def term(weight: Array) -> Array:
        return weights.predicted + log.per_row(weight * weights.residual)

    if given is None or len(given) == 1:
        tamed = term(tame(weights.weight, default if given is None else given[0]))
        return float(tamed @ log.count / log.count.sum())
    untamed = np.average(term(weights.weight), weights=log.count)
    tried = [moments_of(log, {"dr": term(tame(weights.weight, value))}) for value in given]
    return min(tried, key=lambda m: (m["dr"] - untamed) ** 2 + m.variance(dr=1.0))["dr"]


def _covering(point: float, lower: float, upper: float) -> Estimate:
    return Estimate(float(point), float(min(lower, point)), float(max(upper, point)))
