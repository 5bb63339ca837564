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
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.prices import distinct
from revelation.logs.sample import SIZE, Sample, thin
from revelation.processes.kinds.valuations import PriceLog, Valuations
from revelation.propensities import dependence
from revelation.propensities.dependence import Dependence
from revelation.propensities.prices import PriceLogging
from revelation.tables.encoding import quantile_groups

_ROWS = 4_096
#: Prices are compared in this many groups, and monotone demand fails the test this rarely.
_GROUPS, _FALSE_ALARMS = 12, 1e-4


def run(
    sample: Sample[Offers], posterior: Posterior, logging: PriceLogging, design_effect: float
) -> tuple[bool, bool]:
    """Whether demand rises with the price, and whether the features leave it confounded."""
    if sample.rows.intervals:
        return False, False
    rises = _rises(sample, posterior, design_effect)
    rows = sample.thinned(2 * _ROWS).rows
    if rows.propensity is None or not logging.recorded:
        return rises, False
    return rises, dependence.propensity_sees_more(
        posterior.design.encoding.matrix(rows.features, len(rows))[:, :40],
        logging.model.label(rows.features, rows.price),
        rows.propensity,
        _residual(rows, posterior),
        rows.count / design_effect,
    )


def refuse_rising(posterior: Posterior, sample: Sample[Offers]) -> None:
    """A user's own model must be monotone, or the bounds and the value would disagree."""
    few = sample.thinned(256)
    demand = posterior.at_knots(few.features, len(few))
    if not np.diff(demand, axis=0).max() < 1e-6:
        raise InputError(
            "The fitted model's demand rises with the price. Build its price curve from positive "
            "steps, or give its slope a prior on one side of zero."
        )


def policy_dependence(
    log: PriceLog, posterior: Posterior, design_effect: float, policy: Policy
) -> Dependence:
    """What the policy's price depends on besides the features."""
    if log.parts.sum(partial(log.revelation.tariff.is_plain, policy=policy), min):
        return Dependence()
    drawn = Sample.of(log.parts.map(partial(_with_price, log.revelation, policy)), SIZE)
    rows = drawn.thinned(_ROWS).rows
    *columns, prices = rows.features.get_columns()
    rows = replace(rows, features=pl.DataFrame(columns))
    return dependence.of_policy(
        posterior.design.encoding.matrix(rows.features, len(rows)),
        prices.to_numpy(),
        None if rows.intervals else rows.price,
        _residual(rows, posterior),
        rows.count / design_effect,
    )


def _with_price(revelation: Valuations, policy: Policy, part: Offers) -> Offers:
    """Some of the rows, with the policy's price as a last feature."""
    at, count = thin(part.count, 2 * SIZE)
    count = count / count.min() if len(part) > 2 * SIZE else count
    rows = part.take(at, table=part.table, count=count, propensity=None, logging=None)
    price = pl.Series(
        "".join(part.features.columns) + " price", revelation.choice(part, policy).price[at]
    )
    return replace(rows, features=pl.DataFrame([*rows.features, price]))


def _residual(rows: Offers, posterior: Posterior) -> Array:
    """The rank score of each row's interval: for an offer, its outcome less its demand."""
    if not rows.intervals:
        return rows.bought - posterior.demand(rows.features, len(rows), rows.price[None])[0]
    return 1 - posterior.demand(rows.features, len(rows), np.stack([rows.lower, rows.upper])).sum(
        axis=0
    )


def _rises(sample: Sample[Offers], posterior: Posterior, design_effect: float) -> bool:
    """Compare groups of prices, each adjusted by the model for who was offered it."""
    weight, few, unit = sample.weight / design_effect, sample.thinned(512), posterior.design.unit
    price = sample.rows.price / unit(sample.features)
    _, mass, place = distinct(price, weight)
    group = quantile_groups(mass, _GROUPS)[place]
    size, residual = np.bincount(group, weight), _residual(sample.rows, posterior)
    if len(size) < 2:
        return False
    middle = np.bincount(group, weight * price) / size
    curve = posterior.demand(few.features, len(few), middle[:, None] * unit(few.features))
    demand = np.average(curve, 1, few.weight) + np.bincount(group, weight * residual) / size
    variance = (np.bincount(group, weight * residual**2) + 1) / size**2
    low, high = np.triu_indices(len(size), 1)
    z = (demand[high] - demand[low]) / np.sqrt(variance[low] + variance[high])
    return bool(z.max() > -ndtri(_FALSE_ALARMS / len(z)))
