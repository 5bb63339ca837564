"""Fit each family, check each fit, repair what fails, and weigh the families."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import jax
import numpy as np
from scipy.special import expit, softmax

from revelation.arrays import Array
from revelation.demand import nuts
from revelation.demand.density import Density, Prior, inspect
from revelation.demand.design import Design
from revelation.demand.families import Family
from revelation.demand.laplace import Mode, Quadratic, other_prior, quadratic, search
from revelation.demand.likelihood import LONG, SHORT, Chunk, chunks, log_probability
from revelation.demand.posterior import DRAWS, Component, Posterior
from revelation.errors import ConvergenceError, InputError
from revelation.logs.pricing import Offers
from revelation.logs.sample import Sample
from revelation.tables.parts import Parts, add
from revelation.threads import each

_FIRST_ROWS = 4_096
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False)
class Data:
    """The rows to fit. `repeats` customers in the log are worth one independent one."""

    design: Design
    sample: Sample
    repeats: float

    def chunked(self, size: int) -> list[Chunk]:
        rows, weight = self.sample, self.sample.weight / self.repeats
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
    #: The log likelihood of each row of the sample, and of the whole log.
    by_row: Array
    total: float
    #: How far the log posterior falls two sds from the mode, over what a Normal law would.
    falls: tuple[float, float]

    @property
    def adequate(self) -> bool:
        return self.mode.converged and self.falls[0] > 0.4 and self.falls[1] < 2.5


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
        first = Data(data.design, data.sample.thinned(_FIRST_ROWS), data.repeats)
        stages = [first.short, data.short] if len(data.sample) > 2 * _FIRST_ROWS else [data.short]
    fits = list(each(partial(_fit, stages, scales), families, "Fitting demand"))
    if not data.sample.complete:
        weights = _weights(fits, data, data.scale**2)
        hopeful = [fits[at] for at in np.argsort(-weights)[:3] if weights[at] > 0.05]
        fits = [_refine(data, parts, fit) for fit in hopeful]
    weights = _weights(fits, data, data.scale)
    usable = np.array([fit.adequate for fit in fits])
    # A minor family that failed its check is not worth a repair.
    failing = weights[~usable].sum() < 0.25 and inference != "nuts"
    weights = weights * (weights >= _LEAST_WEIGHT) * (usable if failing else 1)
    shares = np.diff(np.round(np.cumsum(weights) / weights.sum() * DRAWS), prepend=0).astype(int)
    components = [
        _component(fit, int(share), data, inference)
        for fit, share in zip(fits, shares, strict=True)
        if share
    ]
    return Posterior(data.design, tuple(components))


@jax.enable_x64()
def _fit(stages: list[list[Chunk]], scales: Mapping[str, float], family: Family) -> Fitted:
    density, prior = inspect(family, scales, stages[0][0].x, stages[0][0].a)
    fit = _searched(density, prior, stages)
    if not fit.adequate and prior.blocks:
        # On a short log, learned scales can run away towards a perfect fit. Hold them still.
        held = _searched(density, replace(prior, blocks=()), stages)
        return held if held.adequate else fit
    return fit


def _searched(density: Density, prior: Prior, stages: list[list[Chunk]]) -> Fitted:
    # Off zero, where a model with products of parameters has a saddle.
    theta = prior.mean + 0.01 * np.cos(np.arange(len(prior.mean)))
    for stage in stages:
        mode = search(partial(_expand, density, stage), theta, prior)
        theta, prior = mode.theta, mode.prior
    return _checked(density, mode, stages[-1])


def _expand(density: Density, rows: list[Chunk], theta: Array) -> Quadratic:
    found = quadratic(density, theta, rows)
    return found + other_prior(density, theta, rows[0]) if density.others else found


@jax.enable_x64()
def _refine(data: Data, parts: Parts[Offers], fit: Fitted) -> Fitted:
    """Newton steps with the gradient over all rows, and the sample's curvature scaled up."""
    density, heights = fit.density, {}

    def expand(theta: Array) -> Quadratic:
        value, gradient = parts.sum(partial(_climb, data.design, density, theta, data.repeats))
        heights[theta.tobytes()] = value
        curvature = data.scale * quadratic(density, theta, data.short).curvature
        found = Quadratic(value, gradient, curvature)
        return found + other_prior(density, theta, data.short[0]) if density.others else found

    mode = search(expand, fit.mode.theta, fit.mode.prior, tolerance=0.5)
    by_row = _by_row(density, mode.theta, data.short)
    return Fitted(density, mode, by_row, heights[mode.theta.tobytes()], fit.falls)


def _climb(design: Design, density: Density, theta: Array, repeats: float, part: Offers) -> list:
    def summed(block: tuple[Any, Offers]) -> list:
        rows = block[1]
        with jax.enable_x64():
            runs = chunks(design, rows.features, rows.lower, rows.upper, rows.count / repeats, LONG)
            found = [density.climb(theta, chunk) for chunk in runs]
        return [np.sum(terms, axis=0) for terms in zip(*found, strict=True)]

    return reduce(add, each(summed, part.blocks(), "Fitting to every row"))


def _by_row(density: Density, theta: Array, rows: list[Chunk]) -> Array:
    logits = (np.asarray(density.linearised(theta, chunk.x, chunk.a)[0]) for chunk in rows)
    return np.concatenate([log_probability(z, c.side) for z, c in zip(logits, rows, strict=True)])


def _checked(density: Density, mode: Mode, rows: list[Chunk]) -> Fitted:
    """Test the Normal law along the direction that moves average demand, as policy values do."""
    weight, pull = np.concatenate([chunk.weight for chunk in rows]), np.zeros(len(mode.theta))
    for chunk in rows:
        logits, jacobian = map(np.asarray, density.linearised(mode.theta, chunk.x, chunk.a))
        slope = np.abs(chunk.side) * chunk.weight * expit(logits) * expit(-logits)
        pull += np.tensordot(slope, jacobian, 2)
    step = mode.covariance @ pull
    step *= 2 / np.sqrt(pull @ step + 1e-300)

    def height(theta: Array, by_row: Array, prior: Prior = mode.prior) -> float:
        others = other_prior(density, theta, rows[0]).value if density.others else 0.0
        return by_row @ weight + others - 0.5 * prior.precision @ (theta - prior.mean) ** 2

    by_row = _by_row(density, mode.theta, rows)
    ends = [height(at, _by_row(density, at, rows)) for at in (mode.theta - step, mode.theta + step)]
    falls = sorted((height(mode.theta, by_row) - end) / 2 for end in ends)
    return Fitted(density, mode, by_row, float(by_row @ weight), (falls[0], falls[1]))


def _weights(fits: list[Fitted], data: Data, variance_scale: float) -> Array:
    """Pseudo-BMA with a Bayesian bootstrap, in its normal limit (Yao et al. 2018).

    A family's expected log score is its log likelihood less its effective parameters.
    """
    weight = np.concatenate([chunk.weight for chunk in data.short])
    freedom = np.array([fit.mode.freedom for fit in fits])
    score = np.array([fit.total for fit in fits]) - freedom
    if variance_scale != data.scale:  # Foresee the whole log's score from the sample's.
        score = data.scale * (score + freedom / 2) - freedom / 2
    spread = np.cov([fit.by_row - fits[0].by_row for fit in fits], aweights=weight, ddof=0)
    variance, axes = np.linalg.eigh(np.atleast_2d(spread) * weight.sum() * variance_scale)
    root = axes * np.sqrt(np.maximum(variance, 0)) @ axes.T
    noise = np.random.default_rng(0).standard_normal((4_000, len(fits))) @ root
    return softmax(score + noise, axis=1).mean(axis=0)


def _component(fit: Fitted, share: int, data: Data, inference: str) -> Component:
    mode, name, draws = fit.mode, fit.density.family.__name__, None
    checks: dict[str, Any] = {
        "family": name,
        "weight": share / DRAWS,
        "inference": "laplace",
        "effective_parameters": round(mode.freedom, 1),
    }
    repairable = inference == "auto" and data.sample.complete
    if inference == "nuts" or (repairable and not fit.adequate):
        with jax.enable_x64():
            [rows] = data.chunked(max(1 << (len(data.sample) - 1).bit_length(), 32))
            draws, found = nuts.sample(fit.density, mode, rows)
        checks |= {"inference": "nuts", **found}
    elif not mode.converged:
        raise ConvergenceError(
            f"The {name} model did not converge in {mode.steps} steps. "
            "Try another family, tighter prior scales or fewer features."
        )
    return Component(fit.density, share, mode.theta, mode.covariance, draws, checks)
