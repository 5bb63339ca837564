"""Every kind of target and assumption, against linear programs that share no code with them."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag, null_space
from scipy.optimize import linprog

import revelation as rv
from tests.processes.strategies import shares


class Problem(NamedTuple):
    """Arrays run over (context, type), flattened."""

    process: rv.Process
    #: P(signal | action) for each key of `table`, and then each context's members.
    matrix: np.ndarray
    table: dict
    #: What `matrix` gives for the population behind the table.
    rates: np.ndarray
    #: Each assumption, and the rows r with r·m ≤ 0 that say the same.
    assumptions: list
    rows: np.ndarray

    def of(self, values):
        size = len(self.process.types)
        return lambda hidden, context: int(values[size * (context or 0) + hidden])

    def ask(self, target, **more):
        return rv.identify(
            self.process, target, observed=self.table, assume=self.assumptions, **more
        )

    def extreme(self, cost):
        zeros = np.zeros(len(self.rows))
        return linprog(cost, self.rows, zeros, self.matrix, self.rates)

    def ends(self, cost):
        return self.extreme(cost).fun, -self.extreme(-cost).fun


def vectors(size, least, most):
    return st.lists(st.integers(least, most), min_size=size, max_size=size).map(np.array)


@st.composite
def problems(draw, fitting=True):
    size, contexts = draw(st.integers(3, 6)), draw(st.sampled_from([[None], [None], [0, 1]]))
    width = size * len(contexts)
    sure = st.sampled_from([[1, 0, 0], [0, 1, 0], [0, 0, 1]])
    law = np.array([[draw(sure | sure | shares(3)) for _ in range(size)] for _ in range(2)])
    process = rv.Process.from_types(
        range(2),
        range(size),
        {0: 0.25, 1: 0.75},
        lambda action, hidden: dict(enumerate(law[action, hidden])),
        contexts=contexts if contexts[0] is not None else None,
    )
    one = np.array(law.transpose(0, 2, 1).reshape(6, size), float)
    masses = [np.array(draw(shares(size))) for _ in contexts]
    exact = [law.transpose(0, 2, 1) @ own for own in masses]
    if not fitting:  # Each arm then has a population of its own.
        for own in exact:
            own[1] = law[1].T @ np.array(draw(shares(size)))
    table = {
        (a, s, x): own[a, s]
        for x, own in zip(contexts, exact, strict=True)
        for a, s in product(range(2), range(3))
    }
    matrix = np.vstack([block_diag(*[b] * len(contexts)) for b in (one, np.ones((1, size)))])
    rates = np.r_[np.array(list(table.values()), float), [1] * len(contexts)] / len(contexts)
    problem = Problem(process, matrix, table, rates, [], np.zeros((1, width)))
    joint, rows = np.concatenate(masses) / len(contexts), [np.zeros(width)]
    for relation in draw(st.lists(st.sampled_from("≤≥="), max_size=2)):
        values, among = (
            draw(vectors(width, 0, 2)),
            draw(vectors(width, 0, 1) | vectors(width, 1, 1)),
        )
        assume(among @ joint > 0 and (fitting or np.ptp(values[among > 0])))
        mean = rv.mean(problem.of(values), given=problem.of(among))
        slack = draw(shares(2))[0] * draw(st.sampled_from([0, 1] if fitting else [0, -1]))
        limit = (values * among) @ joint / (among @ joint) + slack * {"≤": 1, "≥": -1, "=": 0}[
            relation
        ]
        problem.assumptions.append(
            {"≤": mean <= limit, "≥": mean >= limit, "=": mean == limit}[relation]
        )
        excess = (values - float(limit)) * among
        rows += {"≤": [excess], "≥": [-excess], "=": [excess, -excess]}[relation]
    return problem._replace(rows=np.array(rows))


def check_verdict(problem, answer, value):
    """A witness must prove a no. A yes must give one value at the table, and an estimator of it."""
    process = problem.process
    if answer.identified:
        assert answer.bounds[0] == pytest.approx(answer.bounds[1], abs=1e-7)
        masses = problem.extreme(np.zeros(problem.matrix.shape[1])).x
        population = dict(
            zip(
                process.contexts,
                masses.reshape(len(process.contexts), -1) * len(process.contexts),
                strict=True,
            )
        )
        if hasattr(answer.estimator, "mean"):
            assert float(answer.estimator.mean(population)) == pytest.approx(
                answer.bounds[0], abs=1e-6
            )
        return
    first, second = (
        np.array(list(each.values()) if isinstance(each, dict) else each, float).ravel()
        / len(process.contexts)
        for each in answer.witness
    )
    assert min(*first, *second) >= 0
    assert problem.matrix @ first == pytest.approx(problem.matrix @ second, abs=1e-9)
    assert (problem.rows @ np.c_[first, second]).max() < 1e-9
    assert value(first) < value(second) - 1e-12


@settings(max_examples=60)
@given(problems(), st.data())
def test_a_difference_of_means(problem, data):
    first, second = (data.draw(vectors(problem.matrix.shape[1], -2, 2)) for _ in range(2))
    own, other = rv.mean(problem.of(first)), rv.mean(problem.of(second))
    answer, cost = problem.ask(2 * own + 1, versus=other / 2), 2 * first + 1 - second / 2
    assert answer.bounds == pytest.approx(problem.ends(cost), abs=1e-7)
    check_verdict(problem, answer, cost.dot)
    if not problem.assumptions:
        assert answer.identified == np.allclose(cost @ null_space(problem.matrix), 0)
    if not answer.identified and None in problem.process.contexts:
        logging, formulas = problem.process.logging, answer.formulas
        joint = {s: problem.table[r] * logging[r.action] for r, s in formulas.symbols.items()}
        ends = [float(end.xreplace(joint).doit()) for end in (formulas.low, formulas.high)]
        assert ends == pytest.approx(answer.bounds, abs=1e-7)


@settings(max_examples=50)
@given(problems(), st.data())
def test_a_conditional_mean(problem, data):
    width = problem.matrix.shape[1]
    values, among = data.draw(vectors(width, -2, 2)), data.draw(vectors(width, 0, 1))
    assume(problem.ends(among)[1] > 1e-6)
    answer = problem.ask(rv.mean(problem.of(values), given=problem.of(among)))
    ends = []
    for sign in (1, -1):  # Dinkelbach's iteration.
        level = 3.0
        while (best := problem.extreme((sign * values - level) * among)).fun < -1e-11:
            level = (sign * values * among) @ best.x / (among @ best.x)
        ends.append(sign * level)
    assert answer.bounds == pytest.approx(ends, abs=1e-6)
    check_verdict(problem, answer, lambda m: (values * among) @ m / (among @ m))


@settings(max_examples=40)
@given(problems(), st.data(), st.sampled_from([0.13, 0.5, 0.37, 0.71]))
def test_a_quantile(problem, data, share):
    values = data.draw(vectors(problem.matrix.shape[1], 0, 3))
    answer = problem.ask(rv.quantile(problem.of(values), share))
    under = np.array([problem.ends(1.0 * (values <= level)) for level in range(4)])
    assert answer.bounds == tuple((under < share - 1e-9).sum(axis=0)[::-1])
    if share != 0.5:  # At ½, two contexts can put the only change on the populations' boundary.
        check_verdict(problem, answer, lambda m: sum((values <= v) @ m < share for v in range(4)))


@settings(max_examples=60)
@given(problems(fitting=False))
def test_compatibility_and_the_broken_inequality(problem):
    process, width = problem.process, problem.matrix.shape[1]
    members = slice(len(problem.table), None)
    anything = problem._replace(matrix=problem.matrix[members], rates=problem.rates[members])
    assume(anything.extreme(np.zeros(width)).success)

    def left(inequality):
        return np.array([inequality.weights.get(key, 0) for key in problem.table], float)

    answer, rates = (
        problem.ask(rv.mean(lambda hidden: hidden)),
        np.array([*problem.table.values()], float),
    )
    assert answer.compatible == problem.extreme(np.zeros(width)).success
    if not answer.compatible:
        weights, limit = left(answer.violated), float(answer.violated.limit)
        assert answer.bounds is None
        assert weights @ rates == pytest.approx(answer.violated.observed)
        most = anything.ends(weights @ problem.matrix[: len(rates)] * len(process.contexts))[1]
        assert most - 1e-7 <= limit < weights @ rates
    gaps = [(left(i) @ rates - float(i.limit), i.relation) for i in process.implications()]
    meets = all((abs(gap) if relation == "=" else gap) < 1e-9 for gap, relation in gaps)
    assert meets == problem._replace(rows=np.zeros((1, width))).extreme(np.zeros(width)).success


@settings(max_examples=15)
@given(problems(), st.data())
def test_the_sign_flips_at_the_least_limit_that_allows_zero(problem, data):
    width = problem.matrix.shape[1]
    cost, held = data.draw(vectors(width, -2, 2)), data.draw(vectors(width, 0, 1))
    problem.assumptions.append(rv.mean(problem.of(held)) <= 1)
    tightest = problem._replace(rows=np.vstack([problem.rows, held - problem.ends(held)[0] - 1e-9]))
    cost = cost - round(tightest.ends(cost)[0] - 0.06, 1)
    answer = problem.ask(rv.mean(lambda t, x: cost[len(problem.process.types) * (x or 0) + t]))
    path = answer.relaxed(problem.assumptions[-1], limits=[1])
    flipped = problem._replace(rows=np.vstack([problem.rows, cost])).extreme(held)
    assert (path.sign, path.bounds) == (1, [pytest.approx(problem.ends(cost), abs=1e-7)])
    assert path.flips_at == (pytest.approx(flipped.fun, abs=1e-6) if flipped.success else None)


def test_a_difference_can_be_identified_when_neither_value_is():
    process = rv.Process.from_types(
        ["a", "b"],
        product((0, 5), (0, 1)),
        "a",
        lambda a, t: t[1],
        lambda a, t: t[0] + t[1] * (a == "a"),
    )
    assert [rv.identify(process, a).identified for a in "ab"] == [False, False]
    answer = rv.identify(process, "a", {(0, 1): 0.25, (5, 0): 0.75}, versus="b")
    assert (answer.identified, answer.bounds) == (True, (0.25, 0.25))


def test_a_quantile_has_a_plug_in_estimator():
    study, population = rv.processes.right_censoring([1, 2, 3]), [0.2, 0.25, 0.3, 0.25]
    answer = rv.identify(study, rv.quantile(lambda time: min(time, 4), 0.5), population)
    assert answer.bounds == (3, 3)
    assert answer.estimator.limit(population) == 3
    assert answer.least_variance.apply(study.simulate(population, 20_000)) == 3
    assert "share at or under 2" in repr(answer)


def test_an_assumption_gives_estimators_that_the_process_alone_lacks():
    process, population = rv.processes.posted_price([10, 20], 10), [0.25, 0, 0.75]
    answer = rv.identify(
        process, 20, population, assume=rv.mean(lambda r: r[10] and not r[20]) <= 0
    )
    assert answer.bounds == (15, 15)
    assert answer.family.mean(population) == answer.least_variance.mean(population) == 15


ONE, PROCESS = rv.mean(lambda p: p.outcome[1]), rv.processes.instrument({0: 1})


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: rv.mean(3), "must be a function"),
        (lambda: rv.quantile(abs, 50), "and 1, not 50"),
        (lambda: ONE * ONE, "For a ratio"),
        (lambda: ONE < 1, "with <=, >= or =="),
        (lambda: 0 <= ONE <= 1, "list two"),
        (lambda: rv.identify(PROCESS, rv.mean(lambda p: p.age)), "On Unit.*AttributeError"),
        (lambda: rv.identify(PROCESS, rv.mean(len, given=len)), "true or false"),
        (lambda: rv.identify(PROCESS, ONE, assume=[True]), "comparisons of means"),
        (lambda: rv.identify(PROCESS, ONE, assume=[ONE >= 2]), "meets all of the assumptions"),
        (lambda: rv.identify(PROCESS, ONE, [1] + [0] * 15, observed={}), "not both"),
        (lambda: rv.identify(PROCESS, ONE, observed={(0, (0, 2)): 1}), "give the signal of"),
        (lambda: rv.identify(PROCESS, ONE, observed={(1, (0, 0)): 1}), "never logged"),
        (lambda: rv.identify(PROCESS, ONE, observed={(0, (0, 0)): -1}), "0 or more"),
        (lambda: rv.identify(PROCESS, ONE, observed={0: 1}), r"A record is \(action, signal\)"),
        (lambda: rv.identify(PROCESS, rv.quantile(len, 0.5), versus=ONE), "each quantile alone"),
        (lambda: rv.identify(PROCESS, ONE).relaxed(), "needs one of the assumptions"),
        (lambda: rv.identify(rv.processes.randomised_response(0.7), "ask"), "has no rewards"),
        (
            lambda: (
                rv.identify(
                    PROCESS,
                    rv.mean(lambda p: p.takes[1], lambda p: p.takes[0]),
                    observed={(0, (0, 0)): 1},
                ).bounds
            ),
            "Nobody can meet",
        ),
    ],
)
def test_a_bad_question_gets_one_clear_error(ask, message):
    with pytest.raises(rv.InputError, match=message):
        ask()
