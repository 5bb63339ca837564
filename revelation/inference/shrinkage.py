"""Learn the scales of `shrunk` coefficients, given a Gaussian approximation of the likelihood.

This is expectation propagation on the scales. For each group of coefficients, take its prior out
of the posterior, integrate over its scale on a grid, and put back the one Normal prior that
shrinks as much as that mixture does on average. Unlike a point estimate of the scale, it never
switches a doubtful term wholly off.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy.special import gammainc, ndtr, softmax

from revelation.arrays import Array

# One logarithmic grid serves both factors of a scale, so their product lies on a grid too.
_STEP = 0.5
_FACTORS = np.arange(-8.0, 4.6, _STEP)
_PRODUCTS = np.arange(-16.0, 9.1, _STEP)
#: The Gamma shapes of the shared and own factors. One under 1 puts much of the mass near zero.
_SPARSE, _SURE = (1.0, 0.7), (4.0, 4.0)
#: The sd of the logarithm of a `rare` coefficient's own factor: one in 60 is ten times the mean.
_RARE = 2.3
#: Keep a probability's logarithm finite, and a cavity's variance positive.
_TINY, _LEAST_INFORMATION = 1e-300, 1e-6


def shrunk(name: str, groups: Sequence[int], scale: float, sure: bool = False) -> Any:
    """Sample coefficients whose scales are learned, so that useless ones vanish.

    Coefficient j is Normal(0, shared · own[groups[j]]), where `shared` has mean `scale` and each
    group's `own` has mean 1. With `sure`, both stay near their means, so the terms never vanish.
    """
    a, b = _SURE if sure else _SPARSE
    return _scaled(name, groups, dist.Gamma(a, a / scale), dist.Gamma(b, b))


def rare(name: str, size: int, scale: float) -> Any:
    """`shrunk` coefficients of which nearly all are about zero, and a few are large."""
    own = dist.LogNormal(-(_RARE**2) / 2, _RARE)
    return _scaled(name, range(size), dist.Gamma(_SPARSE[0], _SPARSE[0] / scale), own)


def _scaled(name: str, groups: Sequence[int], shared_law: Any, own_law: Any) -> Any:
    index, learned = np.asarray(groups, int), {"scale_of": name}
    shared = numpyro.sample(f"{name}_shared", shared_law, infer=learned)
    own = numpyro.sample(f"{name}_own", own_law, sample_shape=(index.max() + 1,), infer=learned)
    coefficients = dist.Normal(0.0, shared * own[index]).to_event(1)
    return numpyro.sample(name, coefficients, infer={"groups": index})


@dataclass(frozen=True)
class Block:
    """One `shrunk` site."""

    #: For each size of group, the groups' positions in the parameters: (groups, size).
    members: tuple[Array, ...]
    #: The prior mean of a scale.
    typical: float
    #: The prior of the shared factor, and of the product given each shared factor.
    shared: Array
    product: Array

    @classmethod
    def of(cls, start: int, groups: Array, shared: Any, own: Any) -> Block:
        """`shared` and `own` are the site's two priors, and `own` has mean 1."""
        places = [start + np.flatnonzero(groups == group) for group in np.unique(groups)]
        sizes = sorted(set(map(len, places)))
        members = tuple(np.array([p for p in places if len(p) == size]) for size in sizes)
        product = np.zeros((len(_FACTORS), len(_PRODUCTS)))
        for at in range(len(_FACTORS)):
            product[at, at : at + len(_FACTORS)] = _masses(own)
        typical = float(shared.concentration / shared.rate)
        return cls(members, typical, _masses(shared), product)


def relearn(
    blocks: tuple[Block, ...], mean: Array, covariance: Array, precision: Array
) -> tuple[Array, Array]:
    """New prior precisions, and the variance that doubt about the scales adds to each pull.

    A coefficient's pull is its precision times its mean: the force of the prior on it.
    """
    precision, doubt = precision.copy(), np.zeros((len(mean), len(mean)))
    for block in blocks:
        variance = (block.typical * np.exp(_PRODUCTS)) ** 2
        cavities = [_cavity(at, mean, covariance, precision) for at in block.members]
        # Shapes: (group, direction, scale).
        spreads = [1 + information[..., None] * variance for information, _, _ in cavities]
        evidence = np.concatenate(
            [
                0.5 * (pull[..., None] ** 2 * variance / spread - np.log(spread)).sum(axis=1)
                for (_, pull, _), spread in zip(cavities, spreads, strict=True)
            ]
        )
        likelihood = softmax(evidence, axis=1) + _TINY
        given_shared = likelihood @ block.product.T
        shared = softmax(np.log(block.shared) + np.log(given_shared).sum(axis=0))
        posteriors = likelihood * ((shared / given_shared) @ block.product)
        cuts = np.cumsum([len(at) for at in block.members])[:-1]
        for at, (_, pull, axes), spread, posterior in zip(
            block.members, cavities, spreads, np.split(posteriors, cuts), strict=True
        ):
            fitted = (1 - 1 / spread).sum(axis=1)
            wanted = (posterior * fitted).sum(axis=1)
            matched = [
                np.interp(w, f, np.log(variance)) for w, f in zip(wanted, fitted, strict=True)
            ]
            means = pull[..., None] * variance / spread
            means = (means - means @ posterior[..., None]) * np.sqrt(posterior[:, None])
            moved = axes @ means
            lever = np.linalg.solve(covariance[at[:, :, None], at[:, None, :]], moved)
            doubt[at[:, :, None], at[:, None, :]] = lever @ lever.transpose(0, 2, 1)
            precision[at] = np.exp(-np.array(matched))[:, None]
    return precision, doubt


def _cavity(at: Array, mean: Array, covariance: Array, precision: Array) -> tuple[Array, ...]:
    """What the data and the other priors say about each group, along its principal axes."""
    variance, axes = np.linalg.eigh(covariance[at[:, :, None], at[:, None, :]])
    pull = np.einsum("gij,gi->gj", axes, mean[at]) / variance
    information = np.maximum(1 / variance - precision[at[:, :1]], _LEAST_INFORMATION)
    return information, pull, axes


def _masses(law: Any) -> Array:
    """The law's mass around each grid point, in units of its mean."""
    edges = _FACTORS[:-1] + _STEP / 2
    if isinstance(law, dist.LogNormal):
        under = ndtr((edges - law.loc) / law.scale)
    else:
        under = gammainc(float(law.concentration), float(law.concentration) * np.exp(edges))
    return np.diff(under, prepend=0.0, append=1.0) + _TINY
