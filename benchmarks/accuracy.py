"""Error and coverage on the simulated markets, with every option at its default.

    python -m benchmarks.accuracy ROWS SEEDS [MARKET ...]     where every target price is logged
    python -m benchmarks.accuracy ROWS SEEDS gaps             where none is

Errors stand beside those that `benchmarks.peers` recorded for the same rows and seeds. Markets
that are not named keep their recorded lines.
"""

import json
import sys

import numpy as np

import revelation as rv
from benchmarks.held_out import HELD_OUT
from benchmarks.markets import CLASSIC, GAPS, MARKETS, TUNING
from benchmarks.tables import RESULTS, record

ALL = MARKETS | HELD_OUT
GROUPS = {"classic": CLASSIC, "tuning": TUNING, "held out": HELD_OUT, "all": ALL}


def answers(market, rows, seeds):
    """Yield each policy's result, its true value and its true lift."""
    truth = market.truth(max(8, rows // 25_000))
    roles = {"price": "price", "bought": "bought", "propensity": "propensity"}
    for seed in range(seeds):
        columns = market.log(rows, seed)
        log = rv.read_log(columns, features=market.features, **roles)
        for policy in rv.evaluate(log, list(market.rules(columns)), seed=seed).policies:
            yield policy, truth[policy.name], truth[policy.name] - truth["price"]


def covers(interval, truth):
    return interval.lower <= truth <= interval.upper


def width(interval):
    return interval.upper - interval.lower


def scored(pairs):
    """Mean squared error, coverage, and the width over what that error needs."""
    error = np.mean([(found.estimate - truth) ** 2 for found, truth in pairs])
    wide = np.mean([width(found) for found, _ in pairs]) / (3.92 * np.sqrt(error))
    return error, np.mean([covers(*pair) for pair in pairs]), wide


def identified(rows, seeds, names):
    stored = RESULTS / f"accuracy_{rows}.json"
    kept = json.loads(stored.read_text()) if stored.exists() else []
    table = {
        line["market"]: line for line in kept if line["market"] in ALL and line["seeds"] == seeds
    }
    for name in names:
        found = list(answers(ALL[name], rows, seeds))
        error, coverage, wide = scored([(p.value, value) for p, value, _ in found])
        _, lift_coverage, lift_wide = scored([(p.lift, lift) for p, _, lift in found])
        table[name] = {
            "error": error,
            "value coverage": coverage,
            "lift coverage": lift_coverage,
            "bounds coverage": np.mean([covers(p.bounds, value) for p, value, _ in found]),
            "value width": wide,
            "lift width": lift_wide,
        }
        print(name, {key: round(float(x), 3) for key, x in table[name].items()}, file=sys.stderr)
    stored = RESULTS / f"peers_{rows}.json"
    peers = json.loads(stored.read_text()) if stored.exists() else {}
    lines = []
    for label, members in [*((name, [name]) for name in table), *GROUPS.items()]:
        if members := [name for name in members if name in table]:
            line = {key: np.mean([table[name][key] for name in members]) for key in table[names[0]]}
            line["error"] = geometric([table[name]["error"] for name in members])
            if peers.get("seeds") == seeds:
                errors = {
                    peer: geometric([peers["mse"][name][peer] for name in members])
                    for peer in peers["mse"][members[0]]
                }
                best = min(errors, key=errors.get)
                line |= {"best peer": best, "ratio": errors[best] / line["error"]}
            lines.append({"market": label, "seeds": seeds, **line})
    return lines


def geometric(values):
    return np.exp(np.mean(np.log(values)))


def bounded(rows, seeds):
    for name, market in GAPS.items():
        found = list(answers(market, rows, seeds))
        yield {
            "market": name,
            "seeds": seeds,
            "called bounded": np.mean([p.status == "bounded" for p, _, _ in found]),
            "bounds coverage": np.mean([covers(p.bounds, value) for p, value, _ in found]),
            "value coverage": np.mean([covers(p.value, value) for p, value, _ in found]),
            "value width over bounds": np.mean(
                [width(p.value) / width(p.bounds) for p, *_ in found]
            ),
        }


if __name__ == "__main__":
    rows, seeds, names = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] or list(ALL)
    if names == ["gaps"]:
        record(f"gaps_{rows}", list(bounded(rows, seeds)))
    else:
        record(f"accuracy_{rows}", identified(rows, seeds, names))
