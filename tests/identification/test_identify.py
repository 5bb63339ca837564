import numpy as np
import pytest
import sympy as sp
from hypothesis import assume, given, settings
from scipy.optimize import linprog

import revelation as rv
from revelation.processes import algebra, bandit_feedback, posted_price
from tests.processes.strategies import cases

p, q = sp.symbols("p q")
POPULATION = [0.2, 0.3, 0.4, 0.1]
GAP = posted_price([10, 20, 30], {10: p, 20: 0, 30: 1 - p})


def in_order(case, estimator):
    """The estimator's values, in the order of the rows of the case's own matrix."""
    values = {(record.action, record.seen): value for record, value in estimator.items()}
    return sp.Matrix([values[record] for record in case.law])


@settings(max_examples=120)
@given(cases())
def test_the_verdict_and_bounds_agree_with_a_rank_test_and_a_linear_program(case):
    answer, matrix = rv.identify(case.process, case.target, case.population), case.matrix
    rank = np.linalg.matrix_rank
    assert answer.identified == (rank(np.vstack([matrix, case.values])) == rank(matrix))
    logs = matrix @ np.array(case.population, float)
    ends = [s * linprog(s * case.values, A_eq=matrix, b_eq=logs).fun for s in (1, -1)]
    assert answer.bounds == pytest.approx(ends, abs=1e-7)
    if answer.identified:
        assert answer.witness is None
        estimates = np.array(in_order(case, answer.estimator), float).ravel()
        assert matrix.T @ estimates == pytest.approx(case.values)
        return
    assert answer.estimator is None
    first, second = np.array(answer.witness, float)
    assert min(*first, *second) >= 0
    assert (first.sum(), second.sum()) == pytest.approx((1, 1))
    assert matrix @ first == pytest.approx(matrix @ second)
    assert case.values @ first < case.values @ second - 1e-9
    chances = dict(zip(case.law, logs, strict=True))
    known = {s: chances[r.action, r.seen] for r, s in answer.formulas.symbols.items()}
    formulas = [float(end.subs(known)) for end in (answer.formulas.low, answer.formulas.high)]
    assert formulas == pytest.approx(ends, abs=1e-7)


@given(cases())
def test_the_family_is_whole_and_none_of_it_beats_the_least_variance(case):
    answer, matrix = rv.identify(case.process, case.target, case.population), case.matrix
    assume(answer.identified)
    free, family = answer.family.parameters, in_order(case, answer.family)
    directions = np.array([[value.diff(c) for c in free] for value in family], float)
    assert len(free) == len(matrix) - np.linalg.matrix_rank(matrix)
    assert not free or np.linalg.matrix_rank(directions) == len(free)
    assert np.allclose(matrix.T @ directions, 0)

    root = np.sqrt(matrix @ np.array(case.population, float))
    start, best = (
        np.array(in_order(case, e), float).ravel()
        for e in (answer.estimator, answer.least_variance)
    )
    move = np.linalg.lstsq(root[:, None] * directions, -root * start, rcond=1e-9)[0]
    truth = case.values @ np.array(case.population, float)
    least = np.sum((root * (start + directions @ move)) ** 2) - truth**2
    assert matrix.T @ best == pytest.approx(case.values)
    variance = float(answer.least_variance.variance(case.population))
    assert variance == pytest.approx(least, abs=1e-8)

    simulated = answer.least_variance.apply(case.process.simulate(case.population, 20_000))
    symbolic = float(answer.least_variance.mean(case.population))
    assert simulated == pytest.approx(symbolic, abs=5 * np.sqrt(variance / 20_000) + 1e-9)


def test_an_unlogged_price_has_a_witness_and_the_monotone_bounds():
    answer = rv.identify(GAP, 20, POPULATION)
    assert answer.identified is False
    assert answer.witness == ([0, 1, 0, 0], [0, 0, 1, 0])
    assert answer.bounds == (2, 16)
    low, high = (
        answer.formulas.symbols[GAP.record(b, {a: a for a in (10, 20, 30) if a <= b})]
        for b in (30, 10)
    )
    assert (answer.formulas.low, answer.formulas.high) == (20 * low / (1 - p), 20 * high / p)
    assert "sharp bounds are 2 to 16 when p > 0 and 1 - p > 0" in repr(answer)
    a, b = sp.symbols("a b")
    ends = rv.identify(GAP, 20, [1 - 2 * a - b, a, a, b]).bounds
    assert [sp.expand(sp.cancel(end)) for end in ends] == [20 * b, 40 * a + 20 * b]


def test_a_logged_price_gives_ips_with_its_side_condition():
    answer, sale = rv.identify(GAP, 10), GAP.record(10, {10: 10})
    assert {record: value for record, value in answer.estimator.items() if value} == {sale: 10 / p}
    assert answer.conditions == (p > 0,)
    assert "identified when p > 0" in repr(answer)
    assert r"\frac{10}{p}" in answer._repr_latex_()
    assert not rv.identify(GAP.subs(p=0), 10).identified


def test_the_least_variance_under_posted_prices_is_doubly_robust():
    process = posted_price([10, 20, 30], {10: p, 20: q, 30: 1 - p - q})
    for record, value in rv.identify(process, 20, POPULATION).least_variance.items():
        doubly_robust = 10 + int(record.action == 20) * (record.rewards[record.action] - 10) / q
        assert sp.cancel(value - doubly_robust) == 0


def test_a_symbol_in_the_rule_gives_the_condition_at_which_identification_ends():
    def reveal(action, reward):
        shown = p if reward["a"] else q
        return {frozenset("b"): shown, frozenset(): 1 - shown}

    process = rv.Process(["a", "b"], [[0, 0], [1, 0]], "b", reveal)
    answer = rv.identify(process, "a")
    assert answer.conditions == (sp.Ne(p - q, 0),)
    assert answer.estimator.mean([0.25, 0.75]) == sp.Rational(3, 4)
    assert not rv.identify(process.subs(p=0.5, q=0.5), "a").identified
    with pytest.raises(rv.InputError, match="divides by zero"):
        answer.estimator.subs({p: 0.5, q: 0.5})


def test_a_symbolic_witness_holds_for_all_values():
    def reveal(action, reward):
        shown = [p, q, sp.S.Half][reward["a"]]
        return {frozenset("b"): shown, frozenset(): 1 - shown}

    process = rv.Process(["a", "b"], [[0, 0], [1, 0], [2, 0]], "b", reveal)
    answer = rv.identify(process, "a")
    for values in ({p: sp.Rational(1, 5), q: sp.Rational(9, 10)}, {p: 1, q: sp.Rational(1, 3)}):
        assert all(condition.subs(values) for condition in answer.conditions)
        first, second = (list(sp.Matrix(each).subs(values)) for each in answer.witness)
        assert not any(process.matrix().subs(values) * (sp.Matrix(first) - sp.Matrix(second)))
        assert process.value("a", first) != process.value("a", second)


def test_the_verdict_is_exact_where_floats_cannot_tell():
    def reveal(action, reward):
        shown = sp.S.Half + sp.Rational(reward["a"], 10**30)
        return {frozenset("b"): shown, frozenset(): 1 - shown}

    assert rv.identify(rv.Process(["a", "b"], [[0, 0], [1, 0]], "b", reveal), "a").identified


def test_a_random_target_is_not_identified_when_its_unlogged_part_has_weight():
    answer = rv.identify(GAP, {10: q, 20: 1 - q})
    assert not answer.identified
    assert answer.conditions == (1 - q > 0,)


def test_playing_the_context_says_nothing_about_the_opposite_policy():
    process = bandit_feedback([0, 1], lambda x: x, contexts=[0, 1])
    assert rv.identify(process, lambda x: x).identified
    assert rv.identify(process, lambda x: 1 - x, [0.25] * 4).bounds == (0, 1)
    assert rv.identify(process, 0, [0.25] * 4).bounds == (0.25, 0.75)
    assert rv.identify(process, 0).unidentified_contexts == [1]


def test_two_hundred_prices_are_bounded_by_their_neighbours():
    process = posted_price(range(1, 201), dict.fromkeys(range(2, 201, 2), 0.01))
    bounds = rv.identify(process, 101, np.ones(201) / 201).bounds
    assert bounds == pytest.approx((101 * 99 / 201, 101 * 101 / 201))


def test_an_estimator_applies_only_to_a_log_of_its_own_process():
    estimator, log = (
        rv.identify(GAP, 10).estimator,
        GAP.subs(p=0.25).log([(10, {10: 10}), (30, {30: 0})]),
    )
    assert estimator.subs({p: 0.25}).apply(log) == 20
    with pytest.raises(rv.InputError, match="needs numbers"):
        estimator.apply(log)
    with pytest.raises(rv.InputError, match="must come from the process"):
        estimator.subs({p: 0.5}).apply(log)


def test_bad_questions_are_refused():
    with pytest.raises(rv.InputError, match="names 25, which is not one of the actions"):
        rv.identify(GAP, 25)
    with pytest.raises(rv.InputError, match="Expected a Process"):
        rv.identify("posted price", 20)
    with pytest.raises(rv.InputError, match="Formulas are for small processes"):
        _ = rv.identify(
            posted_price(range(1, 301), dict.fromkeys(range(2, 302, 2), 1 / 150)), 5
        ).formulas


def test_an_elimination_that_fills_in_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(algebra, "MOST_WORK", 1_000)
    dense = np.random.default_rng(0).integers(1, 100, (30, 30))
    with pytest.raises(rv.InputError, match="passed its limit of work"):
        algebra.reduced([dict(enumerate(map(sp.Integer, row))) for row in dense], 30)
