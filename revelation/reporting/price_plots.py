"""Demand and revenue against price."""

from __future__ import annotations

from dataclasses import astuple
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from revelation.arrays import Array
from revelation.evaluation.result import Result
from revelation.logs.log import unit
from revelation.logs.prices import down, up
from revelation.processes.kinds.valuations import PriceLog
from revelation.reporting import canvas
from revelation.reporting.canvas import BLUE, INK, ORANGE, SKY
from revelation.reporting.market import Band, Market, axis_label

if TYPE_CHECKING:
    from revelation.evaluation.curve_result import DemandCurve


def plot_demand(source: Result | PriceLog, ax: Axes | None = None) -> Axes:
    """The share who buy at each price: the posterior, the sharp bounds and the data.

    The dots are the logged purchase rates, with areas by the number of customers. For a log of
    intervals they are Turnbull's estimate.
    """
    market = Market.of(source)
    ax = _draw(canvas.axes(ax), market.demand(), market.level)
    if market.log.roles.lower:
        known = np.array(market.curve.npmle, float)
        ax.scatter(market.curve.prices, known, 14, INK, zorder=3, label="nonparametric estimate")
    else:
        groups = market.groups()
        dots(ax, groups.price, groups.bought, groups.customers)
    _frame(ax, market, market.demand(), shares=True)
    return canvas.finish(ax, market.price_label, market.share_label)


def plot_revenue(source: Result | PriceLog, ax: Axes | None = None) -> Axes:
    """What each flat price would earn, under the log's margin."""
    market = Market.of(source)
    band = market.once("reward", market.reward)
    ax = _draw(canvas.axes(ax), band, market.level)
    if not market.log.roles.lower:
        groups = market.groups()
        dots(ax, groups.price, groups.reward, groups.customers)
    _frame(ax, market, band, shares=False)
    plain = market.tariff.is_revenue and not market.log.roles.rising
    return canvas.finish(
        ax, market.price_label, f"{'revenue' if plain else 'reward'} per {unit(market.log)}"
    )


def draw_curve(curve: DemandCurve, ax: Axes) -> Axes:
    """A demand curve at its own prices alone, which needs no log."""
    ax = canvas.axes(ax)
    share, lower, upper = np.transpose([astuple(figure) for figure in curve.posterior])
    low, high = np.transpose([(bounds.low, bounds.high) for bounds in curve.bounds])
    ax.vlines(curve.prices, low, high, ORANGE, linewidth=6, alpha=0.5, label="sharp bounds")
    ax.vlines(curve.prices, lower, upper, BLUE, label=f"{100 * curve.level:g}% interval")
    ax.plot(curve.prices, share, "o", color=BLUE, markersize=4, label="estimate")
    canvas.as_shares(ax)
    label = axis_label("price", curve.scale, curve.reference)
    return canvas.finish(ax, label, f"share of {curve.unit}s")


def draw_posterior(ax: Axes, band: Band, level: float) -> None:
    """The mean as a line, inside its interval."""
    label = f"posterior, {100 * level:g}% interval"
    ax.fill_between(band.prices, *band.value[1:], color=SKY, alpha=0.8, linewidth=0, label=label)
    ax.plot(band.prices, band.value[0], color=BLUE, linewidth=1.8)
    ax.margins(x=0)


def dots(ax: Axes, x: Array, y: Array, customers: Array) -> None:
    """What the log shows, with areas by the number of customers."""
    area = 8 + (40 if len(x) < 12 else 20) * customers / customers.max()
    ax.scatter(x, y, area, INK, edgecolors="white", linewidths=0.6, zorder=3, label="observed")


def _frame(ax: Axes, market: Market, band: Band, shares: bool) -> None:
    """Fit the height to the dots, and to the posterior at the logged prices and the policies.

    The bounds can be many times as wide. An arrow marks each stretch where they run off the axis.
    """
    (first, last), points = market.span, np.asarray(ax.collections[-1].get_offsets(), float)
    shown = band.value[:, (band.prices >= down(first)) & (band.prices <= up(last))]
    heights = np.r_[shown.ravel(), band.value[0], points[:, 1]]
    bottom, top = canvas.padded(heights, np.append(heights, band.bounds))
    ax.set(xlim=band.prices[[0, -1]], ylim=(bottom, top))
    if shares:
        canvas.as_shares(ax)
    for ends, edge, way in zip(band.bounds, ax.get_ylim(), (-1, 1), strict=True):
        past = np.diff(way * (ends - edge) > 0, prepend=False, append=False)
        start, stop = np.flatnonzero(past).reshape(-1, 2).T
        middle = (band.prices[start] + band.prices[stop - 1]) / 2
        canvas.arrows(ax, middle, np.full(len(middle), edge), "^" if way > 0 else "v", ORANGE)


def _draw(ax: Axes, band: Band, level: float) -> Axes:
    # The interval, since the estimated ends alone are mostly noise where each price has few rows.
    label = f"sharp bounds, {100 * level:g}% interval"
    ax.fill_between(band.prices, *band.bounds, fc=(ORANGE, 0.13), ec=(ORANGE, 0.7), label=label)
    draw_posterior(ax, band, level)
    return ax
