"""Which prices each customer could have been offered, under default options."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import revelation as rv

ROWS = 4_000


class Shop:
    """Customers with two features, and a valuation that the test can see."""

    def __init__(self, seed, rows=ROWS):
        self.rng = np.random.default_rng(seed)
        self.x, self.z = self.rng.normal(size=(2, rows))
        self.centre = 40 + 8 * self.x + 4 * self.z

    def evaluate(self, price, policies, features=("x", "z"), keywords=(), **more):
        bought = self.centre + self.rng.logistic(0, 6, len(price)) >= price
        columns = {"x": self.x, "z": self.z, "price": price, "bought": bought, **more}
        log = rv.read_log(
            columns, price="price", bought="bought", features=features, **dict(keywords)
        )
        return rv.evaluate(log, policies, family="plain", level=0.999)

    def truth(self, price):
        return np.mean(price / (1 + np.exp((price - self.centre) / 6)))

    def holds(self, policy, price):
        truth = self.truth(price)
        return all(found.lower < truth < found.upper for found in (policy.value, policy.bounds))


RULES = {
    "tiers": lambda s: np.select([s.x < -0.5, s.x < 0.7], [30.0, 40.0], 50.0),
    "rounded": lambda s: 5 * np.round(s.centre / 5),
    "whole numbers": lambda s: np.round(s.centre),
    "curved": lambda s: 40 * np.exp(0.2 * s.x + 0.1 * np.sin(2 * s.z) + 0.05 * s.x * s.z),
    "curved and rounded": lambda s: np.round(40 + 6 * np.abs(s.x) + 3 * s.z * (s.x > 0)),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_fixed_rule_supports_only_itself(rule):
    shop = Shop(1)
    price = RULES[rule](shop)
    result = shop.evaluate(price, {"up": "price + 5", "tier": price + 10, "same": price})
    for name, step in (("up", 5), ("tier", 10)):
        assert result[name].unsupported_share > 0.97
        assert result[name].estimators["ips"] is None
        assert shop.holds(result[name], price + step)
    assert result["same"].status == "identified"


@pytest.mark.parametrize("cents", [False, True])
def test_discounts_from_a_list_price(cents):
    shop = Shop(2)
    listed = 40 * np.exp(0.2 * shop.x)
    rounded = (lambda p: p.round(2)) if cents else (lambda p: p)
    price = rounded(listed * shop.rng.choice([0.8, 0.9, 1.0], ROWS))
    policies = {
        "tested": rounded(0.9 * listed),
        "between": "listed * 0.85",
        "above": "listed * 1.2",
    }
    result = shop.evaluate(price, {**policies, "flat": 40}, ["listed", "z"], listed=listed)
    assert result["tested"].status == "identified"
    ips = result["tested"].estimators["ips"]
    assert ips.lower < shop.truth(0.9 * listed) < ips.upper
    assert result["between"].unsupported_share == result["above"].unsupported_share == approx(1)
    assert result["between"].bounds.high - result["between"].bounds.low < 6
    assert result["above"].bounds.low == 0
    assert result["flat"].status == "bounded"
    for name, at in {"tested": 0.9 * listed, "between": 0.85 * listed, "flat": 40}.items():
        assert shop.holds(result[name], at)


def test_noise_around_an_unrecorded_list_price():
    shop = Shop(3)
    listed = 40 + 10 * shop.x + 5 * shop.z
    price = listed + shop.rng.uniform(-4, 4, ROWS)
    result = shop.evaluate(price, {"inside": listed + 1, "outside": listed + 12, "flat": 40})
    assert result["inside"].bounds.high - result["inside"].bounds.low < 4
    assert result["outside"].bounds.low < 1
    assert result["flat"].bounds.high - result["flat"].bounds.low > 8
    for name, at in {"inside": listed + 1, "outside": listed + 12, "flat": 40}.items():
        assert shop.holds(result[name], at)


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("by", ["category", "threshold"])
def test_segments_with_different_price_ranges(by, recorded):
    shop = Shop(4)
    rich = shop.x > 0.5
    price = shop.rng.choice([20.0, 30.0, 40.0], ROWS) + 20 * rich
    result = shop.evaluate(
        price,
        [30, 40, 60],
        ["x", "z", "region"] if by == "category" else ["x", "z"],
        {"propensity": "p"} if recorded else {},
        region=np.where(rich, "north", "south"),
        p=np.full(ROWS, 1 / 3),
    )
    assert result["40"].status == "identified"
    assert result["30"].unsupported_share == approx(rich.mean(), abs=0.005)
    assert result["60"].unsupported_share == approx(1 - rich.mean(), abs=0.005)
    assert all(shop.holds(result[str(at)], at) for at in (30, 40, 60))


@pytest.mark.parametrize("seed", range(4))
def test_a_small_experiment_with_empty_cells_is_supported(seed):
    shop = Shop(seed, rows=150)
    price, store = shop.rng.choice([20.0, 30, 40, 50, 60], 150), shop.rng.integers(0, 30, 150)
    result = shop.evaluate(
        price, [20, 40, 60], ["x", "store"], store=np.char.add("s", store.astype(str))
    )
    assert [policy.status for policy in result.policies] == ["identified"] * 3


@pytest.mark.parametrize("seed", range(3))
def test_a_little_exploration_is_support(seed):
    shop = Shop(seed)
    explored = shop.rng.choice([30.0, 40.0, 50.0], ROWS)
    price = np.where(shop.rng.random(ROWS) < 0.1, explored, RULES["tiers"](shop))
    for policy in shop.evaluate(price, [30, 40, 50]).policies:
        assert policy.status == "identified"
        assert shop.holds(policy, float(policy.name))


def test_a_stated_logging_policy_is_followed_row_by_row():
    shop = Shop(5)
    high = np.where(shop.z > 1, 0.0, 0.5)
    price = np.where(shop.rng.random(ROWS) < high, 50.0, 30.0)
    keywords = {"logging": {30: "low", 50: "high"}}
    result = shop.evaluate(price, [30, 50], ["x"], keywords, low=1 - high, high=high)
    assert result["30"].status == "identified"
    assert result["50"].unsupported_share == approx(np.mean(shop.z > 1))
    assert shop.holds(result["50"], 50)


def test_propensities_reveal_support_that_the_features_hide():
    shop = Shop(6)
    price = shop.rng.choice([30.0, 40.0], ROWS) + 10 * (shop.x > 0)
    result = shop.evaluate(price, [40, 50], ["z"], {"propensity": "p"}, p=np.full(ROWS, 0.5))
    assert result["40"].status == "identified"
    assert result["50"].unsupported_share == approx(0.5, abs=0.05)
    assert shop.holds(result["50"], 50)


@pytest.mark.parametrize("features", [[], ["z"]])
def test_propensities_undo_confounding_that_the_features_miss(features):
    shop = Shop(7)
    high = 1 / (1 + np.exp(-0.9 * shop.x))
    dear = shop.rng.random(ROWS) < high
    price, p = np.where(dear, 50.0, 30.0), np.where(dear, high, 1 - high)
    result = shop.evaluate(price, [30, 50], features, {"propensity": "p"}, p=p)
    assert "not among the features" in result.notes[0]
    assert all(shop.holds(result[str(at)], at) for at in (30, 50))


def test_a_policy_may_use_a_column_that_is_no_feature():
    shop = Shop(8)
    price, rule = shop.rng.choice([30.0, 40.0, 50.0], ROWS), np.where(shop.x > 0, 50.0, 30.0)
    policy = shop.evaluate(price, {"by x": "if(x > 0, 50, 30)"}, ["z"])["by x"]
    assert shop.holds(policy, rule)
    assert "not among the features" in policy.notes[0]


@pytest.mark.parametrize("written", ["expression", "column"])
def test_a_policy_that_follows_the_logged_price_gets_no_indicator_weights(written):
    shop = Shop(9)
    price = shop.rng.choice([30.0, 40.0, 50.0], ROWS)
    capped = np.minimum(price + 10, 50)
    rule = "least(price + 10, 50)" if written == "expression" else "capped"
    policy = shop.evaluate(price, rule, capped=capped).policies[0]
    assert policy.status == "identified"
    assert "follows the logged price" in policy.not_computable["ips"]
    assert shop.holds(policy, capped)
    assert policy.bounds.upper - policy.bounds.lower < 5
