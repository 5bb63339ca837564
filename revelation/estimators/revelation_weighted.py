"""Mineiro's (2010) 𝒮′ estimator for prices, r(π)·1[π ∈ 𝒜] / p(π ∈ 𝒜 | x, r).

A row does not show its valuation, so the term is averaged over the posterior of that. It sees only
customers for whom the price can be revealed, which gives the reward at the next supported price.
The posterior adds the part that never is.
"""

from typing import Any

import numpy as np

from revelation.estimators.estimator import Estimator, Evidence, NotComputable, Nuisances
from revelation.estimators.intervals import Estimate, Mean
from revelation.processes.kinds.posted_price import PostedPrice
from revelation.tables.moments import Average


class RevelationWeighted(Estimator):
    name, needs_weights = "revelation_weighted", False

    def terms(self, nuisances: Nuisances) -> Any:
        if not isinstance(self.setting.revelation, PostedPrice):
            return None
        choice, support, sharp = nuisances.choice, nuisances.support, nuisances.sharp
        assert sharp
        if nuisances.policy.on_policy:
            return nuisances.weighted_reward
        if choice.follows or nuisances.logging.fixed:
            return NotComputable("the policy follows the logged price, or the features fix that.")
        if self.setting.revelation.tariff.earnings:
            return NotComputable("a sale does not reveal what it would bring at another price.")
        if self.setting.too_many_cells:
            return NotComputable("the log has too many rows times distinct prices to visit.")
        cells = nuisances.outcomes.cells(support)
        sale = cells.revealed_sale(choice.price)
        if support.recorded is not None:
            # This turns the log into one drawn from the estimated logging policy.
            sale *= cells.propensities[cells.logged, np.arange(len(sale))] / support.recorded
        modelled = np.where(choice.margin >= 0, sharp.low.model, sharp.high.model)
        return sharp.low.model, choice.margin * sale - modelled

    def estimate(
        self, terms: Average | tuple[Average, Average], evidence: Evidence
    ) -> Estimate | NotComputable:
        if isinstance(terms, Average):  # The logging policy reveals its own price for sure.
            return evidence.interval(terms)
        if evidence.prior_part is None:
            return NotComputable(
                evidence.obstacle or "customers at other prices are not comparable."
            )
        model, surplus = terms
        point = np.clip(model.value + surplus.value + evidence.prior_part, *evidence.limits)
        variance = evidence.variance + surplus.variance
        return Mean(point, variance, 1 / model.moments.units, *evidence.limits).interval(
            evidence.level
        )
