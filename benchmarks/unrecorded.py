"""Verdicts, coverage and width on logs without propensities, with every option at its default.

    python -m benchmarks.unrecorded SEEDS [general]

With `general`, the price is read as a general log's action, and the revenue as its reward.
"""

import sys

import numpy as np

import revelation as rv
from benchmarks.accuracy import covers, width
from benchmarks.businesses import EXPERIMENTS, HELD_OUT, RULES, TUNING
from benchmarks.tables import record

GROUPS = {"first": (EXPERIMENTS, RULES), "tuning": TUNING, "held out": HELD_OUT}
#: With more different prices than this, they hardly repeat, so they are no general log's actions.
MOST_ACTIONS = 50


def answers(make, seed, general):
    """For each policy: whether it is identified, whether two intervals cover, and a width."""
    random = np.random.default_rng(seed)
    business = make(random)
    columns, roles = business.columns(random), {"price": "price", "bought": "bought"}
    if general:
        if len(np.unique(business.price)) > MOST_ACTIONS:
            return
        columns["revenue"] = columns["price"] * columns["bought"]
        roles = {"action": "price", "reward": "revenue"}
    log = rv.read_log(columns, features=[*business.features], **roles)
    for policy in rv.evaluate(log, list(business.targets), seed=seed).policies:
        truth, known = business.true_value(policy.name), np.all(business.chance.get(policy.name, 0))
        ratio = width(policy.bounds) / business.oracle_width(policy.name) if known else np.nan
        covered = covers(policy.bounds, truth), covers(policy.value, truth)
        yield policy.status == "identified", *covered, ratio


def main(seeds, general):
    rows, keys = [], ("identified", "bounds cover", "value covers", "width")
    for group, (experiments, rules) in GROUPS.items():
        for make in (*experiments, *rules):
            if found := [row for seed in range(seeds) for row in answers(make, seed, general)]:
                kind = "experiment" if make in experiments else "rule"
                figures = dict(zip(keys, np.mean(found, axis=0).tolist(), strict=True))
                figures["width"] = figures["width"] if kind == "experiment" else None
                rows.append({"business": make.__name__, "group": group, "kind": kind, **figures})
    record("unrecorded_general" if general else "unrecorded", rows)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:] == ["general"])
