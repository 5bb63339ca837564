"""Derivations written out from a declared process, for every population of its reward vectors."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import Any

import sympy as sp

from revelation.errors import InputError
from revelation.identification import Review, check_estimator, identify
from revelation.processes import Process
from revelation.proofs.derivation import Derivation, Step

MOST_TERMS = 2_000


def unbiasedness(process: Process, target: Any, estimator: Any = None) -> Derivation:
    """The derivation that an estimator's mean is the target's value, ready to `check`.

    `estimator` is as `check_estimator` takes it, and by default the one that `identify` finds.
    The derivation for a biased estimator is refuted, with a population as the counterexample.
    """
    if estimator is None and (estimator := identify(process, target).estimator) is None:
        raise InputError("The value is not identified, so no estimator is unbiased.")
    review = check_estimator(process, target, estimator)
    if review.clash:
        raise InputError(
            f"The estimator is not computable from the record {review.clash.record}. "
            "check_estimator shows why, and whether it would be unbiased."
        )
    return mean_is(review, value(process, target), "The estimator is unbiased", "the value")


def mean_is(review: Review, answer: sp.Expr, title: str, because: str) -> Derivation:
    """The derivation that an estimator's mean over records and reward vectors is `answer`."""
    process, population = review.process, masses(review.process)
    terms = [
        # Left unevaluated, so that p·(1/p) still asks for p > 0.
        sp.Mul(population[x][v], p * row[v], estimate, evaluate=False)
        for x, c in process.channels.items()
        for record, p, row in zip(c.records, c.propensities, c.rows, strict=True)
        for v, estimate in review.table[record].items()
        if estimate != 0
    ]
    if len(terms) > MOST_TERMS:
        raise InputError(f"The mean has {len(terms):,} terms, and the limit is {MOST_TERMS:,}.")
    assumed = {f"condition {at}": c for at, c in enumerate(review.conditions, 1)}
    assumed |= probabilities(process)
    assumed["population"] = sp.Eq(sp.Add(*chain(*population.values())), 1)
    steps = [Step(answer, because, list(assumed))]
    return Derivation(title, sp.Add(*terms, evaluate=False), steps, assumed, sizes(process))


def any_logging(actions: Sequence[Hashable]) -> dict[Hashable, sp.Expr]:
    """A logging policy with a symbol for each action's probability but the last."""
    propensities = sp.symbols(f"p1:{len(actions)}")
    return dict(zip(actions, [*propensities, 1 - sp.Add(*propensities)], strict=True))


def masses(process: Process) -> dict[Hashable, list[sp.Symbol]]:
    """A symbol for the joint probability of each context and reward vector."""
    return {x: [process.mass(x, v) for v in range(len(process.types))] for x in process.contexts}


def probabilities(process: Process) -> dict[str, sp.Rel]:
    """That the declared probabilities are not negative, so that counterexamples make sense."""
    symbolic = sorted((p for p in process.probabilities if p.free_symbols), key=sp.default_sort_key)
    return {f"probability {at}": sp.Ge(p, 0, evaluate=False) for at, p in enumerate(symbolic, 1)}


def value(process: Process, target: Any, population: Any = None) -> sp.Expr:
    """Σ P(x, r)·r(π(x)), from joint probabilities that default to the symbols of `masses`."""
    rewards, joint = process.target_rewards(target), population or masses(process)
    return sp.Add(*(c * m for x in joint for c, m in zip(rewards[x], joint[x], strict=True)))


def log_distance(
    process: Process, first: Mapping[Hashable, Any], second: Mapping[Hashable, Any]
) -> sp.Expr:
    """The sum over records of the squared gap in probability: 0 just when the logs agree."""
    gaps = (process.matrix(x) * (sp.Matrix(first[x]) - sp.Matrix(second[x])) for x in first)
    return sp.Add(*(gap**2 for column in gaps for gap in column))


def sizes(process: Process) -> str:
    return f"{len(process.actions)} actions and {len(process.types)} {process.rule.noun}s"
