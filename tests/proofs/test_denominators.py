"""A denominator counts from the moment that it is written."""

import pytest
import sympy as sp

from revelation import InputError
from revelation.proofs import Abs, Derivation, Max, Step, indicator, total
from tests.proofs.steps import one_step
from tests.proofs.worlds import A, a, b, f, i, m, p, x

IPS = total(p(i) * indicator(i, a) * f(i) / p(i), i)
q = sp.Symbol("q")


@pytest.mark.parametrize("assumed", [[], [sp.Eq(p(a), 0)], [p(a) > 0], [p(i) >= 0]])
def test_ips_is_not_unbiased_without_positivity(assumed):
    verdict = one_step(IPS, "==", f(a), *assumed).check()
    assert verdict.status == "refuted"
    assert "divides by zero" in verdict.reason
    assert any(name[0] == "p" and value == 0 for name, value in verdict.counterexample.items())


def test_ips_is_unbiased_with_it_and_shows_what_was_cancelled():
    derivation = one_step(IPS, "==", f(a), p(i) > 0)
    assert derivation.check().holds
    assert "after dividing by p(i)" in repr(derivation)
    assert r"\sum_{i}" in derivation._repr_latex_()


@pytest.mark.parametrize(
    ("line", "value", "divisor"),
    [
        (p(a) / p(a), 1, p(a)),
        (p(a) * p(a) ** -1, 1, p(a)),
        (p(a) ** 3 * sp.Pow(p(a), -2), p(a), p(a)),
        (sp.Mul(p(a), 1 / p(a)), 1, p(a)),
        (sp.Mul(0, 1 / p(a), evaluate=False), 0, p(a)),
        (0 / p(a), 0, p(a)),
        (sp.S.Zero * (1 + 1 / p(a)), 0, p(a)),
        (1 / p(a) - 1 / p(a), 0, p(a)),
        (1 / (1 / p(a)), p(a), p(a)),
        ((1 / p(a)) ** 0, 1, p(a)),
        ((p(a) - x) / (p(a) - x), 1, p(a) - x),
        (x / x, 1, x),
        (q * f(a) / q, f(a), q),
        (m(a) / m(a), 1, m(a)),
        (indicator(a, b) / indicator(a, b), 1, indicator(a, b)),
        ((A.size - 1) / (A.size - 1), 1, A.size - 1),
        (total(p(i), i) / total(p(i), i), 1, total(p(i), i)),
        (0 * total(1 / p(i), i), 0, p(i)),
        (total(p(i) / p(i), i).subs(i, a), A.size, p(i)),
        ((f(a) / f(a)).subs(f(a), p(b)), 1, p(b)),
        (sp.simplify(p(a) / p(a)), 1, p(a)),
        (sp.expand(p(a) * (1 + 1 / p(a))), p(a) + 1, p(a)),
        (Max(p(a), 0) / Max(p(a), 0), 1, Max(p(a), 0)),
        (Abs(p(a)) / abs(p(a)), 1, p(a)),
        (indicator(1 / p(a) > 0) * 0, 0, p(a)),
        (indicator(sp.Eq(1 / p(a), 1 / p(a), evaluate=False)), 1, p(a)),
        (total(1 + 0 * total(1 / p(i), i), i, where=p(i) > 0), total(indicator(p(i) > 0), i), p(i)),
        (total(p(i) / p(i), i, where=f(i) > 0), total(indicator(f(i) > 0), i), p(i)),
    ],
    ids=str,
)
def test_every_way_to_divide_needs_a_divisor_that_is_not_zero(line, value, divisor):
    assert one_step(line, "==", value).check().status == "refuted"
    assert one_step(value, "==", line).check().status == "refuted"
    assert one_step(line, "==", value, sp.Ne(divisor, 0)).check().holds


@pytest.mark.parametrize(
    "condition",
    [
        lambda: sp.Eq(1 / p(a), 1 / p(a)),
        lambda: sp.And(x > 0, sp.Ne(x / x, x / x)),
        lambda: sp.Or(1 / x > 0, 1 / x <= 0),
        lambda: sp.Implies(1 / x > 0, 1 / x > 0),
    ],
)
def test_a_condition_that_sympy_decides_is_refused_with_its_denominator(condition):
    for use in (indicator, lambda where: total(f(i), i, where=where)):
        with pytest.raises(InputError, match="evaluate=False"):
            use(condition())


def test_a_sum_divides_only_in_the_terms_that_it_keeps():
    logged = total(p(i) * indicator(i, a) * f(i) / p(i), i, where=p(i) > 0)
    assert one_step(logged, "==", f(a), p(a) > 0).check().holds
    assert one_step(logged, "==", f(a)).check().status == "refuted"


def test_a_later_line_may_not_divide_by_zero():
    steps = [Step(f(a) * p(a) / p(a)), Step(f(a))]
    assert Derivation("There and back", f(a), steps).check().step == 1


def test_an_assumption_may_not_hide_a_denominator():
    hiding = sp.Eq(f(a), p(a) / p(a))
    assert "keeps p(a) from being 0" in one_step(f(a), "==", 1, hiding).check().reason
    assert one_step(f(a), "==", 1, hiding, p(a) > 0).check().holds
    guarded = sp.Implies(p(i) > 0, sp.Eq(f(i), 1 / p(i)))
    assert one_step(p(a) * f(a), "==", 1, guarded, p(a) > 0).check().holds
    assert one_step(p(a), "!=", 0, guarded).check().status == "refuted"
