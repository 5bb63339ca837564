"""A price log's part of the saved document, written only when the user asks for the rows."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
import polars as pl

from revelation.errors import InputError
from revelation.logs.pricing import PricingLog
from revelation.logs.read import read_log
from revelation.tables.table import Table

_AS_GIVEN = ("price", "bought", "lower", "upper", "features", "propensity", "count", "cluster")


def dump(result: Any) -> dict[str, Any]:
    """The table as Parquet, and the keywords of `read_log`."""
    log = getattr(result, "log", None)
    if not isinstance(log, PricingLog):
        raise InputError("Rows can be saved only with a result that holds a price log.")
    table, columns, parquet = log.in_memory("Saving the rows").table, log.columns, io.BytesIO()
    table.frame.write_parquet(parquet)
    keywords = {role: getattr(columns, role) for role in _AS_GIVEN}
    return {
        "parquet": np.frombuffer(parquet.getvalue(), np.uint8),
        "decimal": table.decimal,
        "separator": table.separator,
        "dates": table.dates,
        "keywords": {
            **keywords,
            "logging": columns.logging and {repr(a): p for a, p in columns.logging.items()},
            "margin": columns.margin.text,
            "rising": columns.rising,
            "categories": columns.categories,
        },
    }


def restore(saved: dict[str, Any]) -> PricingLog:
    frame = pl.read_parquet(saved["parquet"].tobytes())
    table = Table(frame, saved["decimal"], saved["separator"], dates=saved.get("dates"))
    return read_log(table, **saved["keywords"])
