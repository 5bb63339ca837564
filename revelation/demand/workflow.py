"""One family's posterior with all that ArviZ's checks need."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from numpyro import handlers
from scipy.special import expit
from scipy.stats import norm

from revelation.arrays import Array
from revelation.demand.density import Density
from revelation.demand.design import Design
from revelation.demand.likelihood import SHORT, Chunk, chunks, log_probability
from revelation.demand.posterior import Component
from revelation.demand.prior_draws import prior_draws
from revelation.errors import InputError
from revelation.inference.nuts import CHAINS, KEPT
from revelation.logs.offers import Offers
from revelation.processes.kinds.valuations import PriceLog

if TYPE_CHECKING:
    import xarray as xr

#: Draws × customers. The pointwise log likelihood then takes 400 MB.
MAX_CELLS = 50_000_000
_PRIOR_DRAWS, _FEW = 200, 1_024
#: The tree's own variables and dimensions. A site of such a name gets an underscore after it.
_TAKEN = {
    "demand",
    "price",
    "bought",
    "interval",
    "lower",
    "upper",
    "offer",
    "row",
    "chain",
    "draw",
}


@jax.enable_x64()
def datatree(
    design: Design, component: Component, log: PriceLog, draws: int, seed: int
) -> xr.DataTree:
    """`draws` is for each chain. A row with a count appears once for each of its customers."""
    from arviz_base import from_dict

    rows, rng = _customers(log, draws), np.random.default_rng(seed)
    sign, density = log.revelation.tariff.sign, component.density
    given = design, rows.features, rows.lower, rows.upper, np.ones(len(rows))
    [whole], parts = chunks(*given, len(rows)), list(chunks(*given, SHORT))
    thetas = _thetas(component, draws, rng)
    logits = np.concatenate([_logits(component, thetas, part) for part in parts], axis=-1)
    logits = logits[..., : len(rows)]
    sites, log_prior = _sites(component, thetas, parts[0])
    prior_count = min(_PRIOR_DRAWS, len(thetas))
    repeated = np.broadcast_to(whole.a.scaled, (prior_count, *whole.a.scaled.shape))
    expected, prior = prior_draws(density, whole.x, replace(whole.a, scaled=repeated), rng)
    sites, log_prior, prior = map(_renamed, (sites, log_prior, prior))
    name = "interval" if rows.intervals else "bought"
    drawn: dict[str, Any] = {
        "posterior": sites | {"demand": _demand(design, component, thetas, log)},
        "log_likelihood": {name: log_probability(logits, whole.side[:, None])},
        "log_prior": log_prior,
    }
    groups: dict[str, Any] = {"prior": {site: x[None] for site, x in prior.items()}}
    if rows.intervals:
        ends = np.sort(sign * np.array([rows.lower, rows.upper]), axis=0)
        groups["observed_data"] = {"lower": ends[0], "upper": ends[1]}
    else:
        drawn["posterior_predictive"] = {name: _bernoulli(expit(logits[0]), rng)}
        groups["prior_predictive"] = {name: _bernoulli(expected[None, :, 0], rng)}
        groups["observed_data"] = {name: rows.bought.astype(np.int8)}
        groups["constant_data"] = {"offer": sign * rows.price}
    for group, values in drawn.items():
        if values:
            groups[group] = {k: x.reshape(CHAINS, draws, *x.shape[1:]) for k, x in values.items()}
    dims = {column: ["row"] for column in (name, "lower", "upper", "offer")} | {"demand": ["price"]}
    return from_dict(groups, coords={"price": sign * design.knots}, dims=dims)


def _customers(log: PriceLog, draws: int) -> Offers:
    if not isinstance(draws, int) or not 1 <= draws <= KEPT:
        raise InputError(f"draws must be a whole number from 1 to {KEPT:,}, not {draws!r}.")
    if (cells := CHAINS * draws * log.rows) > MAX_CELLS:
        raise InputError(
            f"Chains × draws × rows is {cells:,}, and the limit is {MAX_CELLS:,}. "
            "Ask for fewer draws, or fit a sample of the log."
        )
    rows: Offers = log.in_memory("A tree for ArviZ")
    return rows.take(np.repeat(np.arange(len(rows)), np.round(rows.count).astype(int)))


def _thetas(component: Component, draws: int, rng: np.random.Generator) -> Array:
    if component.draws is not None:
        return component.draws.reshape(CHAINS, KEPT, -1)[:, :draws].reshape(CHAINS * draws, -1)
    mode, covariance = component.theta, component.covariance
    return rng.multivariate_normal(mode, covariance, CHAINS * draws, method="cholesky")


def _logits(component: Component, thetas: Array, chunk: Chunk) -> Array:
    """Shaped (end, draw, row). A Laplace fit's are linear in θ, as in all of its answers."""
    density = component.density
    if component.draws is not None:
        return np.stack([density.linearised(t, chunk.x, chunk.a)[0] for t in thetas], axis=1)
    logits, jacobian = map(np.asarray, density.linearised(component.theta, chunk.x, chunk.a))
    return logits[:, None] + (thetas - component.theta) @ jacobian.transpose(0, 2, 1)


def _demand(design: Design, component: Component, thetas: Array, log: PriceLog) -> Array:
    """The share who buy at each knot, shaped (draw, knot)."""
    few, lines = log.sample.thinned(_FEW), []
    unit, open_end = design.unit(few.features) * np.ones(len(few)), np.full(len(few), np.inf)
    for knot in design.knots:
        [chunk] = chunks(design, few.features, knot * unit, open_end, few.weight, SHORT)
        lines.append(expit(_logits(component, thetas, chunk)[0]) @ chunk.weight)
    return np.transpose(lines) / few.weight.sum()


def _sites(
    component: Component, thetas: Array, chunk: Chunk
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Each site's values; and its log prior, with the scales as they were learned."""
    density = component.density

    def read(theta: jax.Array) -> Any:
        trace = handlers.trace(density.run).get_trace(theta, chunk.x, chunk.a)
        values = {name: trace[name]["value"] for name, _, _ in density.sites}
        return values, {n: trace[n]["fn"].log_prob(values[n]).sum() for n in density.others}

    values, log_prior = jax.tree.map(np.asarray, jax.jit(jax.vmap(read))(thetas))
    if component.precision is None:
        return values, {}
    mean = Density.of(density.model, dict(density.scales), chunk.x, chunk.a)[1].mean
    for name, start, shape in density.sites:
        if name not in density.others:
            at = slice(start, start + int(np.prod(shape)))
            sd = component.precision[at] ** -0.5
            log_prior[name] = norm.logpdf(thetas[:, at], mean[at], sd).sum(axis=1)
    return values, log_prior


def _renamed(sites: dict[str, Array]) -> dict[str, Array]:
    return {f"{name}_" if name in _TAKEN else name: value for name, value in sites.items()}


def _bernoulli(probability: Array, rng: np.random.Generator) -> Array:
    return (rng.random(probability.shape) < probability).astype(np.int8)
