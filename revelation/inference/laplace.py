"""The Laplace posterior: damped Newton steps, with the prior's scales learned between them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from revelation.arrays import Array
from revelation.inference.shrinkage import Block, relearn

MAX_STEPS = 150
#: Scales are learned only within this log density of a mode, where a Normal law means something,
#: and only for so many steps, so that the search ends.
_NEAR, _LEARNING_STEPS = 30, 40
#: A log precision moves this share of the way to its learned value, to damp oscillation.
_LEARNING_RATE = 0.7
#: No parameter moves further in one step: they are of order 1, and some are logarithms.
_LONGEST_STEP = 2.0
#: Damping beyond this leaves steps that are rounding error.
_MOST_DAMPING = 1e12
#: A step is good or poor when it gains these shares of what the quadratic promised.
_GOOD, _POOR = 0.6, 0.25
#: A search that stalls within this many tolerances of the mode has still converged.
_STALLED = 25
#: How far the log posterior may fall two sds from the mode, over what a Normal law would.
_FALLS = 0.4, 2.5


@dataclass(frozen=True)
class Prior:
    """The Normal part of the prior. `blocks` say how the sds of `shrunk` sites are learned."""

    mean: Array
    precision: Array
    blocks: tuple[Block, ...]

    def log_density(self, theta: Array) -> float:
        """Up to a constant."""
        return -0.5 * self.precision @ (theta - self.mean) ** 2


@dataclass(frozen=True)
class Quadratic:
    """A log density near some parameters. It is a sum over rows."""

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
    effective_parameters: float
    steps: int
    converged: bool

    def looks_normal(self, log_density: Callable[[Array], float], gradient: Array) -> bool:
        """Test the Normal law along the direction that moves a quantity with this gradient.

        `log_density` is all of the log posterior but the `prior`.
        """
        direction = self.covariance @ gradient
        sd = np.sqrt(gradient @ direction + np.finfo(float).tiny)
        places = (self.theta + sds * direction / sd for sds in (0, -2, 2))
        top, *ends = (log_density(at) + self.prior.log_density(at) for at in places)
        # Two sds out, a Normal law has fallen by 2.
        return all(_FALLS[0] < (top - end) / 2 < _FALLS[1] for end in ends)


def search(
    expand: Callable[[Array], Quadratic], theta: Array, prior: Prior, tolerance: float = 0.02
) -> Mode:
    """Climb until a full step would gain less than `tolerance` in log density.

    `expand` gives all of the log posterior but the `prior`. A step that fails is retried with
    more damping (Levenberg and Marquardt), so the search follows curved ridges without leaping
    off them.
    """
    here, damping = expand(theta), 0.0
    doubt = np.zeros_like(here.curvature)

    def pull() -> Array:
        return here.gradient - prior.precision * (theta - prior.mean)

    for steps in range(1, MAX_STEPS + 1):
        covariance = _inverse(here.curvature, prior.precision)
        gain = pull() @ covariance @ pull() / 2
        if prior.blocks and gain < _NEAR and steps < _LEARNING_STEPS:
            top = theta + covariance @ pull()
            learned, doubt = relearn(prior.blocks, top, covariance, prior.precision)
            precision = prior.precision ** (1 - _LEARNING_RATE) * learned**_LEARNING_RATE
            prior = replace(prior, precision=precision)
            covariance = _inverse(here.curvature, precision)
            gain = max(gain, pull() @ covariance @ pull() / 2)
        if gain < tolerance or damping > _MOST_DAMPING:
            break
        damped = _inverse(here.curvature, prior.precision + damping) if damping else covariance
        step = damped @ pull()
        step /= max(1.0, np.abs(step).max() / _LONGEST_STEP)
        there = expand(theta + step)
        promised = step @ pull() - 0.5 * (step @ here.curvature @ step + prior.precision @ step**2)
        gained = there.value - here.value + prior.log_density(theta + step)
        ratio = (gained - prior.log_density(theta)) / promised
        if ratio > 0 and np.isfinite(there.curvature).all():
            theta, here = theta + step, there
            if ratio > _GOOD:
                damping /= 4
            elif ratio <= _POOR:
                damping = 2 * damping + 0.5
        else:
            damping = 4 * damping + 1
    covariance = _inverse(here.curvature, prior.precision)
    return Mode(
        theta=theta,
        prior=prior,
        covariance=covariance + covariance @ doubt @ covariance,
        effective_parameters=float((covariance * here.curvature).sum()),
        steps=steps,
        converged=bool(gain < _STALLED * tolerance),
    )


def _inverse(curvature: Array, precision: Array) -> Array:
    # The last term outweighs rounding error when counts are huge.
    matrix = curvature + np.diag(precision + 1e-12 * np.diag(curvature))
    return cho_solve(cho_factor(matrix), np.eye(len(matrix)))
