"""How much each of several fitted models counts."""

import numpy as np
from scipy.special import softmax

from revelation.arrays import Array, symmetric_root

#: Enough for each weight to have a standard error under 0.01.
_BOOTSTRAPS = 4_000


def pseudo_bma(scores: Array, by_row: Array, counts: Array, inflation: float = 1.0) -> Array:
    """Pseudo-BMA with a Bayesian bootstrap, in its normal limit (Yao et al. 2018).

    The weights are E[softmax(scores + ε)], where ε has the sampling covariance of the scores,
    times `inflation`. That comes from each row's log likelihood, `by_row`, shaped (model, row).
    """
    per_row = np.atleast_2d(np.cov(by_row - by_row[0], aweights=counts, ddof=0))
    root = symmetric_root(per_row * counts.sum() * inflation)
    noise = np.random.default_rng(0).standard_normal((_BOOTSTRAPS, len(scores))) @ root
    return softmax(scores + noise, axis=1).mean(axis=0)
