"""The declaration from which simulation, identification and the likelihood all follow."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from revelation.display import Block, Grid, Typeset, brief
from revelation.errors import InputError
from revelation.processes.exact import Number, distribution, labels, listed, number
from revelation.processes.records import Record, tabulate, with_context

MOST_ACTIONS = 500
MOST_VECTORS = 5_000
MOST_CONTEXTS = 100
MOST_CELLS = 300_000

Choices = dict[Hashable, dict[Hashable, sp.Expr]]
#: For each context, one expression per reward vector.
Vectors = dict[Hashable, tuple[sp.Expr, ...]]


class Declaration(Typeset):
    """A `Process`, less what it can generate."""

    def __init__(
        self,
        actions: Iterable[Hashable],
        rewards: Iterable[Any],
        logging: Any,
        reveal: Callable[..., Any],
        contexts: Iterable[Hashable] | None = None,
    ) -> None:
        self.actions = labels(actions, "actions", MOST_ACTIONS)
        self.contexts = _shares(contexts)
        vectors = listed(rewards, "reward vectors", MOST_VECTORS)
        if (cells := len(self.contexts) * len(self.actions) * len(vectors)) > MOST_CELLS:
            raise InputError(
                f"Contexts × actions × reward vectors is {cells:,}, and the limit is "
                f"{MOST_CELLS:,}. Use a coarser grid."
            )
        self.rewards = tuple(self._vector(vector, at) for at, vector in enumerate(vectors))
        #: The rewards as exact numbers: `values[vector][position of the action]`.
        self.values: tuple[tuple[Number, ...], ...] = tuple(
            tuple(number(r, f"Each reward in rewards[{at}]") for r in vector.values())
            for at, vector in enumerate(self.rewards)
        )
        self.reveal = with_context(reveal, 2, "reveal")
        policy = self.policy(logging, "the logging policy")
        #: `{action: probability}`, or with contexts `{context: {action: probability}}`.
        self.logging = self.plain(
            {x: {a: policy[x].get(a, sp.S.Zero) for a in self.actions} for x in policy}
        )
        self.channels = {
            x: tabulate(self.rewards, self.values, self.reveal, x, policy[x], len(policy))
            for x in self.contexts
        }

    @cached_property
    def records(self) -> tuple[Record, ...]:
        """Every record that some population could produce."""
        return tuple(record for c in self.channels.values() for record in c.records)

    @cached_property
    def probabilities(self) -> frozenset[sp.Expr]:
        """The distinct declared probabilities."""
        parts = (c.chances.union(c.logging.values()) for c in self.channels.values())
        return frozenset(self.contexts.values()).union(*parts)

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset(s for chance in self.probabilities for s in chance.free_symbols)

    def matrix(self, context: Hashable = None) -> sp.Matrix:
        """M[o, θ]: the probability of each of the context's records under each reward vector."""
        channel = self.channels[self._context(context)]
        rows = zip(channel.propensities, channel.rows, strict=True)
        return sp.Matrix([[p * row.get(v, 0) for v in range(channel.vectors)] for p, row in rows])

    def inclusion_probability(self, action: Hashable, context: Hashable = None) -> list[sp.Expr]:
        """p(action ∈ 𝒜 | x, r) for each reward vector."""
        channel = self.channels[self._context(context)]
        self._action(action, "The question")
        terms: list[list[sp.Expr]] = [[] for _ in self.rewards]
        for record, p, row in zip(channel.records, channel.propensities, channel.rows, strict=True):
            if action in record.rewards:
                for vector, chance in row.items():
                    terms[vector].append(p if chance is sp.S.One else p * chance)
        return [sp.expand(sp.Add(*parts)) for parts in terms]

    def record(self, action: Hashable, rewards: Any, context: Hashable = None) -> Record:
        """The record with these revealed rewards, to look up in an estimator."""
        shown = dict(rewards)
        for name in [action, *shown]:
            self._action(name, "The record")
        seen = tuple((a, number(shown[a], "A reward")) for a in self.actions if a in shown)
        return Record(action, seen, self._context(context))

    def policy(self, given: Any, what: str = "the target policy") -> Choices:
        """Each context's action probabilities.

        A policy is an action, `{action: probability}`, a list of probabilities or "uniform". With
        contexts it may also be a function from the context to one of those, or a dict of them.
        """
        if callable(given) and not isinstance(given, sp.Basic):
            given = {context: given(context) for context in self.contexts}
        elif not self._by_context(given, what):
            given = dict.fromkeys(self.contexts, given)
        found = {}
        for context, choice in self._each_context(given, what).items():
            where = what if context is None else f"{what} for context {context!r}"
            if isinstance(choice, str) and choice == "uniform" and choice not in self.actions:
                choice = dict.fromkeys(self.actions, sp.Rational(1, len(self.actions)))
            if isinstance(choice, list | np.ndarray):
                if len(choice) != len(self.actions):
                    raise InputError(
                        f"There are {len(self.actions)} actions, but {where} lists "
                        f"{len(choice)} probabilities. Give one for each."
                    )
                choice = dict(zip(self.actions, choice, strict=True))
            for action in choice if isinstance(choice, Mapping) else [choice]:
                self._action(action, where[0].upper() + where[1:])
            found[context] = distribution(
                choice if isinstance(choice, Mapping) else {choice: 1}, where
            )
        return found

    def target_rewards(self, target: Any) -> Vectors:
        """c[θ]: the target policy's mean reward under each reward vector, by context."""
        found = {}
        for context, choice in self.policy(target).items():
            weights = [(self.actions.index(action), p) for action, p in choice.items()]
            found[context] = tuple(
                sp.Add(*(p * vector[at] for at, p in weights if vector[at]))
                for vector in self.values
            )
        return found

    def population(self, given: Any) -> Vectors:
        """Each context's probabilities of the reward vectors, from one list or a dict of lists."""
        if not isinstance(given, Mapping):
            given = dict.fromkeys(self.contexts, listed(given, "probabilities", MOST_VECTORS))
        found = {}
        for context, masses in self._each_context(given, "the population").items():
            masses = listed(masses, "probabilities", MOST_VECTORS)
            if len(masses) != len(self.rewards):
                raise InputError(
                    f"The population has {len(masses)} probabilities, but the process has "
                    f"{len(self.rewards)} reward vectors. Give one for each."
                )
            checked = distribution(dict(enumerate(masses)), "the population")
            found[context] = tuple(checked.get(at, sp.S.Zero) for at in range(len(masses)))
        return found

    def mass(self, context: Hashable, vector: int) -> sp.Symbol:
        """A symbol for the joint probability of a context and the reward vector at a position."""
        place = "" if context is None else f"{list(self.contexts).index(context)}_"
        name, taken = f"D_{place}{vector}", set(map(str, self.symbols))
        while name in taken:
            name = f"D{name}"
        return sp.Symbol(name, nonnegative=True)

    def average(self, by_context: Mapping[Hashable, Any]) -> sp.Expr:
        """The mean over contexts, at their declared shares."""
        return sp.Add(*(share * by_context[x] for x, share in self.contexts.items()))

    def value(self, target: Any, population: Any) -> sp.Expr:
        """The true value of a policy in a population."""
        rewards, masses = self.target_rewards(target), self.population(population)
        return self.average({x: sp.Matrix(rewards[x]).dot(masses[x]) for x in self.contexts})

    def plain(self, by_context: Mapping[Hashable, Any]) -> Any:
        """A dict by context, or its only entry when no contexts were declared."""
        return by_context.get(None, by_context)

    def document(self) -> Iterator[Block]:
        where = "" if None in self.contexts else f"{len(self.contexts)} contexts, "
        yield (
            f"A process with {where}{len(self.actions)} actions, {len(self.rewards):,} reward "
            f"vectors and {len(self.records):,} possible records."
        )
        shown = range(min(len(self.rewards), 8))
        more = ["…"] * (len(self.rewards) > len(shown))
        yield "The probability of each record (action → revealed rewards) under each reward vector:"
        yield Grid(
            ["record", *(f"r{at}" for at in shown), *more],
            (
                [record, *(p * row.get(at, 0) for at in shown), *more]
                for c in self.channels.values()
                for record, p, row in zip(c.records, c.propensities, c.rows, strict=True)
            ),
        )
        yield Grid(
            ["vector", "rewards"], ([f"r{v}", brief(self.rewards[v].items())] for v in shown)
        )

    def _vector(self, given: Any, at: int) -> dict[Hashable, Any]:
        if not isinstance(given, Mapping):
            given = listed(given, f"rewards in rewards[{at}]", MOST_ACTIONS)
            if len(given) == len(self.actions):
                return dict(zip(self.actions, given, strict=True))
        elif given.keys() == set(self.actions):
            return {action: given[action] for action in self.actions}
        shown = brief(given.items() if isinstance(given, Mapping) else enumerate(given))
        raise InputError(f"rewards[{at}] is {shown}. It needs one reward for each action.")

    def _action(self, action: Any, what: str) -> None:
        if not isinstance(action, Hashable) or action not in self.actions:
            names = ", ".join(map(repr, self.actions[:12])) + ", …" * (len(self.actions) > 12)
            raise InputError(f"{what} names {action!r}, which is not one of the actions: {names}.")

    def _context(self, context: Any) -> Hashable:
        if not isinstance(context, Hashable) or context not in self.contexts:
            known = "none" if None in self.contexts else ", ".join(map(repr, self.contexts))
            raise InputError(f"{context!r} is not a context. The process has: {known}.")
        return context

    def _each_context(self, given: Mapping[Any, Any], what: str) -> dict[Hashable, Any]:
        for context in given:
            self._context(context)
        for context in self.contexts.keys() - given.keys():
            raise InputError(f"There is no entry for context {context!r} in {what}.")
        return {context: given[context] for context in self.contexts}

    def _by_context(self, given: Any, what: str) -> bool:
        """Whether a dict's keys are contexts rather than actions."""
        if not isinstance(given, Mapping) or not given:
            return False
        if any(isinstance(choice, Mapping) for choice in given.values()):
            return True
        if not given.keys() <= set(self.actions):
            return bool(given.keys() & self.contexts.keys())
        if given.keys() != self.contexts.keys():
            return False
        try:
            distribution(given, what)
        except InputError:
            return True
        if all(choice in self.actions for choice in given.values()):
            raise InputError(
                f"In {what}, {given} could map contexts to actions or actions to probabilities. "
                "Give a function of the context instead."
            )
        return False


def _shares(contexts: Iterable[Hashable] | None) -> dict[Hashable, sp.Expr]:
    if contexts is None:
        return {None: sp.S.One}
    names = labels(contexts, "contexts", MOST_CONTEXTS)
    equal = dict.fromkeys(names, sp.Rational(1, len(names)))
    shares = distribution(contexts if isinstance(contexts, Mapping) else equal, "the contexts")
    if None in names or len(shares) < len(names):
        raise InputError("Each context needs a name other than None and a share above 0.")
    return shares
