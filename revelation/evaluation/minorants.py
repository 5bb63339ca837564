"""The sharp bounds of a declared process, estimated from the counts of its records."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from revelation.arrays import Array
from revelation.estimators.intervals import Bounds, Mean, bounds_interval
from revelation.identification.bounds import Minorants
from revelation.processes.records import Channel

#: At how many plausible populations the best minorant is sought.
_TRIALS = 30


@dataclass(frozen=True)
class _End:
    """One context's estimate of a lower bound. `reach` is the most one record can move it."""

    estimate: float
    variance: float
    reach: float
    #: The least and greatest estimate that any log could give.
    extremes: Array
    candidates: int = 1


class Counts:
    """One context's records, given how often each action was played."""

    def __init__(self, channel: Channel, counts: Array) -> None:
        self.size = int(counts.sum())
        plays = dict.fromkeys(channel.logging, 0)
        for record, count in zip(channel.records, counts, strict=True):
            plays[record.action] += count
        # An action that could have been logged and was not says nothing about this sample.
        kept = [at for at, record in enumerate(channel.records) if plays[record.action]]
        records = tuple(channel.records[at] for at in kept)
        rows = tuple(channel.rows[at] for at in kept)
        whole = all(plays.values())
        self.channel = channel if whole else replace(channel, records=records, rows=rows)
        self._counts = counts[kept]
        self._plays = np.array([plays[record.action] for record in records])
        self._strata = [np.array([r.action == a for r in records]) for a in plays if plays[a]]

    @cached_property
    def minorants(self) -> Minorants:
        return Minorants(self.channel)

    def low(self, rewards: Array, plausible: Array | None) -> _End:
        """The best of the minorants that are best at some plausible population."""
        if not self.size:
            return _End(rewards.min(), 0.0, 0.0, np.full(2, rewards.min()))
        if plausible is None:
            return self._mean(rewards)
        spread = plausible[:: len(plausible) // _TRIALS] + 1 / (self.size * len(rewards))
        trials = [spread.mean(axis=0), *([] if self.minorants.unique else spread)]
        found = (self.minorants.best(rewards, masses) for masses in trials)
        distinct = {tuple(np.round(g / (np.ptp(rewards) or 1), 7)): g for g in found}
        best = max(map(self._mean, distinct.values()), key=lambda end: end.estimate)
        return replace(best, candidates=len(distinct))

    @cached_property
    def _solver(self) -> Array:
        """From a function g in the row space to ψ with Qᵀψ = g.

        Of the solutions this has the least variance at the uniform population. Weights from the
        outcomes themselves would bias a small sample.
        """
        q = self.channel.numeric.toarray()
        scale = np.sqrt(self._plays / q.mean(axis=1))[:, None]
        return scale * np.linalg.pinv((q * scale).T, rcond=1e-13)

    def _mean(self, function: Array) -> _End:
        """The sum over actions of the mean of ψ, which is unbiased for the function's mean."""
        weights = self._solver @ (function - function.min())
        estimate, variance, reach = function.min(), 0.0, 0.0
        extremes = np.full(2, function.min())
        for stratum in self._strata:
            values, counts = weights[stratum], self._counts[stratum]
            size, span = counts.sum(), np.ptp(values)
            centre = counts @ values / size
            spread = counts @ (values - centre) ** 2 / (size - 1) if size > 1 else span**2 / 4
            estimate, variance = estimate + centre, variance + spread / size
            reach = max(reach, span / size)
            extremes += values.min(), values.max()
        return _End(estimate, variance, reach, extremes)


def sharp_bounds(
    samples: Mapping[Hashable, Counts],
    rewards: Mapping[Hashable, Array],
    plausible: Mapping[Hashable, Array | None],
    ends: tuple[float, float],
    level: float,
) -> Bounds:
    """Estimate the sharp bounds. `plausible` is None for a context where the sample identifies.

    Any minorant gives a valid bound. Choosing the best of several from the same records flatters
    it, so the error rate is divided among those that were in the running.
    """
    sizes = np.array([sample.size for sample in samples.values()])
    shares, (least, most) = sizes / sizes.sum(), ends
    means, candidates = [], 1.0
    for sign in (1, -1):
        parts = [s.low(sign * rewards[x], plausible[x]) for x, s in samples.items()]
        estimates = sign * np.array([part.estimate for part in parts])
        estimate = shares @ estimates
        variance = shares**2 @ [part.variance for part in parts]
        variance += shares @ (estimates - estimate) ** 2 / sizes.sum()
        # An estimate that can pass an end of the range is no evidence that the truth is inside it.
        extremes = [least, most, *(sign * shares @ [part.extremes for part in parts])]
        reach = max(shares * [part.reach for part in parts]) / (np.ptp(extremes) or 1)
        position = np.clip(round((estimate - least) / ((most - least) or 1), 12), 0, 1)
        point, leverage = least + (most - least) * position, max(reach, 1 / sizes.sum())
        means.append(Mean(point, variance, leverage, min(extremes), max(extremes)))
        candidates = max(candidates, math.prod(float(part.candidates) for part in parts))
    found = bounds_interval(means[0], means[1], 1 - max((1 - level) / candidates, 1e-12))
    return Bounds(*np.clip(astuple(found), least, most).tolist())
