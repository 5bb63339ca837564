"""The regret of a personalised policy, and Open Bandit Pipeline's IPWLearner on the markets.

    PEERS/bin/python -m benchmarks.decision_peers ROWS SEEDS      regrets, as JSON

`benchmarks.decisions` runs this when it is given the peers' Python.
"""

import json
import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.markets import MARKETS

CUSTOMERS, VALUATIONS = 1_000, 8_000


@cache
def panel(name):
    """New customers, and each one's true revenue at each logged price, by simulation."""
    market, rng = MARKETS[name], np.random.default_rng(2**31)
    x = market.customers(CUSTOMERS, rng)
    sales = sum(market.valuation(x, rng)[:, None] >= market.prices for _ in range(VALUATIONS))
    return x, market.prices * sales / VALUATIONS


def regret(name, prices):
    """The share of the best personalised revenue that these prices for the panel lose."""
    revenue = panel(name)[1]
    at = np.abs(np.asarray(prices, float)[:, None] - MARKETS[name].prices).argmin(axis=1)
    return float(1 - revenue[np.arange(CUSTOMERS), at].mean() / revenue.max(axis=1).mean())


def ipw_regrets(name, rows, seed):
    from obp.policy import IPWLearner
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    market, log, new = MARKETS[name], MARKETS[name].log(rows, seed), panel(name)[0]
    both = pd.DataFrame({feature: np.r_[log[feature], new[feature]] for feature in new})
    x = pd.get_dummies(both).astype(float)
    x = ((x - x.mean()) / x.std()).to_numpy()
    # Refusals have no weight, and only slow the classifier down.
    sold = np.flatnonzero(log["bought"])
    reward, propensity = log["price"][sold], log["propensity"][sold]
    classifiers = {
        "logistic": LogisticRegression(max_iter=500),
        "forest": RandomForestClassifier(30, min_samples_leaf=50, random_state=0),
    }
    for label, classifier in classifiers.items():
        learner = IPWLearner(len(market.prices), base_classifier=classifier)
        action = np.searchsorted(market.prices, log["price"][sold])
        learner.fit(x[sold], action, reward / np.mean(reward / propensity), propensity)
        chosen = learner.predict(x[rows:])[:, :, 0].argmax(axis=1)
        yield f"obp IPWLearner, {label}", regret(name, market.prices[chosen])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows, seeds = map(int, sys.argv[1:])
    runs = {name: [dict(ipw_regrets(name, rows, s)) for s in range(seeds)] for name in MARKETS}
    print(json.dumps({name: pd.DataFrame(found).mean().to_dict() for name, found in runs.items()}))
