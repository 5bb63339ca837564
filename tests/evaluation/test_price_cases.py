"""Small logs that tools in this field get wrong."""

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import revelation as rv


def table(*lines, **keywords):
    """A count table from (price, sales, offers) lines."""
    rows = [(p, y, n) for p, sold, offers in lines for y, n in ((1, sold), (0, offers - sold))]
    columns = dict(zip(["price", "bought", "n"], zip(*rows, strict=True), strict=True))
    return rv.read_log(columns, price="price", bought="bought", count="n", **keywords)


def figures(result):
    """Every reward in a result, in a fixed order."""
    found = []
    for p in result.to_dict()["policies"]:
        parts = [p["value"], p["bounds"], p["revealed_bounds"], *p["estimators"].values()]
        found += [x for part in parts if part for x in part.values()]
        found += [p["lift"][key] for key in ("estimate", "lower", "upper")]
    return np.array(found)


def shop(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    x, price = rng.normal(size=rows), rng.choice([10.0, 20.0, 30.0], rows)
    return {"x": x, "price": price, "bought": 20 + 5 * x + rng.logistic(0, 6, rows) >= price}


def read(columns, **keywords):
    return rv.read_log(columns, price="price", bought="bought", **keywords)


def test_a_refusal_excludes_its_own_price():
    assert rv.demand_curve(table((10, 3, 4))).npmle == approx([0.75])


def test_rates_that_rise_are_pooled():
    curve = rv.demand_curve(table((10, 2, 4), (20, 3, 4), (30, 1, 4)))
    assert curve.npmle == approx([0.625, 0.625, 0.25])
    assert not any("contradict" in note for note in curve.notes)


def test_no_sales_still_leave_doubt():
    log = table((10, 0, 20))
    result = rv.evaluate(log, {"ten": 10, "more": 12})
    ten = result["ten"]
    for interval in (ten.value, ten.bounds, ten.revealed_bounds, *ten.estimators.values()):
        assert (interval.lower, interval.upper) == approx((0, 1.6843), abs=1e-3)
    assert result["more"].bounds.upper > 1.5
    assert result["more"].value.upper > 0.5
    [demand] = rv.demand_curve(log).posterior
    assert demand.lower < 0.01 < 0.1 < demand.upper < 0.25


def test_one_sale_and_one_refusal_say_nothing_between_them():
    policy = rv.evaluate(table((10, 1, 1), (20, 0, 1)), 15).policies[0]
    assert policy.status == "bounded"
    assert (policy.bounds.low, policy.bounds.high) == approx((0, 15), abs=1e-9)
    assert policy.value.lower < 3
    assert policy.value.upper > 12


def test_everyone_buying_says_nothing_above_the_top_price():
    result = rv.evaluate(table((10, 50, 50), (20, 50, 50)), [20, 40])
    assert result["20"].status == "identified"
    assert result["20"].value.lower < result["20"].value.upper <= 20
    assert (result["40"].bounds.low, result["40"].bounds.high) == approx((0, 40))
    assert "above every price" in result["40"].reason


def test_demand_that_rises_is_called_out():
    log = table((10, 250, 1000), (20, 750, 1000))
    assert rv.demand_curve(log).npmle == approx([0.5, 0.5])
    result = rv.evaluate(log, 10)
    assert "contradict monotone demand" in repr(result)
    assert "outside the features" in " ".join(result.notes)
    # Only what each row revealed still stands.
    assert result["10"].status == "bounded"
    assert (result["10"].bounds.low, result["10"].bounds.high) == approx((5, 6.25))


def test_ips_of_a_plain_experiment():
    result = rv.evaluate(table((10, 75, 100), (20, 50, 100), (30, 25, 100)), [10, 20, 30])
    for name in ("ips", "snips", "dr"):
        assert [p.estimators[name].estimate for p in result.policies] == approx([7.5, 10, 7.5])
    assert max(result.policies, key=lambda p: p.value.estimate).name == "20"


@pytest.mark.parametrize(
    "store", [np.float32, lambda p: p.astype(np.float32).astype(float), lambda p: p.astype(str)]
)
def test_prices_that_are_nearly_equal_are_equal(store):
    price, bought = np.repeat([9.99, 19.99], 100), np.r_[np.arange(100) < 70, np.arange(100) < 30]
    result = rv.evaluate(
        read({"price": store(price), "bought": bought}), [9.99, "10 - 0.01", 14.99]
    )
    assert [p.status for p in result.policies] == ["identified", "identified", "bounded"]
    assert result["10 - 0.01"].estimators["ips"].estimate == approx(0.7 * 9.99)
    assert (result["14.99"].bounds.low, result["14.99"].bounds.high) == approx((4.497, 10.493))
    assert 4.497 < result["14.99"].value.estimate < 10.493


def test_units_change_nothing():
    columns = shop()
    cents = {**columns, "price": 100 * columns["price"], "x": 7 - 0.0 + 1e3 * columns["x"]}
    dollars = rv.evaluate(read(columns, features="x"), [20, 25, "price * 1.1"])
    scaled = rv.evaluate(read(cents, features="x"), [2000, 2500, "price * 1.1"])
    assert figures(scaled) == approx(100 * figures(dollars), rel=1e-5, abs=1e-6)


def test_repeats_of_one_customer_count_once():
    columns = shop()
    repeated = {name: np.repeat(column, 10) for name, column in columns.items()}
    repeated["customer"] = np.repeat(np.arange(400), 10)
    once = rv.evaluate(read(columns, features="x"), [20, 25])
    tenfold = rv.evaluate(read(repeated, features="x", cluster="customer"), [20, 25])
    assert figures(tenfold) == approx(figures(once), rel=1e-5, abs=1e-6)


def test_a_count_table_is_its_rows():
    columns = shop(2000)
    rows = pl.DataFrame({**columns, "x": np.where(columns["x"] > 0, "keen", "wary")})
    counted = rows.group_by(pl.all()).len()
    policies = [20, 25, "case when x = 'keen' then 30 else 10 end"]
    long = rv.evaluate(read(rows, features="x"), policies)
    short = rv.evaluate(read(counted, features="x", count="len"), policies)
    assert short.rows == long.rows == 2000
    assert figures(short) == approx(figures(long), rel=1e-6, abs=1e-6)


def test_the_logging_policy_earns_the_mean_reward():
    columns = shop()
    log = read({**columns, "copy": columns["price"].copy()}, features="x")
    for policy in rv.evaluate(log, ["price", "copy"]).policies:
        assert policy.status == "identified"
        mean = np.mean(columns["price"] * columns["bought"])
        assert policy.value.estimate == policy.estimators["ips"].estimate == approx(mean)
        assert (policy.lift.lower, policy.lift.estimate, policy.lift.upper) == (0, 0, 0)


@pytest.mark.parametrize("rows", [60, 2_000, 40_000])
def test_a_fixed_rule_identifies_no_other_price(rows):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=rows)
    price, valuation = 30 + 5 * x, 33 + 6 * x + rng.logistic(0, 4, rows)
    log = read({"x": x, "price": price, "bought": valuation >= price}, features="x")
    policy = rv.evaluate(log, "price * 1.1").policies[0]
    assert (policy.status, policy.unsupported_share) == ("bounded", approx(1))
    assert policy.estimators["ips"] is None
    assert policy.bounds.low == 0
    assert policy.bounds.high == approx(np.mean(1.1 * price * (valuation >= price)))
    assert policy.value.upper - policy.value.lower > 0.5 * policy.bounds.high
    assert (
        policy.value.lower < np.mean(1.1 * price * (valuation >= 1.1 * price)) < policy.value.upper
    )


def test_continuous_prices_give_narrow_bounds_and_no_ips():
    rng = np.random.default_rng(0)
    price = rng.uniform(10, 50, 20_000)
    result = rv.evaluate(read({"price": price, "bought": rng.uniform(0, 60, 20_000) >= price}), 30)
    policy = result.policies[0]
    assert policy.bounds.lower < 15 < policy.bounds.upper
    assert policy.bounds.upper - policy.bounds.lower < 4
    assert policy.value.estimate == approx(15, abs=0.6)
    assert policy.estimators["ips"] is None
    assert "vary continuously" in policy.not_computable["ips"]
    assert "Not computable" in repr(result.estimators)
