"""The posterior over demand: families with weights, read at any customers and prices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import numpy as np
import polars as pl
from scipy.special import expit, logit

from revelation.arrays import Array
from revelation.demand.density import Density
from revelation.demand.design import Customers, Design
from revelation.demand.grid import Prices
from revelation.demand.likelihood import LONG, SHORT, customers, padded
from revelation.demand.priors import SCALES
from revelation.inference.nuts import CHAINS, KEPT
from revelation.logs.batch import pick
from revelation.logs.sample import thin
from revelation.tables.moments import Total

DRAWS = CHAINS * KEPT
#: Of draws from NUTS: how many make a prediction, and how many are read at once for how many rows.
_POINTS, _BATCH, _FEW = 40, 500, 64
#: The rows on which a log's spread is measured; and the rows × prices that make a log short.
_SPREAD_ROWS, _SHORT_CELLS = 16_384, 250_000
#: Keeps a logit finite.
_EDGE = 1e-12


@dataclass(frozen=True, eq=False)
class Component:
    """One family's posterior: a Laplace fit, or draws from NUTS."""

    density: Density
    #: How many of the `DRAWS` draws are this family's.
    share: int
    theta: Array
    covariance: Array
    draws: Array | None
    checks: dict[str, Any]
    #: Of the Normal priors, with the scales as learned. Files before format version 3 lack it.
    precision: Array | None = None

    @property
    def points(self) -> Array:
        """The parameters whose demands, averaged, are the family's prediction."""
        return self.theta[None] if self.draws is None else self.draws[:: DRAWS // _POINTS]

    @property
    def width(self) -> int:
        """How many numbers say how a total varies: its gradient, or its draws."""
        return len(self.theta) if self.draws is None else self.share

    def moves(self, seed: int, stream: int) -> Array | None:
        """Centred draws of θ, for a total's tangent. The curve itself would bias the total."""
        if self.draws is not None:
            return None
        noise = np.random.default_rng([seed, stream]).standard_normal((len(self.theta), self.share))
        return np.linalg.cholesky(self.covariance) @ (noise - noise.mean(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Posterior:
    """Prices are in the log's stored direction, shaped (columns, rows) or (columns, 1).

    Demand is 1 at a price of −∞, and 0 at +∞.
    """

    design: Design
    components: tuple[Component, ...]

    @property
    def linearised(self) -> bool:
        """Whether some draws come from a straight-line expansion, and so can leave [0, 1]."""
        return any(component.draws is None for component in self.components)

    def scale(self, kind: str) -> float:
        """The prior scale of this kind of term."""
        return dict(self.components[0].density.scales).get(f"{kind}_scale", SCALES[kind])

    def demand(self, features: pl.DataFrame, rows: int, prices: Array) -> Array:
        """Each customer's expected demand, shaped (columns, rows)."""
        customers = Predictor(self, features, np.ones(rows), len(prices))
        return np.array([customers.demand(price) for price in prices])

    def at_knots(self, features: pl.DataFrame, rows: int) -> Array:
        """Shaped (knot, rows)."""
        return self.demand(features, rows, self.design.knots[:, None] * self.design.unit(features))

    def totals(self, features: pl.DataFrame, prices: Array, weights: Array, seed: int) -> Array:
        """The draws of Σ weights·D(prices | x) for each line of weights, shaped (lines, DRAWS)."""
        customers = Predictor(self, features, np.abs(weights).sum(axis=0), len(weights))
        lines = zip(np.broadcast_to(prices, weights.shape), weights, strict=True)
        return np.array([self.draws(customers.total(*line)[1], seed) for line in lines])

    def draws(self, total: Total, seed: int) -> Array:
        """The draws of a total from `Predictor.total`.

        A draw first picks a family, so their disagreement widens every interval.
        """
        draws, start = [], 0
        for component, moves in zip(self.components, _moves(self, seed), strict=True):
            centre, spread = total.values[start], total.values[start + 1 :][: component.width]
            draws.append(centre + (spread if moves is None else spread @ moves))
            start += 1 + component.width
        mixed = len(draws) > 1
        return np.concatenate(draws)[
            np.random.default_rng(seed).permutation(DRAWS) if mixed else ...
        ]


class Predictor:
    """The posterior for some customers, who are encoded once for about so many `columns` of prices.

    Each family's spread is measured on a subset of them; `detail` under 1 makes that smaller.
    """

    def __init__(
        self,
        posterior: Posterior,
        features: pl.DataFrame,
        count: Array,
        columns: int,
        detail: float = 1.0,
    ) -> None:
        self._posterior, self._features, self._count = posterior, features, count
        self._subset = thin(count, int(max(_SPREAD_ROWS * detail, SHORT)))
        # On short logs, the code that was compiled for the fit costs less than compiling more.
        short = len(count) * columns < _SHORT_CELLS
        self._reuse = short and all(c.draws is None for c in posterior.components)
        self._size = SHORT if self._reuse else LONG if len(count) > LONG else _FEW
        self._encoded: dict[tuple[bool, int], tuple[list[tuple[slice, Customers]], Any]] = {}

    def demand(self, price: Array) -> Array:
        return self._average([self._demand(c, price) for c in self._posterior.components])

    def total(self, price: Array, weight: Array) -> tuple[Array, Total]:
        """`demand`; and for each family, Σ weight·D(price | x) and how that varies."""
        price = np.broadcast_to(price, len(weight))
        rows, stands_for = self._subset
        scaled = (weight * np.isfinite(price))[rows] * stands_for / (self._count[rows] + 1e-300)
        demands, totals = [], []
        for component in self._posterior.components:
            demand, spread = self._spread(component, price[rows], scaled)
            if len(demand) < len(price):
                demand = self._demand(component, price)
            demands.append(_at_open_ends(demand, price))
            totals += [[weight @ demands[-1]], spread]
        return self._average(demands), Total(np.concatenate(totals))

    def logit_total(self, price: Array, weight: Array) -> Total:
        """Σ weight·logit D(price | x), by its tangent at the expected demand."""
        demand = np.clip(self.demand(price), _EDGE, 1 - _EDGE)
        steepened = weight / (demand * (1 - demand))
        values = self.total(price, steepened)[1].values
        centres = np.cumsum([0, *(1 + c.width for c in self._posterior.components[:-1])])
        values[centres] += weight @ logit(demand) - steepened @ demand
        return Total(values)

    def _average(self, demands: list[Array]) -> Array:
        return np.array([c.share / DRAWS for c in self._posterior.components]) @ demands

    @jax.enable_x64()
    def _demand(self, component: Component, price: Array) -> Array:
        price, density = np.broadcast_to(price, len(self._count)), component.density
        runs = self._runs(price, False, self._size)
        if self._reuse:
            demand = expit(
                np.hstack([density.linearised(component.theta, x, a)[0][0] for _, x, a in runs])
            )
        else:
            demands = [density.demand_at(component.points, x, a) for _, x, a in runs]
            demand = np.concatenate(demands, axis=-1).mean(axis=0)[0]
        return _at_open_ends(demand[: len(price)], price)

    @jax.enable_x64()
    def _spread(self, component: Component, price: Array, weight: Array) -> tuple[Array, Array]:
        """The subset's demand; and the gradient of its total, or each draw's less their mean."""
        size, density = SHORT if component.draws is None else _FEW, component.density
        demands, spread = [], np.zeros(len(component.theta) if component.draws is None else DRAWS)
        for rows, x, a in self._runs(price, len(price) < len(self._count), size):
            if component.draws is None:
                (logits,), (jacobian,) = map(np.asarray, density.linearised(component.theta, x, a))
                demands.append(expit(logits))
                spread += (padded(weight[rows], size) * demands[-1] * expit(-logits)) @ jacobian
            else:
                batches = np.split(component.draws, DRAWS // _BATCH)
                drawn = np.concatenate([density.demand_at(batch, x, a) for batch in batches])[:, 0]
                demands.append(drawn[:: DRAWS // _POINTS].mean(axis=0))
                spread += (drawn - demands[-1]) @ padded(weight[rows], size)
        return np.concatenate(demands)[: len(price)], spread[: component.width]

    def _runs(
        self, price: Array, subset: bool, size: int
    ) -> Iterator[tuple[slice, Customers, Prices]]:
        design = self._posterior.design
        if (subset, size) not in self._encoded:
            features = pick(self._features, self._subset[0]) if subset else self._features
            runs = list(customers(design, features, len(price), size))
            self._encoded[subset, size] = runs, design.unit(features)
        runs, unit = self._encoded[subset, size]
        price = price / unit
        for rows, x in runs:
            yield rows, x, design.prices(padded(price[None, rows], size))


@lru_cache(maxsize=1)
def _moves(posterior: Posterior, seed: int) -> list[Array | None]:
    return [component.moves(seed, stream) for stream, component in enumerate(posterior.components)]


def _at_open_ends(demand: Array, price: Array) -> Array:
    return demand if np.isfinite(price).all() else np.where(np.isinf(price), price < 0, demand)
