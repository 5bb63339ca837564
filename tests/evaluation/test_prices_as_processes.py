"""A price log has its finite process, and a log of a pricing process is a price log."""

from collections import Counter

import numpy as np
import pytest

import revelation as rv
from revelation.proofs import unbiasedness

PRICES = [10, 20, 30]
#: Valuations under 10, and of 10, 20 and 30.
POPULATION = [0.2, 0.3, 0.4, 0.1]


def offers(price, columns=None, **roles):
    valuation = np.random.default_rng(0).choice([0, *PRICES], len(price), p=POPULATION)
    rows = {"price": price, "bought": valuation >= price, **(columns or {})}
    return rv.read_log(rows, price="price", bought="bought", **roles)


def drawn(prices, rows=2_000):
    return np.random.default_rng(1).choice(prices, rows)


def table(process):
    return [[float(vector[action]) for action in process.actions] for vector in process.rewards]


def law(process):
    """Each record's probabilities under the reward vectors, whatever the records' order."""
    lines = np.array(process.matrix(), float).round(9).tolist()
    return {
        (float(record.action), tuple((float(a), float(r)) for a, r in record.rewards.items())): line
        for record, line in zip(process.records, lines, strict=True)
    }


@pytest.mark.parametrize("logging", [None, {30: 0.25, 10: 0.5, 20: 0.25}], ids=["found", "stated"])
def test_logged_prices_are_identified_and_proved(logging):
    process = offers(np.resize([30, 10, 20, 10], 2_000), logging=logging).process
    assert isinstance(process, rv.Process)
    assert list(process.actions) == PRICES
    assert table(process) == [[0, 0, 0], [10, 0, 0], [10, 20, 0], [10, 20, 30]]
    assert law(process) == law(rv.processes.posted_price(PRICES, {10: 0.5, 20: 0.25, 30: 0.25}))
    for price, value in zip(PRICES, [8, 10, 3], strict=True):
        answer = rv.identify(process, price, POPULATION)
        assert answer.identified
        assert float(answer.estimator.mean(POPULATION)) == pytest.approx(value)
        assert unbiasedness(process, price).check()


def test_a_listed_price_that_is_never_offered_is_not_identified():
    process = offers(drawn([10, 30]), logging={10: 0.5, 20: 0, 30: 0.5}).process
    assert list(process.actions) == PRICES
    answer = rv.identify(process, 20, POPULATION)
    assert not answer.identified
    assert [float(end) for end in answer.bounds] == pytest.approx([2, 16])
    assert rv.identify(process, 30).identified


def test_under_a_fixed_rule_no_flat_price_is_identified():
    member = drawn([False, True])
    process = offers(np.where(member, 30, 10), {"member": member}, features="member").process
    assert not rv.identify(process, 10).identified
    assert not rv.identify(process, 30).identified


@pytest.mark.parametrize("stated", [False, True], ids=["found", "stated"])
def test_only_a_price_that_every_segment_could_get_is_identified(stated):
    member = np.arange(2_000) % 2 == 1
    columns = {"member": member, "p10": 0.5 * ~member, "p30": 0.5 * member}
    logging = {10: "p10", 20: 0.5, 30: "p30"} if stated else None
    price = drawn([10, 20]) + 10 * member
    process = offers(price, columns, features="member", logging=logging).process
    assert [rv.identify(process, price).identified for price in PRICES] == [False, True, False]
    assert unbiasedness(process, 20).check()


def test_the_margin_gives_the_rewards():
    process = offers(drawn(PRICES), margin="price - 3").process
    assert table(process) == [[0, 0, 0], [7, 0, 0], [7, 17, 0], [7, 17, 27]]
    assert table(process) == table(rv.processes.posted_price(PRICES, cost=3))
    assert float(rv.identify(process, 20).estimator.mean(POPULATION)) == pytest.approx(8.5)


def test_continuous_prices_have_no_finite_process():
    log = offers(np.random.default_rng(1).uniform(10, 30, 2_000))
    with pytest.raises(rv.InputError):
        _ = log.process


def test_intervals_have_no_finite_process():
    rows = {"lower": [-np.inf, 10, 20, 30] * 50, "upper": [10, 20, 30, np.inf] * 50}
    log = rv.read_log(rows, lower="lower", upper="upper")
    with pytest.raises(rv.InputError):
        _ = log.process


ROWS, COST = 20_000, 4
SHARES = {"new": 0.25, "loyal": 0.75}
POPULATIONS = {"new": [0.1, 0.6, 0.2, 0.1], "loyal": [0.1, 0.1, 0.1, 0.7]}
DEMANDS = {"new": np.array([0.9, 0.3, 0.1]), "loyal": np.array([0.9, 0.8, 0.7])}


class Shop:
    """A simulated log, and the truth about it."""

    def __init__(self, rule, segmented):
        declare = getattr(rv.processes, rule)
        self.process = declare(PRICES, cost=COST, contexts=SHARES if segmented else None)
        self.log = self.process.simulate(POPULATIONS if segmented else POPULATION, ROWS, seed=0)
        mixed = sum(share * DEMANDS[context] for context, share in SHARES.items())
        self.demand = mixed if segmented else np.array([0.8, 0.5, 0.1])
        self.values = dict(zip(PRICES, (np.array(PRICES) - COST) * self.demand, strict=True))


@pytest.fixture(
    scope="module",
    params=[(r, s) for r in ("posted_price", "double_bounded") for s in (False, True)],
    ids=lambda case: case[0] + " with contexts" * case[1],
)
def shop(request):
    return Shop(*request.param)


def assert_near(found, truth, scale=1.0):
    """Within four standard errors of a rate that a third of the rows show."""
    assert found == pytest.approx(truth, abs=scale * 4 * 0.5 / (ROWS / 3) ** 0.5)


def test_a_simulated_log_is_fitted_and_evaluated(shop):
    policies = {str(price): price for price in PRICES}
    by_family = rv.evaluate(shop.log, policies, family="plain")
    by_fit = rv.evaluate(shop.log, policies, fit=rv.fit(shop.log, family="plain"))
    for price, truth in shop.values.items():
        found = by_family[str(price)]
        assert found.status == "identified"
        assert_near(found.value.estimate, truth, price - COST)
        assert_near(found.bounds.low, truth, price - COST)
        assert by_fit[str(price)].value.estimate == pytest.approx(found.value.estimate)


def test_a_simulated_log_has_a_demand_curve(shop):
    curve = rv.demand_curve(shop.log, family="plain")
    assert list(curve.prices) == PRICES
    assert all(curve.identified)
    assert_near([point.estimate for point in curve.posterior], shop.demand)
    assert_near(curve.npmle, shop.demand)


def test_a_simulated_log_has_a_best_price(shop):
    found, best = rv.optimize(shop.log, family="plain"), max(shop.values, key=shop.values.get)
    assert found.price == best
    assert_near(found.best.value.estimate, shop.values[best], best - COST)


def test_a_simulated_log_plans_a_test(shop):
    plan = rv.design(shop.log, {"between": 25}, customers=2_000, rehearsals=1, family="plain")
    planned = plan.to_dict()
    assert [(arm["price"], arm["customers"]) for arm in planned["arms"]] == [(25, 2_000)]
    [policy] = planned["policies"]
    gap = (25 - COST) * (shop.demand[1] - shop.demand[2])
    assert_near(policy["now"]["bounds"], gap, 2 * (25 - COST))
    assert policy["after"]["bounds"] < policy["now"]["bounds"] / 10


def test_a_simulated_log_still_takes_a_prior_and_random_policies(shop):
    coin = {"coin": {10: 0.5, 20: 0.5}}
    truth = (shop.values[10] + shop.values[20]) / 2
    for options in ({}, {"prior": 0.5}):
        found = rv.evaluate(shop.log, coin, **options)["coin"]
        assert_near(found.value.estimate, truth, 20 - COST)
        assert found.true_value == pytest.approx(truth)
    # A prior worth far more than the log puts a quarter of the customers at each valuation.
    stubborn = rv.evaluate(shop.log, {"thirty": 30}, prior=1e8)["thirty"]
    assert stubborn.value.estimate == pytest.approx((30 - COST) / 4, rel=0.01)


def test_a_simulated_log_still_holds_its_records(shop):
    records = list(shop.log)
    assert len(records) == len(shop.log) == ROWS
    assert set(records) <= set(shop.process.records)
    estimator = rv.identify(shop.process, 20).estimator
    mean = sum(float(estimator[record]) * n for record, n in Counter(records).items()) / ROWS
    assert float(estimator.apply(shop.log)) == pytest.approx(mean)
    assert_near(mean, shop.values[20], 2 * (20 - COST))


def test_the_context_of_a_simulated_log_is_a_feature():
    """Loyal customers mostly get the highest price, so pooled rates overstate its demand."""
    logging = {"new": [0.6, 0.3, 0.1], "loyal": [0.1, 0.3, 0.6]}
    process = rv.processes.posted_price(PRICES, logging, cost=COST, contexts=SHARES)
    log = process.simulate(POPULATIONS, ROWS, seed=0)
    found = rv.evaluate(log, {"thirty": 30}, family="plain")["thirty"]
    assert_near(found.value.estimate, (30 - COST) * (0.25 * 0.1 + 0.75 * 0.7), 30 - COST)


def test_the_process_has_the_recorded_propensities():
    table = {"price": [10, 10, 20, 20], "bought": [1, 0] * 2, "n": [150, 61, 300, 489]}
    roles = {"price": "price", "bought": "bought", "count": "n", "propensity": "p"}
    process = rv.read_log(table | {"p": [0.2, 0.2, 0.8, 0.8]}, **roles).process
    assert [float(p) for p in process.channels[None].logging.values()] == [0.2, 0.8]


def test_propensities_that_hide_a_segment_give_no_process():
    """Half of the customers got 10 or 20, and the others 20 or 30."""
    table = {"price": [10, 20, 30] * 2, "bought": [1] * 3 + [0] * 3, "p": [0.5] * 6}
    table["n"] = [900, 1_700, 300, 100, 300, 700]
    log = rv.read_log(table, price="price", bought="bought", count="n", propensity="p")
    with pytest.raises(rv.InputError, match="could not get some prices"):
        rv.identify(log.process, 30)
