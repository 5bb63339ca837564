"""For a declared process: the posterior of each context's population."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc, xlogy

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.estimator import Estimator
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.compatibility import LEVEL, refuse_incompatible
from revelation.evaluation.draws import CHAINS, DRAWS
from revelation.evaluation.ladder import Ladder, interval
from revelation.evaluation.lift import Comparison, as_point
from revelation.evaluation.methods.method import Method
from revelation.evaluation.methods.records import Account, Value, Verdict
from revelation.evaluation.minorants import Counts, inverted, sharp_bounds
from revelation.evaluation.options import Options
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.evaluation.revealed import revealed_ends
from revelation.evaluation.sums import Question
from revelation.evaluation.untried_list import bridged
from revelation.identification import Identification, identify
from revelation.logs.policies import Policy
from revelation.processes.algebra import blind_direction
from revelation.processes.exact import floats, need_numbers
from revelation.processes.functionals import Functional, Ratios
from revelation.processes.kinds.finite import ProcessLog, records
from revelation.processes.targets import Quantile, Target
from revelation.rewards.contexts import Posterior

MOST_ENTRIES = 3_000_000
#: Counts this unlikely get a note. A sparse table's deviance runs up to a fifth above its degrees
#: of freedom.
_UNLIKELY, _SPARSE = 1e-4, 1.2


@dataclass(frozen=True, eq=False)
class _Inverted(Ladder):
    """For a ratio or a quantile, which has no terms for rows."""

    bounds: Bounds

    def revealed_bounds(self, level: float) -> Bounds:
        return self.bounds


class Populations(Method):
    """Contexts count by their shares in the log."""

    takes, name = ("prior", "shrinkage", "switch"), "population posterior"
    posterior: Posterior

    def __init__(self, log: ProcessLog, options: Options) -> None:
        super().__init__(log, options)
        self.process = process = log.process
        need_numbers([*process.probabilities, *process.symbols], "An evaluation")
        if (entries := len(process.records) * len(process.types)) > MOST_ENTRIES:
            raise InputError(
                f"Possible records × {process.rule.noun}s is {entries:,}, and an evaluation's "
                f"limit is {MOST_ENTRIES:,}. Use a coarser grid, or the estimator from rv.identify."
            )
        self.by_context = records(log).by_context
        self.counts = {x: Counts(c, self.by_context[x]) for x, c in process.channels.items()}
        refuse_incompatible(process.channels, self.by_context)

    @cached_property
    def logged(self) -> Identification | None:
        """The logging policy, where there are rewards."""
        process = self.process
        return process.values and identify(process, process.policy(process.logging))

    def checked(self, policy: Policy) -> Policy:
        target = policy.rule
        if not isinstance(target, Target):
            target = self.process.policy(target, f"the policy {policy.name!r}")
        # A quantile's verdict can turn on the contexts' shares, which here are those of the log.
        table = zip(self.process.records, records(self.log).totals.tolist(), strict=True)
        observed = dict(table) if isinstance(target, Quantile) else None
        answer = identify(self.process, target, observed=observed)
        need_numbers((v for p in answer.functional.parts.values() for v in p.flat), policy.label)
        return Policy(policy.name, answer)

    def outcomes(self, policies: int) -> Any:
        return self

    def at(self, batch: Any) -> None:
        """The posterior needs only the counts, so it has no terms for rows."""

    def ladders(
        self, questions: Sequence[Question], estimators: Sequence[Estimator] = ()
    ) -> Iterator[Ladder]:
        for ladder in super().ladders(questions, estimators):
            if (functional := _functional(ladder)).linear is None:
                revealed = inverted(functional, self.revealed)
                ladder = _Inverted(ladder.question, ladder.terms, ladder.draws, revealed)
            yield ladder

    def values(self, ladders: Sequence[Ladder]) -> list[Value]:
        watched = [*map(_functional, ladders), *([self.logged.functional] if self.logged else [])]
        self.posterior = Posterior.of(
            self.process, self.by_context, self.options.prior, watched, self.seed
        )
        if self.options.prior is None:
            self.posterior = bridged(self.posterior, self.seed)
        self._values = {}
        for ladder in ladders:
            functional, lift = _functional(ladder), None
            if self.logged and ladder.question.policy.rule.policy:
                lift = self.posterior.draws(functional - self.logged.functional)
            value = Value.of(self.posterior.draws(functional), lift, self.level)
            if not isinstance(functional, Ratios):  # A quantile is one of its function's values.
                median = np.quantile(
                    value.draws, [0.5, (1 - self.level) / 2, (1 + self.level) / 2], method="nearest"
                )
                value = replace(value, value=Estimate.covering(*median))
            # The posterior under a prior of the user's own is shown as it is.
            revealed = ladder.revealed_bounds(self.level)
            self._values[ladder] = value.inside(revealed) if self.options.prior is None else value
        return list(self._values.values())

    def verdict(self, ladder: Ladder) -> Verdict:
        answer: Identification = ladder.question.policy.rule
        bounds, notes = (
            self.sharp(answer.functional, self.posterior.masses).inside(
                ladder.revealed_bounds(self.level)
            ),
            [],
        )
        channels, blind = self.process.channels, self._blind(answer.functional)
        if answer.identified and any(self.counts[x].channel is not channels[x] for x in blind):
            notes.append(
                "An action that it needs could be logged but has no record yet, so bounds differ."
            )
        if not blind and bounds.low < bounds.high and isinstance(answer.functional, Ratios):
            notes.append("No record shows anybody who meets its condition: it rests on the prior.")
        value = self._values[ladder].value.estimate
        wide = bounds.upper - bounds.lower > 1e-9 * abs(value)
        if wide and not bounds.lower <= value <= bounds.upper:
            notes.append(
                "The value lies outside the bounds' interval: the prior outweighs the records."
            )
        unlogged = sum(
            self.counts[x].size * float(p)
            for x, choice in (answer.policy or {}).items()
            for action, p in choice.items()
            if action not in self.process.channels[x].logging
        )
        return Verdict(bounds, unlogged / self.log.rows, _reason(answer), tuple(notes))

    def against_logging(self, ladder: Ladder, value: Value) -> Comparison | None:
        if not self.logged or value.lift_draws is None:
            return None
        baseline = self.posterior.draws(self.logged.functional)
        return self._compared(
            _functional(ladder) - self.logged.functional, value.lift_draws, baseline
        )

    def against(self, ladders: Sequence[Ladder], values: Sequence[Value]) -> Comparison:
        """The lift is one more target. Where it is not one mean or ratio, it has no bounds."""
        (own, other), (value, baseline) = map(_functional, ladders), values
        if not (isinstance(own, Ratios) and isinstance(other, Ratios) and (own - other).is_ratio):
            lift = value.draws - baseline.draws
            return Comparison(Lift.from_draws(lift, self.level), None, lift, baseline.draws)
        return self._compared(own - other, self.posterior.draws(own - other), baseline.draws)

    def _compared(self, gain: Functional, draws: Array, baseline: Array) -> Comparison:
        if gain.range == (0, 0):
            return Comparison.of_equals(baseline)
        return Comparison(
            Lift.from_draws(draws, self.level),
            self.sharp(gain, self.posterior.masses),
            draws,
            baseline,
        )

    def _blind(self, functional: Functional) -> set[Hashable]:
        """The contexts whose records, of the actions that they hold, do not identify it."""
        return {
            x
            for at, (x, sample) in enumerate(self.counts.items())
            if sample.size
            and any(blind_direction(sample.channel, part[at]) for part in functional.parts.values())
        }

    def sharp(self, functional: Functional, masses: Mapping[Hashable, Array]) -> Bounds:
        """`masses` are plausible populations, which only a large process needs."""
        blind = self._blind(functional)
        plausible = {x: m if x in blind else None for x, m in masses.items()}

        def of_mean(function: Array) -> Bounds:
            rewards, ends = (
                dict(zip(self.counts, function, strict=True)),
                (function.min(), function.max()),
            )
            return sharp_bounds(self.counts, rewards, plausible, ends, self.level)

        if functional.linear is None:
            return inverted(functional, of_mean)
        bounds = of_mean(floats(functional.linear))
        return bounds if blind else as_point(bounds)

    def revealed(self, function: Array) -> Bounds:
        [(_, batch)] = records(self.log).blocks()
        terms = batch.moments(self.log.revelation.cases(function), (0, 0)).averaged()
        return interval([revealed_ends(terms)], self.level)

    def logging_value(self, ladder: Ladder) -> Estimate | None:
        if not self.logged or not self.logged.identified:
            return None
        return Estimate.from_draws(self.posterior.draws(self.logged.functional), self.level)

    def true_value(self, ladder: Ladder) -> float | None:
        population = self.log.revelation.population
        try:
            return population and float(_functional(ladder).at(self.process.joint(population)))
        except InputError:  # Nobody in that population meets a mean's condition.
            return None

    def account(self, ladders: Sequence[Ladder], results: Sequence[PolicyResult]) -> Account:
        notes, totals, masses = [], records(self.log).totals, self.posterior.masses
        if self.logged and not self.logged.identified and any(r.lift for r in results):
            notes.append(
                "The logging policy's value is not identified, so every lift rests on the prior."
            )
        fitted = np.concatenate(
            [
                self.counts[x].size * channel.probabilities(masses[x].mean(axis=0))
                for x, channel in self.process.channels.items()
            ]
        )
        deviance = 2 * np.sum(xlogy(totals, totals) - xlogy(totals, fitted))
        if chdtrc(_SPARSE * len(fitted), deviance) < _UNLIKELY:
            notes.append(
                "The counts of the records are very unlikely under the declared process and the "
                "prior. The logging policy or the rule may be wrong, or actions may depend on "
                "what is hidden."
            )
        noun = self.process.rule.noun
        assumptions = (
            f"Every customer has one of the declared {noun}s.",
            f"Also, within a context the logged action is independent of the {noun}, and the "
            "declared rule decides what is seen. The counts pass a test of that at the "
            f"{LEVEL:.1%} level.",
            f"Also, the prior on the population: {self.posterior.prior}",
        )
        asked = [ladder.question.policy for ladder in ladders]
        quantities = [policy.name for policy in asked if policy.rule.policy is None]
        population = np.stack(list(masses.values()), axis=1)
        return Account(
            assumptions,
            notes,
            {
                "draws": DRAWS,
                "r_hat": self.posterior.r_hat,
                "compatibility_level": LEVEL,
                "quantities": quantities,
            },
            {"population": population.reshape(CHAINS, -1, *population.shape[1:])},
        )

    def inclusion(self, policies: Mapping[str, Policy]) -> Callable[[str], Array] | None:
        log, level = self.log, self.level
        masses = {x: draws[::8].copy() for x, draws in self.posterior.masses.items()}
        return lambda name: _inclusion(log, policies[name].rule, masses, level)


def _functional(ladder: Ladder) -> Any:
    return ladder.question.policy.rule.functional


def _reason(answer: Identification) -> str | None:
    if answer.identified:
        return None
    named = [repr(x) for x in answer.unidentified_contexts if x is not None]
    contexts = ", ".join(named if len(named) <= 8 else [*named[:6], f"or {len(named) - 6} others"])
    where = f"Where the context is {contexts}, populations" if contexts else "Populations"
    return f"{where} with different values give the same logs; rv.identify shows two of them."


def _inclusion(
    log: ProcessLog, answer: Identification, masses: Mapping[Hashable, Array], level: float
) -> Array:
    """For each row, the mean and quantiles of p(π ∈ 𝒜 | x, r) over its possible reward vectors."""
    if answer.policy is None:
        raise InputError("Inclusion probabilities are for a policy, not for a mean or a quantile.")
    lines, tails = [], [(1 - level) / 2, (1 + level) / 2]
    for x, channel in log.process.channels.items():
        inclusion = sum(
            float(p) * np.array(log.process.inclusion_probability(action, x), float)
            for action, p in answer.policy[x].items()
        )
        order = np.argsort(inclusion)
        ranked, draws = np.asarray(inclusion)[order], masses[x][:, order]
        for row in channel.numeric[:, order].toarray():
            posterior = (draws / np.maximum(draws @ row, 1e-300)[:, None]).mean(axis=0)
            weights = row * (posterior + 1e-300)
            lower, upper = np.quantile(ranked, tails, weights=weights, method="inverted_cdf")
            mean = np.clip(np.average(ranked, weights=weights), *ranked[row > 0][[0, -1]])
            lines.append([mean, min(lower, mean), max(upper, mean)])
    return np.array(lines)[records(log).index]
