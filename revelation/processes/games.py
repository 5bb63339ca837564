"""A process as a game of partial monitoring, in which a learner may play any action.

The four classes are those of Bartók, Pál and Szepesvári (2011). Over T rounds the least regret that
can be guaranteed is 0, or of order √T, T^(2/3) or T.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import combinations
from typing import Literal

import numpy as np
import sympy as sp

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.processes.algebra import blind_direction
from revelation.processes.declaration import Declaration
from revelation.processes.exact import floats
from revelation.processes.programs import feasible_minimum

Observability = Literal["trivial", "locally observable", "globally observable", "hopeless"]
MOST_ACTIONS = 50
#: A lead under this share of the rewards' range is rounding.
_ROUNDING = 1e-9


def observability(process: Declaration, context: Hashable) -> Observability:
    """An action is Pareto optimal if, duplicates aside, it alone is best in some population. Two
    such are neighbours if they tie for best on a set with one dimension less than the populations.

    Globally observable: the signals of all actions identify the difference of any two neighbours.
    Locally: so do the signals of the actions that are best wherever those two tie.
    """
    if process.values is None:
        raise InputError("A game needs rewards. Declare the process with one: a loss is −reward.")
    if len(process.actions) > MOST_ACTIONS:
        raise InputError(f"The limit for observability is {MOST_ACTIONS} actions.")
    exact = np.vectorize(sp.sympify, otypes=[object])(np.array(process.values, object).T)
    rewards = floats(exact)
    rewards /= np.ptp(rewards) or 1
    channel = process.channel(dict.fromkeys(process.actions, sp.S.One), context)
    distinct = {tuple(line): a for a, line in enumerate(exact)}.values()
    optimal = [a for a in distinct if _can_lead(rewards, a, a, _between(rewards, a, a))]
    if len(optimal) == 1:
        return "trivial"
    # Neighbours join every Pareto optimal action to every other, so their differences add up.
    if any(blind_direction(channel, exact[a] - exact[optimal[0]]) for a in optimal[1:]):
        return "hopeless"
    for a, b in combinations(optimal, 2):
        tied = _between(rewards, a, b)
        local = [o for c in np.flatnonzero(tied) for o in channel.strata[c]]
        if _can_lead(rewards, a, b, tied) and blind_direction(
            channel.only(local), exact[a] - exact[b]
        ):
            return "globally observable"
    return "locally observable"


def _between(rewards: Array, a: int, b: int) -> Array:
    """The actions whose rewards are a mix of those of a and b."""
    step, offsets = rewards[b] - rewards[a], rewards - rewards[a]
    share = np.clip(offsets @ step / (step @ step or 1), 0, 1)
    return np.abs(offsets - np.outer(share, step)).max(axis=1) < _ROUNDING


def _can_lead(rewards: Array, a: int, b: int, tied: Array) -> bool:
    """Whether some population has a and b equal, and ahead of every action that is not `tied`."""
    behind, size = rewards[~tied] - rewards[a], rewards.shape[1]
    solution = feasible_minimum(
        np.r_[np.zeros(size), -1],  # The last unknown is the lead.
        A_ub=np.c_[behind, np.ones(len(behind))],
        b_ub=np.zeros(len(behind)),
        A_eq=[np.r_[np.ones(size), 0], np.r_[rewards[a] - rewards[b], 0]],
        b_eq=[1, 0],
        bounds=(0, 1),
    )
    return solution is not None and solution[-1] > _ROUNDING
