"""The prior of `gaps` for a declared list of prices, in place of a Dirichlet split of valuations.

A population is a demand curve: type k buys at the k lowest prices. The records show demand at the
prices that divide types which they tell apart. The rest of each draw comes from `Bridge`, around
a logit that is straight between those prices.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from revelation.arrays import Array
from revelation.processes.algebra import alike
from revelation.processes.price_lists import PriceList
from revelation.rewards.chains import TINY
from revelation.rewards.contexts import Posterior

_EDGE = 1e-12


def bridged(posterior: Posterior, seed: int) -> Posterior:
    """A context that shows fewer than two prices has no slope, and keeps its split."""
    process, masses = posterior.process, dict(posterior.masses)
    if not isinstance(process, PriceList):
        return posterior
    for context, channel in process.channels.items():
        shown = np.sort([max(group) for group in alike(channel)])[:-1]
        if 2 <= len(shown) < len(process.actions):
            prices = np.array(process.actions, float)
            masses[context] = _bridged(posterior.masses[context], prices, shown, seed)
    if all(masses[context] is drawn for context, drawn in posterior.masses.items()):
        return posterior
    prior = f"{posterior.prior} At untried prices, demand has the prior that a price log's has."
    return replace(posterior, masses=masses, prior=prior)


def _bridged(masses: Array, prices: Array, shown: Array, seed: int) -> Array:
    from revelation.demand import gaps  # Only now is JAX worth its import.
    from revelation.demand.bridge import Bridge
    from revelation.demand.grid import damping, reflected

    knots, draws = prices[shown], np.arange(len(masses))[:, None]
    demand = np.clip(1 - masses.cumsum(axis=1)[:, shown], _EDGE, 1 - _EDGE)
    mean = demand.mean(axis=0)
    customers = mean * (1 - mean) / (demand.var(axis=0) + _EDGE)
    chances = gaps.chances(knots, mean, customers if gaps.comparable(knots) else None)
    moved = Bridge.of(knots, prices, 1.0).drawn(chances, len(masses), np.random.default_rng(seed))
    logits, places = logit(demand), (knots - knots[0]) / np.ptp(knots)

    def straight(place: Array) -> Array:
        step = np.clip(np.searchsorted(places, place) - 1, 0, len(knots) - 2)
        passed = (place - places[step]) / np.diff(places)[step]
        return logits[draws, step] + passed * np.diff(logits, axis=1)[draws, step]

    end, mirror, rest = reflected((moved - knots[0]) / np.ptp(knots))
    slope = damping(knots) * (logits[:, -1:] - logits[:, :1])
    curve = expit(2 * straight(end) - straight(mirror) + rest * slope)
    return np.maximum(-np.diff(curve, axis=1, prepend=1.0, append=0.0), TINY)
