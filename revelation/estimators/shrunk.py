"""Doubly robust with λw/(w² + λ) for w (Su, Dimakopoulou, Krishnamurthy and Dudík 2020).

A large λ leaves w alone. By default it is the number of rows.
"""

from revelation.arrays import Array
from revelation.estimators.doubly_robust import DoublyRobust
from revelation.estimators.estimator import Nuisances
from revelation.processes.revelation import Weighted


class Shrunk(DoublyRobust):
    name = "dr_shrunk"

    def variants(self, nuisances: Nuisances, weighted: Weighted) -> list[Array]:
        weight, given = weighted.weight, self.setting.shrinkage
        strengths = [self.setting.units] if given is None else given
        return [nuisances.corrected(weight / (1 + weight**2 / strength)) for strength in strengths]
