"""A price log's logging policy, as part of the saved document. Format version 1 has none."""

from __future__ import annotations

from typing import Any

import numpy as np

from revelation.propensities.boosting import Trees
from revelation.propensities.cells import Cells, Levels
from revelation.propensities.classes import Classes
from revelation.propensities.cuts import Cuts
from revelation.propensities.model import Model
from revelation.propensities.network import Network
from revelation.propensities.overlap import Chances
from revelation.propensities.prices import PriceLogging
from revelation.propensities.reference import Reference
from revelation.propensities.regression import Regression
from revelation.propensities.scores import Scores
from revelation.propensities.strata import Strata
from revelation.propensities.terms import Terms
from revelation.saving import encodings
from revelation.tables.encoding import Encoding

#: The format's name for each part, its class, and the names of its fields in the class's order.
_PARTS: dict[str, tuple[type, str]] = {
    "logging": (PriceLogging, "model offered exact made_from_price suspect"),
    "model": (Model, "strata chances classes reference rule drivers density upheld refuted"),
    "chances": (Chances, "actions strata key chance count"),
    "classes": (Classes, "least most centre atom"),
    "reference": (Reference, "feature ratio sign origin tick phase shift steps"),
    "strata": (Strata, "cells encoding scores cuts"),
    "cells": (Cells, "levels"),
    "levels": (Levels, "feature values exact"),
    "cuts": (Cuts, "splits"),
    "scores": (Scores, "columns edges regressions"),
    "regression": (Regression, "terms slopes network trees"),
    "terms": (Terms, "factors"),
    "network": (Network, "layers"),
    "trees": (Trees, "columns thresholds values"),
}


def dump(part: Any) -> Any:
    for name, (kind, fields) in _PARTS.items():
        if isinstance(part, kind):
            return {"part": name, **{field: dump(getattr(part, field)) for field in fields.split()}}
    if isinstance(part, Encoding):
        return {"part": "encoding", "columns": encodings.dump(part)}
    if isinstance(part, np.ndarray) and part.dtype.kind == "U":
        return {"part": "text", "values": part.tolist()}
    return list(map(dump, part)) if isinstance(part, tuple) else part


def restore(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return tuple(map(restore, saved)) if isinstance(saved, list) else saved
    if saved["part"] == "encoding":
        return encodings.restore(saved["columns"])
    if saved["part"] == "text":
        return np.array(saved["values"], str)
    kind, fields = _PARTS[saved["part"]]
    return kind(*(restore(saved[field]) for field in fields.split()))
