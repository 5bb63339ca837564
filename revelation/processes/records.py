"""What a log can hold, and the table of each record's probability under each reward vector."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, signature
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.sparse import csr_array

from revelation.arrays import Array
from revelation.display import brief
from revelation.errors import InputError
from revelation.processes.exact import Number, distribution, need_numbers

MOST_OUTCOMES = 1_000_000


class Record(NamedTuple):
    """One row of a log: the action, the revealed (action, reward) pairs, and the context."""

    action: Any
    seen: tuple[tuple[Any, Number], ...]
    context: Hashable = None

    @property
    def revealed(self) -> frozenset[Hashable]:
        """The set 𝒜."""
        return frozenset(self.rewards)

    @property
    def rewards(self) -> dict[Hashable, Number]:
        return dict(self.seen)

    def __repr__(self) -> str:
        where = "" if self.context is None else f"{self.context} | "
        return f"{where}{self.action} → {brief(self.seen)}"


@dataclass(frozen=True, eq=False)
class Channel:
    """One context's passage from reward vectors to records.

    `rows[o][θ]` is Q[o, θ], the probability of record o under reward vector θ once its action is
    chosen; zeros are left out. The record's full probability is M[o, θ] = logging[action]·Q[o, θ].
    """

    logging: Mapping[Hashable, sp.Expr]
    records: tuple[Record, ...]
    rows: tuple[dict[int, sp.Expr], ...]
    vectors: int

    @cached_property
    def propensities(self) -> tuple[sp.Expr, ...]:
        """The probability of each record's action."""
        return tuple(self.logging[record.action] for record in self.records)

    @cached_property
    def chances(self) -> frozenset[sp.Expr]:
        """The distinct entries of Q."""
        return frozenset(chance for row in self.rows for chance in row.values())

    @cached_property
    def numeric(self) -> csr_array:
        """Q in floats."""
        need_numbers(self.chances, "A numerical answer")
        floats = {chance: float(chance) for chance in self.chances}
        data = [floats[chance] for row in self.rows for chance in row.values()]
        columns = [vector for row in self.rows for vector in row]
        starts = np.cumsum([0, *map(len, self.rows)])
        return csr_array((data, columns, starts), shape=(len(self.rows), self.vectors))

    def probabilities(self, population: Array) -> Array:
        """M·population: the probability of each record in this context."""
        return np.array(self.propensities, float) * (self.numeric @ population)


def with_context(function: Any, arguments: int, what: str) -> Callable[..., Any]:
    """A user's function of `arguments` values, made to accept the context as one more."""
    if not callable(function):
        raise InputError(f"{what} must be a function, not {function!r}.")
    parameters = signature(function).parameters
    required = [
        p for p in parameters.values() if p.default is Parameter.empty or p.name == "context"
    ]
    wanted = arguments + (len(required) > arguments)
    try:
        signature(function).bind(*range(wanted))
    except TypeError:
        raise InputError(
            f"{what} must take {arguments} arguments, or the context as one more, "
            f"not {signature(function)}."
        ) from None
    return function if wanted > arguments else lambda *given: function(*given[:-1])


def tabulate(
    rewards: Sequence[Mapping[Hashable, Any]],
    values: Sequence[Sequence[Number]],
    reveal: Callable[..., Any],
    context: Hashable,
    logging: Mapping[Hashable, sp.Expr],
    contexts: int,
) -> Channel:
    """Run the rule for every action and reward vector, and gather equal records."""
    actions = list(rewards[0])
    position = {action: at for at, action in enumerate(actions)}
    members: dict[frozenset[Hashable], list[int]] = {}
    records: list[Record] = []
    rows: list[dict[int, sp.Expr]] = []
    outcomes = 0
    for action in actions:
        found: dict[tuple[frozenset[Hashable], tuple[Number, ...]], dict[int, sp.Expr]] = {}
        for vector, reward in enumerate(rewards):
            for revealed, chance in _revealed(reveal, action, reward, context):
                if revealed not in members:
                    if unknown := revealed - position.keys():
                        raise InputError(
                            f"{_call(action, reward)} reveals {min(unknown, key=repr)!r}, "
                            "which is not one of the actions."
                        )
                    members[revealed] = sorted(position[a] for a in revealed)
                shown = tuple(map(values[vector].__getitem__, members[revealed]))
                found.setdefault((revealed, shown), {})[vector] = chance
                outcomes += 1
            if outcomes > MOST_OUTCOMES // contexts:
                raise InputError(
                    f"The limit is {MOST_OUTCOMES:,} combinations of context, action, reward "
                    "vector and revealed set. Let the rule choose among fewer sets."
                )
        if action in logging:
            for (revealed, shown), row in found.items():
                names = (actions[at] for at in members[revealed])
                records.append(Record(action, tuple(zip(names, shown, strict=True)), context))
                rows.append(row)
    return Channel(logging, tuple(records), tuple(rows), len(rewards))


def _revealed(
    reveal: Callable[..., Any], action: Hashable, reward: Mapping[Hashable, Any], context: Hashable
) -> Iterator[tuple[frozenset[Hashable], sp.Expr]]:
    try:
        answer = reveal(action, reward, context)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"{_call(action, reward)} raised {error!r}.") from error
    options: Sequence[tuple[Any, sp.Expr]] = [(answer, sp.S.One)]
    # Python's {} is a dict, but whoever returns it means the empty set.
    if isinstance(answer, Mapping) and answer:
        try:
            options = list(distribution(answer, "its answer").items())
        except InputError as error:
            raise InputError(f"{_call(action, reward)} is unusable. {error}") from None
    merged: dict[frozenset[Hashable], sp.Expr] = {}
    for option, chance in options:
        try:
            revealed = frozenset(option) if not isinstance(option, str) else None
        except TypeError:
            revealed = None
        if revealed is None:
            raise InputError(
                f"{_call(action, reward)} gave {answer!r}. "
                "Return a set of actions, or {frozenset: probability}."
            )
        merged[revealed] = merged[revealed] + chance if revealed in merged else chance
    return iter(merged.items())


def _call(action: Hashable, reward: Mapping[Hashable, Any]) -> str:
    return f"reveal({action!r}, {brief(reward.items())})"


def mean(row: Mapping[int, sp.Expr], weights: Iterable[Any]) -> sp.Expr:
    """The exact product of a sparse row and a vector."""
    return sp.Add(*(row[at] * weight for at, weight in enumerate(weights) if at in row))
