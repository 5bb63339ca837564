"""What the checker knows of order. Each true step has a neighbour that is false."""

from itertools import product
from random import Random
from unittest.mock import patch

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import And, Eq, Implies, Ne, Not, Or

from revelation.proofs import Abs, Domain, Max, Min, Table, constants, derivation, indicator, total
from tests.proofs.steps import one_step
from tests.proofs.worlds import COMPARE, A, World, a, b, f, g, i, j, m, p, x, y, z

TENTH, pi = sp.Rational(1, 10), Table("pi", A)
DISTRIBUTION = [p(i) >= 0, Eq(total(p(i), i), 1)]
MEAN = total(p(i) * f(i), i)
#: Each is true, and false without any one of its assumptions.
NEEDED = {
    "a bound keeps from 0": (f(a) * p(a) / p(a), "==", f(a), p(i) >= TENTH),
    "a bound on a weight": (1 / p(a), "<=", 10, p(i) >= TENTH),
    "transitivity": (x, "<", z, x <= y, y < z),
    "antisymmetry": (x, "==", y, x <= y, y <= x),
    "products": (x * z, "<=", y * f(a), x >= 0, x <= y, z >= 0, z <= f(a)),
    "a binary factor": (m(a) * x, "<=", x, x >= 0),
    "a term of a sum": (p(a), "<=", 1, *DISTRIBUTION),
    "two terms": (p(a) + p(b), "<=", 1, *DISTRIBUTION, Ne(a, b)),
    "a sum with a positive term": (total(p(i), i), ">", 0, p(i) >= 0, p(a) > 0),
    "a sum of squares that is 0": (f(a), "==", 0, Eq(total(f(i) ** 2, i), 0)),
    "a mean is within the range": (MEAN, "<=", x, *DISTRIBUTION, f(i) <= x),
    "Jensen": (total(p(i) * f(i) ** 2, i), ">=", MEAN**2, *DISTRIBUTION),
    "Markov": (x * total(p(i), i, where=f(i) >= x), "<=", MEAN, p(i) >= 0, f(i) >= 0),
    "Min that does not bind": (sp.Min(x, y), "==", x, x <= y),
    "Max keeps from 0": (p(a) / sp.Max(p(a), x), "<=", 1, x > 0),
    "Abs of a mean": (sp.Abs(MEAN), "<=", total(p(i) * sp.Abs(f(i)), i), p(i) >= 0),
    "overlap": (pi(a) / p(a), ">", 0, Implies(pi(i) > 0, p(i) > 0), pi(a) > 0),
    "its contrapositive": (pi(a), "<=", 0, Implies(pi(i) > 0, p(i) > 0), Eq(p(a), 0)),
    "a choice": (x * y, "==", 0, Or(Eq(x, 0), Eq(y, 0))),
    "a negation": (x, "<", 1, Not(And(x >= 1, y > 0)), y > 1),
    "equal members": (f(g(a)), "==", f(g(b)), Eq(a, b)),
    "monotone": (f(a), ">=", f(b), Implies(p(i) <= p(j), f(i) >= f(j)), p(a) < p(b)),
}
#: Each is true, and false if strict or the other way round.
TIGHT = {
    "binary": (m(a), 1),
    "binaries": (m(a) + m(b), 1 + m(a) * m(b)),
    "indicator": (indicator(a, b), 1),
    "a count": (total(m(i), i), A.size),
    "a square": (2 * x * y, x**2 + y**2),
    "a quadratic form": (x * y + y * z + z * x, x**2 + y**2 + z**2),
    "a variance": (x * (1 - x), sp.Rational(1, 4)),
    "Cauchy–Schwarz": (MEAN**2, total(p(i) ** 2, i) * total(f(i) ** 2, i)),
    "Min": (Min(x, y, z), (x + y) / 2),
    "Max": (Max(x + y, 0), Max(x, 0) + Max(y, 0)),
    "triangle": (Abs(x - z), Abs(x - y) + Abs(y - z)),
}


@pytest.mark.parametrize("name", NEEDED)
def test_a_step_holds_with_its_assumptions_and_is_refuted_without_any(name):
    start, relation, line, *assumed = NEEDED[name]
    assert one_step(start, relation, line, *assumed).check().holds
    for at in range(len(assumed)):
        fewer = assumed[:at] + assumed[at + 1 :]
        assert one_step(start, relation, line, *fewer).check().status == "refuted"


@pytest.mark.parametrize("name", TIGHT)
def test_a_tight_inequality_holds_and_no_more(name):
    low, high = TIGHT[name]
    assert one_step(low, "<=", high).check().holds
    assert not proved_unguarded(one_step(low, "<", high))
    assert one_step(low, ">=", high).check().status == "refuted"


@pytest.mark.parametrize(
    "assumed",
    [
        [x < y, y < z, z < x],
        [*DISTRIBUTION, p(a) > 1],
        [Implies(pi(i) > 0, p(i) > 0), pi(a) > 0, Eq(p(a), 0)],
        [Eq(2 * m(a), 1)],
        [Eq(2 * A.size, 3)],
    ],
)
def test_contradictory_assumptions_prove_nothing(assumed):
    verdict = one_step(x, "==", x, *assumed).check()
    assert verdict.status == "undecided"
    assert "conflict" in verdict.reason


def proved_unguarded(chain):
    """The rules' own verdict, without the search for counterexamples that guards them."""
    with (
        patch.object(derivation, "counterexample", return_value=None),
        patch.object(derivation, "can_hold", return_value=True),
    ):
        return chain.check().holds


B = Domain("contexts")
q, c, d = Table("q", B, A), B.indices("i"), B.elements("d")
SUM_F, SUM_P, LOGGED = total(f(i), i), total(p(i), i), p(i) > 0
#: Each is false, and is one slip away from a rule.
TRAPS = {
    "terms that cancel": (SUM_F, "!=", 0, Ne(f(i), 0)),
    "one term twice": (p(a) + p(g(a)), "<=", SUM_P, p(i) >= 0),
    "a term that is all": (p(i), "<", SUM_P, LOGGED),
    "a product of sums": (SUM_F * SUM_P, "<=", MEAN, p(i) >= 0, f(i) >= 0),
    "Min of sums": (Min(SUM_F, SUM_P), "<=", total(Min(f(i), p(i)), i)),
    "a constant inside": (total(f(i) + 1, i), "<=", SUM_F + 1),
    "another context's weights": (total(q(c, i), i), "==", 1, Eq(total(q(d, i), i), 1)),
    "one name in two domains": (total(1, c), "==", total(1, i)),
    "one name for two tables": (Table("m", A)(a), "<=", 1, m(a) <= 1),
    "a captured index": (total(f(i) * p(j), j), "==", MEAN, Eq(total(p(i), i), 1)),
    "a converse": (pi(a), ">", 0, Implies(pi(i) > 0, p(i) > 0), p(a) > 0),
    "roots": (x, "<=", y, x**2 <= y**2),
    "reciprocals": (1 / x, "<=", 1 / y, x >= y, Ne(x * y, 0)),
    "an odd power": (x**3 * y**2, ">=", 0, Ne(y, 0)),
    "an even power": (x, ">=", 0, x * y**2 >= 0),
    "a guarded Min": (p(a), "!=", 0, total(Min(1 / p(i), 1), i, where=LOGGED) >= 0),
    "a guarded sum": (x, "!=", 0, Implies(x > 0, total(f(i) ** 2 / x, i) > 1)),
    "a guarded term": (p(a), "!=", 0, Implies(x > 0, total(1 / p(i) ** 2, i) > 1)),
    "a guarded condition": (x, "!=", 0, Implies(x > 0, indicator(1 / x > 1) > 0)),
    "a guarded equation": (x * y, "==", 1, Implies(Ne(x, 0), Eq(y, 1 / x))),
    "a guard that cancels": (total(p(i) / p(i), i, where=LOGGED), "==", A.size),
    "a binary denominator": (total(1 / m(i), i, where=m(i) > 0), "==", A.size),
    "a side that is not taken": (1 / Max(SUM_F, 1), "<=", 0, SUM_F <= 0),
    "merged members": (indicator(a, b) * f(a) + f(b), "==", 2 * f(a), Eq(f(g(a)), f(g(b)))),
}


@pytest.mark.parametrize("name", TRAPS)
def test_the_rules_alone_reject_a_near_miss(name):
    assert not proved_unguarded(one_step(*TRAPS[name]))
    assert one_step(*TRAPS[name]).check().status == "refuted"


@settings(max_examples=25)
@given(st.integers())
def test_the_rules_never_prove_what_is_false_or_undefined_in_some_world(seed):
    world = World(Random(seed))
    assumed = [world.assumption() for _ in range(3)]
    left, relations, right = world.falsehoods()
    for relation in relations:
        assert not proved_unguarded(one_step(left, relation, right, *assumed))


comparisons = st.tuples(st.integers(0, 3), st.sampled_from(list(COMPARE)), st.integers(0, 3))


@given(st.lists(comparisons.filter(lambda c: c[0] != c[2]), min_size=2, max_size=6))
def test_an_order_among_four_numbers_is_proved_just_when_it_follows(stated):
    (first, relation, second), *assumed = stated
    numbers = constants("s t u v")
    orders = [
        ranks
        for ranks in product(range(4), repeat=4)
        if all(COMPARE[op](ranks[left], ranks[right]) for left, op, right in assumed)
    ]
    follows = all(COMPARE[relation](ranks[first], ranks[second]) for ranks in orders)
    relations = [sp.Rel(numbers[left], numbers[right], op) for left, op, right in assumed]
    chain = one_step(numbers[first], relation, numbers[second], *relations)
    assert proved_unguarded(chain) == follows


@settings(max_examples=20)
@given(st.lists(st.integers(-2, 2), min_size=8, max_size=8))
def test_the_least_value_of_a_polynomial_in_binary_entries_is_its_bound(weights):
    def polynomial(*bits):
        terms = product(*([1, bit] for bit in bits))
        return sum(w * sp.prod(term) for w, term in zip(weights, terms, strict=True))

    least = min(polynomial(*bits) for bits in product((0, 1), repeat=3))
    written = polynomial(m(a), m(b), indicator(x > 0))
    assert proved_unguarded(one_step(written, ">=", least))
    assert not proved_unguarded(one_step(written, ">", least))
