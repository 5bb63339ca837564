"""Small assignments in which the assumptions hold exactly: the source of counterexamples."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import cycle, islice
from typing import Any

import sympy as sp
from sympy.core.assumptions import check_assumptions

from revelation.proofs.formal import Line
from revelation.proofs.language import Domain
from revelation.proofs.members import Index, variables
from revelation.proofs.values import COMPARE, Entry, Exhausted, Number, Scope, Values
from revelation.proofs.written import OPPOSITE, Clause, Comparison

#: Limits on a search: the assignments that it tries, and the entries that it reads in all.
_TRIES, _MOST_WORK = 400, 300_000
#: Roots of roots grow without end, and arithmetic on them slows.
_LARGEST_NUMBER = 10**100
_COMMON = [Fraction(n, d) for d in (2, 3, 5, 7) for n in range(1, d)]
_RARE = [Fraction(n) for n in (0, 0, 0, 0, 1, 1, 2, 5, -1, -3)]


class Assignment(Values):
    """Sizes for the domains and values for the unknowns, each drawn when first needed."""

    def __init__(
        self, seed: int, sizes: Mapping[Domain, int] | None = None, work: float = math.inf
    ) -> None:
        super().__init__(work)
        self._random = random.Random(seed)
        self._largest = 2 + seed % 2
        self._oddness = self._random.choice([0, 0.1, 0.4])
        # Many probabilities can sum to 1 only if most are small.
        self._scale = Fraction(1, self._random.choice([1, 1, 1, 4, 50, 5000]))
        self._on_boundaries = self._random.random() < 0.25
        self.sizes = dict(sizes or {})
        self.values: dict[Entry, Number] = {}
        self._read: list[Entry] = []

    def size(self, domain: Domain) -> int:
        if domain not in self.sizes:
            self.sizes[domain] = self._random.choice([1, 2, self._largest, self._largest])
        return self.sizes[domain]

    def entry(self, entry: Entry) -> Number:
        self.spend(1)
        if entry not in self.values:
            self.values[entry] = self._draw(entry[0].head)
        self._read.append(entry)
        return self.values[entry]

    def holds(self, comparison: Comparison, scope: Scope) -> bool:
        """Whether both sides are defined and so related."""
        try:
            return COMPARE[comparison.relation](self._gap(comparison, scope), 0)
        except ZeroDivisionError:
            return False

    def failure(self, comparison: Comparison) -> Scope | None:
        """Values of its variables for which a comparison does not hold."""
        scopes = self.scopes(_variables((comparison,)))
        return next((scope for scope in scopes if not self.holds(comparison, scope)), None)

    def satisfy(self, assumed: Sequence[Clause], aim: Clause | None = None) -> bool:
        """Adjust the unknowns until every clause holds everywhere, and the aim somewhere."""
        cases = [(clause, scope) for clause in assumed for scope in self.scopes(_variables(clause))]
        if aim:
            cases.append((aim, self._random.choice(list(self.scopes(_variables(aim))))))
        for _ in range(4):
            repaired = [self._repair(clause, scope) for clause, scope in cases]
            if not any(repaired):
                return all(
                    _allowed(u.head, value) for (u, at), value in self.values.items() if not at
                )
        return False

    def described(self, scope: Scope, names: Mapping[Index, Index]) -> dict[str, sp.Rational]:
        named: dict[str, Number] = {f"|{d.name}|": size for d, size in self.sizes.items()}
        named |= {str(names[index]): member for index, member in scope.items()}
        entries = {
            f"{u.head}({', '.join(map(str, at))})" if at else str(names.get(u.head, u.head)): value
            for (u, at), value in self.values.items()
        }
        return {k: sp.Rational(v) for k, v in (named | dict(sorted(entries.items()))).items()}

    def _gap(self, comparison: Comparison, scope: Scope) -> Number:
        return self.value(comparison.left, scope) - self.value(comparison.right, scope)

    def _repair(self, clause: Clause, scope: Scope) -> bool:
        """Try to make one case true by changing one unknown. Says whether it was false."""
        known, changes = len(self.values), []
        for comparison in clause:
            self._read = []
            if self.holds(comparison, scope):
                return False
            changes += [(entry, comparison) for entry in dict.fromkeys(self._read)]
        self._random.shuffle(changes)
        # Changing an unknown that nothing has read yet breaks no earlier case.
        new = set(islice(self.values, known, None))
        for entry, comparison in sorted(changes, key=lambda change: change[0] not in new):
            before, other = self.values[entry], self.values[self._random.choice(changes)[0]]
            for candidate in self._candidates(entry, comparison, scope, other):
                self.values[entry] = candidate
                if self.holds(comparison, scope):
                    return True
            self.values[entry] = before
        return True

    def _candidates(
        self, entry: Entry, comparison: Comparison, scope: Scope, other: Number
    ) -> Sequence[Number]:
        if options := self._options(entry[0].head):
            return self._random.sample(options, min(len(options), len(_RARE)))
        try:
            # Where the gap is linear in the unknown, two values give its root.
            self.values[entry] = Fraction(1)
            at_one = self._gap(comparison, scope)
            self.values[entry] = Fraction(2)
            root: Number = 1 - Fraction(at_one, self._gap(comparison, scope) - at_one)
        except ZeroDivisionError:
            # A condition often turns where two unknowns are equal.
            root = other
        if max(abs(root.numerator), root.denominator) > _LARGEST_NUMBER:
            root = other
        step = self._random.choice(_COMMON) * (abs(Fraction(root)) or 1)
        nearby = [] if comparison.relation == "==" else [root + step, root - step]
        ordered = [root, *nearby] if self._on_boundaries else [*nearby, root]
        return [*ordered, *self._random.sample(_RARE, 2)]

    def _options(self, head: Any) -> range:
        """The values of an unknown that has only a few, and otherwise none."""
        if domain := head.domain if isinstance(head, Index) else getattr(head, "into", None):
            return range(1, self.size(domain) + 1)
        return range(2 * getattr(head, "binary", False))

    def _draw(self, head: Any) -> Number:
        if few := self._options(head):
            return self._random.choice(few)
        drawn = self._random.choice(_RARE if self._random.random() < self._oddness else _COMMON)
        drawn *= self._scale
        if not isinstance(head, sp.Symbol):
            return drawn
        options = [drawn, -drawn, *self._random.sample(_RARE, len(_RARE))]
        return next((option for option in options if _allowed(head, option)), drawn)


def can_hold(
    assumed: Sequence[Clause], sizes: Mapping[Domain, int] | None = None, patience: float = 1
) -> bool:
    """Whether a case is found in which the clauses all hold, with any sizes that are given."""
    try:
        return any(each.satisfy(assumed) for each in _assignments(sizes, patience))
    except Exhausted:
        return False


def counterexample(
    step: Comparison, assumed: Sequence[Clause], fresh: Sequence[Line], patience: float = 1
) -> tuple[str, Assignment, Scope] | None:
    """A case that meets the assumptions, in which the step is false or a fresh line undefined."""
    left, relation, right = step
    defined = [Comparison(d, "!=", sp.S.Zero) for line in fresh for d in line.divisors]
    # Chance seldom makes a denominator 0 or two sides equal, so some assignments aim at that.
    zeros = [(Comparison(divisor, "==", zero),) for divisor, _, zero in defined]
    denial = (Comparison(left, OPPOSITE[relation], right),)
    aims = cycle(aim for zero in zeros or [denial] for aim in (None, None, denial, zero))
    with suppress(Exhausted):
        for assignment, aim in zip(_assignments(None, patience), aims, strict=False):
            if not assignment.satisfy(assumed, aim):
                continue
            for comparison in (*defined, step):
                # Evaluating it draws more unknowns, which must be allowed values too.
                if (scope := assignment.failure(comparison)) is None:
                    continue
                if not assignment.satisfy(assumed) or assignment.holds(comparison, scope):
                    break
                if comparison is not step:
                    return "it divides by zero", assignment, scope
                with suppress(ZeroDivisionError):
                    sides = assignment.value(left, scope), assignment.value(right, scope)
                    return f"its sides can be {sides[0]} and {sides[1]}", assignment, scope
    return None


def _assignments(sizes: Mapping[Domain, int] | None, patience: float) -> Iterator[Assignment]:
    """A fixed series of assignments, which share one allowance of work."""
    work = _MOST_WORK * patience
    for seed in range(round(_TRIES * patience)):
        yield (assignment := Assignment(seed, sizes, work))
        work = assignment.work


@lru_cache
def _variables(clause: Clause) -> list[Index]:
    return variables(*(side for left, _, right in clause for side in (left, right)))


@lru_cache(1024)
def _allowed(symbol: sp.Symbol, value: Number) -> bool:
    """Whether the value has the properties that the symbol was created with."""
    return len(symbol.assumptions0) <= 1 or bool(
        check_assumptions(sp.Rational(value), against=symbol)
    )
