"""Coverage of lifts, groups, elasticity and willingness to pay, on markets with a known truth.

python -m benchmarks.questions [REPEATS]
"""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.integrate import quad

import revelation as rv
from revelation.estimators.intervals import Estimate

#: A figure's name, its interval, the truth, and the width of a t-test where there is one.
Score = tuple[str, Any, float, float | None]
ROLES: dict[str, Any] = {"price": "price", "bought": "bought", "count": "n", "randomised": True}
RESULTS = Path(__file__).parent / "results" / "questions.json"


def table(prices: Any, customers: Any, sales: Any) -> pd.DataFrame:
    """`customers` and `sales` are shaped (region, price)."""
    levels = [[f"r{at}" for at in range(len(sales))], prices, [1, 0]]
    cells = pd.MultiIndex.from_product(levels, names=["region", "price", "bought"])
    return cells.to_frame(index=False).assign(n=np.dstack([sales, customers - sales]).ravel())


def t_test(prices: Any, customers: Any, sales: Any) -> Any:
    """Welch's 95% interval for the last arm's revenue less the first's."""
    prices, size = np.array(prices)[[0, -1]], np.broadcast_to(customers, len(sales))[[0, -1]]
    share = sales[[0, -1]] / size
    error = np.sqrt(np.sum(prices**2 * share * (1 - share) / (size - 1)))
    lift, reach = np.diff(prices * share)[0], stats.t.ppf(0.975, size.sum() - 2) * error
    return Estimate(lift, lift - reach, lift + reach)


def two_arms(random: np.random.Generator) -> Iterator[Score]:
    """A rise of 5% to 30%, at an elasticity from 0 to −3 and a conversion from 2% to 40%."""
    prices = [49, round(49 * random.uniform(1.05, 1.3))]
    size = int(10 ** random.uniform(2.7, 4.3))
    demand = np.exp(random.uniform(np.log(0.02), np.log(0.4)))
    demand = demand * (np.array(prices) / 49) ** -random.uniform(0, 3)
    sales, value = random.binomial(size, demand), prices * demand
    log = rv.read_log(table(prices, size, sales[None]), **ROLES)
    up, plain = rv.evaluate(log, {"up": prices[1]}, baseline=49)["up"], t_test(prices, size, sales)
    width, lift = plain.upper - plain.lower, value[1] - value[0]
    yield "two arms: t-test", plain, lift, width
    yield "two arms: lift", up.lift, lift, width
    yield "two arms: lift's bounds", up.lift_bounds, lift, width
    yield "two arms: relative lift", up.relative_lift, lift / value[0], None
    yield "two arms: conversion", up.conversion, demand[1], None


def regions(random: np.random.Generator) -> Iterator[Score]:
    """Six like regions, and a small one that is twice as elastic, at four prices."""
    prices, sizes = np.array([10, 12, 14, 16]), np.array([[1_500]] * 3 + [[60]] * 4)
    demand = 0.4 * (prices / 10) ** -np.array([[1.0]] * 6 + [[2.5]])
    sales, lifts = random.binomial(sizes, demand), 16 * demand[:, -1] - 10 * demand[:, 0]
    for features, seen in (("region", "a feature"), (None, "no feature")):
        log = rv.read_log(table(prices, sizes, sales), **ROLES, features=features)
        groups = rv.evaluate(log, 16, baseline=10, by="region")["16"].groups
        for at, kind in ((0, "large"), (3, "small"), (4, "small"), (6, "small and odd")):
            plain = t_test(prices, sizes[at], sales[at])
            name = f"groups, {seen}: {kind}"
            yield name, groups[f"r{at}"].lift, lifts[at], plain.upper - plain.lower


def baskets(random: np.random.Generator) -> Iterator[Score]:
    """The reward is the price times a skewed number of units, which falls with it in one region."""
    region = random.choice(3, 6_000, p=[0.8, 0.1, 0.1])
    price = random.choice([10, 12, 14], len(region))

    def demand_and_units(price: Any, region: Any) -> Any:
        return 0.3 * (price / 10) ** -1.5, 3 * (price / 10) ** np.where(region == 2, -2.0, 0.0)

    demand, units = demand_and_units(price, region)
    bought = random.random(len(region)) < demand
    earned = bought * price * random.geometric(1 / units)
    rows = {
        "region": region,
        "price": price,
        "bought": bought,
        "earned": earned,
        "n": 1 + 0 * price,
    }
    log = rv.read_log(rows, **ROLES, reward="earned", categories="region")
    groups = rv.evaluate(log, 14, baseline=10, by="region", family="plain")["14"].groups
    for at, kind in enumerate(("large", "small", "small and odd")):
        new, old = (a * np.prod(demand_and_units(a, at)) for a in (14, 10))
        arms = (earned[(region == at) & (price == a)] for a in (14, 10))
        width = np.ptp(stats.ttest_ind(*arms, equal_var=False).confidence_interval())
        yield f"groups, with reward: {kind}", groups[at].lift, new - old, width


def valuations(random: np.random.Generator) -> Iterator[Score]:
    """Five prices, under a lognormal, gamma or Weibull law of valuations."""
    laws = (
        stats.lognorm(random.uniform(0.3, 0.9), scale=random.uniform(20, 40)),
        stats.gamma(shape := random.uniform(2, 8), scale=random.uniform(22, 45) / shape),
        stats.weibull_min(random.uniform(1.2, 3.5), scale=random.uniform(25, 45)),
    )
    law, prices = laws[random.integers(3)], np.array([10, 20, 30, 40, 50])
    size = int(10 ** random.uniform(2, 3.7))
    log = rv.read_log(table(prices, size, random.binomial(size, law.sf(prices))[None]), **ROLES)
    curve = rv.demand_curve(log, [20, 35, 50])
    for price, elasticity in zip(curve.prices, curve.elasticity, strict=True):
        under, over = law.sf([0.95 * price, 1.05 * price])
        yield "elasticity", elasticity, (over - under) / (over + under) / 0.05, None
    truths = {"median": law.median(), "mean": law.mean(), "capped_mean": quad(law.sf, 0, 50)[0]}
    for name, truth in truths.items():
        for figure in (name, f"{name}_bounds"):
            yield (
                f"willingness to pay: {figure}",
                getattr(curve.willingness_to_pay, figure),
                truth,
                None,
            )
    new, old = rv.evaluate(log, {"new": 37}, baseline=33)["new"], 33 * law.sf(33)
    yield "two untried prices: lift", new.lift, 37 * law.sf(37) - old, None
    yield "two untried prices: lift's bounds", new.lift_bounds, 37 * law.sf(37) - old, None


def visitors(random: np.random.Generator) -> Iterator[Score]:
    """2,000 visitors keep 40 or 60, and return up to six times until they buy."""
    price = random.choice([40, 60], 2_000)
    first = random.geometric(np.where(price == 40, 0.3, 0.16))
    visitor, visit = np.nonzero(np.arange(6) < first[:, None])
    rows = {"visitor": visitor, "price": price[visitor], "bought": visit + 1 == first[visitor]}
    log = rv.read_log(rows, price="price", bought="bought", cluster="visitor", randomised=True)
    result = rv.evaluate(log, 60, baseline=40)
    yield "visitors: lift per offer", result["60"].lift, 9.6 - 12, None
    lift = 60 * (1 - 0.84**6) - 40 * (1 - 0.7**6)
    yield "visitors: lift per customer", result.deciding["60"].lift, lift, None


def periods(random: np.random.Generator) -> Iterator[Score]:
    """Over 200 days, 49 and 59 earn the same; or 49 is the better at first, and then 59."""
    days = pd.date_range("2026-01-01", periods=200)
    cells = pd.MultiIndex.from_product([days, [49, 59]], names=["day", "price"]).to_frame(
        index=False
    )
    moved = np.where(cells.day >= days[random.integers(80, 160)], 0.29, 0.2)
    for dear, moves in ((0.3 * 49 / 59, False), (moved, True)):
        sales = random.binomial(50, demand := np.where(cells.price == 49, 0.3, dear))
        rows = pd.concat([cells.assign(bought=1, n=sales), cells.assign(bought=0, n=50 - sales)])
        log = rv.read_log(rows, **ROLES, features="day")
        latest = rv.evaluate(log, 59, baseline=49, family="plain").latest
        said = Estimate(*[float(latest is not None)] * 3)
        yield f"periods: said to be {'moving' if moves else 'steady'}", said, moves, None
        if latest and latest.where and moves:
            since = (cells.day >= latest.where.split("'")[1]) & (cells.price == 59)
            yield "periods: latest lift", latest["59"].lift, 59 * demand[since].mean() - 14.7, None


#: Each with its share of the repeats.
MARKETS: dict[Callable[..., Iterator[Score]], float] = {
    two_arms: 1,
    regions: 0.2,
    baskets: 0.2,
    valuations: 0.25,
    visitors: 0.2,
    periods: 0.1,
}


def main(repeats: int = 300) -> None:
    scores = defaultdict(list)
    for market, share in MARKETS.items():
        for seed in range(round(repeats * share)):
            for name, figure, truth, plain in market(np.random.default_rng(seed)):
                width = (figure.upper - figure.lower) / plain if plain else np.nan
                scores[name].append((figure.lower <= truth <= figure.upper, width))
    results = {}
    for name, lines in scores.items():
        covered, widths = np.transpose(lines)
        width = None if np.isnan(widths).all() else round(float(np.nanmedian(widths)), 2)
        results[name] = {
            "intervals": len(lines),
            "coverage": round(float(covered.mean()), 3),
            "width": width,
        }
        print(name, results[name])
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
