"""An analyst's likely slips are refused or pointed out, and never answered in silence."""

import numpy as np
import pytest

import revelation as rv
from revelation.decisions.limits import Limits
from revelation.propensities.prices import price_logging
from tests.decisions.shops import PLAIN, holds, offers, read
from tests.evaluation.test_units import ROLES, visits

SHOP = offers()
BOUGHT = SHOP["bought"]
EVERY_THIRD = np.arange(len(BOUGHT)) % 3 == 0
LATER = {**SHOP, "returned": 1.0 * (BOUGHT & EVERY_THIRD)}


@pytest.mark.parametrize("keywords", [{"by": "returned"}, {"floor": "10 + 10 * returned"}])
def test_no_price_is_chosen_by_what_followed_the_sale(keywords):
    with pytest.raises(rv.InputError, match="'returned', which is known only after the sale"):
        rv.optimize(read(LATER), **keywords, **PLAIN)


def test_a_feature_that_followed_the_sale_gets_a_note():
    [note] = read(LATER, features=["x", "returned"]).notes
    assert "'returned' may be known only after the sale" in note
    assert not read({**SHOP, "member": EVERY_THIRD}, features=["x", "member"]).notes


def test_refusals_may_be_filled_in_some_rows_and_empty_in_others():
    units = np.where(BOUGHT, 1 + EVERY_THIRD, np.where(EVERY_THIRD, 0, np.nan))
    with pytest.raises(rv.InputError, match="it is 0 or empty for everybody who did not buy"):
        read({**SHOP, "units": units}, margin="price * coalesce(units, 0)")


def test_a_few_defaults_in_a_margin_get_a_note():
    defaulted = 1.0 * (BOUGHT & (np.cumsum(BOUGHT) <= 6))
    [note] = read({**SHOP, "defaulted": defaulted}, margin="price - 4000 * defaulted").notes
    assert "may be known only after the sale" in note


def test_a_reward_that_was_not_zeroed_for_refusals_is_pointed_out():
    [note] = read({**SHOP, "profit": 0 * SHOP["price"] + 7}, reward="profit").notes
    assert "did not buy have a mean 'profit' of 7" in note
    assert not read({**SHOP, "profit": 7.0 * BOUGHT}, reward="profit").notes


@pytest.mark.parametrize(
    ("roles", "advice"),
    [
        ({"reward": "price"}, "leave reward out"),
        ({"reward": "bought * price"}, "compute it as a column"),
        ({"margin": "valuation - price"}, "only in a log of intervals"),
    ],
)
def test_a_wrong_reward_says_what_to_do(roles, advice):
    with pytest.raises(rv.InputError, match=advice):
        read(SHOP, **roles)


def quotes():
    rng = np.random.default_rng(0)
    premium = rng.lognormal(6.2, 0.4, 3_000).round(2)
    loading = rng.choice([1.0, 1.05, 1.1, 1.15, 1.2], 3_000)
    bought = rng.random(3_000) < 0.92 - 2 * (loading - 1)
    return {"premium": premium, "price": (premium * loading).round(2), "bought": bought}


@pytest.fixture(scope="module")
def insurer():
    log = read(quotes(), features=[], reference="premium", margin="price - 0.8 * premium")
    return rv.fit(log, **PLAIN), log


def test_a_premium_that_was_given_no_role_is_named_with_the_headline():
    table = quotes()
    table["taxed"] = (1.2 * table["price"]).round(2)
    found = rv.optimize(read(table, features=[]), prices=[400, 900], **PLAIN)
    assert found.warnings[0].startswith("The prices move with 'premium'")
    assert found.result.document()[1] == found.warnings[0]
    assert not read(table, features="premium").notes
    assert not read({**table, "premium": table["premium"][::-1]}, features=[]).notes
    assert not read({**SHOP, "arm": SHOP["price"] / 5 - 1}).notes


@pytest.mark.parametrize("wanted", [0.8, 0.84])
def test_personalised_prices_give_up_no_more_than_the_conversion_needs(insurer, wanted):
    fit, log = insurer
    found = rv.optimize(log, fit=fit, personalised=True, min_conversion=wanted)
    assert wanted <= found.best.conversion.estimate < wanted + 0.015


@pytest.mark.parametrize("keyword", ["baseline", "floor", "ceiling"])
def test_a_multiple_without_its_reference_is_refused(insurer, keyword):
    fit, log = insurer
    with pytest.raises(rv.InputError, match=rf"The {keyword} is a flat .* write premium \* 1.1"):
        rv.optimize(log, fit=fit, **{keyword: 1.1})


def test_multiples_and_prices_are_told_apart(insurer):
    fit, log = insurer
    notes = rv.evaluate(log, {"slip": "1.1", "cheap": 20, "free": 0}, fit=fit).notes
    assert [note[:13] for note in notes if "flat price" in note] == ["Policy 'slip'"]
    with pytest.raises(rv.InputError, match=r"write premium \* 1.3"):
        rv.design(log, [1.3], 1_000, fit=fit)
    assert rv.optimize(log, fit=fit, floor=20).multiplier is not None
    assert rv.optimize(log, fit=fit, prices=[150, 200]).price == 200


def test_a_choice_for_some_rows_says_so_at_once():
    assert ", where x > 0" in rv.optimize(read(SHOP), where="x > 0", **PLAIN).document()[0]


def test_a_test_on_returning_visitors_is_costed_by_the_visitor():
    """At 60 a visitor earns 38.9 and at 40 35.3, though an offer earns 9.6 and 12."""
    plan = rv.design(rv.read_log(visits(), **ROLES), [60], 1_000, rehearsals=1, **PLAIN)
    assert holds(plan.cost, 1_000 * (35.3 - 38.9) / 2)
    assert plan.cost.upper < 0


def test_a_bid_among_continuous_market_prices_is_a_round_number():
    rng = np.random.default_rng(0)
    market, bid = rng.uniform(20, 200, 600), rng.choice([80.0, 160.0], 600)
    bids = {"low": np.minimum(market, bid), "high": np.where(market <= bid, market, np.inf)}
    log = rv.read_log(bids, lower="low", upper="high", rising=True, margin="120 - valuation")
    bids = Limits.of(log, None, None, None).candidates(log, price_logging(log), between=False)
    assert len(bids) > 10
    assert (bids == bids.round()).all()


def test_a_price_that_nobody_pays_adds_no_decimals():
    line = str(rv.evaluate(read(SHOP), [20, 200], baseline=15, **PLAIN).document()[1].rows[0][2])
    assert len(line.partition(".")[2]) <= 2


@pytest.mark.parametrize(
    ("keywords", "advice"), [({"by": "region"}, r"given=g"), ({"assume": []}, r"rv\.identify")]
)
def test_a_process_s_log_is_pointed_to_its_own_tools(keywords, advice):
    log = rv.processes.posted_price([10, 20]).simulate([0.2, 0.4, 0.4], 100)
    with pytest.raises(rv.InputError, match=advice):
        rv.evaluate(log, [20], **keywords)
