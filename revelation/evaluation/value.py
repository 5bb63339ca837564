"""The third rung: one figure for a policy's value, with its draws."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri, ndtr

from revelation.arrays import Array
from revelation.estimators.intervals import Mean
from revelation.evaluation import bias
from revelation.evaluation.draws import Scores, Stream, normal, uniform, within
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.revealed import Bound, Ends
from revelation.evaluation.sharp import magnification, residual
from revelation.evaluation.sums import Reliance
from revelation.processes.revelation import End
from revelation.tables.moments import Average

#: The Normal scores at which an interval's limits are read, to draw between them.
_SCORES = np.linspace(-4, 4, 17)


@dataclass(frozen=True, eq=False)
class PosteriorValue:
    """Draws for one policy under a posterior outcome model."""

    ladder: Ladder
    scores: Scores
    seed: int
    #: How many rows are worth one independent row, and whether draws can leave the range.
    design_effect: float
    linearised: bool
    #: From `misfit`.
    evidence: Array

    def end(self, at: int) -> Array:
        """Draws of the sharp bound's low (0) or high (1) end: V = t(M + S + B).

        M: the posterior of mean(margin · D(price | x)) over the log's own customers.
        S: the sampling of those customers, Normal with the variance of that mean.
        B: the model's bias, given the doubly robust estimate less M (see `bias`).
        t: Student's tails, where the spread is itself learned from a few clusters.

        Where the policy keeps the logged price it earns what the log did, so for that share M
        takes in what the model missed of the logged reward, and only the rest can be biased.
        """
        ladder, robust = self.ladder, self.ladder.sharp.robust[at]
        if robust is None:
            return self._unmodelled(ladder.sharp.ends[at])
        end = ladder.sharp_terms.ends[at]
        model = ladder.draws(end.posterior) + self._kept * self.logging.unmodelled
        sampling = sampling_error(end.model, ladder, self.scores.customers, self.seed)
        model_bias = self._bias(end, robust.value - model.mean())
        values = self._student(end, model + sampling + model_bias)
        return within(values, *ladder.limits, self.linearised)

    @cached_property
    def logging(self) -> LoggingDraws:
        return LoggingDraws.of(self.ladder, self.seed, self.linearised)

    @property
    def _kept(self) -> float:
        return self.ladder.sharp_terms.kept.value

    def _bias(self, end: End[Average], measured: float) -> Array:
        ladder, kept, moments = self.ladder, self._kept, end.model.moments
        independent = moments.customers / self.design_effect
        model = ladder.draws(end.posterior) - kept * self.logging.model
        implied = end.noise.value * magnification(end) * (1 - kept) ** 2 / independent
        variance = max(own_residual(end, ladder).variance, implied)
        # The residual is fitted in sample, so it varies less by what the model itself varies.
        noise = max(variance - model.var(), 0.0)
        if ladder.question.reliance is Reliance.WEIGHTS:
            return measured + noise**0.5 * self.scores.residual
        noise = max(noise, bias.LEAST_NOISE * variance)
        sale = ladder.terms.baseline.sale.value if ladder.terms.baseline else 0.5
        scales = bias.scales(self.evidence, max(min(sale, 1 - sale), 0) * independent)
        pick = uniform(self.seed, Stream.BIAS_SCALE)
        return bias.bias(measured, noise, float(model.std()), scales, pick, self.scores.residual)

    def _student(self, end: End[Average], values: Array) -> Array:
        moments = end.model.moments
        # A cluster whose rows are all alike is one plain row, whose variance the model knows.
        if moments.customers / moments.units < 1.001 * self.design_effect:
            return values
        freedom = max(end.weight.effective_size - 1, 2.0)
        squares = chdtri(freedom, uniform(self.seed, Stream.CLUSTERS))
        stretched = (values - values.mean()) * np.sqrt((freedom + 1) / squares)
        return values.mean() + stretched - stretched.mean()

    def _unmodelled(self, bound: Bound) -> Array:
        score = standard(bound.average, self.ladder, self.scores.customers, self.seed)
        return np.interp(score, _SCORES, _quantiles(bound.mean))


@dataclass(frozen=True)
class LoggingDraws:
    """The logging policy's value is the mean reward: the model's account of it, and the rest."""

    model: Array | float = 0.0
    unmodelled: Array | float = 0.0
    value: Array | None = None

    @classmethod
    def of(cls, ladder: Ladder, seed: int, linearised: bool) -> LoggingDraws:
        terms, earned = ladder.terms.baseline, ladder.baseline
        if not terms or not earned:
            return cls()
        model = ladder.draws(terms.posterior)
        sampling = terms.model.variance**0.5 * normal(seed, Stream.LOGGED)
        variance = max(terms.reward.variance - terms.model.variance - model.var(), 0.0)
        missed = terms.reward.value - model.mean()
        unmodelled = missed + variance**0.5 * normal(seed, Stream.UNMODELLED)
        return cls(
            model, unmodelled, within(model + sampling + unmodelled, *earned.limits, linearised)
        )


def between(ends: Ends, ladder: Ladder, scores: Scores, seed: int) -> Array:
    """With no prior: each end from the law whose quantiles are its limits, and a point between."""
    score = standard(ends[0].average + ends[1].average, ladder, scores.customers, seed)
    low, high = (np.interp(score, _SCORES, _quantiles(end.mean)) for end in ends)
    return low + ndtr(scores.gap) * (high - low)


def own_error(average: Average, ladder: Ladder) -> tuple[Average, float]:
    """Its part that is unrelated to the logging policy's error, and the sd of the rest."""
    baseline = ladder.terms.baseline
    if not baseline or not (variance := baseline.model.variance):
        return average, 0.0
    slope = average.covariance(baseline.model) / variance
    return average - baseline.model * slope, slope * variance**0.5


def sampling_error(average: Average, ladder: Ladder, score: Array, seed: int) -> Array:
    own, shared = own_error(average, ladder)
    return own.variance**0.5 * score + shared * normal(seed, Stream.LOGGED)


def standard(average: Average, ladder: Ladder, score: Array, seed: int) -> Array:
    """`sampling_error`, in standard errors."""
    own, shared = own_error(average, ladder)
    if not (spread := np.hypot(own.variance**0.5, shared)) > 1e-9 * np.ptp(ladder.limits):
        return score
    return sampling_error(average, ladder, score, seed) / spread


def own_residual(end: End[Average], ladder: Ladder) -> Average:
    """Less that of the rows at which the policy keeps the logged price."""
    baseline, kept = ladder.terms.baseline, ladder.sharp_terms.kept.value
    return residual(end) - (baseline.reward - baseline.model) * kept if baseline else residual(end)


def _quantiles(mean: Mean) -> list[float]:
    return [
        mean.lower(ndtr(z)) if z < 0 else mean.upper(ndtr(-z)) if z else mean.point for z in _SCORES
    ]
