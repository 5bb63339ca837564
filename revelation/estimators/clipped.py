"""IPS with no weight above √n, for n rows (Ionides 2008).

It trades a bias that vanishes with n for a finite variance, so it shares the interval of IPS.
"""

import numpy as np

from revelation.arrays import Array
from revelation.estimators.estimator import Estimator, Evidence, Nuisances
from revelation.estimators.intervals import Estimate
from revelation.tables.moments import Average


class Clipped(Estimator):
    name = "ips_clipped"

    def terms(self, nuisances: Nuisances) -> tuple[Array, Array] | None:
        if not (weighted := nuisances.weighted):
            return None
        clipped = np.minimum(weighted.weight, self.setting.units**0.5)
        return nuisances.weighted_reward, nuisances.batch.per_row(clipped * weighted.reward)

    def estimate(self, terms: tuple[Average, Average], evidence: Evidence) -> Estimate:
        unbiased = evidence.interval(terms[0])
        return Estimate.covering(terms[1].value, unbiased.lower, unbiased.upper)
