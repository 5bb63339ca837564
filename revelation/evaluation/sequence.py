"""Intervals for a running test, which stay valid however often it is checked."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.betting import Betting
from revelation.estimators.scavenging import Scavenged, Scavenging
from revelation.evaluation.methods.regression import Regression
from revelation.evaluation.options import Options
from revelation.evaluation.sums import Pass
from revelation.keywords import known_keywords
from revelation.logs.batch import BLOCK, pick
from revelation.logs.log import Log, checked
from revelation.logs.policies import Policy
from revelation.logs.rewards import Rewards
from revelation.processes.kinds.slates import Slates
from revelation.processes.kinds.unordered import Unordered
from revelation.processes.revelation import ROUNDING
from revelation.rewards.regression import Featureless

if TYPE_CHECKING:
    import pandas as pd

MAX_LOOKS = 10_000


@known_keywords
def confidence_sequence(
    log: Log[Any, Any], policy: Any, *, by: str | None = None, level: float = 0.95
) -> pd.DataFrame:
    """The interval after each look at a growing log: columns rows, lower and upper.

    With probability `level`, the policy's value lies in all of them at once, even if the logging
    policy learns as it goes.

    Args:
        log: A general log, in memory.
        policy: One policy, as for `evaluate`.
        by: A column such as the day. Default: 50 looks, in the order of the rows.
        level: The coverage of the whole sequence.
    """
    import pandas as pd

    revelation = checked(log).revelation
    if not isinstance(revelation, Unordered) or isinstance(revelation, Slates):
        raise InputError("A confidence sequence needs a general log of actions and rewards.")
    method, part = Regression(log, Options(level)), log.in_memory("A confidence sequence")
    question = method.question(method.checked(Policy("policy", policy)))
    job = Pass(revelation, method.logging, Featureless(method.tally), [question], (), BLOCK)
    choice, setting = revelation.choice(part, question.policy), method.setting()
    names, look = _looks(part, by)
    order = np.argsort(look, kind="stable")
    places = np.split(order, np.searchsorted(look[order], np.arange(1, len(names))))
    batches = [part.take(rows, table=part.table) for rows in places]
    looks = (
        next(job.nuisances(batch, [pick(choice, rows)], job.outcomes.at(batch)))
        for batch, rows in zip(batches, places, strict=True)
    )
    sharp = job(part)[0].averaged().sharp
    supported = sharp.unsupported.value < ROUNDING
    if method.recorded or question.policy.on_policy:
        heaviest = sharp.low.possible_weights.most if supported else None
        bets = accumulate(map(Betting(setting).bets, looks))
        limits = [tuple(map(revelation.from_unit, b.interval(level, heaviest))) for b in bets]
    else:
        totals: list[Any] = list(accumulate(map(Scavenging(setting).terms, looks)))
        if not isinstance(totals[-1], Scavenged) or part.cluster is not None:
            raise InputError(
                "A confidence sequence needs recorded propensities, or independent rows whose "
                "actions ignore the features."
            )
        if not supported:
            raise InputError("The policy takes an action that the log never shows.")
        # Until each of the policy's actions has been tried, the value may be anything.
        reach = totals[-1].reach
        limits = [
            replace(total, reach=reach).limits(setting, level, adaptive=True)
            if total.times[reach > 0].all()
            else revelation.reward_range
            for total in totals
        ]
    lower, upper = np.transpose(limits)
    rows = np.cumsum([round(batch.size) for batch in batches])
    return pd.DataFrame({"rows": rows, "lower": lower, "upper": upper}, pd.Index(names, name=by))


def _looks(rows: Rewards, by: str | None) -> tuple[Array, Array]:
    """The looks' names, and each row's look. A cluster counts once its last row is in."""
    if by is None:
        when = np.arange(len(rows)) * min(len(rows), 50) // len(rows) + 1
    else:
        column = rows.table.meant(by)
        rows.table.refuse(by, column.is_null(), "names no time")
        whole = column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < 2**53)).all()
        when = (column.cast(int) if whole else column).to_numpy()
    names, look = np.unique(when, return_inverse=True)
    if len(names) > MAX_LOOKS:
        raise InputError(
            f"{by!r} has {len(names):,} values; the limit is {MAX_LOOKS:,} looks. "
            "Use a coarser column, such as the day."
        )
    if rows.cluster is not None:
        last = np.zeros(rows.cluster.max() + 1, np.intp)
        np.maximum.at(last, rows.cluster, look)
        look = last[rows.cluster]
    return names, look
