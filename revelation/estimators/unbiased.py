"""mean(φ(record)) for a declared process, where Mᵀφ = c: the estimator that `identify` gives."""

from typing import Any

import numpy as np

from revelation.estimators.estimator import Estimator, Evidence, NotComputable, Nuisances
from revelation.estimators.intervals import Estimate, Mean
from revelation.tables.moments import Average, Extent


class Unbiased(Estimator):
    name, needs_weights = "unbiased", False

    def terms(self, nuisances: Nuisances) -> Any:
        if self.setting.revelation.name != "finite":
            return None
        if nuisances.choice.estimator is None:
            return NotComputable("no estimator is unbiased without identification.")
        if nuisances.choice.functional.linear is None:
            return NotComputable("a ratio or a quantile has none. Its plug-in is the sharp bounds.")
        values = np.array([*nuisances.choice.estimator.values()], float)
        return values, Extent.of(values)

    def estimate(self, terms: tuple[Average, Extent], evidence: Evidence) -> Estimate:
        mean, extent = terms[0], terms[1] + Extent(*evidence.limits)
        return Mean.of(mean, (extent.least, extent.most)).interval(evidence.level)
