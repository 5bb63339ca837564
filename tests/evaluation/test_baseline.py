"""Lifts against a baseline: their bounds against linear programs, and their intervals' coverage."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import revelation as rv
from revelation.cli.app import main

PRICES = {"price": "price", "bought": "bought", "count": "n"}


def counted(prices, sales, customers, **more):
    rows = {
        "price": np.repeat(prices, 2),
        "bought": [1, 0] * len(prices),
        "n": np.column_stack([sales, np.subtract(customers, sales)]).ravel(),
    }
    return rv.read_log(rows, **PRICES, **more)


@pytest.fixture(scope="module")
def shop():
    return counted([10, 20, 30], [7_500, 5_000, 2_000], 10_000, margin="price - 14")


def programmed(policy, baseline):
    """The least and greatest lift over every falling curve through the shop's three points."""
    grid = np.arange(5, 36)
    gain = (grid - 14) * (1.0 * (grid == policy) - (grid == baseline))
    known = {10: 0.75, 20: 0.5, 30: 0.2}
    limits = [(known.get(price, 0), known.get(price, 1)) for price in grid]
    falls = np.diff(np.eye(len(grid)), axis=0)
    return [
        way * linprog(way * gain, falls, np.zeros(len(falls)), bounds=limits).fun for way in (1, -1)
    ]


@settings(max_examples=12, deadline=None, derandomize=True)
@given(policy=st.integers(5, 35), baseline=st.integers(5, 35))
def test_lift_bounds_are_those_of_a_linear_program(shop, policy, baseline):
    found = rv.evaluate(shop, {"new": policy}, baseline=baseline)["new"]
    bounds = found.lift_bounds
    assert [bounds.low, bounds.high] == pytest.approx(programmed(policy, baseline), abs=1e-6)
    assert bounds.lower <= found.lift.estimate <= bounds.upper


def test_two_prices_in_one_gap_are_tied(shop):
    result = rv.evaluate(shop, {"new": 26}, baseline=24)
    new, old = result["new"], result.baseline
    assert new.lift_bounds.high == pytest.approx((12 - 10) * 0.5)
    assert new.bounds.high - old.bounds.low == pytest.approx(12 * 0.5 - 10 * 0.2)


@pytest.fixture(scope="module")
def regions():
    rows = {
        "region": np.repeat(["north", "south"], 4),
        "price": [10, 10, 20, 20] * 2,
        "bought": [1, 0] * 4,
        "n": [800, 200, 600, 400, 2_100, 900, 900, 2_100],
    }
    return rows, rv.read_log(rows, **PRICES, features="region")


@pytest.mark.parametrize("as_array", [False, True])
def test_rows_where_both_agree_add_nothing(regions, as_array):
    north = regions[0]["region"] == "north"
    new, old = (f"if(region = 'north', {price}, 15)" for price in (20, 10))
    if as_array:
        new, old = np.where(north, 20, 15), np.where(north, 10, 15)
    found = rv.evaluate(regions[1], {"new": new}, baseline=old)["new"]
    assert found.status == "bounded"
    assert [found.lift_bounds.low, found.lift_bounds.high] == pytest.approx([1.0, 1.0], abs=1e-6)
    assert 0.75 < found.lift.lower < 1 < found.lift.upper < 1.25
    assert found.conversion.lower < 0.25 * 0.6 + 0.75 * 0.5 < found.conversion.upper


def test_a_policy_against_itself_has_no_lift(shop):
    found = rv.evaluate(shop, {"same": 25}, baseline="same")["same"]
    assert (found.lift.lower, found.lift.upper, found.lift_bounds.upper) == (0, 0, 0)


def test_the_default_baseline_is_the_logging_policy(shop):
    default, stated = (rv.evaluate(shop, {"new": 25}, baseline=b)["new"] for b in (None, "price"))
    earned = (-4 * 0.75 + 6 * 0.5 + 16 * 0.2) / 3
    assert default.lift == stated.lift
    assert default.lift_bounds.low == pytest.approx(11 * 0.2 - earned)
    assert default.lift_bounds.high == pytest.approx(11 * 0.5 - earned)


def test_policies_that_follow_the_logged_price(shop):
    found = rv.evaluate(shop, {"up": "price + 2", "same": "price"}, baseline="price + 1")
    low, high = np.mean([programmed(price + 2, price + 1) for price in (10, 20, 30)], axis=0)
    bounds = found["up"].lift_bounds
    # Gains and losses that are sent to one price leave a trace of the model in the estimate.
    assert [bounds.low, bounds.high] == pytest.approx([low, high], abs=1e-3)
    logged = rv.evaluate(shop, {"same": "price"}, baseline=20)["same"]
    assert logged.lift_bounds.low == pytest.approx((-3 + 3 + 3.2) / 3 - 3)


def test_an_ab_test_matches_the_t_test():
    result = rv.evaluate(counted([49, 59], [600, 540], 5_000), {"up": 59}, baseline=49, volume=2e6)
    up, lift = result["up"], 59 * 0.108 - 49 * 0.12
    error = np.sqrt((59**2 * 0.108 * 0.892 + 49**2 * 0.12 * 0.88) / 5_000)
    assert up.lift.estimate == pytest.approx(up.value.estimate - result.baseline.value.estimate)
    assert up.lift.estimate == pytest.approx(lift, abs=error / 2)
    assert up.lift.upper - up.lift.lower < 2 * 1.96 * error
    assert up.lift_bounds.low == up.lift_bounds.high == pytest.approx(lift)
    assert up.lift_bounds.upper == pytest.approx(lift + 1.96 * error, rel=0.02)
    assert up.relative_lift.estimate == pytest.approx(up.lift.estimate / 5.88, rel=0.02)
    assert up.total_lift.upper == 2e6 * up.lift.upper
    assert up.conversion.estimate == pytest.approx(0.108, abs=0.002)
    assert result.logging_conversion.estimate == pytest.approx(0.114)


def test_nearly_equal_prices_have_nearly_equal_values():
    result = rv.evaluate(counted([20.0, 20.2], [80, 80], 2_000), [20.0, 20.2])
    assert result["20.2"].value.estimate == pytest.approx(result["20.0"].value.estimate, rel=0.04)


def test_as_many_sales_at_a_higher_price_favour_it():
    up = rv.evaluate(counted([20, 22], [800, 800], 20_000), {"up": 22}, baseline=20)["up"]
    assert up.lift.probability_positive >= 0.85


def test_a_general_log_nets_out_a_shared_unlogged_action():
    rows = {"a": ["x", "x", "y", "y"], "r": [1, 0, 1, 0], "n": [300, 700, 500, 500]}
    log = rv.read_log(rows, action="a", reward="r", count="n", actions=["x", "y", "z"])
    new, old = {"y": 0.6, "z": 0.4}, {"x": 0.7, "z": 0.3}
    found = rv.evaluate(log, {"new": new}, baseline=old, volume=10)["new"]
    assert [found.lift_bounds.low, found.lift_bounds.high] == pytest.approx([0.09, 0.19])
    assert found.total_lift.estimate == pytest.approx(1.4)
    assert found.conversion is None


def test_a_process_gives_the_same_bounds():
    process = rv.processes.posted_price([10, 20, 30], logging={10: 0.5, 20: 0, 30: 0.5})
    log = process.simulate([0.2, 0.3, 0.4, 0.1], rows=20_000, seed=1)
    bounds = rv.evaluate(log, {"new": 20}, baseline=10)["new"].lift_bounds
    assert [bounds.low, bounds.high] == pytest.approx([2 - 8, 8], abs=0.25)


def test_the_command_and_a_saved_file_keep_every_figure(tmp_path, capsys):
    file, saved = tmp_path / "log.csv", tmp_path / "result.nc"
    file.write_text("price,bought,n\n49,1,600\n49,0,4400\n59,1,540\n59,0,4460\n")
    flags = "--price price --bought bought --count n --policy up=59 --baseline 49 --volume 2e6"
    assert main(["evaluate", str(file), *flags.split(), "--save", str(saved)]) == 0
    expected = rv.evaluate(rv.read_log(file, **PRICES), {"up": 59}, baseline=49, volume=2e6)
    assert rv.load(saved).to_dict() == expected.to_dict()


@pytest.mark.parametrize("volume", [0, -1, "many", float("nan"), True])
def test_a_bad_volume_is_refused(shop, volume):
    with pytest.raises(rv.InputError, match="volume must be"):
        rv.evaluate(shop, 20, volume=volume)


def test_sensitivity_keeps_the_baseline_and_tilts_it_too():
    log = counted([10, 20], [6_000, 4_000], 10_000)
    result = rv.evaluate(log, {"up": 20}, baseline=10)
    found = rv.sensitivity(result, {"plain": {"family": "plain"}})["up"]
    assert [variant.lift.estimate for variant in found.variants] == pytest.approx([2, 2], abs=0.05)
    # Of the customers who revealed nothing, 2/3 would buy at 20 and 1/3 at 10.
    strength = found.confounding.to_reverse
    at_20, at_10 = 0.2 + 0.3 * 2 / (2 + strength), 0.5 + 0.3 * strength / (2 + strength)
    assert 20 * at_20 == pytest.approx(10 * at_10, abs=0.05)


@pytest.mark.parametrize(
    ("new", "old", "ends"), [(3, 2, [0, 0.4]), (2, 3, [-0.4, 0]), (4, 2, [0, 0.4])]
)
def test_monotone_rewards_tie_two_amounts_in_one_gap(new, old, ends):
    rows = {"a": [1, 1, 4, 4], "r": [1, 0, 1, 0], "n": [300, 700, 700, 300]}
    roles = {"action": "a", "reward": "r", "count": "n", "actions": [1, 2, 3, 4]}
    log = rv.read_log(rows, **roles, revelation="monotone")
    bounds = rv.evaluate(log, {"new": new}, baseline=old)["new"].lift_bounds
    assert [bounds.low, bounds.high] == pytest.approx(ends, abs=1e-9)
