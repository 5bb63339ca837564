"""A declared process, with the logs and the generative model that follow from it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any

import sympy as sp

from revelation.errors import InputError
from revelation.processes.declaration import Declaration
from revelation.processes.exact import expression
from revelation.processes.kinds.finite import ProcessLog, collect, simulate


class Process(Declaration):
    """Who logs what, and what the world then reveals.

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

    @property
    def model(self) -> Callable[..., Any]:
        """The NumPyro generative model, a function of `(population=None, rows=1)`."""
        from revelation.processes.models import dependent_set_model  # It loads JAX.

        return partial(dependent_set_model, self)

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

        def reveal(action: Hashable, reward: Any, context: Hashable) -> Any:
            return fill(self.reveal(action, reward, context))

        contexts = None if None in self.contexts else fill(self.contexts)
        return self._redeclared(fill(self.logging), reveal, contexts)

    def _redeclared(self, logging: Any, reveal: Callable[..., Any], contexts: Any) -> Process:
        return Process(self.actions, self.rewards, logging, reveal, contexts)

    def simulate(self, population: Any, rows: int = 1000, seed: int = 0) -> ProcessLog:
        """Draw a log from a population. Every symbol needs a number first."""
        return simulate(self, population, rows, seed)

    def log(self, records: Iterable[Any], counts: Iterable[int] | None = None) -> ProcessLog:
        """A log of your own records, each `(action, {action: reward})`, then the context if any."""
        return collect(self, records, counts)
