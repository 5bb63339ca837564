"""What derivations are written in: finite domains of any size, tables over them, and sums.

All are SymPy objects. `check_language` admits only what the checker's rules are valid for.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from revelation.display import text
from revelation.errors import InputError
from revelation.proofs.members import Index, Size, domain_of, is_variable, summed
from revelation.proofs.written import If, Written, chosen, divisors, plain, within_sum, written

MOST_POWER = 64
_ARITHMETIC = (sp.Add, sp.Mul, sp.Min, sp.Max, sp.Abs)


@dataclass(frozen=True)
class Domain:
    """A finite set that is not empty, such as the actions. Its size is left open."""

    name: str

    @property
    def size(self) -> sp.Expr:
        return Written(Size(self))

    def indices(self, names: str) -> Any:
        """Variables to sum over. In an assumption, one that is not summed means "for all"."""
        return _each(names, lambda name: Index(name, self, "variable"))

    def elements(self, names: str) -> Any:
        """Particular members, such as the target price. Two of them may be the same member."""
        return _each(names, lambda name: Index(name, self, "element"))


def constants(names: str) -> Any:
    """Unknown real numbers. Unlike SymPy's own symbols, they remember that q/q divides by q."""
    return _each(names, lambda name: Written(sp.Symbol(name, real=True)))


def _each(names: str, make: Callable[[str], sp.Expr]) -> Any:
    made = [make(name) for name in names.replace(",", " ").split()]
    return made[0] if len(made) == 1 else made


def Table(name: str, *over: Domain, into: Domain | None = None, binary: bool = False) -> Any:
    """An unknown function on the domains.

    Its values are real numbers, or 0 and 1 if `binary`, or members of the domain `into`.
    """
    if not over or not all(isinstance(d, Domain) for d in (*over, into or over[0])):
        raise InputError(f"The table {name} needs one Domain for each argument, and at least one.")
    if into and binary:
        raise InputError(f"The table {name} can be binary or go into a domain, but not both.")
    function = sp.Function(name, domains=over, into=into, binary=binary, real=True)
    return function if into else partial(written, function)


def total(summand: Any, *indices: Index, where: Any = None) -> sp.Expr:
    """The sum over the whole domain of each index, the outermost first.

    Terms that fail the condition `where` are left out, and their denominators may be 0.
    """
    if not indices or not all(map(is_variable, indices)):
        raise InputError(f"total sums over variables from Domain.indices, not over {indices}.")
    term = sp.sympify(summand, strict=True)
    if where is not None:
        guarded = [chosen(where, divisor, sp.S.One) for divisor in divisors(term)]
        term = Written(_where(where, plain(term)), *guarded)
    return Written(summed(plain(term), *indices), *within_sum(divisors(term), *indices))


def indicator(left: Any, right: sp.Expr | None = None) -> sp.Expr:
    """1 where two members of a domain are the same, or where a condition holds, and otherwise 0."""
    if right is None:
        return _where(left, sp.S.One)
    if not all(isinstance(side, sp.Basic) and domain_of(side) for side in (left, right)):
        raise InputError(
            f"indicator compares two members of a domain, not {text(left)} and {text(right)}. "
            "For numbers, write indicator(sympy.Eq(left, right))."
        )
    return written(sp.KroneckerDelta, left, right)


def _where(condition: Any, value: sp.Expr) -> Written:
    """The value where the condition holds, and otherwise 0."""
    if condition is sp.true or condition is sp.false:
        raise InputError(
            f"SymPy has reduced this condition to {condition}, and with it any denominator that it "
            "had. Leave the condition out, or build it with evaluate=False."
        )
    cases = chosen(condition, value, sp.S.Zero)
    return Written(cases, *divisors(condition), *divisors(cases))


def Min(*values: Any) -> sp.Expr:
    """SymPy's `Min`, whose arithmetic remembers denominators."""
    return written(sp.Min, *values)


def Max(*values: Any) -> sp.Expr:
    """SymPy's `Max`, whose arithmetic remembers denominators."""
    return written(sp.Max, *values)


def Abs(value: Any) -> sp.Expr:
    """SymPy's `Abs`, whose arithmetic remembers denominators."""
    return written(sp.Abs, value)


def check_language(
    part: sp.Basic, expected: Domain | None = None, bound: tuple[Index, ...] = ()
) -> None:
    """Refuse an expression with a part that has no meaning here, or a member of a wrong domain."""
    if domain_of(part) != expected:
        wanted = f"a member of {expected.name}" if expected else "a number"
        raise InputError(f"{text(part)} stands where {wanted} belongs.")
    children: list[tuple[sp.Basic, Domain | None]] = []
    if isinstance(part, AppliedUndef) and hasattr(part, "domains"):
        if len(part.args) != len(part.domains):
            raise InputError(f"{text(part)} needs {len(part.domains)} arguments.")
        children = list(zip(part.args, part.domains, strict=True))
    elif isinstance(part, sp.KroneckerDelta) and len(part.args) == 2 and domain_of(part.args[0]):
        children = [(side, domain_of(part.args[0])) for side in part.args]
    elif isinstance(part, sp.Sum):
        for index, *ends in part.limits:
            if not is_variable(index) or ends != [1, Size(index.domain)]:
                raise InputError(f"Write the sum over {index} with total(), over a whole domain.")
            if index in bound:
                raise InputError(f"{index} is summed over twice, one sum inside the other.")
            bound += (index,)
        children = [(part.function, None)]
    elif part.is_Pow and part.exp.is_Integer and abs(part.exp) > MOST_POWER:
        raise InputError(f"The power {part.exp} is too large: the limit is {MOST_POWER}.")
    elif isinstance(part, If):
        children = [(argument, None) for argument in part.args if isinstance(argument, sp.Expr)]
    elif isinstance(part, _ARITHMETIC) or (part.is_Pow and part.exp.is_Integer):
        children = [(argument, None) for argument in part.args]
    elif not (part.is_Rational or (isinstance(part, sp.Symbol) and part.is_real is not False)):
        raise InputError(
            f"The checker cannot reason about {text(part)}. It takes exact numbers, symbols, "
            "tables, indicator(), total(), Min, Max, Abs, + − × ÷ and whole powers."
        )
    for child, domain in children:
        check_language(child, domain, bound)
