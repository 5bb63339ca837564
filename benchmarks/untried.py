"""The value at prices that were never logged, beside a logistic regression on log price.

    python -m benchmarks.untried SEEDS

Each market tests a few prices at random, and is asked about others between and beyond them.
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression

import revelation as rv
from benchmarks.tables import record

POPULATION = 2_000_000


@dataclass(frozen=True)
class Test:
    #: From a standard Normal feature and a generator, to each customer's valuation.
    valuation: object
    logged: tuple
    asked: tuple
    rows: int
    features: bool = False
    #: The first offer is followed by the next price up after a sale, and down after a refusal.
    follow_up: bool = False
    #: Prices and valuations are multiples of a list price that differs by customer.
    reference: bool = False

    def customers(self, rows, random):
        x = random.standard_normal(rows)
        listed = np.round(np.exp(5 + 0.3 * random.standard_normal(rows))) if self.reference else 1
        return x, listed * np.ones(rows), self.valuation(x, random)

    def truth(self):
        _, listed, valuation = self.customers(POPULATION, np.random.default_rng(2**31))
        return [price * np.mean(listed * (valuation >= price)) for price in self.asked]

    def answers(self, seed):
        """Our estimate and interval at each asked price, and then the regression's."""
        random, logged = np.random.default_rng(seed), np.array(self.logged)
        x, listed, valuation = self.customers(self.rows, random)
        first = random.integers(self.follow_up, len(logged) - self.follow_up, self.rows)
        offers = logged[first][None]
        if self.follow_up:
            offers = logged[[first, np.where(valuation >= offers[0], first + 1, first - 1)]]
        bought = valuation >= offers
        columns = {"price": offers[0] * listed, "bought": bought[0]}
        if self.follow_up:
            columns = {
                "lower": np.where(bought, offers, -np.inf).max(axis=0),
                "upper": np.where(bought, np.inf, offers).min(axis=0),
            }
        roles = {name: name for name in columns}
        features = ["x"] * self.features + ["listed"] * self.reference
        log = rv.read_log(columns | {"x": x, "listed": listed}, features=features, **roles)
        policies = [f"listed * {a}" if self.reference else a for a in self.asked]
        values = [p.value for p in rv.evaluate(log, policies, seed=seed).policies]
        ours = [(v.estimate, v.lower, v.upper) for v in values]
        return ours, regression(offers[0], bought[0], np.array(self.asked)) * listed.mean()


def regression(price, bought, asked):
    """Logit demand on log price, with Wald intervals."""
    terms, at = (np.c_[np.ones(len(a)), np.log(a / price.mean())] for a in (price, asked))
    model = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky")
    fitted = model.fit(terms, bought).predict_proba(terms)[:, 1]
    covariance = np.linalg.inv(terms.T * (fitted * (1 - fitted)) @ terms)
    error = np.sqrt(np.sum(at @ covariance * at, axis=1))
    logits = at @ model.coef_.T + np.outer(error, [0, -1.96, 1.96])
    return asked[:, None] * stats.logistic.cdf(logits)


def lognormal(median, sd, slope=0.0):
    return lambda x, r: median * np.exp(slope * x + sd * r.standard_normal(len(x)))


def some(share, valuation):
    return lambda x, r: valuation(x, r) * (r.random(len(x)) < share)


def rounded(share, unit, valuation):
    def heaped(x, r):
        exact = valuation(x, r)
        return np.where(r.random(len(x)) < share, unit * np.round(exact / unit), exact)

    return heaped


def capped(share, cap, valuation):
    """Some would go to a rival, whose price is `cap`."""
    return lambda x, r: np.minimum(valuation(x, r), np.where(r.random(len(x)) < share, cap, np.inf))


def three_crowds(x, r):
    return r.choice([12, 30, 65], len(x), p=[0.5, 0.3, 0.2]) * lognormal(1, 0.18)(x, r)


TESTS = {
    "lognormal": Test(lognormal(14, 0.7), (9, 14, 19), (7, 11, 16.5, 22), 6_000),
    "straight_demand": Test(
        lambda x, r: r.uniform(0, 260, len(x)), (80, 120, 160), (65, 99, 140, 185), 5_000
    ),
    "exponential": Test(
        some(0.2, lambda x, r: r.exponential(4, len(x))), (3, 6), (2.5, 4, 5.2, 7), 30_000
    ),
    "steep": Test(lognormal(700, 0.12), (640, 700, 760), (615, 670, 730, 790), 4_000),
    "inelastic": Test(some(0.06, lognormal(400, 1.5)), (35, 39), (33, 37, 42), 50_000),
    "rival": Test(capped(0.35, 27, lognormal(33, 0.5)), (19, 25, 31, 37), (22, 26, 29, 40), 9_000),
    "heaped": Test(
        rounded(0.4, 10, lognormal(45, 0.6)), (29, 44, 59), (25, 31, 39, 51, 65), 15_000
    ),
    "three_crowds": Test(three_crowds, (8, 20, 40, 70), (10, 15, 27, 34, 55, 78), 7_000),
    "features": Test(
        lognormal(50, 0.35, 0.3), (40, 55, 70), (34, 47, 62, 79), 6_000, features=True
    ),
    "follow_up": Test(
        lognormal(30, 0.9), (6, 12, 24, 48, 96), (9, 18, 33, 70, 110), 1_500, follow_up=True
    ),
    "reference": Test(
        lognormal(1.3, 0.25), (1.0, 1.1, 1.2), (0.95, 1.04, 1.15, 1.26), 8_000, reference=True
    ),
}


def scored(answers, truth):
    """The mean relative error, Winkler's 95% interval score over the truth, and coverage."""
    estimate, lower, upper = np.moveaxis(answers, -1, 0)
    missed = np.maximum(np.maximum(lower - truth, truth - upper), 0)
    error, score = np.abs(estimate - truth) / truth, (upper - lower + 40 * missed) / truth
    return np.array([error.mean(), score.mean(), np.mean(missed == 0)])


def main(seeds):
    rows = []
    for name, test in TESTS.items():
        answers = np.array([test.answers(seed) for seed in range(seeds)])
        ours, peer = (scored(answers[:, at], np.array(test.truth())) for at in (0, 1))
        error, score, _ = ours / np.maximum(peer, 1e-12)
        rows.append((name, error, score, ours[2], peer[2]))
    figures = np.array([row[1:] for row in rows])
    rows.append(("all", *stats.gmean(figures[:, :2]), *figures[:, 2:].mean(axis=0)))
    keys = "market", "error ratio", "score ratio", "coverage", "the regression's coverage"
    record("untried", [dict(zip(keys, row, strict=True)) for row in rows])


if __name__ == "__main__":
    main(int(sys.argv[1]))
