"""`optimize` at five firms, against the best raw mean and an analyst's regression.

    python -m benchmarks.recommendations SEEDS [FIRM ...]

The entries of firms that are not named are kept. Regret is the share of the best arm's reward that
is lost. A recommendation is followed only where it says to change.
"""

import json
import sys

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.preprocessing import OneHotEncoder

import revelation as rv
from benchmarks.firms import FIRMS
from benchmarks.tables import RESULTS, record

STORED = "recommendations"


def raw_mean(firm):
    """Each group's arm with the highest mean reward. The insurer's is per unit of premium."""
    columns, roles = firm.columns, firm.roles
    margin = columns["price"] - columns.get("claims", 0)
    reward = columns[roles["reward"]] if "reward" in roles else margin * columns["bought"]
    reward = reward / columns.get("premium", 1)
    group, given = firm.group + np.zeros(len(reward), int), firm.arms == columns["price"]
    means = [np.bincount(group, reward * arm) / np.bincount(group, arm).clip(1) for arm in given]
    return firm.best_of(np.array(means)[:, group])


def regression(name, firm):
    """Of each outcome on the features and the log price, with the firm's own accounting."""
    columns = firm.columns

    def terms(price):
        features = [columns[feature] for feature in firm.roles["features"]]
        return np.column_stack([np.log(price / firm.today), *features])

    def logistic(outcome, rows=slice(None)):
        model = LogisticRegression(C=1e6, max_iter=1_000)
        model.fit(terms(columns["price"])[rows], columns[outcome][rows])
        return np.array([model.predict_proba(terms(price)) for price in firm.arms])

    if name == "retailer":
        skus = OneHotEncoder().fit_transform(firm.group[:, None])
        both = [
            sparse.hstack([terms(a)[:, :1], skus]).tocsr() for a in (columns["price"], *firm.arms)
        ]
        model = PoissonRegressor(alpha=1e-7, solver="newton-cholesky").fit(
            both[0], columns["units"]
        )
        return firm.best_of((firm.arms - columns["cost"]) * [model.predict(x) for x in both[1:]])
    if name == "three_plans":
        shares = logistic("plan")
        return firm.best_of(shares @ [0, 9, 0, 49] + shares[..., 2] * firm.arms)
    margin = firm.arms - columns.get("claims", 0)
    if name == "lender":
        margin = 100 * (firm.arms - 3) - 4_000 * logistic("defaulted", columns["bought"])[..., 1]
    return firm.best_of(margin * logistic("bought")[..., 1])


def holds(figure, truth):
    return figure.lower - 1e-9 <= truth <= figure.upper + 1e-9


def scored(name, seed):
    firm = FIRMS[name](seed)
    log = rv.read_log(firm.columns, price="price", bought="bought", **firm.roles)
    found = rv.optimize(log, **firm.options)
    price, ideal, today = found.policy(firm.columns), firm.value(firm.ideal), firm.value(firm.today)
    value = firm.value(price)
    if found.groups:
        truths = np.bincount(firm.group, firm.earns(price)) / np.bincount(firm.group)
        each = [holds(found.groups[f"p{sku}"].value, truth) for sku, truth in enumerate(truths)]
    else:
        arms = zip(found.candidates, firm.arms, strict=True)
        each = [holds(candidate.value, firm.value(arm)) for candidate, arm in arms]
    followed = value if found.change else today
    return {
        "value covered": holds(found.best.value, value),
        "lift covered": holds(found.best.lift, value - today),
        "each covered": np.mean(each),
        "changed": found.change,
        "gain": followed / today - 1,
        "regret": 1 - followed / ideal,
        "best candidate": 1 - value / ideal,
        "raw mean": 1 - firm.value(raw_mean(firm)) / ideal,
        "regression": 1 - firm.value(regression(name, firm)) / ideal,
    }


if __name__ == "__main__":
    seeds, names = int(sys.argv[1]), sys.argv[2:] or list(FIRMS)
    path = RESULTS / f"{STORED}.json"
    rows = {row["firm"]: row for row in json.loads(path.read_text())} if path.exists() else {}
    for name in names:
        runs = [scored(name, seed) for seed in range(seeds)]
        means = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
        rows[name] = {"firm": name, "seeds": seeds, **means}
    record(STORED, [rows[name] for name in FIRMS if name in rows])
