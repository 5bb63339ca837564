"""The doubly robust estimator (Dudík, Langford and Li 2011): mean(q(x, π) + w·(r − q(x, b))).

Unbiased if either the propensities or the reward model q is right.
"""

from typing import Any

from revelation.arrays import Array
from revelation.estimators.estimator import Estimator, Evidence, NotComputable, Nuisances
from revelation.estimators.intervals import Estimate
from revelation.processes.revelation import Weighted
from revelation.tables.moments import Average


class DoublyRobust(Estimator):
    """A subclass gives `variants` that trade bias for variance. Only the doubly robust estimate
    measures that bias, so they share its interval, and the one of least estimated error is taken.
    """

    name = "dr"

    def variants(self, nuisances: Nuisances, weighted: Weighted) -> list[Array]:
        return [nuisances.doubly_robust]

    def terms(self, nuisances: Nuisances) -> Any:
        if not (weighted := nuisances.weighted):
            return None
        if weighted.predicted is None:
            return NotComputable("they need its probability of every action.")
        return nuisances.doubly_robust, *self.variants(nuisances, weighted)

    def estimate(self, terms: tuple[Average, ...], evidence: Evidence) -> Estimate:
        unbiased, *variants = terms
        best = min(variants, key=lambda one: (one.value - unbiased.value) ** 2 + one.variance)
        interval = evidence.interval(unbiased)
        return Estimate.covering(best.value, interval.lower, interval.upper)
