"""How good are the recommendations, and do planned price tests deliver?

    python -m benchmarks.decisions [PEERS/bin/python]

Rewrites results/decisions.json and prints its tables. Without the peers' Python, obp is left out.
"""

import json
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import revelation as rv
from benchmarks.decision_peers import panel, regret
from benchmarks.general_logs import save
from benchmarks.markets import GAPS, MARKETS, Market, evenly, normals
from revelation.decisions import learners

ROWS, FLAT_SEEDS, PERSONAL_SEEDS = 20_000, 5, 2
OURS = "optimize"
LEARNERS = {
    "ArgmaxRegression": learners.ArgmaxRegression(),
    "ArgmaxRegression, rewards": learners.ArgmaxRegression(target="reward"),
    "ArgmaxRegression, boosted rewards": learners.ArgmaxRegression(
        HistGradientBoostingRegressor(max_iter=40, max_depth=2, max_bins=32), target="reward"
    ),
    "ImportanceWeighted": learners.ImportanceWeighted(),
    "CostSensitive": learners.CostSensitive(),
    "OffsetTree": learners.OffsetTree(),
}
#: Every price earns exactly 15 from every customer, so whatever a choice seems to gain is luck.
TIES = Market(evenly(11), lambda x, rng: 15 / rng.random(len(x["x0"])), customers=normals(5))


def read(market, columns, **keywords):
    keywords = {"features": market.features, **keywords}
    return rv.read_log(columns, price="price", bought="bought", **keywords)


@cache
def flat_revenues(market):
    rng = np.random.default_rng(2**31)
    drawn = (market.valuation(market.customers(250_000, rng), rng) for _ in range(6))
    sales = np.mean([(valuation[:, None] >= market.prices).mean(axis=0) for valuation in drawn], 0)
    return dict(zip(market.prices.tolist(), market.prices * sales, strict=True))


def judged(value, truth):
    """The error in half-widths of the interval says how much a bias matters."""
    error = (value.estimate - truth) / ((value.upper - value.lower) / 2)
    return {"coverage": value.lower <= truth <= value.upper, "error in half-widths": error}


def means(lines):
    return pd.DataFrame(lines).astype(float).mean().round(4).to_dict()


def choices(name, market):
    """For each log, how the flat price did; for the first few, each method's regret."""
    truth, flat, personal = flat_revenues(market), [], []
    for seed in range(FLAT_SEEDS):
        columns = market.log(ROWS, seed)
        log = read(market, columns, propensity="propensity")
        found = rv.optimize(log)
        loss = 1 - truth[found.price] / max(truth.values())
        flat.append({"loss %": 100 * loss, **judged(found.best.value, truth[found.price])})
        if seed < PERSONAL_SEEDS:
            policies = {OURS: rv.optimize(log, personalised=True).policy}
            general = rv.read_log(
                {**columns, "revenue": columns["price"] * columns["bought"]},
                action="price",
                reward="revenue",
                propensity="propensity",
                features=market.features,
            )
            policies |= {label: learner.fit(general) for label, learner in LEARNERS.items()}
            personal.append({k: regret(name, rule(panel(name)[0])) for k, rule in policies.items()})
    return means(flat), pd.DataFrame(personal).mean().to_dict()


def regret_table(by_market):
    regrets = pd.DataFrame(by_market).T
    regrets["the best other in each market"] = regrets.drop(columns=OURS).min(axis=1)
    return {
        method: {
            "mean regret %": round(100 * theirs.mean(), 2),
            "ours over theirs": round(regrets[OURS].mean() / theirs.mean(), 3),
            "markets where ours is at most half": int((regrets[OURS] <= theirs / 2).sum()),
        }
        for method, theirs in regrets.items()
    }


def curse(market, rows, seeds, personalised=False, features=True):
    """The chosen policy's reported value, and what `evaluate` says of the same policy."""
    rng = np.random.default_rng(2**31)
    new = market.customers(8_000, rng)
    valuations = np.array([market.valuation(new, rng) for _ in range(100)])
    reported, naive = [], []
    for seed in seeds:
        log = read(market, market.log(rows, seed), **({} if features else {"features": None}))
        found = rv.optimize(log, personalised=personalised)
        price = found.policy(new) if personalised else found.price
        truth = 15.0 if market is TIES else float(np.mean(price * (valuations >= price)))
        reported.append(judged(found.best.value, truth))
        naive.append(judged(rv.evaluate(log, found.result.targets).policies[0].value, truth))
    errors = pd.DataFrame(reported)["error in half-widths"]
    uncorrected = {f"uncorrected {key}": figure for key, figure in means(naive).items()}
    return {"logs": len(seeds), **means(reported), "its se": round(errors.sem(), 2), **uncorrected}


def width_after(market, old, prices, sizes, seed):
    """The policies' mean interval and bounds, once the test has been run on the true market."""
    rng = np.random.default_rng([seed, 1])
    new = market.customers(sum(sizes), rng)
    new["price"] = np.repeat(prices, sizes)
    new["bought"] = market.valuation(new, rng) >= new["price"]
    pooled = {column: np.r_[old[column], new[column]] for column in new}
    found = rv.evaluate(read(market, pooled), in_question()).policies
    return np.mean(
        [(p.value.upper - p.value.lower, p.bounds.high - p.bounds.low) for p in found], 0
    )


def in_question():
    tiers = "case when x0 > 1.3 then 66 when x0 > 0 then 48 when x0 > -1.3 then 35 else 28 end"
    return {"low": 35, "middle": 48, "high": 62, "tiers": tiers}


def experiment(market, seeds, rows=4_000, customers=4_000, runs=2):
    """Each planned test and its even split meet the same customers."""
    lines = []
    for seed in seeds:
        old = market.log(rows, seed)
        plan = rv.design(read(market, old), in_question(), customers)
        prices, sizes = zip(*((arm.price, arm.customers) for arm in plan.arms), strict=True)
        even = np.diff(np.linspace(0, customers, len(prices) + 1).round()).astype(int)
        for run in range(runs * seed, runs * (seed + 1)):
            designed, split = (width_after(market, old, prices, n, run) for n in (sizes, even))
            lines.append(
                {
                    "interval before": np.mean([p.now.interval for p in plan.policies]),
                    "predicted": np.mean([p.after.interval for p in plan.policies]),
                    "after the plan": designed[0],
                    "after an even split": split[0],
                    "plan is narrower": designed[0] < split[0],
                    "bounds before": np.mean([p.now.bounds for p in plan.policies]),
                    "bounds predicted": np.mean([p.after.bounds for p in plan.policies]),
                    "bounds after": designed[1],
                }
            )
    return means(lines)


def with_mean(lines):
    return {**lines, "mean": means(list(lines.values()))}


def main(peers=None):
    found = {name: choices(name, market) for name, market in MARKETS.items()}
    regrets = {name: personal for name, (_, personal) in found.items()}
    if peers:
        command = [peers, "-m", "benchmarks.decision_peers", str(ROWS), str(PERSONAL_SEEDS)]
        theirs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        regrets = {name: {**own, **theirs[name]} for name, own in regrets.items()}
    by_market = {
        name: {
            OURS: round(100 * own[OURS], 2),
            "best other": round(100 * min(x for method, x in own.items() if method != OURS), 2),
        }
        for name, own in regrets.items()
    }
    curses = {
        "ties, flat, no features": curse(TIES, 2_000, range(100), features=False),
        "ties, personalised": curse(TIES, 2_000, range(30), personalised=True),
        "curved, personalised": curse(MARKETS["curved"], 4_000, range(20), personalised=True),
    }
    tests = {name: experiment(market, range(2)) for name, market in GAPS.items()}
    figures = {
        "flat price": with_mean({name: flat for name, (flat, _) in found.items()}),
        "personalised": regret_table(regrets),
        "personalised regret % by market": by_market,
        "winner's curse": curses,
        "design": with_mean(tests),
    }
    save("decisions", figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
