"""Policy learners for a general log. Each fitted one is a policy that `evaluate` takes."""

from revelation.decisions.learners.reductions import ArgmaxRegression, ImportanceWeighted
from revelation.decisions.learners.trees import CostSensitive, FilterOffsetTree, OffsetTree

__all__ = [
    "ArgmaxRegression",
    "CostSensitive",
    "FilterOffsetTree",
    "ImportanceWeighted",
    "OffsetTree",
]
