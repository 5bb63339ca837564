"""Is a user's own estimator computable from a record, and is it unbiased?"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import sympy as sp

from revelation.display import Block, Grid, Typeset
from revelation.errors import InputError
from revelation.identification.conditions import Signs, denominators, provided, tidy
from revelation.identification.estimator import Estimator
from revelation.processes import Process, Record
from revelation.processes.exact import expression, is_rounded, number
from revelation.processes.rules import with_context


class Clash(NamedTuple):
    """Two reward vectors that give one record, and the estimator's two values."""

    record: Record
    rewards: tuple[Mapping[Hashable, Any], Mapping[Hashable, Any]]
    values: tuple[sp.Expr, sp.Expr]


@dataclass(frozen=True, repr=False)
class Review(Typeset):
    """What `check_estimator` returns. With symbols, each yes holds for all their values."""

    process: Process
    #: The estimator's value on each record under each reward vector that can give the record.
    table: Mapping[Record, Mapping[int, sp.Expr]]
    clash: Clash | None
    #: The bias under each (context, position of a reward vector), where it is not zero.
    errors: Mapping[tuple[Hashable, int], sp.Expr]
    #: What the symbols must satisfy for the estimator to be defined.
    conditions: tuple[sp.Basic, ...]

    @property
    def computable(self) -> bool:
        return self.clash is None

    @property
    def unbiased(self) -> bool:
        return not self.errors

    @property
    def estimator(self) -> Estimator | None:
        """The value per record, when there is one."""
        values = {record: next(iter(row.values())) for record, row in self.table.items()}
        return Estimator(self.process, values) if self.computable else None

    @property
    def masses(self) -> dict[tuple[Hashable, int], sp.Symbol]:
        """The symbol in `bias` for the joint probability of a context and a reward vector."""
        return {key: self.process.mass(*key) for key in self.errors}

    @property
    def bias(self) -> sp.Expr:
        """The estimator's mean minus the value, as a formula in `masses`."""
        return sp.Add(*(mass * self.errors[key] for key, mass in self.masses.items()))

    def bias_at(self, population: Any) -> sp.Expr:
        masses, shares = self.process.population(population), self.process.contexts
        return tidy(sp.Add(*(shares[x] * masses[x][v] * e for (x, v), e in self.errors.items())))

    def document(self) -> Iterator[Block]:
        if self.clash is None:
            yield "The estimator is computable from a record."
        else:
            yield f"The estimator is not computable. The record {self.clash.record} can come from:"
            vectors = (
                self.process.rule.describe(self.process.types.index(t)) for t in self.clash.rewards
            )
            yield Grid(
                [self.process.rule.noun, "estimate"], zip(vectors, self.clash.values, strict=True)
            )
        subject = "It is" if self.computable else "Given the hidden rewards, it would be"
        if self.unbiased:
            yield provided(f"{subject} unbiased", self.conditions)
            return
        yield f"{subject} biased, by ", self.bias
        yield Grid(
            ["where", "is the probability of"],
            (
                [mass, ("" if x is None else f"{x} | ") + self.process.rule.describe(v)]
                for (x, v), mass in self.masses.items()
            ),
        )


class _Vector(dict[Hashable, Fraction]):
    """A reward vector that knows its place, which is slow to find from hundreds of fractions."""

    def __init__(self, process: Process, position: int) -> None:
        super().__init__(zip(process.actions, map(Fraction, process.values[position]), strict=True))
        self.process, self.position = process, position


def check_estimator(process: Process, target: Any, estimator: Any) -> Review:
    """Check an estimator of the target's value against every record and reward vector.

    Args:
        process: The declaration.
        target: A policy or a plain mean, as `identify` takes it.
        estimator: A dict by record, or a function of `(action, revealed, reward)` and, if it takes
            one, the context. `reward` is the whole vector, in Fractions, so the function may use
            hidden rewards; the check finds out whether they matter.
            For a process from `from_types`, the function takes `(action, signal, type)`.
            Floats are compared to nine digits.
    """
    if not isinstance(process, Process):
        raise InputError(f"Expected a Process, not a {type(process).__name__}.")
    rewards = process.target_rewards(target)
    evaluate = _caller(process, estimator)
    table, clash = {}, None
    errors: dict[tuple[Hashable, int], sp.Expr] = {}
    for x, c in process.channels.items():
        terms = [[-reward] for reward in rewards[x]]
        rounded = False
        for record, p, row in zip(c.records, c.propensities, c.rows, strict=True):
            given = {vector: evaluate(record, vector) for vector in row}
            rounded |= any(map(is_rounded, given.values()))
            values = table[record] = {v: expression(e, "An estimate") for v, e in given.items()}
            first = min(values)
            for v, value in values.items():
                if value != 0:
                    terms[v].append(p * row[v] * value)
                if (
                    not clash
                    and value != values[first]
                    and _net([value, -values[first]], rounded) != 0
                ):
                    pair = process.types[first], process.types[v]
                    clash = Clash(record, pair, (values[first], value))
        errors |= {(x, v): e for v, parts in enumerate(terms) if (e := _net(parts, rounded)) != 0}
    divisors = denominators({value for values in table.values() for value in values.values()})
    return Review(process, table, clash, errors, Signs(process.probabilities).nonzero(divisors))


def inclusion_estimator(process: Process, target: Any) -> Callable[..., sp.Expr]:
    """The 𝒮′ estimator r(π)·1[π ∈ 𝒜] / p(π ∈ 𝒜 | x, r), in the form `check_estimator` takes."""
    policy = process.policy(target)
    position = {values: at for at, values in enumerate(process.values)}
    inclusion = cache(process.inclusion_probability)

    def estimate(action: Hashable, revealed: Any, reward: Any, context: Hashable = None) -> sp.Expr:
        shown = [(a, w) for a, w in policy[context].items() if a in revealed and reward[a] != 0]
        if not shown:
            return sp.S.Zero
        if isinstance(reward, _Vector) and reward.process is process:
            vector = reward.position
        else:
            vector = position[tuple(number(reward[a], "A reward") for a in process.actions)]
        return sp.Add(*(weight * reward[a] / inclusion(a, context)[vector] for a, weight in shown))

    return estimate


def _caller(process: Process, estimator: Any) -> Callable[[Record, int], Any]:
    if isinstance(estimator, Mapping):
        for record in (record for record in process.records if record not in estimator):
            raise InputError(f"The estimator has no value for the record {record}.")
        return lambda record, vector: estimator[record]
    function = with_context(estimator, 3, "The estimator")
    exact: Any = process.types
    revealed = {id(record): record.signal for record in process.records}
    if process.by_rewards:
        exact = [_Vector(process, position) for position in range(len(process.types))]
        revealed = {id(record): record.revealed for record in process.records}

    def call(record: Record, vector: int) -> Any:
        try:
            value = function(record.action, revealed[id(record)], exact[vector], record.context)
        except (LookupError, TypeError, ArithmeticError) as error:
            raise InputError(f"On the record {record} the estimator raised {error!r}.") from error
        if isinstance(value, sp.Expr) and value.has(sp.zoo, sp.nan):
            raise InputError(f"On the record {record} the estimator divides by zero.")
        return value

    return call


def _net(terms: list[sp.Expr], rounded: bool) -> sp.Expr:
    """The sum, which is zero if floats cancel to within rounding."""
    total = sp.Add(*terms)
    if not total.is_Rational:
        return tidy(total)
    sizes = (abs(term) for term in terms if term.is_Rational)
    return sp.S.Zero if rounded and abs(total) <= max(sizes, default=0) / 10**9 else total
