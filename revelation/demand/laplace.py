"""The Laplace posterior of one family: Gauss-Newton steps, with the scales learned between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from revelation.arrays import Array
from revelation.demand.density import Density, Prior
from revelation.demand.likelihood import Chunk, derivatives, log_probability
from revelation.demand.shrinkage import relearn

MAX_STEPS = 150


@dataclass(frozen=True)
class Quadratic:
    """The log likelihood near some parameters. It is a sum over rows."""

    value: float
    gradient: Array
    curvature: Array

    def __add__(self, other: Quadratic) -> Quadratic:
        return Quadratic(
            self.value + other.value,
            self.gradient + other.gradient,
            self.curvature + other.curvature,
        )


@dataclass(frozen=True)
class Mode:
    """Where the search stopped."""

    theta: Array
    prior: Prior
    covariance: Array
    #: The effective number of parameters.
    freedom: float
    steps: int
    converged: bool


def quadratic(density: Density, theta: Array, chunks: Iterable[Chunk]) -> Quadratic:
    total = Quadratic(0.0, np.zeros(len(theta)), np.zeros((len(theta), len(theta))))
    for chunk in chunks:
        logits, jacobian = map(np.asarray, density.linearised(theta, chunk.x, chunk.a))
        directions, slope, curvature = derivatives(logits, jacobian, chunk.side)
        directions = directions.reshape(-1, len(theta))
        root = directions * np.sqrt(curvature * chunk.weight).reshape(-1, 1)
        value = log_probability(logits, chunk.side) @ chunk.weight
        total += Quadratic(value, (slope * chunk.weight).ravel() @ directions, root.T @ root)
    return total


def other_prior(density: Density, theta: Array, chunk: Chunk) -> Quadratic:
    """The priors that are not Normal, with their curvature made positive."""
    value, gradient, hessian = map(np.asarray, density.other_prior(theta, chunk.x, chunk.a))
    bends, axes = np.linalg.eigh(np.nan_to_num(-hessian))
    return Quadratic(float(value), gradient, axes * np.maximum(np.abs(bends), 1e-6) @ axes.T)


def search(
    expand: Callable[[Array], Quadratic], theta: Array, prior: Prior, tolerance: float = 0.02
) -> Mode:
    """Climb until a full step would gain less than `tolerance` in log density.

    A step that fails is retried with more damping (Levenberg and Marquardt), so the search
    follows curved ridges without leaping off them.
    """
    here, damping, precision, gain = expand(theta), 0.0, prior.precision, np.inf
    doubt = np.zeros_like(here.curvature)

    def pull() -> Array:
        return here.gradient - precision * (theta - prior.mean)

    def height(at: Array, local: Quadratic) -> float:
        return local.value - 0.5 * precision @ (at - prior.mean) ** 2

    for steps in range(1, MAX_STEPS + 1):
        covariance = _inverse(here.curvature, precision)
        gain = pull() @ covariance @ pull() / 2
        # The scales are learned only near a mode, and at last held still so that the search ends.
        if prior.blocks and gain < 30 and steps < 40:
            learned, doubt = relearn(
                prior.blocks, theta + covariance @ pull(), covariance, precision
            )
            precision = precision**0.3 * learned**0.7
            covariance = _inverse(here.curvature, precision)
            gain = max(gain, pull() @ covariance @ pull() / 2)
        if gain < tolerance or damping > 1e12:
            break
        damped = _inverse(here.curvature, precision + damping) if damping else covariance
        step = damped @ pull()
        trial = theta + step / max(1.0, np.abs(step).max() / 2)
        there = expand(trial)
        step = trial - theta
        promised = step @ pull() - 0.5 * (step @ here.curvature @ step + precision @ step**2)
        ratio = (height(trial, there) - height(theta, here)) / promised
        if ratio > 0 and np.isfinite(there.curvature).all():
            theta, here = trial, there
            damping = damping / 4 if ratio > 0.6 else damping if ratio > 0.25 else 2 * damping + 0.5
        else:
            damping = 4 * damping + 1
    covariance = _inverse(here.curvature, precision)
    freedom = float((covariance * here.curvature).sum())
    return Mode(
        theta,
        replace(prior, precision=precision),
        covariance + covariance @ doubt @ covariance,
        freedom,
        steps,
        bool(gain < 25 * tolerance),
    )


def _inverse(curvature: Array, precision: Array) -> Array:
    # The last term outweighs rounding error when counts are huge.
    matrix = curvature + np.diag(precision + 1e-12 * np.diag(curvature))
    return cho_solve(cho_factor(matrix), np.eye(len(matrix)))
