"""A NumPyro model as functions of one flat, unconstrained parameter vector, θ.

Its log density has two parts. The fixed Normal priors and those of `shrunk` sites are a `Prior`,
which a fit may change. All other sites, observed or not, are the model's `others`.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.inference.laplace import Prior, Quadratic
from revelation.inference.shrinkage import Block

# NumPyro keeps one stack of handlers for the whole process.
_TRACING = threading.RLock()
#: Keeps the curvature invertible along a direction in which a density is flat.
_LEAST_CURVATURE = 1e-6


@dataclass(frozen=True, eq=False)
class FlatModel:
    """Hashable, so that JAX compiles each method once for each model and shape."""

    model: Callable[..., Any]
    #: The values of `numpyro.param` sites, by name.
    scales: tuple[tuple[str, float], ...]
    #: Each latent site's name, first position and unconstrained shape. Learned scales have none.
    sites: tuple[tuple[str, int, tuple[int, ...]], ...]
    others: tuple[str, ...]

    @classmethod
    def of(cls, model: Any, scales: Mapping[str, float], *args: Any) -> tuple[Self, Prior]:
        """Read the sites off `model(*args)`, without running any of its arithmetic."""
        arrays, layout = jax.tree.flatten(args)
        shapes = tuple(jax.ShapeDtypeStruct(np.shape(a), jnp.result_type(a)) for a in arrays)
        return cls._inspect(model, tuple(sorted(scales.items())), layout, shapes)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._code == other._code

    def __hash__(self) -> int:
        return hash(self._code)

    @property
    def _code(self) -> tuple[Any, ...]:
        return self.model, self.sites, self.others and (self.others, self.scales)

    def run(self, theta: jax.Array, *args: Any) -> tuple[Any, jax.Array]:
        """What the model returns, and the log density of the `others`."""
        places = {name: (start, shape) for name, start, shape in self.sites}
        terms = []

        def value(site: dict[str, Any]) -> Any:
            if site["type"] != "sample":
                return dict(self.scales).get(site["name"])
            if site["is_observed"]:
                terms.append(_log_prob(site, site["value"]))
                return site["value"]
            if site["name"] not in places:  # A learned scale, which acts only through the `Prior`.
                return np.ones(site["kwargs"]["sample_shape"])
            start, shape = places[site["name"]]
            free = theta[start : start + math.prod(shape)].reshape(shape)
            onto = biject_to(site["fn"].support)
            if site["name"] in self.others:
                terms.append(_log_prob(site, onto(free)))
                terms.append(onto.log_abs_det_jacobian(free, onto(free)).sum())
            return onto(free)

        with _TRACING, dist.distribution.validation_enabled(False):
            returned = handlers.substitute(self.model, substitute_fn=value)(*args)
        return returned, sum(terms, jnp.zeros(()))

    def log_density(self, theta: jax.Array, *args: Any) -> jax.Array:
        """All of the log posterior but the `Prior`."""
        return self.run(theta, *args)[1]

    def expand_others(self, theta: Array, *args: Any) -> Quadratic:
        """The log density of the `others` near θ, with its curvature made positive."""
        value, gradient, hessian = map(np.asarray, self._derivatives(theta, *args))
        bends, axes = np.linalg.eigh(np.nan_to_num(-hessian))
        bends = np.maximum(np.abs(bends), _LEAST_CURVATURE)
        return Quadratic(float(value), gradient, axes * bends @ axes.T)

    @partial(jax.jit, static_argnums=0)
    def _derivatives(self, theta: Array, *args: Any) -> tuple[jax.Array, ...]:
        def others(theta: jax.Array) -> jax.Array:
            return self.run(theta, *args)[1]

        return *jax.value_and_grad(others)(theta), jax.hessian(others)(theta)

    @classmethod
    def check(cls, sites: Mapping[str, Any], returned: Any) -> None:
        """Refuse a model that cannot be fitted."""
        latent = {name: site for name, site in sites.items() if not site["is_observed"]}
        for name, site in latent.items():
            if site["fn"].support.is_discrete:
                raise InputError(f"A model's parameters must be continuous; {name!r} is discrete.")
        if not latent:
            raise InputError("A model must sample at least one parameter.")

    @classmethod
    @lru_cache(maxsize=64)
    def _inspect(cls, model: Any, scales: Any, layout: Any, shapes: Any) -> tuple[Self, Prior]:
        trace, returned = _trace(model, dict(scales), layout.unflatten(shapes))
        cls.check(trace, returned)
        sites, others, blocks, means, sds, start = [], [], [], [], [], 0
        for name, site in trace.items():
            if site["is_observed"]:
                others.append(name)
            if site["is_observed"] or "scale_of" in site["infer"]:
                continue
            law = site["fn"]
            shape = tuple(biject_to(law.support).inverse_shape(site["value"].shape))
            while isinstance(law, dist.Independent | dist.ExpandedDistribution):
                law = law.base_dist
            mean, sd = 0.0, np.inf
            if "groups" in site["infer"]:
                shared, own = (trace[f"{name}_{scale}"]["fn"] for scale in ("shared", "own"))
                blocks.append(Block.of(start, site["infer"]["groups"], shared, own))
                sd = blocks[-1].typical
            elif type(law) is dist.Normal and _fixed(law.loc, law.scale) and site["scale"] is None:
                mean, sd = law.loc, law.scale
            else:
                others.append(name)
            sites.append((name, start, shape))
            means.append(np.broadcast_to(mean, shape).ravel())
            sds.append(np.broadcast_to(sd, shape).ravel())
            start += math.prod(shape)
        prior = Prior(np.concatenate(means), np.concatenate(sds) ** -2.0, tuple(blocks))
        return cls(model, scales, tuple(sites), tuple(others)), prior


def _trace(model: Any, scales: Mapping[str, float], args: Any) -> tuple[dict[str, Any], Any]:
    """The sample sites, and the shape of what the model returns."""

    def blank(site: dict[str, Any]) -> Any:
        if site["type"] != "sample":
            return scales.get(site["name"])
        shape = site["fn"].shape(site["kwargs"]["sample_shape"])
        return site["value"] if site["is_observed"] else jnp.ones(shape)

    traced = handlers.trace(handlers.substitute(model, substitute_fn=blank))
    with _TRACING, dist.distribution.validation_enabled(False):
        returned = jax.eval_shape(traced, *args)
    return {name: site for name, site in traced.trace.items() if site["type"] == "sample"}, returned


def _log_prob(site: dict[str, Any], value: Any) -> jax.Array:
    weight = 1.0 if site["scale"] is None else site["scale"]
    return (weight * site["fn"].log_prob(value)).sum()


def _fixed(*values: Any) -> bool:
    return not any(isinstance(value, jax.core.Tracer) for value in values)
