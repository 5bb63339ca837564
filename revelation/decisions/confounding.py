"""How much hidden confounding would reverse the sign of a lift.

A log shows what it earned, and some of what a policy would earn: its revealed bounds [L, U]. Only
the rest needs the assumption that offers were unrelated to customers' rewards. A value V puts
q = (V − L)/(U − L) of that rest down as earned: in pricing, the chance of a sale among customers
who did not reveal what they would do. Confounding of strength Γ divides or multiplies the odds of
q by Γ. Where a row reveals only its own action, that is Rosenbaum's Γ: buyers and refusers who
look alike differ by that factor in their odds of getting the policy's action.

A tilt of at most Γ for each customer tilts the pooled odds by at most Γ, so the figure errs low.
"""

from __future__ import annotations

from dataclasses import dataclass

from revelation.evaluation.policy_result import PolicyResult

#: An estimate at a revealed bound has infinite odds only by sampling error.
_EDGE = 0.005


@dataclass(frozen=True)
class Confounding:
    """A strength is None where no confounding suffices, since the revealed bounds forbid it."""

    #: The share q of the unrevealed reward that the result counts as earned.
    assumed: float
    #: The share at which the lift would be zero.
    break_even: float | None
    #: The Γ at which the lift's estimate reaches zero.
    to_reverse: float | None
    #: The Γ at which its interval reaches zero; 1 where it does already.
    to_doubt: float | None


def confounding(policy: PolicyResult) -> Confounding | None:
    """None where there is no lift, or the lift is zero by construction."""
    lift, bounds = policy.lift, policy.revealed_bounds
    if lift is None or lift.lower == lift.upper == 0:
        return None
    span = bounds.high - bounds.low
    if span <= 0:
        return Confounding(0.0, None, None, None if lift.lower * lift.upper > 0 else 1.0)
    place = (policy.value.estimate - bounds.low) / span
    assumed = min(max(place, _EDGE), 1 - _EDGE)
    nearest = min(max(0.0, lift.lower), lift.upper)

    def share(drop: float) -> float | None:
        needed = assumed - drop / span
        return needed if 0 < needed < 1 else None

    def strength(needed: float | None) -> float | None:
        if needed is None:
            return None
        ratio = assumed * (1 - needed) / (needed * (1 - assumed))
        return max(ratio, 1 / ratio)

    even = share(lift.estimate)
    return Confounding(assumed, even, strength(even), strength(share(nearest)))
