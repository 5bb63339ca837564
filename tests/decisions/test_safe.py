"""Whether to change, constraints, relative prices, and rewards in decisions."""

import json

import numpy as np
import pytest

import revelation as rv
from benchmarks import firms
from revelation.cli.app import main
from tests.decisions.shops import PLAIN, PRICES, demand, everybody, holds, offers, read
from tests.evaluation.test_price_cases import table
from tests.rewards.test_earnings import auctions, log_of, surplus

QUARTERS = (10, 7_500, 10_000), (20, 5_000, 10_000), (30, 2_500, 10_000)


def best(log, **keywords):
    return rv.optimize(log, **PLAIN, **keywords)


def reopened(found, folder):
    rv.save(found, folder / "found.nc")
    saved = rv.load(folder / "found.nc")
    assert saved.result.log is None
    assert json.loads(json.dumps(saved.to_dict())) == json.loads(json.dumps(found.to_dict()))
    assert repr(saved) == repr(found)
    return saved


@pytest.mark.parametrize(
    ("sales", "keywords", "price", "change", "opening"),
    [
        (200, {}, 59, True, "Switch to 59: it earns more than 49 with a probability of"),
        (178, {}, 59, False, "Keep today's price, 49: the best candidate, 59, earns more with"),
        (178, {"confidence": 0.2}, 59, True, "Switch to 59"),
        (120, {}, 49, False, "Keep today's price, 49: no allowed price is expected"),
        (120, {"floor": 55}, 59, True, "Switch to 59: 49 goes under the floor"),
    ],
)
def test_a_change_needs_evidence_or_a_broken_constraint(sales, keywords, price, change, opening):
    log = table((49, 200, 4_000), (59, sales, 4_000))
    found = rv.optimize(log, baseline=49, inference="laplace", **keywords)
    assert (found.price, found.change) == (price, change)
    assert found.document()[0].startswith(opening)
    assert found.policy({"who": ["a", "b"]}).tolist() == [price] * 2


@pytest.mark.parametrize("stated", [{}, {"logging": {10: 0.499, 20: 0.499, 60: 0.002}}])
def test_a_few_lucky_rows_do_not_win(stated):
    found = best(table((10, 3_000, 5_000), (20, 2_000, 5_000), (60, 6, 12), **stated))
    assert found.price == 20
    assert found.candidates[-1].value.estimate > found.candidates[1].value.estimate


def test_one_huge_order_does_not_win():
    price, bought = np.repeat([10.0, 20.0], 400), np.r_[np.arange(400) < 200, np.arange(400) < 80]
    spent = price * bought
    spent[400] = 1_500
    columns = {"price": price, "bought": bought, "spent": spent}
    assert spent[400:].mean() > 1.5 * spent[:400].mean()
    assert best(rv.read_log(columns, price="price", bought="bought", reward="spent")).price == 10


def test_a_least_conversion_and_the_frontier():
    found = best(table(*QUARTERS), baseline=20, min_conversion=0.6)
    assert (found.price, found.change, found.broken) == (10, True, ("min_conversion",))
    points = [(p.price, p.reward.estimate, p.conversion.estimate) for p in found.frontier]
    expected = [(10, 7.5, 0.75), (20, 10, 0.5), (30, 7.5, 0.25)]
    assert np.array(points) == pytest.approx(np.array(expected), rel=0.02)
    assert [point.efficient for point in found.frontier] == [True, True, False]
    assert found.table["conversion"].tolist() == [point[2] for point in points]


def test_personalised_prices_meet_a_conversion_at_the_least_cost(tmp_path):
    found = best(read(offers()), personalised=True, min_conversion=0.75)
    x = everybody()
    price, sales = reopened(found, tmp_path).policy({"x": x}), demand(PRICES[:, None], x)
    assert found.best.conversion.estimate == pytest.approx(0.755, abs=0.005)
    reached = demand(price, x).mean()
    assert holds(found.best.conversion, reached)
    ideal = [
        ((PRICES[:, None] + bonus) * sales).argmax(axis=0) for bonus in np.linspace(0, 20, 200)
    ]
    rival = next(PRICES[at] for at in ideal if demand(PRICES[at], x).mean() >= reached)
    assert np.mean(price * demand(price, x)) > 0.99 * np.mean(rival * demand(rival, x))


@pytest.mark.parametrize("keywords", [{}, {"personalised": True}, {"prices": [10, 15, 25, 30]}])
def test_each_customers_own_floor_and_ceiling_hold(keywords):
    log = read(offers(rows=800, cost=np.arange(800) % 2 * 19.0))
    found = best(log, floor="cost * 1.1", ceiling="14 + cost", **keywords)
    low, high = found.policy({"x": [3.0, -3.0], "cost": [0, 19]})
    assert (low, high) == pytest.approx((10 if "prices" in keywords else 14, 25))
    assert (found.broken, found.change) == (("floor", "ceiling"), True)
    with pytest.raises(rv.InputError, match="above the ceiling, 214 in row 2"):
        found.policy({"x": [0.0, 0.0], "cost": [0, 200]})


@pytest.fixture(scope="module")
def insurer():
    firm = firms.insurer(0, rows=5_000)
    return firm, log_of(firm, reference=None, features=["tenure", "premium"])


def test_an_insurer_gets_a_loading_and_never_a_flat_premium(insurer, tmp_path):
    firm, log = insurer
    found = best(log, baseline="premium")
    assert (found.price, found.reference, found.change) == (None, "premium", True)
    assert [candidate.multiplier for candidate in found.candidates] == [1, 1.05, 1.1, 1.15, 1.2]
    price = reopened(found, tmp_path).policy({"premium": firm.today})
    assert price == pytest.approx(found.multiplier * firm.today, abs=0.0051)
    assert firm.value(price) > 0.99 * firm.value(firm.ideal)
    assert found.best.status == "identified"
    assert holds(found.best.lift, firm.value(price) - firm.value(firm.today))
    assert best(log, prices=[1, 1.05]).multiplier == 1.05
    assert best(log, floor="premium * 1.2").multiplier == 1.2


def test_a_loading_that_varies_continuously():
    rng = np.random.default_rng(0)
    premium, loading = rng.lognormal(6.2, 0.5, 5_000), rng.uniform(1, 1.2, 5_000)

    def renews(at):
        return 0.9 / (1 + np.exp((at - 1.17) / 0.025))

    columns = {
        "x": premium,
        "price": premium * loading,
        "bought": rng.random(5_000) < renews(loading),
    }
    multiples = np.linspace(1.01, 1.19, 10)
    found = rv.optimize(read(columns), prices=multiples, inference="laplace", family="bending")
    grid = np.linspace(1, 1.2, 41)
    assert found.multiplier * renews(found.multiplier) > 0.98 * (grid * renews(grid)).max()


def test_an_insurers_test_is_of_loadings_at_about_its_true_cost(insurer):
    firm, log = insurer
    plan = rv.design(log, ["premium * 1.02", "premium * 1.18"], 3_000, rehearsals=1, **PLAIN)
    assert [(arm.price, arm.multiplier) for arm in plan.arms] == [(None, 1.02), (None, 1.18)]
    usual = np.mean([firm.value(arm) for arm in firm.arms])
    cost = sum(a.customers * (usual - firm.value(a.multiplier * firm.today)) for a in plan.arms)
    assert holds(plan.cost, cost)
    assert plan.cost.estimate == pytest.approx(cost, abs=0.01 * 3_000 * usual)
    assert [policy.after.bounds for policy in plan.policies] == [0, 0]


def test_no_arm_is_too_small_to_run():
    plan = rv.design(table(*QUARTERS), list(range(11, 30)), 150, rehearsals=1, **PLAIN)
    sizes = [arm.customers for arm in plan.arms]
    assert (sum(sizes), min(sizes) >= 20, len(sizes) > 2) == (150, True, True)


def test_three_plans_get_the_price_that_is_best_for_the_total():
    firm = firms.three_plans(0)
    found, plus = best(log_of(firm)), best(log_of(firm, reward=None))
    assert firm.value(found.price) > 0.99 * firm.value(firm.ideal) > firm.value(plus.price)
    assert holds(found.best.value, firm.value(found.price))


def test_a_lender_counts_its_defaults(tmp_path):
    firm = firms.lender(0)
    log = log_of(firm)
    found, personal = best(log), best(log, personalised=True)
    assert firm.value(found.price) > 0.95 * firm.value(firm.ideal)
    price = reopened(personal, tmp_path).policy(firm.columns)
    assert price.tolist() == personal.policy(firm.columns).tolist()
    assert firm.value(price) > 0.95 * firm.value(firm.ideal)
    assert holds(personal.best.value, firm.value(price))
    [forecast] = rv.design(log, 11, 4_000, rehearsals=1, **PLAIN).policies
    assert forecast.after.bounds == 0 < forecast.now.bounds


def test_a_second_price_bidder_bids_its_value():
    found = best(auctions(), prices=[60, 90, 120, 140], baseline=60)
    assert (found.price, found.change) == (120, True)
    assert holds(found.best.lift, surplus(120) - surplus(60))


def test_returning_visitors_are_priced_by_the_visitor():
    """Per visit 40 earns 12 and 60 earns 9.6. Per visitor they earn 35.3 and 38.9."""
    rng = np.random.default_rng(0)
    price = rng.choice([40.0, 60.0], 4_000)
    wait = rng.geometric(np.where(price == 40, 0.3, 0.16))
    who = np.repeat(np.arange(4_000), np.minimum(wait, 6))
    bought = np.append(np.diff(who) > 0, True) & (wait <= 6)[who]
    log = read({"price": price[who], "bought": bought, "who": who}, features=None, cluster="who")
    found = best(log, baseline=40)
    assert (found.price, found.change) == (60, True)
    assert holds(found.best.value, 38.9) & holds(found.result.policies[0].value, 9.6)


def test_a_log_simulated_from_a_price_logs_process():
    process = table(*QUARTERS, margin="price - 15").process
    assert best(process.simulate([0.25] * 4, rows=2_000)).price == 30


def test_the_loan_experiment_goes_from_file_to_recommendation(shared_data, capsys):
    roles = "--price rate --bought tookup --reward grossinterest --randomised-within risk,wave"
    flags = f"{roles} --by risk --prices 5.99,7.75,9.75,11.75 --family plain --inference laplace"
    loans = str(shared_data / "karlan_zinman_loans.csv")
    assert main(["optimize", loans, *flags.split(), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    # Take-up hardly falls up to each class's standard rate, and low risks were capped near theirs.
    assert [found["groups"][risk]["price"] for risk in ("LOW", "HIGH")] == [7.75, 11.75]
    assert found["change"]


def test_where_chooses_for_some_customers():
    log = read(offers())
    assert [best(log, where=rows).price for rows in ("x < -1", "x > 1")] == [10, 25]
