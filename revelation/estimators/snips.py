"""Self-normalised IPS (Hájek 1971): Σ w·r / Σ w. Slightly biased, and never outside the rewards."""

from revelation.estimators.estimator import Evidence
from revelation.estimators.intervals import Estimate
from revelation.estimators.ips import Ips
from revelation.tables.moments import Average


class Snips(Ips):
    name = "snips"

    def estimate(self, terms: Average, evidence: Evidence) -> Estimate:
        assert evidence.weight
        return evidence.interval(terms / evidence.weight, 1 / evidence.weight.effective_size)
