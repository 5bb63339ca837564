"""An estimator as a value per record, and the unbiased ones: one, all, and the best."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import sympy as sp

from revelation.display import Block, Grid, Typeset
from revelation.errors import InputError
from revelation.identification.algebra import (
    Row,
    null_vectors,
    reduced,
    solution,
    transposed,
    unbiasedness,
)
from revelation.identification.conditions import tidy
from revelation.logs.log import Log
from revelation.processes import Process, Record
from revelation.processes.exact import expression, is_zero, need_numbers
from revelation.processes.kinds.finite import Finite, ProcessLog, records
from revelation.processes.records import Channel, mean


class Estimator(Typeset, dict[Record, sp.Expr]):
    """A dict from each record to a SymPy expression. The estimate is its mean over a log."""

    def __init__(self, process: Process, values: Mapping[Record, sp.Expr]) -> None:
        dict.__init__(self, values)
        self.process = process

    @property
    def parameters(self) -> list[sp.Symbol]:
        """The symbols that are not the process's own, such as a family's free coefficients."""
        free = {s for value in self.values() for s in value.free_symbols} - self.process.symbols
        return sorted(free, key=lambda symbol: (len(symbol.name), symbol.name))

    def subs(self, values: Mapping[Any, Any]) -> Estimator:
        """The estimator with values for some symbols, given by symbol or by name."""
        given = {str(name): expression(value, str(name)) for name, value in values.items()}
        if unknown := given.keys() - set(map(str, [*self.parameters, *self.process.symbols])):
            raise InputError(f"The estimator has no symbol {min(unknown)}.")
        own = {s: given[str(s)] for s in self.process.symbols if str(s) in given}
        process = self.process.subs(own) if own else self.process
        filled = {
            record: value.xreplace({s: given.get(str(s), s) for s in value.free_symbols})
            for record, value in self.items()
        }
        if any(value.has(sp.zoo, sp.nan) for value in filled.values()):
            raise InputError(f"The estimator divides by zero at {dict(values)}.")
        return Estimator(process, {record: filled[record] for record in process.records})

    def apply(self, log: ProcessLog) -> float:
        """The mean over a log of the same process."""
        need_numbers(self.values(), "An estimate")
        declared = isinstance(log, Log) and isinstance(log.revelation, Finite)
        if not declared or _law(log.process) != _law(self.process):
            raise InputError("The log must come from the process that the estimator was made for.")
        pairs = zip(log.process.records, records(log).totals, strict=True)
        return float(sum(float(self[record]) * n for record, n in pairs) / log.rows)

    def mean(self, population: Any) -> sp.Expr:
        """The exact expected value of one record's estimate."""
        return self._moment(population, 1)

    def variance(self, population: Any) -> sp.Expr:
        """The exact variance of one record's estimate."""
        return tidy(self._moment(population, 2) - self.mean(population) ** 2)

    def document(self) -> Iterator[Block]:
        used = [(record, value) for record, value in self.items() if value != 0]
        rest = [("any other" if used else "any", sp.S.Zero)] * (len(used) < len(self))
        yield Grid(["record (action → revealed rewards)", "estimate"], used + rest)

    def _moment(self, population: Any, power: int) -> sp.Expr:
        masses, moments = self.process.population(population), {}
        for x, c in self.process.channels.items():
            rows = zip(c.records, c.propensities, c.rows, strict=True)
            terms = (
                self[o] ** power * p * mean(row, masses[x]) for o, p, row in rows if self[o] != 0
            )
            moments[x] = sp.Add(*terms)
        return sp.cancel(self.process.average(moments))


def unbiased(
    process: Process,
    context: Hashable,
    policy: Mapping[Hashable, sp.Expr],
    rewards: Sequence[sp.Expr],
) -> list[sp.Expr]:
    """The 𝒮′ estimator where it is computable and unbiased; else one that favours the target."""
    if (natural := _by_inclusion(process, context, policy)) is not None:
        return natural
    channel = process.channels[context]
    order = preferred_order(channel, policy)
    psi = solution(unbiasedness([channel.rows[o] for o in order], rewards), len(order))
    return _per_record(channel, {order[at]: value for at, value in psi.items()})


def preferred_order(channel: Channel, policy: Mapping[Hashable, sp.Expr]) -> list[int]:
    """Records of the target's own actions first, and rewarded ones first, which gives IPS."""
    keys = [(r.action not in policy, not r.rewards.get(r.action)) for r in channel.records]
    return sorted(range(len(keys)), key=keys.__getitem__)


def zero_mean(channel: Channel) -> list[Row]:
    """A basis of the functions of a record whose mean is zero under every reward vector."""
    size = len(channel.rows)
    equations = unbiasedness(channel.rows, [sp.S.Zero] * channel.vectors)
    return [_weighted(channel, row) for row in null_vectors(reduced(equations, size + 1), size)]


def least_variance(
    channel: Channel, rewards: Sequence[sp.Expr], masses: Sequence[sp.Expr]
) -> list[sp.Expr]:
    """Minimise Σ P(o)·φ(o)² subject to Qᵀψ = c, by solving Lagrange's equations."""
    size = len(channel.rows)
    constraints = unbiasedness(channel.rows, rewards)
    width = size + len(constraints)
    equations = [{width if o == size else o: e for o, e in row.items()} for row in constraints]
    for o, column in enumerate(transposed(constraints, size + 1)[:size]):
        weight = mean(channel.rows[o], masses) / channel.propensities[o]
        equations.append({o: weight} | {size + at: entry for at, entry in column.items()})
    return _per_record(channel, {o: v for o, v in solution(equations, width).items() if o < size})


def _weighted(channel: Channel, psi: Row) -> Row:
    """From ψ to φ = ψ / p(action)."""
    ratios = {o: value / channel.propensities[o] for o, value in psi.items()}
    return {o: tidy(ratio) if psi[o].free_symbols else ratio for o, ratio in ratios.items()}


def _per_record(channel: Channel, psi: Row) -> list[sp.Expr]:
    values = _weighted(channel, psi)
    return [values.get(o, sp.S.Zero) for o in range(len(channel.records))]


def _by_inclusion(
    process: Process, context: Hashable, policy: Mapping[Hashable, sp.Expr]
) -> list[sp.Expr] | None:
    channel = process.channels[context]
    values = [sp.S.Zero] * len(channel.records)
    for action, weight in policy.items():
        inclusion, at = (
            process.inclusion_probability(action, context),
            process.actions.index(action),
        )
        if any(r[at] and is_zero(p) for r, p in zip(process.values, inclusion, strict=True)):
            return None
        for o, (record, row) in enumerate(zip(channel.records, channel.rows, strict=True)):
            if reward := record.rewards.get(action):
                first, *others = {inclusion[vector] for vector in row}
                if others:
                    return None
                values[o] += tidy(weight * reward / first)
    return values


def _law(process: Process) -> dict[Record, Any]:
    return {
        record: (p, row)
        for c in process.channels.values()
        for record, p, row in zip(c.records, c.propensities, c.rows, strict=True)
    }
