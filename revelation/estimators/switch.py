"""Doubly robust with weights above τ set to 0, which leaves those rows to the model.

By default τ is the square root of the number of rows (Wang, Agarwal and Dudík 2017).
"""

from revelation.arrays import Array
from revelation.estimators.doubly_robust import DoublyRobust
from revelation.estimators.estimator import Nuisances
from revelation.processes.revelation import Weighted


class Switch(DoublyRobust):
    name = "dr_switch"

    def variants(self, nuisances: Nuisances, weighted: Weighted) -> list[Array]:
        weight, given = weighted.weight, self.setting.switch
        limits = [self.setting.units**0.5] if given is None else given
        return [nuisances.corrected(weight * (weight <= limit)) for limit in limits]
