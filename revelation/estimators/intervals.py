"""Intervals for a bounded mean, for a pair of bounds, and from posterior draws."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, ndtr, ndtri

from revelation.arrays import Array
from revelation.tables.moments import Average

#: One more cluster is taken to lie at least this many of the clusters' sds from their mean.
_FAR = 3


@dataclass(frozen=True)
class Estimate:
    """A point and its interval."""

    estimate: float
    lower: float
    upper: float

    @classmethod
    def from_draws(cls, draws: Array, level: float) -> Estimate:
        """The mean and the equal-tailed interval."""
        return cls.covering(
            float(np.mean(draws)), *np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
        )

    @classmethod
    def covering(cls, point: float, lower: float, upper: float) -> Estimate:
        """With the interval stretched to the point, where that lies outside it."""
        return Estimate(float(point), float(min(lower, point)), float(max(upper, point)))

    def inside(self, outer: Bounds) -> Estimate:
        """As `Bounds.inside`."""
        moved = Bounds(self.estimate, self.estimate, self.lower, self.upper).inside(outer)
        return Estimate(moved.low, moved.lower, moved.upper)


@dataclass(frozen=True)
class Bounds:
    """The estimated ends `low` and `high`, then an interval for the value between them."""

    low: float
    high: float
    lower: float
    upper: float

    def inside(self, outer: Bounds) -> Bounds:
        """Cut to the interval of a rung that assumes less.

        An end that has to move takes its limit along, so the interval never shrinks to a point.
        """
        low, high = (min(max(end, outer.lower), outer.upper) for end in (self.low, self.high))
        lower = max(self.lower + min(low - self.low, 0.0), outer.lower)
        upper = min(self.upper + max(high - self.high, 0.0), outer.upper)
        return Bounds(low, high, min(lower, low), max(upper, high))


@dataclass(frozen=True)
class Mean:
    """An estimate of a quantity known to lie in [least, most].

    `variance` is the estimate's own. `leverage` is the share of the estimate that one more
    independent observation could decide: 1/n for a plain mean, more under heavy weights. Such
    an observation may be a cluster, which is worth `rows_per_unit` independent rows.
    """

    estimate: float
    variance: float
    leverage: float
    least: float
    most: float
    rows_per_unit: float = 1.0

    @classmethod
    def of(
        cls, average: Average, limits: tuple[float, float], leverage: float | None = None
    ) -> Mean:
        leverage = 1 / average.moments.units if leverage is None else leverage
        return cls(average.value, average.variance, leverage, *limits, average.rows_per_unit)

    @property
    def point(self) -> float:
        """The estimate, moved into the possible range."""
        return float(min(max(self.estimate, self.least), self.most))

    @property
    def spread(self) -> float:
        """A standard error that holds for few events too: the wider side of a one-sd interval."""
        return max(self.point - self.lower(ndtr(-1)), self.upper(ndtr(-1)) - self.point)

    def lower(self, tail: float) -> float:
        """A limit that the truth falls under with probability about `tail`.

        Add one worst-case observation to a Bayesian bootstrap (Gaffke's bound) and match a beta
        law to its moments. For 0/1 data that is exactly Clopper and Pearson's limit, it never
        has zero width, and with many rows it is the normal limit.
        """
        span = self.most - self.least
        if self.point <= self.least:
            return float(self.least)
        share = (self.point - self.least) / span
        h = self._allowance(share, self.variance / span**2)
        mean = share / (1 + h)
        variance = (self.variance / span**2 + h * h * share * mean) / ((1 + h) * (1 + 2 * h))
        size = mean * (1 - mean) / variance - 1
        if size <= 0:
            return float(self.least)
        if min(mean, 1 - mean) * size > 1e8:  # SciPy's beta quantile is slow here, or NaN.
            return float(self.least + span * min(mean + ndtri(tail) * variance**0.5, share))
        quantile = betaincinv(mean * size, (1 - mean) * size, tail)
        return float(self.least + span * min(quantile, share))

    def _allowance(self, share: float, variance: float) -> float:
        """The weight h of the worst-case observation, for a mean and variance on the unit scale.

        A whole cluster at its worst case would swamp a log that shows how little clusters differ.
        What the log shows is the greatest of: one row, times the design effect (Korn and Graubard
        1998); one of its k events; and one far cluster, which also stands in for Student's t.
        The worst case counts as one more event: h = (shown^k · leverage)^(1/(k+1)).
        """
        if share >= 1:
            return self.leverage
        row = self.leverage / self.rows_per_unit
        event = variance / (share * (1 - share))
        far = _FAR * (variance * self.leverage) ** 0.5 / share
        shown = min(max(row, event, far), self.leverage)
        events = min(share, 1 - share) ** 2 / (variance + 1e-300)
        k = max(min(events, 1 / self.leverage - 1), 0.0)
        return float(shown * (self.leverage / shown) ** (1 / (k + 1)))

    def upper(self, tail: float) -> float:
        """The mirror image of `lower`."""
        mirrored = replace(self, estimate=-self.estimate, least=-self.most, most=-self.least)
        return 0.0 - mirrored.lower(tail)

    def interval(self, level: float) -> Estimate:
        """The estimate as computed, with a two-sided interval.

        An unbiased estimate can leave the possible range; the interval then stretches to it.
        """
        tail = (1 - level) / 2
        return Estimate.covering(self.estimate, self.lower(tail), self.upper(tail))


def bounds_interval(low: Mean, high: Mean, level: float) -> Bounds:
    """Imbens and Manski's (2004) interval for a value between two estimated ends.

    The value can sit at only one end, so each tail may take up to the whole error rate when the
    ends are far apart, and half of it when they meet. Ends that cross are pooled.
    """
    ends = low.point, high.point
    if ends[0] > ends[1]:
        ends = (sum(ends) / 2,) * 2
    spread = max(low.point - low.lower(ndtr(-1)), high.upper(ndtr(-1)) - high.point)
    apart = (ends[1] - ends[0]) / spread if spread > 0 else 0.0
    alpha = 1 - level
    tail = brentq(
        lambda t: t + ndtr(ndtri(t) - apart) - alpha,
        alpha / 4,
        min((1 + 1e-9) * alpha, 1.0),
        rtol=1e-10,
        xtol=1e-300,
    )
    lower = replace(low, estimate=ends[0]).lower(tail)
    upper = replace(high, estimate=ends[1]).upper(tail)
    return Bounds(*ends, min(lower, ends[0]), max(upper, ends[1]))
