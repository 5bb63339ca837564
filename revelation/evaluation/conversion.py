"""The share who buy under a policy: its value if every sale earned 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import TYPE_CHECKING

import numpy as np

from revelation.estimators.intervals import Estimate, Mean
from revelation.evaluation.draws import Scores
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.methods.records import Value
from revelation.evaluation.sums import Question
from revelation.processes.kinds.valuations import Priced
from revelation.processes.revelation import ROUNDING

if TYPE_CHECKING:
    from revelation.evaluation.methods.demand import Demand


def conversions(
    method: Demand, ladders: Sequence[Ladder], values: Sequence[Value]
) -> list[Estimate | None]:
    """For each policy, and then for the logging policy.

    Where every sale earns the same, that only scales the value, which saves a pass.
    """
    sales, scores = method.counting_sales(), Scores.alone(method.seed)
    margins = [_one_margin(ladder) if method.tariff.is_flat else 0.0 for ladder in ladders]
    others = (one.question for one, margin in zip(ladders, margins, strict=True) if not margin)
    counted = list(sales.ladders([sales.totalled(_counting(question)) for question in others]))
    shares = [
        Estimate(*(figure / margin for figure in astuple(value.value)))
        if margin
        else sales.value(counted.pop(0), scores).value
        for margin, value in zip(margins, values, strict=True)
    ]
    logged = ladders[0].terms.baseline
    return [*shares, Mean.of(logged.sale, (0, 1)).interval(method.level) if logged else None]


def _one_margin(ladder: Ladder) -> float:
    """What every sale earns, where that is one amount above 0; and otherwise 0."""
    margins = ladder.terms.revealed.range
    return margins.extent.most if margins.most.value > (1 - ROUNDING) * margins.extent.most else 0.0


def _counting(question: Question) -> Question:
    """An array or a function was read once, with its margins."""
    if not isinstance(rule := question.policy.rule, Priced):
        return question
    sales = rule._replace(margin=np.ones(len(rule.price)))
    return replace(question, policy=replace(question.policy, rule=sales))
