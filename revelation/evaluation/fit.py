"""Everything that is learned from a price log before any policy is named."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from revelation.arrays import Array
from revelation.demand import npmle
from revelation.demand.design import Design
from revelation.demand.families import AVERAGED, FAMILIES, Family, named
from revelation.demand.inference import Data, infer
from revelation.demand.posterior import Posterior
from revelation.demand.priors import SCALES
from revelation.errors import InputError
from revelation.estimators.moments import Moments
from revelation.estimators.support import Support
from revelation.evaluation import checks
from revelation.logs.pricing import Offers, PricingLog

_FITS: WeakKeyDictionary[PricingLog, dict[Any, Fit]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The posterior over demand, the support, and what the checks found."""

    posterior: Posterior
    support: Support
    #: How many rows are worth one independent customer: above 1 only with clusters.
    repeats: float
    #: Demand rises with the price somewhere, beyond chance.
    contradicted: bool
    #: The recorded propensities depend on something that is not among the features.
    confounded: bool
    #: Tells the fitted log from others.
    fingerprint: str

    @property
    def diagnostics(self) -> dict[str, Any]:
        return {"families": [component.checks for component in self.posterior.components]}

    def __repr__(self) -> str:
        parts = (f"{c['family']} {c['weight']:.0%}" for c in self.diagnostics["families"])
        return f"<Demand fit: {', '.join(parts)}>"


def fit(
    log: PricingLog,
    *,
    family: str | Family | Sequence[str | Family] | None = None,
    prior_scales: Mapping[str, float] | None = None,
    inference: str = "auto",
) -> Fit:
    """Fit demand to a price log. The fit is kept with the log, so new policies need no new one.

    Args:
        log: From `read_log`.
        family: A family's name, a NumPyro model of your own, or several to average.
        prior_scales: Prior scales by kind of term, such as `{"linear": 0.3}`.
        inference: "laplace", "nuts", or "auto" for Laplace wherever a check finds it adequate.
    """
    if not isinstance(log, PricingLog):
        raise InputError(f"Demand needs a price log from read_log, not a {type(log).__name__}.")
    if inference not in ("auto", "laplace", "nuts"):
        raise InputError(f"inference must be auto, laplace or nuts, not {inference!r}.")
    families, scales = named(family), _scales(prior_scales or {})
    fits, key = _FITS.setdefault(log, {}), (families, tuple(scales.items()), inference)
    if key not in fits:
        outcomes, prices = _repeats(log)
        data = Data(Design.learn(log.sample, log.sample.weight / outcomes), log.sample, outcomes)
        posterior = infer(data, log.parts, families or _suited(log, data), scales, inference)
        if not set(families) <= set(FAMILIES.values()):
            checks.refuse_rising(posterior, log.sample)
        # The support does not depend on the model, so any earlier fit's will do.
        support = next(iter(fits.values())).support if fits else Support.learn(log, prices)
        found = checks.run(log, posterior, support, outcomes)
        fits[key] = Fit(posterior, support, outcomes, *found, _fingerprint(log))
    return fits[key]


def fitted(log: PricingLog, ready: Fit | None, **options: Any) -> Fit:
    """The fit that the caller brought, once it is seen to be this log's, or else a new one."""
    given = {name: value for name, value in options.items() if value is not None}
    if ready is None:
        return fit(log, **given)
    if given:
        raise InputError(f"A ready fit cannot be combined with {min(given)}.")
    if getattr(ready, "fingerprint", None) != _fingerprint(log):
        raise InputError("This fit was made from another log, or with other columns or roles.")
    return ready


def _fingerprint(log: PricingLog) -> str:
    """The log's totals, and the roles that they miss. Saved fits hold this, so keep it as it is."""
    roles = [role for role in ("lower", "cluster", "logging") if getattr(log.columns, role)]
    return " ".join([log.sample.fingerprint, *roles])


def _scales(given: Mapping[str, float]) -> dict[str, float]:
    for kind, scale in given.items():
        if kind not in SCALES:
            raise InputError(f"There is no prior scale {kind!r}. Choose from {', '.join(SCALES)}.")
        if not isinstance(scale, Real) or not 1e-6 <= float(scale) <= 100:
            raise InputError(f"The prior scale {kind!r} must be from 1e-6 to 100, not {scale!r}.")
    return dict(sorted(given.items()))


def _suited(log: PricingLog, data: Data) -> list[Family]:
    """Without features the families differ only in how rough their curves are, and with very
    few sales or refusals there is nothing to choose them by."""
    weight = log.sample.weight / data.repeats
    rarer = min(weight @ np.isfinite(log.sample.lower), weight @ np.isfinite(log.sample.upper))
    names = AVERAGED if data.design.encoding.columns else ("cliffs", "plain")
    return [FAMILIES[name] for name in (names if rarer >= 15 else ["cliffs"])]


def _repeats(log: PricingLog) -> tuple[float, float]:
    """The design effects of the clusters, on the outcomes and on the prices."""
    if log.columns.cluster is None:
        return 1.0, 1.0
    sample = log.sample
    curve, ends = (
        npmle.turnbull(sample.lower, sample.upper, sample.weight),
        np.unique(sample.ends[0]),
    )

    def outcome(offers: Offers) -> Array:
        """The rank score of a censored value: for an offer, the outcome less its mean."""
        return 1 - curve.most(offers.lower) - curve.least(offers.upper)

    def price(offers: Offers) -> Array:
        return np.searchsorted(ends, offers.price).astype(float)

    return _design_effect(log, outcome), _design_effect(log, price)


def _design_effect(log: PricingLog, score: Callable[[Offers], Array]) -> float:
    def moments(offers: Offers) -> list[Moments]:
        of = partial(Moments.of, {"score": score(offers)}, offers.count)
        return [of(offers.cluster), of(None)]

    clustered, separate = log.parts.sum(moments)
    largest = separate.units / clustered.units
    if separate.variance(score=1.0) * separate.units < 1e-12 or clustered.units < 5:
        return largest
    return float(np.clip(clustered.variance(score=1.0) / separate.variance(score=1.0), 1, largest))
