"""What a log can hold, and the table of each record's probability under each hidden type."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.sparse import csr_array

from revelation.arrays import Array
from revelation.display import brief
from revelation.processes.exact import Number, need_numbers

#: A sparse vector, by position.
Row = dict[int, sp.Expr]


class Record(NamedTuple):
    """One row of a log: the action, the signal that came back, and the context."""

    action: Any
    signal: Any
    context: Hashable = None

    @property
    def rewards(self) -> dict[Hashable, Number]:
        """The rewards that the signal names. In general it names none."""
        return {}

    @property
    def revealed(self) -> frozenset[Hashable]:
        """The set 𝒜."""
        return frozenset(self.rewards)

    @property
    def shown(self) -> str:
        return str(self.signal)

    def __repr__(self) -> str:
        where = "" if self.context is None else f"{self.context} | "
        return f"{where}{self.action} → {self.shown}"


class RewardRecord(Record):
    """A record whose signal is the revealed (action, reward) pairs."""

    __slots__ = ()

    @property
    def seen(self) -> tuple[tuple[Any, Number], ...]:
        return self.signal

    @property
    def rewards(self) -> dict[Hashable, Number]:
        return dict(self.signal)

    @property
    def shown(self) -> str:
        return brief(self.signal)


@dataclass(frozen=True, eq=False)
class Channel:
    """One context's passage from types to records.

    `rows[o][θ]` is Q[o, θ], the probability of record o under type θ once its action is chosen;
    zeros are left out. The record's full probability is M[o, θ] = propensities[o]·Q[o, θ].
    Channels with the same Q are equal, so contexts share whatever is cached about it.
    """

    records: tuple[Record, ...]
    #: The probability of each record's action.
    propensities: tuple[sp.Expr, ...]
    rows: tuple[Row, ...]
    types: int
    #: Functions of the type whose mean is assumed to be 0.
    known: tuple[Row, ...] = ()

    def __hash__(self) -> int:
        return hash((self.types, *map(len, self.rows)))

    def __eq__(self, other: Any) -> bool:
        mine, theirs = ((c.types, c.strata, c.rows, c.known) for c in (self, other))
        return mine == theirs

    @cached_property
    def logging(self) -> dict[Hashable, sp.Expr]:
        """The probability of each action that is logged."""
        return {r.action: p for r, p in zip(self.records, self.propensities, strict=True)}

    @cached_property
    def strata(self) -> list[list[int]]:
        """The positions of each action's records."""
        strata: dict[Hashable, list[int]] = {}
        for at, record in enumerate(self.records):
            strata.setdefault(record.action, []).append(at)
        return list(strata.values())

    @cached_property
    def chances(self) -> frozenset[sp.Expr]:
        """The distinct entries of Q."""
        return frozenset({id(p): p for row in self.rows for p in row.values()}.values())

    @cached_property
    def numeric(self) -> csr_array:
        """Q in floats."""
        return sparse(self.rows, self.types)

    def probabilities(self, population: Array) -> Array:
        """M·population: the probability of each record in this context."""
        return np.array(self.propensities, float) * (self.numeric @ population)

    def only(self, kept: Sequence[int]) -> Channel:
        """With the records at these positions alone."""
        if len(kept) == len(self.records):
            return self
        return replace(
            self,
            records=tuple(self.records[o] for o in kept),
            propensities=tuple(self.propensities[o] for o in kept),
            rows=tuple(self.rows[o] for o in kept),
        )

    @classmethod
    def joint(cls, channels: Sequence[Channel], known: Iterable[Row] = ()) -> Channel:
        """The channel whose types are the pairs of a context and a type."""
        size = channels[0].types
        rows = (
            {x * size + at: p for at, p in row.items()}
            for x, channel in enumerate(channels)
            for row in channel.rows
        )
        return cls(
            records=tuple(record for c in channels for record in c.records),
            propensities=tuple(p for c in channels for p in c.propensities),
            rows=tuple(rows),
            types=size * len(channels),
            known=tuple(known),
        )


def sparse(rows: Sequence[Row], width: int) -> csr_array:
    """Exact rows as a matrix of floats."""
    entries = {id(entry): entry for row in rows for entry in row.values()}
    need_numbers(entries.values(), "A numerical answer")
    floats = {key: entry.p / entry.q for key, entry in entries.items()}
    data = [floats[id(entry)] for row in rows for entry in row.values()]
    columns = [at for row in rows for at in row]
    return csr_array((data, columns, np.cumsum([0, *map(len, rows)])), shape=(len(rows), width))


def mean(row: Mapping[int, sp.Expr], weights: Iterable[Any]) -> sp.Expr:
    """The exact product of a sparse row and a vector."""
    return sp.Add(*(row[at] * weight for at, weight in enumerate(weights) if at in row))
