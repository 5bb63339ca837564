"""A demand family, its prior at untried prices and a log's likelihood as one NumPyro model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpy.typing import ArrayLike
from numpyro import handlers

from revelation.demand import gaps
from revelation.demand.bridge import Bridge
from revelation.demand.design import Design
from revelation.demand.families import Family, named
from revelation.demand.likelihood import chunks, log_probability
from revelation.demand.priors import SCALES, checked_scales
from revelation.errors import InputError
from revelation.logs.log import Log, price_log
from revelation.logs.prices import read_prices
from revelation.logs.sample import SIZE
from revelation.propensities.prices import price_logging
from revelation.tables.parts import InMemory

#: The customers over whom `demand` is averaged.
_FEW = 256


def model(
    log: Log[Any, Any],
    family: str | Family = "stepped",
    *,
    prices: ArrayLike | None = None,
    prior_scales: Mapping[str, float] | None = None,
) -> Callable[[], None]:
    """A plain NumPyro model of no arguments, for any sampler or handler.

    Its observed site, `outcomes`, has an entry for each row, weighted by the row's count. A log of
    over 32,768 rows has its equal rows merged first. Rows count as independent, whatever their
    clusters.

    Args:
        log: A price log.
        family: A family's name, or a NumPyro model of your own.
        prices: Adds the site `demand`: the share who buy at each of these, in rising order. With
            a reference price they are multiples of it.
        prior_scales: As for `fit`.
    """
    log, [chosen], scales = price_log(log), named(family), checked_scales(prior_scales)
    sample, logging = log.sample, log.once(price_logging)
    if not sample.complete:
        raise InputError(f"A plain NumPyro model takes at most {len(sample):,} distinct rows.")
    short = isinstance(log.parts, InMemory) and len(log.parts.whole) <= SIZE
    rows = log.in_memory("A model") if short else sample.rows
    design = Design.for_log(sample, logging, 1.0)
    [data] = chunks(design, rows.features, rows.lower, rows.upper, rows.count, len(rows))
    counted = data.weight > 0  # NumPyro takes no scale of 0.
    few, sign = sample.thinned(_FEW), log.revelation.tariff.sign
    customers, share = design.customers(few.features, len(few)), few.weight / few.weight.sum()
    if prices is not None:
        roughness = dict(scales).get("roughness", SCALES["roughness"])
        bridge = Bridge.of(
            design.ends, sign * read_prices(prices), roughness, bool(design.reference)
        )
        offered = gaps.offered(design, sample, 1.0, logging.fixed)

    def demand() -> None:
        with handlers.trace() as sites:
            logits = jnp.broadcast_to(chosen(data.x, data.a), data.side.shape)
        with (
            numpyro.plate("rows", len(rows)),
            handlers.mask(mask=counted),
            handlers.scale(scale=np.where(counted, data.weight, 1.0)),
        ):
            if rows.intervals:
                numpyro.factor("outcomes", log_probability(logits, data.side))
            else:
                numpyro.sample("outcomes", dist.Bernoulli(logits=logits[0]), obs=rows.bought)
        if prices is None:
            return
        values = {n: site["value"] for n, site in sites.items() if site["type"] != "deterministic"}
        drawn = handlers.substitute(chosen, values)

        def mean(price: Any) -> jax.Array:
            a = replace(design.grid, scaled=design.scaled(price)[:, None])
            logits = jnp.broadcast_to(handlers.block(drawn)(customers, a), (len(price), len(few)))
            return jax.nn.sigmoid(logits) @ share

        chances = gaps.chances(design.knots, mean(design.knots), offered)
        market = gaps.market(chances, jnp.asarray(numpyro.sample("market", dist.Uniform())))
        turn = numpyro.sample("turn", dist.Normal())
        # NumPyro has no sampler for an empty site.
        scores = numpyro.sample("gaps", dist.Normal(np.zeros(len(bridge) or 1)).to_event(1))
        moved = bridge.moved(market, jnp.asarray(turn), jnp.asarray(scores))
        numpyro.deterministic("demand", mean(moved))

    return handlers.substitute(demand, {f"{kind}_scale": float(x) for kind, x in scales})
