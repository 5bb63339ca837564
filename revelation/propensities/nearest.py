"""The nearest price on one side of a target that each customer could have been offered."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array
from revelation.propensities.classes import RANGES, Classes, window
from revelation.propensities.evidence import ENOUGH
from revelation.propensities.overlap import Chances


@dataclass(frozen=True)
class Windows:
    """For each entry of the chances, the classes at or under it that bound demand from above.

    A price with enough rows stands alone. Any other is pooled with the thin ones under it, up to a
    window's share of the stratum. If those are still too few, the next price that stands takes
    their place. The last entry is for "none". To look upwards, mirror everything.
    """

    classes: Classes
    key: Array
    first: Array
    last: Array
    chance: Array
    #: The mean of the classes' offsets.
    offset: Array
    pooled: Array

    @classmethod
    def of(cls, chances: Chances, classes: Classes, way: int, recorded: bool) -> Windows:
        """With `recorded` propensities, every price stands, however rare."""
        size, wide = chances.actions, window(chances.count.sum())
        line, action = np.divmod(chances.key, size)
        if way < 0:
            classes, action = classes.mirrored(), size - 1 - action
        order = np.argsort(line * size + action)
        line, action, chance, count = (
            x[order] for x in (line, action, chances.chance, chances.count)
        )

        def enough(rows: Array, share: Array) -> Array:
            return (rows >= ENOUGH) | (share >= wide / RANGES)

        stands = classes.atom[action] & (
            enough(np.bincount(action, count)[action], chance) | recorded
        )
        entry = np.arange(len(line))
        standing = np.maximum.accumulate(np.where(stands, entry, -1))
        start = np.searchsorted(line, line)
        mass, rows, moment = (
            np.append(0.0, np.cumsum(x)) for x in (chance, count, chance * classes.centre[action])
        )
        first = np.searchsorted(mass, mass[1:] - wide + 1e-9, "right") - 1
        first = np.maximum(first, np.maximum(standing + 1, start)).clip(max=entry)
        share = mass[entry + 1] - mass[first]
        pooled = ~stands & enough(rows[entry + 1] - rows[first], share)
        alone = np.where(standing >= start, standing, -1)
        mean = (moment[entry + 1] - moment[first]) / share.clip(1e-300)

        def column(together: Array, single: Array, none: float) -> Array:
            return np.append(np.where(pooled, together, np.append(single, none)[alone]), none)

        return cls(
            classes,
            line * size + action,
            first=column(action[first], action, 0),
            last=column(action, action, -1),
            chance=column(share, chance, 1.0),
            offset=column(mean, classes.centre[action], -np.inf),
            pooled=np.append(pooled, False),
        )

    def entry(self, line: Array, offset: Array) -> Array:
        """The last entry of each line that lies wholly at or under the offset, or −1."""
        start, under = (
            line * len(self.classes),
            self.classes.below(np.nan_to_num(offset, nan=-np.inf)),
        )
        entry = np.searchsorted(self.key, start + under, "right") - 1
        return np.where(self.key[entry] >= start, entry, -1)
