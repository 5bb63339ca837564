"""The best flat price."""

import json
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import revelation as rv
from revelation.decisions.candidates import Candidates
from revelation.decisions.selection_bias import excess
from revelation.tables.parts import add
from tests.decisions.shops import PLAIN, PRICES, holds, offers, read, revenue
from tests.evaluation.test_price_cases import table

QUARTERS = (10, 7_500, 10_000), (20, 5_000, 10_000), (30, 2_500, 10_000)


@pytest.fixture(scope="module")
def quarters():
    return table(*QUARTERS)


def best(log, **keywords):
    return rv.optimize(log, **PLAIN, **keywords)


def test_the_best_logged_price():
    found = rv.optimize(table((10, 75, 100), (20, 50, 100), (30, 25, 100))).to_dict()
    assert (found["best"]["price"], found["best"]["status"]) == (20, "identified")
    assert found["best"]["estimators"]["ips"]["estimate"] == pytest.approx(10)
    assert found["best"]["value"]["lower"] < 10 < found["best"]["value"]["upper"]
    assert json.loads(json.dumps(found)) == found


def test_when_everyone_buys_the_best_price_is_unknown():
    found = rv.optimize(table((10, 100, 100), (20, 100, 100), (30, 100, 100)))
    assert (found.price, list(found.outside)) == (30, ["above"])
    assert "at least 30, the highest logged price, and unknown above it" in found.warnings[0]
    assert "best flat price" not in repr(found)


def test_when_nobody_buys_nothing_is_ranked():
    found = best(table((10, 0, 20), (20, 0, 20)))
    assert (found.price, list(found.outside)) == (10, ["below"])
    assert "Nobody accepted" in found.warnings[-1]


def test_a_price_that_never_sold_is_not_chosen_for_its_prior():
    log = table((10, 10, 20), (15, 0, 3), margin="price - 9.9")
    assert best(log, objective="mean", prices=[10, 15]).price == 15
    assert best(log).price == 10


def test_a_clear_peak_has_no_warning_and_no_curse(quarters):
    found = best(quarters)
    assert (found.price, found.warnings, found.winners_curse) == (20, [], 0)
    assert [candidate.contender for candidate in found.candidates] == [False, True, False]
    assert found.best.value == rv.evaluate(quarters, 20, **PLAIN).policies[0].value


@pytest.mark.parametrize(
    ("limits", "price"),
    [
        ({"floor": 21}, 30),  # 21 earns at least 21/4, which is less than 7.5.
        ({"ceiling": 14}, 10),  # 14 earns at least 7.
        ({"ceiling": 19}, 19),  # 19 earns at least 9.5, whatever the prior.
        ({"prices": [10, 21, 30.5]}, 10),
        ({"prices": [10, 20, 29], "floor": 25}, 29),
    ],
)
def test_an_unlogged_price_counts_at_its_worst(quarters, limits, price):
    assert best(quarters, **limits).price == price


def test_only_the_objective_mean_trusts_the_prior(quarters):
    found = best(quarters, prices=[10, 21], objective="mean")
    assert (found.price, found.best.status) == (21, "bounded")
    assert any("rests on the prior" in warning for warning in found.warnings)


def test_the_worst_case_and_the_worst_regret_by_hand(quarters):
    """Demand is 0.75 at 10, from 0.5 to 0.75 at 14 and 15, and from 0.25 to 0.5 at 29."""
    worst = best(quarters, prices=[10, 14, 29], objective="worst")
    assert [c.score for c in worst.candidates] == pytest.approx([7.5, 7, 7.25])
    regret = best(quarters, prices=[10, 14, 29], objective="regret")
    assert [-c.score for c in regret.candidates] == pytest.approx([7, 7.5, 3.25])
    assert (worst.price, regret.price) == (10, 29)
    # 15 cannot sell more than 14 does, so it gains at most 0.75; it loses at most 10.5 − 7.5.
    near = best(quarters, prices=[14, 15], objective="regret")
    assert [-c.score for c in near.candidates] == pytest.approx([0.75, 3], abs=0.02)


@given(
    st.lists(st.integers(1, 39), min_size=2, max_size=4, unique=True),
    st.lists(st.floats(0, 1), min_size=3, max_size=3),
    st.integers(0, 30),
)
def test_regret_is_that_of_a_linear_program(prices, logged, cost):
    price, knots = np.sort(prices).astype(float), np.array([-np.inf, 10, 20, 30, np.inf])
    known = np.array([1, *sorted(logged, reverse=True), 0])
    below, above = np.searchsorted(knots, price, "right") - 1, np.searchsorted(knots, price)
    candidates = Candidates(
        None, None, price[:, None], price[:, None] - cost, None, None, None, None
    )
    vars(candidates)["demands"] = None, known[below, None], known[above, None]
    unit, ends = np.eye(len(price)), list(zip(known[above], known[below], strict=True))
    falling, gain = np.diff(unit, axis=0), unit * (price - cost)
    expected = [
        max(-linprog(own - rival, falling, 0 * price[1:], bounds=ends).fun for rival in gain)
        for own in gain
    ]
    assert -candidates.score("regret")[:, 0] == pytest.approx(expected, abs=1e-5)


def test_an_allowed_price_beyond_the_log_is_flagged_only_if_it_could_win(quarters):
    assert list(best(quarters, prices=[20, 100]).outside) == ["above"]
    assert not best(quarters, prices=[20, 35]).outside  # At most 35/4.


def test_a_ceiling_at_the_top_price_leaves_nothing_to_test():
    found = best(table((10, 90, 100), (20, 80, 100)), ceiling=20)
    assert not found.outside
    assert "at the ceiling" in found.warnings[0]


def test_a_cost_moves_the_price_up():
    found = best(table(*QUARTERS, margin="price - 15"))
    assert found.price == 30
    assert holds(found.best.value, 15 * 0.25)


def test_rising_amounts_keep_the_users_direction():
    lines = (10, 2_500, 10_000), (20, 5_000, 10_000), (30, 7_500, 10_000)
    assert best(table(*lines, rising=True, margin="40 - price")).price == 20
    generous = table(*lines, rising=True, margin="100 - price")
    assert (best(generous).price, list(best(generous).outside)) == (30, ["above"])
    assert best(generous, ceiling=25).price == 20
    with pytest.raises(rv.InputError, match="Give a margin"):
        best(table(*lines, rising=True))


@pytest.mark.parametrize("objective", ["supported", "mean", "worst", "regret"])
def test_cents_and_dollars(objective):
    lines = (10, 75, 100), (20, 42, 100), (30, 25, 100)
    dollars = best(table(*lines), objective=objective)
    cents = best(table(*((100 * p, s, n) for p, s, n in lines)), objective=objective)
    assert cents.price == pytest.approx(100 * dollars.price)
    assert cents.best.value.lower == pytest.approx(100 * dollars.best.value.lower)


def test_the_excess_of_the_better_of_two():
    """Over many logs, the correction must average the true excess of σ/√π, shaken a little."""
    rng = np.random.default_rng(0)
    found = excess(rng.normal(size=(2, 2_000)), rng.normal(size=(200, 2, 2_000)))
    assert found.mean() == pytest.approx(np.pi**-0.5, rel=0.1)


def test_the_reported_value_is_free_of_the_winners_curse():
    """Every price earns exactly 8, so the chosen one does too."""
    rng, found = np.random.default_rng(0), []
    for _ in range(80):
        log = table(*((price, rng.binomial(150, 8 / price), 150) for price in PRICES))
        found.append(rv.optimize(log, family="cliffs", inference="laplace"))
    reported = np.array([one.best.value.estimate for one in found]) - 8
    naive = reported + [one.winners_curse for one in found]
    error = reported.std() / len(found) ** 0.5
    assert naive.mean() > 4 * error
    assert abs(reported.mean()) < 3 * error
    assert np.mean([holds(one.best.value, 8) for one in found]) >= 0.88


def test_a_wrong_family_does_not_decide():
    """Demand falls off a cliff after 20, which the plain family cannot follow."""
    sales = [9_000, 8_900, 8_800, 1_000, 900]
    found = best(table(*((p, s, 10_000) for p, s in zip(PRICES, sales, strict=True))))
    assert found.price == 20
    assert holds(found.best.value, 17.6)


def test_continuous_prices():
    found = best(read(offers(lambda x, rng: rng.uniform(5, 35, len(x)))))
    assert revenue(found.price) > 0.98 * max(map(revenue, range(5, 35)))
    assert holds(found.best.value, revenue(found.price))
    assert not found.outside


def test_a_hole_among_continuous_prices_is_not_supported():
    log = read(offers(lambda x, rng: rng.uniform(5, 10, len(x)) + 20 * (rng.random(len(x)) < 0.5)))
    assert revenue(17) > revenue(9)
    assert best(log, prices=[9, 17]).price == 9


def test_intervals():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2_000)
    lower = np.clip(np.floor(rng.logistic(20 + 6 * x, 4) / 5) * 5, 5, 30)
    columns = {"x": x, "upper": np.where(lower < 30, lower + 5, np.inf)}
    columns["lower"] = np.where(lower > 5, lower, -np.inf)
    found = best(rv.read_log(columns, lower="lower", upper="upper", features="x"))
    assert found.price == max(PRICES, key=revenue)
    assert holds(found.best.value, revenue(found.price))
    assert found.best.lift is None


def test_repeated_rows_of_one_customer_add_nothing():
    once = offers(rows=600, id=np.arange(600))
    often = {name: np.repeat(column, 10) for name, column in once.items()}
    plain, clustered = best(read(once)), best(read(often, cluster="id"))
    assert clustered.price == plain.price
    assert clustered.winners_curse == pytest.approx(plain.winners_curse, abs=0.02)
    assert clustered.best.value.lower == pytest.approx(plain.best.value.lower, rel=0.01)


@dataclass
class Halves:
    parts: list

    def sum(self, term, merge=add):
        return reduce(merge, map(term, self.parts))

    def map(self, step):
        return Halves(list(map(step, self.parts)))


def test_a_log_in_parts():
    log = read(offers(cost=np.arange(3_000) % 5), margin="price - cost")
    halves = [log.parts.whole.take(np.arange(at, 3_000, 2)) for at in (0, 1)]
    split = replace(log, parts=Halves(halves))
    whole, parted = (best(one, personalised=True) for one in (log, split))
    assert parted.flat_price == whole.flat_price
    assert parted.best.value.estimate == pytest.approx(whole.best.value.estimate, rel=0.005)
    with pytest.raises(rv.InputError, match="in memory"):
        rv.design(split, 12, 100)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"floor": 40}, "lies above those logged"),
        ({"floor": 30, "ceiling": 20}, "above the ceiling"),
        ({"floor": "low"}, "The floor: There is no column 'low'"),
        ({"floor": "price * 0.9"}, "uses the logged price"),
        ({"min_conversion": 85}, "share from 0 to 1"),
        ({"min_conversion": 0.9}, "the highest is 7[45]"),
        ({"confidence": "high"}, "share from 0 to 1"),
        ({"by": "sku"}, "no column 'sku'"),
        ({"by": "n", "personalised": True}, "not both"),
        ({"ceiling": float("nan")}, "finite number"),
        ({"prices": []}, "finite numbers"),
        ({"prices": ["ten"]}, "must be numbers"),
        ({"prices": [10], "floor": 15}, "None of the allowed"),
        ({"prices": range(300)}, "limit is 200"),
        ({"objective": "best"}, "supported, mean, worst, regret"),
        ({"personalised": True}, "needs features"),
        ({"level": 95}, "level"),
    ],
)
def test_a_bad_question_is_refused(quarters, keywords, message):
    with pytest.raises(rv.InputError, match=message):
        best(quarters, **keywords)


def test_a_general_log_is_sent_to_the_learners():
    log = rv.read_log({"a": [0, 1], "r": [1, 0]}, action="a", reward="r")
    with pytest.raises(rv.InputError, match="learner"):
        rv.optimize(log)
