"""The populations that agree with a table and some assumptions, and a target's ends among them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp
from scipy.sparse import block_diag, csr_array, eye_array, hstack, vstack

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.processes.algebra import sparser
from revelation.processes.exact import expression, floats
from revelation.processes.functionals import NOBODY, ROUNDING, Functional, Ratios
from revelation.processes.programs import feasible_minimum, minimum
from revelation.processes.records import sparse
from revelation.processes.tallies import Rates

#: A bound keeps so many digits of the greatest value that its target can take.
_DIGITS = 12


@dataclass(frozen=True, eq=False)
class Feasible:
    """The cone of (s·m, s), where m is the probability of each context and type.

    Fixing the mean of a denominator at 1 in place of s makes a ratio of means linear (Charnes and
    Cooper's transformation), so every end of a bound is a linear program.
    """

    shape: tuple[int, int]
    #: Rows that are 0 on the cone: the contexts' shares, and the table's rates.
    equations: csr_array
    #: Exact functions whose mean is assumed to be 0, and to be at most 0.
    zero: tuple[Array, ...] = ()
    below: tuple[Array, ...] = ()
    #: Functions whose means had to be known for those to say what was assumed.
    relied_on: tuple[Array, ...] = ()

    @classmethod
    def of(cls, types: int, shares: Mapping[Hashable, sp.Expr], table: Rates | None) -> Feasible:
        scale, rows = types * len(shares), []
        for position, (x, share) in enumerate(shares.items()):
            first = position * types
            own = [dict.fromkeys(range(first, first + types), sp.S.One) | {scale: -share}]
            for row, rate in (
                zip(table.channels[x].rows, table.rates[x], strict=True) if table else ()
            ):
                own.append({first + at: p for at, p in row.items()} | {scale: -share * rate})
            rows += sparser(own)
        return cls((len(shares), types), sparse(rows, scale + 1))

    def assuming(self, function: Ratios, relation: str, limit: sp.Expr) -> Feasible:
        """N/D ≤ limit is E[N − limit·D] ≤ 0."""
        if function.linear is None and self.empty:
            return self
        relied_on = list(self.relied_on)

        def fixed(part: Array) -> sp.Expr | None:
            if (known := self.fixed(part)) is not None:
                relied_on.append(part)
            return known

        numerator, denominator = function.as_ratio(fixed)
        excess = numerator - denominator * limit
        narrowed = replace(self, relied_on=tuple(relied_on))
        if relation == "=":
            return replace(narrowed, zero=(*self.zero, excess))
        return replace(narrowed, below=(*self.below, excess if relation == "≤" else -excess))

    def assuming_as(self, other: Feasible) -> Feasible:
        """With the other's assumptions, and the means on which they rely kept as they are there."""
        masses = other.least(np.zeros(self.shape))
        parts = [] if masses is None else map(floats, other.relied_on)
        kept = [csr_array([np.append(part, -np.sum(part * masses))]) for part in parts]
        return replace(other, equations=vstack([self.equations, *kept]))

    @cached_property
    def empty(self) -> bool:
        return self.least(np.zeros(self.shape)) is None

    def least(self, numerator: Array, denominator: Array | None = None) -> Array | None:
        """The population with the least mean, or the least ratio of means."""
        unit = np.ones(self.shape) if denominator is None else denominator
        equal, below = self._constraints
        solution = feasible_minimum(
            np.append(numerator, 0),
            A_eq=vstack([equal, csr_array([np.append(unit, 0)])]),
            b_eq=np.append(np.zeros(equal.shape[0]), 1),
            A_ub=below,
            b_ub=np.zeros(below.shape[0]),
        )
        return None if solution is None else solution[:-1].reshape(self.shape) / solution[-1]

    def ends(self, numerator: Array, denominator: Array | None = None) -> tuple[float, float]:
        """The least and the greatest mean of a function in floats, or ratio of two."""
        if denominator is not None and self.ends(denominator)[1] < ROUNDING:
            raise InputError(NOBODY)
        unit, ends = 1 if denominator is None else denominator, []
        digits = _DIGITS - int(np.ceil(np.log10(np.abs(numerator).max() or 1)))
        for sign in (1, -1):
            masses = self.least(sign * numerator, denominator)
            assert masses is not None
            ends.append(round(float(np.sum(numerator * masses) / np.sum(unit * masses)), digits))
        return min(ends) + 0.0, max(ends) + 0.0

    def fixed(self, function: Array) -> sp.Expr | None:
        """The mean of an exact function, if all these populations give it the same one."""
        rounded = floats(function)
        low, high = self.ends(rounded)
        return expression(low, "A mean") if high - low <= ROUNDING * np.ptp(rounded) else None

    def bounds(self, functional: Functional) -> tuple[float, float]:
        """A quantile is at most v where the mean of its excess at v is at most 0."""
        if isinstance(functional, Ratios):
            numerator, denominator = map(floats, functional.as_ratio(self.fixed))
            return self.ends(numerator, None if denominator.all() else denominator)
        low = functional.least(lambda v: self.ends(functional.excess(v))[0] <= ROUNDING)
        high = functional.least(lambda v: self.ends(functional.excess(v))[1] <= ROUNDING)
        return low, high

    def straddling(self, records: csr_array, function: Array) -> Array | None:
        """Two populations that give the records equal rates, where the function's mean is at most
        0 in the first and above 0 in the second; or None."""
        equal, below = self._constraints
        total = csr_array([np.append(np.zeros(function.size), 1)])
        same = vstack([hstack([records, csr_array((records.shape[0], 1))]), total])
        cost, zero = np.append(function, 0), np.zeros(function.size + 1)
        equations = [block_diag([equal, equal]), hstack([same, -same]), hstack([total, 0 * total])]
        limits = vstack([block_diag([below, below]), csr_array([np.r_[cost, zero]])])
        solution = feasible_minimum(
            np.r_[zero, -cost],
            A_eq=vstack(equations),
            b_eq=np.append(np.zeros(2 * equal.shape[0] + same.shape[0]), 1),
            A_ub=limits,
            b_ub=np.zeros(limits.shape[0]),
        )
        if solution is None or solution[len(cost) :] @ cost <= ROUNDING:
            return None
        return solution.reshape(2, -1)[:, :-1].reshape(2, *self.shape)

    @cached_property
    def interior(self) -> tuple[Array, Array, tuple[Array, ...]]:
        """A population on as few boundaries as possible; 1 for each type that it holds; and the
        functions whose mean is 0 in all these populations.

        On a cone, a slack that can be above 0 can be 1 at the same time as all the others.
        """
        equal, below = self._constraints
        size = equal.shape[1]
        negated = vstack([-eye_array(size - 1, size), below])
        slacks = negated.shape[0]
        solution = minimum(
            np.r_[np.zeros(size), -np.ones(slacks)],
            A_eq=hstack([equal, csr_array((equal.shape[0], slacks))]),
            b_eq=np.zeros(equal.shape[0]),
            A_ub=hstack([negated, eye_array(slacks)]),
            b_ub=np.zeros(slacks),
            bounds=[(0, None)] * size + [(0, 1)] * slacks,
        )
        held, loose = np.split(solution[size:] > 0.5, [size - 1])
        tight = (function for function, free in zip(self.below, loose, strict=True) if not free)
        masses = solution[: size - 1] * held / solution[size - 1]
        possible = np.where(held, sp.S.One, sp.S.Zero)
        return masses.reshape(self.shape), possible.reshape(self.shape), (*self.zero, *tight)

    def rows(self, functions: Sequence[Array]) -> csr_array:
        """Exact functions as constraints on the cone, each scaled to a greatest entry of 1."""
        matrix = np.zeros((len(functions), self.equations.shape[1]))
        for at, function in enumerate(map(floats, functions)):
            matrix[at, :-1] = function.ravel() / (np.abs(function).max() or 1)
        return csr_array(matrix)

    @cached_property
    def _constraints(self) -> tuple[csr_array, csr_array]:
        return vstack([self.equations, self.rows(self.zero)]), self.rows(self.below)
