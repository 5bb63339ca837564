"""The rungs agree with each other, and their intervals with the usual robust ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import revelation as rv

THIRDS = {10: 1 / 3, 15: 1 / 3, 20: 1 / 3}


def assert_nested(result):
    for policy in result.policies:
        outer, bounds, value = policy.revealed_bounds, policy.bounds, policy.value
        ladder = [outer.lower, bounds.lower, bounds.low, bounds.high, bounds.upper, outer.upper]
        assert min(np.diff(ladder)) > -1e-9
        ladder = [outer.lower, value.lower, value.estimate, value.upper, outer.upper]
        assert min(np.diff(ladder)) > -1e-9
        assert bounds.upper > bounds.lower
        assert value.upper > value.lower


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 2),
            st.sampled_from([0.0, 0.3, 1.0]),
            st.sampled_from([0.02, 0.3, 0.9]),
            st.integers(0, 1),
            st.sampled_from([1, 10, 1_000]),
        ),
        min_size=2,
        max_size=8,
    ),
    st.sampled_from([{}, {"propensity": "p"}, {"propensity": "p", "features": "x"}]),
)
def test_a_general_logs_rungs_nest(rows, known):
    frame, roles = pd.DataFrame(rows, columns=[*"arpxn"]), {"reward_range": (0, 1), **known}
    try:
        log = rv.read_log(frame, action="a", reward="r", count="n", **roles)
        result = rv.evaluate(log, [0, 1, "uniform"])
    except rv.InputError:
        reject()
    assert_nested(result)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 1, 5, 60, 900]), min_size=6, max_size=6).filter(any))
def test_a_price_logs_rungs_nest(counts):
    table = {"price": [10, 10, 15, 15, 20, 20], "bought": [0, 1] * 3, "n": counts}
    log = rv.read_log(table, price="price", bought="bought", count="n")
    assert_nested(rv.evaluate(log, [5, 10, 12, 15, 20, 30]))


def test_weights_that_the_outcomes_rule_out_give_way_to_the_revealed_bounds():
    """Action 1 earned 0.85 a customer from those who got it, so its value cannot be 0.5."""
    table = {"a": [1, 1, 0], "r": [1, 0, 0], "p": [1.0, 0.05, 0.95], "n": [8_500, 500, 1_000]}
    log = rv.read_log(table, action="a", reward="r", propensity="p", count="n")
    (policy,) = rv.evaluate(log, 1).policies
    assert policy.status == "bounded"
    assert (policy.bounds.low, policy.bounds.high) == pytest.approx((0.85, 0.95))


def branches(seed, clusters, size, base, spread):
    random, n = np.random.default_rng(seed), clusters * size
    branch, price = np.repeat(np.arange(clusters), size), random.choice([*THIRDS], n)
    odds = base + random.normal(0, spread, clusters)[branch] - 0.1 * (price - 15)
    bought, loan = random.random(n) < expit(odds), random.lognormal(0, 1.2, n)
    return pd.DataFrame({"price": price, "bought": bought, "branch": branch, "loan": loan})


def robust_width(reward, cluster):
    errors = (reward - reward.mean()).groupby(cluster).sum() / len(reward)
    size = len(errors)
    return 2 * stats.t.ppf(0.975, size - 1) * np.sqrt((errors**2).sum() * size / (size - 1))


@pytest.mark.parametrize("margin", ["price", "price * loan"])
@pytest.mark.parametrize(("size", "base", "spread"), [(200, -4, 0), (50, -2.5, 0.4), (30, 0, 1)])
def test_a_hundred_clusters_get_about_the_robust_interval(margin, size, base, spread):
    frame = branches(0, 100, size, base, spread)
    roles = {"cluster": "branch", "margin": margin, "logging": THIRDS}
    result = rv.evaluate(rv.read_log(frame, price="price", bought="bought", **roles), {"flat": 15})
    reward, at = frame.eval(margin) * frame["bought"], frame["price"] == 15
    logged, flat = result.logging_value, result["flat"]
    assert 0.95 < (logged.upper - logged.lower) / robust_width(reward, frame["branch"]) < 1.5
    for interval in (flat.bounds, flat.value, flat.estimators["snips"]):
        assert interval.upper - interval.lower < 1.5 * robust_width(reward[at], frame["branch"][at])


@pytest.mark.parametrize(("clusters", "spread"), [(3, 0.3), (8, 0.7), (30, 1.5), (100, 0.5)])
def test_clustered_intervals_cover(clusters, spread):
    def chance(z):
        return expit(-4 + spread * z)

    random, covered, truth = np.random.default_rng(clusters), [], stats.norm.expect(chance)
    for _ in range(150):
        hits = random.binomial(400, chance(random.normal(size=clusters)))
        table = {
            "g": np.tile(np.arange(clusters), 2),
            "r": np.repeat([1, 0], clusters),
            "n": np.r_[hits, 400 - hits],
            "a": np.zeros(2 * clusters, int),
        }
        log = rv.read_log(table, action="a", reward="r", count="n", cluster="g")
        bounds = rv.evaluate(log, 0).policies[0].revealed_bounds
        covered.append(bounds.lower <= truth <= bounds.upper)
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize("regressor", ["boosting", "forest"])
def test_a_tree_splits_rows_that_were_merged(regressor):
    random = np.random.default_rng(0)
    x, a = random.integers(3, size=20_000), random.integers(2, size=20_000)
    r = random.random(20_000) < np.where((x == 1) == (a == 1), 0.8, 0.1)
    log = rv.read_log(
        {"x": x, "a": a, "r": r}, action="a", reward="r", features="x", logging={0: 0.5, 1: 0.5}
    )
    (policy,) = rv.evaluate(log, "x == 1", regressor=regressor).policies
    assert policy.estimators["direct"].estimate == pytest.approx(0.8, abs=0.02)


def test_a_revealed_end_replaces_one_that_short_weights_leave_far_looser():
    """Half of the customers, whom no feature marks, could not be offered 10. The truth is 9."""
    table = {"price": [10, 10, 20, 20, 30, 30], "bought": [1, 0] * 3, "p": [0.5] * 6}
    table["n"] = [900, 100, 1_700, 300, 300, 700]
    log = rv.read_log(table, price="price", bought="bought", propensity="p", count="n")
    (policy,) = rv.evaluate(log, 10).policies
    assert policy.bounds.low == pytest.approx(policy.revealed_bounds.low) == pytest.approx(7.25)
    assert policy.value.lower < 9 < policy.value.upper


def test_rewards_that_fall_are_not_identified_as_monotone():
    table = {"a": [10, 10, 20, 20], "r": [1, 0, 1, 0], "n": [900, 100, 100, 900]}
    roles = {"action": "a", "reward": "r", "count": "n", "logging": {10: 0.5, 20: 0.5}}
    log = rv.read_log(table, revelation="monotone", actions=[10, 15, 20], **roles)
    for policy in rv.evaluate(log, [10, 15]).policies:
        assert "an assumption below is false" in policy.reason
    with pytest.raises(rv.InputError, match="amounts, not 'none'"):
        rv.read_log(table, revelation="monotone", actions=["none"], **roles)


def test_the_loans_logged_mean_has_about_its_cluster_robust_interval(shared_data):
    roles = {"cluster": "branch", "margin": "price / 100 * lastamount"}
    loans = pd.read_csv(shared_data / "karlan_zinman_loans.csv")
    log = rv.read_log(loans, price="rate", bought="tookup", **roles)
    earned = rv.evaluate(log, "rate", family="plain").logging_value
    assert (earned.lower, earned.upper) == pytest.approx((5.67, 6.37), abs=0.15)
