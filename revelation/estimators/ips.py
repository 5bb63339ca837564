"""Inverse propensity scoring (Horvitz and Thompson 1952): mean(w·r), with w = π(b|x)/p(b|x).

Unbiased where every action of the policy had a positive propensity.
"""

from revelation.arrays import Array
from revelation.estimators.estimator import Estimator, Evidence, Nuisances
from revelation.estimators.intervals import Estimate
from revelation.tables.moments import Average


class Ips(Estimator):
    name = "ips"

    def terms(self, nuisances: Nuisances) -> Array | None:
        return nuisances.weighted_reward if nuisances.weighted else None

    def estimate(self, terms: Average, evidence: Evidence) -> Estimate:
        return evidence.interval(terms)
