"""Tests of the assumptions behind a price log's ladder."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtri

from revelation.arrays import Array
from revelation.demand.posterior import Posterior
from revelation.errors import InputError
from revelation.estimators import dependence
from revelation.estimators.dependence import Dependence
from revelation.estimators.support import Support
from revelation.logs.prices import distinct
from revelation.logs.pricing import Offers, PricingLog
from revelation.logs.sample import SIZE, Sample, draw, merge, pick, thin
from revelation.logs.targets import Target
from revelation.tables.encoding import quantile_groups

_ROWS = 4_096


def run(
    log: PricingLog, posterior: Posterior, support: Support, repeats: float
) -> tuple[bool, bool]:
    """Whether demand rises with the price, and whether the features leave it confounded."""
    if log.intervals:
        return False, False
    rises = _rises(log.sample, posterior, repeats)
    sample = log.sample.thinned(2 * _ROWS)
    if sample.propensity is None or not support.comparable.classes.atom.all():
        return rises, False
    return rises, dependence.propensity_sees_more(
        posterior.design.encoding.matrix(sample.features, len(sample))[:, :40],
        support.comparable.price_class(sample.features, sample.ends[0]),
        sample.propensity,
        _residual(sample, posterior),
        sample.weight / repeats,
    )


def refuse_rising(posterior: Posterior, sample: Sample) -> None:
    """A user's own model must be monotone, or the bounds and the value would disagree."""
    few = sample.thinned(256)
    demand = posterior.demand(few.features, len(few), posterior.design.knots[:, None])
    if not np.diff(demand, axis=0).max() < 1e-6:
        raise InputError(
            "The fitted model's demand rises with the price. Build its price curve from positive "
            "steps, or give its slope a prior on one side of zero."
        )


def policy_dependence(
    log: PricingLog, posterior: Posterior, repeats: float, target: Target
) -> Dependence:
    """What the policy depends on. This also refuses a policy that gives some row no price."""
    if log.parts.sum(target.uses_only_features, min):
        return Dependence()
    drawn = log.parts.sum(partial(_with_target, target), merge).thinned(_ROWS)
    *columns, prices = drawn.features.get_columns()
    sample = replace(drawn, features=pl.DataFrame(columns))
    return dependence.of_policy(
        posterior.design.encoding.matrix(sample.features, len(sample)),
        prices.to_numpy(),
        None if log.intervals else sample.ends[0],
        _residual(sample, posterior),
        sample.weight / repeats,
    )


def _with_target(target: Target, part: Offers) -> Sample:
    """The sample, with the policy's price as a last feature."""
    at, count = thin(part.count, 2 * SIZE)
    name = "".join(part.features.columns) + " price"
    features = [*pick(part.features, at), pl.Series(name, target.prices(part)[at])]
    count = count / count.min() if len(part) > 2 * SIZE else count
    return draw(pl.DataFrame(features), part.lower[at], part.upper[at], count, None)


def _residual(sample: Sample, posterior: Posterior) -> Array:
    """The rank score of each row's interval: for an offer, its outcome less its demand."""
    ends = np.stack([sample.lower, sample.upper])
    return 1 - posterior.demand(sample.features, len(sample), ends).sum(axis=0)


def _rises(sample: Sample, posterior: Posterior, repeats: float) -> bool:
    """Compare groups of prices, each adjusted by the model for who was offered it."""
    weight, price, few = sample.weight / repeats, sample.ends[0], sample.thinned(512)
    _, mass, place = distinct(price, weight)
    group = quantile_groups(mass, 12)[place]
    size, residual = np.bincount(group, weight), _residual(sample, posterior)
    if len(size) < 2:
        return False
    middle = np.bincount(group, weight * price) / size
    curve = posterior.demand(few.features, len(few), middle[:, None])
    demand = np.average(curve, 1, few.weight) + np.bincount(group, weight * residual) / size
    variance = (np.bincount(group, weight * residual**2) + 1) / size**2
    low, high = np.triu_indices(len(size), 1)
    z = (demand[high] - demand[low]) / np.sqrt(variance[low] + variance[high])
    return bool(z.max() > -ndtri(1e-4 / len(z)))
