"""Fit each family, check each fit, repair what fails, and weigh the families."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import jax
import numpy as np
from scipy.special import expit

from revelation.arrays import Array
from revelation.demand.density import Density
from revelation.demand.design import Design
from revelation.demand.families import Family
from revelation.demand.likelihood import LONG, SHORT, Chunk, chunks, left_out, log_probability
from revelation.demand.posterior import DRAWS, Component, Posterior
from revelation.errors import ConvergenceError, InputError
from revelation.inference import nuts
from revelation.inference.laplace import Mode, Prior, Quadratic, search
from revelation.inference.weights import pseudo_bma
from revelation.logs.offers import Offers
from revelation.logs.sample import Sample
from revelation.tables.parts import Parts, add
from revelation.threads import each

#: On a longer sample, the search begins on this many rows, where steps are cheap.
_FIRST_ROWS = 4_096
#: A family under this weight is not worth predicting with.
_LEAST_WEIGHT = 0.02
#: Passes over a long log are dear, so only so many families, of at least this weight, get them,
#: and their search stops within this log density of the mode.
_MOST_REFINED, _HOPEFUL, _REFINED_TOLERANCE = 3, 0.05, 0.5
#: Families that fail their check are dropped, not repaired, if together they weigh under this.
_MINOR = 0.25
#: The search starts this far off zero, where a model with products of parameters has a saddle.
_OFF_SADDLE = 0.01


@dataclass(frozen=True, eq=False)
class Data:
    """The rows to fit. `design_effect` customers in the log are worth one independent one."""

    design: Design
    sample: Sample[Offers]
    design_effect: float

    def chunked(self, size: int) -> list[Chunk]:
        rows, weight = self.sample.rows, self.sample.weight / self.design_effect
        return list(chunks(self.design, rows.features, rows.lower, rows.upper, weight, size))

    @cached_property
    def short(self) -> list[Chunk]:
        return self.chunked(SHORT)

    @property
    def scale(self) -> float:
        """How many times longer the log is than the sample."""
        return self.sample.customers / float(self.sample.weight.sum())


@dataclass(frozen=True, eq=False)
class Fitted:
    density: Density
    mode: Mode
    #: The leave-one-out log score of each row of the sample.
    by_row: Array
    #: The whole log's log likelihood, and how far that exceeds its leave-one-out score.
    total: float
    optimism: float
    looks_normal: bool

    @property
    def adequate(self) -> bool:
        return self.mode.converged and self.looks_normal


def infer(
    data: Data,
    parts: Parts[Offers],
    families: Sequence[Family],
    scales: Mapping[str, float],
    inference: str,
) -> Posterior:
    """With inference="auto", a family whose Laplace fit fails its check is sampled with NUTS."""
    if inference == "nuts" and not data.sample.complete:
        raise InputError(f"NUTS takes at most {len(data.sample):,} distinct rows.")
    with jax.enable_x64():
        first = Data(data.design, data.sample.thinned(_FIRST_ROWS), data.design_effect)
        stages = [first.short, data.short] if len(data.sample) > 2 * _FIRST_ROWS else [data.short]
    fits = list(each(partial(_fit, stages, scales), families, "Fitting demand"))
    if inference != "nuts":
        # NUTS is whitened by the mode, so it cannot repair a search that found none.
        fits = [fit for fit in fits if fit.mode.converged] or fits
    if not data.sample.complete:
        weights = _weights(fits, data, data.scale**2)
        hopeful = [
            fits[at] for at in np.argsort(-weights)[:_MOST_REFINED] if weights[at] > _HOPEFUL
        ]
        fits = [_refine(data, parts, fit) for fit in hopeful]
    weights = _weights(fits, data, data.scale)
    usable = np.array([fit.adequate for fit in fits])
    if weights[~usable].sum() < _MINOR and inference != "nuts":
        weights[~usable] = 0
    weights[weights < _LEAST_WEIGHT] = 0
    shares = np.diff(np.round(np.cumsum(weights) / weights.sum() * DRAWS), prepend=0).astype(int)
    components = [
        _component(fit, int(share), data, inference)
        for fit, share in zip(fits, shares, strict=True)
        if share
    ]
    return Posterior(data.design, tuple(components))


@jax.enable_x64()
def _fit(stages: list[list[Chunk]], scales: Mapping[str, float], family: Family) -> Fitted:
    named = {f"{kind}_scale": float(scale) for kind, scale in scales.items()}
    density, prior = Density.of(family, named, stages[0][0].x, stages[0][0].a)
    fit = _searched(density, prior, stages)
    if not fit.adequate and prior.blocks:
        # On a short log, learned scales can run away towards a perfect fit. Hold them still.
        held = _searched(density, replace(prior, blocks=()), stages)
        return held if held.adequate else fit
    return fit


def _searched(density: Density, prior: Prior, stages: list[list[Chunk]]) -> Fitted:
    theta = prior.mean + _OFF_SADDLE * np.cos(np.arange(len(prior.mean)))
    for stage in stages:
        mode = search(partial(_expand, density, stage), theta, prior)
        theta, prior = mode.theta, mode.prior
    return _checked(density, mode, stages[-1])


def _expand(density: Density, rows: list[Chunk], theta: Array) -> Quadratic:
    return _with_priors(density, theta, rows[0], density.quadratic(theta, rows))


def _with_priors(density: Density, theta: Array, chunk: Chunk, likelihood: Quadratic) -> Quadratic:
    """Add the priors that are not Normal. Any chunk serves, since they do not depend on rows."""
    if not density.others:
        return likelihood
    return likelihood + density.expand_others(theta, chunk.x, chunk.a)


@jax.enable_x64()
def _refine(data: Data, parts: Parts[Offers], fit: Fitted) -> Fitted:
    """Newton steps with the gradient over all rows, and the sample's curvature scaled up."""
    density, heights = fit.density, {}

    def expand(theta: Array) -> Quadratic:
        value, gradient = parts.sum(
            partial(_climb, data.design, density, theta, data.design_effect)
        )
        heights[theta.tobytes()] = value
        curvature = data.scale * density.quadratic(theta, data.short).curvature
        return _with_priors(density, theta, data.short[0], Quadratic(value, gradient, curvature))

    mode = search(expand, fit.mode.theta, fit.mode.prior, _REFINED_TOLERANCE)
    scored = _scored(density, mode, data.short)[0]
    total, optimism = heights[mode.theta.tobytes()], data.scale * scored.optimism
    return Fitted(density, mode, scored.by_row, total, optimism, fit.looks_normal)


def _climb(
    design: Design, density: Density, theta: Array, design_effect: float, part: Offers
) -> list:
    def summed(block: tuple[Any, Offers]) -> list:
        rows = block[1]
        with jax.enable_x64():
            runs = chunks(
                design, rows.features, rows.lower, rows.upper, rows.count / design_effect, LONG
            )
            climbs = [density.climb(theta, chunk) for chunk in runs]
        return [np.sum(terms, axis=0) for terms in zip(*climbs, strict=True)]

    return reduce(add, each(summed, part.blocks(), "Fitting to every row"))


def _scored(density: Density, mode: Mode, rows: list[Chunk]) -> tuple[Fitted, Array]:
    """The fit before its check; and the gradient of average demand."""
    by_row, total, score, gradient = [], 0.0, 0.0, np.zeros(len(mode.theta))
    for chunk in rows:
        logits, jacobian = map(np.asarray, density.linearised(mode.theta, chunk.x, chunk.a))
        by_row.append(left_out(logits, jacobian, chunk.side, mode.covariance))
        total += log_probability(logits, chunk.side) @ chunk.weight
        score += by_row[-1] @ chunk.weight
        slope = np.abs(chunk.side) * chunk.weight * expit(logits) * expit(-logits)
        gradient += np.tensordot(slope, jacobian, 2)
    return Fitted(density, mode, np.concatenate(by_row), total, total - score, True), gradient


def _checked(density: Density, mode: Mode, rows: list[Chunk]) -> Fitted:
    """Test the Normal law along the direction that moves average demand, as policy values do."""
    fit, gradient = _scored(density, mode, rows)

    def log_likelihood(theta: Array, chunk: Chunk) -> float:
        logits = np.asarray(density.linearised(theta, chunk.x, chunk.a)[0])
        return log_probability(logits, chunk.side) @ chunk.weight

    def log_density(theta: Array) -> float:
        others = density.expand_others(theta, rows[0].x, rows[0].a).value if density.others else 0
        at_mode = np.array_equal(theta, mode.theta)
        return others + (fit.total if at_mode else sum(log_likelihood(theta, c) for c in rows))

    return replace(fit, looks_normal=mode.looks_normal(log_density, gradient))


def _weights(fits: list[Fitted], data: Data, inflation: float) -> Array:
    """By each family's leave-one-out log score."""
    optimism = np.array([fit.optimism for fit in fits])
    scores = np.array([fit.total for fit in fits]) - optimism
    if inflation != data.scale:  # Foresee the whole log's score from the sample's.
        scores = data.scale * (scores + optimism / 2) - optimism / 2
    counts = np.concatenate([chunk.weight for chunk in data.short])
    return pseudo_bma(scores, np.array([fit.by_row for fit in fits]), counts, inflation)


def _component(fit: Fitted, share: int, data: Data, inference: str) -> Component:
    mode, name, draws = fit.mode, fit.density.model.__name__, None
    checks: dict[str, Any] = {
        "family": name,
        "weight": share / DRAWS,
        "inference": "laplace",
        "effective_parameters": round(mode.effective_parameters, 1),
        "leave_one_out": round(float(fit.total - fit.optimism), 1),
    }
    repairable = inference == "auto" and data.sample.complete
    if inference == "nuts" or (repairable and not fit.adequate):
        with jax.enable_x64():
            [rows] = data.chunked(max(1 << (len(data.sample) - 1).bit_length(), 32))
            draws, sampled = nuts.sample(fit.density, mode, rows)
        checks |= {"inference": "nuts", **sampled}
    elif not mode.converged:
        raise ConvergenceError(
            f"The {name} model did not converge in {mode.steps} steps. "
            "Try another family, tighter prior scales or fewer features."
        )
    precision = mode.prior.precision
    return Component(fit.density, share, mode.theta, mode.covariance, draws, checks, precision)
