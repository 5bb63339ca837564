"""The second rung under `max_elasticity`, and the test of that assumption."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np

from revelation.errors import InputError
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.ladder import Ladder, interval
from revelation.evaluation.methods.records import Value
from revelation.evaluation.policy_result import Lift
from revelation.evaluation.revealed import Ends
from revelation.evaluation.scale import Scale
from revelation.processes.kinds.elasticity_cap import ElasticityCap
from revelation.processes.kinds.intervals import Intervals
from revelation.processes.kinds.posted_price import PostedPrice
from revelation.processes.kinds.valuations import PriceLog
from revelation.propensities.reference import Reference

if TYPE_CHECKING:
    from revelation.evaluation.methods.demand import Demand

#: The probability of each of the two limits that must part before the assumption is refused.
_TAIL = 0.005
#: The most gaps between logged prices in which it is tested.
_GAPS = 8


def need_plain_margin(log: PriceLog) -> None:
    if type(log.revelation) not in (PostedPrice, Intervals):
        raise InputError(
            "max_elasticity bounds the share who buy, so it needs a margin that is known before "
            "the sale. It does not apply with reward, or with a margin that uses the valuation."
        )


def capped(method: Demand) -> Demand:
    """The same fit and rows, with sharp bounds that use the assumption."""
    assert method.options.max_elasticity is not None
    cap = ElasticityCap(method.options.max_elasticity, method.outcomes(2))
    return method.on(replace(method.log, revelation=replace(method.log.revelation, cap=cap)))


def refuse_steeper_demand(method: Demand) -> None:
    """Where demand falls faster between two logged prices, the bounds between them cross."""
    design, sign = method.fit.posterior.design, method.tariff.sign
    scale = Scale.of(method) if design.reference else Scale(Reference(), sign)
    middles = sign * (design.knots[1:] + design.knots[:-1]) / 2
    if not len(middles):
        return
    amounts = middles[np.unique(np.linspace(0, len(middles) - 1, _GAPS).round().astype(int))]
    ladders = capped(scale.covered(method).counting_sales()).plain(list(map(scale.rule, amounts)))
    for amount, ladder in zip(amounts, ladders, strict=True):
        refuse_crossed(ladder, method, f"near the price {scale.label(amount)}")


def refuse_crossed(ladder: Ladder, method: Demand, where: str) -> None:
    low, high = (end.mean for end in ladder.sharp.ends)
    if ladder.sharp.unsupported and low.lower(_TAIL) > high.upper(_TAIL):
        raise InputError(
            f"The log contradicts max_elasticity={method.options.max_elasticity:g}: {where}, "
            "demand falls faster than that. Give a greater one; demand_curve shows elasticities."
        )


def tightened(ends: Iterable[Ends], plain: Bounds, level: float) -> Bounds:
    """Ends that cross by chance keep the interval of both. It lies inside that of `plain`."""
    first, *others = ends
    crossed = [first[::-1]] * (first[0].mean.point > first[1].mean.point)
    return interval([first, *crossed, *others], level).inside(plain)


def cut(value: Value, bounds: Bounds, lift_bounds: Bounds | None) -> Value:
    """The posterior does not use the assumption, so what that rules out is cut off."""
    draws = np.clip(value.draws, bounds.lower, bounds.upper)
    value = replace(value, value=_clipped(value.value, bounds), draws=draws)
    if value.lift is None or value.lift_draws is None or lift_bounds is None:
        return value
    draws = np.clip(value.lift_draws, lift_bounds.lower, lift_bounds.upper)
    lift = Lift(
        **asdict(_clipped(value.lift, lift_bounds)), probability_positive=float(np.mean(draws > 0))
    )
    return replace(value, lift=lift, lift_draws=draws)


def _clipped(estimate: Estimate, bounds: Bounds) -> Estimate:
    """An estimate outside the bounds moves to their nearer end, and takes its interval along."""
    point = min(max(estimate.estimate, bounds.low), bounds.high)
    moved = point - estimate.estimate
    lower, upper = estimate.lower + min(moved, 0), estimate.upper + max(moved, 0)
    return Estimate.covering(point, max(lower, bounds.lower), min(upper, bounds.upper))
