"""Questions about a population of hidden types, and assumptions about it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import sympy as sp

from revelation.errors import InputError
from revelation.processes.exact import expression, need_numbers
from revelation.processes.functionals import Functional, QuantileOf, Ratios
from revelation.processes.rules import SLIPS, with_context

Function = Callable[..., Any]


def mean(function: Function, given: Function | None = None) -> Mean:
    """The population's mean of a function of the hidden type.

    Means add, subtract and scale. Comparing them with `<=`, `>=` or `==` makes an assumption.

    Args:
        function: From a type, and its context if it takes one, to a number or a truth.
        given: The same, to a truth. The mean is then among those of whom that is true.
    """
    with_context(function, 1, "The function of a mean")
    if given is not None:
        with_context(given, 1, "given")
    return Mean((_Term(sp.S.One, function, given),))


def quantile(function: Function, share: float) -> Quantile:
    """The least value v of a function of the hidden type with P(function ≤ v) ≥ share.

    Args:
        function: From a type, and its context if it takes one, to a number.
        share: Between 0 and 1. The median is 0.5.
    """
    with_context(function, 1, "The function of a quantile")
    if not isinstance(share, Real) or not 0 < share < 1:
        raise InputError(f"A quantile's share lies between 0 and 1, not {share!r}.")
    return Quantile(function, expression(share, "share"))


class Target(ABC):
    @abstractmethod
    def on(self, types: Sequence[Any], contexts: Sequence[Hashable]) -> Functional:
        """With its functions run for every context and type."""


class _Term(NamedTuple):
    weight: sp.Expr
    function: Function
    given: Function | None

    def __repr__(self) -> str:
        given = f", given={_name(self.given)}" if self.given else ""
        weight = "" if abs(self.weight) == 1 else f"{_short(abs(self.weight))}·"
        return f"{'−' if self.weight < 0 else '+'} {weight}mean({_name(self.function)}{given})"


@dataclass(frozen=True, eq=False, repr=False)
class Mean(Target):
    """constant + Σ weight·E[function | given]."""

    terms: tuple[_Term, ...]
    constant: sp.Expr = sp.S.Zero
    __array_ufunc__ = None  # NumPy's numbers then leave the arithmetic to this class.
    __hash__ = object.__hash__

    def on(self, types: Sequence[Any], contexts: Sequence[Hashable]) -> Ratios:
        plain, ratios = np.full((len(contexts), len(types)), self.constant, object), []
        for weight, function, given in self.terms:
            if given is None:
                plain = plain + _tabulated(function, types, contexts) * weight
                continue
            among = _tabulated(given, types, contexts)
            if not set(among.flat) <= {sp.S.Zero, sp.S.One} or not any(among.flat):
                raise InputError(f"In {self}, given must be true or false, and true of some type.")
            ratios.append((_tabulated(function, types, contexts, among) * weight, among))
        return Ratios.of(plain, ratios)

    def __add__(self, other: Any) -> Mean:
        if isinstance(other, Mean):
            return Mean(self.terms + other.terms, self.constant + other.constant)
        return replace(self, constant=self.constant + _number(other))

    def __mul__(self, factor: Any) -> Mean:
        exact = _number(factor)
        terms = tuple(term._replace(weight=term.weight * exact) for term in self.terms)
        return Mean(terms, self.constant * exact)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, divisor: Any) -> Mean:
        if _number(divisor) == 0:
            raise InputError("A mean cannot be divided by 0.")
        return self * (1 / _number(divisor))

    def __neg__(self) -> Mean:
        return self * -1

    def __sub__(self, other: Any) -> Mean:
        return self + (-other if isinstance(other, Mean) else -_number(other))

    def __rsub__(self, other: Any) -> Mean:
        return -self + other

    def __le__(self, other: Any) -> Assumption:
        return self._compared("≤", other)

    def __ge__(self, other: Any) -> Assumption:
        return self._compared("≥", other)

    def __eq__(self, other: Any) -> Any:
        return self._compared("=", other) if isinstance(other, Mean | Real) else NotImplemented

    def __lt__(self, other: Any) -> Assumption:
        raise InputError("Compare means with <=, >= or ==. Bounds are the same either way.")

    __gt__ = __lt__

    def __repr__(self) -> str:
        constant = f" {'−' if self.constant < 0 else '+'} {_short(abs(self.constant))}"
        return " ".join(map(repr, self.terms)).removeprefix("+ ") + constant * bool(self.constant)

    def _compared(self, relation: Literal["≤", "≥", "="], other: Any) -> Assumption:
        if isinstance(other, Mean):
            return Assumption(self - other, relation, sp.S.Zero)
        return Assumption(self, relation, _number(other))


@dataclass(frozen=True, eq=False, repr=False)
class Quantile(Target):
    function: Function
    share: sp.Expr

    def on(self, types: Sequence[Any], contexts: Sequence[Hashable]) -> QuantileOf:
        values = _tabulated(self.function, types, contexts)
        need_numbers(values.flat, "A quantile")
        return QuantileOf(values, self.share)

    def __repr__(self) -> str:
        return f"quantile({_name(self.function)}, {_short(self.share)})"


@dataclass(frozen=True, eq=False, repr=False)
class Assumption:
    """A mean, compared with a limit."""

    mean: Mean
    relation: Literal["≤", "≥", "="]
    limit: sp.Expr

    def __bool__(self) -> bool:
        raise InputError(
            "An assumption is neither true nor false. For a range, list two, as in "
            "assume=[mean >= 0, mean <= 0.1]."
        )

    def __repr__(self) -> str:
        return f"{self.mean} {self.relation} {_short(self.limit)}"


def _tabulated(
    function: Function, types: Sequence[Any], contexts: Sequence[Hashable], among: Any = None
) -> Any:
    """Its exact values, shaped (contexts, types). It is not run where `among` is 0."""
    call = with_context(function, 1, "A function of the type")
    values = np.full((len(contexts), len(types)), sp.S.Zero, object)
    for x, at in np.ndindex(values.shape):
        try:
            if among is None or among[x, at]:
                values[x, at] = expression(call(types[at], contexts[x]), "Its value")
        except SLIPS as error:
            raise InputError(f"On {types[at]}, {_name(function)} raised {error!r}.") from error
    return values


def _number(value: Any) -> sp.Expr:
    if isinstance(value, Target):
        raise InputError(
            "Means add to means and multiply by numbers. For a ratio, use mean(f, given=g)."
        )
    exact = expression(value, "What a mean is combined or compared with")
    need_numbers([exact], "A sum or a comparison of means")
    return exact


def _name(function: Function) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else "…"


def _short(value: sp.Expr) -> str:
    return f"{float(value):.6g}"
