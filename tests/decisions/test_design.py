"""The next price test."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import revelation as rv
from revelation.decisions.experiment import allocate
from tests.decisions.shops import PLAIN, holds, offers, read, revenue
from tests.evaluation.test_price_cases import table

POLICIES = {"low": 14, "high": 26}


def old_offers():
    return offers(lambda x, rng: rng.choice([10.0, 20.0, 30.0], len(x)), rows=1_500)


@pytest.fixture(scope="module")
def plan():
    return rv.design(read(old_offers()), POLICIES, 2_000, rehearsals=20, **PLAIN)


@given(st.lists(st.tuples(st.floats(1, 50), st.floats(0.2, 0.8)), min_size=1, max_size=5))
def test_unrelated_prices_get_the_textbook_shares(prices):
    """With little known, Σ sdₖ/√nₖ is least where nₖ is in step with sdₖ^(2/3)."""
    margin, mean = np.array(prices).T
    demand = mean[:, None] + np.random.default_rng(0).normal(0, 0.02, (len(mean), 2_000))
    expected = (margin * np.sqrt(mean * (1 - mean))) ** (2 / 3)
    found = allocate(demand, np.diag(margin), 10**9)
    assert found == pytest.approx(expected / expected.sum(), abs=0.002)


def test_a_price_that_is_known_already_is_not_tested():
    log = table((10, 75_000, 100_000), (30, 25_000, 100_000))
    found = rv.design(log, [10, 20], 500, rehearsals=1, **PLAIN)
    assert [(arm.price, arm.share, arm.customers) for arm in found.arms] == [(20, 1, 500)]


def test_running_the_plan_shrinks_what_it_said(plan):
    old, widths = old_offers(), []
    price = np.repeat([arm.price for arm in plan.arms], [arm.customers for arm in plan.arms])
    assert len(price) == 2_000
    for seed in range(1, 6):
        new = offers(lambda x, rng: price, rows=2_000, seed=seed)
        after = rv.evaluate(read({k: np.r_[old[k], new[k]] for k in old}), POLICIES, **PLAIN)
        assert {policy.status for policy in after.policies} == {"identified"}
        widths.append([p.value.upper - p.value.lower for p in after.policies])
    for policy, width in zip(plan.policies, np.mean(widths, axis=0), strict=True):
        assert policy.after.bounds == 0 < policy.now.bounds
        assert policy.after.interval < policy.now.interval / 2
        # The forecast allows for cliffs, which this market lacks.
        assert 0.9 * width < policy.after.interval < 1.6 * width


def test_the_cost_is_the_revenue_forgone(plan):
    usual = np.mean([revenue(price) for price in (10, 20, 30)])
    assert holds(plan.cost, sum(arm.customers * (usual - revenue(arm.price)) for arm in plan.arms))
    log = table((10, 75_000, 100_000), (20, 50_000, 100_000), (30, 25_000, 100_000))
    known = rv.design(log, 30, 1_200, rehearsals=1, **PLAIN)
    assert known.cost.estimate == pytest.approx(1_200 * (25 / 3 - 7.5), rel=0.05)
    assert "less than the logging policy" in " ".join(repr(known).split())


def test_limits_hold_and_a_price_beyond_them_stays_bounded():
    log = table((10, 750, 1_000), (30, 250, 1_000))
    found = rv.design(log, 25, 1_000, ceiling=20, rehearsals=2, **PLAIN)
    [arm], [policy] = found.arms, found.policies
    assert arm.price == 20
    assert 0 < policy.after.bounds < policy.now.bounds
    listed = rv.design(log, 25, 1_000, prices=[12, 24, 26], rehearsals=1, **PLAIN)
    assert {arm.price for arm in listed.arms} == {24, 26}


def test_a_huge_test_is_rehearsed_as_counts():
    found = rv.design(table((10, 75, 100), (30, 25, 100)), 20, 10**8, rehearsals=1, **PLAIN)
    assert found.policies[0].after.interval == pytest.approx(2 * 1.96 * 20 * 0.5e-4, rel=0.25)


def test_rising_amounts_and_a_policy_that_follows_the_price():
    log = table((10, 250, 1_000), (25, 750, 1_000), rising=True, margin="50 - price")
    found = rv.design(log, {"more": "price * 1.1", "same": "price"}, 900, rehearsals=1, **PLAIN)
    assert [arm.price for arm in found.arms] == [11, 27.5]
    more, same = found.policies
    assert more.after.interval < more.now.interval
    assert more.after.bounds == 0 < more.now.bounds
    assert same.after == same.now
    assert "more follows the logged price" in found.notes[0]


def test_a_test_that_is_too_small_to_help_says_so():
    log = table((10, 7_500, 10_000), (20, 5_000, 10_000), (30, 10, 10_000))
    found = rv.design(log, {"up": "price + 10"}, 30, rehearsals=1, **PLAIN)
    assert "not expected to narrow the interval of up" in found.notes[1]


def test_clusters_propensities_and_margins_carry_over():
    old = old_offers() | {"id": np.arange(1_500) // 3, "p": np.full(1_500, 1 / 3)}
    old["cost"] = np.full(1_500, 13.0)
    log = read(old, cluster="id", propensity="p", margin="price - cost")
    found = rv.design(log, POLICIES, 2_000, rehearsals=1, **PLAIN)
    assert found.arms[-1].share > 0.75  # A sale at 14 earns 1, and one at 26 earns 13.
    assert found.policies[1].after.bounds == 0
    assert "without propensity" in found.notes[0]


def test_a_confounded_log_is_not_pooled():
    log = table((10, 2_500, 10_000), (20, 7_500, 10_000))
    found = rv.design(log, 20, 400, rehearsals=2, **PLAIN)
    assert "test's rows alone" in found.notes[0]
    assert found.policies[0].after.bounds == 0
    assert found.policies[0].after.interval > 2 * 1.96 * 20 * 0.4 / 400**0.5


def test_intervals_are_costed_against_the_surest_policy():
    columns = {"l": [None, 10, 20], "u": [10, 20, None], "n": [200, 400, 400]}
    log = rv.read_log(columns, lower="l", upper="u", count="n")
    found = rv.design(log, {"ten": 10, "far": 100}, 500, prices=[20], rehearsals=1, **PLAIN)
    assert found.cost_against == "the policy ten"
    assert holds(found.cost, 0)  # 10 × 0.8 = 20 × 0.4.


@pytest.mark.parametrize(
    ("policy", "keywords", "message"),
    [
        (15, {"customers": 0}, "customers must be a whole number"),
        (15, {"customers": 10.5}, "customers must be a whole number"),
        (15, {"customers": 10, "rehearsals": 0}, "rehearsals must be"),
        ("price", {"customers": 10}, "nothing to test"),
        ({}, {"customers": 10}, "at least one policy"),
    ],
)
def test_a_bad_question_is_refused(policy, keywords, message):
    with pytest.raises(rv.InputError, match=message):
        rv.design(table((10, 75, 100), (30, 25, 100)), policy, **keywords, **PLAIN)
