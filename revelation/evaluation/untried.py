"""Draws of where a bounded value lies between its sharp bounds, under the prior of `gaps`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv, ndtr

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.evaluation.draws import Scores, Stream, normal, uniform
from revelation.evaluation.fit import Fit
from revelation.evaluation.ladder import Ladder
from revelation.logs.offers import Offers
from revelation.logs.sample import Sample

#: Enough customers to show the shape of their mean demand.
_FEW = 256


@dataclass(frozen=True, eq=False)
class Untried:
    fit: Fit
    #: Of the log that was fitted.
    sample: Sample[Offers]
    seed: int

    def place(self, ladder: Ladder, scores: Scores, placed: bool) -> Array:
        """Uniform, unless the gaps are `placed`: the log says at what prices they lie."""
        if not placed:
            return ndtr(scores.gap)
        gap, scale = ladder.sharp_terms.gap, self.fit.posterior.scale
        drift, slope = gaps.DRIFT * scale("roughness"), np.ones(1)
        if gap.carried.values.any():
            slope = _positive(ladder.draws(gap.carried))
        else:
            drift = np.hypot(drift, scale("rise"))
        turn = normal(self.seed, Stream.DRIFT)
        chance = gaps.Chance(scores.gap, self._markets, slope * np.exp(drift * turn), turn)
        return gaps.places(gap.pools.values, chance, scale("roughness"))

    @cached_property
    def _markets(self) -> Array:
        """Each draw's kind of market, as far as the slopes between the logged prices show it."""
        fit, few = self.fit, self.sample.thinned(_FEW)
        design, chances = fit.posterior.design, gaps.CHANCE
        offered = gaps.offered(design, self.sample, fit.design_effect, fit.logging.fixed)
        if offered is not None:
            demand = np.average(fit.posterior.at_knots(few.features, len(few)), 1, few.weight)
            chances = gaps.chances(design.knots, demand, offered)
        return gaps.market(chances, uniform(self.seed, Stream.MARKET))


def _positive(moved: Array) -> Array:
    """Linearised draws of a slope, over their mean, bent into the gamma law of their variance."""
    ratio = moved / moved.mean()
    spread = max(float(ratio.std()), 1e-6)
    quantiles = gammaincinv(spread**-2, ndtr(gaps.SCORES)) * spread**2
    return np.interp((ratio - 1) / spread, gaps.SCORES, quantiles)
