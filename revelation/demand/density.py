"""A family's NumPyro model as functions of one flat, unconstrained parameter vector."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from revelation.arrays import Array
from revelation.demand.design import Customers, Prices
from revelation.demand.families import Family
from revelation.demand.likelihood import Chunk, log_probability
from revelation.demand.shrinkage import Block
from revelation.errors import InputError

# NumPyro keeps one stack of handlers for the whole process.
_TRACING = threading.RLock()


@dataclass(frozen=True)
class Density:
    """Hashable, so that JAX compiles each method once for each family and shape."""

    family: Family
    scales: tuple[tuple[str, float], ...]
    #: Each site's name, first position and unconstrained shape. Learned scales have no position.
    sites: tuple[tuple[str, int, tuple[int, ...]], ...]
    #: The sites whose prior is neither a fixed Normal nor `shrunk`.
    others: tuple[str, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Density) and self._code == other._code

    def __hash__(self) -> int:
        return hash(self._code)

    @property
    def _code(self) -> tuple[Any, ...]:
        return self.family, self.sites, self.others and (self.others, self.scales)

    def run(self, theta: jax.Array, x: Customers, a: Prices) -> tuple[jax.Array, jax.Array]:
        """The logits, and the log prior density of the `others`."""
        places, terms = {site[0]: site[1:] for site in self.sites}, [jnp.zeros(())]

        def value(site: dict[str, Any]) -> Any:
            if site["type"] != "sample":
                return dict(self.scales).get(site["name"])
            if site["name"] not in places:  # A learned scale, on which the logits do not depend.
                return np.ones(site["kwargs"]["sample_shape"])
            (start, shape), onto = places[site["name"]], biject_to(site["fn"].support)
            free = theta[start : start + math.prod(shape)].reshape(shape)
            if site["name"] in self.others:
                terms.append(site["fn"].log_prob(onto(free)).sum())
                terms.append(onto.log_abs_det_jacobian(free, onto(free)).sum())
            return onto(free)

        with _TRACING, dist.distribution.validation_enabled(False):
            logits = handlers.substitute(self.family, substitute_fn=value)(x, a)
        shape = jnp.broadcast_shapes(a.scaled.shape, x.linear.shape[:-1])
        return jnp.broadcast_to(logits, shape), sum(terms[1:], terms[0])

    @partial(jax.jit, static_argnums=0)
    def linearised(self, theta: Array, x: Customers, a: Prices) -> tuple[jax.Array, jax.Array]:
        """The logits, shaped (ends, rows), and their Jacobian, shaped (ends, rows, parameters)."""

        def one(theta: jax.Array, customer: Any, price: Any) -> jax.Array:
            return self.run(theta, replace(x, linear=customer), replace(a, scaled=price))[0]

        rows = jax.vmap(jax.value_and_grad(one), in_axes=(None, 0, 0))
        return jax.vmap(rows, in_axes=(None, None, 0))(theta, x.linear, a.scaled)

    @partial(jax.jit, static_argnums=0)
    def demand_at(self, thetas: Array, x: Customers, a: Prices) -> jax.Array:
        """Demand under each of several parameter vectors."""
        return jax.nn.sigmoid(jax.vmap(lambda theta: self.run(theta, x, a)[0])(thetas))

    def log_likelihood(self, theta: Any, chunk: Chunk) -> jax.Array:
        return log_probability(self.run(theta, chunk.x, chunk.a)[0], chunk.side) @ chunk.weight

    @partial(jax.jit, static_argnums=0)
    def climb(self, theta: Array, chunk: Chunk) -> tuple[jax.Array, jax.Array]:
        """The log likelihood and its gradient."""
        return jax.value_and_grad(self.log_likelihood)(theta, chunk)

    @partial(jax.jit, static_argnums=0)
    def other_prior(self, theta: Array, x: Customers, a: Prices) -> tuple[jax.Array, ...]:
        """The log prior of the `others`, with its gradient and Hessian."""

        def prior(theta: jax.Array) -> jax.Array:
            return self.run(theta, x, a)[1]

        return *jax.value_and_grad(prior)(theta), jax.hessian(prior)(theta)


@dataclass(frozen=True)
class Prior:
    """The Normal part of the prior. `blocks` say how the sds of `shrunk` sites are learned."""

    mean: Array
    precision: Array
    blocks: tuple[Block, ...]


def inspect(
    family: Family, scales: Mapping[str, float], x: Customers, a: Prices
) -> tuple[Density, Prior]:
    """Read the sites off the model, without running any of its arithmetic."""
    named = tuple(sorted((f"{kind}_scale", float(scale)) for kind, scale in scales.items()))
    arrays, layout = jax.tree.flatten((x, a))
    return _inspect(family, named, layout, tuple(np.shape(array) for array in arrays))


@lru_cache(maxsize=64)
def _inspect(family: Family, named: Any, layout: Any, shapes: Any) -> tuple[Density, Prior]:
    x, a = layout.unflatten([jax.ShapeDtypeStruct(shape, float) for shape in shapes])
    trace: dict[str, Any] = {}

    def traced(x: Customers, a: Prices) -> Any:
        def blank(site: dict[str, Any]) -> Any:
            if site["type"] != "sample":
                return dict(named).get(site["name"])
            return jnp.ones(site["fn"].shape(site["kwargs"]["sample_shape"]))

        with handlers.trace() as found, handlers.substitute(substitute_fn=blank):
            logits = family(x, a)
        trace.update({name: site for name, site in found.items() if site["type"] == "sample"})
        for site in trace.values():
            if site["is_observed"] or site["fn"].support.is_discrete:
                raise InputError(
                    f"A demand model returns logits, and samples only continuous parameters; "
                    f"the site {site['name']!r} is observed or discrete."
                )
            site["free"] = biject_to(site["fn"].support).inverse_shape(site["value"].shape)
        return logits

    with _TRACING, dist.distribution.validation_enabled(False):
        if not hasattr(jax.eval_shape(traced, x, a), "shape"):
            raise InputError("A demand model must return logit D(price | customer), as an array.")
    sites, others, blocks, means, sds, start = [], [], [], [], [], 0
    for name, site in trace.items():
        if "scale_of" in site["infer"]:
            continue
        law, shape = site["fn"], tuple(site["free"])
        while isinstance(law, dist.Independent | dist.ExpandedDistribution):
            law = law.base_dist
        mean, sd = 0.0, np.inf
        if "groups" in site["infer"]:
            shared, own = (trace[f"{name}_{scale}"]["fn"] for scale in ("shared", "own"))
            blocks.append(Block.of(start, site["infer"]["groups"], shared, own))
            sd = blocks[-1].typical
        elif type(law) is dist.Normal and not _traced(law.loc, law.scale):
            mean, sd = law.loc, law.scale
        else:
            others.append(name)
        sites.append((name, start, shape))
        means.append(np.broadcast_to(mean, shape).ravel())
        sds.append(np.broadcast_to(sd, shape).ravel())
        start += math.prod(shape)
    if not sites:
        raise InputError("A demand model must sample at least one parameter.")
    prior = Prior(np.concatenate(means), np.concatenate(sds) ** -2.0, tuple(blocks))
    return Density(family, named, tuple(sites), tuple(others)), prior


def _traced(*values: Any) -> bool:
    return any(isinstance(value, jax.core.Tracer) for value in values)
