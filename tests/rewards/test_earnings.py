"""What each row really earned, and margins that know too much."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import lognorm

import revelation as rv
from benchmarks import firms
from tests.decisions.shops import PLAIN, holds, offers, read
from tests.decisions.test_flat import Halves


def log_of(firm, **roles):
    return rv.read_log(firm.columns, price="price", bought="bought", **firm.roles | roles)


@pytest.fixture(scope="module")
def lender():
    return firms.lender(0, rows=6_000)


@pytest.mark.parametrize("make", [firms.lender, firms.three_plans])
def test_the_ladder_holds_the_truth(make):
    firm = make(0, rows=6_000)
    tried = firm.arms[:, 0]
    prices = [tried[0], tried[-1], tried[1:3].mean(), 1.1 * tried[-1]]
    result = rv.evaluate(log_of(firm), prices, level=0.99, **PLAIN)
    logged = np.mean([firm.value(price) for price in tried])
    assert [p.status for p in result.policies] == ["identified"] * 2 + ["bounded"] * 2
    for policy, truth in zip(result.policies, map(firm.value, prices), strict=True):
        assert all(holds(f, truth) for f in (policy.value, policy.bounds, policy.revealed_bounds))
        assert holds(policy.lift, truth - logged)
    reward, price = firm.columns[firm.roles["reward"]], firm.columns["price"]
    for policy, at in zip(result.policies[:2], prices, strict=False):
        own = reward[price == at]
        assert policy.estimators["snips"].estimate == pytest.approx(own.mean())
        assert (
            policy.value.upper - policy.value.lower < 1.2 * 2 * 2.58 * own.std() / len(own) ** 0.5
        )
    assert result.logging_value.estimate == pytest.approx(reward.mean())
    assert "Between two tried prices" in result.assumptions[1]


def test_rows_at_one_price_cancel_in_a_lift(lender):
    policies = {"up": 10, "some": "if(score > 1, 10, 9)"}
    result = rv.evaluate(log_of(lender), policies, baseline=9, level=0.99, **PLAIN)
    up, some = result.policies
    truth = lender.value(np.where(lender.columns["score"] > 1, 10, 9)) - lender.value(9)
    assert holds(some.lift, truth) & holds(some.lift_bounds, truth)
    assert holds(up.lift, lender.value(10) - lender.value(9))
    widths = [p.lift_bounds.high - p.lift_bounds.low for p in (some, up)]
    assert widths[0] < 0.4 * widths[1]
    assert holds(up.conversion, lender.columns["bought"][lender.columns["price"] == 10].mean())


def test_revenue_as_a_reward_is_revenue_as_a_margin():
    columns = offers(rows=1_500)
    columns["paid"] = np.where(columns["bought"], columns["price"], np.nan)
    policies = {"tried": 15, "between": 16, "follows": "least(price + 5, 30)", "same": "price"}
    earned = rv.evaluate(read(columns, reward="paid"), policies, **PLAIN)
    margin = rv.evaluate(read(columns), policies, **PLAIN)
    for ours, theirs in zip(earned.policies, margin.policies, strict=True):
        assert ours.status == theirs.status
        # Between tried prices the amount may bend, so only there is the interval wider.
        alike = slice(1 if ours.name == "between" else 3)
        assert astuple(ours.value)[alike] == pytest.approx(astuple(theirs.value)[alike], rel=0.02)
    assert earned["between"].value.upper > margin["between"].value.upper
    # A sale at 16 may bring anything from 15 to 20.
    ours, theirs = earned["between"].bounds, margin["between"].bounds
    expected = theirs.low * 15 / 16, theirs.high * 20 / 16
    assert (ours.low, ours.high) == pytest.approx(expected, rel=0.01)


def test_intervals_cover_when_a_few_sales_bring_most():
    rng, covered = np.random.default_rng(0), []
    for _ in range(40):
        price = rng.choice([10.0, 20.0], 800)
        bought = rng.random(800) < 4 / price
        spent = bought * price * rng.lognormal(-0.5, 1, 800)
        columns = {"price": price, "bought": bought, "spent": spent}
        log = rv.read_log(columns, price="price", bought="bought", reward="spent", randomised=True)
        covered += [holds(p.value, 4) for p in rv.evaluate(log, [10, 20], **PLAIN).policies]
    assert np.mean(covered) >= 0.88


def test_counts_clusters_cents_and_parts_change_nothing():
    frame = pd.DataFrame(firms.three_plans(1, rows=2_000).columns)
    roles = {"price": "price", "bought": "bought", "reward": "revenue", "features": "company"}
    whole = rv.read_log(frame, **roles)
    halves = [whole.parts.whole.take(np.arange(at, 2_000, 2)) for at in (0, 1)]
    logs = [
        rv.read_log(frame.value_counts().reset_index(), count="count", **roles),
        rv.read_log(frame.loc[frame.index.repeat(4)].reset_index(), cluster="index", **roles),
        replace(whole, parts=Halves(halves), _kept={}),
    ]
    expected = np.array(astuple(rv.evaluate(whole, 24, **PLAIN).policies[0].value))
    for log in logs:
        found = rv.evaluate(log, 24, **PLAIN).policies[0].value
        assert astuple(found) == pytest.approx(expected, rel=0.01)
    cents = rv.read_log(frame.assign(revenue=100 * frame["revenue"]), **roles)
    found = rv.evaluate(cents, 24, **PLAIN).policies[0].value
    assert astuple(found) == pytest.approx(100 * expected, rel=0.001)


@pytest.mark.parametrize(
    ("margin", "said"),
    [
        ("100*(price-3) - 4000*defaulted", "'defaulted'.* is 0 for everybody who did not buy"),
        ("price * filled", "'filled'.* is 1 for"),
        ("price * coalesce(blank, 1)", "'blank'.* is empty for"),
        ("price * units", "'units'.* is 0 for"),
        ("price * bought", "'bought'"),
    ],
)
def test_a_margin_known_only_after_the_sale_is_refused(lender, margin, said):
    bought, units = lender.columns["bought"], 1 + np.arange(6_000) % 3
    more = {"filled": np.where(bought, units, 1), "blank": np.where(bought, units, np.nan)}
    firm = replace(lender, columns=lender.columns | more | {"units": units * bought})
    with pytest.raises(rv.InputError, match=f"{said}.* as reward in place of margin"):
        log_of(firm, reward=None, margin=margin)


def test_a_rare_cost_that_happened_to_fall_on_buyers_is_no_hindsight(lender):
    fee = np.zeros(6_000)
    fee[np.flatnonzero(lender.columns["bought"])[:3]] = 5
    log_of(
        replace(lender, columns=lender.columns | {"fee": fee}), reward=None, margin="price - fee"
    )


@pytest.mark.parametrize(
    ("earned", "keywords", "message"),
    [
        ([5, None, 0], {}, "row 2: an empty cell is not a finite number"),
        ([0, 0, 3], {}, "No sale has"),
        ([5, 5, 0], {"margin": "price"}, "margin or reward, not both"),
        ([5, 5, 0], {"features": "r"}, "already has a role"),
    ],
)
def test_a_bad_reward_is_refused(earned, keywords, message):
    columns = {"price": [1, 2, 3], "bought": [1, 1, 0], "r": earned}
    with pytest.raises(rv.InputError, match=message):
        rv.read_log(columns, price="price", bought="bought", reward="r", **keywords)


MARKET = lognorm(0.5, scale=70)


def auctions(rows=3_000):
    """A win shows the market price, and a loss only that it was above the bid."""
    rng = np.random.default_rng(0)
    market, bid = MARKET.rvs(rows, random_state=rng), rng.choice([60.0, 100.0, 140.0], rows)
    won = market <= bid
    columns = {"lower": np.where(won, market, bid), "upper": np.where(won, market, np.inf)}
    return rv.read_log(columns, lower="lower", upper="upper", rising=True, margin="120 - valuation")


def surplus(bid):
    return MARKET.expect(lambda market: 120 - market, ub=bid)


def test_second_price_auctions_give_the_bidders_true_surplus():
    bids = [50, 90, 130, 200]
    result = rv.evaluate(auctions(), bids, baseline=70, level=0.99, inference="laplace")
    assert [p.status for p in result.policies] == ["identified"] * 3 + ["bounded"]
    for policy in result.policies:
        truth = surplus(float(policy.name))
        assert holds(policy.value, truth) & holds(policy.bounds, truth)
        assert holds(policy.lift, truth - surplus(70))
        assert policy.value.upper - policy.value.lower < 6 or policy.status == "bounded"


def test_a_surplus_within_coarse_intervals_is_bounded_by_their_ends():
    columns = {"l": [0, 10, 20], "u": [10, 20, 40], "n": [2_000, 5_000, 3_000]}
    log = rv.read_log(columns, lower="l", upper="u", count="n", margin="valuation - price")
    [policy] = rv.evaluate(log, 10, **PLAIN).policies
    assert policy.status == "bounded"
    assert (policy.bounds.low, policy.bounds.high) == pytest.approx((3, 14), rel=0.01)
    assert 3 < policy.value.lower < policy.value.upper < 14


@pytest.mark.parametrize(
    ("top", "margin", "message"),
    [(None, "valuation - price", "greatest valuation possible"), (40, "valuation ^ 2", "linear")],
)
def test_a_valuation_that_cannot_be_averaged_is_refused(top, margin, message):
    columns = {"l": [0, 10, 20], "u": [10, 20, top]}
    with pytest.raises(rv.InputError, match=message):
        rv.evaluate(rv.read_log(columns, lower="l", upper="u", margin=margin), 10)
