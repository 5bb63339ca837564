"""Exploration scavenging (Langford, Strehl and Wortman 2008), for logs with no propensities.

It needs each action to have been chosen without regard to that row's features. `times` holds
T(a), how often each action was chosen, and `earned` each action's Σₜ rₜ·1[h(xₜ) = aₜ]. Radii and
intervals are for rewards in [0, 1], and fail with probability `delta`.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaln, chdtrc, xlogy

from revelation.arrays import Array
from revelation.estimators.estimator import Estimator, Evidence, NotComputable, Nuisances, Setting
from revelation.estimators.intervals import Estimate

#: The adaptive radius is tightest for actions with some tens of times this many rows.
_START = 20.0


@dataclass(frozen=True)
class Scavenged:
    """For each action: Σ r·π(a|x), Σ π(a|x) and T(a) over its rows; and the greatest π(a|x)."""

    earned: Array
    matched: Array
    times: Array
    reach: Array

    def __add__(self, other: Scavenged) -> Scavenged:
        sums = self.earned + other.earned, self.matched + other.matched, self.times + other.times
        return Scavenged(*sums, np.maximum(self.reach, other.reach))

    def limits(
        self, setting: Setting, level: float, adaptive: bool, unsupported: float = 0.0
    ) -> tuple[float, float]:
        """With any reward where it is unsupported. Every cluster counts as the largest does."""
        assert setting.tally
        (least, most), cluster = setting.revelation.reward_range, setting.tally.largest_cluster
        used = np.flatnonzero((self.reach > 0) & (self.times > 0))
        earned = (self.earned - least * self.matched)[used] / (most - least) / cluster
        bounds = adaptive_interval if adaptive else interval
        lower, upper = bounds(earned, self.times[used] / cluster, 1 - level, self.reach[used])
        return least + (most - least) * lower, least + (most - least) * min(upper + unsupported, 1)


class Scavenging(Estimator):
    name = "scavenging"

    def terms(self, nuisances: Nuisances) -> Scavenged | NotComputable | None:
        batch, tally = nuisances.batch, self.setting.tally
        if not tally or not nuisances.weighted or batch.propensity is not None:
            return None
        if nuisances.logging.source != "independent":
            return NotComputable(
                "the logged actions depend on the features, or on what the policy sees."
            )
        if nuisances.choice.rule is None or nuisances.choice.follows:
            return NotComputable("the policy is not given as a rule of the features.")
        matched = batch.count * nuisances.choice.probability(batch)
        terms = matched * batch.reward, matched, batch.count
        earned, matched, times = (batch.by_action(term, len(tally.times) - 1) for term in terms)
        return Scavenged(earned, matched, times, nuisances.choice.rule.peaks())

    def estimate(self, terms: Scavenged, evidence: Evidence) -> Estimate:
        adaptive = self.setting.adaptive or isinstance(self, AdaptiveScavenging)
        limits = terms.limits(self.setting, evidence.level, adaptive)
        return Estimate.covering(estimate(terms.earned, terms.times), *limits)


class AdaptiveScavenging(Scavenging):
    """The same, always with the time-uniform interval."""

    name = "scavenging_adaptive"


def estimate(earned: Array, times: Array) -> float:
    """Σₜ rₜ·1[h(xₜ) = aₜ] / T(aₜ)."""
    return float(np.sum(earned / np.where(times > 0, times, np.inf)))


def is_even(times: Array) -> bool:
    """Whether the counts are as even as a uniform draw would leave them, by Pearson's test."""
    spread = np.sum(np.square(times - times.mean())) / times.mean()
    return bool(len(times) < 2 or chdtrc(len(times) - 1, spread) > 0.001)


def published_radius(times: Array, delta: float = 0.05, policies: int = 1) -> float:
    """Theorem 2.1's Σₐ √(2 ln(2kT/δ) / T(a)); for several policies, Corollary 2.1's regret.

    Regret is up to twice a deviation, yet the corollary has no factor 2. It holds all the same,
    because Hoeffding's inequality for rewards in [0, 1] gives half of the theorem's radius.
    """
    times = np.asarray(times, dtype=float)
    return float(np.sqrt(2 * np.log(2 * len(times) * times.sum() * policies / delta) / times).sum())


def radius(times: Array, delta: float = 0.05, reach: Array | float = 1.0) -> float:
    """Hoeffding's √(ln(2/δ)/2 · Σₐ c(a)²/T(a)), for a schedule that ignores past rewards.

    `reach` is c(a), the greatest probability that the policy gives each action.
    """
    return float(np.sqrt(np.log(2 / delta) / 2 * np.sum(np.square(reach) / np.asarray(times))))


def adaptive_radius(times: Array, delta: float = 0.05, reach: Array | float = 1.0) -> float:
    """A radius for any schedule that depends only on the past, and for all times at once.

    Each action's sum of errors S(a) has Robbins's normal-mixture supermartingale. One action
    moves at a time, so their product is one too, and by Ville's inequality
    Σₐ 2S(a)²/(T(a) + ρ) stays under ln(1/δ) + ½ Σₐ ln(1 + T(a)/ρ). Cauchy-Schwarz then bounds
    Σₐ c(a)·S(a)/T(a).
    """
    times = np.asarray(times, dtype=float)
    budget = np.log(1 / delta) + np.log1p(times / _START).sum() / 2
    return float(np.sqrt(budget / 2 * np.sum(np.square(reach) * (times + _START) / times**2)))


def interval(earned: Array, times: Array, delta: float, reach: Array) -> tuple[float, float]:
    """The estimate ± `radius`, within [0, 1]."""
    return _around(estimate(earned, times), radius(times, delta, reach))


def adaptive_interval(
    earned: Array, times: Array, delta: float, reach: Array
) -> tuple[float, float]:
    """A time-uniform interval that also narrows where rewards, or matches, are rare.

    Half of `delta` goes to `adaptive_radius`, and half to the same argument with a Beta(½, ½)
    mixture of Bernoulli likelihood ratios, which is a supermartingale for any reward in [0, 1].
    It leaves the means m(a) with Σₐ T(a)·KL(mean(a), m(a)) under a budget.
    """
    if not len(times):
        return 0.0, 0.0
    lower, upper = _around(estimate(earned, times), adaptive_radius(times, delta / 2, reach))
    won = np.clip(earned / reach, 0, times)
    lost = times - won
    # The least log likelihood that the true means can have.
    floor = np.sum(betaln(won + 0.5, lost + 0.5) - betaln(0.5, 0.5)) + np.log(delta / 2)
    least = reach.sum() - _greatest(lost, won, reach, floor)
    return max(lower, min(least, upper)), min(upper, max(_greatest(won, lost, reach, floor), lower))


def _greatest(won: Array, lost: Array, reach: Array, floor: float) -> float:
    """The greatest Σₐ c(a)·m(a) whose log likelihood is at least `floor`, by Lagrange's method."""

    def tilted(pull: float) -> tuple[Array, Array]:
        """m and 1 − m, where the log likelihood's slope is −c·exp(pull)."""
        slope = reach * np.exp(pull)
        middle = slope + won + lost
        rest = 2 * lost / (middle + np.sqrt((slope - won - lost) ** 2 + 4 * slope * won))
        return np.maximum(1 - rest, 0.0), rest

    def spare(pull: float) -> float:
        mean, rest = tilted(pull)
        return float(np.sum(xlogy(won, mean + 1e-300) + xlogy(lost, rest)) - floor)

    pull = 60.0 if spare(60.0) >= 0 else brentq(spare, -30.0, 60.0, xtol=1e-9)
    return float(reach @ tilted(pull)[0])


def _around(centre: float, half: float) -> tuple[float, float]:
    return min(max(centre - half, 0.0), 1.0), min(centre + half, 1.0)
