import numpy as np
import pytest
import sympy as sp
from hypothesis import given

import revelation as rv
from revelation.identification import check_estimator, inclusion_estimator
from revelation.processes import posted_price
from tests.processes.strategies import cases

p, q = sp.symbols("p q")
POPULATION = [0.2, 0.3, 0.4, 0.1]
PRICING = posted_price([10, 20, 30], {10: p, 20: q, 30: 1 - p - q})


def test_ips_is_computable_and_unbiased():
    review = check_estimator(PRICING, 20, lambda a, revealed, r: r[a] * (a == 20) / q)
    assert (review.computable, review.unbiased, review.conditions) == (True, True, (q > 0,))
    assert review.estimator == rv.identify(PRICING, 20).estimator


def test_two_valuations_give_one_record_and_different_estimates():
    review = check_estimator(PRICING, 20, inclusion_estimator(PRICING, 20))
    assert (review.computable, review.unbiased, review.estimator) == (False, True, None)
    assert review.clash.record == PRICING.record(20, {10: 10, 20: 20})
    assert review.clash.rewards == PRICING.rewards[2:]
    assert review.clash.values == (20 / q, 20 / (1 - p))
    assert "not computable" in repr(review)
    assert r"\frac{20}{q}" in review._repr_latex_()


def test_at_an_unlogged_price_the_bias_is_the_mass_that_is_never_revealed():
    process = PRICING.subs(q=0)
    review = check_estimator(process, 20, inclusion_estimator(process, 20))
    assert review.computable
    assert review.bias == -20 * review.masses[None, 2]
    assert review.bias_at(POPULATION) == -8
    assert "biased, by -20*D_2" in repr(review)


@given(cases())
def test_the_bias_of_the_revealed_total_is_its_mean_minus_the_value(case):
    review = check_estimator(
        case.process, case.target, lambda a, shown, r: sum(r[b] for b in shown)
    )
    estimates = [sum(reward for _, reward in seen) for _, seen in case.law]
    errors = case.matrix.T @ estimates - case.values
    assert review.computable
    assert review.unbiased == np.allclose(errors, 0)
    masses = {symbol: case.population[at] for (_, at), symbol in review.masses.items()}
    assert float(review.bias.subs(masses)) == pytest.approx(
        errors @ np.array(case.population, float)
    )


@given(cases())
def test_peeking_is_computable_just_when_each_record_settles_the_reward(case):
    review = check_estimator(case.process, 0, lambda action, revealed, reward: reward[0])
    first = np.array([reward[0] for reward in case.process.rewards])
    assert review.unbiased
    assert review.computable == all(np.ptp(first[row > 0]) == 0 for row in case.matrix)


def test_rounding_in_floats_is_not_bias_but_a_millionth_is():
    process = PRICING.subs(p=0.5, q=0.1234567)

    def ips(scale):
        return check_estimator(process, 20, lambda a, _, r: scale * r[a] * (a == 20) / 0.1234567)

    assert ips(1.0).unbiased
    assert not ips(1.000001).unbiased


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (lambda action, revealed, reward: 1 / reward[action], "raised ZeroDivisionError"),
        (lambda action, revealed, reward: p / reward[action], "divides by zero"),
        (lambda action, revealed, reward: None, "must be a finite number"),
        (lambda action: 0, "must take 3 arguments"),
        ({}, "no value for the record"),
    ],
)
def test_a_broken_estimator_is_refused(estimator, message):
    with pytest.raises(rv.InputError, match=message):
        check_estimator(PRICING, 20, estimator)
