"""Whether a comparison follows from a step's assumptions, for domains of every size.

Rewriting settles most equations. Otherwise sums are compared term by term, or stand as numbers
about which something is known, and `Instances` shows that the denial is contradictory.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import or_

import sympy as sp

from revelation.proofs.instances import Instances, choices
from revelation.proofs.language import Domain
from revelation.proofs.members import Index, Size, members, summed, variables
from revelation.proofs.terms import Rewriter, Undecided, outermost, substitute
from revelation.proofs.written import RELATIONS, Clause, Comparison, If, divisors

Normal = dict[tuple[Index, ...], sp.Expr]


class Prover:
    """Each answer errs only by failing to prove. All denominators must be known not to be 0."""

    def __init__(self, assumed: Sequence[Clause], equations: Sequence[Comparison] = ()) -> None:
        self._instances = Instances([tuple(map(_by_cases, clause)) for clause in assumed])
        self._equations = list(map(_by_cases, equations))
        #: Whether some attempt was given up at a limit on its work.
        self.cut_short = False

    def proves(self, left: sp.Expr, relation: str, right: sp.Expr) -> bool:
        try:
            return self._proves(substitute(by_cases(left) - by_cases(right), {}), relation)
        except (Undecided, RecursionError):
            self.cut_short = True
            return False

    def follows(self, expression: sp.Expr, relation: str) -> bool:
        """As `proves` against 0, but quick: with no rewriting, and no sum taken term by term."""
        with suppress(Undecided, RecursionError):
            return self._instances.follows(by_cases(expression), RELATIONS[relation])
        return False

    def nonzero(self, divisor: sp.Expr) -> bool:
        return self.follows(divisor, "!=") or self.proves(divisor, "!=", sp.S.Zero)

    def _proves(self, gap: sp.Expr, relation: str) -> bool:
        normals: list[Normal] = []
        # An equation can hide what an inequality needs, so try without the equations too.
        for equations in [self._equations, []] if self._equations else [[]]:
            try:
                normal = self._normal(gap, equations)
            except Undecided:
                self.cut_short = True
                continue
            if not normal:
                return 0 in RELATIONS[relation]
            normals += [] if normal in normals else [normal]
        # Terms that are not 0 can still sum to 0.
        termwise = ["<", ">"] if relation == "!=" else [relation]
        follows = self._instances.follows
        terms = (term for normal in normals if any(normal) for term in self._terms(normal, gap))
        wholes = (sp.Add(*(summed(f, *bound) for bound, f in each.items())) for each in normals)
        return (
            any(follows(term, RELATIONS[each]) for term in terms for each in termwise)
            or any(follows(whole, RELATIONS[relation]) for whole in (gap, *wholes))
            or any(self._proves(term, each) for term in self._outer_terms(gap) for each in termwise)
            or any(all(self._proves(side, relation) for side in both) for both in _sides(gap))
        )

    def _normal(self, gap: sp.Expr, equations: Sequence[Comparison]) -> Normal:
        return Rewriter(equations, self._instances.nonzero, self._instances.fresh).normal(gap)

    def _terms(self, normal: Normal, gap: sp.Expr) -> Iterator[sp.Expr]:
        """Ways to write the whole as one sum, by its term.

        What lies outside a sum goes in evenly, or with weights that are assumed to sum to 1.
        """
        yield _spread(normal)
        widest = reduce(or_, (Counter(index.domain for index in bound) for bound in normal))
        for one, covered in self._ones(gap):
            parts = []
            for bound, f in normal.items():
                missing = widest - Counter(index.domain for index in bound)
                power = min(missing[domain] // times for domain, times in covered.items())
                parts.append(summed(f, *bound) * one**power)
            if (weighted := self._normal(sp.Add(*parts), [])) != normal:
                yield _spread(weighted)

    def _ones(self, gap: sp.Expr) -> Iterator[tuple[sp.Expr, Counter[Domain]]]:
        """Multiples of sums that are assumed to be 1, and the domains that each sums over."""
        for left, _, right in self._equations:
            whole, value = (left, right) if right.is_Rational else (right, left)
            if isinstance(whole, sp.Sum) and value.is_Rational and value != 0:
                for names in choices(variables(whole), members(gap)):
                    covered = Counter(index.domain for index in whole.variables)
                    yield substitute(whole, dict(names)) / value, covered

    def _outer_terms(self, gap: sp.Expr) -> Iterator[sp.Expr]:
        """Where the whole is a sum over one domain as it is written, its term at any member."""
        for first in outermost(gap, (sp.Sum,))[:1]:
            if (term := _term(gap, self._instances.fresh(first.variables[-1]))) is not None:
                yield term


def _sides(gap: sp.Expr) -> Iterator[list[sp.Expr]]:
    """The gap with each side of a condition that hides a sum, as |Σ f| hides Σ f and −Σ f."""
    conditions = (part for part in outermost(gap, (If, sp.Sum)) if isinstance(part, If))
    hiding = [c for c in conditions if sp.Tuple(*c.args[3:]).has(sp.Sum) and not divisors(c)]
    for part in hiding[:1]:
        sides = [gap.xreplace({part: side}) for side in part.args[3:]]
        # The side that is not taken may make a denominator 0.
        if not any(divisor.has(part) for divisor in divisors(gap)):
            yield sides


def _term(part: sp.Expr, member: Index) -> sp.Expr | None:
    """The f(member) for which the part is Σ f, by linearity alone."""
    if isinstance(part, sp.Sum):
        outer, *inner = reversed(part.variables)
        alike = outer.domain == member.domain
        return substitute(summed(part.function, *inner), {outer: member}) if alike else None
    terms = [_term(argument, member) for argument in part.args if part.is_Add or part.is_Mul]
    if part.is_Add:
        return None if None in terms else sp.Add(*terms)
    at = next((at for at, term in enumerate(terms) if term is not None), None)
    return None if at is None else sp.Mul(*part.args[:at], terms[at], *part.args[at + 1 :])


def _spread(normal: Normal) -> sp.Expr:
    """The term t of Σ t, over all the indices at once, that equals the normal form."""
    indices = {index for bound in normal for index in bound}
    copies = {bound: sp.Mul(*(Size(i.domain) for i in indices - set(bound))) for bound in normal}
    return sp.Add(*(f / copies[bound] for bound, f in normal.items()))


def by_cases(part: sp.Expr) -> sp.Expr:
    """With Min, Max and Abs as conditions, and with what is always defined taken out of them."""
    if not part.has(sp.Min, sp.Max, sp.Abs, If):
        return part
    arguments = [by_cases(argument) for argument in part.args]
    if isinstance(part, sp.Min | sp.Max):
        relation = "<=" if isinstance(part, sp.Min) else ">="
        ordered = sorted(arguments, key=sp.default_sort_key)
        return reduce(lambda first, second: If(first, relation, second, first, second), ordered)
    if isinstance(part, sp.Abs):
        return If(arguments[0], ">=", 0, arguments[0], -arguments[0])
    if isinstance(part, If) and arguments[4] == 0:
        left, relation, right, then, _ = arguments
        guarded, defined = sp.sift(sp.Mul.make_args(then), _divides, binary=True)
        return sp.Mul(*defined) * If(left, relation, right, sp.Mul(*guarded), 0)
    return part.func(*arguments)


def _divides(part: sp.Expr) -> bool:
    return bool(divisors(part))


def _by_cases(comparison: Comparison) -> Comparison:
    return Comparison(by_cases(comparison.left), comparison.relation, by_cases(comparison.right))
