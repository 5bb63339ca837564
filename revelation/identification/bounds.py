"""Sharp bounds: the least and greatest value of any population that gives the same logs.

By duality the least is the greatest mean of a minorant: a function of the reward vector that
never exceeds the target's reward, and whose own mean is identified.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import sympy as sp
from scipy.optimize import linprog
from scipy.sparse import csr_array
from sympy.polys.matrices import DomainMatrix
from sympy.polys.matrices.exceptions import DMNonInvertibleMatrixError

from revelation.arrays import Array
from revelation.display import Block, Grid, Typeset
from revelation.errors import ConvergenceError, InputError
from revelation.identification.algebra import (
    Row,
    alike,
    differenced,
    reduced,
    row_space,
    transposed,
)
from revelation.processes import Record
from revelation.processes.exact import need_numbers
from revelation.processes.records import Channel

MOST_BASES = 5_000
MOST_RANK = 40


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
    """Finds the minorant of greatest mean at a population, from one channel's row space."""

    def __init__(self, channel: Channel) -> None:
        echelon = row_space(channel)
        self.groups = alike(channel)
        #: With as many equations as groups, each group's mass is known and no search is needed.
        self.unique = len(echelon) == len(self.groups)
        if not self.unique:
            need_numbers((e for row in echelon.values() for e in row.values()), "A sharp bound")
            basis = np.zeros((len(echelon), channel.vectors))
            for at, row in enumerate(echelon.values()):
                basis[at, list(row)] = list(row.values())
            self.basis = csr_array(basis / np.abs(basis).max(axis=1, keepdims=True))

    def best(self, rewards: Array, masses: Array) -> Array:
        least = np.empty(len(rewards))
        for group in self.groups:
            least[group] = rewards[group].min()
        if self.unique or not (scale := np.ptp(least)):
            return least
        tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        program = linprog(
            -(self.basis @ masses),
            A_ub=self.basis.T,
            b_ub=(least - least.min()) / scale,
            bounds=(None, None),
            options=tight,
        )
        if not program.success:
            raise ConvergenceError(f"The linear program of a bound failed: {program.message}")
        return least.min() + scale * (self.basis.T @ program.x)


def low_formula(
    channel: Channel,
    rewards: Sequence[sp.Expr],
    order: Sequence[int],
    names: Mapping[Record, sp.Symbol],
) -> sp.Expr:
    """The greatest of the dual program's vertices, each linear in the records' probabilities."""
    need_numbers([*channel.chances, *rewards], "A formula for the bounds")
    groups, rank = alike(channel), len(row_space(channel))
    if rank > MOST_RANK or math.comb(len(groups), rank) > MOST_BASES:
        raise InputError(
            f"Formulas are for small processes: at most {MOST_RANK} independent records and "
            f"{MOST_BASES:,} candidate vertices. Give a population for the bounds as numbers."
        )
    # The constant comes first, so that a formula names as few records as it can.
    rows: list[Row] = [dict.fromkeys(range(channel.vectors), sp.S.One)]
    rows += [channel.rows[o] for o in order]
    means = [sp.S.One, *(names[channel.records[o]] / channel.propensities[o] for o in order)]
    basis = list(reduced(differenced(transposed(rows, channel.vectors)), len(rows)))
    table = [[*(rows[at].get(g[0], 0) for at in basis), min(rewards[v] for v in g)] for g in groups]
    system = DomainMatrix.from_list_sympy(len(groups), rank + 1, table).convert_to(sp.QQ)
    left, right = system[:, :rank], system[:, rank:]
    vertices = set()
    for chosen in map(list, combinations(range(len(groups)), rank)):
        try:
            vertex = left.extract(chosen, range(rank)).inv() * right.extract(chosen, [0])
        except DMNonInvertibleMatrixError:
            continue
        if all(slack >= 0 for slack in (right - left * vertex).to_list_flat()):
            vertices.add(tuple(vertex.to_Matrix()))
    lines = [sp.Add(*(y * means[at] for y, at in zip(v, basis, strict=True))) for v in vertices]
    return sp.Max(*lines, evaluate=False) if len(lines) > 1 else lines[0]


def negated(formula: sp.Expr) -> sp.Expr:
    """−max(a, b) as min(−a, −b)."""
    if isinstance(formula, sp.Max):
        return sp.Min(*(-line for line in formula.args), evaluate=False)
    return -formula
