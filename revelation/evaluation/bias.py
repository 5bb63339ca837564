"""The bias of a demand model, as the doubly robust residual measures it."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from revelation.arrays import Array

#: The bias's sd, as multiples of its prior's scale.
_SCALES = np.exp(np.linspace(-5.0, 17.0, 111))
#: Its median scale, and a sceptic's, as chosen on simulated logs of this many rows.
_USUAL, _SCEPTICAL, _TUNED_ROWS = 0.007, 0.1, 5_000
#: From so many rows every shape is measurably wrong, and up to so many events none is tested.
_VAST_ROWS, _FEW_EVENTS = 1e6, 4


def bias_scales(customers: float, events: float) -> tuple[float, float]:
    """The median scale of a model's bias in the model's own sds, and a sceptic's.

    A wrong shape does not fade as rows are added, so past 5,000 both grow against those sds.
    By a million rows every shape is wrong by about an sd, and there is precision to spare.
    With only a handful of `events`, the rarer outcome, nothing has tested the shape at all.
    """
    longer = max(customers / _TUNED_ROWS, 1.0)
    vast = min((customers / _VAST_ROWS) ** 1.5, 2.0)
    untested = 1 / (1 + (events / _FEW_EVENTS) ** 1.5)
    usual = max(_USUAL * longer**0.5, vast, untested)
    return usual, max(usual, _SCEPTICAL * longer**0.2)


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
        return np.zeros(len(draw))

    def posterior(scale: float) -> tuple[Array, Array]:
        """The probability of each sd, and how far the measure is trusted under it."""
        prior = (scale * spread * _SCALES) ** 2
        evidence = -0.5 * (measured**2 / (prior + noise) + np.log1p(prior / noise))
        return softmax(evidence + np.log(_SCALES / (1 + _SCALES**2))), prior / (prior + noise)

    mean = measured * np.dot(*posterior(scales[0]))
    probability, trusted = posterior(scales[1])
    drawn = trusted[np.searchsorted(np.cumsum(probability)[:-1], pick)]
    errors = drawn * measured + np.sqrt(drawn * noise) * draw - mean
    return mean + (errors - errors.mean()) * np.sqrt(np.mean(errors**2) / errors.var())
