"""For some of a price log's customers: the whole log's fit, corrected by their own rows.

A fit shrinks each group towards the rest, so its bias in one group is far greater than over the
whole log, where such biases cancel. Let P be the posterior's draws and Q those that the group's
rows give without a prior, σ² = var Q − var P, and d the distance between their medians. Then

    median = median P + k·d,    variance = var P + k·σ²,    k = τ² / (τ² + σ²),

which is the Normal posterior for a bias with variance τ² = (3·se)² + max(d² − σ², 0). Here se is
the standard error of the group's own mean reward: a difference of up to three can hide from a fit.
Where the features do not say who is in the group, the fit knows nothing of it, and k = 1.
"""

from __future__ import annotations

from dataclasses import asdict, replace

import numpy as np
from scipy.special import ndtri

from revelation.arrays import Array
from revelation.demand import npmle
from revelation.demand.outcomes import DemandFit
from revelation.estimators.intervals import Estimate
from revelation.evaluation.draws import DRAWS, Scores
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.lift import CLEARLY
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.methods.method import Method
from revelation.evaluation.methods.records import Value
from revelation.evaluation.value import between, own_error
from revelation.processes.kinds.valuations import PriceLog
from revelation.propensities.prices import price_logging


class Group(Demand):
    def __init__(self, whole: Demand, log: PriceLog, seen: bool) -> None:
        """`seen`: whether the features say who is in the group.

        If not, its customers may have been offered other prices than the features suggest.
        """
        fit, untried = whole.fit, whole.untried
        vars(self).update(vars(whole))
        self.log, self.untried, self.seen = log, untried, seen and getattr(whole, "seen", True)
        relearned = not (seen or fit.logging.stated)
        self.fit = replace(fit, logging=log.once(price_logging)) if relearned else fit

    def outcomes(self, policies: int) -> DemandFit:
        outcomes = super().outcomes(policies)
        return replace(outcomes, curve=outcomes.curve and self.log.once(npmle.of_log))

    def draws(self, ladder: Ladder, scores: Scores) -> tuple[Array, Array | None]:
        place = scores.gap
        if ladder.sharp.unsupported:
            shares = self.untried.place(ladder, scores, ladder.sharp.placed)
            place = ndtri(np.clip(shares, 0.5 / DRAWS, 1 - 0.5 / DRAWS))
        own, own_lift = Method.draws(self, _unmodelled(ladder), scores._replace(gap=place))
        if ladder.question.policy.on_policy:
            return own, own_lift
        model, model_lift = super().draws(ladder, scores)
        trust = self._trust(own, model, ladder)
        value = np.clip(_shrunk(own, model, trust), *ladder.limits)
        if own_lift is None or model_lift is None:
            return value, None
        lift, moved = _shrunk(own_lift, model_lift, trust), np.median(value) - np.median(own)
        return value, lift - np.median(lift) + np.median(own_lift) + moved

    def end(self, ladder: Ladder, at: int, scores: Scores) -> Array:
        plain = _unmodelled(ladder)
        own = between((plain.sharp.ends[at],) * 2, plain, scores, self.seed)
        model = super().end(ladder, at, scores)
        return np.clip(_shrunk(own, model, self._trust(own, model, ladder)), *ladder.limits)

    def value(self, ladder: Ladder, scores: Scores) -> Value:
        draws, lift = self.draws(ladder, scores)
        value = Value.of(draws, lift, self.level).at(float(np.median(draws)))
        if value.lift and lift is not None:
            centred = Estimate.covering(np.median(lift), value.lift.lower, value.lift.upper)
            value = replace(value, lift=replace(value.lift, **asdict(centred)))
        return value.inside(ladder.revealed_bounds(self.level))

    def loadings(self, ladder: Ladder, ends: tuple[int, int] = (0, 1)) -> Scores:
        low, high = (ladder.sharp.ends[at].average for at in ends)
        customers = own_error(low + high, _unmodelled(ladder))[0].error
        return super().loadings(ladder, ends)._replace(customers=customers)

    def _trust(self, own: Array, model: Array, ladder: Ladder) -> float:
        centre, noise = float(np.median(model)), own.var() - model.var()
        if noise <= 0 or not self.seen:
            return 1.0
        hidden = CLEARLY**2 * self._squared_error(centre, ladder)
        bias = hidden + max((np.median(own) - centre) ** 2 - noise, 0.0)
        return float(bias / (bias + noise))

    def _squared_error(self, value: float, ladder: Ladder) -> float:
        """se², which is greatest where every reward is at an end of the range.

        A few large rewards make that far too great. The logged rewards then give it, but never as
        less than if all sales earned alike, since a small group may have had hardly any.
        """
        (least, most), logged = ladder.limits, ladder.terms.baseline
        customers = self.log.sample.customers / self.fit.design_effect
        greatest = (value - least) * (most - value) / customers
        if not logged:
            return greatest
        sale = (logged.sale.value * customers + 1) / (customers + 2)
        alike = value**2 * (1 - sale) / sale / customers
        return min(greatest, max(logged.reward.variance, alike))


def _shrunk(own: Array, model: Array, trust: float) -> Array:
    """The shape of `own`, with the median and the variance of the module's formula."""
    centre = np.median(model) + trust * (np.median(own) - np.median(model))
    variance = model.var() + trust * max(own.var() - model.var(), 0.0)
    return centre + (own - np.median(own)) * np.sqrt(variance / (own.var() + 1e-300))


def _unmodelled(ladder: Ladder) -> Ladder:
    """With no model, a value shares its error with the logged reward itself.

    The prior places it between the ends that demand alone gives, so those have no `slack`.
    """
    logged, sharp = ladder.terms.baseline, ladder.sharp_terms
    low, high = (end._replace(slack=end.slack * 0.0) for end in sharp.ends)
    terms = ladder.terms._replace(
        baseline=logged and logged._replace(model=logged.reward),
        sharp=sharp._replace(low=low, high=high),
    )
    return replace(ladder, terms=terms)
