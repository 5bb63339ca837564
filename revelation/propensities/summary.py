"""What the outcome model is told of the logging policy.

p(·|x) holds whatever the actions were set on, so given it the action is independent of the
features (Rosenbaum and Rubin 1983). A smooth outcome model may not find it by itself.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.propensities.model import Model

#: Unordered actions whose shares are given: the most common ones.
_SHARES = 3


def summary(model: Model, features: pl.DataFrame, rows: int) -> dict[str, Array]:
    """Each stratum's mean offset or shares of actions.

    A stratum's mean includes the row's own action, as it must: given a stratum's counts, which of
    its rows got which action is a random permutation. Left out, the own action would again tell
    of the stratum. Under a rule there is no summary, since it would be the action itself.
    """
    chances = model.chances
    if model.rule or model.strata.constant:
        return {}
    line, action = np.divmod(chances.key, chances.actions)
    if model.classes is None:
        common = np.argsort(-model.totals, kind="stable")[: min(_SHARES, chances.actions - 1)]
        values = [action == code for code in common]
    else:
        values = [model.classes.centre[action]]
    size, own = np.bincount(line, chances.count, len(chances.strata) + 1), model.line(features, rows)
    columns = []
    for value in values:
        total = np.bincount(line, chances.count * value, len(size))
        mean = np.divide(total, size, out=np.full(len(size), total.sum() / size.sum()), where=size > 0)
        columns.append(mean[own])
    return {f"logging policy {at + 1}": column for at, column in enumerate(columns)}
