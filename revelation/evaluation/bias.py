"""The bias of a demand model, as doubly robust residuals measure it.

For an average of demand that the model knows to within a posterior sd σ,

    bias ~ Normal(0, (s·λ·σ)²),    s ~ HalfCauchy(0.15),    λ ~ HalfCauchy(1).

s is the log's: how wrong this model tends to be. It is learned from the residuals at many prices
and in many segments, where λ = 1. λ is the policy's own, and its heavy tail lets the policy's
residual win once that is clear. So with enough rows an identified value converges to the truth
whatever the model's shape.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from revelation.arrays import Array

#: One logarithmic grid serves s and λ, so that their product lies on a grid too.
_FACTORS = np.exp(np.linspace(-8.0, 8.0, 81))
_PRODUCTS = np.exp(np.linspace(-16.0, 16.0, 161))
#: The prior median of s. Under 0.1, cliffs too small to detect made intervals miss.
_USUAL = 0.15
#: s where no residual bears on it. Nothing could then bring a wide prior down.
_UNLEARNED = 0.05
#: The estimate takes this share of either. Under heavy weights a residual is far from Normal, and
#: the sceptic's estimate follows its outliers.
_TRUSTING = 0.2
#: Up to so many of the rarer outcome, nothing has tested the shape, and that median nears 1.
_FEW_EVENTS = 4
#: A residual fitted in sample is taken to keep at least this share of its variance.
LEAST_NOISE = 0.5


def evidence(measured: Array, noise: Array, spread: Array) -> Array:
    """The log likelihood of each s, from residuals that are nearly independent."""
    return _log_likelihood(measured, noise, _FACTORS[:, None] * spread).sum(axis=1)


def scales(evidence: Array, events: float) -> tuple[Array, Array]:
    """The probability of each s·λ before the policy's own residual is seen: under the prior for
    the estimate, and under the sceptic's."""
    usual, untested = (
        _USUAL if evidence.any() else _UNLEARNED,
        1 / (1 + (events / _FEW_EVENTS) ** 1.5),
    )

    def given(median: float) -> Array:
        prior = _half_cauchy(_FACTORS / max(median, untested))
        shared = softmax(evidence + prior) if evidence.any() else np.eye(len(prior))[prior.argmax()]
        return np.convolve(shared, softmax(_half_cauchy(_FACTORS)))

    return given(_TRUSTING * usual), given(usual)


def bias(
    measured: float,
    noise: float,
    spread: float,
    scales: tuple[Array, Array],
    pick: Array,
    draw: Array,
) -> Array:
    """Draws of the model's bias, given an unbiased measure of it whose variance is `noise`.

    The first of the `scales` sets their mean. Their spread is the error of that mean as the sceptic
    sees it.
    """
    if noise <= 0 or spread <= 0:
        return np.zeros(len(draw))
    sd = spread * _PRODUCTS
    trusted, likelihood = sd**2 / (sd**2 + noise), _log_likelihood(measured, noise, sd)
    trusting, sceptical = (softmax(np.log(prior + 1e-300) + likelihood) for prior in scales)
    mean = measured * (trusting @ trusted)
    drawn = trusted[np.searchsorted(np.cumsum(sceptical)[:-1], pick)]
    errors = drawn * measured + np.sqrt(drawn * noise) * draw - mean
    return mean + (errors - errors.mean()) * np.sqrt(np.mean(errors**2) / errors.var())


def _log_likelihood(measured: Array | float, noise: Array | float, sd: Array) -> Array:
    return -0.5 * (measured**2 / (sd**2 + noise) + np.log1p(sd**2 / noise))


def _half_cauchy(ratio: Array) -> Array:
    """The log density of its logarithm, up to a constant."""
    return np.log(ratio / (1 + ratio**2))
