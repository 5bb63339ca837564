"""Users' numbers and symbols as exact values, and checked probability distributions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from numbers import Rational, Real
from typing import Any, TypeVar

import numpy as np
import sympy as sp

from revelation.errors import InputError

K = TypeVar("K")
Number = int | Fraction
#: A float with over 12 decimals that agrees to 12 digits with a simple fraction is that fraction.
_PRECISION, _SIMPLE = 10**12, 10**5
#: How far floats may miss a total of 1. Single precision is good to about 1e-7.
_ROUNDING = 1e-6


def number(value: Any, what: str) -> Number:
    """A finite number, exactly. A float is the short decimal or simple fraction that it rounds."""
    if type(value) is Fraction and value.denominator != 1:
        return value
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if value is sp.true or value is sp.false:
        return int(bool(value))
    if isinstance(value, Rational):
        exact = Fraction(int(value.numerator), int(value.denominator))
    elif isinstance(value, Real | Decimal) and math.isfinite(value):
        exact = _rounded(str(value) if isinstance(value, np.floating) else repr(float(value)))
    else:
        raise InputError(f"{what} must be a finite number, not {value!r}.")
    return int(exact) if exact.denominator == 1 else exact


@lru_cache(maxsize=10_000)
def _rounded(digits: str) -> Fraction:
    exact = Fraction(digits)
    simple = exact.limit_denominator(_SIMPLE)
    near = exact.denominator > _PRECISION and abs(simple - exact) <= abs(exact) / _PRECISION
    return simple if near else exact


def expression(value: Any, what: str) -> sp.Expr:
    """A number, or a ratio of polynomials in symbols: what exact arithmetic can compare with 0."""
    if not isinstance(value, sp.Expr):
        return sp.Rational(number(value, what))
    value = value.xreplace({f: sp.Rational(number(f, what)) for f in value.atoms(sp.Float)})
    for part in sp.preorder_traversal(value):
        whole_power = part.is_Pow and part.exp.is_Integer
        if not (part.is_Rational or part.is_Symbol or part.is_Add or part.is_Mul or whole_power):
            raise InputError(
                f"{what} must be a number or a ratio of polynomials in symbols, not {value}. "
                f"Replace {part} with a number or with a symbol of its own."
            )
    return value


def is_zero(value: sp.Expr) -> bool:
    """Whether a ratio of polynomials is zero for all values of its symbols."""
    return value == 0 or (not value.is_Atom and sp.cancel(value) == 0)


def is_rounded(value: Any) -> bool:
    """Whether the value was written with floats."""
    return isinstance(value, float | np.floating) or (
        isinstance(value, sp.Expr) and value.has(sp.Float)
    )


def distribution(given: Mapping[K, Any], what: str) -> dict[K, sp.Expr]:
    """The probabilities that are not zero. Floats may miss a total of 1 by rounding alone."""
    positive = {}
    for key, value in given.items():
        probability = expression(value, f"In {what}, the probability of {key!r}")
        if is_zero(probability):
            continue
        real = probability.xreplace({s: sp.Dummy(real=True) for s in probability.free_symbols})
        if probability.is_nonpositive or real.is_nonpositive:
            raise InputError(f"In {what}, the probability of {key!r} is {value}, below 0.")
        positive[key] = probability
    total = sp.Add(*positive.values())
    total = total if total.is_Rational else sp.cancel(total)
    if total == 1:
        return positive
    if total.is_Rational and abs(total - 1) < _ROUNDING and any(map(is_rounded, given.values())):
        return {key: probability / total for key, probability in positive.items()}
    if total.is_Rational:
        raise InputError(f"The probabilities in {what} sum to {float(total):.10g}, not to 1.")
    raise InputError(
        f"The probabilities in {what} sum to {total}, not to 1. "
        "Write the last one as 1 minus the others."
    )


def listed(items: Any, what: str, limit: int) -> tuple[Any, ...]:
    """Between 1 and `limit` items. An endless supply is refused without being read."""
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"The {what} must be a list, not {items!r}.")
    kept = tuple(islice(items.tolist() if hasattr(items, "tolist") else items, limit + 1))
    if not kept:
        raise InputError(f"The list of {what} is empty. Give at least one.")
    if len(kept) > limit:
        raise InputError(f"The limit is {limit:,} {what}. Use a coarser grid.")
    return kept


def labels(items: Any, what: str, limit: int) -> tuple[Any, ...]:
    """As `listed`, for items that name things and so must differ."""
    names = listed(items, what, limit)
    try:
        distinct = len(set(names)) == len(names)
    except TypeError:
        raise InputError(f"The {what} must be numbers, text or tuples.") from None
    if not distinct:
        twice = next(item for item in names if names.count(item) > 1)
        raise InputError(f"The list of {what} has {twice!r} twice. Give each once.")
    return names


def floats(values: Any) -> Any:
    """An array of exact numbers, rounded."""
    exact = np.asarray(values, object)
    need_numbers((v for v in exact.flat if isinstance(v, sp.Expr)), "A numerical answer")
    return np.reshape([v.numerator / v.denominator for v in exact.flat], exact.shape).astype(float)


def need_numbers(values: Iterable[sp.Expr], purpose: str) -> None:
    """Refuse symbols where only numbers will do."""
    if names := sorted({str(s) for value in values for s in value.free_symbols}):
        raise InputError(
            f"{purpose} needs numbers, not the symbols {', '.join(names)}. "
            f"For those of a process, use process.subs({{{names[0]!r}: ...}})."
        )
