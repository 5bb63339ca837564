"""Intervals for a running test, which stay valid however often it is checked."""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.scavenging import adaptive_interval
from revelation.evaluation.bandit import Models
from revelation.evaluation.bandit_scavenging import totals
from revelation.evaluation.bandit_weights import Weights, weigh
from revelation.evaluation.evaluate import check_options
from revelation.logs.bandit_log import BanditLog
from revelation.logs.bandit_policies import read_policy

if TYPE_CHECKING:
    import pandas as pd

MAX_LOOKS = 10_000


def confidence_sequence(
    log: BanditLog, policy: Any, *, by: str | None = None, level: float = 0.95
) -> pd.DataFrame:
    """The interval after each look at a growing log: columns rows, lower and upper.

    With probability `level`, the policy's value lies in all of them at once, even if the logging
    policy learns as it goes. `by` names a column such as the day; by default there are 50 looks,
    in the order of the rows.
    """
    import pandas as pd

    check_options(level, 0)
    if not isinstance(log, BanditLog) or log.slot is not None:
        raise InputError("A confidence sequence needs a general log of actions and rewards.")
    target = read_policy(log, "policy", policy)
    weights = weigh(log, target, Models(log).support_for(target), None)
    names, look = _looks(log, by)
    order = np.argsort(look, kind="stable")
    batches = np.split(order, np.searchsorted(look[order], np.arange(1, len(names))))
    if weights.support.recorded or target.on_policy:
        limits = [bets.interval(level) for bets in accumulate(map(weights.bets, batches))]
    elif weights.support.source == "independent" and target.rule and log.cluster is None:
        limits = _scavenged(weights, batches, level)
    else:
        raise InputError(
            "A confidence sequence needs recorded propensities, or independent rows whose "
            "actions ignore the features."
        )
    lower, upper = np.transpose([list(map(log.from_unit, pair)) for pair in limits])
    rows = np.cumsum([len(b) if log.thinned else round(log.count[b].sum()) for b in batches])
    return pd.DataFrame({"rows": rows, "lower": lower, "upper": upper}, pd.Index(names, name=by))


def _looks(log: BanditLog, by: str | None) -> tuple[Array, Array]:
    """The looks' names, and each row's look. A cluster counts once its last row is in."""
    if by is None:
        when = np.arange(len(log)) * min(len(log), 50) // len(log) + 1
    else:
        column = log.table.meant(by)
        log.table.refuse(by, column.is_null(), "names no time")
        whole = column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < 2**53)).all()
        when = (column.cast(int) if whole else column).to_numpy()
    names, look = np.unique(when, return_inverse=True)
    if len(names) > MAX_LOOKS:
        raise InputError(f"{by!r} has {len(names):,} values; the limit is {MAX_LOOKS:,} looks.")
    if log.cluster is not None:
        last = np.zeros(log.cluster.max() + 1, np.intp)
        np.maximum.at(last, log.cluster, look)
        look = last[log.cluster]
    return names, look


def _scavenged(weights: Weights, batches: list[Array], level: float) -> list[tuple[float, float]]:
    """Until each of the policy's actions has been tried, the value may be anything."""
    if weights.supported.min() < 1 - 1e-9:
        raise InputError("The policy takes an action that the log never shows.")
    earned, times, reach = zip(*(totals(weights, rows) for rows in batches), strict=True)
    return [
        adaptive_interval(total, tried, 1 - level, reach[0]) if tried.all() else (0.0, 1.0)
        for total, tried in zip(np.cumsum(earned, 0), np.cumsum(times, 0), strict=True)
    ]
