"""A target as a function of the population, built from plain means.

A function of the hidden type is an array of exact numbers, shaped (contexts, types).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.processes.exact import floats, need_numbers

#: A probability this far under a quantile's share reaches it, but for rounding.
ROUNDING = 1e-9
#: A ratio's ends are sought among this many steps of its range.
_STEPS = 2**20
NOBODY = "Nobody can meet the condition of given=, so that mean is undefined."


class Functional(ABC):
    @property
    def linear(self) -> Array | None:
        """The function whose mean it is, if it is a plain mean."""
        return None

    @property
    @abstractmethod
    def parts(self) -> dict[str, Array]:
        """By name, the functions on whose means it depends."""

    @abstractmethod
    def combined(self, means: Sequence[Any]) -> Any:
        """Its value, from the mean of each part: exact numbers, floats or arrays of draws."""

    @property
    @abstractmethod
    def range(self) -> tuple[float, float]:
        """Its least and greatest value in any population."""

    @abstractmethod
    def excess(self, level: float) -> Array:
        """In floats, a function whose mean has the sign of the value less `level`."""

    @abstractmethod
    def least(self, holds: Callable[[float], bool]) -> float:
        """The least possible value for which something holds that then holds for all greater."""

    def means(self, joint: Array) -> list[Any]:
        """Each part's mean in floats, given the probability of each context and type."""
        return [np.sum(floats(part) * joint) for part in self.parts.values()]

    def at(self, joint: Array) -> Any:
        """Its exact value, given the probability of each context and type."""
        return self.combined([sp.Add(*(part * joint).flat) for part in self.parts.values()])


@dataclass(frozen=True, eq=False)
class Ratios(Functional):
    """E[plain] + Σ E[numerator]/E[denominator], where each denominator is 0 or 1."""

    plain: Array
    ratios: tuple[tuple[Array, Array], ...] = ()

    @classmethod
    def of(cls, plain: Array, ratios: Iterable[tuple[Array, Array]]) -> Ratios:
        """With ratios over one denominator added up, and those that are no ratios made plain."""
        merged: dict[tuple[Any, ...], tuple[Array, Array]] = {}
        for numerator, denominator in ratios:
            before, _ = merged.get(tuple(denominator.flat), (0, None))
            merged[tuple(denominator.flat)] = before + numerator, denominator
        kept = []
        for numerator, denominator in merged.values():
            values = set(numerator[denominator != 0])
            if not values:
                raise InputError(NOBODY)
            if len(values) == 1:
                plain = plain + values.pop()
            elif all(denominator.flat):
                plain = plain + numerator
            else:
                kept.append((numerator, denominator))
        return cls(plain, tuple(kept))

    def __sub__(self, other: Ratios) -> Ratios:
        negated = [(-numerator, denominator) for numerator, denominator in other.ratios]
        return Ratios.of(self.plain - other.plain, [*self.ratios, *negated])

    def among(self, possible: Array) -> Ratios:
        """The same function of populations that hold only the types where `possible` is 1."""
        return Ratios.of(self.plain, [(n * possible, d * possible) for n, d in self.ratios])

    def knowing(self, fixed: Callable[[Array], Any]) -> Ratios:
        """A ratio whose denominator is known is a plain mean. `fixed` gives it, or else None."""
        plain, ratios = self.plain, []
        for numerator, denominator in self.ratios:
            if (known := fixed(denominator)) == 0:
                raise InputError(NOBODY)
            if known is None:
                ratios.append((numerator, denominator))
            else:
                plain = plain + numerator / known
        return Ratios(plain, tuple(ratios))

    def as_ratio(
        self, fixed: Callable[[Array], Any] = lambda function: None
    ) -> tuple[Array, Array]:
        """One numerator and one denominator. A plain mean that is `fixed` joins a ratio."""
        simpler = self.knowing(fixed)
        plain, ratios = simpler.plain, simpler.ratios
        if not ratios:
            return plain, np.full(plain.shape, sp.S.One, object)
        constant = plain.flat[0] if len(set(plain.flat)) == 1 else fixed(plain)
        if len(ratios) > 1 or constant is None:
            raise InputError(
                "Means with different conditions combine only where an observed table fixes the "
                "probability of each condition. Give one to rv.identify, or ask for each alone."
            )
        numerator, denominator = ratios[0]
        return numerator + denominator * constant, denominator

    @property
    def is_ratio(self) -> bool:
        """Whether it is one ratio, or a plain mean, with nothing known of the population."""
        return not self.ratios or (len(self.ratios) == 1 and len(set(self.plain.flat)) == 1)

    @property
    def linear(self) -> Array | None:
        return None if self.ratios else self.plain

    @cached_property
    def parts(self) -> dict[str, Array]:
        parts = {"plain part": self.plain}
        for at, (numerator, denominator) in enumerate(self.ratios, 1):
            parts |= {f"numerator {at}": numerator, f"denominator {at}": denominator}
        return parts

    def combined(self, means: Sequence[Any]) -> Any:
        if any(np.all(denominator == 0) for denominator in means[2::2]):
            raise InputError(NOBODY)
        return means[0] + sum(n / d for n, d in zip(means[1::2], means[2::2], strict=True))

    @cached_property
    def _rounded(self) -> tuple[Array, Array]:
        numerator, denominator = self.as_ratio()
        return floats(numerator), floats(denominator)

    @cached_property
    def range(self) -> tuple[float, float]:
        numerator, denominator = self._rounded
        return float(numerator[denominator > 0].min()), float(numerator[denominator > 0].max())

    def excess(self, level: float) -> Array:
        numerator, denominator = self._rounded
        return numerator - level * denominator

    def least(self, holds: Callable[[float], bool]) -> float:
        least, most = self.range
        step = (most - least) / _STEPS
        first = bisect_left(range(_STEPS), True, key=lambda k: holds(least + step * k))
        # A round level is then found exactly, whether it is the first to hold or the last to fail.
        return least + step * (first - first % 2)


@dataclass(frozen=True, eq=False)
class QuantileOf(Functional):
    """The least v with P(values ≤ v) ≥ share."""

    values: Array
    share: sp.Expr

    @cached_property
    def levels(self) -> list[sp.Expr]:
        return sorted(set(self.values.flat))

    @cached_property
    def parts(self) -> dict[str, Array]:
        """The distribution function, up to the last level but one."""
        rank = {level: at for at, level in enumerate(self.levels)}
        ranks = np.vectorize(rank.get)(self.values)
        return {
            f"share at or under {level}": np.where(ranks <= at, sp.S.One, sp.S.Zero)
            for at, level in enumerate(self.levels[:-1])
        }

    def combined(self, means: Sequence[Any]) -> Any:
        if all(isinstance(mean, sp.Expr) for mean in means):
            need_numbers(means, "A quantile")
            return self.levels[sum(bool(mean < self.share) for mean in means)]
        return floats(self.levels)[sum(mean < float(self.share) - ROUNDING for mean in means)]

    @cached_property
    def _rounded(self) -> Array:
        return floats(self.values)

    @property
    def range(self) -> tuple[float, float]:
        return float(self._rounded.min()), float(self._rounded.max())

    def excess(self, level: float) -> Array:
        return float(self.share) - (self._rounded <= level)

    def least(self, holds: Callable[[float], bool]) -> float:
        levels = np.unique(self._rounded)
        return float(levels[bisect_left(levels[:-1], True, key=holds)])
