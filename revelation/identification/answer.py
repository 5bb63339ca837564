"""The verdict on one target, with the estimator or the witness that proves it, and its bounds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import sympy as sp

from revelation.display import Block, Typeset
from revelation.errors import InputError
from revelation.identification import wording
from revelation.identification.assumptions import (
    Relaxation,
    assumptions,
    breaks,
    restricted,
    violation,
)
from revelation.identification.bounds import Formulas, formulas, minorants
from revelation.identification.conditions import Signs, denominators
from revelation.identification.estimator import (
    Estimator,
    PlugIn,
    by_inclusion,
    least_variance,
    unbiased,
    zero_mean,
)
from revelation.identification.feasible import Feasible
from revelation.identification.verdict import Verdict
from revelation.keywords import known_keywords
from revelation.processes import Process
from revelation.processes.exact import floats, need_numbers
from revelation.processes.functionals import Ratios
from revelation.processes.implications import Inequality
from revelation.processes.records import mean
from revelation.processes.tallies import Rates
from revelation.processes.targets import Assumption, Quantile, Target


@known_keywords
def identify(
    process: Process,
    target: Any,
    population: Any = None,
    *,
    versus: Any = None,
    observed: Mapping[Any, Any] | None = None,
    assume: Assumption | Iterable[Assumption] | None = None,
) -> Identification:
    """Decide exactly whether the process's logs determine a target in every population.

    Args:
        process: The declaration.
        target: `rv.mean` or `rv.quantile`; or a policy: an action, `{action: probability}`, or
            with contexts a function of the context.
        population: A probability for each type, or a dict of such lists by context. It gives the
            answer its `bounds` and its estimator of `least_variance`.
        versus: A policy or a mean to subtract from the target.
        observed: Instead of a population, a table `{(action, signal): count or rate}`, with the
            context third if any. The bounds are those at its rates, with no sampling error.
        assume: Comparisons of means, such as `[rv.mean(f) <= 0.01]`, that the population meets.
    """
    return Identification(process, target, population, versus, observed, assume)


class Identification(Typeset):
    """What `identify` returns. The parts that do not apply are None."""

    def __init__(
        self,
        process: Process,
        target: Any,
        population: Any = None,
        versus: Any = None,
        observed: Any = None,
        assume: Any = None,
    ) -> None:
        if not isinstance(process, Process):
            raise InputError(f"Expected a Process, not a {type(process).__name__}.")
        if population is not None and observed is not None:
            raise InputError("Give a population or an observed table, not both.")
        self.process, self.assume = process, assumptions(assume)
        self.population = None if population is None else process.population(population)
        self._observed = None if observed is None else Rates.of_table(process, observed)
        self.functional = process.functional(target)
        if versus is not None:
            other = process.functional(versus)
            if not (isinstance(self.functional, Ratios) and isinstance(other, Ratios)):
                raise InputError("versus is for policies and means. Ask for each quantile alone.")
            self.functional = self.functional - other
        asked = [target] if versus is None else [target, versus]
        self._policies = [process.policy(each) for each in asked if not isinstance(each, Target)]
        #: Each context's action probabilities, where the target is one policy's value.
        self.policy = self._policies[0] if self._policies and versus is None else None
        # The contexts' shares alone can keep a quantile from some of its values.
        narrowed = self.assume or (len(process.contexts) > 1 and isinstance(target, Quantile))
        self.verdict = Verdict(process, self.functional, self._assumed if narrowed else None)
        self.identified = not self.verdict.blind

    @property
    def unidentified_contexts(self) -> list[Hashable]:
        return self.verdict.contexts

    @cached_property
    def estimator(self) -> Estimator | PlugIn | None:
        """For a plain mean, it is unbiased in every population, whatever the contexts' shares."""

        def solved(key: Hashable, function: Sequence[sp.Expr]) -> Sequence[sp.Expr]:
            choice = self.policy[key] if self.policy and not self.assume else {}
            natural = choice and self.process.by_rewards and by_inclusion(self.process, key, choice)
            return natural or unbiased(self.verdict.blocks[key], choice, function)

        return self._estimator(solved)

    @cached_property
    def family(self) -> Estimator | None:
        """Every unbiased estimator: `estimator` plus any mix of terms whose mean is always 0."""
        if not isinstance(self.estimator, Estimator):
            return None
        names = self._fresh("c")
        terms = {record: [value] for record, value in self.estimator.items()}
        for channel in self.verdict.blocks.values():
            for values, name in zip(zero_mean(channel), names, strict=False):
                for o, value in values.items():
                    terms[channel.records[o]].append(name * value)
        return Estimator(self.process, {record: sp.Add(*parts) for record, parts in terms.items()})

    @cached_property
    def least_variance(self) -> Estimator | PlugIn | None:
        """The member of `family` with the least variance at the given population."""
        if self.population is None or (self.assume and not self.compatible):
            return None
        blocks, masses = self.verdict.blocks, dict[Hashable, Any](self.population)
        if self.verdict.assumed:
            masses = self.verdict.split(self.process.joint(self.population))
        return self._estimator(lambda key, f: least_variance(blocks[key], f, masses[key]))

    @cached_property
    def witness(self) -> tuple[Any, Any] | None:
        """Two populations that meet the assumptions, with the same logs and different values.

        The one of lower value is first, unless that depends on the symbols.
        """
        return None if self.identified else self.verdict.witness(self.signs)

    @cached_property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What the symbols must satisfy for `estimator` or `witness` to prove the verdict.

        Where one fails the verdict may differ: put the numbers in with `subs` and ask again.
        """
        if self.identified:
            return self.signs.nonzero(
                denominators(self.estimator.values() if self.estimator else ())
            )
        key, blind = next(iter(self.verdict.blind.items()))
        return self.signs.nonzero([blind.change, self.process.contexts.get(key, sp.S.One)])

    @cached_property
    def compatible(self) -> bool | None:
        """Whether some population meets the assumptions and gives the table, or the given logs."""
        if self.population is None and self._observed is None:
            return None
        if self._observed is None and not self.assume:
            return True
        return not (self._table.impossible or self._feasible.empty)

    @cached_property
    def unmet(self) -> list[Assumption]:
        """The assumptions that the given population breaks, though its logs may not show it."""
        if self.population is None:
            return []
        joint = self.process.joint(self.population)
        return [each for each in self.assume if breaks(self.process, joint, each)]

    @cached_property
    def violated(self) -> Inequality | None:
        """Where no population fits: an inequality that all would meet, and the table does not."""
        if self.compatible is not False:
            return None
        return violation(self._table, self._assumed, self.assume)

    @cached_property
    def bounds(self) -> tuple[Any, Any] | None:
        """The least and greatest value among the populations that fit.

        Every action with a symbolic logging probability counts as logged.
        """
        if not self.compatible:
            return None
        process, population, linear = self.process, self.population, self.functional.linear
        if population is None or self.assume or (linear is None and not self.identified):
            return self._feasible.bounds(self.functional)
        if self.identified:
            ends = [self.functional.at(process.joint(population))] * 2
        elif any(mass.free_symbols for masses in population.values() for mass in masses):
            assert self.formulas is not None
            known = {
                self.formulas.symbols[record]: p * mean(row, population[x])
                for x, c in process.channels.items()
                for record, p, row in zip(c.records, c.propensities, c.rows, strict=True)
                if record in self.formulas.symbols
            }
            ends = [self.formulas.low.xreplace(known), self.formulas.high.xreplace(known)]
        else:
            lows, highs = {}, {}
            for (x, channel), rewards in zip(process.channels.items(), floats(linear), strict=True):
                masses = floats(population[x])
                lows[x] = minorants(channel).best(rewards, masses) @ masses
                highs[x] = -minorants(channel).best(-rewards, masses) @ masses
            ends = [process.average(lows), process.average(highs)]
        low, high = (end if end.free_symbols else float(f"{float(end):.14g}") for end in ends)
        return low, high

    @cached_property
    def formulas(self) -> Formulas | None:
        """The sharp bounds of a small process, as formulas in the records' probabilities."""
        if self.identified:
            return None
        if self._rests_on_table:
            raise InputError("There are no formulas under an assumption that needs the table.")
        names = dict(zip(self.process.records, self._fresh("P"), strict=False))
        return formulas(self.verdict, self.policy or {}, names)

    def relaxed(
        self, which: Assumption | int = 0, limits: Iterable[float] | None = None
    ) -> Relaxation:
        """How the bounds move with one assumption's limit, and where they come to hold 0.

        Args:
            which: One of `assume`, or its position there.
            limits: Default: eleven, from the tightest that fits to where it assumes nothing.
        """
        chosen = [
            each
            for at, each in enumerate(self.assume)
            if each is which or (isinstance(which, int) and at == which)
        ]
        if not chosen or self.compatible is None or self._table.impossible:
            raise InputError(
                "relaxed needs one of the assumptions in assume=, and a population or a table that "
                "the process can give."
            )
        rest = (each for each in self.assume if each is not chosen[0])
        others = restricted(self._fitting, self.process, rest)
        function = chosen[0].mean.on(self.process.types, list(self.process.contexts))
        return Relaxation.of(others, function, chosen[0], self.functional, limits)

    def document(self) -> Iterator[Block]:
        return wording.blocks(self)

    @cached_property
    def signs(self) -> Signs:
        process = self.process
        choices = [(x, choice) for policy in self._policies for x, choice in policy.items()]
        weights = [p for _, choice in choices for p in choice.values()]
        asked = [(a, x) for x, choice in choices for a in choice if process.symbols]
        inclusion = {
            p for pair in asked if process.by_rewards for p in process.inclusion_probability(*pair)
        }
        return Signs([*process.probabilities, *weights, *inclusion])

    @cached_property
    def _table(self) -> Rates:
        if self._observed:
            return self._observed
        assert self.population is not None
        need_numbers((m for masses in self.population.values() for m in masses), "This bound")
        return Rates.of_population(self.process, self.population)

    @cached_property
    def _fitting(self) -> Feasible:
        """The populations that give the table."""
        return Feasible.of(len(self.process.types), self._table.shares, self._table)

    @cached_property
    def _feasible(self) -> Feasible:
        """Those that also meet the assumptions."""
        return restricted(self._fitting, self.process, self.assume)

    @cached_property
    def _rests_on_table(self) -> bool:
        """Whether an assumption is linear only once the table has fixed its denominators."""
        means = (self.process.functional(each.mean) for each in self.assume)
        return any(not function.is_ratio for function in means if isinstance(function, Ratios))

    @cached_property
    def _assumed(self) -> Feasible:
        """The populations that meet the assumptions, whatever their logs."""
        shares = self._observed.shares if self._observed else self.process.contexts
        if not all(shares.values()) and self.compatible:  # The verdict covers absent contexts too.
            shares = self.process.contexts
        assumed = Feasible.of(len(self.process.types), shares, None)
        if self._rests_on_table and (self._observed or self.population):
            assumed = assumed.assuming_as(self._feasible)
        else:
            assumed = restricted(assumed, self.process, self.assume)
        if assumed.empty:
            raise InputError(
                "No population of these types meets all of the assumptions. Drop or loosen one."
            )
        return assumed

    def _estimator(self, solved: Callable[..., Sequence[sp.Expr]]) -> Estimator | PlugIn | None:
        """`solved` gives the value of each of a block's records, for one function of the type."""
        if not self.verdict.estimable or self._rests_on_table:
            return None
        functional, parts = self.verdict.functional, {}
        for name, part in functional.parts.items():
            values = (v for block in self.verdict.split(part).items() for v in solved(*block))
            parts[name] = Estimator(
                self.process, dict(zip(self.process.records, values, strict=True))
            )
        return PlugIn(functional, parts) if functional.linear is None else parts.popitem()[1]

    def _fresh(self, letter: str) -> Iterator[sp.Symbol]:
        """Numbered symbols whose names the user has not taken."""
        given: list[Any] = [
            *map(np.ravel, self.functional.parts.values()),
            *(self.population or {}).values(),
        ]
        symbols = self.process.symbols.union(*(v.free_symbols for values in given for v in values))
        taken = set(map(str, symbols))
        return (sp.Symbol(f"{letter}{at}") for at in count(1) if f"{letter}{at}" not in taken)
