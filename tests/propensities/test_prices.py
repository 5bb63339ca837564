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
    "tiers of a score": lambda s: 30.0 + 10 * np.digitize(s.x + s.z + 0.7 * s.x * s.z, [-0.7, 0.7]),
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


def test_a_table_of_prices_is_a_fixed_rule_whatever_else_is_known():
    shop = Shop(10)
    store, week = shop.rng.integers(0, 20, (2, ROWS))
    price = shop.rng.choice([30.0, 40.0, 50.0], (20, 20))[store, week]
    policy = shop.evaluate(price, 50, ["x", "store", "week"], store=store, week=week)["50"]
    assert policy.unsupported_share == approx(np.mean(price != 50))


def test_a_test_of_two_prices_for_each_product_is_no_fixed_rule():
    shop = Shop(11)
    product = shop.rng.integers(0, 3, ROWS)
    listed = 30.0 + 10 * product
    price = listed + 3 * shop.rng.integers(0, 2, ROWS)
    names = np.array(["a", "b", "c"])[product]
    policy = shop.evaluate(price, {"b": listed + 3}, ["x", "product"], product=names)["b"]
    assert policy.status == "identified"
    assert shop.holds(policy, listed + 3)


def test_a_date_is_no_list_price():
    shop = Shop(12)
    day = shop.rng.integers(0, 14, ROWS)
    price = 35.0 + day + shop.rng.integers(-2, 3, ROWS)
    dates = np.datetime64("2026-03-01") + day.astype("timedelta64[D]")
    policy = shop.evaluate(price, 55, ["x", "when"], when=dates)["55"]
    assert (policy.unsupported_share, policy.bounds.low) == (approx(1), 0)


def test_one_empty_list_price_affects_only_its_row():
    shop = Shop(13)
    listed = 40 * np.exp(0.2 * shop.x)
    price, known = listed * shop.rng.choice([0.8, 1.0], ROWS), np.r_[np.nan, listed[1:]]
    policy = shop.evaluate(price, {"off": 0.8 * listed}, ["listed", "z"], listed=known)["off"]
    assert policy.unsupported_share <= 1.01 / ROWS
    assert policy.bounds.upper - policy.bounds.lower < 4


def test_prices_closer_than_the_tolerance_do_not_all_merge():
    shop = Shop(14)
    price = np.linspace(39.96, 40.04, ROWS)[shop.rng.permutation(ROWS)]
    result = shop.evaluate(price, [40, 41])
    assert shop.holds(result["40"], 40)
    assert result["41"].bounds.low == 0


def test_a_margin_may_use_a_column_that_is_no_feature():
    shop = Shop(15)
    price, cost = shop.rng.choice([30.0, 40.0, 50.0], ROWS), 20 + 6 * shop.x
    rules = {"flat": 40, "down": "greatest(price - 10, 30)"}
    result = shop.evaluate(price, rules, ["z"], {"margin": "price - cost"}, cost=cost)
    for name, at in {"flat": 40, "down": np.maximum(price - 10, 30)}.items():
        truth = np.mean((at - cost) / (1 + np.exp((at - shop.centre) / 6)))
        assert result[name].value.lower < truth < result[name].value.upper


def test_a_policy_that_follows_the_price_and_a_hidden_column_is_bounded():
    shop = Shop(16)
    price = shop.rng.choice([30.0, 40.0, 50.0], ROWS)
    policy = shop.evaluate(price, {"up": "if(x > 0, least(price + 10, 50), price)"}, ["z"])["up"]
    assert policy.status == "bounded"
    assert shop.holds(policy, np.where(shop.x > 0, np.minimum(price + 10, 50), price))
