"""The learners' regret, as mean (standard error), as actions, rows and revealed sets vary.

    python -m benchmarks.learners

Every learner sees the same logs. Regret is the best policy's value minus the learned policy's, on
fresh customers. On digits that is the error rate on held-out images.
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import revelation as rv
from benchmarks.general_logs import revealing, save
from revelation.decisions import learners

TEST_ROWS = 5_000
PRICES = np.linspace(0.125, 1, 8)


def contestants(forests):
    forest = {"n_estimators": 15, "min_samples_leaf": 10}
    regressor = RandomForestRegressor(**forest) if forests else None
    classifier = RandomForestClassifier(**forest) if forests else None
    return {
        "argmax": learners.ArgmaxRegression(regressor),
        "argmax of rewards": learners.ArgmaxRegression(regressor, target="reward"),
        "importance-weighted": learners.ImportanceWeighted(classifier),
        "cost-sensitive": learners.CostSensitive(classifier),
        "filter-offset": learners.FilterOffsetTree(classifier),
    }


def in_sets(x, rewards, size, random):
    """Process 𝒮, with sets drawn uniformly. With sets of one it is S."""
    revealed = random.random(rewards.shape).argsort(axis=1) < size
    return revealing(rewards, revealed, np.full(rewards.shape[1], size / rewards.shape[1]), x)


def simulated(random, actions=8, rows=2000, size=1, shift=0.0):
    """Each action's log odds of a reward are linear in five features."""
    x = random.normal(size=(rows + TEST_ROWS, 5))
    means = expit(x @ random.normal(size=(5, actions)) / np.sqrt(5) + shift)
    rewards = random.random((rows, actions)) < means[:rows]
    return in_sets(x[:rows], rewards, size, random), x[rows:], means[rows:]


def digits(random, actions=10, rows=1200, size=1):
    """The reward is 1 for the right digit, among the first `actions` digits."""
    x, label = load_digits(n_class=actions, return_X_y=True)
    order = random.permutation(len(x))
    x, right = x[order], np.eye(actions)[label[order]]
    return in_sets(x[:rows], right[:rows], size, random), x[rows:], right[rows:]


def priced(random, rows, dependent):
    """Posted prices. Under 𝒮′ each price's overall rate of being revealed stands in for the
    inclusion probability, which cannot be computed. Otherwise only the logged price is used."""
    x = random.normal(size=(rows + TEST_ROWS, 2))
    centre = 0.55 + x @ [0.2, 0.1]
    valuation = random.logistic(centre[:rows], 0.12)[:, None]
    offer = random.choice(PRICES, (rows, 1))
    revealed, inclusion = offer == PRICES, np.full(len(PRICES), 1 / len(PRICES))
    if dependent:
        revealed = np.where(valuation >= offer, offer >= PRICES, offer <= PRICES)
        inclusion = revealed.mean(axis=0)
    means = PRICES * expit((centre[rows:, None] - PRICES) / 0.12)
    rewards = PRICES * (valuation >= PRICES)
    return revealing(rewards, revealed, inclusion, x[:rows]), x[rows:], means


def regrets(world, seeds, forests=False):
    found = defaultdict(list)
    for seed in range(seeds):
        arguments, x, means = world(np.random.default_rng(seed))
        log, fresh = rv.read_log(**arguments), dict(zip(arguments["features"], x.T, strict=True))
        for name, learner in contestants(forests).items():
            chosen = learner.fit(log).predict(fresh)
            found[name].append(np.mean(means.max(axis=1) - means[np.arange(len(x)), chosen]))
    return {
        name: {"mean": round(np.mean(v), 4), "error": round(np.std(v, ddof=1) / seeds**0.5, 4)}
        for name, v in found.items()
    }


def main(seeds):
    def table(world, settings):
        return {name: regrets(partial(world, **given), seeds) for name, given in settings.items()}

    simulations = {"8 actions, 2,000 rows, sets of 1": {}}
    simulations |= {f"{n} actions": {"actions": n} for n in (2, 32)}
    simulations |= {f"{n:,} rows": {"rows": n} for n in (500, 32_000)}
    simulations |= {f"sets of {n}": {"size": n} for n in (2, 4, 8)}
    simulations |= {"rare rewards": {"shift": -3.0}, "common rewards": {"shift": 2.0}}
    images = {"10 digits, 1,200 rows, sets of 1": {}, "400 rows": {"rows": 400}}
    images |= {"4 digits, 400 rows": {"actions": 4, "rows": 400}}
    images |= {f"sets of {n}": {"size": n} for n in (3, 6, 10)}
    prices = {
        f"{rows:,} rows, {'all revealed' if dependent else 'logged price only'}": {
            "rows": rows,
            "dependent": dependent,
        }
        for dependent in (False, True)
        for rows in (1000, 30_000)
    }
    forests = {"forests": regrets(simulated, seeds // 2, forests=True)}
    sections = {"simulated": table(simulated, simulations) | forests}
    sections |= {"digits": table(digits, images), "prices": table(priced, prices)}
    save("learners", {"seeds": seeds, **sections})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    main(parser.parse_args().seeds)
