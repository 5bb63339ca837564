"""Whether statements about particular members can all be true: a search through cases.

The cases are the sides of a condition, the values of a binary entry, whether two members are the
same, the options of a clause, and the signs of a product's factors. Each ends in a certificate.
A case that its contradiction did not use is not split further (conflict-directed backjumping).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, reduce
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from revelation.proofs.certificates import (
    ONE,
    Inequality,
    Polynomial,
    added,
    contradiction,
    multiplied,
    nonlinear_contradiction,
)
from revelation.proofs.members import simplicity
from revelation.proofs.terms import Undecided, masked, outermost
from revelation.proofs.written import OPPOSITE, RELATIONS, If, Signs, divisors

ANY: Signs = frozenset({-1, 0, 1})
#: Limits on the work: the cases for one goal and for all, and the terms of what is factored.
_MOST_CASES, _MOST_CASES_IN_ALL, _MOST_FACTORED = 1_500, 6_000, 150


class Sign(NamedTuple):
    """The expression is defined, and has one of these signs."""

    expression: sp.Expr
    signs: Signs


def sign(expression: sp.Expr, relation: str) -> Sign:
    return Sign(expression, RELATIONS[relation])


class Fact(NamedTuple):
    """At least one of the options is true."""

    options: tuple[Sign, ...]
    #: A bit for the goal, and for each case of the search, that it rests on.
    cases: int = 0


class Case(NamedTuple):
    """What is true in one case, and what may then be replaced by what."""

    holds: Sequence[Sign]
    replaced: dict[sp.Expr, sp.Expr]


class Known(NamedTuple):
    """The signs that are left to one polynomial."""

    expression: sp.Expr
    signs: Signs
    cases: int


class Search:
    """Refutes sets of facts. It errs only by failing to."""

    def __init__(self) -> None:
        self._unknowns: dict[sp.Expr, int] = {}
        self._polynomial = cache(self._expanded)
        self._key = cache(self._scaled)
        self._factors: dict[sp.Expr, list[tuple[sp.Expr, int]]] = {}
        self._visited = self._limit = 0

    def refutes(self, denial: Sign, facts: Sequence[Sequence[Sign]]) -> bool:
        self._limit = min(self._visited + _MOST_CASES, _MOST_CASES_IN_ALL)
        try:
            given = [Fact((denial,), 1), *(Fact(tuple(options)) for options in facts)]
            return self._refutation(given, 2) is not None
        except Undecided:
            return False

    def _refutation(self, facts: list[Fact], bit: int) -> int | None:
        """The cases that a contradiction rests on, or None if none is found."""
        self._visited += 1
        if self._visited > self._limit:
            raise Undecided
        settled = self._propagated(facts)
        if isinstance(settled, int):
            return settled
        known, undecided = settled
        inequalities = [row for each in known for row in self._inequalities(each)]
        if (used := contradiction(inequalities)) is not None:
            return used
        if (split := next(_splits(known, undecided), None)) is None:
            zeros = [next(self._inequalities(each)) for each in known if each.signs == {0}]
            inequalities.sort(key=lambda row: not row.cases)
            return nonlinear_contradiction(inequalities, zeros)
        cases, needed = split
        for holds, replaced in cases:
            within = [*_replaced(facts, replaced, bit), *(Fact((each,), bit) for each in holds)]
            used = self._refutation(within, bit << 1)
            if used is None or not used & bit:
                return used
            needed |= used & ~bit
        return needed

    def _propagated(self, facts: list[Fact]) -> int | tuple[list[Known], list[Fact]]:
        """What is known outright and the facts that still have options, or a contradiction."""
        known: dict[Any, Known] = {}
        progress = True
        while progress:
            pending, facts, progress = facts, [], False
            for options, cases in pending:
                left = []
                for option in options:
                    key, direction, possible = self._key(option.expression)
                    signs, reasons = _times(option.signs, direction), 0
                    if key in known:
                        _, possible, reasons = known[key]
                    if possible <= signs:
                        break
                    if possible & signs:
                        scaled = direction * option.expression
                        left.append((option, key, Known(scaled, possible & signs, reasons)))
                    else:
                        cases |= reasons
                else:
                    if not left:
                        return cases
                    if len(left) > 1:
                        facts.append(Fact(tuple(option for option, _, _ in left), cases))
                        continue
                    _, key, learned = left[0]
                    known[key] = learned = learned._replace(cases=learned.cases | cases)
                    facts += [Fact(each, learned.cases) for each in self._consequences(learned)]
                    progress = True
        return list(known.values()), facts

    def _consequences(self, known: Known) -> Iterator[tuple[Sign, ...]]:
        """What the sign of f^k·g says of the signs of f and g."""
        if not (factors := self._factored(known.expression)):
            return
        (first, power), *others = factors
        rest = sp.Mul(*(factor ** (2 - k % 2) for factor, k in others))
        yield from ((sign(factor, "!="),) for factor, k in factors if k < 0)
        if 0 not in known.signs:
            yield (sign(first, "!="),)
        yield sign(first, "<="), Sign(rest, known.signs)
        yield sign(first, ">="), Sign(rest, _times(known.signs, -1 if power % 2 else 1))

    def _factored(self, expression: sp.Expr) -> list[tuple[sp.Expr, int]]:
        """Factors and their powers, or none where that would say nothing new."""
        if expression not in self._factors:
            polynomial, factors = self._polynomial(expression), []
            linear = all(len(monomial) < 2 for monomial in polynomial) and not divisors(expression)
            if not linear and len(polynomial) <= _MOST_FACTORED:
                function, parts = masked(expression)
                powers = [f.as_base_exp() for f in sp.Mul.make_args(sp.factor(function))]
                factors = [(base.xreplace(parts), int(power)) for base, power in powers]
                factors.sort(key=lambda pair: (pair[0].is_number, len(self._polynomial(pair[0]))))
            self._factors[expression] = factors
        return self._factors[expression]

    def _inequalities(self, known: Known) -> Iterator[Inequality]:
        for direction in (1, -1):
            if -direction not in known.signs:
                polynomial = added({}, self._polynomial(known.expression), direction)
                yield Inequality(polynomial, 0 not in known.signs, known.cases)

    def _scaled(self, expression: sp.Expr) -> tuple[Any, int, Signs]:
        """What the expression's multiples share, this one's direction, and its possible signs."""
        if not (polynomial := self._polynomial(expression)):
            return None, 1, RELATIONS["=="]
        leading = polynomial[max(polynomial)]
        key = frozenset((m, (c / leading).as_integer_ratio()) for m, c in polynomial.items())
        return key, 1 if leading > 0 else -1, ANY if max(polynomial) else RELATIONS[">"]

    def _expanded(self, part: sp.Expr) -> Polynomial:
        """A polynomial in which all else, a reciprocal too, is one unknown."""
        if part.is_Rational:
            return added({}, ONE, Fraction(part.p, part.q))
        if part.is_Add:
            return reduce(added, map(self._polynomial, part.args))
        if part.is_Mul:
            return reduce(multiplied, map(self._polynomial, part.args))
        if part.is_Pow and abs(part.exp) > 1:
            base = part.base if part.exp > 0 else sp.Pow(part.base, -1, evaluate=False)
            return reduce(multiplied, [self._polynomial(base)] * abs(int(part.exp)))
        return {(self._unknowns.setdefault(part, len(self._unknowns)),): Fraction(1)}


def _splits(known: list[Known], undecided: list[Fact]) -> Iterator[tuple[list[Case], int]]:
    """Lists of cases that cover everything, each with what that rests on. The goal's come first."""
    for of_goal in (True, False):
        facts = [each for each in known if bool(each.cases) == of_goal]
        for each in facts:
            if (part := _conditional(each)) is not None:
                # A condition is defined only because an expression that has it is.
                yield _values(part), each.cases if divisors(part) else 0
        for options, cases in sorted(undecided, key=lambda fact: len(fact.options)):
            if bool(cases) == of_goal:
                yield _options(options), cases
        for expression, signs, cases in facts:
            if signs == RELATIONS["!="]:
                yield _options([sign(expression, "<"), sign(expression, ">")]), cases


def _options(options: Sequence[Sign]) -> list[Case]:
    """Each option in turn, where the earlier ones that are sure to be defined are false."""
    cases: list[Case] = []
    denied: list[Sign] = []
    for option in options:
        cases.append(Case([option, *denied], {}))
        if not divisors(option.expression):
            denied.append(Sign(option.expression, ANY - option.signs))
    return cases


def _conditional(known: Known) -> sp.Expr | None:
    """A part with two possible values, unless all that is said is which of them it has."""
    for part in outermost(known.expression, (If, sp.KroneckerDelta, AppliedUndef, sp.Sum)):
        binary = getattr(part, "binary", False)
        if binary or isinstance(part, sp.KroneckerDelta):
            records = (part, part - 1) if binary else (part,)
            if known.signs != {0} or known.expression not in records:
                return part
        elif isinstance(part, If):
            return part
    return None


def _values(part: sp.Expr) -> list[Case]:
    if isinstance(part, If):
        left, relation, right = part.comparison
        sides = zip((relation, OPPOSITE[relation]), part.args[3:], strict=True)
        return [Case([sign(left - right, side)], {part: value}) for side, value in sides]
    zero = Case([sign(part, "==")], {part: sp.S.Zero})
    if isinstance(part, sp.KroneckerDelta):
        kept, dropped = sorted(part.args, key=simplicity)
        return [zero, Case([], {part: sp.S.One, dropped: kept})]
    return [zero, Case([sign(part - 1, "==")], {part: sp.S.One})]


def _replaced(facts: list[Fact], values: dict[sp.Expr, sp.Expr], bit: int) -> Iterator[Fact]:
    for fact in facts:
        options = tuple(Sign(each.xreplace(values), signs) for each, signs in fact.options)
        if options == fact.options:
            yield fact
        elif not any(each.has(sp.zoo, sp.nan) for each, _ in options):
            yield Fact(options, fact.cases | bit)


def _times(signs: Signs, direction: int) -> Signs:
    return signs if direction > 0 else frozenset(-each for each in signs)
