"""Sharp bounds: the least and greatest value of any population that gives the same logs.

By duality the least is the greatest mean of a minorant: a function of the type that
never exceeds the target's reward, and whose own mean is identified.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from revelation.arrays import Array
from revelation.display import Block, Grid, Typeset
from revelation.errors import InputError
from revelation.identification.estimator import preferred_order
from revelation.identification.verdict import Verdict, sparse_row
from revelation.processes import Record
from revelation.processes.algebra import alike, differenced, reduced, row_space, transposed
from revelation.processes.cones import MOST_STEPS, TooLarge, cone
from revelation.processes.exact import need_numbers
from revelation.processes.functionals import Ratios
from revelation.processes.programs import minimum
from revelation.processes.records import Channel, Row, sparse


@dataclass(frozen=True, repr=False)
class Formulas(Typeset):
    """The sharp bounds in terms of `symbols`, the probability of each record given its context."""

    low: sp.Expr
    high: sp.Expr
    symbols: Mapping[Record, sp.Symbol]

    def document(self) -> Iterator[Block]:
        yield "low  = ", self.low
        yield "high = ", self.high
        if self.symbols:
            rows = ([symbol, record] for record, symbol in self.symbols.items())
            yield Grid(["where", "is the probability, in its context, of"], rows)


class Minorants:
    """Finds minorants in one channel's row space."""

    def __init__(self, channel: Channel) -> None:
        self.rows, self.groups = list(row_space(channel).values()), alike(channel)
        #: With as many equations as groups, each group's mass is known and no search is needed.
        self.unique = len(self.rows) == len(self.groups)
        if not self.unique:
            self.basis = sparse(self.rows, channel.types)

    def floor(self, rewards: Array) -> Array:
        """The least reward among the types that no record tells apart."""
        least = np.empty(len(rewards))
        for group in self.groups:
            least[group] = rewards[group].min()
        return least

    def best(self, rewards: Array, masses: Array) -> Array:
        """The one of greatest mean at a population."""
        least = self.floor(rewards)
        if self.unique or not (scale := np.ptp(least)):
            return least
        basis = self.basis / abs(self.basis).max(axis=1).toarray().reshape(-1, 1)
        limit = (least - least.min()) / scale
        weights = minimum(-(basis @ masses), A_ub=basis.T, b_ub=limit, bounds=(None, None))
        return least.min() + scale * (basis.T @ weights)

    def every(self, rewards: Array, most_steps: int) -> Array:
        """A line for each one that is best at some population. It can raise `TooLarge`."""
        if self.unique:
            return self.floor(rewards)[None]
        weights = vertices(self.rows, [], rewards.tolist(), most_steps)
        return np.array(weights, float) @ self.basis


minorants = lru_cache(maxsize=128)(Minorants)


def vertices(
    rows: Sequence[Row], below: Sequence[Row], costs: Sequence[Any], most_steps: int = MOST_STEPS
) -> list[tuple[Fraction, ...]]:
    """The y at each vertex of {(y, λ ≥ 0): y·rows − λ·below ≤ costs}, the dual program's region."""
    free, size = len(rows), len(rows) + len(below) + 1
    limits: dict[tuple[Any, ...], Any] = {}
    for at, cost in enumerate(costs):
        column = (*(-row.get(at, 0) for row in rows), *(row.get(at, 0) for row in below))
        limits[column] = min(limits.get(column, cost), cost)
    signs = [[int(i == j) for j in range(size)] for i in range(free, size)]
    rays = cone(
        [*signs, *([*column, cost] for column, cost in limits.items())], size, most_steps
    ).rays
    return list({tuple(Fraction(y, ray[-1]) for y in ray[:free]): None for ray in rays if ray[-1]})


def formulas(
    verdict: Verdict, policy: Mapping[Hashable, Any], names: Mapping[Record, sp.Symbol]
) -> Formulas:
    """For a plain mean, or for a ratio whose denominator is identified."""
    process, functional = verdict.process, verdict.functional
    below = list(map(sparse_row, verdict.assumed.below)) if verdict.assumed else []
    if not isinstance(functional, Ratios) or not functional.is_ratio:
        raise InputError("Formulas are for one mean. Give a table for these bounds as numbers.")
    if verdict.assumed and None not in process.contexts:
        raise InputError("Formulas under assumptions are for a process without contexts.")

    def low(function: Array) -> dict[Hashable, sp.Expr]:
        return {
            x: _low(verdict.blocks[x], below, costs, policy.get(x, {}), names)
            for x, costs in verdict.split(function).items()
        }

    def ends(function: Array) -> list[sp.Expr]:
        highs = {x: _negated(formula) for x, formula in low(-function).items()}
        return [process.average(low(function)), process.average(highs)]

    numerator, denominator = functional.as_ratio()
    least, most = ends(denominator) if functional.ratios else (1, 1)
    if sp.expand(least - most) != 0:
        raise InputError("A conditional mean has formulas only where its condition is identified.")
    lower, upper = (end / least for end in ends(numerator))
    used = lower.free_symbols | upper.free_symbols
    return Formulas(lower, upper, {record: s for record, s in names.items() if s in used})


def _low(
    channel: Channel,
    below: Sequence[Row],
    costs: Sequence[sp.Expr],
    choice: Mapping[Hashable, sp.Expr],
    names: Mapping[Record, sp.Symbol],
) -> sp.Expr:
    """The greatest of the dual program's vertices, each linear in the records' probabilities."""
    need_numbers([*channel.chances, *costs], "A formula for the bounds")
    order = preferred_order(channel, choice)
    # What is known comes first, so that a formula names as few records as it can.
    rows: list[Row] = [dict.fromkeys(range(channel.types), sp.S.One), *channel.known]
    means = [sp.S.One, *[sp.S.Zero] * len(channel.known)]
    rows += [channel.rows[o] for o in order]
    means += [names[channel.records[o]] / channel.propensities[o] for o in order]
    basis = sorted(reduced(differenced(transposed(rows, channel.types)), len(rows)))
    try:
        corners = vertices([rows[at] for at in basis], below, costs)
    except TooLarge as error:
        raise InputError(
            f"Formulas are for small processes. {error} Give a population or a table for the "
            "bounds as numbers."
        ) from None
    lines = {sp.Add(*(means[at] * y for y, at in zip(v, basis, strict=True))) for v in corners}
    return sp.Max(*lines, evaluate=False) if len(lines) > 1 else lines.pop()


def _negated(formula: sp.Expr) -> sp.Expr:
    """−max(a, b) as min(−a, −b)."""
    if isinstance(formula, sp.Max):
        return sp.Min(*(-line for line in formula.args), evaluate=False)
    return -formula
