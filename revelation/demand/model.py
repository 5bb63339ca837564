"""A demand family and a log's likelihood as one plain NumPyro model, for any sampler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpyro

from revelation.demand.design import Design
from revelation.demand.families import Family, named
from revelation.demand.likelihood import chunks, log_probability
from revelation.errors import InputError
from revelation.logs.log import Log, price_log


def model(log: Log[Any, Any], family: str | Family = "bending") -> Callable[[], None]:
    """The model takes no arguments. Rows count as independent, whatever their clusters."""
    sample, [chosen] = price_log(log).sample, named(family)
    rows = sample.rows
    if not sample.complete:
        raise InputError(f"A plain NumPyro model takes at most {len(rows):,} distinct rows.")
    design = Design.learn(rows, rows.count)
    [data] = chunks(design, rows.features, rows.lower, rows.upper, rows.count, len(rows))

    def demand() -> None:
        logits = jnp.broadcast_to(chosen(data.x, data.a), data.side.shape)
        numpyro.factor("outcomes", log_probability(logits, data.side) @ data.weight)

    return demand
