"""The terms on which a recommendation is made."""

from __future__ import annotations

from dataclasses import dataclass

from revelation.evaluation.policy_result import Lift

OBJECTIVES = {
    "supported": "the highest expected reward that the log supports",
    "mean": "the highest value, trusting the prior at unlogged prices",
    "worst": "the highest worst case within the sharp bounds",
    "regret": "the least worst-case regret within the sharp bounds",
}


@dataclass(frozen=True)
class Terms:
    """Each field is the keyword of `optimize` that has its name."""

    objective: str
    floor: float | str | None
    ceiling: float | str | None
    min_conversion: float | None
    confidence: float

    def change(self, lift: Lift | None, broken: bool) -> bool | None:
        """Whether to switch from a baseline, which may have `broken` a constraint."""
        if lift is None:
            return None
        same = lift.lower == lift.upper == 0
        return not same and bool(broken or lift.probability_positive >= self.confidence)
