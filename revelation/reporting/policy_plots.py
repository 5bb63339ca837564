"""Plots for a result of any kind: the ladder, support and inclusion probabilities."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from revelation.errors import InputError
from revelation.evaluation.result import Result
from revelation.logs.log import Log
from revelation.processes.kinds.valuations import PriceLog
from revelation.reporting import canvas
from revelation.reporting.canvas import BLUE, FAINT, GREY, INK, ORANGE, SKY
from revelation.reporting.market import POINTS, Market, has_prices


def plot_ladder(result: Result, ax: Axes | None = None) -> Axes:
    """Each policy's rungs. A bar joins a pair of bounds, and a thin line is an interval.

    The axis is scaled to the values, and an arrow marks each bound that runs off it.
    """
    policies = checked(result).with_baseline
    ax, rows = canvas.axes(ax, canvas.rows_height(len(policies))), np.arange(len(policies))
    rungs = [
        ("revealed bounds", GREY, rows - 0.22, [p.revealed_bounds for p in policies]),
        ("sharp bounds", ORANGE, rows, [p.bounds for p in policies]),
    ]
    earned, values = result.baseline_value, [p.value for p in policies]
    needed = [end for value in [*values, earned] if value for end in (value.lower, value.upper)]
    needed += [p.true_value for p in policies if p.true_value is not None]
    wanted = [end for *_, bounds in rungs for b in bounds for end in (b.lower, b.upper)]
    left, right = canvas.padded(np.array(needed), np.array([*needed, *wanted]))
    for label, colour, at, bounds in rungs:
        low, high = np.array([(b.low, b.high) for b in bounds]).T
        ax.hlines(at, [b.lower for b in bounds], [b.upper for b in bounds], colour, linewidth=1.2)
        ax.hlines(at, low, high, colour, linewidth=6, label=label)
        # Bounds that meet would otherwise have no bar at all.
        ax.scatter([*low, *high], [*at, *at], 36, colour, marker="|", linewidths=2.5)
        for edge, marker, past in (
            (left, "<", [b.lower < left for b in bounds]),
            (right, ">", [b.upper > right for b in bounds]),
        ):
            canvas.arrows(ax, np.full(sum(past), edge), at[past], marker, colour)
    at = rows + 0.22
    ax.hlines(at, [v.lower for v in values], [v.upper for v in values], BLUE, linewidth=1.2)
    ax.scatter([v.estimate for v in values], at, 30, BLUE, zorder=3, label="value")
    if earned:
        label = "baseline" if result.baseline else "logging policy"
        ax.axvline(earned.estimate, color=INK, linestyle=":", linewidth=1.2, label=label)
    if any(p.true_value is not None for p in policies):
        truth = np.array([p.true_value for p in policies], float)
        ax.scatter(truth, at, 34, INK, marker="x", linewidths=1.2, zorder=4, label="truth")
    ax.set_xlim(left, right)
    canvas.name_rows(ax, [p.name for p in policies])
    return canvas.finish(
        ax, f"reward per {result.unit}, with {100 * result.level:g}% intervals", columns=5
    )


def plot_support(source: Result | PriceLog, ax: Axes | None = None) -> Axes:
    """The share of customers who could have been given each price, or each policy's action."""
    if isinstance(source, Log) or has_prices(source):
        return _price_support(Market.of(source), canvas.axes(ax))
    policies = checked(source).policies
    ax, rows = canvas.axes(ax, canvas.rows_height(len(policies))), range(len(policies))
    outside = np.array([policy.unsupported_share for policy in policies])
    ax.barh(rows, 1 - outside, 0.5, color=BLUE, label="could have been logged")
    ax.barh(rows, outside, 0.5, left=1 - outside, color=ORANGE, label="could not")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlim(0, 1)
    canvas.name_rows(ax, [policy.name for policy in policies])
    return canvas.finish(ax, "customers, by the policy's action")


def plot_inclusion(result: Result, name: str | None = None, ax: Axes | None = None) -> Axes:
    """p(a ∈ 𝒜 | x, r) for the named policy, or the first, with the rows in order of it."""
    policy = checked(result).policies[0] if name is None else checked(result)[name]
    lines = result.inclusion_probability(policy.name).to_numpy()
    count = result.log.in_memory("This plot").count
    order = np.argsort(lines[:, 0], kind="stable")
    # Each step is the mean of one in a hundred customers, whose own intervals would be a blur.
    passed, edges = np.append(0, np.cumsum(count[order])) / count.sum(), np.linspace(0, 1, 101)
    totals = np.cumsum(np.pad((lines * count[:, None])[order], [(1, 0), (0, 0)]), axis=0)
    mean, lower, upper = (
        np.diff(np.interp(edges, passed, total)) * 100 / count.sum() for total in totals.T
    )
    ax, label = canvas.axes(ax), f"{100 * result.level:g}% interval"
    ax.stairs(upper, edges, baseline=lower, fill=True, color=SKY, label=label)
    ax.stairs(mean, edges, baseline=None, color=BLUE, linewidth=1.8, label="posterior mean")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0, 1), ylim=(0, 1))
    canvas.as_shares(ax)
    return canvas.finish(ax, f"customers in order; policy: {policy.name}", "inclusion probability")


def checked(result: object) -> Result:
    if not isinstance(result, Result):
        raise InputError(f"Expected a result from evaluate, not a {type(result).__name__}.")
    return result


def _price_support(market: Market, ax: Axes) -> Axes:
    prices, (values, mass) = np.array(market.curve.prices), market.logged
    able = 1 - np.array(market.curve.unsupported_share)
    label = (
        "could have been asked about it" if market.log.roles.lower else "could have been offered it"
    )
    logged = np.isin(prices, values)
    if not able.any():
        ax.plot([], [], " ", label="prices vary continuously: none is exactly supported")
    elif len(values) > POINTS or able[~logged].any():
        ax.plot(prices, able, color=BLUE, linewidth=1.8, label=label)
    else:
        ax.vlines(prices[logged], 0, able[logged], BLUE, linewidth=1)
        ax.scatter(prices[logged], able[logged], 24, BLUE, zorder=3, label=label)
    if market.log.roles.lower:
        width = np.ptp(prices) / 60
        centres, place = np.unique(np.round(values / width) * width, return_inverse=True)
        shares, label = np.bincount(place, mass) / mass.sum(), "interval ends near it"
    else:
        groups = market.groups()
        centres, shares = groups.price, groups.customers / groups.customers.sum()
        label = "were offered it" if len(centres) == len(values) else "were offered one near it"
    width = np.ptp(prices) / 45
    ax.bar(centres, shares, width, color=FAINT, edgecolor=GREY, label=label, zorder=2)
    ax.set_xlim(prices[0] - width, prices[-1] + width)
    canvas.as_shares(ax)
    return canvas.finish(ax, market.price_label, "share of customers")
