"""The hidden types, and the rule by which an action and a type give a signal."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from inspect import Parameter, signature
from numbers import Real
from typing import Any, NamedTuple

import sympy as sp

from revelation.display import brief
from revelation.errors import InputError
from revelation.processes.exact import distribution, expression, labels, listed, number
from revelation.processes.records import Record, RewardRecord, Row

MOST_ACTIONS = 1_000
MOST_TYPES = 5_000
#: What a user's function raises when it is wrong about its arguments.
SLIPS = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError)


class Rule:
    """`observe(action, type)` gives a signal, or `{signal: probability}`."""

    #: What a type is called, and what a record's signal is.
    noun, signal_noun = "type", "signal"

    def __init__(
        self,
        actions: Iterable[Hashable],
        types: Iterable[Any],
        observe: Callable[..., Any],
        reward: Callable[..., Any] | None = None,
    ) -> None:
        self.actions = labels(actions, "actions", MOST_ACTIONS)
        self.types = listed(types, f"{self.noun}s", MOST_TYPES)
        self.function, self.reward = observe, reward
        self._observe = with_context(observe, 2, "observe" if self.noun == Rule.noun else "reveal")
        if reward is not None and not callable(reward):
            raise InputError(f"reward must be a function of (action, type), not {reward!r}.")

    @cached_property
    def values(self) -> tuple[tuple[Any, ...], ...] | None:
        """The exact rewards, as `values[type][position of the action]`."""
        if self.reward is None:
            return None
        return tuple(tuple(self._reward(a, hidden) for a in self.actions) for hidden in self.types)

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        """Those in the rewards."""
        rewards = (r for line in self.values or () for r in line if isinstance(r, sp.Expr))
        return frozenset(s for reward in rewards for s in reward.free_symbols)

    def rows(self, action: Hashable, context: Hashable, limit: int) -> dict[Record, Row]:
        """Each of the action's records, with its probability under each type that can give it."""
        rows: dict[Hashable, Row] = {}
        for at in range(len(self.types)):
            for signal, chance in self._options(self._answer(action, at, context), action, at):
                rows.setdefault(signal, {})[at] = chance
                limit = _spent(limit)
        for signal in filter(_has_nan, rows):
            raise InputError(
                f"{self._call(action, min(rows[signal]))} gave {signal!r}. NaN differs from "
                "itself, and so would tell types apart. Return None for what is not seen."
            )
        return {Record(action, signal, context): row for signal, row in rows.items()}

    def record(self, action: Hashable, signal: Any, context: Hashable) -> Record:
        if not _is_hashable(signal):
            raise InputError(f"A signal is a number, text, None or a tuple, not {signal!r}.")
        return Record(action, signal, context)

    def describe(self, at: int) -> str:
        return str(self.types[at])

    def filled(self, fill: Callable[[Any], Any]) -> Rule:
        """The same rule, with `fill` applied to whatever its functions return."""
        earned = self.reward

        def observe(action: Hashable, hidden: Any, context: Hashable) -> Any:
            return fill(self._observe(action, hidden, context))

        reward = earned and (lambda action, hidden: fill(earned(action, hidden)))
        return type(self)(self.actions, self.types, observe, reward)

    def _reward(self, action: Hashable, hidden: Any) -> Any:
        assert self.reward is not None
        try:
            reward = self.reward(action, hidden)
            exact = expression if isinstance(reward, sp.Expr) else number
            return exact(reward, "A reward")
        except SLIPS as error:
            raise InputError(f"reward({action!r}, {hidden}) raised {error!r}.") from error

    def _answer(self, action: Hashable, at: int, context: Hashable) -> Any:
        try:
            return self._observe(action, self.types[at], context)
        except SLIPS as error:
            raise InputError(f"{self._call(action, at)} raised {error!r}.") from error

    def _options(self, answer: Any, action: Hashable, at: int) -> Iterable[tuple[Any, sp.Expr]]:
        if isinstance(answer, Mapping):
            try:
                return distribution(answer, "its answer").items()
            except InputError as error:
                raise InputError(f"{self._call(action, at)} is unusable. {error}") from None
        if not _is_hashable(answer):
            raise InputError(
                f"{self._call(action, at)} gave {answer!r}. Return a signal (a number, text, None "
                "or a tuple), or {signal: probability}."
            )
        return [(answer, sp.S.One)]

    def _call(self, action: Hashable, at: int) -> str:
        return f"observe({action!r}, {self.describe(at)})"


class _Shown(NamedTuple):
    """A revealed set, as positions among the actions, and as a bit for each."""

    positions: list[int]
    bits: int


class RewardRule(Rule):
    """A type is a reward vector, and the signal is the part of it that `reveal` names."""

    noun, signal_noun = "reward vector", "revealed rewards"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._position = {action: at for at, action in enumerate(self.actions)}
        self.types = tuple(self._vector(vector, at) for at, vector in enumerate(self.types))
        self._sets: dict[Any, _Shown] = {}

    @cached_property
    def values(self) -> tuple[tuple[Any, ...], ...]:
        names = (f"Each reward in rewards[{at}]" for at in range(len(self.types)))
        return tuple(
            tuple([r if type(r) is int else number(r, name) for r in vector.values()])
            for name, vector in zip(names, self.types, strict=True)
        )

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset()

    def rows(self, action: Hashable, context: Hashable, limit: int) -> dict[Record, Row]:
        rows: dict[tuple[int, tuple[Any, ...]], tuple[_Shown, Row]] = {}
        latest: dict[int, Row] = {}
        for at, changes in enumerate(self._changes):
            before, latest = latest, {}
            for shown, chance in self._revealed(self._answer(action, at, context), action, at):
                # Where the vector before gave this set with equal rewards, it gave this record.
                if changes & shown.bits or (row := before.get(id(shown))) is None:
                    rewards = tuple(map(self.values[at].__getitem__, shown.positions))
                    _, row = rows.setdefault((shown.bits, rewards), (shown, {}))
                row[at] = row[at] + chance if at in row else chance
                latest[id(shown)], limit = row, _spent(limit)
        records: dict[Record, Row] = {}
        for (_, rewards), (shown, row) in rows.items():
            names = map(self.actions.__getitem__, shown.positions)
            records[RewardRecord(action, tuple(zip(names, rewards, strict=True)), context)] = row
        return records

    def record(self, action: Hashable, signal: Any, context: Hashable) -> Record:
        shown = dict(signal)
        for name in shown:
            need_action(name, self.actions, "The record")
        seen = tuple((a, number(shown[a], "A reward")) for a in self.actions if a in shown)
        return RewardRecord(action, seen, context)

    def describe(self, at: int) -> str:
        return brief(self.types[at].items())

    @cached_property
    def _changes(self) -> list[int]:
        """For each vector, a bit for each reward that differs from the vector before."""
        pairs = zip(self.values, [self.values[0], *self.values], strict=False)
        return [
            sum(1 << a for a, r in enumerate(new) if r is not old[a] and r != old[a])
            for new, old in pairs
        ]

    def _revealed(self, answer: Any, action: Hashable, at: int) -> list[tuple[_Shown, sp.Expr]]:
        if type(answer) in (frozenset, range) and (shown := self._sets.get(answer)):
            return [(shown, sp.S.One)]
        # Python's {} is a dict, but whoever returns it means the empty set.
        random = isinstance(answer, Mapping) and answer
        options = self._options(answer, action, at) if random else [(answer, sp.S.One)]
        return [(self._shown(option, action, at), chance) for option, chance in options]

    def _shown(self, option: Any, action: Hashable, at: int) -> _Shown:
        try:
            revealed = option if isinstance(option, range) else frozenset(option)
        except TypeError:
            revealed = None
        if revealed is None or isinstance(option, str):
            raise InputError(
                f"{self._call(action, at)} gave {option!r}. "
                "Return a set of actions, or {frozenset: probability}."
            )
        if revealed not in self._sets:
            if unknown := set(revealed) - self._position.keys():
                raise InputError(
                    f"{self._call(action, at)} reveals {min(unknown, key=repr)!r}, "
                    "which is not one of the actions."
                )
            positions = sorted(map(self._position.__getitem__, revealed))
            self._sets[revealed] = _Shown(positions, sum(1 << a for a in positions))
        return self._sets[revealed]

    def _vector(self, given: Any, at: int) -> dict[Hashable, Any]:
        if not isinstance(given, Mapping):
            given = listed(given, f"rewards in rewards[{at}]", MOST_ACTIONS)
            if len(given) == len(self.actions):
                return dict(zip(self.actions, given, strict=True))
        elif given.keys() == self._position.keys():
            return {action: given[action] for action in self.actions}
        shown = brief(given.items() if isinstance(given, Mapping) else enumerate(given))
        raise InputError(f"rewards[{at}] is {shown}. It needs one reward for each action.")

    def _call(self, action: Hashable, at: int) -> str:
        return f"reveal({action!r}, {self.describe(at)})"


def with_context(function: Any, arguments: int, what: str) -> Callable[..., Any]:
    """A user's function of `arguments` values, made to accept the context as one more."""
    if not callable(function):
        raise InputError(f"{what} must be a function, not {function!r}.")
    try:
        declared = signature(function)
    except ValueError:  # A built-in, such as max, or an itemgetter.
        return lambda *given: function(*given[:-1])
    named = (p for p in declared.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD)
    required = [p for p in named if p.default is Parameter.empty or p.name == "context"]
    wanted = arguments + (len(required) > arguments)
    try:
        declared.bind(*range(wanted))
    except TypeError:
        raise InputError(
            f"{what} must take {arguments} argument{'s' * (arguments > 1)}, or the context as one "
            f"more, not {declared}."
        ) from None
    return function if wanted > arguments else lambda *given: function(*given[:-1])


def need_action(action: Any, actions: tuple[Hashable, ...], what: str) -> None:
    if not isinstance(action, Hashable) or action not in actions:
        names = ", ".join(map(repr, actions[:12])) + ", …" * (len(actions) > 12)
        raise InputError(f"{what} names {action!r}, which is not one of the actions: {names}.")


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _has_nan(signal: Any) -> bool:
    if isinstance(signal, tuple | frozenset):
        return any(map(_has_nan, signal))
    return isinstance(signal, Real) and signal != signal


def _spent(limit: int) -> int:
    if not limit:
        raise InputError(
            "The rule passed the limit on combinations of context, action, type and signal. "
            "Let it choose among fewer signals."
        )
    return limit - 1
