"""The per-record estimators on a process's log, for comparison with the ladder."""

from __future__ import annotations

import numpy as np

from revelation.arrays import Array
from revelation.estimators import weighting
from revelation.estimators.intervals import Estimate, Mean
from revelation.estimators.moments import Moments
from revelation.identification import Estimator, Identification
from revelation.processes import ProcessLog

_WEIGHTING = ("ips", "snips", "dr")


def estimators(
    log: ProcessLog, answer: Identification, ends: tuple[float, float], level: float
) -> tuple[dict[str, Estimate | None], dict[str, str]]:
    """Each estimate, or None with the reason. "unbiased" is the one that `identify` gives."""
    found: dict[str, Estimate | None] = dict.fromkeys([*_WEIGHTING, "unbiased"])
    if answer.estimator is None:
        return found, dict.fromkeys(found, "No estimator is unbiased without identification.")
    found["unbiased"] = _mean(log, answer.estimator, ends).interval(level)
    channels, records = log.process.channels, log.process.records
    chances = np.array([answer.policy[r.context].get(r.action, 0) for r in records], float)
    own = np.array([r.rewards.get(r.action, np.nan) for r in records], float)
    if any(answer.policy[x].keys() - c.logging.keys() for x, c in channels.items()):
        return found, dict.fromkeys(_WEIGHTING, "It takes an action that is never logged.")
    if np.isnan(own[chances > 0]).any():
        return found, dict.fromkeys(_WEIGHTING, "A logged action's own reward can stay hidden.")
    if not log.totals @ chances:
        return found, dict.fromkeys(_WEIGHTING, "No record has one of its actions.")
    weights = chances / np.array([p for c in channels.values() for p in c.propensities], float)
    # One action's rewards can range wider than a random policy's mean reward.
    ends = min(ends[0], own[chances > 0].min()), max(ends[1], own[chances > 0].max())
    own = np.nan_to_num(own)
    terms = weighting.terms(weights, own, *_model(log, answer, chances, own, sum(ends) / 2))
    means = weighting.estimates(Moments.of(terms, log.totals, None), *ends)
    return found | {name: mean.interval(level) for name, mean in means.items()}, {}


def _model(
    log: ProcessLog, answer: Identification, chances: Array, own: Array, default: float
) -> tuple[Array, Array]:
    """Each record's predicted reward under the policy, and its residual.

    The model is the mean reward of the other records with the same context and action.
    """
    records = log.process.records
    cells: dict[tuple[object, object], int] = {}
    cell = np.array([cells.setdefault((r.context, r.action), len(cells)) for r in records])
    sums, sizes = np.bincount(cell, log.totals * own), np.bincount(cell, log.totals)
    model = (sums + default) / (sizes + 1)
    others = (sums[cell] - own + default) / np.maximum(sizes[cell], 1)
    direct = {
        x: sum(float(p) * model[cells[x, a]] for a, p in choice.items())
        for x, choice in answer.policy.items()
    }
    predicted = np.array([direct[r.context] for r in records]) + chances * (others - model[cell])
    return predicted, own - others


def _mean(log: ProcessLog, estimator: Estimator, ends: tuple[float, float]) -> Mean:
    """The estimator's mean over the log, within the range of the rewards and its own values."""
    values = np.array([*estimator.values()], float)
    moments = Moments.of({"value": values}, log.totals, None)
    return moments.mean("value", min(ends[0], values.min()), max(ends[1], values.max()))
