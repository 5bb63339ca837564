"""What follows from a step's assumptions: equalities, and the signs of expressions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import sympy as sp

from revelation.proofs.language import total, variables
from revelation.proofs.terms import Rewriter, instances, opaquely, substitute

SignSet = frozenset[int]
#: The signs of left − right under which each relation holds.
RELATIONS: dict[str, SignSet] = {
    "==": frozenset({0}),
    "!=": frozenset({-1, 1}),
    "<": frozenset({-1}),
    "<=": frozenset({-1, 0}),
    ">": frozenset({1}),
    ">=": frozenset({0, 1}),
}
_ANY = frozenset({-1, 0, 1})


class SignChecker:
    """Each answer errs only by allowing a sign that cannot in fact occur."""

    def __init__(self, assumptions: Sequence[sp.Rel]) -> None:
        self._inequalities = [a for a in assumptions if a.rel_op != "=="]
        self._equations = [a for a in assumptions if a.rel_op == "=="]

    def nonzero(self, expression: sp.Expr) -> bool:
        """Whether the inequalities alone keep it from zero, for all values of its indices."""
        return 0 not in self._signs(expression)

    def defined(self, divisor: sp.Expr) -> bool:
        """As `nonzero`, with the help of the equations."""
        return self.nonzero(divisor) or 0 not in self.signs(divisor)

    def signs(self, expression: sp.Expr) -> SignSet:
        """The signs that an expression can take. Its denominators must be known not to be zero."""
        allowed = _ANY
        # An equation can hide what an inequality needs, so try without the equations too.
        for equations in [self._equations, []] if self._equations else [[]]:
            normal = Rewriter(equations, self.nonzero).normal(expression)
            parts = (self._signs(total(f, *bound) if bound else f) for bound, f in normal.items())
            allowed &= reduce(_add, parts, RELATIONS["=="])
            if len(allowed) <= 1:
                break
        return allowed

    def _signs(self, part: sp.Expr, effort: int = 2) -> SignSet:
        """A sum of unknown sign is peeled from effort 1 up, and also factored at effort 2."""
        if part.is_Rational:
            return frozenset({int(sp.sign(part))})
        allowed = self._assumed(part)
        if part.is_Symbol:
            possible = {-1: part.is_negative, 0: part.is_zero, 1: part.is_positive}
            allowed &= {sign for sign, can in possible.items() if can is not False}
        elif isinstance(part, sp.KroneckerDelta) or getattr(part, "binary", False):
            allowed &= RELATIONS[">="]
        elif isinstance(part, sp.Sum):
            allowed &= _add(*[self._signs(part.function)] * 2)
        elif part.is_Pow:
            base = self._signs(part.base, effort) - ({0} if part.exp < 0 else set())
            allowed &= {sign ** abs(int(part.exp)) for sign in base}
        elif part.is_Mul:
            choices = [self._signs(factor, effort) for factor in part.args]
            allowed = allowed.intersection(reduce(_multiply, choices, RELATIONS[">"]))
        elif part.is_Add:
            allowed &= reduce(_add, (self._signs(term, effort) for term in part.args))
            if effort > 0 and len(allowed) > 1:
                allowed &= self._peeled(part)
            if effort > 1 and len(allowed) > 1:
                allowed &= self._signs(opaquely(sp.factor, part), 1)
        return allowed

    def _peeled(self, part: sp.Expr) -> SignSet:
        """Take out an inequality with the same constant: 1 − p is (1 − p − q) + q."""
        allowed = _ANY
        for inequality in (each for each in self._inequalities if not variables(each)):
            difference = inequality.lhs - inequality.rhs
            if constant := difference.as_coeff_Add()[0]:
                ratio = part.as_coeff_Add()[0] / constant
                taken = _multiply(RELATIONS[inequality.rel_op], self._signs(ratio))
                allowed &= _add(taken, self._signs(part - ratio * difference, 0))
        return allowed

    def _assumed(self, part: sp.Expr) -> SignSet:
        """The signs allowed by the inequalities of which the expression is a constant multiple."""
        allowed = _ANY
        for inequality in self._inequalities:
            for difference in instances(inequality.lhs - inequality.rhs, part):
                if difference.free_symbols == part.free_symbols and not difference.is_number:
                    ratio = opaquely(sp.cancel, substitute(part, {}) / difference)
                    if ratio.is_Rational and ratio != 0:
                        allowed &= _multiply(RELATIONS[inequality.rel_op], self._signs(ratio))
        return allowed


def _multiply(left: SignSet, right: SignSet) -> SignSet:
    return frozenset(a * b for a in left for b in right)


def _add(left: SignSet, right: SignSet) -> SignSet:
    pairs = [(a, b) for a in left for b in right]
    return _ANY if any(a * b < 0 for a, b in pairs) else frozenset(a or b for a, b in pairs)
