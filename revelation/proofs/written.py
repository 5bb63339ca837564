"""Expressions that remember their denominators, and conditions on expressions.

SymPy turns p/p into 1 and 0/p into 0 as they are typed. Arithmetic on a `Written` gives the same
value, and keeps beside it everything that was ever divided by.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from itertools import chain, count, product
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.symbol import Str
from sympy.printing.precedence import precedence

from revelation.display import text
from revelation.errors import InputError
from revelation.proofs.members import Index, domain_of

Signs = frozenset[int]
#: The signs of left − right under which each relation holds.
RELATIONS: dict[str, Signs] = {
    "==": frozenset({0}),
    "!=": frozenset({-1, 1}),
    "<": frozenset({-1}),
    "<=": frozenset({-1, 0}),
    ">": frozenset({1}),
    ">=": frozenset({0, 1}),
}
OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_MOST_CLAUSES = 256


class Comparison(NamedTuple):
    left: sp.Expr
    relation: str
    right: sp.Expr


#: At least one of the comparisons is true.
Clause = tuple[Comparison, ...]


class If(sp.Expr):
    """`then` where the comparison holds, and `otherwise` elsewhere. The other may be undefined."""

    is_commutative, is_number = True, False

    def __new__(cls, left: Any, relation: Any, right: Any, then: Any, otherwise: Any) -> Any:
        left, right, then, otherwise = map(sp.sympify, (left, right, then, otherwise))
        relation = Str(relation) if isinstance(relation, str) else relation
        if (gap := left - right).is_Rational:
            return then if int(sp.sign(gap)) in RELATIONS[relation.name] else otherwise
        return sp.Expr.__new__(cls, left, relation, right, then, otherwise)

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.args[0], self.args[1].name, self.args[2])

    def _shown(self, printer: Any) -> list[str]:
        left, relation, right = self.comparison
        condition = sp.Rel(left, right, relation, evaluate=False)
        return [printer._print(part) for part in (condition, *self.args[3:])]

    def _sympystr(self, printer: Any) -> str:
        form = "1[{0}]" if self.args[3:] == (1, 0) else "({1} if {0} else {2})"
        return form.format(*self._shown(printer))

    def _latex(self, printer: Any) -> str:
        cases = r"\left({1} \text{{ if }} {0} \text{{ else }} {2}\right)"
        form = r"\mathbf{{1}}_{{{0}}}" if self.args[3:] == (1, 0) else cases
        return form.format(*self._shown(printer))


def _arithmetic(operation: Callable[..., Any], divides: bool = False) -> tuple[Any, Any]:
    """An operator of `Written`, and its reflection."""

    def forward(left: Any, right: Any) -> Any:
        try:
            left, right = sp.sympify(left, strict=True), sp.sympify(right, strict=True)
        except sp.SympifyError:
            return NotImplemented
        if not (isinstance(left, sp.Expr) and isinstance(right, sp.Expr)) or right.is_Matrix:
            return NotImplemented
        result = written(operation, left, right)
        if operation is operator.pow and not plain(right).is_nonnegative:
            return Written(*result.args, plain(left))
        return Written(*result.args, plain(right)) if divides else result

    return forward, lambda right, left: forward(left, right)


class Written(sp.Expr):
    """A value, followed by all that must not be 0 for it to be defined as it was written."""

    is_commutative, is_number = True, False
    # Above that of every SymPy expression, so that mixed arithmetic comes here.
    _op_priority = 20.0

    def __new__(cls, value: sp.Expr, *denominators: sp.Expr) -> Written:
        # Substitution can put one inside another.
        inner = (d for part in (value, *denominators) if part.has(Written) for d in divisors(part))
        return sp.Expr.__new__(cls, plain(value), *_doubtful([*inner, *map(plain, denominators)]))

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __pow__, __rpow__ = _arithmetic(operator.pow)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv, divides=True)

    def __neg__(self) -> Written:
        return written(operator.neg, self)

    def _eval_power(self, exponent: sp.Expr) -> Written:
        return self**exponent

    def _eval_Abs(self) -> Written:
        return written(sp.Abs, self)

    def _eval_Eq(self, other: sp.Basic) -> None:
        if self == other and self.args[1:]:
            raise InputError(
                f"SymPy would decide whether {text(self)} equals itself, and forget that it "
                f"divides by {text(self.args[1])}. Give Eq or Ne the keyword evaluate=False."
            )

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> Written:
        return Written(*(part._subs(plain(old), new) for part in self.args))

    def _xreplace(self, rule: Any) -> tuple[sp.Basic, bool]:
        return super()._xreplace({plain(sp.sympify(old)): rule[old] for old in rule} | dict(rule))

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return {s for s in super().free_symbols if getattr(s, "role", None) != "summed"}

    @property
    def precedence(self) -> float:
        return precedence(self.args[0])

    def _sympystr(self, printer: Any) -> str:
        return printer._print(self.args[0])

    _latex = _pretty = _sympystr


def written(operation: Callable[..., sp.Expr], *operands: Any) -> Written:
    """The operation on the operands' values, with all their denominators."""
    parts = [sp.sympify(operand, strict=True) for operand in operands]
    return Written(operation(*map(plain, parts)), *chain(*map(divisors, parts)))


def plain(part: sp.Basic) -> sp.Expr:
    """The value alone."""
    if isinstance(part, Written):
        return part.args[0]
    return part.func(*map(plain, part.args)) if part.has(Written) else part


def divisors(part: sp.Basic) -> list[sp.Expr]:
    """All that must not be 0, for any value of its variables, for the part to be defined.

    A divisor comes after those inside it. One that counts only under a condition is 1 elsewhere.
    """
    if isinstance(part, Written):
        return list(part.args[1:])
    if isinstance(part, If):
        then, otherwise = map(divisors, part.args[3:])
        guarded = [If(*part.comparison, d, 1) for d in then]
        guarded += [If(*part.comparison, 1, d) for d in otherwise]
        return _doubtful([*divisors(part.args[0]), *divisors(part.args[2]), *guarded])
    if isinstance(part, sp.Implies):
        premise, consequence = part.args
        guarded = [chosen(premise, d, sp.S.One) for d in divisors(consequence)]
        return _doubtful([*divisors(premise), *guarded])
    inner = [d for argument in part.args for d in divisors(argument)]
    if isinstance(part, sp.Sum):
        return within_sum(inner, *part.variables)
    divides = part.is_Pow and not part.exp.is_nonnegative
    return _doubtful([*inner, plain(part.base)] if divides else inner)


def within_sum(denominators: list[sp.Expr], *indices: sp.Symbol) -> list[sp.Expr]:
    """A summand's denominators, with the indices out of reach of a later substitution."""
    # An inner sum that has cancelled can have left an index of the same name.
    taken, hidden = {index for d in denominators for index in d.atoms(Index)}, {}
    for index in (i for i in indices if isinstance(i, Index)):
        names = (Index(index.name + "′" * n, index.domain, "summed") for n in count())
        hidden[index] = next(name for name in names if name not in taken)
        taken.add(hidden[index])
    return _doubtful([denominator.xreplace(hidden) for denominator in denominators])


def clauses(condition: Any, true: bool = True) -> list[Clause]:
    """A condition, or else its negation, as clauses that all hold."""
    if isinstance(condition, sp.Rel):
        left, right = plain(condition.lhs), plain(condition.rhs)
        relation = condition.rel_op if true else OPPOSITE[condition.rel_op]
        if domain_of(left) and domain_of(right) and relation in ("==", "!="):
            same = sp.KroneckerDelta(left, right)
            return [(Comparison(same, "==", sp.Integer(relation == "==")),)]
        return [(Comparison(left, relation, right),)]
    if condition is sp.true or condition is sp.false:
        return [] if bool(condition) == true else [()]
    if isinstance(condition, sp.Not):
        return clauses(condition.args[0], not true)
    if isinstance(condition, sp.Implies):
        parts = [clauses(condition.args[0], not true), clauses(condition.args[1], true)]
    elif isinstance(condition, sp.And | sp.Or):
        parts = [clauses(argument, true) for argument in condition.args]
    else:
        raise InputError(
            f"{text(condition)} is not a relation. Write an equation as sympy.Eq(left, right), and "
            "join relations with sympy.And, Or, Not and Implies."
        )
    if isinstance(condition, sp.And) == true:
        return list(chain(*parts))
    if sp.prod(map(len, parts)) > _MOST_CLAUSES:
        raise InputError(f"A condition has over {_MOST_CLAUSES} cases. Split it into several.")
    return [tuple(chain(*choice)) for choice in product(*parts)]


def chosen(condition: Any, then: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
    """`then` where the condition holds, and `otherwise` elsewhere."""
    for clause in reversed(clauses(condition)):
        failing = otherwise
        for left, relation, right in reversed(clause):
            failing = If(left, relation, right, then, failing)
        then = failing
    return then


def _doubtful(denominators: list[sp.Expr]) -> list[sp.Expr]:
    return [d for d in dict.fromkeys(denominators) if not (d.is_Rational and d != 0)]
