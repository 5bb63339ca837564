"""Whether a declared process could have produced a log's counts, allowing for chance."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, ndtr

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.evaluation.minorants import Counts
from revelation.processes.cones import TooLarge
from revelation.processes.implications import Face, Inequality, faces, most_broken, tightest
from revelation.processes.records import Channel, sparse

#: The probability that a log of the declared process is refused, at most.
LEVEL = 0.001
#: The work that may go into listing every inequality.
_LISTING = 500_000


def refuse_incompatible(
    channels: Mapping[Hashable, Channel], counts: Mapping[Hashable, Array]
) -> None:
    """Test each context, and together all that have one rule and one logging policy."""
    alike: dict[Hashable, list[Hashable]] = {}
    for x, channel in channels.items():
        alike.setdefault((channel, channel.propensities), []).append(x)
    pools = [pool for pool in alike.values() if len(pool) > 1]
    # The pools take half of the level, since a fault in the declaration is seldom one context's.
    tests = [(pool, LEVEL / 2 / len(pools)) for pool in pools]
    tests += [([x], LEVEL / (2 if pools else 1) / len(channels)) for x in channels]
    for pool, tail in tests:
        sample = Counts(channels[pool[0]], np.sum([counts[x] for x in pool], axis=0))
        if not sample.size or not (inequality := refuted(sample, tail)):
            continue
        if len(pool) > 1:
            weights = {r._replace(context=None): w for r, w in inequality.weights.items()}
            inequality = replace(inequality, weights=weights)
        raise InputError(
            f"No population fits these counts{f', over {len(pool)} contexts' * (len(pool) > 1)}, "
            f"so there are no bounds. {inequality.breach} Chance does not explain that, at the "
            f"{LEVEL:.1%} level. A type may be missing, the rule may be wrong, or actions may "
            "depend on the hidden type."
        )


def refuted(sample: Counts, tail: float) -> Inequality | None:
    """An inequality whose left side has a lower confidence limit above its right side.

    Half of `tail` is shared among the process's own inequalities. The other half is for the one
    that these rates break most, with Scheffé's allowance for a choice among all weights.
    """
    channel, trials = sample.channel, []
    if (listed := _listed(channel)) is not None:
        every, matrix = listed
        trials = [
            (every[k], tail / 2 / len(every)) for k in np.flatnonzero(matrix @ sample.rates > 1)
        ]
    if listed is None or len(trials) > 1:  # Several may be broken by more together than alone.
        freedom = max(len(channel.records) - len(channel.strata), 1)
        trials.append(
            (most_broken(channel, sample.rates), ndtr(-np.sqrt(chdtri(freedom, tail / 2))))
        )
    for face, own in trials:
        left = sample.mean(sparse([face.weights], len(sample.rates)).toarray()[0])
        if left.estimate > 1 and left.lower(own) > 1 + 1e-9:
            return face.named(channel, left.estimate)
    return None


@lru_cache(maxsize=128)
def _listed(channel: Channel) -> tuple[list[Face], Array] | None:
    """Every implication with a limit of 1, an equation as two, and their weights in floats."""
    try:
        listed = faces(channel, _LISTING)
    except TooLarge:
        return None
    every = [
        tightest(channel, {o: sign * weight for o, weight in face.weights.items()})
        for face in listed
        for sign in (1, -1)[: 1 + (face.relation == "=")]
    ]
    return every, sparse([face.weights for face in every], len(channel.records)).toarray()
