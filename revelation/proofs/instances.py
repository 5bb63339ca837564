"""From statements about all members and about sums, to facts about the members in a goal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, count, islice, permutations, product

import sympy as sp
from sympy.core.function import AppliedUndef

from revelation.proofs.cases import ANY, Search, Sign, sign
from revelation.proofs.members import Index, Size, domain_of, members, summed, variables
from revelation.proofs.terms import Rewriter, outermost, substitute
from revelation.proofs.written import RELATIONS, Clause, Signs, divisors

Options = tuple[Sign, ...]
#: Limits on the work. Passing one can only lose a proof.
_MOST_INSTANCES, _MOST_SUMS, _MOST_TERMS, _NESTING = 150, 12, 6, 2


class Instances:
    """What follows from the assumptions at the members that a goal mentions."""

    def __init__(self, assumed: Sequence[Clause]) -> None:
        self._assumed = [
            tuple(sign(left - right, relation) for left, relation, right in clause)
            for clause in assumed
        ]
        self._search, self._serial = Search(), count()
        self._at = cache(_at)
        self._follows = cache(self._refutes_denial)
        self._direction = cache(self._direction_of_terms)

    def fresh(self, index: Index) -> Index:
        """An arbitrary member of the index's domain."""
        return Index(f"~{next(self._serial):06}", index.domain)

    def follows(self, expression: sp.Expr, signs: Signs, nesting: int = _NESTING) -> bool:
        """Whether the expression has one of the signs wherever it is defined.

        `nesting` is how deep it looks into sums. With 0, each is just an unknown number.
        """
        goal = substitute(expression, {})
        return self._follows(goal, signs, 0) or bool(
            nesting and self._follows(goal, signs, nesting)
        )

    def nonzero(self, expression: sp.Expr, nesting: int = _NESTING) -> bool:
        inner = {i: self.fresh(i) for i in variables(expression) if i.role == "summed"}
        return self.follows(expression.xreplace(inner), RELATIONS["!="], nesting)

    def _refutes_denial(self, goal: sp.Expr, signs: Signs, nesting: int) -> bool:
        assumed = _connected(goal, self._assumed)
        stated = [member for options in assumed for member in members(*_expressions([options]))]
        near = list(dict.fromkeys([*members(goal), *(m for m in stated if not variables(m))]))
        for variable in variables(*_expressions(assumed)):
            if all(domain_of(member) != variable.domain for member in near):
                near.append(self.fresh(variable))
        # A table into a domain gives new members, at which the assumptions hold too.
        facts = self._instances(assumed, near)
        near = list(dict.fromkeys([*near, *members(*_expressions(facts))]))
        lemmas: list[Options] = []
        if nesting:
            expressions = [goal, *_expressions(facts)]
            if not (sums := outermost(sp.Tuple(*expressions), (sp.Sum,))[:_MOST_SUMS]):
                return False
            sized = any(_mentions_size(expression) for expression in expressions)
            extremes: list[sp.Expr] = []
            for each in sums:
                lemmas += self._lemmas(each, near, extremes if sized else None, nesting - 1)
            near += extremes
        facts = [*self._instances(assumed, near), *lemmas]
        facts += _qualities([goal, *_expressions(facts)])
        return self._search.refutes(Sign(goal, ANY - signs), facts)

    def _instances(self, assumed: Sequence[Options], near: Sequence[sp.Expr]) -> list[Options]:
        facts = []
        for options in assumed:
            free = variables(*_expressions([options]))
            for names in islice(choices(free, near), _MOST_INSTANCES):
                instance = tuple(Sign(self._at(each, names), signs) for each, signs in options)
                if not any(each.has(sp.zoo, sp.nan) for each, _ in instance):
                    facts.append(instance)
        return list(dict.fromkeys(facts))

    def _lemmas(
        self, whole: sp.Sum, near: list[sp.Expr], extremes: list[sp.Expr] | None, nesting: int
    ) -> list[Options]:
        """What is true of S = Σ f(i), unless it is undefined. Adds new members to `extremes`."""
        doubtful = [divisor for divisor in divisors(whole) if not self.nonzero(divisor, nesting)]
        if not all(divisor.free_symbols <= whole.free_symbols for divisor in doubtful):
            return []
        lemmas: list[Options] = [(sign(whole - self._linear(whole), "=="),)]
        places = list(islice(choices(whole.variables, near), _MOST_TERMS))
        if direction := self._direction(whole, nesting):
            # Terms of one sign: S is beyond 0, any one of them, and any two different ones.
            places = places or [self._anywhere(whole)]
            terms = {place: self._at(whole.function, place) for place in places}
            beyond = ">=" if direction > 0 else "<="
            lemmas += [(sign(whole - term, beyond),) for term in (0, *terms.values())]
            for one, other in combinations(places, 2):
                pairs = zip(one, other, strict=True)
                same = sp.Mul(*(sp.KroneckerDelta(i, j) for (_, i), (_, j) in pairs))
                lemmas.append(
                    (sign(whole - terms[one] - terms[other], beyond), sign(same - 1, "=="))
                )
            if abs(direction) > 1:
                lemmas.append((sign(whole, beyond[0]),))
        if extremes is not None:
            # Some term is at most the mean, and some term is at least the mean.
            size = sp.Mul(*(Size(index.domain) for index in whole.variables))
            for relation in (">=", "<="):
                place = self._anywhere(whole)
                extremes += [member for _, member in place]
                lemmas.append((sign(whole - size * self._at(whole.function, place), relation),))
        undefined = [sign(substitute(divisor, {}), "==") for divisor in doubtful]
        defined = (each for each in lemmas if not each[0].expression.has(sp.zoo, sp.nan))
        return [(*undefined, *options) for options in defined]

    def _direction_of_terms(self, whole: sp.Sum, nesting: int) -> int:
        """1 if no term is negative and 2 if all are positive, likewise −1 and −2, or else 0."""
        term = self._at(whole.function, self._anywhere(whole))
        if term.has(sp.zoo, sp.nan):
            return 0
        for direction, relation in ((1, ">="), (-1, "<=")):
            if self.follows(term, RELATIONS[relation], nesting):
                return direction * (1 + self.follows(term, RELATIONS[relation[0]], nesting))
        return 0

    def _anywhere(self, whole: sp.Sum) -> Names:
        return tuple((index, self.fresh(index)) for index in whole.variables)

    def _linear(self, whole: sp.Sum) -> sp.Expr:
        """The sum multiplied out, with its constants in front, so that equal sums look alike."""
        parts = []
        for bound, body in Rewriter([], lambda _: False, self.fresh).terms(whole):
            constant, varying = body.as_independent(*bound, as_Add=False) if bound else (1, body)
            orders = islice(permutations(bound), _MOST_TERMS)
            forms = [substitute(summed(varying, *order), {}) for order in orders]
            parts.append(constant * min(forms, key=sp.default_sort_key))
        return sp.Add(*parts)


#: A member for each of some variables.
Names = tuple[tuple[Index, sp.Expr], ...]


def choices(free: Sequence[Index], near: Sequence[sp.Expr]) -> Iterator[Names]:
    """Every way to give the variables values among these members."""
    return product(*([(v, m) for m in near if domain_of(m) == v.domain] for v in free))


def _at(expression: sp.Expr, names: Names) -> sp.Expr:
    return substitute(expression, dict(names))


def _expressions(facts: Sequence[Options]) -> list[sp.Expr]:
    return [option.expression for options in facts for option in options]


def _connected(goal: sp.Expr, assumed: Sequence[Options]) -> list[Options]:
    """The assumptions that share a table or a number with the goal, or with another such."""

    def unknowns(*expressions: sp.Expr) -> set[object]:
        parts = (p for each in expressions for p in each.atoms(AppliedUndef, sp.Symbol))
        return {p if p.is_Symbol else p.func for p in parts if not isinstance(p, Index)}

    reached = unknowns(goal)
    pending = {options: unknowns(*_expressions([options])) for options in assumed}
    connected: list[Options] = []
    # One with no such unknown says which members are the same, and that can matter anywhere.
    while new := [
        options
        for options, mentioned in pending.items()
        if mentioned & reached or any(each.has(sp.KroneckerDelta) for each, _ in options)
    ]:
        connected += new
        reached = reached.union(*map(pending.pop, new))
    return connected


def _mentions_size(expression: sp.Expr) -> bool:
    return any(isinstance(part, Size) for part in outermost(expression, (Size, sp.Tuple)))


def _qualities(expressions: Sequence[sp.Expr]) -> Iterator[Options]:
    """What unknowns are by their making: a size, a binary entry, or a symbol with a sign."""
    for part in outermost(sp.Tuple(*expressions), (sp.Symbol, AppliedUndef, sp.Sum)):
        if isinstance(part, Size):
            yield (sign(part - 1, ">="),)
        elif getattr(part, "binary", False):
            yield from ((sign(bound, ">="),) for bound in (part, 1 - part))
        elif part.is_Symbol and not isinstance(part, Index):
            possible = {-1: part.is_negative, 0: part.is_zero, 1: part.is_positive}
            yield (Sign(part, frozenset(s for s, can in possible.items() if can is not False)),)
