"""What turns a demand model's draws into draws of a policy's value."""

from __future__ import annotations

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, softmax

from revelation.arrays import Array
from revelation.demand.posterior import DRAWS

_SCALES = np.exp(np.linspace(-5.0, 16.0, 106))


def uniform(rng: np.random.Generator) -> Array:
    """Evenly spread draws in a random order, which leaves no noise in their mean."""
    return rng.permutation((np.arange(DRAWS) + 0.5) / DRAWS)


def normal(rng: np.random.Generator) -> Array:
    return ndtri(uniform(rng))


def bias_scale(spread: float, customers: float, events: float) -> float:
    """The median scale of the bias of a model whose own sd is `spread`.

    A wrong shape does not fade as rows are added, so past 5,000 the scale stops shrinking.
    With only a handful of `events`, the rarer outcome, nothing has tested the shape at all.
    """
    return spread * max(0.015 * max(customers / 5_000, 1.0) ** 0.5, 1 / (1 + (events / 4) ** 1.5))


def bias(measured: float, noise: float, scale: float, pick: Array, draw: Array) -> Array:
    """Draws of the model's bias, given an unbiased measure of it whose variance is `noise`.

    The bias is Normal around zero, with a half-Cauchy sd of this `scale`. The heavy tail lets the
    measure win once it is clear, so with enough rows an identified value converges to the truth
    whatever the model's shape.
    """
    if noise <= 0 or scale <= 0:
        return np.zeros(DRAWS)
    prior = (scale * _SCALES) ** 2
    evidence = -0.5 * (measured**2 / (prior + noise) + np.log1p(prior / noise))
    chance = softmax(evidence + np.log(_SCALES / (1 + _SCALES**2)))
    trusted = prior / (prior + noise)
    drawn = trusted[np.searchsorted(np.cumsum(chance)[:-1], pick)]
    draws = drawn * measured + np.sqrt(drawn * noise) * draw
    return draws - draws.mean() + measured * (chance @ trusted)


def within(draws: Array, least: float, most: float, linearised: bool) -> Array:
    """Keep draws in the possible range.

    Linearised draws are symmetric even beside a limit, so they are bent into the beta law with
    their mean and variance.
    """
    span, spread = most - least, draws.std()
    if not linearised or span <= 0 or spread <= 1e-12 * span:
        return np.clip(draws, least, most)
    relative = min(spread / span, 0.35)
    mean = np.clip((draws.mean() - least) / span, 0.7 * relative, 1 - 0.7 * relative)
    size = mean * (1 - mean) / relative**2 - 1
    scores = np.linspace(-7.0, 7.0, 141)
    bent = betaincinv(mean * size, (1 - mean) * size, ndtr(scores)) if size < 1e9 else None
    if bent is None:
        return np.clip(draws, least, most)
    return least + span * np.interp((draws - draws.mean()) / spread, scores, bent)
