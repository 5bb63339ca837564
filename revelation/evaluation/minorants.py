"""The bounds of a declared process, estimated from the counts of its records."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import astuple, dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np

from revelation.arrays import Array
from revelation.estimators.intervals import Bounds, Mean, bounds_interval
from revelation.identification.bounds import minorants
from revelation.processes.cones import TooLarge
from revelation.processes.functionals import Functional, Ratios
from revelation.processes.records import Channel

#: The work that may go into listing every minorant. Past it, the best one is sought at each of so
#: many plausible populations.
_LISTING, _TRIALS = 500_000, 30
#: The simulated errors from which the bias of a maximum is measured.
_ERRORS = 200
#: A mean under this share of its function's size is 0, but for rounding.
_ROUNDING = 3e-12


@dataclass(frozen=True)
class _End:
    """One context's estimate of a lower bound. `reach` is the most one record can move it."""

    estimate: float
    variance: float
    reach: float
    #: The least and greatest estimate that any log could give.
    extremes: Array
    #: The most by which choosing the best minorant can flatter the estimate, on average.
    bias: float = 0.0


class Counts:
    """One context's records, given how often each action was played."""

    def __init__(self, channel: Channel, counts: Array) -> None:
        self.size = int(counts.sum())
        # An action that could have been logged and was not says nothing about this sample.
        kept = [o for stratum in channel.strata if counts[stratum].any() for o in stratum]
        self.channel, self._counts = channel.only(kept), counts[kept]
        #: 1 for each action's own records: (actions, records).
        self._member = np.zeros((len(self.channel.strata), len(kept)))
        for action, stratum in enumerate(self.channel.strata):
            self._member[action, stratum] = 1
        self._plays = self._member @ self._counts
        #: Of each record, given its action.
        self.rates = self._counts / (self._plays @ self._member)

    def low(self, rewards: Array, plausible: Array | None, rows: int) -> _End:
        """The greatest estimate of any minorant's mean, in a log of so many rows in all.

        Each estimate is unbiased, so the greatest is too high by at most E[max of their errors].
        Those within √(log rows) standard errors of it count (Chernozhukov, Lee and Rosen 2013).
        """
        if not self.size:
            return _End(rewards.min(), 0.0, 0.0, np.full(2, rewards.min()))
        functions = rewards[None] if plausible is None else self._minorants(rewards, plausible)
        weights = (functions - rewards.min()) @ self._solver.T
        weights += rewards.min() / len(self._plays)
        if len(weights) == 1:
            return self._end(weights)
        estimates, errors = weights @ self.rates, weights @ self._errors
        best = estimates.argmax()
        apart = (errors - errors[best]).std(axis=1)
        near = estimates[best] - estimates <= np.sqrt(np.log(rows)) * apart
        return replace(self._end(weights[near]), bias=errors[near].max(axis=0).mean())

    def mean(self, weights: Array) -> Mean:
        """Of the sum over records of weight × rate."""
        end = self._end(weights[None])
        leverage = end.reach / (np.ptp(end.extremes) or 1)
        return Mean(end.estimate, end.variance, leverage, *end.extremes)

    def _end(self, weights: Array) -> _End:
        """For lines of weights on the records: the greatest estimate, and the greatest doubt."""
        starts = [stratum[0] for stratum in self.channel.strata]
        least, most = (end.reduceat(weights, starts, axis=1) for end in (np.minimum, np.maximum))
        centre = (weights * self.rates) @ self._member.T
        squares = ((weights - centre @ self._member) ** 2 * self.rates) @ self._member.T
        variance = np.where(
            self._plays > 1, squares / np.maximum(self._plays - 1, 1), (most - least) ** 2 / 4
        )
        return _End(
            estimate=centre.sum(axis=1).max(),
            variance=variance.sum(axis=1).max(),
            reach=((most - least) / self._plays).max(),
            extremes=np.array([least.sum(axis=1).min(), most.sum(axis=1).max()]),
        )

    def _minorants(self, rewards: Array, plausible: Array) -> Array:
        if (every := _listed(self.channel, tuple(rewards))) is not None:
            return every
        spread = plausible[:: len(plausible) // _TRIALS] + 1 / (self.size * len(rewards))
        best = (minorants(self.channel).best(rewards, m) for m in [spread.mean(axis=0), *spread])
        return np.array(
            [*{tuple(np.round(g / (np.ptp(rewards) or 1), 7)): g for g in best}.values()]
        )

    @cached_property
    def _solver(self) -> Array:
        """From a function g in the row space to ψ with Qᵀψ = g.

        Of the solutions this has the least variance at the uniform population. Weights from the
        outcomes themselves would bias a small sample.
        """
        q = self.channel.numeric.toarray()
        scale = np.sqrt(self._plays @ self._member / q.mean(axis=1))[:, None]
        return scale * np.linalg.pinv((q * scale).T, rcond=1e-13)

    @cached_property
    def _errors(self) -> Array:
        """Normal draws of the rates' errors, at rates that half a record more keeps from 0."""
        smoothed = self._counts + 0.5
        smoothed /= (self._member @ smoothed) @ self._member
        random = np.random.default_rng(self._counts.astype(np.int64))
        free = random.standard_normal((_ERRORS, len(smoothed))) * np.sqrt(smoothed)
        errors = free - smoothed * (free @ self._member.T @ self._member)
        freedom = np.maximum(self._plays - 1, 1) @ self._member
        return (np.r_[errors, -errors] / np.sqrt(freedom)).T


@lru_cache(maxsize=256)
def _listed(channel: Channel, rewards: tuple[float, ...]) -> Array | None:
    try:
        return minorants(channel).every(np.array(rewards), _LISTING)
    except TooLarge:
        return None


def sharp_bounds(
    samples: Mapping[Hashable, Counts],
    rewards: Mapping[Hashable, Array],
    plausible: Mapping[Hashable, Array | None],
    ends: tuple[float, float],
    level: float,
) -> Bounds:
    """Estimate the sharp bounds of a mean. `plausible` is None where the sample identifies it.

    The contexts' errors average away and their biases do not, so the interval starts from ends
    with those biases taken off.
    """
    sizes = np.array([sample.size for sample in samples.values()])
    shares, (least, most), rows = sizes / sizes.sum(), ends, sizes.sum()
    points, means = [], []
    for sign in (1, -1):
        parts = [s.low(sign * rewards[x], plausible[x], rows) for x, s in samples.items()]
        estimates = sign * np.array([part.estimate for part in parts])
        estimate, bias = shares @ estimates, sign * shares @ [part.bias for part in parts]
        variance = shares**2 @ [part.variance for part in parts]
        variance += shares @ (estimates - estimate) ** 2 / rows
        # An estimate that can pass an end of the range is no evidence that the truth is inside it.
        extremes = [least, most, *(sign * shares @ [part.extremes for part in parts])]
        reach = max(shares * [part.reach for part in parts]) / (np.ptp(extremes) or 1)
        position = np.round(
            (np.array([estimate, estimate - bias]) - least) / (most - least or 1), 12
        )
        point, corrected = least + (most - least) * np.clip(position, 0, 1)
        points.append(point)
        means.append(Mean(corrected, variance, max(reach, 1 / rows), min(extremes), max(extremes)))
    interval = bounds_interval(means[0], means[1], level)
    low, high = points if points[0] <= points[1] else [np.mean(points)] * 2
    figures = [low, high, min(interval.lower, low), max(interval.upper, high)]
    return Bounds(*np.clip(figures, least, most).tolist())


def inverted(functional: Functional, bounds: Callable[[Array], Bounds]) -> Bounds:
    """The bounds of a ratio or a quantile, from those of any mean.

    Each figure is the level at which that figure of the mean excess falls to 0 (Fieller's method).
    A ratio's excess is 0 at every level where nobody meets its condition, so it must fall below.
    """

    @cache
    def figures(level: float) -> Array:
        excess = functional.excess(level)
        return np.array(astuple(bounds(excess))) / (np.abs(excess).max() or 1)

    def crossing(at: int, slack: float) -> float:
        return functional.least(lambda level: figures(level)[at] <= slack)

    under = -_ROUNDING if isinstance(functional, Ratios) else _ROUNDING
    low, high, lower, upper = map(crossing, range(4), [under, _ROUNDING] * 2)
    least, most = functional.range
    if np.allclose([low, high], [most, least], rtol=_ROUNDING, atol=_ROUNDING * (most - least)):
        low, high = least, most  # The records show nobody who meets the condition.
    elif low > high:
        low = high = (low + high) / 2
    return Bounds(low, high, min(lower, low), max(upper, high))
