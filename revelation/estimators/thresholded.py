"""mean(r·π(b|x) / max(p̂, τ)) (Strehl, Langford, Li and Kakade 2010), for rewards from 0 to 1.

It errs low by design, so its interval is that of the sharp bounds.
"""

import numpy as np

from revelation.arrays import Array
from revelation.estimators.estimator import Estimator, Evidence, Nuisances
from revelation.estimators.intervals import Estimate
from revelation.tables.moments import Average


class Thresholded(Estimator):
    name, needs_weights = "thresholded", False

    def terms(self, nuisances: Nuisances) -> Array | None:
        if self.setting.threshold is None:
            return None
        batch, propensity = nuisances.batch, nuisances.support.propensity
        weight = nuisances.choice.probability(batch) / np.maximum(
            propensity, self.setting.threshold
        )
        least = self.setting.revelation.reward_range[0]
        return least + weight * (batch.reward - least)

    def estimate(self, terms: Average, evidence: Evidence) -> Estimate:
        return Estimate.covering(terms.value, evidence.bounds.lower, evidence.bounds.upper)
