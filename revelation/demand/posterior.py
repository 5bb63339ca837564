"""The posterior over demand: families with weights, read at any customers and prices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import polars as pl
from scipy.special import expit

from revelation.arrays import Array
from revelation.demand.density import Density
from revelation.demand.design import Customers, Design
from revelation.demand.likelihood import LONG, SHORT, customers, padded
from revelation.inference.nuts import CHAINS, KEPT
from revelation.logs.sample import pick, thin

DRAWS = CHAINS * KEPT
_POINTS, _BATCH, _FEW = 40, 500, 64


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

    @property
    def points(self) -> Array:
        """The parameters whose demands, averaged, are the family's prediction."""
        return self.theta[None] if self.draws is None else self.draws[:: DRAWS // _POINTS]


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

    def demand(self, features: pl.DataFrame, rows: int, prices: Array) -> Array:
        """Each customer's expected demand, shaped (columns, rows)."""
        return self._average(self._demands(features, rows, prices))

    def totals(
        self, features: pl.DataFrame, prices: Array, weights: Array, seed: int, detail: float = 1.0
    ) -> tuple[Array, Array]:
        """`demand`, and the draws of Σ weights·D(prices | x), shaped (columns, DRAWS).

        A draw first picks a family, so their disagreement widens every interval. Each family's
        own spread is measured on a subset of the rows; `detail` under 1 makes it smaller.
        """
        demands = self._demands(features, weights.shape[1], prices)
        size = np.abs(weights).sum(axis=0)
        at, stands_for = thin(size, int(max(16_384 * detail, SHORT)))
        scaled = weights[:, at] * np.isfinite(prices[:, at]) * stands_for / (size[at] + 1e-300)
        draws = []
        for number, (component, demand) in enumerate(zip(self.components, demands, strict=True)):
            rng = np.random.default_rng([seed, number])
            spread = self._spread(component, pick(features, at), prices[:, at], scaled, rng)
            draws.append((weights * demand).sum(axis=1, keepdims=True) + spread)
        mixed = len(draws) > 1
        order = np.random.default_rng(seed).permutation(DRAWS) if mixed else slice(None)
        return self._average(demands), np.hstack(draws)[:, order]

    def _average(self, demands: Array) -> Array:
        return np.tensordot([c.share / DRAWS for c in self.components], demands, 1)

    def _demands(self, features: pl.DataFrame, rows: int, prices: Array) -> Array:
        """Shaped (family, columns, rows)."""
        found = np.empty((len(self.components), len(prices), rows))
        # On short logs, the code that was compiled for the fit costs less than compiling more.
        reuse = rows * len(prices) < 250_000 and all(c.draws is None for c in self.components)
        size = SHORT if reuse else LONG if rows > LONG else _FEW
        with jax.enable_x64():
            for at, x, columns in self._runs(features, rows, prices, size):
                for out, c in zip(found, self.components, strict=True):
                    if reuse:
                        got = [c.density.linearised(c.theta, x, a)[0] for a in columns]
                        out[:, at] = expit(np.concatenate(got))[:, : at.stop - at.start]
                    else:
                        got = [c.density.demand_at(c.points, x, a) for a in columns]
                        out[:, at] = np.mean(got, axis=1)[:, 0, : at.stop - at.start]
        return found if np.isfinite(prices).all() else np.where(np.isinf(prices), prices < 0, found)

    def _spread(
        self, c: Component, features: pl.DataFrame, prices: Array, weights: Array, rng: Any
    ) -> Array:
        """Each draw's weighted total of demand, less the prediction's."""
        size = SHORT if c.draws is None else _FEW
        total = np.zeros((len(prices), len(c.theta) if c.draws is None else DRAWS))
        with jax.enable_x64():
            for at, x, columns in self._runs(features, weights.shape[1], prices, size):
                for out, a, weight in zip(
                    total, columns, padded(weights[:, at], size), strict=True
                ):
                    if c.draws is None:
                        (logit,), (jacobian,) = map(np.asarray, c.density.linearised(c.theta, x, a))
                        out += (weight * expit(logit) * expit(-logit)) @ jacobian
                    else:
                        batches = np.split(c.draws, DRAWS // _BATCH)
                        got = np.concatenate([c.density.demand_at(b, x, a) for b in batches])
                        out += got[:, 0] @ weight
        if c.draws is not None:
            return total[:, : c.share] - total[:, :: DRAWS // _POINTS].mean(axis=1, keepdims=True)
        # Pushing Normal draws through the curve would bias the total; its tangent does not.
        noise = rng.standard_normal((len(c.theta), c.share))
        return (
            total @ np.linalg.cholesky(c.covariance) @ (noise - noise.mean(axis=1, keepdims=True))
        )

    def _runs(
        self, features: pl.DataFrame, rows: int, prices: Array, size: int
    ) -> Iterator[tuple[slice, Customers, list[Any]]]:
        prices = np.broadcast_to(prices, (len(prices), rows))
        for at, x in customers(self.design, features, rows, size):
            yield at, x, [self.design.prices(line[None]) for line in padded(prices[:, at], size)]
