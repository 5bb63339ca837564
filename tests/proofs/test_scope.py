"""What a verdict is about, and what it must not depend on."""

import pytest
from sympy import Eq, Ne, Or, Rational

from revelation.proofs import Claim, indicator, total
from tests.proofs.steps import one_step
from tests.proofs.worlds import A, a, b, f, i, j, m, p, x

ONE = Eq(total(p(i), i), 1)


@pytest.mark.parametrize(
    ("assumed", "scope"),
    [
        ([ONE, p(i) > 0], "any number of actions"),
        ([ONE, Eq(p(i), 1 / A.size)], "any number of actions"),
        ([ONE, Eq(p(i), Rational(1, 2))], "exactly 2 actions"),
        ([ONE, Eq(p(i), Rational(1, 7))], "exactly 7 actions"),
        ([ONE, p(i) >= Rational(1, 1000)], "at most 1000 actions"),
        ([ONE, p(i) >= Rational(1, 5), p(i) <= Rational(1, 2)], "2 to 5 actions"),
        ([ONE, Eq(p(i), x), x >= Rational(1, 10)], "at most 10 actions"),
        ([Eq(A.size, 3)], "exactly 3 actions"),
        ([Ne(a, b)], "any number of actions from 2 up"),
        ([Eq(indicator(i, a) + indicator(i, b), 1)], "only those numbers of actions"),
        (
            [Or(*(Eq(i, named) for named in A.elements("c d e g h k")))],
            "only those numbers of actions",
        ),
        (
            [p(i) >= 0, p(i) <= 9, Or(Eq(i, j), abs(p(i) - p(j)) >= 1)],
            "only those numbers of actions",
        ),
        ([Eq(total(2 * m(i) - 1, i), 0)], "only those numbers of actions"),
    ],
)
def test_the_scope_is_the_sizes_that_the_assumptions_allow(assumed, scope):
    derivation = one_step(total(indicator(i, a) * f(i), i), "==", f(a), *assumed)
    assert derivation.check().holds
    assert derivation.scope.removesuffix(" that the assumptions allow") == f"for {scope}"
    general = one_step(total(f(i), i), "==", total(f(j), j))
    assert Claim("both", "Both.", [general, derivation]).scope == derivation.scope


def test_assumptions_that_no_size_allows_have_no_scope():
    derivation = one_step(f(a), "==", f(a), ONE, p(i) > 1)
    assert not derivation.check()
    assert derivation.scope == "for no number of actions"


def test_a_size_is_in_the_scope_though_no_line_mentions_it():
    assert one_step(x, "==", x, A.size <= 4).scope == "for at most 4 actions"


def verdicts(names):
    """Steps in which the order of indices decides which term is rewritten, or which case is met."""
    (i, j, k), (a, b) = A.indices(" ".join(names[:3])), A.elements(" ".join(names[3:]))
    steps = [
        (total(f(i) * p(j), i, j), "==", total(f(k), k), Eq(total(p(k), k), 1)),
        (total(f(j) * p(i), j), "==", total(f(j) * p(j), j)),
        (total(f(j) / total(p(k) * p(i), k), j), ">", 0, p(j) > 0, f(k) > 0),
        (f(a) * p(b), "==", p(b) - f(b) * p(b), Eq(f(a) + f(b), 1)),
        (indicator(a, b) * f(a) * p(i), "==", indicator(b, a) * f(b) * p(j)),
    ]
    return [(v.status, v.step, v.reason) for v in (one_step(*step).check() for step in steps)]


@pytest.fixture(scope="module")
def expected():
    found = verdicts(["i", "j", "k", "a", "b"])
    assert [status for status, _, _ in found] == ["holds", "refuted", "holds", "holds", "refuted"]
    return found


@pytest.mark.parametrize(
    "names", ["z y x w v", "#0 #1 @0 @1 ~0", "@0 #0 ^0 ~000000 #1", "i001 i000 i004 i003 i002"]
)
def test_a_verdict_does_not_depend_on_the_names_of_indices(names, expected):
    assert verdicts(names.split()) == expected


def test_a_verdict_does_not_depend_on_what_was_checked_before(expected):
    for count in range(100):
        assert one_step(total(count * f(i), i), "==", count * total(f(j), j)).check().holds
        if count in (4, 99):
            assert verdicts(["i", "j", "k", "a", "b"]) == expected
