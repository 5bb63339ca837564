"""Bidding policies on real ad auctions (iPinYou, Zhang et al. 2014), whose market prices are known.

    python -m benchmarks.ipinyou PATH_TO/ipinyou_2259.csv

Each run draws 5,000 auctions from the file, bids at random, and keeps only whether it won. A win
is worth 300 less the bid. Replaying a policy on the whole file gives its true value.
"""

import sys

import numpy as np
import pandas as pd

import revelation as rv
from benchmarks.accuracy import scored
from benchmarks.tables import record

BIDS = np.array([10.0, 30, 50, 70, 90, 120, 150, 180, 220, 270])
FEATURES = [
    "hour",
    "useragent",
    "adexchange",
    "slotwidth",
    "slotheight",
    "slotvisibility",
    "slotprice",
]
POLICIES = {
    "50": lambda rows: 50.0,
    "90": lambda rows: 90.0,
    "180": lambda rows: 180.0,
    "by floor": lambda rows: np.where(rows["slotprice"] > 40, 150.0, 70.0),
    "by view": lambda rows: np.where(rows["slotvisibility"] == "FirstView", 120.0, 50.0),
}


def main(path, rows=5_000, runs=40):
    auctions = pd.read_csv(path, keep_default_na=False).astype({"adexchange": "category"})
    bids = {name: rule(auctions) for name, rule in POLICIES.items()}
    truth = {name: np.mean((300 - bid) * (bid >= auctions.payprice)) for name, bid in bids.items()}
    pairs = {}
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        drawn, bid = auctions.sample(rows, replace=True, random_state=rng), rng.choice(BIDS, rows)
        log = rv.read_log(
            drawn[FEATURES].assign(bid=bid, won=bid >= drawn.payprice, p=1 / len(BIDS)),
            price="bid",
            bought="won",
            features=FEATURES,
            propensity="p",
            rising=True,
            margin="300 - bid",
        )
        for policy in rv.evaluate(log, POLICIES, seed=seed).policies:
            for name, found in {"value": policy.value, **policy.estimators}.items():
                pairs.setdefault(name, []).append((found, truth[policy.name]))
    keys = ("mean squared error", "coverage", "width")
    table = [{"estimator": n, **dict(zip(keys, scored(p), strict=True))} for n, p in pairs.items()]
    record("ipinyou", table)


if __name__ == "__main__":
    main(sys.argv[1])
