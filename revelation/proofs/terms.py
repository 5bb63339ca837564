"""Expressions as sums of terms Σ f·g·…, and the rules that hold for domains of every size.

The rules are linearity, the exchange of finite sums, Σᵢ 1[i = j]·f(i) = f(j), and rewriting with
an assumed equation. SymPy does the algebra in between. Callers first establish that no
denominator is zero, which every rule then preserves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count, permutations, product
from typing import NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from revelation.proofs.members import (
    Index,
    Size,
    domain_of,
    members,
    simplicity,
    summed,
    variables,
)
from revelation.proofs.written import Comparison, If, divisors

_MOST_REWRITES = 2_000
_MOST_BOUND = 6
_OPAQUE = (AppliedUndef, sp.KroneckerDelta, sp.Sum, If)


class Undecided(Exception):
    """The work passed a limit."""


class Term(NamedTuple):
    """The sum of a product over the bound indices, which are named apart from all others."""

    bound: tuple[Index, ...]
    body: sp.Expr


class Rewriter:
    """Puts expressions in normal form, using each equation from left to right."""

    def __init__(
        self,
        equations: Sequence[Comparison],
        nonzero: Callable[[sp.Expr], bool],
        fresh: Callable[[Index], Index],
    ) -> None:
        self._nonzero, self._fresh = nonzero, fresh
        self._rules: list[tuple[Term, list[Index], sp.Expr]] = []
        self._rewrites = 0
        rules = []
        for equation in equations:
            # Of a left side with several terms, the most specific is solved for.
            sides = self.terms(equation.left), self.terms(equation.right)
            left, right = sides if any(not t.body.is_number for t in sides[0]) else sides[::-1]
            left = sorted(left, key=lambda t: (-len(t.body.free_symbols), -t.body.count_ops()))
            if left and not left[0].body.is_number:
                rest = _joined(right) - _joined(left[1:])
                rules.append((left[0], variables(equation.left, equation.right), rest))
        self._rules = rules

    def normal(self, expression: sp.Expr) -> dict[tuple[Index, ...], sp.Expr]:
        """The expression as Σ_B f_B for each list B of indices, leaving out each f_B that is 0.

        Each f_B is averaged over the orders of B, so that the names of indices do not matter.
        """
        groups: dict[tuple[Index, ...], list[sp.Expr]] = {}
        for bound, body in self.terms(expression):
            if len(bound) > _MOST_BOUND:
                raise Undecided
            domains = sorted((index.domain for index in bound), key=lambda domain: domain.name)
            names = tuple(Index(f"#{domains[:at].count(d)}", d) for at, d in enumerate(domains))
            orders = [o for o in permutations(bound) if [i.domain for i in o] == domains]
            for order in orders:
                renamed = self._merge_equals(body.xreplace(dict(zip(order, names, strict=True))))
                groups.setdefault(names, []).append(renamed / len(orders))
        normal = {}
        for names, bodies in groups.items():
            body, parts = masked(sp.Add(*bodies))
            if (body := sp.cancel(body)) != 0:
                normal[names] = body.xreplace(parts)
        return normal

    def terms(self, expression: sp.Expr) -> list[Term]:
        pending, done = self._expand(expression), []
        while pending:
            term = self._sift(pending.pop())
            if term.body == 0:
                continue
            rewritten = next(self._rewritings(term), None)
            if rewritten is None:
                done.append(term)
                continue
            self._rewrites += 1
            if self._rewrites > _MOST_REWRITES:
                raise Undecided
            pending += rewritten
        return done[::-1]

    def _expand(self, part: sp.Expr) -> list[Term]:
        """Multiply out, and move every sum to the front of its term."""
        if part.is_Add:
            return [term for argument in part.args for term in self._expand(argument)]
        if part.is_Mul or (part.is_Pow and part.exp > 0):
            factors = part.args if part.is_Mul else [part.base] * int(part.exp)
            terms = [Term((), sp.S.One)]
            for factor in factors:
                pairs = product(terms, self._expand(factor))
                terms = [Term(s.bound + t.bound, s.body * t.body) for s, t in pairs]
                if len(terms) > 10 * _MOST_REWRITES:
                    raise Undecided
            return terms
        if isinstance(part, sp.Sum):
            fresh = {i: self._fresh(i) for i in part.variables}
            inner = self._expand(substitute(part.function, fresh))
            return [Term((*fresh.values(), *term.bound), term.body) for term in inner]
        if part.is_Pow:
            base = _joined(self.terms(part.base))
            if base == 0:
                raise Undecided
            return [Term((), base**part.exp)]
        return [Term((), part)]

    def _sift(self, term: Term) -> Term:
        """Carry out the sums that an indicator pins, or that nothing depends on."""
        bound, body = term
        body = sp.Mul(*(f.base if _is_binary_power(f) else f for f in sp.Mul.make_args(body)))
        for index in bound:
            rest = tuple(other for other in bound if other != index)
            if not body.has(index):
                return self._sift(Term(rest, body * Size(index.domain)))
            for factor in sp.Mul.make_args(body):
                if isinstance(factor, sp.KroneckerDelta) and index in factor.args:
                    other = factor.args[factor.args[0] == index]
                    if not other.has(index):
                        return self._sift(Term(rest, substitute(body, {index: other})))
        return Term(bound, self._merge_equals(body))

    def _merge_equals(self, body: sp.Expr) -> sp.Expr:
        """1[i = j]·f(i) = 1[i = j]·f(j), provided that f(j) divides by nothing that can be 0."""
        for delta in sorted(body.atoms(sp.KroneckerDelta), key=sp.default_sort_key):
            factors = sp.Mul.make_args(body)
            if delta in factors:
                kept, dropped = sorted(
                    delta.args, key=lambda s: (bool(variables(s)), simplicity(s))
                )
                rest = sp.Mul(*(f for f in factors if f != delta))
                merged = substitute(rest, {dropped: kept})
                if (
                    merged != rest
                    and not merged.has(sp.zoo, sp.nan)
                    and all(map(self._nonzero, divisors(merged)))
                ):
                    body = delta * merged
        return body

    def _rewritings(self, term: Term) -> Iterator[list[Term]]:
        """Every way to find a rule's left side in the term, and the terms that replace it."""
        mentioned = members(term.body) if self._rules else []
        powers = term.body.as_powers_dict()
        for pattern, free, right in self._rules:
            slots = [*pattern.bound, *free]
            choices = [
                [
                    m
                    for m in (term.bound if s in pattern.bound else mentioned)
                    if domain_of(m) == s.domain
                ]
                for s in slots
            ]
            for chosen in product(*choices):
                taken = chosen[: len(pattern.bound)]
                if len(set(taken)) < len(taken):
                    continue
                names = dict(zip(slots, chosen, strict=True))
                matched = substitute(pattern.body, names)
                needed = matched.as_coeff_Mul()[1].as_powers_dict()
                if matched.is_number or any(powers.get(b, 0) / e < 1 for b, e in needed.items()):
                    continue
                rest = term.body / matched
                if any(part.has(*taken) for part in (rest, *chosen[len(taken) :])):
                    continue
                outer = tuple(index for index in term.bound if index not in taken)
                replaced = self._expand(rest * substitute(right, names))
                yield [Term(outer + t.bound, t.body) for t in replaced]


def substitute(expression: sp.Expr, names: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    """Replace free occurrences. Inner sums are renamed first, so that none captures an index."""
    return _renamed(_renamed(expression, count()).xreplace(names))


def masked(expression: sp.Expr) -> tuple[sp.Expr, dict[sp.Dummy, sp.Expr]]:
    """A rational function with each entry, indicator and sum as one unknown, and the way back."""
    unknowns = {part: _unknown(at) for at, part in enumerate(outermost(expression, _OPAQUE))}
    return expression.xreplace(unknowns), {dummy: part for part, dummy in unknowns.items()}


def outermost(expression: sp.Basic, kinds: tuple[type, ...]) -> list[sp.Expr]:
    """The parts of these kinds that lie inside no other such part."""
    if isinstance(expression, kinds):
        return [expression]
    return list(dict.fromkeys(part for each in expression.args for part in outermost(each, kinds)))


@cache
def _unknown(at: int) -> sp.Dummy:
    return sp.Dummy(f"u{at}")


def _renamed(expression: sp.Expr, serial: Iterator[int] | None = None) -> sp.Expr:
    """Name each sum's indices afresh, or else by their depth, so that equal sums look alike."""
    if not expression.has(sp.Sum):
        return expression
    if not isinstance(expression, sp.Sum):
        return expression.func(*(_renamed(argument, serial) for argument in expression.args))
    body = _renamed(expression.function, serial)
    depth = sum(len(p.limits) for p in sp.preorder_traversal(body) if isinstance(p, sp.Sum))
    names = {
        index: Index(f"^{next(serial)}" if serial else f"@{at}", index.domain)
        for at, index in enumerate(expression.variables, depth)
    }
    return summed(body.xreplace(names), *reversed(names.values()))


def _joined(terms: Sequence[Term]) -> sp.Expr:
    return substitute(sp.Add(*(summed(term.body, *term.bound) for term in terms)), {})


def _is_binary_power(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp > 0 and getattr(factor.base, "binary", False))
