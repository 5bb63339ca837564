"""Everything that is learned from a price log before any policy is named."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal
from zlib import crc32

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.demand import npmle
from revelation.demand.design import Design
from revelation.demand.families import AVERAGED, FAMILIES, FEATURELESS, Family, named
from revelation.demand.inference import Data, infer
from revelation.demand.posterior import Posterior
from revelation.demand.priors import checked_scales
from revelation.errors import InputError
from revelation.evaluation import checks
from revelation.evaluation.options import Options
from revelation.keywords import known_keywords
from revelation.logs.log import Log, design_effect, price_log
from revelation.logs.offers import Offers
from revelation.processes.kinds.valuations import PriceLog
from revelation.propensities.prices import PriceLogging, price_logging

if TYPE_CHECKING:
    import xarray as xr

Families = str | Family | Sequence[str | Family]
Inference = Literal["auto", "laplace", "nuts"]
#: With fewer sales or refusals than this, there is nothing to choose among families by.
_FEW_EVENTS = 15

#: A longer log is fitted as if it had this many, or rounding would swamp the prior.
_MOST_CUSTOMERS = 1e9


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The posterior over demand, the logging policy, and what the checks found."""

    posterior: Posterior
    #: None in a fit from a file of format version 1, until `fitted` gives it its log again.
    logging: PriceLogging
    #: How many rows are worth one independent customer: above 1 only with clusters.
    design_effect: float
    #: Demand rises with the price somewhere, beyond chance.
    contradicted: bool
    #: The recorded propensities depend on something that is not among the features.
    confounded: bool
    #: Tells the fitted log from others.
    fingerprint: str

    @property
    def diagnostics(self) -> dict[str, Any]:
        return {"families": [component.checks for component in self.posterior.components]}

    @property
    def weights(self) -> str:
        return ", ".join(f"{c['family']} {c['weight']:.0%}" for c in self.diagnostics["families"])

    def to_arviz(
        self,
        log: Log[Any, Any],
        family: str | Family | None = None,
        *,
        draws: int = 250,
        seed: int = 0,
    ) -> xr.DataTree:
        """One family's parameters, pointwise log likelihood, predictive draws and log prior.

        They are computed on each call, and never saved.

        Args:
            log: The log that was fitted.
            family: One of this fit's families. Default: the one with the most weight.
            draws: For each of four chains.
            seed: The same seed gives the same draws.
        """
        from revelation.demand.workflow import datatree

        logging = fitted(log := price_log(log), Options(seed=seed, fit=self)).logging
        design = self.posterior.design.with_ends(log.sample.rows, logging)
        heaviest = sorted(self.posterior.components, key=lambda component: -component.share)
        for component in heaviest:
            if family in (None, component.checks["family"], component.density.model):
                return datatree(design, component, log, draws, seed)
        raise InputError(
            f"This fit has no family {family!r}, only {self.weights}. "
            f"Fit it alone: fit(log, family={family!r})."
        )

    def __repr__(self) -> str:
        return f"<Demand fit: {self.weights}>"


@known_keywords
def fit(
    log: Log[Any, Any],
    *,
    family: Families | None = None,
    prior_scales: Mapping[str, float] | None = None,
    inference: Inference | None = "auto",
) -> Fit:
    """Fit demand to a price log. The fit is kept with the log, so new policies need no new one.

    Args:
        log: From `read_log`, or from a pricing process.
        family: A family's name, a NumPyro model of your own, or several to average.
        prior_scales: Prior scales by kind of term, such as `{"linear": 0.3}`.
        inference: "laplace", "nuts", or "auto" for Laplace wherever a check finds it adequate.
    """
    if inference not in (None, "auto", "laplace", "nuts"):
        raise InputError(f"inference must be auto, laplace or nuts, not {inference!r}.")
    return price_log(log).once(
        _fit, named(family), checked_scales(prior_scales), inference or "auto"
    )


def fitted(log: PriceLog, options: Options) -> Fit:
    """The fit that the caller brought, once it is seen to be this log's, or else a new one."""
    if options.fit is None:
        inference: Any = options.inference
        return fit(
            log, family=options.family, prior_scales=options.prior_scales, inference=inference
        )
    for option in {"family", "prior_scales", "inference"} & set(options.given):
        raise InputError(f"A ready fit cannot be combined with {option}. Leave out one of them.")
    if getattr(options.fit, "fingerprint", None) != log.once(_fingerprint):
        raise InputError(
            "This fit was made from another log, or with other columns or roles. "
            "Read the log as it was read then, or leave out fit."
        )
    if options.fit.logging is None:
        return replace(options.fit, logging=log.once(price_logging))
    return options.fit


def _fit(
    log: PriceLog,
    families: tuple[Family, ...],
    scales: tuple[tuple[str, float], ...],
    inference: str,
) -> Fit:
    sample, logging = log.sample, log.once(price_logging)
    effect = max(log.once(_design_effect), sample.customers / _MOST_CUSTOMERS)
    data = Data(Design.for_log(sample, logging, effect), sample, effect)
    posterior = infer(data, log.parts, families or _suited(data), dict(scales), inference)
    if not set(families) <= set(FAMILIES.values()):
        checks.refuse_rising(posterior, sample)
    contradicted, confounded = checks.run(sample, posterior, logging, effect)
    return Fit(posterior, logging, effect, contradicted, confounded, log.once(_fingerprint))


def _fingerprint(log: PriceLog) -> str:
    """Totals, which no library's version can change, and the roles that they miss.

    Saved fits hold this, so it must stay as it is.
    """
    roles = [role for role in ("lower", "cluster", "logging") if getattr(log.roles, role)]
    claims = ("randomised", "randomised_within", "reference")
    roles += [f"{role}={said}" for role in claims if (said := getattr(log.roles, role))]
    totals = f"{log.sample.customers:.0f} {log.parts.sum(_checksum):.7g}"
    return " ".join([str(log.sample.features.columns), totals, *roles])


def _checksum(offers: Offers) -> float:
    """A total that depends on the prices, outcomes, features as typed, and propensities."""
    mixed = np.where(np.isfinite(offers.lower), offers.lower, 0.7 * offers.upper)
    for column in offers.features.select(pl.col(pl.Float64)):
        mixed = 0.9 * mixed + column.fill_null(0.5).to_numpy()
    for column in map(offers.table.text, offers.features.select(pl.col(pl.String)).columns):
        codes = {level: crc32(level.encode()) / 2**32 for level in column.unique().drop_nulls()}
        mixed = mixed * (0.5 + column.replace_strict(codes, default=0.5).to_numpy())
    mixed = mixed if offers.propensity is None else mixed * (1 + offers.propensity)
    return float(offers.count @ np.abs(np.arcsinh(np.nan_to_num(mixed, posinf=1.0, neginf=2.0))))


def _suited(data: Data) -> list[Family]:
    rows, weight = data.sample.rows, data.sample.weight / data.design_effect
    events = min(weight @ np.isfinite(rows.lower), weight @ np.isfinite(rows.upper))
    names = AVERAGED if data.design.encoding.columns else FEATURELESS
    return [FAMILIES[name] for name in (names if events >= _FEW_EVENTS else ["cliffs"])]


def _design_effect(log: PriceLog) -> float:
    """Of the rank score of a censored value: for an offer, the outcome less its mean."""
    if log.roles.cluster is None:
        return 1.0
    curve = npmle.turnbull(log.sample.rows.lower, log.sample.rows.upper, log.sample.weight)
    return design_effect(log, partial(_rank_score, curve))


def _rank_score(curve: npmle.Curve, offers: Offers) -> Array:
    return 1 - curve.most(offers.lower) - curve.least(offers.upper)
