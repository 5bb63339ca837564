"""A declared process, with the logs, the model and the implications that follow from it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import sympy as sp

from revelation.errors import InputError
from revelation.processes.cones import TooLarge
from revelation.processes.declaration import Declaration
from revelation.processes.exact import expression
from revelation.processes.games import Observability, observability
from revelation.processes.implications import Implications, faces
from revelation.processes.kinds.finite import ProcessLog, collect, simulate
from revelation.processes.rules import RewardRule, Rule
from revelation.processes.tallies import tabled, tallied


class Process(Declaration):
    """Who logs what, and which rewards the world then reveals. `from_types` is the general case.

    Args:
        actions: Their labels.
        rewards: The possible reward vectors, each `{action: reward}` or a list in the actions'
            order. A population is a probability for each of them.
        logging: The logging policy, in any form that `policy` reads. Probabilities may be numbers,
            Fractions or SymPy expressions.
        reveal: A function of `(action, reward)` or `(action, reward, context)` that returns the
            set of revealed actions, or `{frozenset: probability}`.
        contexts: `{context: share}`, or a list for equal shares. Each has its own population.
    """

    def __init__(
        self,
        actions: Iterable[Hashable],
        rewards: Iterable[Any],
        logging: Any,
        reveal: Callable[..., Any],
        contexts: Iterable[Hashable] | None = None,
    ) -> None:
        super().__init__(RewardRule(actions, rewards, reveal), logging, contexts)

    @staticmethod
    def from_types(
        actions: Iterable[Hashable],
        types: Iterable[Any],
        logging: Any,
        observe: Callable[..., Any],
        reward: Callable[..., Any] | None = None,
        contexts: Iterable[Hashable] | None = None,
    ) -> Process:
        """A process in which what is hidden, and what is seen, may be anything.

        Args:
            actions: Their labels. The action is drawn independently of the type.
            types: The possible hidden types. A population is a probability for each of them.
            logging: The logging policy, as for `Process`.
            observe: A function of `(action, type)` or `(action, type, context)` that returns a
                signal, or `{signal: probability}`.
            reward: A function of `(action, type)`, to a number or a SymPy expression. Without it
                policies have no value, and targets are `rv.mean` and `rv.quantile`.
            contexts: As for `Process`.
        """
        process = Process.__new__(Process)
        Declaration.__init__(process, Rule(actions, types, observe, reward), logging, contexts)
        return process

    @property
    def observe(self) -> Callable[..., Any]:
        """The rule, as it was declared."""
        return self.rule.function

    reveal = observe

    @property
    def model(self) -> Callable[..., Any]:
        """The NumPyro generative model, a function of `(population=None, rows=1)`."""
        from revelation.processes import models  # It loads JAX.

        return partial(models.dependent_set_model if self.by_rewards else models.signal_model, self)

    def subs(self, values: Mapping[Any, Any] | None = None, /, **named: Any) -> Process:
        """The same process with values for some symbols, given by symbol or by name."""
        given = {str(symbol): value for symbol, value in {**(values or {}), **named}.items()}
        if unknown := given.keys() - {str(s) for s in self.symbols}:
            known = ", ".join(sorted(map(str, self.symbols))) or "none"
            raise InputError(f"There is no symbol {min(unknown)}. The process has: {known}.")
        exact = {name: expression(value, name) for name, value in given.items()}

        def fill(table: Any) -> Any:
            if isinstance(table, sp.Expr):
                return table.xreplace({s: exact.get(str(s), s) for s in table.free_symbols})
            return {k: fill(v) for k, v in table.items()} if isinstance(table, Mapping) else table

        return self._redeclared(self.rule.filled(fill), fill(self.logging), fill(self.contexts))

    def _redeclared(self, rule: Rule, logging: Any, contexts: Any) -> Process:
        process = type(self).__new__(type(self))
        Declaration.__init__(process, rule, logging, contexts)
        return process

    def simulate(self, population: Any, rows: int = 1000, seed: int = 0) -> ProcessLog:
        """Draw a log from a population. Every symbol needs a number first."""
        return simulate(self, population, rows, seed)

    def log(
        self,
        records: Any,
        counts: Iterable[int] | None = None,
        *,
        action: str | None = None,
        signal: str | Sequence[str] | Mapping[Any, str] | None = None,
        context: str | None = None,
        count: str | None = None,
    ) -> ProcessLog:
        """A log of your own records.

        Args:
            records: `{record: count}`, a list of records, or a data frame or a file. A record is
                `(action, signal)` or `(action, {action: reward})`, then the context if any.
            counts: For a list, how often each record occurred.
            action: For a frame or a file, the column with the action.
            signal: The column with the signal, or one for each of its parts; or, for revealed
                rewards, `{action: column}`. An empty cell is None, or a hidden reward.
            context: The column with the context.
            count: The column that says how many records each row stands for.
        """
        if action is not None and counts is None:
            return collect(self, tabled(self, records, action, signal, context, count))
        if action or signal or context or count:
            raise InputError("A table needs action= and signal=, and takes count=, not counts.")
        return collect(self, tallied(self, records, counts))

    def implications(self) -> Implications:
        """The inequalities and equations that the rates of every log of this process must meet."""
        try:
            return Implications(face.named(c) for c in self.channels.values() for face in faces(c))
        except TooLarge as error:
            raise InputError(
                f"A full list of implications is for small processes. {error} To check one table, "
                "use rv.identify(process, target, observed=table).violated."
            ) from None

    def observability(self, context: Hashable = None) -> Observability:
        """As a game: "trivial", "locally observable", "globally observable" or "hopeless".

        Every action may be played, whatever the logging policy.
        """
        return observability(self, self.known_context(context))
