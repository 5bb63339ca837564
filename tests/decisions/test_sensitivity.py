"""Other priors and families, and hidden confounding."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import revelation as rv
from revelation.processes import posted_price
from tests.decisions.shops import PLAIN
from tests.evaluation.test_price_cases import table


def odds(share):
    return share / (1 - share)


def hidden(result, name):
    return rv.sensitivity(result, {})[name].confounding


@given(st.integers(1, 9), st.integers(1, 9))
def test_the_strength_is_rosenbaums_gamma(first, second):
    """Each customer would get the same reward from both actions, so the true lift is zero.

    The log shows one only because the successful had Γ times the others' odds of action 0.
    """
    assume(first != second)
    counts = 500 * np.array([first, 10 - first, second, 10 - second])
    columns = {"a": [0, 0, 1, 1], "r": [1, 0, 1, 0], "n": counts, "p": [0.5] * 4}
    log = rv.read_log(columns, action="a", reward="r", count="n", propensity="p")
    gamma = (counts[0] / counts[2]) / (counts[1] / counts[3])
    found = hidden(rv.evaluate(log, {"zero": 0}), "zero")
    assert found.to_reverse == pytest.approx(max(gamma, 1 / gamma), rel=0.02)
    assert 1 < found.to_doubt < found.to_reverse


def test_the_break_even_population_has_the_same_log_and_no_lift():
    """The log earned 9. Of those who bought at 10, the result counts 5/8 as buyers at 20."""
    result = rv.evaluate(table((10, 8_000, 10_000), (20, 5_000, 10_000)), {"up": 20}, **PLAIN)
    found = hidden(result, "up")
    assert 20 * (0.8 * found.break_even + 0.5) / 2 == pytest.approx(9, abs=0.01)
    assert found.assumed == pytest.approx(5 / 8, abs=0.005)
    assert found.to_reverse == pytest.approx(odds(5 / 8) / odds(1 / 2), rel=0.02)


def test_what_monotone_demand_settles_no_confounding_reverses():
    """At 5 nobody can pay more than 5, and the log earned 9."""
    log = table((10, 800, 1_000), (20, 500, 1_000))
    found = rv.sensitivity(rv.evaluate(log, {"low": 5, "same": "price"}, **PLAIN), {})
    assert found["low"].confounding.to_reverse is None
    assert "No hidden confounding" in repr(found)
    assert found["same"].confounding is None


def test_an_unclear_lift_needs_no_confounding_to_doubt():
    result = rv.evaluate(table((10, 8, 10), (20, 5, 10)), {"up": 20}, **PLAIN)
    assert hidden(result, "up").to_doubt == 1


def test_priors_move_a_small_log_and_not_a_large_one():
    def spread(size):
        log = table((10, 9 * size, 10 * size), (20, 7 * size, 10 * size), (30, size, 10 * size))
        found = rv.sensitivity(rv.evaluate(log, {"mid": 20, "gap": 25}, **PLAIN))
        assert [variant.name for variant in found["mid"].variants] == [
            "as reported",
            "priors 3 times tighter",
            "priors 3 times wider",
            "cliffs family alone",
            "dirichlet family alone",
        ]
        return np.ptp([variant.value.estimate for variant in found["mid"].variants]), found

    (small, _), (large, found) = spread(1), spread(10_000)
    assert large < 0.1 < 1 < small
    assert found["gap"].any_prior == pytest.approx([2.5, 17.5], abs=0.01)
    assert (found["mid"].sign_holds, found["gap"].sign_holds) == (True, False)


def test_a_recommendation_keeps_its_allowance_for_luck():
    best = rv.optimize(table((10, 60, 100), (20, 30, 100)), **PLAIN)
    reported, again = rv.sensitivity(best, {"again": PLAIN}).policies[0].variants
    assert best.winners_curse > 0.1
    assert again.value == reported.value == best.best.value


def test_a_general_log_varies_its_reward_model():
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=400), rng.integers(2, size=400)
    columns = {"x": x, "a": action, "r": 1.0 * (x + action > 0.5), "p": np.full(400, 0.5)}
    log = rv.read_log(columns, action="a", reward="r", propensity="p", features="x")
    [found] = rv.sensitivity(rv.evaluate(log, {"one": 1})).policies
    boosted = rv.evaluate(log, {"one": 1}, regressor="boosting")["one"]
    assert found.variants[-1].value == boosted.value != found.variants[1].value
    assert found.sign_holds


def test_a_process_varies_its_dirichlet_prior():
    log = posted_price([10, 20]).simulate([0.05, 0.05, 0.9], rows=20, seed=0)
    [found] = rv.sensitivity(rv.evaluate(log, {"twenty": 20})).policies
    values = [variant.value.estimate for variant in found.variants[1:]]
    assert values[0] > values[1] > values[2]  # A heavier prior pulls toward a third of 20.


def test_without_its_log_a_result_still_has_its_confounding():
    result = rv.evaluate(table((10, 800, 1_000), (20, 500, 1_000)), {"up": 20}, **PLAIN)
    found = rv.sensitivity(replace(result, log=None))
    assert found["up"].confounding == hidden(result, "up")
    assert "lacks its log" in found.notes[0]
    for variants in ([PLAIN], {"a": "plain"}, {"a": {"colour": 1}}, {"as reported": {}}):
        with pytest.raises(rv.InputError):
            rv.sensitivity(result, variants)
    with pytest.raises(rv.InputError, match="Expected a result"):
        rv.sensitivity(result.log)
