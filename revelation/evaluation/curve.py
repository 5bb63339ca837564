"""The demand curve of a price log: the share of its customers who would buy at each price."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from revelation.arrays import Array
from revelation.demand import npmle
from revelation.estimators.intervals import Estimate
from revelation.evaluation import willingness
from revelation.evaluation.between import Sales
from revelation.evaluation.curve_result import DemandCurve
from revelation.evaluation.drift import drift
from revelation.evaluation.fit import Families, Fit, Inference
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.methods.demand_wording import findings
from revelation.evaluation.options import Options
from revelation.evaluation.questions import Inquiry
from revelation.evaluation.scale import Rule, Scale
from revelation.keywords import known_keywords
from revelation.logs.log import Log, unit
from revelation.logs.prices import read_prices
from revelation.logs.selection import Levels, levels, meeting, named_by
from revelation.progress import track

#: Elasticity is the arc from this share under a price to this share over it.
_ARC = 0.05
#: Willingness to pay is bounded at every logged price up to so many, and else at 50 quantiles.
_MOST_EDGES = 60


@known_keywords
def demand_curve(
    log: Log[Any, Any],
    prices: ArrayLike | None = None,
    *,
    by: str | Sequence[str] | None = None,
    where: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    family: Families | None = None,
    prior_scales: Mapping[str, float] | None = None,
    inference: Inference | None = None,
    fit: Fit | None = None,
) -> DemandCurve:
    """The posterior demand curve and the nonparametric one, elasticity, and willingness to pay.

    Args:
        log: A price log.
        prices: Where to read the curves. Default: the logged prices, or 50 of them if there are
            more than 200. With a reference price they are multiples of it, or markups on it,
            unless they lie nearer to the logged prices than to those.
        by: A column, an expression or several. `groups` then has a curve for each level.
        where: A condition on the columns. The curve is then for the rows that meet it.
        level: The coverage of every interval.
        seed: The same seed gives the same answer.
        family: As for `fit`.
        prior_scales: As for `fit`.
        inference: As for `fit`.
        fit: Instead of those three, a ready fit of this log.
    """
    asked = None if prices is None else read_prices(prices)
    offers = Demand(log, Options(level, seed, family, prior_scales, inference, fit))
    inquiry = Inquiry({}, by=by, where=where)
    curve, customers = _curve(offers, asked, by, where), inquiry.per_customer(offers)[0]
    deciding = curve if customers is offers else _curve(customers, asked, by, where)
    if moved := drift(_within(customers, where)):
        latest = _curve(customers, asked, None, inquiry.narrowed(moved.where).where)
        deciding = replace(deciding, latest=latest, notes=[moved.sentence, *deciding.notes])
    return deciding if customers is offers else replace(curve, per_customer=deciding)


def _within(method: Demand, where: str | None) -> Demand:
    return method if where is None else method.within(meeting(method.log, where))


def _curve(
    whole: Demand, asked: Array | None, by: str | Sequence[str] | None, where: str | None
) -> DemandCurve:
    method = _within(whole, where)
    scale = Scale.of(method, asked)
    rows, method = method.log.rows, scale.covered(method)
    groups = None if by is None else list(levels(method.log, by))
    curve = read_curve(method, scale, asked)
    if left_out := rows - method.log.rows:
        curve.notes.append(f"{left_out:,} rows are left out, since they have no {scale.column}.")
    each = groups and Levels(
        (name, read_curve(method.within(group), scale, asked))
        for name, group in track(groups, "Evaluating groups")
    )
    return replace(curve, by=named_by(by), where=where, groups=each or None)


def read_curve(
    method: Demand, scale: Scale, asked: Array | None, derived: bool = True
) -> DemandCurve:
    """Without `derived`, it has no elasticity and no willingness to pay."""
    log, free = method.log, scale.free(method.log)
    at, logged = scale.usual(log) if asked is None else asked, scale.usual(log, _MOST_EDGES)
    edges = np.unique([min(free, logged[0]), *logged])
    valued = willingness.amounts(edges) if derived and len(edges) > 1 else at[:0]
    arcs = {
        a: [scale.rule(a, 1 + way * _ARC) for way in (-1, 1)] for a in at if derived and a > free
    }
    rules = [*map(scale.rule, [*at, *valued]), *(rule for arc in arcs.values() for rule in arc)]
    sales = Sales.of(method, rules)

    rungs = [sales.rungs(scale.rule(amount)) for amount in at]
    curve = npmle.of_log(log.map(scale.converted)) if scale.column else log.once(npmle.of_log)
    least, most = curve.least(scale.sign * at), curve.most(scale.sign * at)
    summary = np.array([astuple(rung.value) for rung in rungs])
    if method.fit.contradicted:
        summary[:, 0] = np.clip((least + most) / 2, summary[:, 1], summary[:, 2])
    # Each price has its own bias correction, which could otherwise put two out of order.
    ordered = [isotonic_regression(line, increasing=log.roles.rising).x for line in summary.T]
    return DemandCurve(
        rows=log.rows,
        level=method.level,
        prices=at.tolist(),
        npmle=[float(a) if b - a < 1e-8 else None for a, b in zip(least, most, strict=True)],
        posterior=[Estimate(*line) for line in np.transpose(ordered).tolist()],
        bounds=[rung.bounds for rung in rungs],
        identified=[not rung.unsupported for rung in rungs],
        unsupported_share=[rung.unsupported for rung in rungs],
        notes=_notes(method),
        elasticity=[_elasticity(sales, arcs[a]) if a in arcs else None for a in at],
        willingness_to_pay=willingness.willingness(sales, edges, scale.rule)
        if len(valued)
        else None,
        scale=scale.kind,
        reference=scale.column,
        unit=unit(log),
    )


def _elasticity(sales: Sales, arc: list[Rule]) -> Estimate:
    """(D₊ − D₋) / mean(D₊, D₋), over the same change in the price.

    No log shows demand at both ends, so this rests on the prior between the logged prices.
    """
    under, over = sales.draws(arc)
    draws = (over - under) / np.maximum(over + under, 1e-300) / _ARC
    draws = np.maximum(draws, 0) if sales.method.log.roles.rising else np.minimum(draws, 0)
    drawn = Estimate.from_draws(draws, sales.method.level)
    return Estimate.covering(np.median(draws), drawn.lower, drawn.upper)


def _notes(method: Demand) -> list[str]:
    notes = [*method.log.notes, *findings(method)]
    if not method.logging.stated:
        notes.append(
            "Each figure holds, provided that nothing outside the features set the prices."
        )
    if method.logging.source == "estimated" and method.log.roles.price:
        notes.append(
            "Prices depend on the features. The nonparametric curve compares different customers "
            "at different prices, and the posterior corrects for that."
        )
    return notes
