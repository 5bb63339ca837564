"""The value at prices that were never logged."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit, ndtri

import revelation as rv
from revelation.demand import gaps


def arms(prices, demand, customers, **roles):
    """A log whose shares are exactly `demand`, with so many customers at each price."""
    sales = np.round(np.multiply(demand, customers))
    table = {"price": [*prices] * 2, "bought": np.repeat([1, 0], len(prices))}
    table["n"] = np.r_[sales, customers - sales]
    return rv.read_log(table, price="price", bought="bought", count="n", **roles)


def width(interval):
    return interval.upper - interval.lower


@pytest.mark.parametrize(("kind", "concentration"), [(0, 200), (1, 15), (2, 1.5)])
def test_a_gaps_law_is_that_of_a_gamma_process_tied_at_both_ends(kind, concentration):
    random, knots = np.random.default_rng(0), np.array([20.0, 30.0])
    top, bottom = logit([0.6, 0.1])
    demands = expit([[top], [top + 0.3 * (bottom - top)], [bottom]])
    prices = np.array([[20.0], [23.0], [30.0]])
    pools = gaps.pooled(prices, demands, np.ones(1), np.zeros(1), knots)
    score = ndtri((np.arange(4_000) + 0.5) / 4_000)
    place = gaps.places(
        pools, gaps.Chance(score, np.full(4_000, kind), np.ones(1), np.zeros(1)), 1.0
    )

    steps = random.gamma(concentration / 10, size=(100_000, 10))
    fallen = steps[:, :3].sum(axis=1) / steps.sum(axis=1)
    tails = [0.025, 0.25, 0.5, 0.75, 0.975]
    expected = np.quantile(expit(top + fallen * (bottom - top)), tails)
    assert np.quantile(0.1 + 0.5 * place, tails) == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize(
    ("prices", "demand", "customers", "asked"),
    [
        ([49, 59], lambda a: expit(-1.2 - 0.03 * a), 10_000, [39, 48, 52, 64]),
        ([30, 40, 50], lambda a: 0.01 * (a / 40) ** -2.0, 20_000, [25, 29, 45]),
        ([100, 110, 120], lambda a: expit(6 - 0.035 * a), 3_000, [95, 115, 130]),
    ],
)
def test_smooth_demand_is_followed_between_and_past_the_logged_prices(
    prices, demand, customers, asked
):
    result = rv.evaluate(arms(prices, demand(np.array(prices)), customers), asked)
    for price, policy in zip(asked, result.policies, strict=True):
        assert policy.status == "bounded"
        assert policy.value.estimate == pytest.approx(price * demand(price), rel=0.06)
        assert policy.value.lower < price * demand(price) < policy.value.upper


def test_a_narrow_test_does_not_lean_to_the_lower_price():
    low, high = rv.evaluate(arms([20, 20.2], [0.04, 0.04], 2_000), [20, 20.2]).policies
    assert high.value.estimate == pytest.approx(low.value.estimate, rel=0.04)
    draws = rv.evaluate(arms([20, 22], [0.04, 0.04], 20_000), [20, 22]).draws["value"]
    assert np.mean(draws[..., 1] > draws[..., 0]) >= 0.85


def test_a_cliff_between_two_close_prices_is_still_found():
    result = rv.evaluate(arms([9.99, 10], [0.3, 0.22], 3_000), [9.99, 10])
    for policy, truth in zip(result.policies, [2.997, 2.2], strict=True):
        assert policy.value.lower < truth < policy.value.upper


def test_a_drop_is_likelier_just_past_a_round_price():
    def room_below(start):
        log = arms([start, start + 8], [0.4, 0.2], 10**6)
        (policy,) = rv.evaluate(log, start + 0.01).policies
        return policy.bounds.high - policy.value.lower

    assert room_below(40) > 3 * room_below(41)


def test_slopes_that_disagree_widen_the_interval():
    def room(demand):
        (policy,) = rv.evaluate(arms([11, 21, 31, 41, 51], expit(demand), 10**5), 26).policies
        return width(policy.value)

    assert room([3.0, 0.6, 0.0, -0.05, -3.0]) > 1.5 * room([1.2, 0.6, 0.0, -0.6, -1.2])


def test_roughness_widens_the_interval_but_not_the_bounds():
    log = arms([21, 31], [0.5, 0.2], 10**5)
    smooth, usual, rough = (
        rv.evaluate(log, 26, prior_scales={"roughness": scale}).policies[0]
        for scale in (1e-6, 1, 100)
    )
    assert width(smooth.value) < width(usual.value) < width(rough.value)
    assert smooth.bounds == rough.bounds


@settings(max_examples=10)
@given(st.lists(st.floats(0.02, 0.95), min_size=3, max_size=3), st.booleans())
def test_demand_never_rises_and_stays_in_its_bounds(shares, rising):
    log = arms([0, 12, 30], sorted(shares, reverse=not rising), 10**5, rising=rising)
    curve = rv.demand_curve(log, [-5, 0, 3, 11, 12, 13, 20, 29, 30, 31, 60])
    estimates = np.array([value.estimate for value in curve.posterior])
    assert min(np.diff(estimates) * (1 if rising else -1)) > -0.005
    for estimate, bounds in zip(estimates, curve.bounds, strict=True):
        assert bounds.lower - 0.005 <= estimate <= bounds.upper + 0.005


@pytest.mark.parametrize(
    ("prices", "cliff", "asked"),
    [
        ((19.99, 20, 25), 0.2, 19),
        ((15, 19.99, 20), 0.2, 21),
        ((49.99, 50), 0.0, 45),
        ((49.99, 50), 0.0, 55),
        ((49.99, 50), 0.2, 45),
    ],
)
def test_a_cents_step_does_not_set_the_slope_past_it(prices, cliff, asked):
    edge = 20 if 20 in prices else 50

    def demand(price):
        return expit(-1 - 2.5 * np.log(price / edge) - cliff * (price >= edge))

    price = np.array(prices)
    sales = np.round(20_000 * demand(price))
    counts = {"price": np.tile(price, 2), "bought": np.repeat([1, 0], len(price))}
    counts["n"] = np.r_[sales, 20_000 - sales]
    log = rv.read_log(counts, price="price", bought="bought", count="n")
    value, truth = rv.evaluate(log, asked).policies[0].value, asked * demand(asked)
    assert value.lower < truth < value.upper
    if len(prices) > 2 or not cliff:
        assert value.estimate == pytest.approx(truth, rel=0.3)
