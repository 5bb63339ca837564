"""A price for each customer."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import revelation as rv
from revelation.tables.features import features_like
from revelation.tables.sources import read_table
from tests.decisions.shops import PLAIN, PRICES, demand, everybody, holds, offers, read, revenue

NEW = {"x": everybody()}


def personalised(log, **keywords):
    return rv.optimize(log, personalised=True, **PLAIN, **keywords)


@pytest.fixture(scope="module")
def found():
    return personalised(read(offers()))


def test_it_comes_near_the_best_that_any_policy_could_do(found):
    ideal = (PRICES[:, None] * demand(PRICES[:, None], NEW["x"])).max(axis=0).mean()
    earned = revenue(found.policy(NEW))
    assert earned > 0.99 * ideal
    assert holds(found.best.value, earned)
    assert holds(found.gain, earned - revenue(found.flat_price))
    assert (found.price, found.best.status) == (None, "identified")


def test_it_says_for_how_many_the_best_price_may_be_lower(found):
    assert found.outside == pytest.approx({"below": np.mean(found.policy(NEW) == 10)}, abs=0.03)


def test_it_is_a_policy_for_another_log(found):
    again = rv.evaluate(read(offers(seed=1)), {"own": found.policy}, **PLAIN)["own"]
    assert holds(again.estimators["dr"], revenue(found.policy(NEW)))


def test_a_useless_feature_earns_nothing():
    """Every price earns exactly 8 from everybody, a curve that the plain family cannot follow."""
    rng, reported, naive = np.random.default_rng(0), [], []
    for _ in range(40):
        price = rng.choice(PRICES, 600)
        columns = {"x": rng.normal(size=600), "price": price, "bought": rng.random(600) < 8 / price}
        one = rv.optimize(read(columns), personalised=True, family="cliffs", inference="laplace")
        reported.append(one.best.value.estimate - 8)
        naive.append(reported[-1] + one.winners_curse)
    error = np.std(reported) / len(reported) ** 0.5
    assert np.mean(naive) > 3 * error
    assert abs(np.mean(reported)) < 3 * error


@pytest.mark.parametrize("objective", ["supported", "mean", "worst", "regret"])
def test_limits_hold_for_everybody(found, objective):
    log = found.result.log
    prices = personalised(log, floor=14, ceiling=24, objective=objective).policy(NEW)
    assert 14 <= prices.min() <= 15 < 20 < prices.max() <= 24
    assert set(personalised(log, prices=[12, 25], objective=objective).policy(NEW)) == {12, 25}


def test_nobody_gets_a_price_that_customers_like_them_never_saw():
    """The keen saw only low prices, though the model would extend their demand to high ones."""
    columns = offers(lambda x, rng: np.where(x > 0, 10.0, 20.0) + rng.choice([0, 5], len(x)))
    keen = {"x": np.array([1.0, 2.0])}
    stated = {10: "low", 15: "low", 20: "high", 25: "high"}
    chances = {"low": 0.5 * (columns["x"] > 0), "high": 0.5 * (columns["x"] <= 0)}
    listed = personalised(read({**columns, **chances}, logging=stated))
    assert listed.policy({**keen, "low": [0.5, 0.5], "high": [0, 0]}).tolist() == [15, 15]
    cautious = personalised(read(columns))
    assert cautious.policy(keen).tolist() == [15, 15]
    assert (cautious.best.status, listed.best.status) == ("identified", "identified")
    assert cautious.outside["above"] > 0.4


def test_discounts_follow_each_customers_list_price():
    rng = np.random.default_rng(0)
    listed = rng.uniform(10, 40, 3_000).round(2)
    price = listed * rng.choice([0.6, 0.8, 1.0], 3_000)
    columns = {"x": listed, "price": price, "bought": listed * rng.normal(0.9, 0.08, 3_000) > price}
    one = personalised(read(columns))
    assert one.policy({"x": [19.9, 25.0]}).tolist() == [15.92, 20.0]
    assert one.best.status == "identified"
    with pytest.raises(rv.InputError, match="row 2: an empty cell gives no list price"):
        one.policy({"x": [19.9, None]})


def test_each_customers_cost_counts():
    log = read(offers(cost=np.arange(3_000) % 2 * 14.0), margin="price - cost")
    policy = personalised(log).policy
    best = [PRICES[((PRICES - cost) * demand(PRICES, 0.0)).argmax()] for cost in (0, 14)]
    assert policy({"x": [0.0, 0.0], "cost": [0, 14]}).tolist() == best
    with pytest.raises(rv.InputError, match="no column 'cost'"):
        policy({"x": [0.0]})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (offers(lambda x, rng: np.where(x > 0, 25.0, 15.0)), "another price"),
        ({**offers(), "x": np.random.default_rng(1).normal(size=3_000)}, "contradict"),
    ],
)
def test_a_log_that_cannot_tell_is_refused(columns, message):
    if message == "contradict":
        columns["bought"] = ~columns["bought"]
    with pytest.raises(rv.InputError, match=message):
        personalised(read(columns))


def test_ids_come_out_as_they_went_in(found, tmp_path):
    ids = ["007", "0.10", "1e5", "12345678901234567890", "Zoë, Ltd", "007", "NA"]
    x = np.linspace(-2, 2, len(ids))
    pd.DataFrame({"Id": ids, "x": x}).to_csv(tmp_path / "new.csv", index=False)
    found.policy.write(tmp_path / "new.csv", tmp_path / "out.csv", id="id")
    written = pl.read_csv(tmp_path / "out.csv", schema_overrides={"Id": pl.String})
    assert written.to_dict(as_series=False) == {"Id": ids, "price": [*found.policy({"x": x})]}
    with pytest.raises(rv.InputError, match="is an input"):
        found.policy.write(tmp_path / "new.csv", tmp_path / "new.csv", id="id")


@pytest.mark.parametrize(
    ("customers", "keywords", "message"),
    [
        ({"id": ["a"]}, {}, "no column 'x'"),
        ({"x": [1.0]}, {}, "no column 'id'"),
        ({"id": ["a", "b"], "x": ["1", "old"]}, {}, "row 2: 'old' is not a number"),
        ({"id": ["a", None], "x": [1, 2]}, {}, "row 2: an empty cell names no customer"),
        ({"id": np.array([], str), "x": np.array([])}, {}, "no rows"),
        ({"id": ["a"], "x": [1]}, {"column": "ID"}, "name of its own"),
    ],
)
def test_bad_customers_are_refused(found, tmp_path, customers, keywords, message):
    with pytest.raises(rv.InputError, match=message):
        found.policy.write(customers, tmp_path / "out.csv", id="id", **keywords)
    assert not list(tmp_path.iterdir())


def test_dates_mean_the_same_from_any_library():
    days, schema = pd.to_datetime(["2024-01-01", "2024-03-01"]), pl.Schema({"d": pl.Float64})
    frames = pd.DataFrame({"d": days}), pl.DataFrame({"d": days.date.tolist()})
    first, second = (features_like(read_table(frame, ["d"]), schema) for frame in frames)
    assert first.equals(second)


def test_memory_does_not_grow_with_rows_times_prices(found, monkeypatch):
    monkeypatch.setattr("revelation.decisions.policy._CELLS", 20_000)
    policy = personalised(found.result.log, prices=np.linspace(10, 30, 21)).policy
    customers = {"x": np.zeros(40_000)}
    policy(NEW)
    tracemalloc.start()
    policy(customers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 21 * 8
