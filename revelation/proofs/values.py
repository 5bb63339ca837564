"""The exact value of an expression at given sizes and entries, with no rule of the prover's."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache, reduce
from itertools import product
from math import prod
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from revelation.proofs.language import Domain
from revelation.proofs.members import Index, Size
from revelation.proofs.written import If

Number = Fraction | int
Scope = dict[Index, int]
COMPARE = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPERATIONS: dict[type, Callable[[Any], Number]] = {
    sp.Add: lambda values: reduce(operator.add, values),
    sp.Mul: lambda values: reduce(operator.mul, values) if all(values) else 0,
    sp.Pow: lambda values: Fraction(values[0]) ** values[1],
    sp.Min: min,
    sp.Max: max,
    sp.Abs: lambda values: abs(values[0]),
    sp.KroneckerDelta: lambda values: int(values[0] == values[1]),
}


@dataclass(frozen=True, eq=False)
class Unknown:
    """A symbol or a table, as a key that is far quicker than SymPy's."""

    head: Any


#: An unknown with its arguments.
Entry = tuple[Unknown, tuple[Number, ...]]


class Exhausted(Exception):
    """An evaluation has used up the work that it was allowed."""


class Values(ABC):
    """Evaluates expressions from the sizes and entries that a subclass gives."""

    def __init__(self, work: float) -> None:
        #: How many more terms and entries it may go through.
        self.work = work

    @abstractmethod
    def size(self, domain: Domain) -> int: ...

    @abstractmethod
    def entry(self, entry: Entry) -> Number: ...

    def value(self, part: sp.Basic, scope: Scope) -> Number:
        """Raises ZeroDivisionError where the expression is undefined."""
        return _compiled(part)(self, scope)

    def scopes(self, indices: Sequence[Index]) -> Iterator[Scope]:
        sizes = [self.size(index.domain) for index in indices]
        self.spend(prod(sizes))
        for members in product(*(range(1, size + 1) for size in sizes)):
            yield dict(zip(indices, members, strict=True))

    def spend(self, work: int) -> None:
        self.work -= work
        if self.work < 0:
            raise Exhausted


@cache
def _unknown(head: Any) -> Unknown:
    return Unknown(head)


@lru_cache(4096)
def _compiled(part: sp.Basic) -> Callable[[Values, Scope], Any]:
    if part.is_Rational:
        number = int(part) if part.is_Integer else Fraction(part.p, part.q)
        return lambda given, scope: number
    if isinstance(part, Size):
        return lambda given, scope: given.size(part.domain)
    if isinstance(part, Index) and part.role != "element":
        return lambda given, scope: scope[part]
    if isinstance(part, sp.Sum):
        term, indices = _compiled(part.function), part.variables
        return lambda given, scope: sum(term(given, scope | s) for s in given.scopes(indices))
    inner = [_compiled(argument) for argument in part.args if isinstance(argument, sp.Expr)]
    if isinstance(part, If):
        (left, right, then, otherwise), compare = inner, COMPARE[part.comparison.relation]
        return lambda *at: (then if compare(left(*at), right(*at)) else otherwise)(*at)
    if isinstance(part, sp.Symbol | AppliedUndef):
        unknown = _unknown(part if part.is_Symbol else part.func)
        return lambda given, scope: given.entry((unknown, tuple([f(given, scope) for f in inner])))
    operation = _OPERATIONS[type(part)]
    return lambda given, scope: operation([f(given, scope) for f in inner])
