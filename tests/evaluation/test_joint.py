"""Policies are evaluated jointly, so the difference of two has its true sampling spread.

Each customer has a `rank`, uniform on [0, 1) and unrelated to the rewards. The policy at a *cut*
gives a second action to those ranked under it, and a first to the rest. So cuts 0 and 0.02 differ
on 2% of customers, and cuts 0 and 1 on all. The true spread comes from repeated logs, valued by
estimators written out here.
"""

from functools import cache

import numpy as np
import pytest

import revelation as rv

CUSTOMERS, REPEATS = 10_000, 400
PAIRS = {"nearly equal": (0.0, 0.02), "disjoint": (0.0, 1.0)}
FEW = [0.0, 1.0, 0.02]
#: 21 cuts, with those of `FEW` first, in the middle and last, in case they are valued in batches.
MANY = [0.0, *(np.arange(2, 11) / 20), 1.0, *(np.arange(11, 20) / 20), 0.02]


class Prices:
    """Nearly everybody buys, so a difference is mostly in who is ranked under the cut.

    A model that pools the customers and an estimator that does not then have nearly one spread.
    """

    def draw(self, random):
        price = np.where(random.random(CUSTOMERS) < 0.5, 10, 40)
        bought = random.random(CUSTOMERS) < np.where(price == 10, 0.97, 0.93)
        return {"rank": random.random(CUSTOMERS), "price": price, "bought": bought}

    def demands(self, rows):
        return [rows["bought"][rows["price"] == price].mean() for price in (10, 40)]

    def value(self, rows, cut):
        (at_10, at_40), under = self.demands(rows), np.mean(rows["rank"] < cut)
        return under * 10 * at_10 + (1 - under) * 40 * at_40

    def read(self, rows):
        return rv.read_log(rows, price="price", bought="bought")

    def evaluate(self, rows, cuts):
        policies = {str(cut): f"if(rank < {cut}, 10, 40)" for cut in cuts}
        return rv.evaluate(self.read(rows), policies, family="dirichlet")


class Intervals(Prices):
    """A first offer of 10 or 40, and then 30 if that leaves it open."""

    def draw(self, random):
        valuation = np.array([0, 10, 30, 40])[
            np.searchsorted([0.03, 0.05, 0.07], random.random(CUSTOMERS))
        ]
        first = np.where(random.random(CUSTOMERS) < 0.5, 10, 40)
        offers = np.array([first, np.full(CUSTOMERS, 30)])
        return {
            "rank": random.random(CUSTOMERS),
            "first": first,
            "lower": np.where(offers <= valuation, offers, -np.inf).max(axis=0),
            "upper": np.where(offers > valuation, offers, np.inf).min(axis=0),
        }

    def demands(self, rows):
        """The maximum-likelihood estimates. Everybody shows whether they would pay 30."""
        lower, low_start = rows["lower"], rows["first"] == 10
        pays = lower >= 30
        at_10 = pays.mean() + (1 - pays.mean()) * np.mean(lower[low_start & ~pays] == 10)
        return at_10, pays.mean() * np.mean(lower[~low_start & pays] == 40)

    def read(self, rows):
        return rv.read_log(rows, lower="lower", upper="upper")


class General:
    """The value is SNIPS."""

    features = cluster = None

    def draw(self, random):
        member, second = random.random((2, CUSTOMERS)) < 0.5
        rate = np.where(member, 0.85, 0.05) + 0.1 * second
        return {
            "rank": random.random(CUSTOMERS),
            "member": member,
            "action": second.astype(int),
            "p": np.full(CUSTOMERS, 0.5),
            "reward": random.random(CUSTOMERS) < rate,
        }

    def value(self, rows, cut):
        return rows["reward"][rows["action"] == (rows["rank"] < cut)].mean()

    def read(self, rows):
        roles = {"action": "action", "reward": "reward", "propensity": "p"}
        return rv.read_log(rows, **roles, features=self.features, cluster=self.cluster)

    def evaluate(self, rows, cuts):
        policies = {str(cut): f"if(rank < {cut}, 1, 0)" for cut in cuts}
        return rv.evaluate(self.read(rows), policies)


class WithFeatures(General):
    """The value is doubly robust, and the feature explains most of the reward."""

    features = "member"

    def value(self, rows, cut):
        chosen = rows["rank"] < cut
        rate = np.where(rows["member"], 0.85, 0.05) + 0.1 * chosen
        return rate.mean() + (rows["reward"] - rate)[rows["action"] == chosen].mean()


class WithClusters(General):
    """Each customer has three equal rows, so taking rows as independent is wrong by √3."""

    cluster = "customer"

    def draw(self, random):
        rows = super().draw(random) | {"customer": np.arange(CUSTOMERS)}
        return {name: np.tile(column, 3) for name, column in rows.items()}


class Sets(General):
    """The two rewards are nearly the same, and are mostly revealed together."""

    def draw(self, random):
        taste = random.random(CUSTOMERS)
        return {
            "rank": random.random(CUSTOMERS),
            "first": np.where(random.random(CUSTOMERS) < 0.8, taste < 0.4, np.nan),
            "second": np.where(random.random(CUSTOMERS) < 0.8, taste < 0.5, np.nan),
        }

    def value(self, rows, cut):
        return np.nanmean(np.where(rows["rank"] < cut, rows["second"], rows["first"]))

    def read(self, rows):
        return rv.read_log(rows, reward={0: "first", 1: "second"}, logging={0: 0.8, 1: 0.8})


class Ads:
    """Two ads a page, in a random order. The better goes second, or under the cut first."""

    def draw(self, random):
        better_first = random.random(CUSTOMERS) < 0.5
        better = np.column_stack([better_first, ~better_first]).ravel()
        slot = np.tile([1, 2], CUSTOMERS)
        rate = np.where(better, 0.8, 0.4) * np.where(slot == 1, 1.0, 0.5)
        return {
            "rank": np.repeat(random.random(CUSTOMERS), 2),
            "page": np.repeat(np.arange(CUSTOMERS), 2),
            "slot": slot,
            "ad": better.astype(int),
            "quality": np.where(better, 0.8, 0.4),
            "click": random.random(2 * CUSTOMERS) < rate,
        }

    def value(self, rows, cut):
        cell, click = 2 * rows["ad"] + rows["slot"] - 1, rows["click"]
        first, second = (np.bincount(cell, click) / np.bincount(cell)).reshape(2, 2).sum(axis=0)
        goes_second = rows["ad"] != (rows["rank"] < cut)
        moved = goes_second - (rows["slot"] - 1)
        return np.mean(click * np.array([first / second, 1, second / first])[moved + 1])

    def evaluate(self, rows, cuts):
        log = rv.read_log(rows, action="ad", reward="click", slot="slot", page="page")
        return rv.evaluate(log, {str(c): f"if(rank < {c}, -quality, quality)" for c in cuts})


class Declared:
    """A process whose two contexts are the ranks under and over 0.02.

    A cut inside a context is a random policy there.
    """

    def draw(self, random):
        """Counts, by context, action and reward."""
        law = np.array([0.02, 0.98])[:, None, None] * [[0.3, 0.2], [0.2, 0.3]]
        return random.multinomial(CUSTOMERS, law.ravel()).reshape(law.shape)

    def chances(self, cut):
        """The second action's probability in each context."""
        return np.clip([cut / 0.02, (cut - 0.02) / 0.98], 0, 1).round(4)

    def value(self, counts, cut):
        rates, second = counts[..., 1] / counts.sum(axis=2), self.chances(cut)
        by_context = (1 - second) * rates[:, 0] + second * rates[:, 1]
        return np.average(by_context, weights=counts.sum(axis=(1, 2)))

    def evaluate(self, counts, cuts):
        contexts = ["few", "most"]
        process = rv.processes.bandit_feedback([0, 1], contexts={"few": 0.02, "most": 0.98})
        records = [(a, {a: r}, contexts[x]) for x, a, r in np.ndindex(counts.shape)]
        policies = {
            str(cut): {
                x: {0: round(1 - p, 4), 1: p}
                for x, p in zip(contexts, self.chances(cut).tolist(), strict=True)
            }
            for cut in cuts
        }
        return rv.evaluate(process.log(records, counts=counts.ravel()), policies)


KINDS = {
    "prices": Prices(),
    "intervals": Intervals(),
    "general": General(),
    "features": WithFeatures(),
    "clusters": WithClusters(),
    "sets": Sets(),
    "ads": Ads(),
    "process": Declared(),
}


@cache
def repeated(name):
    """For each cut of `FEW`, its estimates on many logs."""
    kind, random = KINDS[name], np.random.default_rng(1)
    logs = (kind.draw(random) for _ in range(REPEATS))
    values = np.array([[kind.value(rows, cut) for cut in FEW] for rows in logs])
    return dict(zip(FEW, values.T, strict=True))


@cache
def evaluated(name, many):
    kind = KINDS[name]
    return kind.evaluate(kind.draw(np.random.default_rng(0)), MANY if many else FEW)


def draws(result, cut, quantity="value"):
    return result.datatree["posterior"][quantity].sel(policy=str(cut)).to_numpy().ravel()


def figures(part, where=""):
    """Every leaf of nested dicts, by its path."""
    if not isinstance(part, dict):
        return {where: str(part) if isinstance(part, list) else part}
    return {k: v for key in part for k, v in figures(part[key], f"{where}/{key}").items()}


@pytest.mark.parametrize("name", KINDS)
def test_each_value_has_its_true_spread(name):
    for cut, estimates in repeated(name).items():
        drawn = draws(evaluated(name, many=False), cut)
        assert drawn.std() == pytest.approx(estimates.std(), rel=0.2), cut
        assert drawn.mean() == pytest.approx(estimates.mean(), abs=4 * estimates.std()), cut


@pytest.mark.parametrize("many", [False, True], ids=["few", "many"])
@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("name", KINDS)
def test_a_difference_has_its_true_spread(name, pair, many):
    result, (one, other) = evaluated(name, many), PAIRS[pair]
    truth = np.std(repeated(name)[one] - repeated(name)[other])
    # Two lifts share the logging policy's value, so they differ as the values do.
    for quantity in {"value", "lift"} & set(result.datatree["posterior"].data_vars):
        difference = draws(result, one, quantity) - draws(result, other, quantity)
        assert difference.std() == pytest.approx(truth, rel=0.2), quantity


@pytest.mark.parametrize("name", KINDS)
def test_a_policy_does_not_depend_on_the_others_in_the_call(name):
    among_many = {p["name"]: p for p in evaluated(name, many=True).to_dict()["policies"]}
    for policy in evaluated(name, many=False).to_dict()["policies"]:
        assert figures(among_many[policy["name"]]) == pytest.approx(figures(policy))


def test_a_result_names_its_method():
    results = [evaluated(name, many=False) for name in KINDS]
    for result in results:
        assert isinstance(result.method, str)
        assert result.method.strip()
        assert result.to_dict()["method"] == result.method
    methods = {evaluated(name, many=False).method for name in ("prices", "general", "process")}
    assert len(methods) == 3


def test_bounded_policies_share_their_doubt_about_the_same_customers_and_action():
    random = np.random.default_rng(0)
    x = random.integers(4, size=4_000)
    columns = {"x": x, "a": random.integers(np.where(x == 3, 2, 4)), "r": random.random(4_000)}
    shares = {f"p{a}": np.where(x == 3, (a < 2) / 2, 1 / 4) for a in range(4)}
    roles = {"action": "a", "reward": "r", "features": "x", "logging": dict(enumerate(shares))}
    policies = {"two": 2, "same": 2, "mostly": "if(x = 0, 1, 2)", "three": 3, "a": 8, "b": 9}
    result = rv.evaluate(rv.read_log(columns | shares, **roles), policies)
    two, same, mostly, three, a, b = result.draws["value"].reshape(-1, len(policies)).T
    assert np.std(two - same) < 1e-3
    assert np.std(two - mostly) < 0.02
    # Two unrelated rewards, each uniform: for a quarter of the customers, and then for all.
    assert np.std(two - three) == pytest.approx(0.25 / 6**0.5, rel=0.1)
    assert np.std(a - b) == pytest.approx(1 / 6**0.5, rel=0.1)
