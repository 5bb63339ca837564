"""For a declared process: the posterior of each context's population."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc, xlogy

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.intervals import Estimate
from revelation.evaluation.draws import DRAWS
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.lift import Comparison
from revelation.evaluation.methods.method import Account, Method, Value, Verdict
from revelation.evaluation.minorants import Counts, sharp_bounds
from revelation.evaluation.options import Options
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.identification import Identification, identify
from revelation.identification.algebra import blind_direction
from revelation.logs.policies import Policy
from revelation.processes.exact import need_numbers
from revelation.processes.kinds.finite import ProcessLog, records
from revelation.progress import track
from revelation.rewards.population import posterior, priors

MOST_ENTRIES = 3_000_000
#: Counts this unlikely get a note. A sparse table's deviance runs up to a fifth above its degrees
#: of freedom.
_UNLIKELY, _SPARSE = 1e-4, 1.2


class Populations(Method):
    """Contexts count by their shares in the log."""

    takes, name = ("prior", "shrinkage", "switch"), "population posterior"

    def __init__(self, log: ProcessLog, options: Options) -> None:
        super().__init__(log, options)
        self.process = process = log.process
        need_numbers(process.probabilities, "An evaluation")
        if (entries := len(process.records) * len(process.rewards)) > MOST_ENTRIES:
            raise InputError(
                f"Possible records × reward vectors is {entries:,}, and an evaluation's limit is "
                f"{MOST_ENTRIES:,}. Use a coarser grid, or apply the estimator from rv.identify."
            )
        self.priors, self.by_context = priors(process, options.prior), records(log).by_context
        self.counts = {x: Counts(c, self.by_context[x]) for x, c in process.channels.items()}
        self.logged = identify(process, process.policy(process.logging))

    def checked(self, policy: Policy) -> Policy:
        choices = self.process.policy(policy.rule, f"the policy {policy.name!r}")
        need_numbers((p for choice in choices.values() for p in choice.values()), policy.label)
        return Policy(policy.name, identify(self.process, choices))

    def outcomes(self, policies: int) -> Any:
        return self

    def at(self, batch: Any) -> None:
        """The posterior needs only the counts, so it has no terms for rows."""

    def values(self, ladders: Sequence[Ladder]) -> list[Value]:
        """V = Σₓ share(x)·(population(x) · c(x)), with the shares uncertain too."""
        answers = [*(ladder.question.policy.rule for ladder in ladders), self.logged]
        process, random = self.process, np.random.default_rng(self.seed)
        rewards = {x: np.array([a.rewards[x] for a in answers], float) for x in process.contexts}
        self.fits = {
            x: posterior(
                process.channels[x], self.by_context[x], self.priors[x], rewards[x], random
            )
            for x in track(list(process.contexts), "Sampling the posterior")
        }
        # The declared shares count as one more customer.
        sizes = [self.counts[x].size + float(share) for x, share in process.contexts.items()]
        shares = random.dirichlet(sizes, DRAWS)

        def drawn(vectors: Mapping[Hashable, Array]) -> Array:
            return np.einsum(
                "dx,xpd->pd", shares, [vectors[x] @ self.fits[x].masses.T for x in vectors]
            )

        values, lifts = drawn(rewards), drawn({x: r - r[-1] for x, r in rewards.items()})
        self._earned = Estimate.from_draws(values[-1], self.level)
        self._values = {}
        for ladder, draws, lift in zip(ladders, values[:-1], lifts[:-1], strict=True):
            value, revealed = Value.of(draws, lift, self.level), ladder.revealed_bounds(self.level)
            # The posterior under a prior of the user's own is shown as it is.
            self._values[ladder] = value.inside(revealed) if self.options.prior is None else value
        return list(self._values.values())

    def verdict(self, ladder: Ladder) -> Verdict:
        answer: Identification = ladder.question.policy.rule
        rewards = {x: np.array(vector, float) for x, vector in answer.rewards.items()}
        plausible = {
            x: self.fits[x].masses
            if c.size and blind_direction(c.channel, answer.rewards[x])
            else None
            for x, c in self.counts.items()
        }
        sharp = sharp_bounds(self.counts, rewards, plausible, ladder.limits, self.level)
        bounds, notes = sharp.inside(ladder.revealed_bounds(self.level)), []
        if answer.identified and any(masses is not None for masses in plausible.values()):
            notes.append(
                "An action that it needs could be logged but has no record yet, so bounds differ."
            )
        value = self._values[ladder].value.estimate
        wide = bounds.upper - bounds.lower > 1e-9 * abs(value)
        if wide and not bounds.lower <= value <= bounds.upper:
            notes.append(
                "The value lies outside the bounds' interval: the prior outweighs the records."
            )
        unlogged = sum(
            self.counts[x].size * float(p)
            for x, choice in answer.policy.items()
            for action, p in choice.items()
            if action not in self.process.channels[x].logging
        )
        return Verdict(bounds, unlogged / self.log.rows, _reason(answer), tuple(notes))

    def against_logging(self, ladder: Ladder, value: Value) -> Comparison:
        assert value.lift_draws is not None
        return self._compared(ladder, value, self.logged, value.draws - value.lift_draws)

    def against(self, ladders: Sequence[Ladder], values: Sequence[Value]) -> Comparison:
        return self._compared(
            ladders[0], values[0], ladders[1].question.policy.rule, values[1].draws
        )

    def _compared(
        self, ladder: Ladder, value: Value, baseline: Identification, draws: Array
    ) -> Comparison:
        """The lift is one more target, whose vector is the difference of the two."""
        own = ladder.question.policy.rule.rewards
        exact = {x: [a - b for a, b in zip(own[x], baseline.rewards[x], strict=True)] for x in own}
        gains = {x: np.array(vector, float) for x, vector in exact.items()}
        if not any(vector.any() for vector in gains.values()):
            return Comparison.of_equals(draws)
        plausible = {
            x: self.fits[x].masses if c.size and blind_direction(c.channel, exact[x]) else None
            for x, c in self.counts.items()
        }
        every = np.concatenate(list(gains.values()))
        bounds = sharp_bounds(self.counts, gains, plausible, (every.min(), every.max()), self.level)
        lift = value.draws - draws
        return Comparison(Lift.from_draws(lift, self.level), bounds, lift, draws)

    def logging_value(self, ladder: Ladder) -> Estimate | None:
        return self._earned if self.logged.identified else None

    def true_value(self, ladder: Ladder) -> float | None:
        population, answer = self.log.revelation.population, ladder.question.policy.rule
        return population and float(self.process.value(answer.policy, population))

    def account(self, ladders: Sequence[Ladder], results: Sequence[PolicyResult]) -> Account:
        notes, totals = [], records(self.log).totals
        if not self.logged.identified:
            notes.append(
                "The logging policy's value is not identified, so every lift rests on the prior."
            )
        fitted = np.concatenate(
            [
                self.counts[x].size * channel.probabilities(self.fits[x].masses.mean(axis=0))
                for x, channel in self.process.channels.items()
            ]
        )
        deviance = 2 * np.sum(xlogy(totals, totals) - xlogy(totals, fitted))
        if chdtrc(_SPARSE * len(fitted), deviance) < _UNLIKELY:
            notes.append(
                "The counts of the records are very unlikely under the declared process and the "
                "prior. The logging policy or the rule may be wrong, or actions may depend on the "
                "rewards."
            )
        assumptions = (
            "Every customer has one of the declared reward vectors.",
            "Also, within a context the logged action is independent of the rewards, and the "
            "declared rule decides what is revealed.",
            "Also, the prior on the population: " + _described(self.priors),
        )
        return Account(
            assumptions, notes, {"draws": DRAWS, "r_hat": max(f.r_hat for f in self.fits.values())}
        )

    def inclusion(self, policies: Mapping[str, Policy]) -> Callable[[str], Array]:
        log, level = self.log, self.level
        masses = {x: fit.masses[::8].copy() for x, fit in self.fits.items()}
        return lambda name: _inclusion(log, policies[name].rule, masses, level)


def _reason(answer: Identification) -> str | None:
    if answer.identified:
        return None
    contexts = ", ".join(repr(x) for x in answer.unidentified_contexts if x is not None)
    where = f"Where the context is {contexts}, populations" if contexts else "Populations"
    return f"{where} with different values give the same logs; rv.identify shows two of them."


def _described(chosen: Mapping[Hashable, Any]) -> str:
    if any(map(callable, chosen.values())):
        return "your own."
    first, *others = np.unique(np.concatenate([*chosen.values()]))
    return "Dirichlet, as given." if others else f"Dirichlet, {first:.3g} for each reward vector."


def _inclusion(
    log: ProcessLog, answer: Identification, masses: Mapping[Hashable, Array], level: float
) -> Array:
    """For each row, the mean and quantiles of p(π ∈ 𝒜 | x, r) over its possible reward vectors."""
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
