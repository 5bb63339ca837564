"""Open Bandit Pipeline's estimators on the simulated markets. Runs in the peers' environment.

    PEERS/bin/python -m benchmarks.peers ROWS SEEDS [MARKET ...]

It records their mean squared errors, for `benchmarks.accuracy` to read. The entries of markets
that are not named are kept, so SEEDS must be the number that those were recorded with.

Every reward model predicts a purchase from the features and the numeric price, which suits
pricing better than obp's one-hot default. The direct method fits on all rows; the others are
cross-fitted.
"""

import json
import sys
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from obp import ope
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

from benchmarks.held_out import HELD_OUT
from benchmarks.markets import MARKETS
from benchmarks.tables import RESULTS

ALL = MARKETS | HELD_OUT
FOLDS = 3
REWARD_MODELS = {
    "logit": lambda columns: make_pipeline(StandardScaler(), LogisticRegression()),
    "spline": lambda columns: make_pipeline(
        StandardScaler(),
        make_union(
            SplineTransformer(n_knots=8),
            # With many columns, all their products would only add noise.
            PolynomialFeatures(2 if columns <= 12 else 1, interaction_only=True),
        ),
        LogisticRegression(max_iter=500),
    ),
    "boosted": lambda columns: HistGradientBoostingClassifier(
        max_iter=300,
        max_depth=3,
        early_stopping=True,
        monotonic_cst=[0] * (columns - 1) + [-1],
        random_state=0,
    ),
}
CORRECTED = {
    "dr": ope.DoublyRobust,
    "switch_dr": lambda: ope.SwitchDoublyRobustTuning(lambdas=[5, 20, 50, np.inf]),
    "shrunk_dr": lambda: ope.DoublyRobustWithShrinkageTuning(lambdas=[10, 100, 1000, np.inf]),
}


def prepared(market, log, model, whole=True):
    """Yield, for each policy, its name, obp's arguments and the direct method's estimate."""
    x = pd.get_dummies(pd.DataFrame({name: log[name] for name in market.features})).to_numpy(float)
    offered, fold = np.c_[x, log["price"]], np.arange(len(x)) % FOLDS
    fitted = [
        REWARD_MODELS[model](offered.shape[1]).fit(offered[fold != k], log["bought"][fold != k])
        for k in range(FOLDS + whole)
    ]
    for policy in market.rules(log):
        price = log[policy]
        target, crossed = np.c_[x, price], np.empty(len(x))
        for k in range(FOLDS):
            crossed[fold == k] = fitted[k].predict_proba(target[fold == k])[:, 1]
        chosen = (price[:, None] == market.prices)[:, :, None].astype(float)
        given = {
            "reward": log["price"] * log["bought"],
            "action": np.searchsorted(market.prices, log["price"]),
            "pscore": log["propensity"],
            "action_dist": chosen,
            # Only the target price's column is read, since the policy is deterministic.
            "estimated_rewards_by_reg_model": chosen * (price * crossed)[:, None, None],
        }
        direct = np.mean(price * fitted[-1].predict_proba(target)[:, 1]) if whole else None
        yield policy, given, direct


def estimates(market, log):
    """Yield (peer, policy, estimate)."""
    for model in REWARD_MODELS:
        for policy, given, direct in prepared(market, log, model):
            yield f"dm_{model}", policy, direct
            for label, make in CORRECTED.items():
                yield f"{label}_{model}", policy, make().estimate_policy_value(**given)
            if model == "logit":
                yield (
                    "ips",
                    policy,
                    ope.InverseProbabilityWeighting().estimate_policy_value(**given),
                )
                snips = ope.SelfNormalizedInverseProbabilityWeighting()
                yield "snips", policy, snips.estimate_policy_value(**given)


def errors(market, rows, seeds):
    squares = defaultdict(list)
    for seed in range(seeds):
        for peer, policy, value in estimates(market, market.log(rows, seed)):
            squares[peer].append((value - market.truth()[policy]) ** 2)
    return {peer: float(f"{np.mean(found):.5g}") for peer, found in squares.items()}


def kept(stored, seeds, names):
    """The recorded errors of the markets that will not be run."""
    if not stored.exists():
        return {}
    found = json.loads(stored.read_text())
    mse = {name: found["mse"][name] for name in ALL if name in found["mse"] and name not in names}
    if mse and found["seeds"] != seeds:
        sys.exit(f"{stored.name} has {found['seeds']} seeds: use as many, or run every market.")
    return mse


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows, seeds, names = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] or ALL
    stored = RESULTS / f"peers_{rows}.json"
    mse = kept(stored, seeds, names) | {name: errors(ALL[name], rows, seeds) for name in names}
    mse = {name: mse[name] for name in ALL if name in mse}
    found = json.dumps({"rows": rows, "seeds": seeds, "mse": mse}, indent=1)
    stored.write_text(found + "\n")
