"""The nonparametric maximum-likelihood demand curve (Turnbull 1976).

For single offers it is the monotone least-squares fit to the purchase rates.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.optimize import isotonic_regression

from revelation.arrays import Array
from revelation.errors import ConvergenceError
from revelation.logs.offers import Offers
from revelation.logs.prices import distinct, down, up
from revelation.processes.kinds.valuations import PriceLog

_MAX_STEPS = 20_000


@dataclass(frozen=True)
class Curve:
    """Masses on disjoint intervals [start, stop), or on points. Inside one, nothing is known."""

    start: Array
    stop: Array
    mass: Array

    def least(self, price: Array) -> Array:
        """The mass that is surely at or above each price."""
        return self._from(np.searchsorted(self.start, down(price)))

    def most(self, price: Array) -> Array:
        """The mass that may be at or above each price."""
        reach = np.where(self.start == self.stop, up(self.stop), down(self.stop))
        return self._from(np.searchsorted(reach, price))

    def _from(self, place: Array) -> Array:
        return np.clip(np.append(np.cumsum(self.mass[::-1])[::-1], 0.0), 0, 1)[place]


def of_log(log: PriceLog) -> Curve:
    """From every row, in the log's stored direction."""

    def pooled(*frames: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(frames).group_by("lower", "upper").sum().sort("lower", "upper")

    def counted(offers: Offers) -> pl.DataFrame:
        return pooled(
            pl.DataFrame({"lower": offers.lower, "upper": offers.upper, "n": offers.count})
        )

    return turnbull(*log.parts.sum(counted, pooled).to_numpy().T)


def turnbull(lower: Array, upper: Array, weight: Array) -> Curve:
    """Alternate self-consistency steps with convex-minorant steps (Wellner and Zhan 1997)."""
    lower, upper, weight = (column[weight > 0] for column in (lower, upper, weight))
    ends, _, place = distinct(np.append(lower, upper), np.append(weight, weight))
    # Position 2k is end k itself, and 2k + 1 lies just above it.
    left, right = 2 * place[: len(lower)], 2 * place[len(lower) :]
    right = right + (left == right)
    lefts, rights = np.unique(left), np.unique(right)
    closing = rights[np.searchsorted(rights, lefts, "right")]
    innermost = closing <= np.append(lefts[1:], np.inf)
    start, stop = lefts[innermost], closing[innermost]
    first, last = start.searchsorted(left), stop.searchsorted(right, "right")
    mass = _masses(first, last, weight / weight.sum(), len(start))
    held = mass > 1e-10
    return Curve(ends[start // 2][held], ends[stop // 2][held], mass[held])


def _masses(first: Array, last: Array, share: Array, cells: int) -> Array:
    """Maximise Σ share·log(F[last] − F[first]) over distribution functions F."""

    def at_ends(per_row: Array, sign: float) -> Array:
        total = np.bincount(last, per_row, cells + 1)
        return total + sign * np.bincount(first, per_row, cells + 1)

    def height(cdf: Array) -> float:
        return share @ np.log(np.maximum(cdf[last] - cdf[first], 1e-300))

    cdf = np.linspace(0, 1, cells + 1)
    for _ in range(_MAX_STEPS):
        # At the maximum no cell's growth is above 1.
        growth = -np.cumsum(at_ends(share / (cdf[last] - cdf[first]), -1))[:-1]
        if growth.max() < 1 + 1e-9:
            return np.diff(cdf)
        cdf = np.append(0.0, np.cumsum(np.diff(cdf) * np.maximum(growth, 0)))
        cdf /= cdf[-1]
        chance = cdf[last] - cdf[first]
        slope, bend = at_ends(share / chance, -1)[1:-1], at_ends(share / chance**2, 1)[1:-1]
        aim = np.r_[0, isotonic_regression(cdf[1:-1] + slope / bend, weights=bend).x.clip(0, 1), 1]
        trials = (cdf + (aim - cdf) / 2**halvings for halvings in range(8))
        floor = height(cdf) - 1e-14
        cdf = next((trial for trial in trials if height(trial) >= floor), cdf)
    if growth.max() < 1 + 1e-5:
        return np.diff(cdf)
    raise ConvergenceError("The nonparametric curve did not converge.")
