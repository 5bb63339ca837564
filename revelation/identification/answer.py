"""The verdict on one policy, with the estimator or the witness that proves it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import sympy as sp

from revelation.display import Block, Grid, Typeset, brief
from revelation.errors import InputError
from revelation.identification.algebra import blind_direction
from revelation.identification.bounds import Formulas, Minorants, low_formula, negated
from revelation.identification.conditions import Signs, denominators, provided
from revelation.identification.estimator import (
    Estimator,
    least_variance,
    preferred_order,
    unbiased,
    zero_mean,
)
from revelation.keywords import known_keywords
from revelation.processes import Process
from revelation.processes.exact import need_numbers
from revelation.processes.records import mean


@known_keywords
def identify(process: Process, target: Any, population: Any = None) -> Identification:
    """Decide exactly whether the process's logs determine a policy's value in every population.

    Args:
        process: The declaration.
        target: An action, `{action: probability}`, or with contexts a function of the context.
        population: A probability for each reward vector, or a dict of such lists by context. It
            gives the answer its `bounds` and its estimator of `least_variance`.
    """
    return Identification(process, target, population)


class Identification(Typeset):
    """What `identify` returns. The parts that do not apply are None."""

    def __init__(self, process: Process, target: Any, population: Any = None) -> None:
        if not isinstance(process, Process):
            raise InputError(f"Expected a Process, not a {type(process).__name__}.")
        self.process = process
        self.policy = process.policy(target)
        self.population = None if population is None else process.population(population)
        self.rewards = process.target_rewards(self.policy)
        shifts = {x: blind_direction(c, self.rewards[x]) for x, c in process.channels.items()}
        self._blind = {x: shift for x, shift in shifts.items() if shift}
        self.identified = not self._blind

    @property
    def unidentified_contexts(self) -> list[Hashable]:
        return list(self._blind)

    @cached_property
    def estimator(self) -> Estimator | None:
        """An estimator that is unbiased in every population, whatever the contexts' shares."""
        if not self.identified:
            return None
        return self._joined(
            unbiased(self.process, x, self.policy[x], self.rewards[x]) for x in self.policy
        )

    @cached_property
    def family(self) -> Estimator | None:
        """Every unbiased estimator: `estimator` plus any mix of terms whose mean is always 0."""
        if self.estimator is None:
            return None
        names = self._fresh("c")
        terms = {record: [value] for record, value in self.estimator.items()}
        for channel in self.process.channels.values():
            for values, name in zip(zero_mean(channel), names, strict=False):
                for o, value in values.items():
                    terms[channel.records[o]].append(name * value)
        return Estimator(self.process, {record: sp.Add(*parts) for record, parts in terms.items()})

    @cached_property
    def least_variance(self) -> Estimator | None:
        """The member of `family` with the least variance at the given population."""
        if not self.identified or self.population is None:
            return None
        return self._joined(
            least_variance(channel, self.rewards[x], self.population[x])
            for x, channel in self.process.channels.items()
        )

    @cached_property
    def witness(self) -> tuple[Any, Any] | None:
        """Two populations with the same logs and different values.

        The one of lower value is first, unless that depends on the symbols.
        """
        if self.identified:
            return None
        context, (shift, change) = next(iter(self._blind.items()))
        sizes = {vector: self._signs.absolute(mass) for vector, mass in shift.items()}
        total, vectors = sp.expand(sp.Add(*sizes.values())), range(len(self.process.rewards))
        pair = []
        for sign in (1, -1) if change.is_negative else (-1, 1):
            moved = [sp.expand(sizes.get(v, 0) + sign * shift.get(v, 0)) / total for v in vectors]
            # The other contexts only need to agree.
            rest = [sp.Integer(v == 0) for v in vectors]
            pair.append(
                self.process.plain({x: moved if x == context else rest for x in self.policy})
            )
        return pair[0], pair[1]

    @cached_property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What the symbols must satisfy for `estimator` or `witness` to prove the verdict.

        Where one fails the verdict may differ: put the numbers in with `subs` and ask again.
        """
        if self.estimator is not None:
            return self._signs.nonzero(denominators(self.estimator.values()))
        context, (_, change) = next(iter(self._blind.items()))
        share = self.process.contexts[context]
        return self._signs.nonzero([change, share])

    @cached_property
    def bounds(self) -> tuple[Any, Any] | None:
        """The least and greatest value among populations with the given population's logs.

        Every action with a symbolic logging probability counts as logged.
        """
        if self.population is None:
            return None
        if self.identified:
            ends = [self.process.value(self.policy, self.population)] * 2
        elif any(mass.free_symbols for masses in self.population.values() for mass in masses):
            assert self.formulas is not None
            known = {
                self.formulas.symbols[record]: p * mean(row, self.population[x])
                for x, c in self.process.channels.items()
                for record, p, row in zip(c.records, c.propensities, c.rows, strict=True)
                if record in self.formulas.symbols
            }
            ends = [self.formulas.low.xreplace(known), self.formulas.high.xreplace(known)]
        else:
            lows, highs = {}, {}
            for x, channel in self.process.channels.items():
                need_numbers(self.rewards[x], "A sharp bound")
                rewards, masses = (
                    np.array(self.rewards[x], float),
                    np.array(self.population[x], float),
                )
                minorants = Minorants(channel)
                lows[x] = minorants.best(rewards, masses) @ masses
                highs[x] = -minorants.best(-rewards, masses) @ masses
            ends = [self.process.average(lows), self.process.average(highs)]
        low, high = (end if end.free_symbols else float(f"{float(end):.14g}") for end in ends)
        return low, high

    @cached_property
    def formulas(self) -> Formulas | None:
        """The sharp bounds of a small process, as formulas in the records' probabilities."""
        if self.identified:
            return None
        names = dict(zip(self.process.records, self._fresh("P"), strict=False))
        lows, highs = {}, {}
        for x, channel in self.process.channels.items():
            order = preferred_order(channel, self.policy[x])
            lows[x] = low_formula(channel, self.rewards[x], order, names)
            highs[x] = negated(low_formula(channel, [-r for r in self.rewards[x]], order, names))
        low, high = self.process.average(lows), self.process.average(highs)
        used = low.free_symbols | high.free_symbols
        return Formulas(low, high, {record: s for record, s in names.items() if s in used})

    def document(self) -> Iterator[Block]:
        verdict = "The value is identified" if self.identified else "The value is not identified"
        yield provided(verdict, self.conditions)
        if self.estimator is not None:
            yield "The mean of this estimator over a log is unbiased in every population:"
            yield from self.estimator.document()
        else:
            yield from self._witness_blocks()
        try:
            bounds = self.bounds
        except InputError as error:
            yield str(error)
            return
        if bounds and self.identified:
            yield "In the given population the value is ", _short(bounds[0]), "."
        elif bounds:
            low, high = map(_short, bounds)
            logged = (p for c in self.process.channels.values() for p in c.logging.values())
            _, *when = provided("", self._signs.nonzero(logged))
            yield "At the given population the sharp bounds are ", low, " to ", high, *when

    def _witness_blocks(self) -> Iterator[Block]:
        assert self.witness is not None
        context, (shift, _) = next(iter(self._blind.items()))
        where = "" if context is None else f", which differ only in context {context!r},"
        yield f"These two populations{where} give the same logs but different values:"
        first, second = (each if context is None else each[context] for each in self.witness)
        rows = [
            [brief(self.process.rewards[v].items()), first[v], second[v]] for v in sorted(shift)
        ]
        values = (sp.together(sp.Matrix(self.rewards[context]).dot(m)) for m in (first, second))
        yield Grid(["reward vector", "first", "second"], [*rows, ["value", *values]])

    @cached_property
    def _signs(self) -> Signs:
        weights = [p for choice in self.policy.values() for p in choice.values()]
        asked = [(a, x) for x in self.policy for a in self.policy[x] if self.process.symbols]
        inclusion = {p for pair in asked for p in self.process.inclusion_probability(*pair)}
        return Signs([*self.process.probabilities, *weights, *inclusion])

    def _joined(self, by_context: Iterable[Sequence[sp.Expr]]) -> Estimator:
        values = (value for part in by_context for value in part)
        return Estimator(self.process, dict(zip(self.process.records, values, strict=True)))

    def _fresh(self, letter: str) -> Iterator[sp.Symbol]:
        """Numbered symbols whose names the user has not taken."""
        given = [*self.rewards.values(), *(self.population or {}).values(), self.process.symbols]
        taken = {str(s) for values in given for value in values for s in value.free_symbols}
        return (sp.Symbol(f"{letter}{at}") for at in count(1) if f"{letter}{at}" not in taken)


def _short(value: Any) -> Any:
    return f"{value:.6g}" if isinstance(value, float) else value
