"""What a sale brings, and what a refusal brings, as functions of the customer and the price.

Each is a Bayesian linear model, fitted to the rows with that outcome:

    reward / s(x) = c + f(t) + z·β + t·z·γ + noise,    t = price / s(x), scaled to [0, 1].

f is a spline that is shrunk towards a parabola, z holds the encoded features and some of their
products, and s(x) is 1 or the customer's usual price, whichever has the greater evidence. Each
group of coefficients has a scale that is learned (MacKay 1992). Rewards are far from Normal, so the
covariance is a sandwich (Müller 2013).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from revelation.arrays import Array, symmetric_root
from revelation.logs.log import Log, design_effect
from revelation.logs.offers import Offers
from revelation.logs.prices import distinct
from revelation.processes.kinds.valuations import PriceLog
from revelation.propensities.prices import PriceLogging, price_logging
from revelation.tables.encoding import (
    Encoding,
    Indicator,
    quantile_edges,
    standardised,
)
from revelation.tables.moments import Extent
from revelation.tables.parts import add

#: The most knots of the spline, and the most columns whose products are taken.
_KNOTS, _MULTIPLIED = 12, 6
#: Prior sds, in root mean squares of the reward: of the line and the parabola, and of one imagined
#: coefficient in each other group, which keeps a scale that few inform from collapsing.
_LINE, _IMAGINED = 10.0, 0.1
_STEPS, _ROWS = 30, 8_192


@dataclass(frozen=True, eq=False)
class Basis:
    """The terms of the model, apart from their coefficients."""

    encoding: Encoding
    multiplied: Array
    #: Of price / s(x).
    knots: Array
    #: Gives s(x), where that is not 1.
    logging: PriceLogging | None

    @classmethod
    def learn(cls, rows: Offers, weight: Array, logging: PriceLogging, relative: bool) -> Basis:
        scaling = logging if relative else None
        features = _scaled(rows, scaling)[1].drop(filter(None, [logging.made_from_price]))
        encoding = Encoding.learn(features, weight, rows.price, logging.summary)
        basis = cls(encoding, np.zeros(0, int), np.zeros(0), scaling)
        scale, matrix = basis.customers(rows)
        sold = weight * rows.bought + 1e-300
        relevance = np.abs((sold * standardised(rows.earned / scale, sold)) @ matrix).round(6)
        values, mass, _ = distinct(rows.price / scale, weight)
        knots = quantile_edges(values, mass, _KNOTS)
        multiplied = np.argsort(-relevance, kind="stable")[:_MULTIPLIED]
        return replace(basis, multiplied=np.sort(multiplied), knots=knots)

    def customers(self, rows: Offers) -> tuple[Array, Array]:
        """s(x) and z."""
        scale, features = _scaled(rows, self.logging)
        matrix = self.encoding.matrix(features, len(rows))
        first, second = (self.multiplied[at] for at in np.triu_indices(len(self.multiplied)))
        return scale, np.column_stack([matrix, matrix[:, first] * matrix[:, second]])

    def prices(self, relative: Array) -> Array:
        """The columns 1 and t; a parabola, drawn straight between the knots; and their hinges."""
        span = np.ptp(self.knots) or abs(self.knots[0]) or 1.0
        t, inner = ((a - self.knots[0]) / span for a in (relative, self.knots[1:-1]))
        hinges = np.maximum(t[:, None] - inner, 0)
        parabola = hinges @ (self.knots[2:] - self.knots[:-2]) / span - t * bool(len(inner)) / 2
        return np.column_stack([np.ones(len(t)), t - 0.5, parabola, hinges])

    def terms(self, relative: Array, z: Array) -> Array:
        spline = self.prices(relative)
        return np.column_stack([spline, z, spline[:, 1:2] * z])

    @property
    def groups(self) -> Array:
        """Coefficients with one number share a scale. That is 0 for the line and the parabola."""
        kinds = [c.feature if isinstance(c, Indicator) else "" for c in self.encoding.columns]
        products = len(self.multiplied) * (len(self.multiplied) + 1) // 2
        of_z = np.append(1 + np.unique(kinds, return_inverse=True)[1], [0] * products).astype(int)
        of_prices = [0, 0, 0] + [1] * len(self.knots[1:-1])
        return np.r_[of_prices, 2 + 2 * of_z, 3 + 2 * of_z]


def _scaled(rows: Offers, logging: PriceLogging | None) -> tuple[Array, pl.DataFrame]:
    """s(x); and the features, with each number also in units of s(x), as a cost should be."""
    if logging is None:
        return np.ones(len(rows)), rows.features
    usual = np.abs(logging.usual(rows))
    scale = np.where(usual > 0, usual, 1.0)
    numbers = logging.usable(rows.features).select(pl.col(pl.Float64))
    # No feature's name starts with a space.
    return scale, rows.features.with_columns((x / scale).alias(f" {x.name}") for x in numbers)


@dataclass(frozen=True, eq=False)
class Regression:
    """For one outcome. All are in units of s(x)."""

    coefficients: Array
    #: A square root of their covariance.
    root: Array
    #: The same for how they would vary from log to log, which leaves out the prior's doubt.
    sampling_root: Array
    #: Of the noise.
    variance: float
    #: Of the logged rewards.
    extent: Extent

    @classmethod
    def exact(cls, coefficients: Array) -> Regression:
        none = np.zeros((len(coefficients), 0))
        return cls(coefficients, none, none, 0.0, Extent(0.0, 0.0))


@dataclass(frozen=True, eq=False)
class Amounts:
    """What one outcome brings from each of some customers."""

    basis: Basis
    fit: Regression
    scale: Array
    z: Array

    def mean(self, price: Array) -> Array:
        spline = self.basis.prices(price / self.scale)
        size = spline.shape[1]
        level, slope = self.fit.coefficients[size:].reshape(2, -1) @ self.z.T
        return self.scale * (spline @ self.fit.coefficients[:size] + level + spline[:, 1] * slope)

    def loadings(self, price: Array, weight: Array) -> Array:
        """How Σ weight·mean(price) moves with each of some independent standard Normal errors."""
        spline, weight = self.basis.prices(price / self.scale), weight * self.scale
        gradient = np.r_[weight @ spline, weight @ self.z, (weight * spline[:, 1]) @ self.z]
        return gradient @ self.fit.root

    def errors(
        self, prices: Array, shares: Array, weight: Array | None, draws: int, rng: Any
    ) -> Array:
        root, lines = self.fit.sampling_root, []
        moves = root @ rng.standard_normal((root.shape[1], draws))
        for price, share in zip(prices, shares * self.scale, strict=True):
            terms = share[:, None] * self.basis.terms(price / self.scale, self.z)
            lines.append((terms if weight is None else weight[None] @ terms) @ moves)
        return np.transpose(lines, (2, 0, 1))

    @property
    def variance(self) -> Array:
        return self.fit.variance * self.scale**2

    def range(self, price: Array) -> tuple[Array, Array]:
        """That of the logged rewards, stretched to the mean where a price lies far from them."""
        mean, extent = self.mean(price), self.fit.extent
        return np.minimum(self.scale * extent.least, mean), np.maximum(
            self.scale * extent.most, mean
        )


@dataclass(frozen=True, eq=False)
class Earnings:
    basis: Basis
    refusal: Regression
    sale: Regression

    def at(self, rows: Any) -> tuple[Amounts, Amounts]:
        """For a refusal, and for a sale."""
        customers = self.basis.customers(rows)
        return (
            Amounts(self.basis, self.refusal, *customers),
            Amounts(self.basis, self.sale, *customers),
        )


def with_earnings(log: PriceLog) -> PriceLog:
    """The log, with the model in its tariff where it has a `reward`."""
    tariff = log.revelation.tariff
    if not log.roles.reward or tariff.earnings or tariff.margin is None:
        return log
    tariff = replace(tariff, earnings=log.once(_learn))
    return replace(log, revelation=replace(log.revelation, tariff=tariff))


def _learn(log: Log[Any, Offers]) -> Earnings:
    rows, weight, logging = log.sample.rows, log.sample.weight, log.once(price_logging)
    usual = np.abs(logging.usual(rows))
    forms = [False, True] if usual.min() > 0 and np.ptp(usual) > 0 else [False]
    bases = [Basis.learn(rows, weight, logging, relative) for relative in forms]
    fits = [[_fitted(log, basis, bought) for bought in (0, 1)] for basis in bases]
    best = int(np.argmax([refusal[1] + sale[1] for refusal, sale in fits]))
    return Earnings(bases[best], fits[best][0][0], fits[best][1][0])


class _Sums(NamedTuple):
    """Over the rows with one outcome, for terms X and scaled rewards y."""

    rows: float
    xx: Array
    xy: Array
    yy: float
    log_scale: float
    extent: Extent

    @classmethod
    def of(cls, x: Array, y: Array, weight: Array, scale: Array) -> _Sums:
        weighted = weight * x.T
        return cls(
            weight.sum(),
            weighted @ x,
            weighted @ y,
            weight @ y**2,
            float(weight @ np.log(scale)),
            Extent.of(y),
        )


def _fitted(log: Log[Any, Offers], basis: Basis, bought: int) -> tuple[Regression, float]:
    """The regression for one outcome, and its log evidence."""
    groups, rows = basis.groups, log.sample.rows
    if not log.parts.sum(lambda part: part.count @ np.abs(part.earned * (part.bought == bought))):
        return Regression.exact(np.zeros(len(groups))), 0.0
    own = log.sample.weight * (rows.bought == bought) + 1e-300
    usual = np.average(rows.earned, weights=own)
    effect = design_effect(log, lambda part: (part.earned - usual) * (part.bought == bought))

    def total(term: Callable[..., Any]) -> Any:
        return log.parts.sum(partial(_summed, basis, bought, effect, term))

    sums: _Sums = total(_Sums.of)
    square = sums.yy / sums.rows
    prior, variance = np.where(groups == 0, _LINE, _IMAGINED) ** 2 * square, square
    for _ in range(_STEPS):
        covariance = np.linalg.inv(sums.xx / variance + np.diag(1 / prior))
        coefficients = covariance @ sums.xy / variance
        squares = max(sums.yy - coefficients @ (2 * sums.xy - sums.xx @ coefficients), 0.0)
        determined = 1 - np.diag(covariance) / prior
        sizes = np.bincount(groups, coefficients**2) + _IMAGINED**2 * square
        learned = sizes / (np.bincount(groups, determined) + 1)
        prior = np.where(groups == 0, prior, learned[groups])
        # One imagined row, a root mean square away, stands for the rare rewards not yet seen.
        variance = (squares + square) / (max(sums.rows - determined.sum(), 0) + 1)
        variance = max(variance, 1e-9 * square)

    def scatter(x: Array, y: Array, weight: Array, _: Array) -> Array:
        noise = (y - x @ coefficients) ** 2 + (x @ covariance * x).sum(axis=1) + square / sums.rows
        return weight * noise * x.T @ x

    sampling = covariance @ total(scatter) @ covariance / variance**2
    roots = symmetric_root(sampling + covariance / prior @ covariance), symmetric_root(sampling)
    misfit = sums.rows * np.log(variance) + squares / variance + coefficients**2 @ (1 / prior)
    complexity = np.log(prior).sum() - np.linalg.slogdet(covariance)[1]
    evidence = -(misfit + complexity) / 2 - sums.log_scale
    return Regression(coefficients, *roots, float(variance), sums.extent), float(evidence)


def _summed(
    basis: Basis, bought: int, effect: float, term: Callable[..., Any], part: Offers
) -> Any:
    def block(at: Array) -> Any:
        rows = part.take(at, table=part.table)
        scale, z = basis.customers(rows)
        x = basis.terms(rows.price / scale, z)
        return term(x, rows.earned / scale, rows.count / effect, scale)

    own = np.flatnonzero((part.bought == bought) & (part.count > 0))
    return reduce(add, map(block, np.array_split(own, len(own) // _ROWS + 1)))
