"""The direct method: mean(q(x, π)). It has whatever bias the reward model q has."""

from revelation.arrays import Array
from revelation.estimators.doubly_robust import DoublyRobust
from revelation.estimators.estimator import Nuisances
from revelation.processes.revelation import Weighted


class Direct(DoublyRobust):
    name = "direct"

    def variants(self, nuisances: Nuisances, weighted: Weighted) -> list[Array]:
        assert weighted.predicted is not None
        return [weighted.predicted]
