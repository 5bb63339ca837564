"""The declaration from which simulation, identification and the likelihood all follow."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from revelation.display import Block, Grid, Typeset
from revelation.errors import InputError
from revelation.processes.exact import distribution, labels, listed
from revelation.processes.functionals import Functional, Ratios
from revelation.processes.records import Channel, Record, Row
from revelation.processes.rules import MOST_TYPES, SLIPS, RewardRule, Rule, need_action
from revelation.processes.targets import Target

MOST_CONTEXTS = 100
#: Of contexts × actions × types, and of those with each signal that they can give.
MOST_CELLS = 1_200_000

Choices = dict[Hashable, dict[Hashable, sp.Expr]]
#: For each context, one expression per type.
Vectors = dict[Hashable, tuple[sp.Expr, ...]]


class Declaration(Typeset):
    """A `Process`, less what it can generate."""

    def __init__(self, rule: Rule, logging: Any, contexts: Iterable[Hashable] | None) -> None:
        self.rule, self.actions, self.types = rule, rule.actions, rule.types
        self.contexts = _shares(contexts)
        if (cells := len(self.contexts) * len(self.actions) * len(self.types)) > MOST_CELLS:
            raise InputError(
                f"Contexts × actions × {rule.noun}s is {cells:,}, and the limit is "
                f"{MOST_CELLS:,}. Use a coarser grid."
            )
        #: The exact rewards, as `values[type][position of the action]`; None where there are none.
        self.values: Any = rule.values
        policy = self.policy(logging, "the logging policy")
        #: `{action: probability}`, or with contexts `{context: {action: probability}}`.
        self.logging = self.plain(
            {x: {a: policy[x].get(a, sp.S.Zero) for a in self.actions} for x in policy}
        )
        self.channels = {x: self.channel(policy[x], x) for x in self.contexts}

    def channel(self, logging: Mapping[Hashable, sp.Expr], context: Hashable) -> Channel:
        """Run the rule for every type, and every action that has a probability."""
        rows: list[tuple[Record, Row]] = []
        limit = MOST_CELLS // len(self.contexts)
        for action in (action for action in self.actions if action in logging):
            own = self.rule.rows(action, context, limit)
            rows, limit = [*rows, *own.items()], limit - sum(map(len, own.values()))
        records, table = zip(*rows, strict=True)
        return Channel(records, tuple(logging[r.action] for r in records), table, len(self.types))

    @cached_property
    def rewards(self) -> Any:
        """`{action: reward}` for each type; None where there are no rewards."""
        if self.by_rewards:
            return self.types
        return self.values and tuple(dict(zip(self.actions, v, strict=True)) for v in self.values)

    @property
    def by_rewards(self) -> bool:
        """Whether the types are reward vectors, of which a record reveals a part."""
        return isinstance(self.rule, RewardRule)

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
        return self.rule.symbols.union(*(chance.free_symbols for chance in self.probabilities))

    def matrix(self, context: Hashable = None) -> sp.Matrix:
        """M[o, θ]: the probability of each of the context's records under each type."""
        channel = self.channels[self.known_context(context)]
        rows = zip(channel.propensities, channel.rows, strict=True)
        return sp.Matrix([[p * row.get(v, 0) for v in range(channel.types)] for p, row in rows])

    def inclusion_probability(self, action: Hashable, context: Hashable = None) -> list[sp.Expr]:
        """p(action ∈ 𝒜 | x, r) for each reward vector."""
        channel = self.channels[self.known_context(context)]
        need_action(action, self.actions, "The question")
        if not self.by_rewards:
            raise InputError("Inclusion probabilities are for a process that reveals rewards.")
        terms: list[list[sp.Expr]] = [[] for _ in self.types]
        for record, p, row in zip(channel.records, channel.propensities, channel.rows, strict=True):
            if action in record.rewards:
                for vector, chance in row.items():
                    terms[vector].append(p if chance is sp.S.One else p * chance)
        return [sp.expand(sp.Add(*parts)) for parts in terms]

    def record(self, action: Hashable, signal: Any, context: Hashable = None) -> Record:
        """The record with this signal, or these revealed rewards, to look up in an estimator."""
        need_action(action, self.actions, "The record")
        return self.rule.record(action, signal, self.known_context(context))

    def policy(self, given: Any, what: str = "the target policy") -> Choices:
        """Each context's action probabilities.

        A policy is an action, `{action: probability}`, a list of probabilities or "uniform". With
        contexts it may also be a function from the context to one of those, or a dict of them.
        """
        if callable(given) and not isinstance(given, sp.Basic):
            try:
                given = {context: given(context) for context in self.contexts}
            except SLIPS as error:
                raise InputError(
                    f"As a function of the context, {what} raised {error!r}. "
                    "For the mean of a function of the type, ask for rv.mean(function)."
                ) from error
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
                need_action(action, self.actions, where[0].upper() + where[1:])
            found[context] = distribution(
                choice if isinstance(choice, Mapping) else {choice: 1}, where
            )
        return found

    def target_rewards(self, target: Any) -> Vectors:
        """c[θ] by context: a policy's mean reward under each type, or what a mean averages."""
        if isinstance(target, Target):
            if (linear := self.functional(target).linear) is None:
                raise InputError(f"This needs a policy or a plain mean, not {target}.")
            return {x: tuple(line) for x, line in zip(self.contexts, linear, strict=True)}
        if self.values is None:
            raise InputError(
                "This process has no rewards, so a policy has no value. Ask for "
                "rv.mean(function of the type), or declare the process with a reward."
            )
        found = {}
        for context, choice in self.policy(target).items():
            weights = [(self.actions.index(action), p) for action, p in choice.items()]
            found[context] = tuple(
                sp.Add(*(p * vector[at] for at, p in weights if vector[at] != 0))
                for vector in self.values
            )
        return found

    def functional(self, target: Any) -> Functional:
        """A policy's value, a mean or a quantile, as a function of the population."""
        if isinstance(target, Target):
            return target.on(self.types, list(self.contexts))
        return Ratios(np.array(list(self.target_rewards(target).values()), object))

    def population(self, given: Any) -> Vectors:
        """Each context's probabilities of the types: a list or `{type: probability}`, or a dict of
        those by context."""
        by_context = isinstance(given, Mapping) and (
            self.by_rewards or any(isinstance(masses, Iterable) for masses in given.values())
        )
        if not by_context:
            return dict.fromkeys(self.contexts, self._masses(given))
        return {x: self._masses(m) for x, m in self._each_context(given, "the population").items()}

    def _masses(self, given: Any) -> tuple[sp.Expr, ...]:
        if isinstance(given, Mapping):
            for unknown in (hidden for hidden in given if hidden not in self.types):
                raise InputError(f"The population names {unknown!r}, which is not a type.")
            positions = {self.types.index(hidden): mass for hidden, mass in given.items()}
            given = [positions.get(at, 0) for at in range(len(self.types))]
        masses = listed(given, "probabilities", MOST_TYPES)
        if len(masses) != len(self.types):
            raise InputError(
                f"The population has {len(masses)} probabilities, but the process has "
                f"{len(self.types)} {self.rule.noun}s. Give one for each."
            )
        checked = distribution(dict(enumerate(masses)), "the population")
        return tuple(checked.get(at, sp.S.Zero) for at in range(len(masses)))

    def mass(self, context: Hashable, vector: int) -> sp.Symbol:
        """A symbol for the joint probability of a context and the type at a position."""
        place = "" if context is None else f"{list(self.contexts).index(context)}_"
        name, taken = f"D_{place}{vector}", set(map(str, self.symbols))
        while name in taken:
            name = f"D{name}"
        return sp.Symbol(name, nonnegative=True)

    def average(self, by_context: Mapping[Hashable, Any]) -> sp.Expr:
        """The mean over contexts, at their declared shares."""
        return sp.Add(*(share * by_context[x] for x, share in self.contexts.items()))

    def joint(self, population: Any) -> Any:
        """The exact probability of each context and type, as an array of that shape."""
        masses = self.population(population)
        return np.array([[s * m for m in masses[x]] for x, s in self.contexts.items()], object)

    def value(self, target: Any, population: Any) -> sp.Expr:
        """The true value of a policy, a mean or a quantile in a population."""
        return self.functional(target).at(self.joint(population))

    def plain(self, by_context: Mapping[Hashable, Any]) -> Any:
        """A dict by context, or its only entry when no contexts were declared."""
        return by_context.get(None, by_context)

    def document(self) -> Iterator[Block]:
        where = "" if None in self.contexts else f"{len(self.contexts)} contexts, "
        noun, signal = self.rule.noun, self.rule.signal_noun
        yield (
            f"A process with {where}{len(self.actions)} actions, {len(self.types):,} {noun}s and "
            f"{len(self.records):,} possible records."
        )
        names = [f"{noun[0]}{at}" for at in range(min(len(self.types), 8))]
        more = ["…"] * (len(self.types) > len(names))
        yield f"The probability of each record (action → {signal}) under each {noun}:"
        yield Grid(
            ["record", *names, *more],
            (
                [record, *(p * row.get(at, 0) for at in range(len(names))), *more]
                for c in self.channels.values()
                for record, p, row in zip(c.records, c.propensities, c.rows, strict=True)
            ),
        )
        yield Grid(["name", noun], ([name, self.rule.describe(v)] for v, name in enumerate(names)))

    def known_context(self, context: Any) -> Hashable:
        if not isinstance(context, Hashable) or context not in self.contexts:
            known = "none" if None in self.contexts else ", ".join(map(repr, self.contexts))
            raise InputError(f"{context!r} is not a context. The process has: {known}.")
        return context

    def _each_context(self, given: Mapping[Any, Any], what: str) -> dict[Hashable, Any]:
        for context in given:
            self.known_context(context)
        for context in self.contexts.keys() - given.keys():
            raise InputError(
                f"There is no entry for context {context!r} in {what}. Give one for every context."
            )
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
    if contexts is None or (isinstance(contexts, Mapping) and contexts == {None: 1}):
        return {None: sp.S.One}
    names = labels(contexts, "contexts", MOST_CONTEXTS)
    equal = dict.fromkeys(names, sp.Rational(1, len(names)))
    shares = distribution(contexts if isinstance(contexts, Mapping) else equal, "the contexts")
    if None in names or len(shares) < len(names):
        raise InputError("Each context needs a name other than None and a share above 0.")
    return shares
