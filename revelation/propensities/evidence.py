"""The one yardstick for accounts of how actions were chosen: held-out log loss, in nats.

Each row is predicted from the rows before it (Dawid's prequential loss). With Dirichlet
predictions the total is a marginal likelihood, so it depends on the counts and not on the order.
If a simpler account is true, a rival saves more than log(1/α) with probability at most α
(Ville's inequality), once it has also paid the logarithm of the number of rivals.
"""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy

from revelation.arrays import Array
from revelation.tables.encoding import quantile_groups

#: α: how often a test may find dependence, or a gap in the support, where there is none.
ERROR_RATE = 0.01
#: The saving that a finding needs.
FINDING = float(-np.log(ERROR_RATE))
#: The saving that overrules the user: a level of α/10.
OVERRULING = float(-np.log(ERROR_RATE / 10))
#: Rows that an action needs before its rate is relied on. That is a relative error near a fifth.
ENOUGH = 20.0
#: Past a border that was only learned, an action at under this fraction of its overall share is
#: taken for the learner's error. For two prices that is one customer in 200.
STRAY = 0.01
#: Dirichlet concentrations, from "each stratum has one action" to "all strata are alike".
_CONCENTRATIONS = 4.0 ** np.arange(-4, 8)
#: Actions are also pooled into this many groups, which see a shift in fewer rows.
_RESOLUTIONS = (3, 12)
#: Counts are scaled down to this total, past which log-gamma loses whole nats to rounding.
_MOST_ROWS = 1e9
#: Counts are rounded to this many parts of a row, so that equal terms are computed once.
_PARTS = 64


def tally(key: Array, weight: Array) -> tuple[Array, Array]:
    """The distinct keys that have any weight, in order, and the weight of each."""
    if key.max(initial=0) <= 8 * len(key):
        total = np.bincount(key, weight)
        return np.flatnonzero(total), total[total > 0]
    keys, place = np.unique(key, return_inverse=True)
    total = np.bincount(place, weight)
    return keys[total > 0], total[total > 0]


def bounded(weight: Array) -> Array:
    """Weights with a total that the losses can be computed for."""
    return weight * min(1.0, _MOST_ROWS / weight.sum())


def resolutions(label: Array, weight: Array, coarse: tuple[int, ...] = _RESOLUTIONS) -> list[Array]:
    """The labels pooled with their neighbours into a few groups, then as they are."""
    mass = np.bincount(label, weight)
    present = np.cumsum(mass > 0).clip(1) - 1
    mass = mass[mass > 0]
    pooled = [quantile_groups(mass, size)[present[label]] for size in coarse if size < len(mass)]
    return [*pooled, present[label]]


def entropy(label: Array, weight: Array) -> float:
    """−Σₐ Nₐ log(Nₐ/N): the loss of giving everybody each action's overall share."""
    mass = np.bincount(label, weight)
    return float(-xlogy(mass, mass / mass.sum()).sum())


def dirichlet_loss(counts: Array, prior: Array) -> Array:
    """log Γ(n + Σαₐ) − log Γ(Σαₐ) − Σₐ [log Γ(nₐ + αₐ) − log Γ(αₐ)], along the last axis."""
    rows = gammaln(counts.sum(axis=-1) + prior.sum()) - gammaln(prior.sum())
    return rows - (gammaln(counts + prior) - gammaln(prior)).sum(axis=-1)


def saving(stratum: Array, labels: list[Array], weight: Array, last: bool = False) -> float:
    """The loss saved by knowing each row's stratum, averaged over concentrations and resolutions.

    With `last`, each row is predicted from all the others. That has no error rate, but it is what
    a cross-fitted rival can be compared with.
    """

    def logs(count: Array, prior: Array) -> Array:
        if last:
            return count * np.log((count - 1).clip(0) + prior)
        return gammaln(count + prior) - gammaln(prior)

    size, strata = np.unique(np.rint(_PARTS * tally(stratum, weight)[1]), return_counts=True)
    if strata.sum() < 2:
        return 0.0
    concentration, savings = _CONCENTRATIONS[:, None], []
    rows = logs(size / _PARTS, concentration) @ strata
    for label in labels:
        share = np.bincount(label, weight) / weight.sum()
        key, count = tally(stratum * len(share) + label, weight)
        terms = np.rint(_PARTS * count).astype(np.int64) * len(share) + key % len(share)
        terms, times = np.unique(terms, return_counts=True)
        count, prior = terms // len(share) / _PARTS, concentration * share[terms % len(share)]
        savings.append(entropy(label, weight) - rows + logs(count, prior) @ times)
    return float(logsumexp(savings) - np.log(np.size(savings)))
