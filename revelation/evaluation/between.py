"""Demand at many prices, with draws that are joint along the curve.

Between two logged prices, every price has the same sharp bounds: the low end of the logged price
above it, and the high end of the one below. Only the prior's place between those ends differs,
and a few customers are enough to measure that. So a long log costs only its logged prices.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.draws import Scores
from revelation.evaluation.ladder import Ladder, interval
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.revealed import Ends
from revelation.evaluation.scale import Rule
from revelation.logs.prices import same

_FEW = 1_024


class Rungs(NamedTuple):
    value: Estimate
    bounds: Bounds
    unsupported: float


def flat_rungs(method: Demand, ladder: Ladder) -> Rungs:
    value = method.value(ladder, Scores.alone(method.seed)).value
    return Rungs(value, method.verdict(ladder).bounds, ladder.sharp.unsupported)


class Point(NamedTuple):
    """For one price, the ladders that give its low end, its high end, and its place between."""

    low: Ladder
    high: Ladder
    own: Ladder

    @property
    def ends(self) -> Ends:
        return self.low.sharp.ends[0], self.high.sharp.ends[1]

    @property
    def placed(self) -> bool:
        return self.low.sharp.placed and self.high.sharp.placed


@dataclass(frozen=True, eq=False)
class Sales:
    """The share who buy under each of some rules, from `Scale.rule`."""

    method: Demand
    points: dict[Rule, Point]

    @classmethod
    def of(cls, method: Demand, rules: Sequence[Rule]) -> Sales:
        sales, rules = method.counting_sales(), list(dict.fromkeys(rules))
        if _on_a_grid(method):
            return cls(sales, _from_sides(sales, np.array(rules)))
        ladders = zip(rules, sales.plain(rules), strict=True)
        return cls(sales, {rule: Point(ladder, ladder, ladder) for rule, ladder in ladders})

    def rungs(self, rule: Rule) -> Rungs:
        point, method = self.points[rule], self.method
        if point.own is point.low:
            return flat_rungs(method, point.own)
        scores = Scores.alone(method.seed)
        low, high = method.end(point.low, 0, scores), method.end(point.high, 1, scores)
        place = method.untried.place(point.own, scores, point.placed)
        terms = point.own.sharp_terms
        centre = gaps.central_place(terms.gap.pools.values) if point.placed else 0.5
        drawn = Estimate.from_draws(low + place * (high - low), method.level)
        value = Estimate.covering(np.mean(low + centre * (high - low)), drawn.lower, drawn.upper)
        return Rungs(value, interval([point.ends], method.level), terms.unsupported.value)

    def draws(self, rules: Sequence[Rule]) -> Array:
        """Shaped (rule, draw). Prices that lean on one logged price share its error."""
        method, points = self.method, [self.points[rule] for rule in rules]
        needed = [(point[at], at) for point in points for at in (0, 1)]
        loadings = [method.loadings(ladder, (at, at)) for ladder, at in needed]
        scores = Scores.joint(loadings, method.seed)
        ends = [method.end(*end, own) for end, own in zip(needed, scores, strict=True)]
        scores = Scores.joint([method.loadings(point.own) for point in points], method.seed)
        lines = []
        for point, own, low, high in zip(points, scores, ends[::2], ends[1::2], strict=True):
            silent = point.own.sharp_terms.unsupported.value or point.low.sharp.unsupported
            place = method.untried.place(point.own, own, point.placed) if silent else 0.0
            lines.append(low + place * (high - low))
        return np.array(lines)


def _from_sides(sales: Demand, amounts: Array) -> dict[Rule, Point]:
    prices = sales.tariff.sign * amounts
    grid = np.unique([*sales.logging.classes.centre, prices.min(), prices.max()])
    inside = prices[~same(prices[:, None], grid).any(axis=1)]
    sides = grid[grid.searchsorted(inside) - np.array([[0], [1]])]
    needed = np.union1d(np.setdiff1d(prices, inside), sides)
    whole = dict(zip(needed, sales.flat(needed), strict=True))
    points = {price: Point(ladder, ladder, ladder) for price, ladder in whole.items()}
    few = sales.on(sales.log.represented(_FEW)).flat(inside)
    for price, own, above, below in zip(inside, few, *sides, strict=True):
        points[price] = Point(whole[above], whole[below], own)
    return {float(amount): points[price] for amount, price in zip(amounts, prices, strict=True)}


def _on_a_grid(method: Demand) -> bool:
    """Whether this is a long log of single offers, drawn from one list of prices."""
    logging, sample = method.logging, method.log.sample
    listed = logging.classes.atom.all() and not logging.reference.feature and not logging.fixed
    return bool(listed) and not (
        sample.complete or sample.rows.intervals or method.fit.contradicted
    )
