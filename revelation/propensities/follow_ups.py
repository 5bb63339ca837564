"""Offers that were raised after a yes and lowered after a no, which are not random."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.log import Log
from revelation.logs.offers import Offers
from revelation.propensities.model import Model

#: Standard errors that the link must reach, which chance gives 3 times in 100,000.
_ERRORS = 4.0
#: The least correlation. Strata that only approximate the logging policy leave a weaker one.
_CORRELATION = 0.1
#: The share of rows that may be in clusters unlike a survey's.
_UNLIKE = 0.05


def refuse_follow_ups(log: Log[Any, Offers], model: Model) -> None:
    """In such a survey nobody is asked one price twice, and nobody's answers conflict. And among
    comparable customers at one price, those who bought had higher other offers."""
    rows, unlike, link, noise, outcomes, others = log.parts.sum(partial(_sums, model))
    needed = max(_ERRORS * np.sqrt(noise), _CORRELATION * np.sqrt(outcomes * others))
    if unlike <= _UNLIKE * rows and link > needed:
        raise InputError(
            f"Within one {log.roles.cluster}, later offers seem to follow earlier answers: higher "
            "after a yes and lower after a no. Such prices are not random. Give each customer one "
            "row instead, with lower and upper: the highest price accepted and the lowest refused."
        )


def _sums(model: Model, part: Offers) -> Array:
    columns = {
        "cluster": part.cluster,
        "count": part.count,
        "line": model.line(part.features, len(part)),
        "label": model.label(part.features, part.price),
        "price": part.price,
        "bought": part.bought,
        "lower": part.lower,
        "upper": part.upper,
    }
    count, label, size = pl.col("count"), pl.col("label"), pl.len().over("cluster")
    frame = pl.DataFrame(columns).filter(count > 0).filter(size > 1)

    def centred(term: pl.Expr) -> pl.Expr:
        return term - ((count * term).sum() / count.sum()).over("line", "label")

    frame = frame.with_columns(other=(label.sum().over("cluster") - label) / (size - 1))
    frame = frame.with_columns(
        outcome=centred(pl.col("bought")),
        other=centred(pl.col("other")),
        unlike=(pl.col("price").n_unique().over("cluster") < size)
        | (pl.col("lower").max() >= pl.col("upper").min()).over("cluster"),
    )
    weight, outcome, other = (frame[name].to_numpy() for name in ("count", "outcome", "other"))
    link = np.bincount(frame["cluster"].to_numpy(), weight * outcome * other)
    totals = weight.sum(), weight @ frame["unlike"].to_numpy(), link.sum(), link @ link
    return np.array([*totals, weight @ outcome**2, weight @ other**2])
