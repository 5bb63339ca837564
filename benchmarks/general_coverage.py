"""Coverage (mean width) of 95% intervals for general logs, against simulated truths.

python -m benchmarks.general_coverage
"""

import argparse
from collections import defaultdict

import numpy as np

import revelation as rv
from benchmarks.general_logs import ad_pages, revealing, save, scheduled, score, softmax_log
from revelation.estimators import scavenging

FEATURES = [f"x{i}" for i in range(5)]
#: The schedule, the number of actions, their reward rate and the rounds in turn at the start.
SCHEDULES = [
    ("in turn", 10, 0.5, 0),
    ("uneven", 10, 0.5, 0),
    ("uneven", 10, 0.02, 0),
    ("greedy", 2, 0.5, 10),
    ("greedy", 10, 0.5, 10),
    ("greedy", 10, 0.5, 50),
    ("greedy", 10, 0.5, 990),
    ("Thompson", 10, 0.5, 1),
]


def ends(estimate):
    return estimate.lower, estimate.upper


def scored(found, truth):
    return {name: score(intervals, truth) for name, intervals in found.items()}


def schedules(seeds):
    """The uniform policy, which suffers most: every action's bias adds up."""
    table = {}
    for schedule, actions, rate, warm_up in SCHEDULES:
        found = defaultdict(list)
        runs = scheduled(schedule, [rate] * actions, 10_000, seeds, 0, warm_up)
        for action, reward in zip(*runs, strict=True):
            log = rv.read_log({"a": action, "r": reward}, action="a", reward="r")
            default = rv.evaluate(log, "uniform")["uniform"]
            fixed = rv.evaluate(log, "uniform", schedule="fixed")["uniform"]
            found["scavenging"].append(ends(default.estimators["scavenging"]))
            found["value"].append(ends(default.value))
            found["time-uniform"].append(ends(default.estimators["scavenging_adaptive"]))
            found["scavenging, told fixed"].append(ends(fixed.estimators["scavenging"]))
            found["value, told fixed"].append(ends(fixed.value))
        name = f"{schedule}, {actions} actions, rate {rate}" + f", after {warm_up}" * (warm_up > 1)
        table[name] = scored(found, rate)
    return table


def withheld(seeds):
    """How often scavenging is withheld, as the log odds of the action follow a feature more."""

    def once(slope, seed):
        random = np.random.default_rng(seed)
        columns = dict(zip("xyr", random.random((3, 1000)), strict=True))
        columns["a"] = random.logistic(size=1000) < slope * (columns["x"] - 0.5)
        log = rv.read_log(columns, action="a", reward="r", features=["x", "y"])
        return rv.evaluate(log, [1])["1"].estimators["scavenging"] is None

    runs = {0.0: seeds // 2, 0.5: seeds // 8, 1.0: seeds // 8, 2.0: seeds // 8}
    return {
        f"slope {slope:g}": {"share": np.mean([once(slope, s) for s in range(n)]), "logs": n}
        for slope, n in runs.items()
    }


def radii():
    times = np.full(10, 1000.0)
    rules = scavenging.published_radius, scavenging.radius, scavenging.adaptive_radius
    return {"10 actions, 10,000 rows": {f.__name__: round(f(times), 3) for f in rules}}


def values(seeds):
    """With a reward model, with estimated propensities, and for revealed sets."""
    table, options = {}, {"action": "action", "reward": "reward", "features": FEATURES}
    for name, sharpness, propensity, runs in [
        ("features, light weights", 0.3, "propensity", seeds),
        ("features, heavy weights", 1.5, "propensity", seeds),
        ("estimated propensities, light weights", 0.3, None, seeds // 4),
        ("estimated propensities, heavy weights", 1.5, None, seeds // 4),
    ]:
        found, bounded = defaultdict(list), 0
        for seed in range(runs):
            columns, truth = softmax_log(2000, 10, sharpness, seed)
            log = rv.read_log(columns, propensity=propensity, **options)
            policy = rv.evaluate(log, "target")["target"]
            found["value"].append(ends(policy.value))
            bounded += policy.status == "bounded"
        table[name] = scored(found, truth()) | {"bounded": bounded / runs, "logs": runs}
    found, inclusion = defaultdict(list), np.array([0.6, 0.3, 0.1])
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        x = random.random((2000, 1))
        rewards = random.random((2000, 3)) < np.hstack([x, 0 * x + 0.5, 1 - x])
        log = rv.read_log(**revealing(rewards, random.random((2000, 3)) < inclusion, inclusion, x))
        found["value"].append(ends(rv.evaluate(log, {"p": "if(x0 > 0.5, 0, 2)"})["p"].value))
    return table | {"revealed sets": scored(found, 0.75) | {"logs": seeds}}


def daily(seeds):
    """The share of tests in which all 30 daily intervals hold, and the last one's width."""
    found, days = defaultdict(list), np.repeat(np.arange(30), 100)
    for seed in range(seeds):
        columns, truth = softmax_log(len(days), 10, 0.3, seed)
        roles = {"action": "action", "reward": "reward", "propensity": "propensity"}
        log = rv.read_log(columns | {"day": days}, **roles)
        looks = rv.confidence_sequence(log, "target", by="day")
        found["confidence sequence"].append(looks[["lower", "upper"]].to_numpy())
        so_far = ({name: column[:n] for name, column in columns.items()} for n in looks["rows"])
        results = (rv.evaluate(rv.read_log(part, **roles), "target") for part in so_far)
        found["value"].append([ends(result["target"].value) for result in results])
    table, value = {}, truth()
    for name, looks in found.items():
        lower, upper = np.moveaxis(looks, -1, 0)
        table[name] = score(np.column_stack([lower.max(axis=1), upper.min(axis=1)]), value)
        table[name]["width"] = round((upper - lower)[:, -1].mean(), 4)
    return {"30 days of 100 rows": table}


def reordering(seeds):
    table = {}
    for pages in (300, 3000):
        found, pooled = defaultdict(list), []
        for seed in range(seeds):
            columns, best = ad_pages(pages, seed)
            log = rv.read_log(columns, action="ad", reward="click", slot="slot", page="page")
            result = rv.evaluate(log, {"best": "-quality"})
            found["value"].append(ends(result["best"].value))
            found["effect"].append(list(result.diagnostics["slot_effects"]["4"].values()))
            rates = columns["click"].reshape(pages, -1).mean(axis=0)
            pooled.append(rates[-1] / rates[0])
        effects = np.array(found["effect"])
        table[f"{pages:,} pages"] = {
            "value": score(found["value"], best()),
            "last slot's effect": score(effects[:, 1:], 0.3),
            "its mean (truth 0.3)": round(effects[:, 0].mean(), 3),
            "pooled click rates": round(np.mean(pooled), 3),
        }
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    seeds = parser.parse_args().seeds
    sections = {section.__name__: section(seeds) for section in (schedules, values, daily)}
    sections |= {"withheld": withheld(seeds)}
    sections |= {"reordering": reordering(seeds), "radii": radii()}
    save("general_coverage", {"seeds": seeds, **sections})
