"""Predictions for made-up customers, which show whether a saved fit still means the same."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.demand.posterior import Component
from revelation.errors import InputError
from revelation.evaluation.fit import Fit
from revelation.propensities.strata import Strata
from revelation.tables.encoding import Indicator, LevelMean, Numeric
from revelation.tables.table import plain_levels

_CUSTOMERS = 16


def questions(fit: Fit) -> dict[str, Any]:
    """Features drawn one by one from their ranges and levels, so that none is a real customer's."""
    design, rng = fit.posterior.design, np.random.default_rng(0)
    strata = fit.logging.model.strata if fit.logging else Strata()
    choices: dict[str, list[Any]] = {
        levels.feature: [None, *levels.values[:_CUSTOMERS].tolist()]
        for levels in strata.cells.levels
    }
    if fit.logging and fit.logging.reference.feature:
        choices.setdefault(fit.logging.reference.feature, [None, 1.0])
    for column in (*design.encoding.columns, *strata.encoding.columns):
        options = choices.setdefault(column.feature, [None])
        if isinstance(column, Numeric):
            options += np.linspace(column.knots[0], column.knots[-1], 7).tolist()
        elif isinstance(column, Indicator):
            options.append(column.level)
        elif isinstance(column, LevelMean):
            options += list(column.means)[:_CUSTOMERS]
    features = {
        name: [options[at] for at in rng.permutation(len(options) * _CUSTOMERS) % len(options)]
        for name, options in choices.items()
    }
    return {
        "features": [[name, values[:_CUSTOMERS]] for name, values in features.items()],
        "prices": design.knots[0] + np.ptp(design.knots) * np.linspace(-0.2, 1.2, _CUSTOMERS),
    }


def of_logging(fit: Fit, asked: dict[str, Any]) -> Array:
    """Each customer's line of chances, price offset, and whatever the strata are cut on."""
    if not fit.logging:
        return np.zeros(0)
    model, features = fit.logging.model, _features(asked)
    line, offset = (
        model.line(features, _CUSTOMERS),
        model.reference.offset(features, asked["prices"]),
    )
    return np.column_stack([line, offset, model.strata.columns(features, _CUSTOMERS)])


def of_family(fit: Fit, component: Component, asked: dict[str, Any]) -> Array:
    """Demand at the mode, and away from it, where terms that were shrunk to nothing show too."""
    design, theta = fit.posterior.design, component.theta
    thetas = np.array([theta, theta + 0.1 * np.cos(np.arange(len(theta)))])
    with jax.enable_x64():
        x, a = design.customers(_features(asked), _CUSTOMERS), design.prices(asked["prices"][None])
        return np.asarray(component.density.demand_at(thetas, x, a))[:, 0]


def confirm(found: Array, saved: Array, what: str) -> None:
    if found.shape != saved.shape or not np.allclose(found, saved, 1e-7, 1e-7, equal_nan=True):
        raise InputError(
            f"The saved fit cannot be used: {what} does not give the predictions that it gave "
            "when it was saved. Fit the log again."
        )


def _features(asked: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(
        plain_levels(pl.Series(name, values, pl.String))
        if str in map(type, values)
        else pl.Series(name, values, pl.Float64)
        for name, values in asked["features"]
    )
