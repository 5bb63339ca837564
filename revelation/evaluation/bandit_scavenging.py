"""Scavenging's part of a result, for a log with no propensities whose actions ignore the features.

A schedule that drops an action after a bad run leaves every action's mean too low, and intervals
for a fixed schedule then miss. So they are widened wherever the schedule may have reacted.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators import scavenging
from revelation.estimators.intervals import Mean
from revelation.evaluation.bandit_ladder import Ends, Ladder
from revelation.evaluation.bandit_weights import Weights
from revelation.logs.bandit_log import BanditLog

Limits = tuple[float, float]


class _Limit(Mean):
    """An end that is already a confidence limit, less a mean whose error is normal."""

    def lower(self, tail: float) -> float:
        return float(max(self.point + ndtri(tail) * np.sqrt(self.variance), self.least))


def is_adaptive(log: BanditLog, schedule: str | None) -> bool:
    """Whether to allow for a schedule that reacts to rewards: as stated, or if counts differ."""
    if schedule not in (None, "fixed", "adaptive"):
        raise InputError(f"schedule is 'fixed' or 'adaptive', not {schedule!r}.")
    if log.propensity is not None:
        if schedule:
            raise InputError("schedule is for a log with no propensities.")
        return False
    times = np.bincount(log.action, log.worth)
    return schedule == "adaptive" if schedule else not scavenging.is_even(times[times > 0])


def schedule_note(adaptive: bool, stated: bool) -> str:
    if stated:
        return f"The schedule of actions is {'adaptive' if adaptive else 'fixed'}, as given."
    if adaptive:
        return (
            "Some actions were logged far more often than others, so the intervals allow for a "
            "schedule that reacted to rewards. If it did not, schedule=fixed narrows them."
        )
    return "The actions were logged about equally often, so the schedule is taken to be fixed."


def totals(weights: Weights, rows: Array | slice = slice(None)) -> tuple[Array, Array, Array]:
    """For each logged action that the policy takes: Σ r·π(a|x), T(a) and the greatest π(a|x).

    Rewards are scaled to [0, 1], and rows count as if every cluster were as large as the largest.
    """
    log, rule = weights.log, weights.target.rule
    assert rule
    peaks = rule.peaks()
    used = np.flatnonzero((peaks > 0) & (log.times > 0))
    count = log.count[rows] / log.largest_cluster
    earned = count * weights.target.logged[rows] * log.unit_reward[rows]
    sums = (np.bincount(log.action[rows], term, len(peaks))[used] for term in (earned, count))
    return next(sums), next(sums), peaks[used]


def limits(weights: Weights, level: float, adaptive: bool) -> Limits:
    """For the value, with any reward where the policy takes an action that was never logged."""
    log, interval = weights.log, scavenging.adaptive_interval if adaptive else scavenging.interval
    earned, times, reach = totals(weights)
    lower, upper = interval(earned, times, 1 - level, reach)
    rest = 1 - np.average(weights.supported, weights=log.count)
    return log.from_unit(lower), log.from_unit(min(upper + rest, 1.0))


def widened(weights: Weights, ladder: Ladder, level: float) -> Ladder:
    """The ladder, with intervals that also cover the time-uniform one."""
    assert ladder.moments
    log, found = weights.log, limits(weights, level, adaptive=True)

    def ends(base: float, variance: float) -> Ends:
        least, most = np.subtract(log.reward_range, base)
        low, high = (_Limit(limit - base, variance, 0.0, least, most) for limit in found)
        return low, high

    lift = ends(ladder.moments["reward"], ladder.moments.variance(reward=1.0))
    return replace(ladder, doubts=(*ladder.doubts, (ends(0.0, 0.0), lift)))


def summary(
    log: BanditLog, estimates: Mapping[str, float], level: float, adaptive: bool
) -> tuple[dict[str, Any], list[str]]:
    """Theorem 2.1's radius, and the best policy with its regret; then that choice in words."""
    times, size = log.times[log.times > 0] / log.largest_cluster, len(estimates)
    delta, span = 1 - level, float(np.ptp(log.reward_range))
    radius = scavenging.adaptive_radius if adaptive else scavenging.radius
    found: dict[str, Any] = {
        "schedule": "adaptive" if adaptive else "fixed",
        "published_radius": span * scavenging.published_radius(times, delta),
        "best": max(estimates, key=estimates.__getitem__),
        "regret": 2 * span * radius(times, delta / size),
        "published_regret": span * scavenging.published_radius(times, delta, size),
    }
    note = (
        f"Scavenging prefers {found['best']}. With probability {level:g}, it is within "
        f"{found['regret']:.3g} of the best of the {size} policies that it could value."
    )
    return found, [note] * (size > 1 and found["regret"] < span)
