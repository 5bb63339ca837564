"""One pass over a log: every sum that the ladders and the estimators of some policies need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import reduce
from typing import Any, Generic, NamedTuple, Protocol
from zlib import crc32

import polars as pl

from revelation.estimators.estimator import Estimator, Nuisances
from revelation.logs.batch import Batch, Rows, pick
from revelation.logs.policies import Policy
from revelation.processes.revelation import Baseline, Revealed, Revelation, Sharp, T
from revelation.propensities.protocol import LoggingPolicy
from revelation.tables.moments import Moments
from revelation.tables.parts import add
from revelation.threads import each


class Reliance(Enum):
    """The most that a policy's value can rest on."""

    MODEL = "the outcome model, with an allowance for its bias"
    WEIGHTS = "the importance weights, since the outcome model cannot see all that matters"
    REVEALED = "what each row revealed, since other rows are not comparable"


@dataclass(frozen=True, eq=False)
class Question:
    """A policy, once it has been checked against the log."""

    policy: Policy
    reliance: Reliance = Reliance.MODEL
    notes: tuple[str, ...] = ()
    #: A logging policy that also sees this policy's action, where that is no mere rule of features.
    logging: LoggingPolicy | None = None


class OutcomeFit(Protocol):
    def at(self, batch: Any) -> Any:
        """The model for these rows, in the form that their revelation asks for."""
        ...


class Terms(NamedTuple, Generic[T]):
    revealed: Revealed[T]
    sharp: Sharp[T] | None
    baseline: Baseline[T] | None
    #: The importance weight.
    weight: T | None
    estimators: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Pass:
    """Called with a part of the log, it gives the moments of each question's `Terms`."""

    revelation: Revelation[Any, Any]
    logging: LoggingPolicy | None
    outcomes: OutcomeFit
    questions: Sequence[Question]
    estimators: Sequence[Estimator]
    block: int

    def __call__(self, part: Batch) -> list[Moments]:
        choices = [self.revelation.choice(part, question.policy) for question in self.questions]
        logged, place = self.revelation.logged(part), crc32(part.table.place.encode())

        def summed(numbered: tuple[int, tuple[Rows, Batch]]) -> list[Moments]:
            number, (rows, batch) = numbered
            own = [pick(choice, rows) for choice in choices]
            terms = self.terms(batch, own, pick(logged, rows), self.outcomes.at(batch))
            return [batch.moments(record, (place, number)) for record in terms]

        return reduce(add, each(summed, enumerate(part.blocks(self.block)), "Summing over rows"))

    def nuisances(self, batch: Batch, choices: Sequence[Any], outcomes: Any) -> Iterator[Nuisances]:
        shared = self.logging.support(batch) if self.logging else None
        for question, choice in zip(self.questions, choices, strict=True):
            logging, support = self.logging, shared
            if question.logging:
                logging = question.logging
                support = logging.support(with_choice(batch, choice))
            choice = self.revelation.as_random(choice, support)
            sharp, weighted = self.revelation.sharp(batch, choice, support, outcomes)
            yield Nuisances(
                batch, question.policy, choice, logging, support, outcomes, sharp, weighted
            )

    def terms(
        self, batch: Batch, choices: Sequence[Any], logged: Any, outcomes: Any
    ) -> Iterator[Terms[Any]]:
        baseline = self.revelation.baseline(batch, logged, outcomes)
        for choice, known in zip(choices, self.nuisances(batch, choices, outcomes), strict=True):
            yield Terms(
                revealed=self.revelation.revealed(batch, choice),
                sharp=known.sharp,
                baseline=baseline,
                weight=known.weighted and batch.per_row(known.weighted.weight),
                estimators=tuple(estimator.terms(known) for estimator in self.estimators),
            )


def with_choice(batch: Any, choice: Any) -> Any:
    """The rows, with the policy's likeliest action as one more feature."""
    column = pl.Series("the policy's own action", choice.likeliest(len(batch)))
    return replace(batch, features=pl.DataFrame([*batch.features, column]))
