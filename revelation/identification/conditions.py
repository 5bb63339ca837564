"""Side conditions on symbols, such as p > 0, and the signs that being a probability implies."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from revelation.processes.exact import is_zero


class Signs:
    """Knows that each of some expressions is a probability, and so not negative."""

    def __init__(self, probabilities: Iterable[sp.Expr]) -> None:
        self._known = {_primitive(e) for p in probabilities if p.free_symbols for e in (p, 1 - p)}

    def nonzero(self, expressions: Iterable[sp.Expr]) -> tuple[sp.Basic, ...]:
        """One condition for each factor that must not vanish."""
        factors = dict.fromkeys(f for e in dict.fromkeys(expressions) for f, _ in _factors(e)[1])
        conditions = []
        for factor in factors:
            sign = self._sign(factor)
            relation = sp.Gt if sign else sp.Ne
            conditions.append(relation((sign or 1) * factor, 0, evaluate=False))
        return tuple(sorted(conditions, key=sp.default_sort_key))

    def absolute(self, value: sp.Expr) -> sp.Expr:
        """|value|, with bars only around the factors of unknown sign."""
        constant, factors = _factors(value)
        sizes = ((self._sign(f) * f or sp.Abs(f)) ** power for f, power in factors)
        return abs(constant) * sp.Mul(*sizes)

    def _sign(self, factor: sp.Expr) -> int:
        for sign in (1, -1):
            if _primitive(sign * factor) in self._known:
                return sign
        positive = {s: sp.Dummy(positive=True) for s in factor.free_symbols if s in self._known}
        return 1 if factor.xreplace(positive).is_positive else 0


def provided(statement: str, conditions: Iterable[sp.Basic]) -> tuple[object, ...]:
    """A line to display: the statement, and when it holds."""
    joined = [part for condition in conditions for part in (" and ", condition)]
    return statement, *([" when ", *joined[1:]] if joined else []), "."


def denominators(values: Iterable[sp.Expr]) -> list[sp.Expr]:
    """Everything that the values divide by."""
    return [p.base for value in values for p in value.atoms(sp.Pow) if p.exp.is_negative]


def tidy(value: sp.Expr) -> sp.Expr:
    """The value in factors, with 1 − p rather than p − 1."""
    constant, factors = _factors(value)
    parts = [constant]
    for factor, power in factors:
        sign = sp.Integer(-1 if factor.as_coeff_Add()[0] < 0 else 1)
        parts += [sign**power, (sign * factor) ** power]
    return sp.Mul(*parts)


def _primitive(value: sp.Expr) -> sp.Expr:
    return sp.expand(value).as_content_primitive()[1]


def _factors(value: sp.Expr) -> tuple[sp.Expr, list[tuple[sp.Expr, int]]]:
    if not value.free_symbols:
        return value, []
    if is_zero(value):
        return sp.S.Zero, []
    constant, above, below = sp.factor_list(sp.together(value), frac=True)
    return constant, [*above, *((factor, -power) for factor, power in below)]
