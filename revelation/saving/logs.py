"""A price log's part of the saved document, written only when the user asks for the rows."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
import polars as pl

from revelation.errors import InputError
from revelation.logs.roles import Roles
from revelation.processes.kinds.valuations import PriceLog, Valuations
from revelation.reading.read import read_log
from revelation.tables.table import Table

_AS_GIVEN: tuple[str, ...] = (
    "price",
    "bought",
    "lower",
    "upper",
    "features",
    "propensity",
    "count",
    "cluster",
)
_AS_GIVEN += ("margin", "reward", "rising", "categories")
_AS_GIVEN += ("randomised", "randomised_within", "reference")


def dump(result: Any) -> dict[str, Any]:
    """The table as Parquet, and the keywords of `read_log`."""
    log = getattr(result, "log", None)
    if log is None or not isinstance(log.revelation, Valuations):
        raise InputError(
            "Rows can be saved only with a result that holds a price log. Leave out rows."
        )
    table, roles, parquet = log.in_memory("Saving the rows").table, log.roles, io.BytesIO()
    table.frame.write_parquet(parquet)
    return {
        "parquet": np.frombuffer(parquet.getvalue(), np.uint8),
        "decimal": table.decimal,
        "separator": table.separator,
        "dates": table.dates,
        "keywords": keywords(roles),
    }


def keywords(roles: Roles) -> dict[str, Any]:
    """Those of `read_log` for a price log, in JSON types."""
    logging = roles.logging and {
        repr(float(a)): p if isinstance(p, str) else float(p) for a, p in roles.logging.items()
    }
    return {**{role: getattr(roles, role) for role in _AS_GIVEN}, "logging": logging}


def restore(saved: dict[str, Any]) -> PriceLog:
    frame = pl.read_parquet(saved["parquet"].tobytes())
    table = Table(frame, saved["decimal"], saved["separator"], dates=saved.get("dates"))
    return read_log(table, **saved["keywords"])
