"""What derivations are written in: finite domains of any size, tables over them, and sums.

All are SymPy objects. `check_language` admits only what the checker's rules are valid for.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from revelation.display import text
from revelation.errors import InputError


@dataclass(frozen=True)
class Domain:
    """A finite set that is not empty, such as the actions. Its size is left open."""

    name: str

    @property
    def size(self) -> sp.Symbol:
        return Size(self)

    def indices(self, names: str) -> Any:
        """Variables to sum over. In an assumption, one that is not summed means "for all"."""
        return self._named(names, fixed=False)

    def elements(self, names: str) -> Any:
        """Particular members, such as the target price. Two of them may be the same member."""
        return self._named(names, fixed=True)

    def _named(self, names: str, fixed: bool) -> Any:
        indices = [Index(name, self, fixed) for name in names.replace(",", " ").split()]
        return indices[0] if len(indices) == 1 else indices


class Index(sp.Symbol):
    """A member of a domain."""

    domain: Domain
    fixed: bool

    def __new__(cls, name: str, domain: Domain, fixed: bool = False) -> Index:
        index = sp.Symbol.__xnew__(cls, name, integer=True)
        index.domain, index.fixed = domain, fixed
        return index

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.domain.name, self.fixed


class Size(sp.Symbol):
    """The number of members of a domain."""

    domain: Domain

    def __new__(cls, domain: Domain) -> Size:
        size = sp.Symbol.__xnew__(cls, f"|{domain.name}|", integer=True, positive=True)
        size.domain = domain
        return size


def Table(name: str, *over: Domain, into: Domain | None = None, binary: bool = False) -> Any:
    """An unknown function on the domains.

    Its values are real numbers, or 0 and 1 if `binary`, or members of the domain `into`.
    """
    if not over or not all(isinstance(d, Domain) for d in (*over, into or over[0])):
        raise InputError(f"The table {name} needs one Domain for each argument, and at least one.")
    return sp.Function(name, domains=over, into=into, binary=binary, real=True)


def total(summand: Any, *indices: Index) -> sp.Expr:
    """The sum over the whole domain of each index, the outermost first."""
    if not indices or not all(map(is_variable, indices)):
        raise InputError(f"total sums over variables from Domain.indices, not over {indices}.")
    return sp.Sum(summand, *((index, 1, index.domain.size) for index in reversed(indices)))


def indicator(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """1 where two members of a domain are the same, and otherwise 0."""
    return sp.KroneckerDelta(left, right)


def is_variable(part: Any) -> bool:
    return isinstance(part, Index) and not part.fixed


def variables(expression: sp.Basic) -> list[Index]:
    """The variables that no sum binds."""
    return sorted(filter(is_variable, expression.free_symbols), key=sp.default_sort_key)


def domains(expression: sp.Basic) -> set[Domain]:
    """The domains of the members that an expression mentions."""
    return {d for part in expression.atoms(Index, AppliedUndef) if (d := domain_of(part))}


def domain_of(part: sp.Basic) -> Domain | None:
    """The domain that a term is a member of, or None for a number."""
    if isinstance(part, Index):
        return part.domain
    return getattr(part, "into", None) if isinstance(part, AppliedUndef) else None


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
            if not is_variable(index) or ends != [1, index.domain.size]:
                raise InputError(f"Write the sum over {index} with total(), over a whole domain.")
            if index in bound:
                raise InputError(f"{index} is summed over twice, one sum inside the other.")
            bound += (index,)
        children = [(part.function, None)]
    elif part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer):
        children = [(argument, None) for argument in part.args]
    elif not (part.is_Rational or (part.is_Symbol and part.is_real is not False)):
        raise InputError(
            f"The checker cannot reason about {text(part)}. It takes exact numbers, symbols, "
            "tables, indicator(), total(), + − × ÷ and whole powers."
        )
    for child, domain in children:
        check_language(child, domain, bound)
