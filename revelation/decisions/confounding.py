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

import math
from dataclasses import dataclass

from scipy.optimize import brentq
from scipy.special import expit, logit

from revelation.evaluation.policy_result import PolicyResult

#: An estimate at a revealed bound has infinite odds only by sampling error.
_EDGE = 0.005
#: A tilt of the log odds past which nothing more moves.
_FAR = 30.0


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


def confounding(policy: PolicyResult, baseline: PolicyResult | None = None) -> Confounding | None:
    """None where there is no lift, or the lift is zero by construction.

    A baseline that is not the logging policy has its own share q, which is tilted the other way.
    """
    lift = policy.lift
    if lift is None or lift.lower == lift.upper == 0:
        return None
    (span, assumed), (other_span, other) = _unrevealed(policy), _unrevealed(baseline)
    if span + other_span <= 0:
        return Confounding(0.0, None, None, None if lift.lower * lift.upper > 0 else 1.0)

    def tilted(share: float, log_odds: float) -> float:
        return float(expit(logit(share) + log_odds))

    def dropped(tilt: float) -> float:
        own, gained = assumed - tilted(assumed, -tilt), tilted(other, tilt) - other
        return span * own + other_span * gained

    def needed(drop: float) -> float | None:
        """The logarithm of Γ, with the sign of the drop."""
        if not dropped(-_FAR) < drop < dropped(_FAR):
            return None
        return brentq(lambda tilt: dropped(tilt) - drop, -_FAR, _FAR) if drop else 0.0

    even, doubt = needed(lift.estimate), needed(min(max(0.0, lift.lower), lift.upper))
    strengths = (None if tilt is None else math.exp(abs(tilt)) for tilt in (even, doubt))
    return Confounding(assumed, None if even is None else tilted(assumed, -even), *strengths)


def _unrevealed(policy: PolicyResult | None) -> tuple[float, float]:
    """U − L, and q."""
    if policy is None or (span := policy.revealed_bounds.high - policy.revealed_bounds.low) <= 0:
        return 0.0, 0.5
    place = (policy.value.estimate - policy.revealed_bounds.low) / span
    return span, min(max(place, _EDGE), 1 - _EDGE)
