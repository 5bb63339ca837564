"""An encoding of the features, as part of the saved document."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from revelation.tables.encoding import Column, Encoding, Extend, Indicator, LevelMean, Numeric
from revelation.tables.table import plain_levels


def dump(encoding: Encoding) -> list[dict[str, Any]]:
    return [{"feature": column.feature, **_dump_column(column)} for column in encoding.columns]


def restore(saved: list[dict[str, Any]], extend: Extend | None = None) -> Encoding:
    return Encoding(tuple(map(_restore_column, saved)), extend)


def _dump_column(column: Column) -> dict[str, Any]:
    if isinstance(column, Numeric):
        curve = {"knots": column.knots, "scores": column.scores, "curved": column.curved}
        return {"kind": "numeric", **curve}
    if isinstance(column, Indicator):
        return {"kind": "indicator", "level": column.level, "share": column.share}
    means = np.array(list(column.means.values()))
    return {"kind": "level_mean", "levels": list(column.means), "means": means}


def _restore_column(saved: dict[str, Any]) -> Column:
    feature = saved["feature"]
    if saved["kind"] == "numeric":
        return Numeric(feature, saved["knots"], saved["scores"], saved["curved"])
    if saved["kind"] == "indicator":
        return Indicator(feature, _levels([saved["level"]])[0], saved["share"])
    means = zip(_levels(saved["levels"]), saved["means"].tolist(), strict=True)
    return LevelMean(feature, dict(means))


def _levels(saved: list[str | None]) -> list[Any]:
    """A file may hold them in any spelling."""
    return plain_levels(pl.Series(saved, dtype=pl.String)).to_list()
