"""A confidence sequence by betting: an interval that holds at every number of rows at once.

With rewards in [0, 1] and importance weights w, each X = c + w·(r − c) has the policy's value as
its mean. If that mean is at most m and X ≥ f, the wealth Π(1 + λ·(X − m)/(m − f)) is a
supermartingale for each stake λ in [0, 1), and so is a mixture over stakes and over c. By Ville's
inequality it reaches 1/α with probability at most α, however often one looks. The approach is
that of Karampatziakis, Mineiro and Ramdas 2021, and of Waudby-Smith and Ramdas 2024.

With c = 0 the floor f is 0 whatever the weights, and the mean is at most the value even where the
policy leaves the logged support. Any other c needs full support, and a known greatest weight.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from revelation.arrays import Array
from revelation.estimators.estimator import Estimator, Evidence, Nuisances
from revelation.estimators.intervals import Estimate
from revelation.tables.moments import Average

_STAKES = np.append(0.9, 0.6 * 0.45 ** np.arange(15))
_PRIOR = 1 / (2.0 + np.arange(len(_STAKES)))
_PRIOR /= _PRIOR.sum()
_TINY = 1e-10
#: Values are moved to floats with 5 bits after the point, which differ by at most 1/32.
_SHIFT, _STRETCH = 47, 1 + 1 / 32


@dataclass(frozen=True)
class Bets:
    """The distribution of w·(r − c) for each c, on a grid. The order of rows does not matter."""

    outcomes: dict[float, tuple[Array, Array]]

    @classmethod
    def of(cls, weight: Array, earned: Array, count: Array, known: bool = False) -> Bets:
        """`earned` is w·r, and `known` says whether the greatest weight will be."""
        centres = (0.0, 0.5, 1.0) if known else (0.0, 1.0)
        # Rows of weight 0, usually most of them, are all one outcome.
        at = np.flatnonzero(weight > 0)
        rest = count.sum() - count[at].sum()
        weight, earned = np.append(weight[at], 0.0), np.append(earned[at], 0.0)
        count = np.append(count[at], max(rest, 0.0))
        return cls({c: _gridded(earned - c * weight, count) for c in centres})

    def __add__(self, other: Bets) -> Bets:
        both = {c: zip(self.outcomes[c], other.outcomes[c], strict=True) for c in self.outcomes}
        merged = {c: _merged(*map(np.concatenate, pair)) for c, pair in both.items()}
        return Bets(merged)

    def interval(self, level: float, heaviest: float | None = None) -> tuple[float, float]:
        """Limits for the value, within [0, 1]. Give `heaviest` only under full support."""
        heaviest = heaviest if 0.5 in self.outcomes else None
        mirrored = {1 - c: (-values, mass) for c, (values, mass) in self.outcomes.items()}
        tail = (1 - level) / 2
        return self._lower(tail, heaviest), 1 - Bets(mirrored)._lower(tail, heaviest)

    def _lower(self, tail: float, heaviest: float | None) -> float:
        """The greatest mean that the wealth has ruled out. Wealth falls as the mean rises."""
        centres = [0.0] if heaviest is None else list(self.outcomes)

        def surplus(mean: float) -> float:
            wealth = []
            for centre in centres:
                values, mass = self.outcomes[centre]
                floor = centre * (1 - _STRETCH * max(heaviest or 1.0, 1.0))
                gains = np.outer(_STAKES, (centre + values - mean) / (mean - floor))
                wealth.append(np.log1p(gains) @ mass + np.log(_PRIOR / len(centres)))
            return float(np.logaddexp.reduce(wealth, axis=None) + np.log(tail))

        if surplus(_TINY) <= 0:
            return 0.0
        if surplus(1.0) >= 0:
            return 1.0
        return float(np.exp(brentq(lambda x: surplus(np.exp(x)), np.log(_TINY), 0.0, xtol=1e-9)))


class Betting(Estimator):
    """SNIPS, with the latest interval of the confidence sequence."""

    name = "betting"

    def terms(self, nuisances: Nuisances) -> tuple[Array, Bets] | None:
        if not self.setting.tally or not nuisances.weighted or nuisances.batch.propensity is None:
            return None
        return nuisances.weighted_reward, self.bets(nuisances)

    def bets(self, nuisances: Nuisances) -> Bets:
        """A cluster bets its mean, in step with its size."""
        batch, tally, weighted = nuisances.batch, self.setting.tally, nuisances.weighted
        assert tally
        assert weighted
        weight, count = batch.per_row(weighted.weight), batch.count
        earned = batch.per_row(weighted.weight * self.setting.revelation.to_unit(weighted.reward))
        if batch.cluster is not None:
            size = np.bincount(batch.cluster, count)
            weight, earned = (
                np.bincount(batch.cluster, count * term) / np.maximum(size, 1)
                for term in (weight, earned)
            )
            count = size / tally.largest_cluster
        known = nuisances.logging.source == "known" and not nuisances.policy.on_policy
        return Bets.of(weight, earned, count, known and weighted.predicted is not None)

    def estimate(self, terms: tuple[Average, Bets], evidence: Evidence) -> Estimate:
        assert evidence.weight
        assert evidence.sharp
        limits = terms[1].interval(evidence.level, evidence.sharp.low.possible_weights.most)
        point = terms[0].value / evidence.weight.value
        return Estimate.covering(point, *map(self.setting.revelation.from_unit, limits))


def _gridded(values: Array, count: Array) -> tuple[Array, Array]:
    """Split each value between its neighbours on the grid, keeping the mean.

    The logarithm is concave, so this can only lower the wealth, and the guarantee stands.
    """
    cell = (values.view(np.uint64) >> np.uint64(_SHIFT)).view(np.int64)
    mass, total = np.bincount(cell, count), np.bincount(cell, values * count)
    cell = np.flatnonzero(mass)
    near, far = (
        (edge.astype(np.uint64) << np.uint64(_SHIFT)).view(float) for edge in (cell, cell + 1)
    )
    beyond = np.clip((total[cell] - near * mass[cell]) / (far - near), 0, mass[cell])
    return _merged(np.append(near, far), np.append(mass[cell] - beyond, beyond))


def _merged(values: Array, mass: Array) -> tuple[Array, Array]:
    distinct, place = np.unique(values[mass > 0], return_inverse=True)
    return distinct, np.bincount(place, mass[mass > 0])
