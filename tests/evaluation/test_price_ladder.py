"""Each rung of the ladder, on logs whose population is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

import revelation as rv

#: Valuations, with their shares. V(10) = 8, V(20) = 10 and V(30) = 3.
POPULATION = {0: 0.2, 10: 0.3, 20: 0.4, 30: 0.1}


def exact(logging, customers=10**7, **keywords):
    """A count table with no sampling error in it."""
    rows = [
        (price, valuation >= price, round(customers * chance * share))
        for price, chance in logging.items()
        for valuation, share in POPULATION.items()
    ]
    frame = pd.DataFrame(rows, columns=["price", "bought", "n"])
    return rv.read_log(frame, price="price", bought="bought", count="n", **keywords)


def test_an_unlogged_price_keeps_its_sharp_bounds_at_any_size():
    policy = rv.evaluate(exact({10: 0.5, 30: 0.5}), 20).policies[0]
    assert (policy.bounds.low, policy.bounds.high) == approx((2, 16), abs=1e-3)
    assert (policy.revealed_bounds.low, policy.revealed_bounds.high) == approx((1, 18))
    assert policy.value.upper - policy.value.lower > (16 - 2) / 2
    assert "between 10 and 30" in policy.reason
    # Given the true valuations, the 𝒮′ estimator would converge to the lower bound, 2.
    weighted = policy.estimators["revelation_weighted"]
    assert 4 < weighted.estimate < 14
    assert weighted.lower < 10 < weighted.upper


def test_the_revelation_weighted_estimator_is_right_at_logged_prices():
    result = rv.evaluate(exact({10: 0.5, 20: 0.3, 30: 0.2}), [10, 20, 30])
    found = [policy.estimators["revelation_weighted"].estimate for policy in result.policies]
    assert found == approx([8, 10, 3], abs=0.01)
    assert [policy.lift.estimate for policy in result.policies] == approx(
        [0.4, 2.4, -4.6], abs=0.01
    )


def test_inclusion_probabilities_follow_what_each_row_revealed():
    logging = {10: 0.5, 20: 0.3, 30: 0.2}
    found = rv.evaluate(exact(logging), 20).inclusion_probability("20")

    def reveals(v):
        return sum(p for b, p in logging.items() if 20 <= b <= v or v < b <= 20)

    for row, (price, valuation) in enumerate((b, v) for b in logging for v in POPULATION):
        alike = [v for v in POPULATION if (v >= price) == (valuation >= price)]
        chances = [reveals(v) for v in alike]
        mean = np.average(chances, weights=[POPULATION[v] for v in alike])
        assert found.loc[row].tolist() == approx([mean, min(chances), max(chances)], abs=2e-3)


def test_a_negative_margin_swaps_the_ends():
    policy = rv.evaluate(exact({10: 0.5, 30: 0.5}, margin="price - 25"), 20).policies[0]
    assert (policy.bounds.low, policy.bounds.high) == approx((-4, -0.5), abs=1e-3)
    assert (policy.revealed_bounds.low, policy.revealed_bounds.high) == approx((-4.5, -0.25))


def test_bids_win_more_as_they_rise():
    rng = np.random.default_rng(0)
    market, bid = rng.uniform(0, 50, 5_000), rng.choice([10.0, 20.0, 40.0], 5_000)
    log = rv.read_log(
        {"bid": bid, "won": bid >= market},
        price="bid",
        bought="won",
        rising=True,
        margin="60 - bid",
    )
    result = rv.evaluate(log, [20, 30, 45], level=0.999)
    assert result["20"].value.lower < 40 * 0.4 < result["20"].value.upper
    assert (result["30"].bounds.low, result["30"].bounds.high) == approx((12, 24), abs=1)
    assert "between 20 and 40" in result["30"].reason
    assert result["45"].bounds.high == approx(15)
    assert "above every price" in result["45"].reason


def test_follow_up_offers_narrow_the_interval():
    rng = np.random.default_rng(1)
    x = rng.normal(size=2_000)
    valuation, first = 30 + 6 * x + rng.logistic(0, 6, 2_000), rng.choice([20.0, 30, 40], 2_000)
    bids = np.array([first, first + np.where(valuation >= first, 10, -10)])
    columns = {
        "x": x,
        "lower": np.where(valuation >= bids, bids, -np.inf).max(axis=0),
        "upper": np.where(valuation < bids, bids, np.inf).min(axis=0),
        "price": first,
        "bought": valuation >= first,
    }
    both, one = (
        rv.evaluate(rv.read_log(columns, features="x", **roles), 30, family="plain", level=0.999)[
            "30"
        ]
        for roles in ({"lower": "lower", "upper": "upper"}, {"price": "price", "bought": "bought"})
    )
    assert (both.status, both.lift, both.estimators) == ("identified", None, None)
    assert both.value.lower < 15 < both.value.upper
    assert both.bounds.lower < 15 < both.bounds.upper
    assert both.bounds.upper - both.bounds.lower < one.bounds.upper - one.bounds.lower


def test_exactly_seen_valuations_identify_every_price():
    valuation = np.random.default_rng(2).gamma(5, 6, 800)
    log = rv.read_log({"lower": valuation, "upper": valuation}, lower="lower", upper="upper")
    policy = rv.evaluate(log, 27.3).policies[0]
    assert policy.status == "identified"
    assert policy.bounds.low == policy.bounds.high == approx(np.mean(27.3 * (valuation >= 27.3)))
    assert policy.value.estimate == approx(policy.bounds.low, abs=0.1)


def test_a_policy_is_the_same_however_it_is_written():
    rng = np.random.default_rng(3)
    x, price = rng.normal(size=500), rng.choice([10.0, 20.0], 500)
    rule = np.where(x > 0, 20.0, 10.0)
    columns = {
        "x": x,
        "price": price,
        "bought": rng.uniform(0, 30, 500) + 4 * x > price,
        "rule": rule,
    }
    log = rv.read_log(columns, price="price", bought="bought", features="x")
    written = ["rule", "if(x > 0, 20, 10)", rule, lambda frame: 10 + 10 * (frame["x"] > 0)]
    first, *others = rv.evaluate(log, written, family="plain").to_dict()["policies"]
    for other in others:
        for key in ("value", "lift", "bounds"):
            assert other[key] == approx(first[key])


def test_empty_cells_are_a_kind_of_customer():
    rng = np.random.default_rng(4)
    hidden, price = rng.random(3_000) < 0.3, rng.choice([10.0, 20.0], 3_000)
    frame = pd.DataFrame({"price": price, "bought": rng.random(3_000) < np.where(hidden, 0.9, 0.2)})
    frame["income"] = np.where(hidden, np.nan, rng.normal(size=3_000))
    frame["region"] = rng.choice(["north", "south", None], 3_000)
    log = rv.read_log(frame, price="price", bought="bought", features=["income", "region"])
    result = rv.evaluate(log, {"split": "if(income is null, 20, 10)"}, family="plain", level=0.999)
    assert result.rows == 3_000
    assert result["split"].value.lower < 0.3 * 18 + 0.7 * 2 < result["split"].value.upper


OFFERS = st.lists(
    st.tuples(st.sampled_from([10.0, 15.0, 20.0, 40.0]), st.booleans(), st.integers(1, 30)),
    min_size=1,
    max_size=10,
)


@settings(max_examples=25)
@given(
    OFFERS,
    st.sampled_from([5.0, 10.0, 17.0, 40.0, 60.0]),
    st.sampled_from([0.01, 10.0, 1e4]),  # Other factors change which prices are round.
    st.randoms(),
)
def test_order_units_and_counts_change_nothing(offers, target, unit, random):
    def answer(rows, unit, **keywords):
        frame = pd.DataFrame(rows, columns=["price", "bought", "n"])
        log = rv.read_log(
            frame.assign(price=frame.price * unit), price="price", bought="bought", **keywords
        )
        found = rv.evaluate(log, target * unit, inference="laplace").to_dict()["policies"][0]
        return {
            key: np.array([*found[key].values()]) / unit
            for key in ("value", "bounds", "revealed_bounds")
        }

    rows = [row for row in offers for _ in range(row[2])]
    random.shuffle(rows)
    counted, listed = answer(offers, 1.0, count="n"), answer(rows, unit)
    for key, figures in counted.items():
        assert listed[key] == approx(figures, abs=1e-4 * target)
        assert -1e-9 <= figures.min() < figures.max() <= target * (1 + 1e-9)
    low, high, lower, upper = counted["bounds"]
    assert lower <= low <= high <= upper


@pytest.mark.parametrize("option", [{"level": 95}, {"seed": -1}, {"family": "x"}, {"familly": 1}])
def test_a_bad_option_is_refused(option):
    with pytest.raises(rv.InputError, match=next(iter(option))):
        rv.evaluate(exact({10: 1.0}), 10, **option)


def test_exact_valuations_in_one_channel_identify_nothing_in_another():
    rng = np.random.default_rng(5)
    auction, valuation = rng.random(2_000) < 0.3, rng.uniform(5, 60, 2_000)
    offer = rng.choice([20.0, 40.0], 2_000)
    columns = {
        "lower": np.select([auction, valuation >= offer], [valuation, offer], -np.inf),
        "upper": np.select([auction, valuation < offer], [valuation, offer], np.inf),
        "auction": auction,
    }
    log = rv.read_log(columns, lower="lower", upper="upper", features="auction")
    policy = rv.evaluate(log, 28, family="plain").policies[0]
    assert policy.unsupported_share == approx(1 - auction.mean())


@pytest.mark.parametrize(("logging", "target"), [({20: 0.999, 99_999: 0.001}, 25), ({0: 1.0}, 5)])
def test_a_gap_stays_uncertain_however_wide(logging, target):
    policy = rv.evaluate(exact(logging), target).policies[0]
    assert policy.value.upper - policy.value.lower > 0.6 * (policy.bounds.high - policy.bounds.low)


def test_a_few_stores_give_intervals_that_cover():
    rng, price, covered = np.random.default_rng(6), np.resize([30.0, 40.0], 8), []
    for _ in range(40):
        sales = rng.binomial(500, 1 / (1 + np.exp((price - 40) / 6 + rng.normal(0, 0.5, 8))))
        columns = {"price": np.tile(price, 2), "bought": np.repeat([1, 0], 8)}
        columns |= {"n": np.r_[sales, 500 - sales], "store": np.tile(np.arange(8), 2)}
        log = rv.read_log(columns, price="price", bought="bought", count="n", cluster="store")
        value = rv.evaluate(log, 40).policies[0].value
        covered.append(value.lower < 20 < value.upper)
    assert np.mean(covered) >= 0.9
