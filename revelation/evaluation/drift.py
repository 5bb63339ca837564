"""Whether the best price has moved over time, where a date is among the features.

The log is cut at each of some dates. For the price e that is best before a cut and the price l
that is best after it, the statistic is

    (V_before(e) − V_before(l)) + (V_after(l) − V_after(e)),

with each value at whichever of its sharp bounds makes that least. The model's trend plays no part.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from revelation.arrays import Array
from revelation.evaluation.customers import date_features
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.scale import Rule, Scale, quoted
from revelation.logs.selection import meeting

#: The log is cut into so many periods, in each of which so many prices are valued.
_PERIODS, _PRICES = 10, 5
#: How often a steady market may be said to have moved.
_FALSE_ALARMS = 0.01
_DAY = 86_400_000


class Drift(NamedTuple):
    #: The condition that chooses the latest period.
    where: str
    sentence: str
    #: The statistic, in standard errors beyond what chance could give.
    excess: float


def drift(method: Demand) -> Drift | None:
    if method.logging.fixed or not (dates := date_features(method.log)):
        return None
    scale = Scale.of(method)
    moves = (move for date in dates for move in _moves(scale.covered(method), scale, date))
    return max(moves, key=lambda move: move.excess, default=None)


def _moves(method: Demand, scale: Scale, date: str) -> Iterator[Drift]:
    prices, cuts = scale.usual(method.log, _PRICES + 3, _PRICES + 2), _cuts(method, date)
    if len(prices) < 2 or not cuts:
        return
    column = quoted(date)
    starts = ["true", *(f"{column} >= '{cut}'" for cut in cuts)]
    stops = [*(f"{column} < '{cut}'" for cut in cuts), "true"]
    period = partial(_period, method, [scale.rule(price) for price in prices])
    totals = np.array([period(f"{a} and {b}") for a, b in zip(starts, stops, strict=True)])
    needed = -ndtri(_FALSE_ALARMS / (len(cuts) * len(prices) * (len(prices) - 1)))
    for at, cut in enumerate(cuts, 1):
        before, after = totals[:at].sum(axis=0), totals[at:].sum(axis=0)
        early, late = int(before[1].argmax()), int(after[1].argmax())
        gains, variances = np.transpose([_lead(before, early, late), _lead(after, late, early)])
        excess = gains.sum() / np.sqrt(variances.sum() + 1e-300) - needed
        if excess > 0 and (gains > np.sqrt(variances)).all():
            sentence = (
                f"The best price has moved from {scale.label(prices[early])} before {cut} to "
                f"{scale.label(prices[late])} in the latest period, since then."
            )
            yield Drift(starts[at], sentence, float(excess))


def _cuts(method: Demand, date: str) -> list[str]:
    """Quantiles of the date: whole days where the log spans enough of them, and else seconds."""
    sample = method.log.sample
    days = sample.features[date].to_numpy()
    days, weight = days[np.isfinite(days)], sample.weight[np.isfinite(days)]
    if not len(days):
        return []
    shares, daily = np.arange(1, _PERIODS) / _PERIODS, np.ptp(days) >= _PERIODS * _DAY
    cuts = np.quantile(days, shares, weights=weight, method="inverted_cdf")
    cuts = np.unique(cuts - cuts % (_DAY if daily else 1_000))
    # Each period must hold a row.
    cuts = cuts[np.diff(np.searchsorted(np.sort(days), cuts), prepend=0) > 0]
    times = (datetime.fromtimestamp(cut / 1_000, UTC) for cut in cuts)
    return [f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00") for time in times]


def _period(method: Demand, rules: list[Rule], where: str) -> Array:
    """For each rule: the rows, the total at the low end and the high one, and their variance."""
    period = method.within(meeting(method.log, where))
    rows = period.log.rows
    means = [[end.mean for end in ladder.sharp.ends] for ladder in period.plain(rules)]
    return np.transpose(
        [
            [rows, rows * low.point, rows * high.point, (rows * max(low.spread, high.spread)) ** 2]
            for low, high in means
        ]
    )


def _lead(totals: Array, best: int, other: int) -> tuple[float, float]:
    """The least by which one price beats another, and its variance."""
    rows, low, high, variance = totals
    return (low[best] - high[other]) / rows[0], (variance[best] + variance[other]) / rows[0] ** 2
