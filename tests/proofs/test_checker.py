import pytest
import sympy as sp
from hypothesis import assume, given, settings

import revelation as rv
from revelation.identification import inclusion_estimator
from revelation.processes import posted_price
from revelation.proofs import Derivation, Domain, Step, Table, indicator, total, unbiasedness
from tests.processes.strategies import cases

A = Domain("actions")
(i, j, k), a = A.indices("i j k"), A.elements("a")
f, p, m = Table("f", A), Table("p", A), Table("m", A, A, binary=True)
x, y = sp.symbols("x y")


def check(start, line, relation="==", **assumptions):
    step = Step(line, needs=list(assumptions), relation=relation)
    return Derivation("A step", start, [step], assumptions).check()


@pytest.mark.parametrize(
    ("start", "line", "relation", "assumptions"),
    [
        (total(indicator(i, a) * f(i), i), f(a), "==", {}),
        (total(f(i), i) * total(p(i), i), total(f(j) * p(k), k, j), "==", {}),
        (total(m(i, j) ** 2, i, j), total(m(j, i), i, j), "==", {}),
        (total(x, i), x * A.size, "==", {}),
        (
            total(p(i) * (x + f(i)), i),
            x + total(p(j) * f(j), j),
            "==",
            {"one": sp.Eq(total(p(i), i), 1)},
        ),
        (x, 1, "==", {"circle": sp.Eq(x, y), "back": sp.Eq(y, x), "one": sp.Eq(y, 1)}),
        (total(p(i) * f(i) ** 2, i), 0, ">=", {"positive": p(i) > 0}),
        (1 / y, 1 / (1 - x), ">", {"y": y > 0, "rest": 1 - x - y > 0}),
    ],
)
def test_true_steps_hold(start, line, relation, assumptions):
    assert check(start, line, relation, **assumptions).holds


@pytest.mark.parametrize(
    ("start", "line", "relation", "assumptions"),
    [
        (total(f(i), i) * total(p(i), i), total(f(i) * p(i), i), "==", {}),
        (total(m(i, j) * f(i), i, j), total(m(i, j) * f(j), i, j), "==", {}),
        (total(f(i), i), f(a), "==", {}),
        (total(indicator(i, a) * f(i) / p(i), i), f(a) / p(a), "==", {"only there": p(a) > 0}),
        (total(p(i) * f(i), i), total(f(i), i), "==", {"one": sp.Eq(total(p(i), i), 1)}),
        (f(i), 0, "==", {"only there": sp.Eq(f(a), 0)}),
        ((x**2 - y**2) / (x - y), x + y, "==", {}),
        (total(f(i) ** 2, i), 0, ">", {}),
        (1 - x, 0, ">", {"rest": 1 - x - y > 0}),
    ],
)
def test_false_steps_are_refuted(start, line, relation, assumptions):
    assert check(start, line, relation, **assumptions).status == "refuted"


def test_a_counterexample_is_one():
    found = check((x + y) ** 2, x**2 + y**2, positive=x > 3).counterexample
    assert found["x"] > 3
    assert found["y"] != 0


@pytest.mark.parametrize(
    ("start", "line", "relation", "assumptions", "reason"),
    [
        # False, but only from four actions up, where no counterexample is sought.
        (sp.prod(A.size - n for n in (1, 2, 3)), 0, "==", {}, "neither proved nor refuted"),
        # True, but beyond the rules.
        (A.size**2 - 3 * A.size + 2, 0, ">=", {}, "neither proved nor refuted"),
        (sp.sin(x) ** 2 + sp.cos(x) ** 2, 1, "==", {}, "cannot reason about"),
        (x * 0.1, x / 10, "==", {}, "cannot reason about"),
        (sp.Sum(f(i), (i, 1, 2)), total(f(i), i), "==", {}, "over a whole domain"),
        (f(Domain("contexts").elements("c")), 0, "==", {}, "a member of actions belongs"),
        (x, 0, "<", {"up": x > 1, "down": x < 0}, "may conflict"),
        (x**9999, (x + y) ** 9999, "==", {"zero": y**2 <= 0}, "too large"),
    ],
)
def test_what_cannot_be_decided_never_holds(start, line, relation, assumptions, reason):
    verdict = check(start, line, relation, **assumptions)
    assert (verdict.status, bool(verdict)) == ("undecided", False)
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("steps", "assumptions", "message"),
    [
        ([], {}, "at least one"),
        ([Step(x, needs=["positivity"])], {}, "needs 'positivity'"),
        ([Step(x)], {"equal": x == y}, "not a relation"),
        ([Step(x, relation="=")], {}, "relation must be"),
        ([Step(y, relation="<"), Step(x, relation=">")], {}, "say nothing"),
        ([Step("x")], {}, "must be a SymPy expression"),
    ],
)
def test_a_malformed_derivation_is_refused(steps, assumptions, message):
    with pytest.raises(rv.InputError, match=message):
        Derivation("Malformed", x, steps, assumptions).check()


@settings(max_examples=15)
@given(cases())
def test_each_estimator_that_identify_finds_has_a_proof_and_a_shifted_one_has_none(case):
    estimator = rv.identify(case.process, case.target).estimator
    assume(estimator is not None)
    assert unbiasedness(case.process, case.target).check().holds
    shifted = {record: value + 1 for record, value in estimator.items()}
    assert unbiasedness(case.process, case.target, shifted).check().status == "refuted"


def test_a_process_with_symbols_gets_a_proof_with_its_positivity():
    process = posted_price([10, 20, 30], {10: x, 20: y, 30: 1 - x - y})
    derivation = unbiasedness(process, 20)
    assert derivation.check().holds
    assert (y > 0) in derivation.assumptions.values()
    assert derivation.scope == "checked for 3 actions and 4 reward vectors"
    assert r"\frac{20}{y}" in derivation._repr_latex_()
    with pytest.raises(rv.InputError, match="not computable"):
        unbiasedness(process, 20, inclusion_estimator(process, 20))
    with pytest.raises(rv.InputError, match="not identified"):
        unbiasedness(process.subs(y=0), 20)
