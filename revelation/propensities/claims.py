"""What the user says of how actions were drawn, checked by the same held-out log loss."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array
from revelation.logs.roles import Roles
from revelation.propensities.classes import FEW_PRICES
from revelation.propensities.evidence import FINDING, OVERRULING, dirichlet_loss, tally
from revelation.propensities.scales import Scale
from revelation.propensities.strata import Account, best_account, best_table, best_within

#: Nats a row by which any recorded propensities may be off.
_SLACK = 0.001
#: Standard errors by which weights must average under 1 to show that some could not get an action.
SHORTFALL = 4.0


@dataclass(frozen=True)
class Claims:
    #: The columns within whose cells actions were random: none for `randomised`. None if not said.
    within: tuple[str, ...] | None = None
    reference: str | None = None
    #: Whether the actions are given as a list, which no reference then measures.
    listed: bool = False
    #: Whether each row is one draw of an action, so that its propensity can be checked, and so
    #: that a rule could have set it. The ends of an interval are not, nor are the members of a set.
    draws: bool = True

    @classmethod
    def of(cls, roles: Roles, draws: bool) -> Claims:
        within = () if roles.randomised else roles.randomised_within or None
        return cls(within, roles.reference, bool(roles.logging), draws)


def randomised(scale: Scale, within: tuple[str, ...]) -> Account | None:
    """The table of the stated columns; None if something else predicts the actions within it."""
    features, label, weight = scale.rows.features, scale.label, scale.rows.weight
    claimed = best_table(features.select(within), label, weight, within)
    if within:
        table = best_table(features, label, weight, within)
        rival = best_within(table, features, label, weight, True)
    else:
        rival = best_account(scale.table, features, label, scale.offset, weight, True)
    # The rival's saving is already net of a finding's.
    return None if rival.saving - claimed.saving > OVERRULING - FINDING else claimed


def recorded(scale: Scale, account: Account) -> tuple[bool, bool]:
    """Whether the propensities stand, and whether they are densities.

    True ones lose c nats more than another account with probability at most exp(−c). A density
    times the tick is a probability, and the reading whose loss is nearer the account's is taken.
    """
    rows, classes = scale.rows, scale.classes
    assert rows.propensity is not None
    mass = tally(scale.label, rows.weight)[1]
    ours = dirichlet_loss(mass, np.full(len(mass), 0.5)) - account.saving + scale.within
    excess = -rows.weight @ (np.log(rows.propensity + _rounding(rows.propensity)) + _SLACK) - ours
    if classes is None or len(classes) <= FEW_PRICES:
        return bool(excess <= OVERRULING), False
    # Ranges are cut to fit the sample, which flatters them by the gap between each two.
    excess -= 2 * np.count_nonzero(~classes.atom)
    as_density = excess - rows.weight.sum() * np.log(scale.tick)
    certain = rows.propensity.min() == rows.propensity.max() == 1 and np.ptp(rows.action) > 1
    if abs(as_density) < abs(excess) - FINDING and not certain:
        return bool(as_density <= OVERRULING), True
    return bool(excess <= OVERRULING and rows.propensity.max() <= 1), False


def _rounding(propensity: Array) -> float:
    """Half of the last decimal, as in a third written 0.33. Multiples of 0.05 are exact."""
    for unit, half in ((0.05, 0.0), (0.01, 0.005), (0.001, 0.0005)):
        if np.allclose(propensity / unit, np.round(propensity / unit), rtol=1e-6, atol=0):
            return half
    return 0.0


def falls_short(scale: Scale) -> bool:
    """Whether some action's weights 1[b = a]/p average under 1, so that not all could get it."""
    rows, customers = scale.rows, scale.rows.weight.sum()
    assert rows.propensity is not None
    total, squares = (np.bincount(scale.label, rows.weight / rows.propensity**k) for k in (1, 2))
    total, squares = total[total > 0], squares[total > 0]
    return bool((customers - total > SHORTFALL * np.sqrt(squares * customers / total)).any())
