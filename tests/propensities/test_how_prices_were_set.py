"""Logs that do not say how their prices were set, and what users say of them."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy.special import expit

import revelation as rv
from benchmarks import businesses
from revelation.cli.app import main

OFFERS = {"price": "price", "bought": "bought"}
ACTIONS = {"action": "a", "reward": "r"}


def shop(price_of, rows=4_000, seed=0):
    """`price_of` takes the random generator and the columns."""
    rng = np.random.default_rng(seed)
    columns = {"x": rng.normal(size=rows), "region": rng.choice(["north", "south"], rows)}
    columns["listed"] = (40 * np.exp(0.2 * columns["x"])).round(2)
    price = price_of(rng, columns)
    return columns | {"price": price, "bought": rng.random(rows) < demand(columns, price)}


def demand(columns, price):
    return expit((40 + 6 * columns["x"] - price) / 6)


def even(rng, columns):
    return rng.choice([30.0, 40.0, 50.0], len(columns["x"]))


def by_region(rng, columns):
    dear = np.where(columns["region"] == "north", 0.75, 0.25)
    return np.where(rng.random(len(dear)) < dear, 50.0, 30.0)


def evaluated(columns, policies, **keywords):
    log = rv.read_log(columns, **OFFERS, **keywords)
    return rv.evaluate(log, policies, family="plain", level=0.999)


def holds(policy, truth):
    return all(found.lower < truth < found.upper for found in (policy.value, policy.bounds))


def said(result):
    return " ".join(result.notes)


def test_a_score_with_products_is_a_rule_in_a_general_log():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5_000, 6))
    score = x[:, 0] * x[:, 1] + x[:, 2] * x[:, 3] + x[:, 4] / 2
    features = businesses.named(x)
    columns = features | {"a": 1 * (score > 0), "r": rng.random(5_000) < expit(2 * score)}
    one = rv.evaluate(rv.read_log(columns, **ACTIONS, features=list(features)), [1])["1"]
    assert one.unsupported_share == approx(0.5, abs=0.03)
    assert one.bounds.low < 0.5 < one.bounds.high
    assert one.lift.lower < 0 < one.lift.upper


@pytest.mark.parametrize("personal", [False, True])
def test_recorded_propensities_that_the_data_refute_are_replaced(personal):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4_000)
    favoured = 1 * (x > 0) if personal else np.zeros(4_000, int)
    action = favoured ^ (rng.random(4_000) < 0.05)
    reward = rng.random(4_000) < np.where(action == favoured, 0.6, 0.3)
    columns = {"x": x, "a": action, "r": reward, "p": np.full(4_000, 0.5)}
    log = rv.read_log(columns, **ACTIONS, features="x", propensity="p")
    result = rv.evaluate(log, {"usual": favoured, "other": 1 - favoured}, level=0.999)
    assert "refute the recorded propensities" in said(result)
    assert not result.diagnostics["assignment_stated"]
    for policy, truth in zip(result.policies, (0.6, 0.3), strict=True):
        assert holds(policy, truth)
        assert all(e.lower < e.upper for e in policy.estimators.values() if e)


@pytest.mark.parametrize("known", [{"propensity": "p"}, {"logging": {30: 0.5, 50: 0.5}}])
def test_a_price_logs_propensities_are_checked_too(known):
    columns = shop(by_region) | {"p": np.full(4_000, 0.5)}
    result = evaluated(columns, 50, features=["x", "region"], **known)
    estimated = evaluated(columns, 50, features=["x", "region"])
    assert "The data refute" in said(result)
    assert "at random within region" in said(result)
    assert vars(result["50"].bounds) == approx(vars(estimated["50"].bounds))


def test_thirds_written_to_two_places_are_not_refuted():
    columns = {"a": [0, 1, 2], "r": [1, 0, 1], "p": [0.33] * 3, "n": [10**6] * 3}
    result = rv.evaluate(rv.read_log(columns, **ACTIONS, propensity="p", count="n"), [0])
    assert result.diagnostics["assignment_stated"]


def test_a_follow_up_offer_is_not_taken_for_a_random_one():
    rng = np.random.default_rng(0)
    valuation, first = rng.lognormal(3, 0.8, 1_500), rng.choice([10.0, 20.0, 40.0], 1_500)
    price = np.r_[first, np.where(valuation >= first, 2 * first, first / 2)]
    columns = {"price": price, "bought": np.tile(valuation, 2) >= price, "id": [*range(1_500)] * 2}
    with pytest.raises(rv.InputError, match=r"lower and upper"):
        rv.evaluate(rv.read_log(columns, **OFFERS, cluster="id"), 20)


def test_repeated_random_offers_to_one_customer_are_taken():
    rng = np.random.default_rng(0)
    valuation, price = np.tile(rng.lognormal(3, 0.8, 1_500), 2), rng.choice([10.0, 20, 40], 3_000)
    columns = {"price": price, "bought": valuation >= price, "id": [*range(1_500)] * 2}
    assert holds(evaluated(columns, 20, cluster="id")["20"], 20 * np.mean(valuation >= 20))


@pytest.mark.parametrize("made", [np.subtract, np.divide, lambda p, r: 100 * (p / r - 1)])
@pytest.mark.parametrize("prices", [even, lambda rng, _: rng.uniform(30, 50, 4_000)])
def test_a_feature_made_from_the_price_is_named_and_left_out(made, prices):
    columns = shop(prices)
    columns["rival"] = np.random.default_rng(1).normal(40, 4, 4_000).round(2)
    columns["gap"] = made(columns["price"], columns["rival"]).round(4)
    result = evaluated(columns, 40, features=["x", "rival", "gap"])
    assert "'gap' is made from the price" in said(result)
    assert "could have got another" not in said(result)
    assert holds(result["40"], 40 * demand(columns, 40).mean())


@pytest.mark.parametrize("spread", [1, 5])
def test_without_the_rival_it_is_named_as_a_suspect(spread):
    columns = shop(even)
    columns["gap"] = columns["price"] - np.random.default_rng(1).normal(40, spread, 4_000)
    result = evaluated(columns, 40, features=["x", "gap"])
    assert "'gap' moves one for one with the price" in said(result)
    assert "could have got another" not in said(result)


def test_cost_plus_a_markup_is_a_rule():
    markup = np.random.default_rng(1).uniform(2, 12, 4_000)
    columns = shop(lambda _, columns: columns["listed"] + markup) | {"markup": markup}
    result = evaluated(columns, 40, features=["listed", "markup"])
    assert result.diagnostics["assignment"].startswith("by a rule")


@pytest.mark.parametrize("shelf", [25.0, 45.0, 70.0])
@pytest.mark.parametrize("features", [[], ["x"]])
def test_two_rows_of_a_shelf_price_do_not_support_it(shelf, features):
    columns = shop(even, rows=2_400)
    columns["price"][:2], columns["bought"][:2] = shelf, True
    log = rv.read_log(columns, **OFFERS, features=features)
    [policy] = rv.evaluate(log, shelf, family="plain").policies
    assert (policy.status, policy.unsupported_share) == ("bounded", approx(1, abs=0.001))
    assert rv.optimize(log, family="plain").price != shelf


def test_two_rows_of_an_action_do_not_support_it():
    columns = shop(even, rows=2_400)
    columns["price"][:2] = 45
    log = rv.read_log(columns, action="price", reward="bought", features="x")
    assert [p.status for p in rv.evaluate(log, [45, 40]).policies] == ["bounded", "identified"]


def test_a_rare_price_in_a_long_log_is_not_missed():
    rng = np.random.default_rng(0)
    columns = shop(even, rows=200_000)
    columns["price"][:25], columns["bought"][:25] = 45, rng.random(25) < 0.3
    assert evaluated(columns, 45, features="x")["45"].status == "identified"


@pytest.fixture(scope="module")
def loans(shared_data):
    frame = pl.read_csv(shared_data / "karlan_zinman_loans.csv", infer_schema_length=None)
    return frame.rename({"rate": "price", "tookup": "bought"})


def test_the_loans_capped_band_is_bounded(loans):
    features = ["risk", "wave", "dormancy", "prior_loans", "lastamount", "female", "age", "branch"]
    result = evaluated(loans, [9.49, 7.75], features=features)
    assert result.diagnostics["assignment"] == "at random within risk and wave"
    # The low-risk clients after wave 1, and everybody in wave 1, whose rates were in quarters.
    assert result["9.49"].unsupported_share == approx(0.192, abs=0.001)
    assert result["7.75"].status == "identified"


@pytest.mark.parametrize(
    ("prices", "claim", "words"),
    [
        (even, {"randomised": True}, "at random"),
        (by_region, {"randomised_within": "Region"}, "at random within region"),
        (even, {"randomised_within": ["region"]}, "at random within region"),
    ],
)
def test_a_true_statement_is_taken(prices, claim, words):
    columns = shop(prices)
    result = evaluated(columns, 50, features=["x", "region"], **claim)
    assert (result.diagnostics["assignment"], result.diagnostics["assignment_stated"]) == (
        words,
        True,
    )
    assert "refute" not in said(result)
    assert holds(result["50"], 50 * demand(columns, 50).mean())


@pytest.mark.parametrize(
    ("prices", "claim"),
    [
        (by_region, {"randomised": True}),
        (lambda _, c: 30.0 + 20 * (c["x"] > 0), {"randomised": True}),
        (lambda _, c: 30.0 + 20 * (c["x"] > 0), {"randomised_within": "region"}),
        (even, {"reference": "listed"}),
    ],
)
def test_a_false_statement_is_refuted_and_not_used(prices, claim):
    columns, features = shop(prices), ["x", "region", "listed"]
    result = evaluated(columns, 50, features=features, **claim)
    assert "The data refute that" in said(result)
    assert not result.diagnostics["assignment_stated"]
    assert result.policies == evaluated(columns, 50, features=features).policies


def test_a_general_log_takes_statements_too():
    columns = shop(by_region)
    roles = {"action": "price", "reward": "bought", "features": ["x", "region"]}
    true = rv.evaluate(rv.read_log(columns, **roles, randomised_within="region"), [50])
    false = rv.evaluate(rv.read_log(columns, **roles, randomised=True), [50])
    assert true.diagnostics["assignment_stated"]
    assert "refute that actions were randomised" in said(false)
    assert true["50"].value == false["50"].value


@pytest.mark.parametrize("claim", [{"reference": "listed"}, {"features": "listed"}])
def test_the_reference_is_stated_or_found(claim):
    columns = shop(lambda rng, c: (c["listed"] * rng.choice([0.9, 1.1], 4_000)).round(2))
    result = evaluated(columns, {"off": "listed * 0.9"}, **claim)
    assert result.diagnostics["reference"] == "listed"
    assert "at random around listed" in result.assignment
    assert result["off"].status == "identified"


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ({"randomised": True, "randomised_within": "region"}, "not both"),
        ({"randomised": "region"}, "randomised_within"),
        ({"randomised_within": "regoin"}, "regoin"),
        ({"reference": "region"}, "column of numbers"),
        ({"reference": "listed", "logging": {30: 1}}, "reference is one column"),
        ({"reference": "price"}, "already has a role"),
    ],
)
def test_a_statement_that_makes_no_sense_is_refused(claim, words):
    with pytest.raises(rv.InputError, match=words):
        rv.read_log(shop(even, rows=100), **OFFERS, **claim)


@pytest.mark.parametrize("unit", [1, 100])
def test_a_density_may_pass_one_and_undoes_what_the_features_miss(unit):
    """Keen customers get higher prices, from a triangle on 0.3 to 0.5 that leans their way."""
    rng = np.random.default_rng(0)
    keen, rising = rng.random(20_000) < 0.5, rng.random(20_000) < 0.8
    place = np.where(rising == keen, np.sqrt(rng.random(20_000)), 1 - np.sqrt(rng.random(20_000)))
    lean = np.where(keen, place, 1 - place)
    price, density = 0.3 + 0.2 * place, (1.6 * lean + 0.4 * (1 - lean)) / 0.2
    columns = {"price": unit * price, "f": density / unit}
    columns["bought"] = rng.random(20_000) < 0.7 + 0.4 * keen - 1.2 * price
    result = evaluated(columns, {"high": 0.47 * unit}, propensity="f")
    assert result.diagnostics["assignment"] == "with the given densities"
    assert holds(result["high"], 0.47 * unit * (0.9 - 1.2 * 0.47))
    assert result["high"].bounds.upper - result["high"].bounds.lower < 0.1 * unit


def test_the_summary_mends_odds_by_store_and_week():
    rng = np.random.default_rng(0)
    business = businesses.odds_by_store_week(rng)
    result = evaluated(business.columns(rng), ["low", "high"], features=["store", "week"])
    for policy in result.policies:
        assert policy.status == "identified"
        assert holds(policy, business.true_value(policy.name))


def test_the_command_takes_the_statements(tmp_path, capsys):
    columns = shop(lambda rng, c: (c["listed"] * by_region(rng, c) / 40).round(2), rows=1_000)
    pl.DataFrame(columns).write_csv(tmp_path / "offers.csv")
    command = f"evaluate {tmp_path / 'offers.csv'} --price price --bought bought --family plain"
    claims = "--randomised-within region --reference listed --policy listed --json"
    assert main([*command.split(), *claims.split()]) == 0
    diagnostics = json.loads(capsys.readouterr().out)["diagnostics"]
    assert diagnostics["assignment"] == "at random around listed, within region"
    assert diagnostics["assignment_stated"]


def barred(features, bad, price, **roles):
    """Those who are `bad` never got 50, and would not have paid it. The others would."""
    columns = {**features, "price": price, "revenue": price * (price < np.where(bad, 45, 55))}
    named = [name for name in features if name != roles.get("cluster")]
    log = rv.read_log(
        columns, action="price", reward="revenue", features=named, reward_range=(0, 50), **roles
    )
    policy = rv.evaluate(log, 50).policies[0]
    return policy.unsupported_share == approx(bad.mean(), abs=0.02)


def test_rows_that_leak_past_a_learned_cutoff_are_no_overlap():
    right = []
    for random in map(np.random.default_rng, range(10, 16)):
        x = random.normal(size=(6_000, 6))
        bad = x.sum(axis=1) > np.quantile(x.sum(axis=1), 0.85)
        price = 30 + 10 * random.integers(np.where(bad, 2, 3))
        right.append(barred({f"x{at}": column for at, column in enumerate(x.T)}, bad, price))
    assert all(right)


@pytest.mark.parametrize("claim", [{}, {"randomised": True}])
def test_a_region_left_out_of_a_test_by_store_is_found(claim):
    store = np.repeat(np.arange(100), 40)
    for random in map(np.random.default_rng, range(10, 15)):
        price = 30 + 10 * random.integers(np.where(np.arange(100) < 30, 2, 3))[store]
        features = {"north": (store < 30) * 1, "store": store}
        assert barred(features, store < 30, price, cluster="store", **claim)


@pytest.mark.parametrize(
    ("counts", "recorded", "stands"),
    [([3_040, 2_720, 2_240], 1 / 3, False), ([27_000, 26_700, 26_900], 0.33, True)],
)
def test_propensities_may_be_off_only_by_their_rounding(counts, recorded, stands):
    table = {"a": [0, 1, 2], "r": [0, 1, 0], "n": counts, "p": [recorded] * 3}
    log = rv.read_log(table, action="a", reward="r", count="n", propensity="p")
    assert (rv.evaluate(log, 2).condition is None) == stands


def test_weights_that_fall_a_little_short_widen_the_value_too():
    """One customer in twenty, whom no feature marks, could not get 50 and would not pay it."""
    table = {
        "price": [30, 40, 50, 30, 40],
        "bought": [1] * 5,
        "p": [1 / 3] * 3 + [0.5] * 2,
        "n": [2_533, 2_533, 2_533, 200, 200],
    }
    log = rv.read_log(table, price="price", bought="bought", count="n", propensity="p")
    assert rv.evaluate(log, 50).policies[0].value.lower < 47.5
