"""Willingness to pay: the median and the mean valuation, from the share S(t) whose is above t.

    median = the t at which S falls through ½,    mean = t₀ + ∫ S(t) dt, from t₀ up,

where t₀ is the price zero. In each gap between logged prices S lies between its sharp bounds at the
gap's two edges. Without features those are Turnbull's (1976) estimate, so the mean's low end is
his lower bound. Above the highest price the log says nothing, and the mean has no upper bound.

Nor does it say how many of those under the lowest price would buy at no price, which no smooth
curve suggests. So each interval also allows for a spike at t₀ (Kriström 1997).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from revelation.arrays import Array
from revelation.display import percent
from revelation.estimators.intervals import Bounds, Estimate, Mean, bounds_interval
from revelation.evaluation.between import Point, Sales
from revelation.evaluation.scale import Rule
from revelation.processes.revelation import ROUNDING

#: Where S is read in a gap, if gaps are few and if they are many: always just inside both edges.
_PLACES, _FEWER, _FEW_GAPS = (1e-3, 0.25, 0.5, 0.75, 1 - 1e-3), (1e-3, 0.5, 1 - 1e-3), 12
#: The gap from zero may be far wider than the spread of valuations, so its steps shrink upwards.
_FIRST = 1 - np.array([1 - 1e-3, 0.75, *0.6 ** np.arange(1, 10), 1e-3])
#: And past the highest price, as multiples of it. The prior's tail is cut at the last.
_TAIL = 1 + np.array([1e-3, 0.01, 0.02, 0.035, 0.06, 0.1, 0.17, 0.3, 0.5, 1, 2, 4, 9])
#: The prior probability of a spike. Its share of those under the lowest price is then uniform.
_SPIKE = 0.25


@dataclass(frozen=True)
class WillingnessToPay:
    """An end that the log leaves open is infinite."""

    median: Estimate
    median_bounds: Bounds
    mean: Estimate
    mean_bounds: Bounds
    #: Whether the mean depends on valuations above `cap`, of which only the prior speaks.
    depends_on_tail: bool
    #: The highest logged price, and the greatest share of customers who are valued above it.
    cap: float
    share_above_cap: float
    #: The mean with every valuation above `cap` counted as `cap`, which needs no tail.
    capped_mean: Estimate
    capped_mean_bounds: Bounds
    #: What a reader must know of these figures, in sentences.
    notes: list[str] = field(default_factory=list)


def amounts(edges: Array) -> Array:
    """Where `willingness` reads demand, for the price zero and then the logged prices."""
    places = _PLACES if len(edges) <= _FEW_GAPS else _FEWER
    first = edges[0] + (edges[1] - edges[0]) * _FIRST
    others = edges[1:-1, None] + np.diff(edges)[1:, None] * places
    return np.r_[first, others.ravel(), edges[0] + np.ptp(edges) * _TAIL]


def willingness(sales: Sales, edges: Array, rule: Callable[[float], Rule]) -> WillingnessToPay:
    method, at = sales.method, amounts(edges)
    rising, level, inside = method.log.roles.rising, method.level, len(at) - len(_TAIL)
    rules, past_edges = list(map(rule, at)), np.searchsorted(at, edges)
    floors = _Side.of([sales.points[rules[past - 1]] for past in past_edges[1:]], 0, rising)
    ceilings = _Side.of([sales.points[rules[past]] for past in past_edges], 1, rising)

    capped = bounds_interval(floors.area(edges), ceilings.area(edges), level)
    above = ceilings.means[-1].point
    open_ended = above > ROUNDING or not method.log.sample.rows.intervals
    high = np.inf if above > ROUNDING else capped.high
    mean_bounds = replace(capped, high=high, upper=np.inf) if open_ended else capped
    median_bounds = _median_bounds(edges, floors, ceilings, level)

    # Each price has its own draws, which sorting puts in order (Chernozhukov et al. 2010).
    shares = sales.draws(rules)
    shares = -np.sort(shares - 1 if rising else -shares, axis=0)
    shares = np.array([shares, _spiked(shares, method.seed)]).swapaxes(0, 1)
    widths = np.diff(np.r_[edges[0], (at[1:] + at[:-1]) / 2, at[-1]])
    capped_draws = edges[0] + np.tensordot(widths[:inside], shares[:inside], 1)
    tail = np.tensordot(widths[inside:], shares[inside:], 1) * open_ended
    paid = WillingnessToPay(
        median=_summary(_crossing(at, shares, edges[0]), median_bounds, level),
        median_bounds=median_bounds,
        mean=_summary(capped_draws + tail, mean_bounds, level),
        mean_bounds=mean_bounds,
        depends_on_tail=bool(open_ended),
        cap=float(edges[-1]),
        share_above_cap=above,
        capped_mean=_summary(capped_draws, capped, level),
        capped_mean_bounds=capped,
    )
    return replace(paid, notes=list(_notes(paid, edges[1])))


def _notes(paid: WillingnessToPay, lowest: float) -> Iterator[str]:
    ends = paid.median_bounds
    if unseen := "above" if ends.high == np.inf else "below" if ends.high <= lowest else None:
        yield (
            f"The median seems to lie {unseen} every logged price, so only the prior says where. "
            "Go by its sharp bounds."
        )
    if paid.depends_on_tail:
        yield (
            "The mean depends on the unseen tail: the log does not say how far above "
            f"{paid.cap:.6g} any valuation lies, and up to {percent(paid.share_above_cap)} of them "
            "do. That part is the prior's" + ", so prefer the median" * (not unseen) + "."
        )
    for name, figure, bounds in (
        ("median", paid.median, ends),
        ("mean", paid.mean, paid.mean_bounds),
        ("capped mean", paid.capped_mean, paid.capped_mean_bounds),
    ):
        if bounds.low < bounds.high and not bounds.low <= figure.estimate <= bounds.high:
            yield (
                f"The {name}'s estimate lies outside its sharp bounds, though within their "
                "interval. The bounds rest on each price's own noisy share, while the estimate "
                "pools all prices."
            )


class _Side(NamedTuple):
    """One sharp bound of S in each gap, pooled where neighbours are out of order."""

    means: list[Mean]
    #: As `Average.error`; and the sd beyond the sampling of rows.
    errors: Array
    borrowed: Array

    @classmethod
    def of(cls, points: list[Point], at: int, rising: bool) -> _Side:
        """Where acceptance rises with the amount, S is one less the other end of demand."""
        at = 1 - at if rising else at
        ends = [point.ends[at] for point in points]
        rows = [point[at].sharp_terms.ends[at].weight.effective_size or 1.0 for point in points]
        shares = np.array([end.mean.point for end in ends])
        pooled = isotonic_regression(
            1 - shares if rising else shares, weights=rows, increasing=False
        )
        means = [replace(end.mean, estimate=x) for end, x in zip(ends, pooled.x, strict=True)]
        errors = np.array([end.average.error for end in ends])
        return cls(means, errors, np.sqrt([end.borrowed for end in ends]))

    def area(self, edges: Array) -> Mean:
        widths = np.diff(edges)
        gaps = slice(len(widths))
        shares, leverages = np.transpose([(m.point, m.leverage) for m in self.means[gaps]])
        variance = np.sum((widths @ self.errors[gaps]) ** 2) + (widths @ self.borrowed[gaps]) ** 2
        leverage = (widths * leverages).max() / widths.sum()
        return Mean(edges[0] + widths @ shares, variance, leverage, edges[0], edges[-1])


def _median_bounds(edges: Array, floors: _Side, ceilings: _Side, level: float) -> Bounds:
    """The last price up to which half are sure to buy, and the first past which half cannot."""

    def last(shares: list[float]) -> float:
        return float(edges[1:][np.array(shares) >= 0.5].max(initial=edges[0]))

    def first(shares: list[float]) -> float:
        return float(edges[np.array(shares) < 0.5].min(initial=np.inf))

    tail = (1 - level) / 2
    low, high = sorted(
        [last([m.point for m in floors.means]), first([m.point for m in ceilings.means])]
    )
    lower = last([mean.lower(tail) for mean in floors.means])
    upper = first([mean.upper(tail) for mean in ceilings.means])
    return Bounds(low, high, min(lower, low), max(upper, high))


def _spiked(shares: Array, seed: int) -> Array:
    """The same draws, in some of which a share of those in the first gap are valued at its foot."""
    draws, first = shares.shape[1], len(_FIRST)
    places = np.random.default_rng(seed).permutation((np.arange(draws) + 0.5) / draws)
    kept = np.minimum(places / _SPIKE, 1)
    at_lowest = shares[first - 1]
    return np.vstack([at_lowest + kept * (shares[:first] - at_lowest), shares[first:]])


def _crossing(at: Array, shares: Array, zero: float) -> Array:
    """For each falling column of shares, where the line through them reaches ½."""
    after = np.clip((shares >= 0.5).sum(axis=0), 1, len(at) - 1)
    top, bottom = np.take_along_axis(shares, np.array([after - 1, after]), axis=0)
    share = np.clip((top - 0.5) / np.maximum(top - bottom, 1e-300), 0, 1)
    return np.where(shares[0] < 0.5, zero, at[after - 1] + share * (at[after] - at[after - 1]))


def _summary(draws: Array, bounds: Bounds, level: float) -> Estimate:
    """The median of the draws, since a tail can make their mean anything.

    They are shaped (2, draw): as drawn, and with the spike, which moves only the lower limit.
    """
    smooth, spiked = (Estimate.from_draws(line, level) for line in draws)
    point = np.clip(np.median(draws[0]), bounds.lower, bounds.upper)
    return Estimate.covering(point, spiked.lower, smooth.upper)
