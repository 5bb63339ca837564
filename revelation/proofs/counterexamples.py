"""Small assignments in which the assumptions hold exactly: the source of counterexamples.

This evaluates expressions directly, and shares no rule with the symbolic checker.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product

import sympy as sp
from sympy.core.assumptions import check_assumptions
from sympy.core.function import AppliedUndef

from revelation.proofs.language import Domain, Index, Size, domain_of, variables
from revelation.proofs.signs import RELATIONS

_COMMON = [Fraction(n, d) for d in (2, 3, 5, 7) for n in range(1, d)]
_RARE = [Fraction(n) for n in (0, 0, 0, 0, 1, 1, 2, 5, -1, -3)]

#: A symbol, or a table with its arguments.
Entry = tuple[sp.Basic, tuple[int, ...]]
Scope = dict[Index, int]


class Assignment:
    """Sizes for the domains and values for the unknowns, each drawn when first needed."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._largest = 2 + seed % 2
        self._oddness = self._random.choice([0, 0.1, 0.4])
        # Many probabilities can sum to 1 only if most are small.
        self._scale = Fraction(1, self._random.choice([1, 1, 1, 4, 50, 5000]))
        self.sizes: dict[Domain, int] = {}
        self.values: dict[Entry, Fraction] = {}
        self._read: list[Entry] = []

    def scopes(self, indices: Sequence[Index]) -> Iterator[Scope]:
        for members in product(*(range(1, self._size(i.domain) + 1) for i in indices)):
            yield dict(zip(indices, members, strict=True))

    def value(self, part: sp.Basic, scope: Scope) -> Fraction:
        """The exact value. Raises ZeroDivisionError where the expression is undefined."""
        if part.is_Rational:
            return Fraction(part.p, part.q)
        if part in scope:
            return Fraction(scope[part])
        if isinstance(part, Size):
            return Fraction(self._size(part.domain))
        if isinstance(part, sp.Sum):
            inner = (self.value(part.function, scope | s) for s in self.scopes(part.variables))
            return sum(inner, Fraction())
        values = [self.value(argument, scope) for argument in part.args]
        if part.is_Symbol or isinstance(part, AppliedUndef):
            entry = part if part.is_Symbol else part.func, tuple(map(int, values))
            if entry not in self.values:
                self.values[entry] = self._draw(part)
            self._read.append(entry)
            return self.values[entry]
        if isinstance(part, sp.KroneckerDelta):
            return Fraction(values[0] == values[1])
        if part.is_Pow:
            return values[0] ** int(values[1])
        return Fraction(sum(values) if part.is_Add else math.prod(values))

    def holds(self, left: sp.Expr, relation: str, right: sp.Expr, scope: Scope) -> bool:
        """Whether both sides are defined and so related."""
        try:
            gap = self.value(left, scope) - self.value(right, scope)
        except ZeroDivisionError:
            return False
        return (gap > 0) - (gap < 0) in RELATIONS[relation]

    def satisfy(self, assumptions: Sequence[sp.Rel]) -> bool:
        """Adjust the unknowns until every assumption holds everywhere, or give up."""
        cases = [(a, scope) for a in assumptions for scope in self.scopes(variables(a))]
        for _ in range(4):
            repaired = [self._repair(assumption, scope) for assumption, scope in cases]
            if not any(repaired):
                symbols = (
                    pair for pair in self.values.items() if isinstance(pair[0][0], sp.Symbol)
                )
                return all(_allowed(symbol, value) for (symbol, _), value in symbols)
        return False

    def described(self, scope: Scope) -> dict[str, sp.Rational]:
        named = {f"|{domain.name}|": Fraction(size) for domain, size in self.sizes.items()}
        named |= {str(index): Fraction(member) for index, member in scope.items()}
        entries = {
            f"{head}({', '.join(map(str, at))})" if at else str(head): value
            for (head, at), value in self.values.items()
        }
        return {k: sp.Rational(v) for k, v in (named | dict(sorted(entries.items()))).items()}

    def _repair(self, assumption: sp.Rel, scope: Scope) -> bool:
        """Try to make one case true by changing one unknown. Says whether it was false."""
        left, relation, right = assumption.lhs, assumption.rel_op, assumption.rhs
        known, self._read = set(self.values), []
        if self.holds(left, relation, right, scope):
            return False
        read = list(dict.fromkeys(self._read))
        self._random.shuffle(read)
        # Changing an unknown that nothing has read yet breaks no earlier case.
        for entry in sorted(read, key=lambda entry: entry in known):
            before = self.values[entry]
            for candidate in self._candidates(entry, left - right, relation, scope):
                self.values[entry] = candidate
                if self.holds(left, relation, right, scope):
                    return True
            self.values[entry] = before
        return True

    def _candidates(
        self, entry: Entry, gap: sp.Expr, relation: str, scope: Scope
    ) -> list[Fraction]:
        head = entry[0]
        if domain := head.domain if isinstance(head, Index) else getattr(head, "into", None):
            return [Fraction(member + 1) for member in range(self._size(domain))]
        if getattr(head, "binary", False):
            return [Fraction(0), Fraction(1)]
        try:
            # Where the gap is linear in the unknown, two values give its root.
            self.values[entry] = Fraction(1)
            at_one = self.value(gap, scope)
            self.values[entry] = Fraction(2)
            root = 1 - at_one / (self.value(gap, scope) - at_one)
        except ZeroDivisionError:
            root = Fraction(0)
        step = self._random.choice(_COMMON) * (abs(root) or 1)
        nearby = [] if relation == "==" else [root + step, root - step]
        return [*nearby, root, *self._random.sample(_RARE, 2)]

    def _size(self, domain: Domain) -> int:
        if domain not in self.sizes:
            self.sizes[domain] = self._random.choice([1, 2, self._largest, self._largest])
        return self.sizes[domain]

    def _draw(self, part: sp.Basic) -> Fraction:
        if domain := domain_of(part):
            return Fraction(self._random.randint(1, self._size(domain)))
        if getattr(part, "binary", False):
            return Fraction(self._random.randint(0, 1))
        drawn = self._random.choice(_RARE if self._random.random() < self._oddness else _COMMON)
        drawn *= self._scale
        if not part.is_Symbol:
            return drawn
        options = [drawn, -drawn, *self._random.sample(_RARE, len(_RARE))]
        return next((option for option in options if _allowed(part, option)), drawn)


def _allowed(symbol: sp.Symbol, value: Fraction) -> bool:
    """Whether the value has the properties that the symbol was created with."""
    return len(symbol.assumptions0) <= 1 or bool(
        check_assumptions(sp.Rational(value), against=symbol)
    )
