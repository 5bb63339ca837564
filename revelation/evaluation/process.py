"""The ladder for the log of any declared process."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc, xlogy

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.process_bounds import Sample, revealed_bounds, sharp_bounds
from revelation.evaluation.process_estimators import estimators
from revelation.evaluation.process_posterior import SHAPE, posterior, priors
from revelation.evaluation.result import Lift, PolicyResult, Result
from revelation.identification import Identification, identify
from revelation.identification.algebra import blind_direction
from revelation.processes import Process, ProcessLog
from revelation.processes.exact import need_numbers
from revelation.progress import track

ByContext = Mapping[Hashable, Array]
MOST_ENTRIES = 3_000_000


def evaluate(
    log: ProcessLog, policies: dict[str, Any], *, level: float, seed: int, prior: Any = None
) -> Result:
    """Bounds and a posterior for each policy. Contexts count by their shares in the log.

    `prior` is a Dirichlet concentration, one for each reward vector, a NumPyro distribution over
    populations, or a NumPyro model without arguments that returns a population; or a dict of
    those by context.
    """
    process, rng = log.process, np.random.default_rng(seed)
    need_numbers(process.probabilities, "An evaluation")
    if (entries := len(process.records) * len(process.rewards)) > MOST_ENTRIES:
        raise InputError(
            f"Possible records × reward vectors is {entries:,}, and an evaluation's limit is "
            f"{MOST_ENTRIES:,}. Use a coarser grid, or apply the estimator from rv.identify."
        )
    answers = {name: _identified(process, name, policy) for name, policy in policies.items()}
    logged = identify(process, process.policy(process.logging))
    rewards = {
        x: np.array([answer.rewards[x] for answer in [*answers.values(), logged]], float)
        for x in process.contexts
    }
    chosen, counts = priors(process, prior), log.by_context
    fits = {
        x: posterior(process.channels[x], counts[x], chosen[x], rewards[x], rng)
        for x in track(list(process.contexts), "Sampling the posterior")
    }
    masses = {x: fit.masses for x, fit in fits.items()}
    samples = {x: Sample(channel, counts[x]) for x, channel in process.channels.items()}
    sizes = np.array([sample.size for sample in samples.values()])
    # The customers are a sample too. The declared shares count as one more customer.
    shares = rng.dirichlet(sizes + np.array([*process.contexts.values()], float), np.prod(SHAPE))
    values = np.einsum("dx,xdp->dp", shares, [masses[x] @ rewards[x].T for x in masses])
    lifts = np.einsum("dx,xdp->dp", shares, [masses[x] @ (r - r[-1]).T for x, r in rewards.items()])

    results = []
    for at, (name, answer) in enumerate(answers.items()):
        own = {x: table[at] for x, table in rewards.items()}
        ends = min(map(min, own.values())), max(map(max, own.values()))
        blind = [
            x
            for x, s in samples.items()
            if s.size and blind_direction(s.channel, answer.rewards[x])
        ]
        plausible = {x: masses[x] if x in blind else None for x in samples}
        bounds = sharp_bounds(samples, own, plausible, ends, level)
        value = Estimate.from_draws(values[:, at], level)
        found, not_computable = estimators(log, answer, ends, level)
        results.append(
            PolicyResult(
                name=name,
                status="identified" if answer.identified else "bounded",
                value=value,
                lift=Lift.from_draws(lifts[:, at], level),
                bounds=bounds,
                revealed_bounds=revealed_bounds(log, own, ends, level),
                estimators=found,
                not_computable=not_computable,
                unsupported_share=_unsupported(answer, samples),
                reason=None if answer.identified else _reason(answer),
                notes=tuple(_policy_notes(answer, bool(blind), value, bounds)),
                true_value=None
                if log.population is None
                else float(process.value(answer.policy, log.population)),
            )
        )
    return Result(
        rows=int(sizes.sum()),
        level=level,
        policies=tuple(results),
        logging_value=Estimate.from_draws(values[:, -1], level) if logged.identified else None,
        assumptions=(
            "Every customer has one of the declared reward vectors.",
            "Also, within a context the logged action is independent of the rewards, and the "
            "declared rule decides what is revealed.",
            "Also, the prior on the population: " + _described(chosen),
        ),
        notes=tuple(_notes(log, masses, logged.identified)),
        diagnostics={"draws": len(values), "r_hat": max(fit.r_hat for fit in fits.values())},
        draws={
            "value": values[:, :-1].reshape(*SHAPE, -1),
            "lift": lifts[:, :-1].reshape(*SHAPE, -1),
        },
        log=log,
        targets=policies,
        inclusion=partial(
            _inclusion, log, answers, {x: m[::8].copy() for x, m in masses.items()}, level
        ),
    )


def _identified(process: Process, name: str, policy: Any) -> Identification:
    choices = process.policy(policy, f"the policy {name!r}")
    need_numbers(
        (p for choice in choices.values() for p in choice.values()), f"The policy {name!r}"
    )
    return identify(process, choices)


def _unsupported(answer: Identification, samples: Mapping[Hashable, Sample]) -> float:
    """The share of customers whose target action the logging policy never takes."""
    outside = (
        sample.size * p
        for x, sample in samples.items()
        for action, p in answer.policy[x].items()
        if action not in answer.process.channels[x].logging
    )
    return float(sum(outside)) / sum(sample.size for sample in samples.values())


def _reason(answer: Identification) -> str:
    contexts = ", ".join(repr(x) for x in answer.unidentified_contexts if x is not None)
    where = f"Where the context is {contexts}, populations" if contexts else "Populations"
    return f"{where} with different values give the same logs; rv.identify shows two of them."


def _policy_notes(
    answer: Identification, blind: bool, value: Estimate, bounds: Bounds
) -> Iterator[str]:
    if blind and answer.identified:
        yield "An action that it needs could be logged but has no record yet, so the bounds differ."
    if (
        not bounds.lower <= value.estimate <= bounds.upper
        and bounds.upper - bounds.lower > 1e-9 * abs(value.estimate)
    ):
        yield "The value lies outside the sharp bounds' interval: the prior outweighs the records."


def _notes(log: ProcessLog, masses: ByContext, logging_identified: bool) -> Iterator[str]:
    if not logging_identified:
        yield "The logging policy's own value is not identified, so every lift rests on the prior."
    counts = log.by_context
    fitted = np.concatenate(
        [
            counts[x].sum() * c.probabilities(masses[x].mean(axis=0))
            for x, c in log.process.channels.items()
        ]
    )
    deviance = 2 * np.sum(xlogy(log.totals, log.totals) - xlogy(log.totals, fitted))
    # A sparse table's deviance runs up to a fifth above its degrees of freedom.
    if chdtrc(1.2 * len(fitted), deviance) < 1e-4:
        yield (
            "The counts of the records are very unlikely under the declared process and the prior. "
            "The logging policy or the rule may be wrong, or actions may depend on the rewards."
        )


def _described(chosen: Mapping[Hashable, Any]) -> str:
    if any(map(callable, chosen.values())):
        return "your own."
    first, *others = np.unique(np.concatenate([*chosen.values()]))
    return "Dirichlet, as given." if others else f"Dirichlet, {first:.3g} for each reward vector."


def _inclusion(
    log: ProcessLog,
    answers: Mapping[str, Identification],
    masses: ByContext,
    level: float,
    name: str,
) -> Array:
    """For each row, the mean and quantiles of p(π ∈ 𝒜 | x, r) over its possible reward vectors."""
    lines = []
    for x, channel in log.process.channels.items():
        chances = sum(
            float(p) * np.array(log.process.inclusion_probability(action, x), float)
            for action, p in answers[name].policy[x].items()
        )
        order = np.argsort(chances)
        ranked, draws = np.asarray(chances)[order], masses[x][:, order]
        for row in channel.numeric[:, order].toarray():
            weights = (
                row * (draws / np.maximum(draws @ row, 1e-300)[:, None]).mean(axis=0) + 1e-300 * row
            )
            tails = np.quantile(
                ranked, [(1 - level) / 2, (1 + level) / 2], weights=weights, method="inverted_cdf"
            )
            mean = np.clip(np.average(ranked, weights=weights), *ranked[row > 0][[0, -1]])
            lines.append([mean, min(tails[0], mean), max(tails[1], mean)])
    return np.array(lines)[log.index]
