"""Any finite process: a row is one of its records, and its matrix says what that reveals."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.batch import BLOCK, Batch, Rows
from revelation.logs.log import Log
from revelation.logs.policies import Policy
from revelation.logs.roles import Roles
from revelation.processes.declaration import Choices, Declaration, Vectors
from revelation.processes.exact import floats, need_numbers
from revelation.processes.records import Record
from revelation.processes.revelation import Range, Revealed, Revelation, Term, Weighted
from revelation.tables.parts import InMemory
from revelation.tables.table import Table

MOST_ROWS = 100_000_000
MOST_COUNT = 1e15


@dataclass(frozen=True, eq=False, kw_only=True)
class Records(Batch):
    """Row i is `process.records[index[i]]`."""

    process: Declaration
    index: Array

    @cached_property
    def totals(self) -> Array:
        """How many customers gave each of the process's records."""
        return np.bincount(self.index, self.count, len(self.process.records)).astype(np.int64)

    @cached_property
    def by_context(self) -> dict[Hashable, Array]:
        """`totals`, cut into each context's records."""
        ends = np.cumsum([len(channel.records) for channel in self.process.channels.values()])
        return dict(zip(self.process.contexts, np.split(self.totals, ends[:-1]), strict=True))

    def blocks(self, size: int = BLOCK) -> Iterator[tuple[Rows, Self]]:
        """A policy sees only the context, so one line for each possible record says it all."""
        yield slice(None), replace(self, index=np.arange(len(self.totals)), count=1.0 * self.totals)

    def __iter__(self) -> Iterator[Record]:
        return map(self.process.records.__getitem__, self.index)


@dataclass(frozen=True, eq=False)
class Finite(Revelation[Records, Any]):
    """A policy's choice is its `Identification`, and a batch has a line for each record."""

    name, noun = "finite", "records"
    process: Declaration
    #: Known only in a simulation.
    population: Vectors | None = None

    def describe(self, log: Log[Any, Any]) -> str:
        return f"<Log of {log.rows:,} records of a declared process>"

    def as_process(self, log: Log[Any, Any]) -> Declaration:
        return self.process

    def as_prices(self, log: Log[Any, Any]) -> Log[Any, Any]:
        return log.once(getattr(self.process, "as_prices", super().as_prices))

    def choice(self, part: Records, policy: Policy) -> Any:
        return policy.rule

    def is_logged(self, part: Records, choice: Any) -> bool:
        return False

    def revealed(self, batch: Records, choice: Any) -> Revealed[Term]:
        """A target that is no plain mean has no terms for rows, and only its range is given."""
        if (linear := choice.functional.linear) is not None:
            return self.cases(floats(linear))
        least, most = choice.functional.range
        return Revealed(least, most, 1.0, Range.between(least, most))

    def cases(self, function: Array) -> Revealed[Term]:
        """Each record's worst and best case, over the types that can give it."""
        channels = zip(function, self.process.channels.values(), strict=True)
        cases = [line[list(row)] for line, channel in channels for row in channel.rows]
        low, high = np.array([(case.min(), case.max()) for case in cases]).T
        return Revealed(low, high, low < high, Range.between(function.min(), function.max()))

    def sharp(
        self, batch: Records, choice: Any, support: None, outcomes: Any
    ) -> tuple[None, Weighted | None]:
        """The sharp bounds are linear programs in the counts, and need no terms.

        The model for weighting is the mean reward of the other records with the same context and
        action, and of one more at the middle of the range.
        """
        if choice.policy is None or not self.process.by_rewards:
            return None, None
        records, count = self.process.records, batch.count
        probability = self._probabilities(choice.policy)
        reward = np.array([record.rewards.get(record.action, 0) for record in records], float)
        propensity = [p for channel in self.process.channels.values() for p in channel.propensities]
        cells: dict[tuple[Hashable, Hashable], int] = {}
        cell = np.array([cells.setdefault((r.context, r.action), len(cells)) for r in records])
        totals = np.bincount(cell, count * reward) + (reward.min() + reward.max()) / 2
        sizes = np.bincount(cell, count)
        means = totals / (sizes + 1)
        others = (totals[cell] - reward) / np.maximum(sizes[cell], 1)
        direct = {
            x: sum(float(p) * means[cells[x, a]] for a, p in shares.items() if (x, a) in cells)
            for x, shares in choice.policy.items()
        }
        predicted = np.array([direct[r.context] for r in records]) + probability * (
            others - means[cell]
        )
        return None, Weighted(
            probability / np.array(propensity, float), reward, reward - others, predicted
        )

    def why_no_weights(self, sharp: Any, policy: Policy) -> str | None:
        choices, channels = policy.rule.policy, self.process.channels
        if not policy.rule.identified:
            return "no estimator is unbiased without identification."
        if any(choices[x].keys() - channel.logging.keys() for x, channel in channels.items()):
            return "it takes an action that is never logged."
        taken = zip(self.process.records, self._probabilities(choices), strict=True)
        if any(p and record.action not in record.revealed for record, p in taken):
            return "a logged action's own reward can stay hidden."
        return None

    def _probabilities(self, choices: Choices) -> Array:
        """Of each record's action."""
        return np.array([choices[r.context].get(r.action, 0) for r in self.process.records], float)


ProcessLog = Log[Finite, Records]


def records(log: ProcessLog) -> Records:
    return log.in_memory("Counting the records")


def simulate(process: Declaration, population: Any, rows: int, seed: int) -> ProcessLog:
    """Draw records from M·population, the law of the generative model's output."""
    if not isinstance(rows, Integral) or not 1 <= rows <= MOST_ROWS:
        raise InputError(f"rows must be a whole number from 1 to {MOST_ROWS:,}, not {rows!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
    masses = process.population(population)
    need_numbers(process.probabilities.union(*masses.values()), "A simulation")
    probabilities = np.concatenate(
        [
            float(share) * process.channels[x].probabilities(np.array(masses[x], float))
            for x, share in process.contexts.items()
        ]
    )
    index = np.random.default_rng(seed).choice(len(probabilities), rows, p=probabilities)
    return _log(Finite(process, masses), index, np.broadcast_to(1.0, rows))


def collect(process: Declaration, tally: Iterable[tuple[str, Record, Any]]) -> ProcessLog:
    """Look each record up, and name the first that no population could have produced."""
    position = {record: at for at, record in enumerate(process.records)}
    index, counts = [], []
    for place, record, count in tally:
        if not isinstance(count, Real) or not 0 <= float(count) < MOST_COUNT or count % 1:
            raise InputError(f"The count of {place} is {count!r}, not a whole number, 0 or more.")
        if record in position:
            index.append(position[record])
            counts.append(float(count))
        elif count:
            logged = record.action in process.channels[record.context].logging
            why = f"No {process.rule.noun} leads to it" if logged else "Its action is never logged"
            raise InputError(f"No population could have produced {place}, {record}. {why}.")
    if not sum(counts):
        raise InputError("The log has no records. Give at least one.")
    return _log(Finite(process), np.array(index), np.array(counts))


def _log(revelation: Finite, index: Array, count: Array) -> ProcessLog:
    nothing = pl.DataFrame()
    rows = Records(
        table=Table(nothing), features=nothing, count=count, process=revelation.process, index=index
    )
    return Log(revelation, Roles(), InMemory(rows))
