"""An estimator as a value per record, and the unbiased ones: one, all, and the best."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import sympy as sp

from revelation.display import Block, Grid, Typeset
from revelation.errors import InputError
from revelation.identification.conditions import tidy
from revelation.logs.log import Log
from revelation.processes import Process, Record
from revelation.processes.algebra import (
    null_vectors,
    reduced,
    solution,
    transposed,
    unbiasedness,
)
from revelation.processes.exact import expression, is_zero, need_numbers
from revelation.processes.functionals import Functional
from revelation.processes.kinds.finite import Finite, ProcessLog, records
from revelation.processes.records import Channel, Row, mean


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
            raise InputError(
                f"The estimator divides by zero at {dict(values)}. "
                "Give those probabilities values above 0."
            )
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
        yield Grid([f"record (action → {self.process.rule.signal_noun})", "estimate"], used + rest)

    def _moment(self, population: Any, power: int) -> sp.Expr:
        masses, moments = self.process.population(population), {}
        for x, c in self.process.channels.items():
            rows = zip(c.records, c.propensities, c.rows, strict=True)
            terms = (
                self[o] ** power * p * mean(row, masses[x]) for o, p, row in rows if self[o] != 0
            )
            moments[x] = sp.Add(*terms)
        return sp.cancel(self.process.average(moments))


class PlugIn(Typeset):
    """A conditional mean's or a quantile's formula, at an unbiased estimate of each of its `parts`.

    It converges to the target as the log grows, and is not itself unbiased.
    """

    def __init__(self, functional: Functional, parts: Mapping[str, Estimator]) -> None:
        self.functional, self.parts = functional, parts

    def values(self) -> list[sp.Expr]:
        return [value for part in self.parts.values() for value in part.values()]

    def subs(self, values: Mapping[Any, Any]) -> PlugIn:
        return PlugIn(self.functional, {n: part.subs(values) for n, part in self.parts.items()})

    def apply(self, log: ProcessLog) -> float:
        """The estimate from a log of the same process."""
        return float(self.functional.combined([part.apply(log) for part in self.parts.values()]))

    def limit(self, population: Any) -> sp.Expr:
        """What the estimate converges to."""
        return self.functional.combined([part.mean(population) for part in self.parts.values()])

    def document(self) -> Iterator[Block]:
        shown = [(n, part) for n, part in self.parts.items() if any(part.values())][:4]
        yield "It follows from these parts. The mean of each column over a log is unbiased for one:"
        records = dict.fromkeys(r for _, part in shown for r, value in part.items() if value != 0)
        rows = ([record, *(part[record] for _, part in shown)] for record in records)
        yield Grid(["record", *(name for name, _ in shown)], rows)


def unbiased(
    channel: Channel, policy: Mapping[Hashable, sp.Expr], rewards: Sequence[sp.Expr]
) -> list[sp.Expr]:
    """A solution of Qᵀψ = c, but for the known means, that favours the policy's own records."""
    order, known = preferred_order(channel, policy), len(channel.known)
    rows = [*channel.known, *(channel.rows[o] for o in order)]
    psi = solution(unbiasedness(rows, rewards), len(rows))
    return _per_record(channel, {order[at - known]: v for at, v in psi.items() if at >= known})


def preferred_order(channel: Channel, policy: Mapping[Hashable, sp.Expr]) -> list[int]:
    """Records of the target's own actions first, and rewarded ones first, which gives IPS."""
    keys = [(r.action not in policy, not r.rewards.get(r.action)) for r in channel.records]
    return sorted(range(len(keys)), key=keys.__getitem__)


def zero_mean(channel: Channel) -> list[Row]:
    """A basis of the functions of a record whose mean is zero in every population."""
    rows, known = [*channel.known, *channel.rows], len(channel.known)
    equations = unbiasedness(rows, [sp.S.Zero] * channel.types)
    vectors = null_vectors(reduced(equations, len(rows) + 1), len(rows))
    own = ({at - known: value for at, value in row.items() if at >= known} for row in vectors)
    return [_weighted(channel, row) for row in own if row]


def least_variance(
    channel: Channel, rewards: Sequence[sp.Expr], masses: Sequence[sp.Expr]
) -> list[sp.Expr]:
    """Minimise Σ P(o)·φ(o)² subject to Qᵀψ = c, by solving Lagrange's equations."""
    records, rows = len(channel.rows), [*channel.rows, *channel.known]
    constraints, size = unbiasedness(rows, rewards), len(rows)
    width = size + len(constraints)
    equations = [{width if o == size else o: e for o, e in row.items()} for row in constraints]
    for o, column in enumerate(transposed(constraints, size + 1)[:size]):
        weight = mean(rows[o], masses) / channel.propensities[o] if o < records else sp.S.Zero
        equations.append({o: weight} | {size + at: entry for at, entry in column.items()})
    psi = solution(equations, width)
    return _per_record(channel, {o: value for o, value in psi.items() if o < records})


def _weighted(channel: Channel, psi: Row) -> Row:
    """From ψ to φ = ψ / p(action)."""
    ratios = {o: value / channel.propensities[o] for o, value in psi.items()}
    return {o: tidy(ratio) if psi[o].free_symbols else ratio for o, ratio in ratios.items()}


def _per_record(channel: Channel, psi: Row) -> list[sp.Expr]:
    values = _weighted(channel, psi)
    return [values.get(o, sp.S.Zero) for o in range(len(channel.records))]


def by_inclusion(
    process: Process, context: Hashable, policy: Mapping[Hashable, sp.Expr]
) -> list[sp.Expr] | None:
    """The 𝒮′ estimator, where it is computable and unbiased."""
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
