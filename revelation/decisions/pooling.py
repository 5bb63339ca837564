"""Sharing strength between groups: Fay and Herriot's (1979) model, for several prices at once.

For group g at its k-th price, the outcome model gives m, and the group's own rows measure that
model's error δ without bias, with covariance V. In units of the group's own size,

    δ_gk = level_g + (b + slope_g)·t_gk + c·(m_gk − m̄_g) + rough_g(t_gk),

where t is the relative distance from the group's middle price, and rough is a Brownian motion.
All groups share b and c, and the sds of slope and rough, which are averaged over a grid. So a
product with few rows follows the rest, as far as products are seen to be alike. A posterior mean
under a prior that fits needs no allowance for being chosen.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from revelation.arrays import Array

#: Each sd is lognormal a priori, with a log sd of 1. A slope is an elasticity of the reward.
_SLOPE, _ROUGH = 0.5, 0.05
_SLOPE_SCORES, _ROUGH_SCORES = np.linspace(-3, 3, 19), np.linspace(-2, 2, 4)
#: The prior sds of b and of c.
_SHARED = np.array([1.0, 0.5])
#: Points of the grid with less posterior weight are left out.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Pooled:
    """The posterior of each group's value at each of its prices, shaped (group, price)."""

    mean: Array
    #: The covariance within a group, (group, price, price); and the loadings on standard errors
    #: that all groups share, (group, price, error).
    own: Array
    shared: Array

    def of(self, contrast: Array) -> tuple[Array, Array]:
        """For each group, the mean and the variance of Σ contrast·value."""
        mean, own, shared = self._parts(contrast)
        return mean, own + (shared**2).sum(axis=1)

    def total(self, contrast: Array, weight: Array) -> tuple[float, float]:
        """The same for the weighted sum of those over the groups."""
        mean, own, shared = self._parts(contrast)
        return float(weight @ mean), float(weight**2 @ own + ((weight @ shared) ** 2).sum())

    def _parts(self, contrast: Array) -> tuple[Array, Array, Array]:
        own = np.maximum(np.einsum("gk,gkl,gl->g", contrast, self.own, contrast), 0.0)
        return (
            (contrast * self.mean).sum(axis=1),
            own,
            np.einsum("gk,gke->ge", contrast, self.shared),
        )


def pool(model: Array, error: Array, noise: Array, t: Array, size: Array) -> Pooled:
    """`error` measures δ with covariance `noise`. `size` has each group's unit."""
    unit = size[:, None]
    measured, noise = (error / unit)[..., None], noise / unit[..., None] ** 2
    terms = np.stack([t, (model - model.mean(axis=1, keepdims=True)) / unit], axis=2) * _SHARED
    first, second = t[:, :, None], t[:, None]
    brownian = (np.abs(first) + np.abs(second) - np.abs(first - second)) / 2

    def given(slope: float, rough: float) -> tuple[float, Array, Array, Array]:
        """The log posterior of these scores; and the mean, covariance and loadings of δ."""
        prior = 1 + (_SLOPE * np.exp(slope)) ** 2 * first * second
        prior += (_ROUGH * np.exp(rough)) ** 2 * brownian
        precision = np.linalg.inv(prior + noise)
        information = np.eye(2) + np.einsum("gki,gkj->ij", terms, precision @ terms)
        evidence = np.einsum("gki,gk->i", terms, (precision @ measured)[..., 0])
        coefficients = np.linalg.solve(information, evidence)
        misfit = (measured * (precision @ measured)).sum() - coefficients @ evidence
        complexity = np.linalg.slogdet(information)[1] - np.linalg.slogdet(precision)[1].sum()
        gain = prior @ precision
        left = terms - gain @ terms
        mean = (gain @ measured)[..., 0] + left @ coefficients
        loadings = left @ np.linalg.cholesky(np.linalg.inv(information))
        return (
            -(misfit + complexity + slope**2 + rough**2) / 2,
            mean,
            prior - gain @ prior,
            loadings,
        )

    grid = np.array(list(product(_SLOPE_SCORES, _ROUGH_SCORES)))
    chance = softmax([given(*scores)[0] for scores in grid])
    kept = chance > _NEGLIGIBLE
    means, own, shared = [], 0 * noise, []
    for scores, weight in zip(grid[kept], chance := chance[kept] / chance[kept].sum(), strict=True):
        _, mean, covariance, loadings = given(*scores)
        means.append(mean)
        own += weight * covariance
        shared.append(weight**0.5 * loadings)
    centre = np.average(means, axis=0, weights=chance)
    shared.append(np.moveaxis(np.array(means) - centre, 0, 2) * chance**0.5)
    return Pooled(
        model + unit * centre,
        own * unit[..., None] ** 2,
        np.concatenate(shared, axis=2) * unit[..., None],
    )
