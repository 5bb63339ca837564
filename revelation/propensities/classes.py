"""Offsets as ordered classes: each one by itself where they repeat, and else narrow ranges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array
from revelation.logs.prices import distinct, down, up
from revelation.tables.encoding import quantile_groups

#: With more distinct prices than this, they are taken to vary continuously.
MAX_PRICES = 5_000
#: So they are with more than this many, if they average fewer rows than that.
FEW_PRICES, _REPEATS = 20, 3
#: Ranges in one window.
RANGES = 4
#: A range ends at a gap this many times the usual one, which chance gives once in 10⁹.
_HOLE = 30


@dataclass(frozen=True)
class Classes:
    """An atom is one offset that the logging policy keeps giving."""

    least: Array
    most: Array
    centre: Array
    atom: Array

    def __len__(self) -> int:
        return len(self.centre)

    @classmethod
    def atoms(cls, values: Array) -> Classes:
        return cls(values, values, values, np.ones(len(values), bool))

    @classmethod
    def learn(cls, offset: Array, weight: Array, repeats: float = _REPEATS) -> Classes:
        values, mass, _ = distinct(offset, weight)
        if len(values) <= max(FEW_PRICES, min(MAX_PRICES, mass.sum() / repeats)):
            return cls.atoms(values)
        ranges = int(RANGES / window(mass.sum()))
        atom = mass >= max(mass.sum() / ranges / 2, 2 * _REPEATS)
        group, gaps = quantile_groups(mass, ranges), np.diff(values)
        hole = gaps > max(_HOLE * np.median(gaps), np.ptp(values) / ranges)
        starts = np.flatnonzero(np.r_[True, (np.diff(group) > 0) | atom[1:] | atom[:-1] | hole])
        centre = np.add.reduceat(values * mass, starts) / np.add.reduceat(mass, starts)
        least, most = values[starts], values[np.append(starts[1:], len(values)) - 1]
        return cls(least, most, np.clip(centre, least, most), atom[starts])

    def of(self, offset: Array) -> Array:
        """Each offset's class, or −1."""
        at = np.searchsorted(down(self.least), offset, "right") - 1
        return np.where(offset <= up(self.most)[at], at, -1)

    def below(self, offset: Array) -> Array:
        """The last class that lies wholly at or under each offset, or −1."""
        return np.searchsorted(down(self.most), offset, "right") - 1

    def mirrored(self) -> Classes:
        """The classes of the negated offsets."""
        return Classes(-self.most[::-1], -self.least[::-1], -self.centre[::-1], self.atom[::-1])


def window(customers: float) -> float:
    """The share of customers on each side of a price that bounds its demand, where prices vary
    continuously. This rate balances the width of the bounds against their sampling error."""
    return 0.7 * min(customers, 1e6) ** (-1 / 3)
