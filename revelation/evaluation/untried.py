"""Draws of where a bounded value lies between its sharp bounds, under the prior of `gaps`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.evaluation.draws import Scores, Stream, normal, uniform
from revelation.evaluation.fit import Fit
from revelation.evaluation.ladder import Ladder
from revelation.logs.offers import Offers
from revelation.logs.sample import Sample

#: Keeps the exponential of a slope's draw finite.
_STEEPEST = 20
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
            # These draws are linear in the logarithm of the slope. Its likelihood is not.
            moved = ladder.draws(gap.carried)
            ratio = np.clip(moved / moved.mean(), 0, _STEEPEST)
            slope = np.where(ratio > 1, np.exp(ratio - 1), ratio)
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
