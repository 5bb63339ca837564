"""Random draws that are the same for every policy, and the order that makes them joint.

A policy's figures come from fixed streams, so they do not depend on which others are evaluated
with it. Its draws are then put in the order of a second set, made from scores that are correlated
across policies as their errors are (Iman and Conover 1982).
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from revelation.arrays import Array

CHAINS, DRAWS = 4, 4_000


class Stream(IntEnum):
    CUSTOMERS, RESIDUAL, GAP, LOGGED, UNMODELLED, BIAS_SCALE, CLUSTERS, JOINT, SELECTION = range(9)
    MARKET, DRIFT = range(9, 11)


@lru_cache(maxsize=len(Stream))
def normal(seed: int, stream: Stream) -> Array:
    """Evenly spread Normal scores in a random order, which leaves no noise in their mean."""
    return ndtri(
        np.random.default_rng([seed, stream, 1]).permutation((np.arange(DRAWS) + 0.5) / DRAWS)
    )


def uniform(seed: int, stream: Stream) -> Array:
    return ndtr(normal(seed, stream))


class Scores(NamedTuple):
    """Standard Normal draws for each of a policy's own sources of error. Before they are drawn,
    loadings: vectors whose inner products across policies are the covariances of those errors."""

    #: The sampling of customers, beyond what it shares with the logging policy's.
    customers: Array
    residual: Array
    gap: Array

    @classmethod
    def alone(cls, seed: int) -> Scores:
        return cls(*(normal(seed, at) for at in (Stream.CUSTOMERS, Stream.RESIDUAL, Stream.GAP)))

    @classmethod
    def joint(cls, loadings: Sequence[Scores], seed: int) -> list[Scores]:
        random = np.random.default_rng([seed, Stream.JOINT, 1])
        sources = (_correlated(np.array(source), random) for source in zip(*loadings, strict=True))
        return list(map(cls, *sources))


def in_order_of(draws: Array, guide: Array) -> Array:
    ordered = np.empty(len(draws))
    ordered[np.argsort(guide)] = np.sort(draws)
    return ordered


def _correlated(loadings: Array, random: np.random.Generator) -> Array:
    """A line of draws for each line of loadings. A line of zeros is independent of all others."""
    sizes = np.linalg.norm(loadings, axis=1)
    tied, scores = sizes > 0, np.empty((len(loadings), DRAWS))
    scores[~tied] = random.standard_normal((np.count_nonzero(~tied), DRAWS))
    if tied.any():
        root = np.asarray(np.linalg.qr(loadings[tied].T / sizes[tied], mode="r"))
        scores[tied] = root.T @ random.standard_normal((len(root), DRAWS))
    return scores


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
    if size > 1e9:  # The beta law is Normal here, and SciPy's quantile is slow.
        return np.clip(draws, least, most)
    scores = np.linspace(-7.0, 7.0, 141)
    bent = betaincinv(mean * size, (1 - mean) * size, ndtr(scores))
    return least + span * np.interp((draws - draws.mean()) / spread, scores, bent)
