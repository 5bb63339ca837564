"""A log of a declared process: simulated, or a user's own records checked against it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from revelation.arrays import Array
from revelation.display import Block, Grid, Typeset
from revelation.errors import InputError
from revelation.processes.exact import need_numbers
from revelation.processes.records import Record

if TYPE_CHECKING:
    from revelation.processes.process import Process, Vectors

MOST_ROWS = 100_000_000


@dataclass(frozen=True, repr=False, eq=False)
class ProcessLog(Typeset):
    """Row i is `process.records[index[i]]`, and stands for `count[i]` customers."""

    kind: ClassVar[str] = "process"
    process: Process
    index: Array
    count: Array
    #: Known only in a simulation.
    population: Vectors | None = None

    @cached_property
    def totals(self) -> Array:
        """How many customers gave each of the process's records."""
        return np.bincount(self.index, self.count, len(self.process.records)).astype(np.int64)

    @cached_property
    def by_context(self) -> dict[Hashable, Array]:
        """`totals`, cut into each context's records."""
        ends = np.cumsum([len(channel.records) for channel in self.process.channels.values()])
        return dict(zip(self.process.contexts, np.split(self.totals, ends[:-1]), strict=True))

    def __len__(self) -> int:
        return len(self.index)

    def __iter__(self) -> Iterator[Record]:
        return map(self.process.records.__getitem__, self.index)

    def document(self) -> Iterator[Block]:
        yield f"A log of {self.totals.sum():,} records (action → revealed rewards)."
        pairs = zip(self.process.records, self.totals, strict=True)
        yield Grid(["record", "count"], ([record, f"{n:,}"] for record, n in pairs if n))


def simulate(process: Process, population: Any, rows: int, seed: int) -> ProcessLog:
    """Draw records from M·population, the law of the generative model's output."""
    if not isinstance(rows, Integral) or not 1 <= rows <= MOST_ROWS:
        raise InputError(f"rows must be a whole number from 1 to {MOST_ROWS:,}, not {rows!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
    masses = process.population(population)
    need_numbers(process.probabilities.union(*masses.values()), "A simulation")
    chances = np.concatenate(
        [
            float(share) * process.channels[x].probabilities(np.array(masses[x], float))
            for x, share in process.contexts.items()
        ]
    )
    index = np.random.default_rng(seed).choice(len(chances), rows, p=chances)
    return ProcessLog(process, index, np.broadcast_to(1, rows), masses)


def collect(process: Process, records: Iterable[Any], counts: Iterable[int] | None) -> ProcessLog:
    """Look each record up, and name the first that no population could have produced."""
    if not isinstance(records, Iterable):
        raise InputError(f"The records must be a list, not {records!r}.")
    position = {record: at for at, record in enumerate(process.records)}
    index = []
    for at, given in enumerate(records):
        try:
            record = process.record(*given)
        except InputError as error:
            raise InputError(f"records[{at}], {given!r}, is impossible. {error}") from None
        except (TypeError, ValueError):
            raise InputError(
                f"records[{at}] is {given!r}. Write a record as (action, {{action: reward}}), "
                "then its context if the process has contexts."
            ) from None
        if record not in position:
            logged = record.action in process.channels[record.context].logging
            why = "No reward vector leads to it" if logged else "Its action is never logged"
            raise InputError(f"No population could have produced records[{at}], {record}. {why}.")
        index.append(position[record])
    count = np.ones(len(index)) if counts is None else np.array(list(counts))
    usable = count.shape == (len(index),) and count.dtype.kind in "iuf"
    if not (usable and np.all((count >= 0) & (count < 1e15) & (count == np.floor(count)))):
        raise InputError("counts needs one whole number, 0 or more, for each record.")
    if not count.sum():
        raise InputError("The log has no records.")
    return ProcessLog(process, np.array(index), count.astype(np.int64))
