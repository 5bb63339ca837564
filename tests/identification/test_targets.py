"""Every kind of target and assumption, against linear programs that share no code with them."""

import operator
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
import sympy as sp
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
    reached = share - 1e-9
    assert answer.bounds == tuple((under < reached).sum(axis=0)[::-1])
    check_verdict(problem, answer, lambda m: sum((values <= v) @ m < reached for v in range(4)))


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


@pytest.mark.parametrize(("last", "identified"), [({"a": 0.5, "b": 0.5}, True), ("a", False)])
def test_a_quantile_that_only_just_reaches_its_share(last, identified):
    """The median is 0 only where all of context x is of type 0."""
    signals = ["a", "b", last]
    process = rv.Process.from_types([0], range(3), 0, lambda _, t: signals[t], contexts=["x", "y"])
    median = rv.quantile(lambda t, x: t > 0 or x == "y", 0.5)
    answer = rv.identify(process, median, observed={(0, "a", "x"): 5, (0, "b", "y"): 5})
    assert answer.estimator is None
    assert (answer.identified, answer.bounds) == (identified, (0, 1 - identified))
    assert ("not identified" in repr(answer)) != identified
    assert identified or [process.value(median, each) for each in answer.witness] == [0, 1]


def test_an_assumed_share_can_identify_a_difference_of_conditional_means():
    yes = {(0, 0): Fraction(1, 3), (0, 1): 0, (1, 0): Fraction(1, 3), (1, 1): 1}
    process = rv.Process.from_types([0], yes, 0, lambda _, t: {1: yes[t], 0: 1 - yes[t]})
    treated, others = (rv.mean(lambda t: t[1], given=lambda t, d=d: t[0] == d) for d in (1, 0))
    third, population = rv.mean(lambda t: t[0]) == 1 / 3, [1 / 6, 1 / 2, 1 / 4, 1 / 12]
    assert not rv.identify(process, treated, versus=others).identified
    answer = rv.identify(process, treated, population, versus=others, assume=third)
    assert answer.estimator.mean(population) == Fraction(1, 4) - Fraction(3, 4)


@pytest.mark.parametrize("relation", [operator.ge, operator.eq])
def test_a_witness_meets_an_assumption_that_rests_on_the_table(relation):
    types = product((0, 1), range(3), range(3))
    study = rv.Process.from_types([0], types, 0, lambda _, t: (t[0], t[1 + t[0]]))
    table = {
        (0, s): n for s, n in zip(product((0, 1), range(3)), (51, 25, 15, 2, 3, 1), strict=True)
    }
    treated, others = (rv.mean(lambda t: t[2], given=lambda t, d=d: t[0] == d) for d in (1, 0))
    answer = rv.identify(
        study, rv.mean(lambda t: t[1]), observed=table, assume=relation(treated, others)
    )
    for population in answer.witness:
        assert relation(round(float(study.value(treated - others, population)), 9), 0)
    broken = rv.identify(study, treated, observed=table, assume=treated >= others + 1).violated
    assert "the table's probability of each condition" in broken.breach


def test_a_population_that_breaks_an_assumption_is_not_given_the_assumed_value():
    process, both = rv.processes.bandit_feedback([0, 1]), rv.mean(lambda r: r[0] * r[1])
    monotone = rv.mean(lambda r: r[0] > r[1]) <= 0
    answer = rv.identify(process, both, [0.25] * 4, assume=monotone)
    assert (answer.bounds, answer.unmet) == ((0.5, 0.5), [monotone])
    assert "given population breaks" in repr(answer)
    assert "In the given population" not in repr(answer)
    assert not rv.identify(process, both, [0.5, 0, 0, 0.5], assume=monotone).unmet


COINS = rv.Process.from_types(
    ["a", "b"], [0, 1], "uniform", lambda _, t: t, lambda _, t: t, {0: 0.9, 1: 0.1}
)


@pytest.mark.parametrize(
    ("heads", "tails", "value"),
    [
        ((1.0, 1.0), (1.0, 1.0), 0.9),  # Rates within each action,
        ((0.333, 0.666), (0.5, 0.5), 0.9),  # and within each context, take the declared shares.
        ((33.3, 66.6), (50, 50), 0.9),
        ((0.1, 0.1), (0.4, 0.4), 0.2),  # Joint rates and weighted counts have their own.
        ((100.5, 100), (401, 401), 0.2),
        ((1, 1), (4, 4), 0.2),
    ],
)
def test_how_a_table_weighs_its_contexts(heads, tails, value):
    table = {(a, 1, 0): n for a, n in zip("ab", heads, strict=True)}
    table |= {(a, 0, 1): n for a, n in zip("ab", tails, strict=True)}
    assert rv.identify(COINS, "a", observed=table).bounds == (value, value)


def test_types_and_contexts_may_have_the_same_names():
    assert COINS.value("a", {0: 0.3, 1: 0.7}) == Fraction(7, 10)
    assert COINS.value("a", {0: {1: 1}, 1: [1, 0]}) == Fraction(9, 10)


def test_a_comparison_of_sympy_numbers_is_a_truth():
    assert COINS.value(rv.mean(lambda t: t > sp.S.Half), [0.25, 0.75]) == Fraction(3, 4)


def test_a_quantile_is_judged_at_the_shares_of_the_log():
    process = rv.Process.from_types([0], [0, 1], 0, lambda _, t: 0, contexts={"x": 0.3, "y": 0.7})
    median = rv.quantile(lambda t, x: t if x == "x" else 5, 0.5)
    assert rv.identify(process, median).identified
    log = process.log({(0, 0, "x"): 800, (0, 0, "y"): 200})
    assert rv.evaluate(log, {"median": median})["median"].status == "bounded"


def test_idle_contexts_do_not_narrow_a_ratio_whose_denominator_is_hidden():
    ratio, widths = rv.mean(lambda t: t > 1, given=lambda t: t % 2), []
    for contexts in (None, range(20)):
        process = rv.Process.from_types([0], range(4), 0, lambda _, t: t // 2, contexts=contexts)
        value = rv.evaluate(process.simulate([0.25] * 4, 20_000), {"r": ratio})["r"].value
        widths.append(value.upper - value.lower)
    assert widths[1] == pytest.approx(widths[0], rel=0.03)


def test_a_log_bounds_nothing_about_a_group_that_it_lacks():
    log = COINS.log({(a, signal, 0): 50 for a in "ab" for signal in (0, 1)})
    absent = rv.evaluate(log, {"m": rv.mean(lambda t: t, given=lambda t, x: x == 1)})["m"]
    assert (absent.bounds.low, absent.bounds.high) == (0, 1)
    assert (absent.revealed_bounds.low, absent.revealed_bounds.high) == (0, 1)
    assert "anybody who meets its condition" in absent.notes[0]


Q = sp.Symbol("q")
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
        (lambda: rv.identify(PROCESS, ONE, observed={(0, (0, 0)): 0.3}), "sum to 0.3. Give a rate"),
        (lambda: COINS.value(rv.quantile(abs, 0.5), [Q, 1 - Q]), "needs numbers"),
        (lambda: rv.identify(PROCESS, lambda p: p.outcome[1]), r"ask for rv.mean\(function"),
        (lambda: rv.Process.from_types([0], [0, 1], 0, lambda _, t: (0, t * np.nan)), "NaN"),
        (lambda: rv.processes.menu({"a": {None: 1}}), "buying nothing"),
        (lambda: rv.processes.cascade([["a", None]]), "no click"),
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
