"""From one policy's sums over a price log to the rungs of its ladder."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtri

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.estimators.intervals import Mean
from revelation.estimators.moments import Moments
from revelation.evaluation import draws
from revelation.evaluation.fit import Fit
from revelation.evaluation.sums import ENDS, Extent


@dataclass(frozen=True, eq=False)
class Summed:
    """What the logging policy and any other have in common."""

    sums: dict[str, Any]
    fit: Fit
    seed: int

    @property
    def moments(self) -> Moments:
        return self.sums["moments"]

    @property
    def customers(self) -> float:
        return float(self.moments.totals[0])

    @cached_property
    def range(self) -> tuple[float, float]:
        """The least and the greatest value, allowing for sampling error in the mean margin."""
        moments, extent = self.moments, self.sums["extent"] + Extent(0.0, 0.0)
        least, most = (3 * moments.variance(**{end: 1.0}) ** 0.5 for end in ("least", "most"))
        return max(moments["least"] - least, extent.least), min(moments["most"] + most, extent.most)

    def within(self, values: Array) -> Array:
        return draws.within(values, *self.range, self.fit.posterior.linearised)


class Logging(Summed):
    """The logging policy, whose value is the log's mean reward."""

    @property
    def mean(self) -> Mean:
        return self.moments.mean("reward", *self.range)

    @property
    def model(self) -> Array:
        return self.sums["draws"] / self.customers

    @cached_property
    def customer_noise(self) -> Array:
        """The customers are a sample too. These are standard Normal scores for that."""
        return draws.normal(np.random.default_rng([self.seed, 0, 0, 1]))

    @cached_property
    def unmodelled(self) -> Array:
        """What the mean reward holds beyond the model's account of it."""
        variance = self.mean.variance - self.moments.variance(logged=1.0) - self.model.var()
        noise = draws.normal(np.random.default_rng([self.seed, 0, 0, 2]))
        return self.mean.estimate - self.model.mean() + max(variance, 0.0) ** 0.5 * noise

    @cached_property
    def draws(self) -> Array:
        sampled = self.moments.variance(logged=1.0) ** 0.5 * self.customer_noise
        return self.within(self.model + sampled + self.unmodelled)


@dataclass(frozen=True, eq=False)
class Ladder(Summed):
    """One policy. Its "low" and "high" ends are the rewards at the nearest supported prices."""

    logging: Logging | None
    #: Whether the model's bias gets its usual prior. If not, the value is doubly robust.
    trusted: bool
    #: Whether only what each row revealed can be relied on.
    revealed_only: bool
    #: Whether the weights come from recorded propensities, and are of indicator form.
    recorded: bool
    #: Whether the whole logging policy was stated, so that the support needs no test.
    listed: bool

    def share(self, name: str) -> float:
        """The mean of a term whose variance is not needed."""
        return float(self.sums["means"][name] / self.customers)

    @property
    def is_logging(self) -> bool:
        """Whether the policy keeps every logged price."""
        return self.share("kept") > 1 - 1e-12

    @property
    def unsupported(self) -> float:
        """The share of customers for whom the log cannot give the policy's reward."""
        # Single offers reveal every row's reward only by luck, unless the policy is the log's own.
        if self.revealed_only or self.is_logging or (self._plain and not self.logging):
            return self.share("unrevealed")
        return max(self.share("unsupported"), -self.weight_excess, 0.0)

    @cached_property
    def weight_excess(self) -> float:
        """How far the recorded weights' mean is from 1, where that is beyond chance; else 0.

        They average to the share of customers who could have got the price, so a shortfall shows
        that some could not, though the features do not say who.
        """
        found = 0.0
        for end in ENDS if self.recorded else ():
            expected, seen = self.share(f"{end}_supported"), self.moments[f"{end}_weight"]
            if seen > 0:
                z = (seen - expected) / (self._leverage(end) * self.share("size") * expected) ** 0.5
                found = min(found, seen / expected - 1) if z < -4.5 and not self.listed else found
                found = found or (seen / expected - 1 if z > 6 else 0.0)
        return found

    def revealed(self, end: str) -> Mean:
        return self.moments.mean(f"revealed_{end}", *self.range)

    def sharp(self, end: str) -> Mean:
        """The doubly robust estimate of one end, unless the rows themselves reveal more."""
        return self.revealed(end) if self._plain or self._outdone(end) else self._robust(end)

    def _outdone(self, end: str) -> bool:
        """Whether the revealed end is clearly the tighter, as where support is underrated."""
        if not self.unsupported:
            return False
        revealed, robust = self.revealed(end), self._robust(end)
        gain = (revealed.estimate - robust.estimate) * (1 if end == "low" else -1)
        noise = (revealed.variance + robust.variance) ** 0.5
        return gain > 3 * noise + 1e-9 * np.ptp(self.range)

    def _robust(self, end: str) -> Mean:
        moments = self.moments
        if self.weight_excess < 0:
            found = replace(moments.mean(f"{end}_blind", *self.range), leverage=self._leverage(end))
        else:
            terms = {f"{end}_model": 1.0, f"{end}_residual": self._scale(end)}
            estimate = sum(moments[name] * times for name, times in terms.items())
            # One step from a model's fit does not shed that model's own doubt.
            extra = 0.0 if self.logging else self._model(end).var()
            found = Mean(
                estimate, moments.variance(**terms) + extra, self._leverage(end), *self.range
            )
        return replace(
            found, estimate=float(np.clip(found.estimate, moments["least"], moments["most"]))
        )

    @cached_property
    def draws(self) -> Array:
        """The value: the two ends, and the prior's place between them."""
        low = self.end_draws("low")
        if not self.unsupported:
            return low
        blind = self.revealed_only or self.weight_excess < 0
        quantiles = draws.uniform(self._rng(0))
        place = quantiles if blind else gaps.shares(self.sums["gap"], quantiles)
        return low + place * (self.end_draws("high") - low)

    def end_draws(self, end: str) -> Array:
        """The model's draws, plus the sampling of customers, plus the model's possible bias.

        Where the policy keeps the logged price it earns what the log did, so that share of the
        logging policy's unmodelled reward is added, and only the rest is left to the model.
        """
        moments, logging, own = self.moments, self.logging, draws.normal(self._rng(1))
        unmodelled = self.revealed_only or self.weight_excess < 0 or self._outdone(end)
        if unmodelled or (self._plain and not logging):
            found = self.sharp(end)
            spread = max(found.variance, (found.leverage * np.ptp(self.range)) ** 2) ** 0.5
            return draws.within(found.point + spread * own, *self.range, linearised=True)
        model, residual = self._model(end), {f"{end}_residual": self._scale(end)}
        spread, rest = moments.variance(**{f"{end}_model": 1.0}) ** 0.5, model
        measured = moments[f"{end}_model"] + moments[f"{end}_residual"] * self._scale(end)
        implied = self.share(f"{end}_noise") * self._scale(end) * self.fit.repeats / self.customers
        if logging:
            kept, logged = self.share("kept"), moments.variance(logged=1.0) ** 0.5
            both = moments.variance(**{f"{end}_model": 1.0, "logged": 1.0})
            together = np.clip(
                (both - spread**2 - logged**2) / (2 * spread * logged + 1e-300), -1, 1
            )
            own = together * logging.customer_noise + (1 - together**2) ** 0.5 * own
            rest, model = model - kept * logging.model, model + kept * logging.unmodelled
            residual["logged_residual"], implied = -kept, implied * (1 - kept) ** 2
        # The residual is fitted in sample, so it varies less by what the model itself varies.
        variance = max(moments.variance(**residual), implied)
        noise, measured = max(variance - rest.var(), variance / 4), measured - model.mean()
        pick, draw = draws.uniform(self._rng(2)), draws.normal(self._rng(3))
        if self.trusted:
            customers, repeats = self.customers, self.fit.repeats
            sales = logging.sums["sales"] if logging else customers / 2
            events = min(sales, customers - sales) / repeats
            scales = draws.bias_scales(customers / repeats, max(events, 0.0))
            bias = draws.bias(measured, noise, float(rest.std()), scales, pick, draw)
        else:
            bias = measured + noise**0.5 * draw
        return self.within(self._few_clusters(end, model + spread * own + bias))

    def _few_clusters(self, end: str, values: Array) -> Array:
        """Student's tails, where the spread itself is learned from a few clusters."""
        moments = self.moments
        # A cluster whose rows are all alike is one plain row, whose variance the model knows.
        if self.customers / moments.units < 1.001 * self.fit.repeats:
            return values
        clusters = moments.effective_size(f"{end}_weight") if self.logging else moments.units
        freedom = max(clusters - 1, 2.0)
        squares = chdtri(freedom, draws.uniform(self._rng(4)))
        stretched = (values - values.mean()) * np.sqrt((freedom + 1) / squares)
        return values.mean() + stretched - stretched.mean()

    @property
    def _plain(self) -> bool:
        """Whether the revealed rewards are all that there is to use."""
        return self.revealed_only or not self.share("unrevealed")

    def _model(self, end: str) -> Array:
        return self.sums["draws"][ENDS.index(end)] / self.customers

    def _scale(self, end: str) -> float:
        """For intervals, the inverse of the share of an outcome's variance that rows reveal."""
        if self.logging:
            return 1.0
        return 1 / max(
            1 - self.share(f"{end}_hidden") / (self.share(f"{end}_noise") + 1e-300), 0.02
        )

    def _leverage(self, end: str) -> float:
        moments, size = self.moments, self.share("size") + 1e-300
        if not self.logging:
            return self._scale(end) / moments.units
        weight = f"{end}_weight"
        if not moments[weight]:
            return max(self.share(f"{end}_supported") / size, 1 / moments.units)
        return max(moments[weight] / size / moments.effective_size(weight), 1 / moments.units)

    def _rng(self, stream: int) -> np.random.Generator:
        """Equal policies get equal draws, whatever their names, order or units."""
        return np.random.default_rng(
            [self.seed, round((self.share("place") + 10) * 9_973.1), stream]
        )
