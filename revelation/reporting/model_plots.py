"""The demand model under scrutiny: its prior, and what it predicts for the log itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from revelation.arrays import Array
from revelation.evaluation.result import Result
from revelation.processes.kinds.valuations import PriceLog
from revelation.reporting import canvas
from revelation.reporting.canvas import GREY, SKY
from revelation.reporting.market import Market
from revelation.reporting.price_plots import dots, draw_posterior


def plot_prior(source: Result | PriceLog, ax: Axes | None = None) -> Axes:
    """Demand before and after the data, under the fitted families at their weights."""
    from revelation.reporting.prior import prior_demand

    market = Market.of(source)
    ax, band, level = canvas.axes(ax), market.demand(), market.level
    given = market.fit.posterior, market.log, band.prices, market.scale
    draws = market.once("prior", prior_demand, *given)
    label = f"prior, {100 * level:g}% interval"
    ax.fill_between(band.prices, *_ends(draws, level), color=GREY, alpha=0.18, lw=0, label=label)
    some = ax.plot(band.prices, draws[:: len(draws) // 12].T, color=GREY, linewidth=0.6)
    some[0].set_label("draws from the prior")
    draw_posterior(ax, band, level)
    canvas.as_shares(ax)
    return canvas.finish(ax, market.price_label, market.share_label)


def plot_predictive(source: Result | PriceLog, ax: Axes | None = None) -> Axes:
    """A posterior predictive check: the log beside the logs that the model would give.

    For single offers it compares the share who buy at each price, among the very customers who
    were offered it. Intervals do not say what was asked, so there it compares the share of
    valuations in each tenth of the model's own law for that customer.
    """
    market, rng = Market.of(source), np.random.default_rng(0)
    ax, check = canvas.axes(ax), _tenths if market.log.roles.lower else _sales
    at, seen, customers, chance = check(market)
    independent = np.maximum(np.round(customers / market.fit.design_effect), 1).astype(np.int64)
    replicated = rng.binomial(independent, chance) / independent
    label, expected = f"{100 * market.level:g}% of simulated logs", chance.mean(axis=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    least, most = _ends(replicated - expected, market.level)
    ax.vlines(at, least, most, SKY, linewidth=canvas.inches(ax), label=label)
    dots(ax, at, seen - expected, customers)
    ax.margins(x=0.08)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if market.log.roles.lower:
        ax.set_xticks(at)
        return canvas.finish(
            ax, "tenth of the model's valuations", "share of customers, less predicted"
        )
    return canvas.finish(ax, market.price_label, f"{market.share_label}, less predicted")


def _sales(market: Market) -> tuple[Array, Array, Array, Array]:
    """Each group's price, purchase rate and size, and draws of its demand: (draw, group)."""
    groups, sample = market.groups(), market.log.sample
    price = sample.rows.ends[0]
    group = np.searchsorted(groups.edges, market.amounts(sample.rows))
    weights = (group == np.arange(len(groups.price))[:, None]) * sample.weight
    weights /= weights.sum(axis=1, keepdims=True)
    draws = market.fit.posterior.totals(sample.features, price, weights, 0)
    # In a long log the sample's customers stand in for the rest, so it is their sales that count.
    seen = groups.bought if sample.complete else weights @ np.isfinite(sample.rows.lower)
    size = groups.customers if sample.complete else 1 / (weights**2).sum(axis=1)
    return groups.price, seen, size, np.clip(draws.T, 0, 1)


def _tenths(market: Market) -> tuple[Array, Array, Array, Array]:
    """The same for the probability integral transform (Czado, Gneiting and Held 2009)."""
    sample, posterior = market.log.sample, market.fit.posterior
    design = replace(posterior.design, ends=np.unique(sample.rows.ends[0]))
    ends = np.stack([sample.rows.lower, design.widened(sample.rows.lower, sample.rows.upper)])
    start, stop = 1 - posterior.demand(sample.features, len(sample), ends)
    passed = (np.linspace(0, 1, 11)[:, None] - start) / np.maximum(stop - start, 1e-12)
    seen = np.diff(np.average(np.clip(passed, 0, 1), axis=1, weights=sample.weight))
    return np.arange(1, 11), seen, np.full(10, sample.weight.sum()), np.full((4_000, 10), 0.1)


def _ends(draws: Array, level: float) -> Array:
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
