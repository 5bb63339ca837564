"""The members of a domain: variables, particular elements, and the values of tables `into` it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import sympy as sp
from sympy.core.function import AppliedUndef

if TYPE_CHECKING:
    from revelation.proofs.language import Domain

#: A "summed" index is a variable in a denominator that was written inside a sum over it.
Role = Literal["variable", "element", "summed"]
_UNORDERED = (sp.Add, sp.Mul, sp.Min, sp.Max, sp.KroneckerDelta)


class Index(sp.Symbol):
    """A member of a domain."""

    domain: Domain
    role: Role

    def __new__(cls, name: str, domain: Domain, role: Role = "variable") -> Index:
        index = sp.Symbol.__xnew__(cls, name, integer=True)
        index.domain, index.role = domain, role
        return index

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.domain.name, self.role


class Size(sp.Symbol):
    """The number of members of a domain."""

    domain: Domain

    def __new__(cls, domain: Domain) -> Size:
        size = sp.Symbol.__xnew__(cls, f"|{domain.name}|", integer=True, positive=True)
        size.domain = domain
        return size


def summed(summand: sp.Expr, *indices: Index) -> sp.Expr:
    """The sum over the whole domain of each index, the outermost first."""
    limits = [(index, 1, Size(index.domain)) for index in reversed(indices)]
    return sp.Sum(summand, *limits) if limits else summand


def is_variable(part: Any) -> bool:
    return isinstance(part, Index) and part.role != "element"


def variables(*expressions: sp.Basic) -> list[Index]:
    """The variables that no sum binds."""
    free = {symbol for expression in expressions for symbol in expression.free_symbols}
    return sorted(filter(is_variable, free), key=Index._hashable_content)


def members(*expressions: sp.Basic) -> list[sp.Expr]:
    """The members that are mentioned and that no sum binds, the simplest first."""
    free = {symbol for expression in expressions for symbol in expression.free_symbols}
    parts = {part for expression in expressions for part in expression.atoms(Index, AppliedUndef)}
    return sorted((p for p in parts if domain_of(p) and p.free_symbols <= free), key=simplicity)


def simplicity(member: sp.Expr) -> tuple[Any, ...]:
    if isinstance(member, Index):
        return 0, *member._hashable_content()
    arguments = tuple(map(simplicity, member.args))
    return 1 + max(argument[0] for argument in arguments), member.name, member.into.name, arguments


def domains(*expressions: sp.Basic) -> list[Domain]:
    """The domains that are mentioned, by a member or by their size."""
    parts = (part for each in expressions for part in each.atoms(Index, Size, AppliedUndef))
    mentioned = {part.domain if isinstance(part, Size) else domain_of(part) for part in parts}
    return sorted(filter(None, mentioned), key=lambda domain: domain.name)


def domain_of(part: sp.Basic) -> Any:
    """The domain that a term is a member of, or None for a number."""
    if isinstance(part, Index):
        return part.domain
    return getattr(part, "into", None) if isinstance(part, AppliedUndef) else None


def standard_names(expressions: Sequence[sp.Basic]) -> dict[Index, Index]:
    """A new name for each index that depends on where it stands, and not on what it is called.

    SymPy orders terms by name, and the order steers the search for a proof.
    """
    names: dict[Index, Index] = {}
    while places := _places(expressions, names):
        ranked = sorted(places, key=places.__getitem__)
        for index, following in zip(ranked, [*ranked[1:], None], strict=True):
            names[index] = Index(f"i{len(names):03}", index.domain, index.role)
            # Naming one of two indices that stand alike may tell the others apart.
            if following is not None and places[following] == places[index]:
                break
    return names


def _places(expressions: Sequence[sp.Basic], names: dict[Index, Index]) -> dict[Index, list[Any]]:
    """The paths to each unnamed index, through subexpressions with such indices left blank."""

    @cache
    def shape(part: sp.Basic) -> str:
        if isinstance(part, Index):
            return names[part].name if part in names else f"{part.role} of {part.domain.name}"
        inner = [shape(argument) for argument in part.args] or [str(getattr(part, "name", part))]
        inner = sorted(inner) if isinstance(part, _UNORDERED) else inner
        return f"{type(part).__name__}({','.join(inner)})"

    places: dict[Index, list[Any]] = {}
    pending: list[tuple[sp.Basic, Any]] = [(part, (at,)) for at, part in enumerate(expressions)]
    while pending:
        part, path = pending.pop()
        if isinstance(part, Index) and part not in names:
            places.setdefault(part, []).append(path)
        for at, argument in enumerate(part.args):
            position = 0 if isinstance(part, _UNORDERED) else at
            pending.append((argument, (*path, (position, shape(argument)))))
    return {index: sorted(paths) for index, paths in places.items()}
