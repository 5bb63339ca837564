"""What turns a demand model's draws into draws of a policy's value."""

from __future__ import annotations

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, softmax

from revelation.arrays import Array
from revelation.demand.posterior import DRAWS

_SCALES = np.exp(np.linspace(-5.0, 17.0, 111))


def uniform(rng: np.random.Generator) -> Array:
    """Evenly spread draws in a random order, which leaves no noise in their mean."""
    return rng.permutation((np.arange(DRAWS) + 0.5) / DRAWS)


def normal(rng: np.random.Generator) -> Array:
    return ndtri(uniform(rng))


def bias_scales(customers: float, events: float) -> tuple[float, float]:
    """The median scale of a model's bias in the model's own sds, and a sceptic's.

    A wrong shape does not fade as rows are added, so past 5,000 both grow against those sds.
    By a million rows every shape is wrong by about an sd, and there is precision to spare.
    With only a handful of `events`, the rarer outcome, nothing has tested the shape at all.
    """
    longer = max(customers / 5_000, 1.0)
    vast = min((customers / 1e6) ** 1.5, 2.0)
    usual = max(0.007 * longer**0.5, vast, 1 / (1 + (events / 4) ** 1.5))
    return usual, max(usual, 0.1 * longer**0.2)


def bias(
    measured: float,
    noise: float,
    spread: float,
    scales: tuple[float, float],
    pick: Array,
    draw: Array,
) -> Array:
    """Draws of the model's bias, given an unbiased measure of it whose variance is `noise`.

    The bias is Normal around zero, and its sd is half-Cauchy with a scale in units of `spread`.
    The heavy tail lets the measure win once it is clear, so with enough rows an identified value
    converges to the truth whatever the model's shape. The first scale sets the draws' mean. Their
    spread is the error of that mean as the sceptic sees it.
    """
    if noise <= 0 or spread <= 0:
        return np.zeros(DRAWS)

    def posterior(scale: float) -> tuple[Array, Array]:
        """The chance of each sd, and how far the measure is trusted under it."""
        prior = (scale * spread * _SCALES) ** 2
        evidence = -0.5 * (measured**2 / (prior + noise) + np.log1p(prior / noise))
        return softmax(evidence + np.log(_SCALES / (1 + _SCALES**2))), prior / (prior + noise)

    mean = measured * np.dot(*posterior(scales[0]))
    chance, trusted = posterior(scales[1])
    drawn = trusted[np.searchsorted(np.cumsum(chance)[:-1], pick)]
    errors = drawn * measured + np.sqrt(drawn * noise) * draw - mean
    return mean + (errors - errors.mean()) * np.sqrt(np.mean(errors**2) / errors.var())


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
