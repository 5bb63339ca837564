from fractions import Fraction
from itertools import count

import numpy as np
import pytest
import sympy as sp
from hypothesis import given

import revelation as rv
from revelation.processes import bandit_feedback, posted_price
from tests.processes.strategies import cases

p = sp.Symbol("p")


def declare(**changes):
    declaration = {
        "actions": ["a", "b"],
        "rewards": [{"a": 0, "b": 1}, {"a": 1, "b": 1}],
        "logging": {"a": 0.5, "b": 0.5},
        "reveal": lambda action, reward: {action},
    }
    return rv.Process(**declaration | changes)


@given(cases())
def test_the_matrix_is_the_law_of_the_records(case):
    rows = zip(case.process.records, case.process.matrix().tolist(), strict=True)
    assert {(record.action, record.seen): row for record, row in rows} == case.law


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"logging": {"a": 0.5, "b": 0.4}}, "logging policy sum to 0.9, not to 1"),
        ({"logging": {"a": p, "b": p}}, r"sum to 2\*p"),
        ({"logging": {"a": 1.5, "b": -0.5}}, "'b' is -0.5, below 0"),
        ({"logging": {"a": sp.sqrt(p), "b": 1 - sp.sqrt(p)}}, "ratio of polynomials"),
        ({"logging": {"a": float("nan"), "b": 1}}, "finite number, not nan"),
        ({"logging": {"c": 1}}, "names 'c', which is not one of the actions"),
        ({"reveal": lambda action, reward: {"c"}}, "reveals 'c', which is not one of the actions"),
        ({"reveal": lambda action, reward: {frozenset("a"): 0.7}}, "sum to 0.7"),
        ({"reveal": lambda action, reward: action}, "Return a set of actions"),
        ({"reveal": lambda action, reward: None}, "Return a set of actions"),
        ({"reveal": lambda action, reward: reward["c"]}, "raised KeyError"),
        ({"reveal": lambda action: {action}}, "must take 2 arguments"),
        ({"reveal": {"a"}}, "must be a function"),
        ({"actions": ["a", "a"]}, "'a' twice"),
        ({"actions": []}, "empty"),
        ({"rewards": [{"a": 0}]}, r"rewards\[0\].*one reward for each action"),
        ({"rewards": [[0, "high"]]}, "finite number, not 'high'"),
        ({"contexts": {"new": 0.5, "old": 0.6}}, "contexts sum to 1.1"),
        ({"contexts": ["new", "old"], "logging": {"new": "a"}}, "no entry for context 'old'"),
    ],
)
def test_a_bad_declaration_gets_one_clear_error(changes, message):
    with pytest.raises(rv.InputError, match=message):
        declare(**changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": count()}, "limit is 1,000 actions"),
        ({"rewards": ([n, 0] for n in count())}, "limit is 5,000 reward vectors"),
        ({"contexts": count()}, "limit is 100 contexts"),
        ({"actions": range(250), "rewards": [[0] * 250] * 5000}, "1,250,000.*is 1,200,000"),
    ],
)
def test_a_process_past_a_limit_is_refused_before_its_rule_runs(changes, message):
    with pytest.raises(rv.InputError, match=message):
        declare(**changes, reveal=lambda action, reward: pytest.fail("The rule ran."))


def test_all_the_vectors_of_many_actions_are_refused_without_being_listed():
    with pytest.raises(rv.InputError, match="limit is 5,000 reward vectors"):
        bandit_feedback(range(400))


def test_floats_are_read_as_the_numbers_that_they_round():
    assert declare(logging={"a": 1 / 3, "b": 2 / 3}).logging["a"] == sp.Rational(1, 3)
    assert declare(logging={"a": 0.1 * p, "b": 1 - 0.1 * p}).logging["a"] == p / 10
    process = posted_price([19.99], cost=5)
    assert process.record(19.99, {19.99: 19.99 - 5}) in process.records


def test_symbols_take_numbers_later():
    q, w = sp.symbols("q w")

    def symbolic(p, q, w):
        return declare(
            logging={"a": p, "b": 1 - p},
            reveal=lambda action, reward: {frozenset({action}): q, frozenset(): 1 - q},
            contexts={"new": w, "old": 1 - w},
        )

    filled = symbolic(p, q, w).subs({p: 0.25}, q=Fraction(1, 3)).subs(w=0.5)
    direct = symbolic(0.25, Fraction(1, 3), 0.5)
    assert filled.matrix("old") == direct.matrix("old")
    assert filled.contexts == direct.contexts
    with pytest.raises(rv.InputError, match="below 0"):
        symbolic(p, q, w).subs(p=2)
    with pytest.raises(rv.InputError, match="no symbol z"):
        symbolic(p, q, w).subs(z=1)
    with pytest.raises(rv.InputError, match="needs numbers, not the symbols p, q, w"):
        symbolic(p, q, w).simulate([0.5, 0.5])


def test_each_context_has_its_own_logging_rule_and_population():
    process = declare(
        contexts={"new": 0.25, "old": 0.75},
        logging={"new": "a", "old": {"a": 0.5, "b": 0.5}},
        reveal=lambda action, reward, context: set(reward) if context == "new" else {action},
    )
    assert process.inclusion_probability("b", "new") == [1, 1]
    assert process.inclusion_probability("b", "old") == [sp.S.Half] * 2
    population = {"new": [1, 0], "old": [0.5, 0.5]}
    assert process.value("a", population) == sp.Rational(3, 8)
    assert process.value({"new": "b", "old": "a"}, population) == sp.Rational(5, 8)


def test_a_policy_that_reads_two_ways_is_refused():
    with pytest.raises(rv.InputError, match="could map contexts to actions or"):
        bandit_feedback([0, 1], {0: 0, 1: 1}, contexts=[0, 1])


@given(cases())
def test_simulated_records_follow_the_law(case):
    rows, log = 20_000, case.process.simulate(case.population, rows=20_000, seed=0)
    expected = np.array([case.law[r.action, r.seen] for r in case.process.records], float)
    chances = np.clip(expected @ np.array(case.population, float), 0, 1)
    assert np.all(
        abs(log.parts.whole.totals - rows * chances)
        <= 5 * np.sqrt(rows * chances * (1 - chances)) + 1e-6
    )


def test_own_records_are_counted_and_the_first_impossible_one_is_named():
    process = posted_price([10, 20, 30], {10: 0.5, 30: 0.5})
    sale, refusal = (10, {10: 10}), (30, {30: 0})
    log = process.log([sale, refusal, sale], counts=[2, 5, 1])
    assert {
        r.action: n for r, n in zip(process.records, log.parts.whole.totals, strict=True) if n
    } == {
        10: 3,
        30: 5,
    }
    assert list(process.log(list(log))) == list(log)
    for records, message in [
        ([sale, (30, {10: 0, 20: 0, 30: 30}), (20, {})], r"records\[1\].*No reward vector"),
        ([sale, sale, (20, {20: 0, 30: 0})], r"records\[2\].*never logged"),
        ([(15, {})], r"records\[0\].*names 15"),
        ([10], r"records\[0\] is 10"),
        ([], "no records"),
    ]:
        with pytest.raises(rv.InputError, match=message):
            process.log(records)
    with pytest.raises(rv.InputError, match="whole number"):
        process.log([sale], counts=[0.5])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"population": [1]}, "has 1 probabilities, but the process has 2"),
        ({"population": [0.5, 0.6]}, "sum to 1.1"),
        ({"population": [0.5, 0.5], "rows": 0}, "rows must be"),
        ({"population": [0.5, 0.5], "seed": -1}, "seed must be"),
    ],
)
def test_a_bad_simulation_is_refused(arguments, message):
    with pytest.raises(rv.InputError, match=message):
        declare().simulate(**arguments)


def test_labels_stay_text_in_latex():
    process = bandit_feedback(["$5_off", "50%"])
    assert "$5_off → {$5_off: 0}" in repr(process)
    latex = process._repr_latex_()
    assert r"\$\text{5}\_\text{off" in latex
    assert latex.count("$") - latex.count(r"\$") == 2


def test_a_policy_may_list_its_probabilities_as_a_population_does():
    listed = rv.processes.posted_price([10, 20, 30], logging=[0.25, 0, 0.75])
    assert listed.logging == rv.processes.posted_price([10, 20, 30], {10: 0.25, 30: 0.75}).logging
    with pytest.raises(rv.InputError, match="3 actions, but the target policy lists 2"):
        rv.identify(listed, [0.5, 0.5])
    with pytest.raises(rv.InputError, match="a process's simulate or log"):
        rv.evaluate(listed, 10)
