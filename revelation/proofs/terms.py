"""Expressions as sums of terms Σ f·g·…, and the rules that hold for domains of every size.

The rules are linearity, the exchange of finite sums, Σᵢ 1[i = j]·f(i) = f(j), and rewriting with
an assumed equation. SymPy does the algebra in between. Callers first establish that no
denominator is zero, which every rule then preserves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count, permutations, product
from typing import NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from revelation.proofs.language import Index, domain_of, total, variables

_MOST_REWRITES = 2_000
_MOST_BOUND = 6
_serial = count()


class Undecided(Exception):
    """The work passed a limit."""


class Term(NamedTuple):
    """The sum of a product over the bound indices, which are named apart from all others."""

    bound: tuple[Index, ...]
    body: sp.Expr


class Rewriter:
    """Puts expressions in normal form, using each equation from left to right."""

    def __init__(self, equations: Sequence[sp.Eq], nonzero: Callable[[sp.Expr], bool]) -> None:
        self._nonzero = nonzero
        self._rules: list[tuple[Term, list[Index], sp.Expr]] = []
        self._rewrites = 0
        rules = []
        for equation in equations:
            # Of a left side with several terms, the most specific is solved for.
            sides = self.terms(equation.lhs), self.terms(equation.rhs)
            left, right = sides if any(not t.body.is_number for t in sides[0]) else sides[::-1]
            left = sorted(left, key=lambda t: (-len(t.body.free_symbols), -t.body.count_ops()))
            if left and not left[0].body.is_number:
                rest = _joined(right) - _joined(left[1:])
                rules.append((left[0], variables(equation), rest))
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
            names = tuple(Index(f"#{at}", domain) for at, domain in enumerate(domains))
            orders = [o for o in permutations(bound) if [i.domain for i in o] == domains]
            for order in orders:
                renamed = self._merge_equals(body.xreplace(dict(zip(order, names, strict=True))))
                groups.setdefault(names, []).append(renamed / len(orders))
        summed = {names: opaquely(sp.cancel, sp.Add(*bodies)) for names, bodies in groups.items()}
        return {names: body for names, body in summed.items() if body != 0}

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
                if len(terms) > 50 * _MOST_REWRITES:
                    raise Undecided
            return terms
        if isinstance(part, sp.Sum):
            fresh = {i: Index(f"~{next(_serial)}", i.domain) for i in part.variables}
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
                return self._sift(Term(rest, body * index.domain.size))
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
                kept, dropped = sorted(delta.args, key=lambda s: (bool(variables(s)), _key(s)))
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
        members = sorted(_members(term.body), key=_key)
        powers = term.body.as_powers_dict()
        for pattern, free, right in self._rules:
            slots = [*pattern.bound, *free]
            choices = [
                [
                    m
                    for m in (term.bound if s in pattern.bound else members)
                    if domain_of(m) == s.domain
                ]
                for s in slots
            ]
            for chosen in product(*choices):
                summed = chosen[: len(pattern.bound)]
                if len(set(summed)) < len(summed):
                    continue
                names = dict(zip(slots, chosen, strict=True))
                matched = substitute(pattern.body, names)
                needed = matched.as_coeff_Mul()[1].as_powers_dict()
                if matched.is_number or any(powers.get(b, 0) / e < 1 for b, e in needed.items()):
                    continue
                rest = term.body / matched
                if any(part.has(*summed) for part in (rest, *chosen[len(summed) :])):
                    continue
                outer = tuple(index for index in term.bound if index not in summed)
                replaced = self._expand(rest * substitute(right, names))
                yield [Term(outer + t.bound, t.body) for t in replaced]


def substitute(expression: sp.Expr, names: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    """Replace free occurrences. Inner sums are renamed first, so that none captures an index."""
    return _renamed(_renamed(expression, True).xreplace(names), False)


def opaquely(algebra: Callable[[sp.Expr], sp.Expr], expression: sp.Expr) -> sp.Expr:
    """Do polynomial algebra with each table entry, indicator and inner sum as one unknown."""
    unknowns = {
        part: sp.Dummy() for part in expression.atoms(AppliedUndef, sp.KroneckerDelta, sp.Sum)
    }
    return algebra(expression.xreplace(unknowns)).xreplace(
        {dummy: part for part, dummy in unknowns.items()}
    )


def divisors(expression: sp.Basic) -> list[sp.Expr]:
    """Everything that the expression divides by, innermost first."""
    powers = (part for part in sp.postorder_traversal(expression) if part.is_Pow)
    return list(dict.fromkeys(power.base for power in powers if power.exp.is_negative))


def instances(statement: sp.Basic, near: sp.Expr) -> Iterator[sp.Basic]:
    """A statement for all values of its variables, at the members that `near` mentions."""
    free, members = variables(statement), sorted(_members(near), key=_key)
    for chosen in product(*([m for m in members if domain_of(m) == v.domain] for v in free)):
        yield substitute(statement, dict(zip(free, chosen, strict=True)))


def _renamed(expression: sp.Expr, fresh: bool) -> sp.Expr:
    """Name each sum's indices afresh, or else by their depth, so that equal sums look alike."""
    if not expression.has(sp.Sum):
        return expression
    if not isinstance(expression, sp.Sum):
        return expression.func(*(_renamed(argument, fresh) for argument in expression.args))
    body = _renamed(expression.function, fresh)
    depth = sum(len(p.limits) for p in sp.preorder_traversal(body) if isinstance(p, sp.Sum))
    names = {
        index: Index(f"~{next(_serial)}" if fresh else f"@{at}", index.domain)
        for at, index in enumerate(expression.variables, depth)
    }
    return total(body.xreplace(names), *reversed(names.values()))


def _joined(terms: Sequence[Term]) -> sp.Expr:
    parts = (total(t.body, *t.bound) if t.bound else t.body for t in terms)
    return substitute(sp.Add(*parts), {})


def _members(expression: sp.Expr) -> set[sp.Expr]:
    free = expression.free_symbols
    parts = expression.atoms(Index, AppliedUndef)
    return {part for part in parts if domain_of(part) and part.free_symbols <= free}


def _is_binary_power(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp > 0 and getattr(factor.base, "binary", False))


def _key(member: sp.Expr) -> tuple[int, str]:
    return member.count(AppliedUndef), str(member)
