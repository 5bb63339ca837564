"""A demand family's likelihood and predictions, as functions of its flat parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from revelation.arrays import Array
from revelation.demand.design import Customers
from revelation.demand.grid import Prices
from revelation.demand.likelihood import Chunk, derivatives, log_probability
from revelation.errors import InputError
from revelation.inference.flat import FlatModel
from revelation.inference.laplace import Quadratic


class Density(FlatModel):
    """Its `model` is a family, which returns logits and leaves the likelihood to this class."""

    @classmethod
    def check(cls, sites: Mapping[str, Any], returned: Any) -> None:
        for name, site in sites.items():
            if site["is_observed"]:
                raise InputError(
                    f"A demand model returns logits, but it observes {name!r}. "
                    "Remove that site: the likelihood is added for you."
                )
        if not hasattr(returned, "shape"):
            raise InputError("A demand model must return logit D(price | customer), as an array.")
        super().check(sites, returned)

    def logits(self, theta: jax.Array, x: Customers, a: Prices) -> jax.Array:
        shape = jnp.broadcast_shapes(a.scaled.shape, x.linear.shape[:-1])
        return jnp.broadcast_to(self.run(theta, x, a)[0], shape)

    @partial(jax.jit, static_argnums=0)
    def linearised(self, theta: Array, x: Customers, a: Prices) -> tuple[jax.Array, jax.Array]:
        """The logits, shaped (ends, rows), and their Jacobian, shaped (ends, rows, parameters)."""

        def one(theta: jax.Array, customer: Any, price: Any) -> jax.Array:
            return self.logits(theta, replace(x, linear=customer), replace(a, scaled=price))

        rows = jax.vmap(jax.value_and_grad(one), in_axes=(None, 0, 0))
        return jax.vmap(rows, in_axes=(None, None, 0))(theta, x.linear, a.scaled)

    @partial(jax.jit, static_argnums=0)
    def demand_at(self, thetas: Array, x: Customers, a: Prices) -> jax.Array:
        """Demand under each of several parameter vectors."""
        return jax.nn.sigmoid(jax.vmap(lambda theta: self.logits(theta, x, a))(thetas))

    def log_likelihood(self, theta: Any, chunk: Chunk) -> jax.Array:
        return log_probability(self.logits(theta, chunk.x, chunk.a), chunk.side) @ chunk.weight

    def log_density(self, theta: jax.Array, *args: Chunk) -> jax.Array:
        [chunk] = args
        return super().log_density(theta, chunk.x, chunk.a) + self.log_likelihood(theta, chunk)

    @partial(jax.jit, static_argnums=0)
    def climb(self, theta: Array, chunk: Chunk) -> tuple[jax.Array, jax.Array]:
        """The log likelihood and its gradient."""
        return jax.value_and_grad(self.log_likelihood)(theta, chunk)

    @np.errstate(invalid="ignore")
    def quadratic(self, theta: Array, chunks: Iterable[Chunk]) -> Quadratic:
        """The log likelihood near θ, with the Gauss-Newton matrix as its curvature.

        A trial step that overflows gives NaN, which the search turns down.
        """
        total = Quadratic(0.0, np.zeros(len(theta)), np.zeros((len(theta), len(theta))))
        for chunk in chunks:
            logits, jacobian = map(np.asarray, self.linearised(theta, chunk.x, chunk.a))
            directions, slope, curvature = derivatives(logits, jacobian, chunk.side)
            directions = directions.reshape(-1, len(theta))
            root = directions * np.sqrt(curvature * chunk.weight).reshape(-1, 1)
            value = log_probability(logits, chunk.side) @ chunk.weight
            total += Quadratic(value, (slope * chunk.weight).ravel() @ directions, root.T @ root)
        return total
