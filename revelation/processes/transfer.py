"""Importance weights for a policy that follows the logged price, and so is itself random.

Among comparable customers, the policy sends some margin to each price. The rows that were offered
that price share it equally. Both are totals over the whole log, whatever its order or partitions.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array


@dataclass(frozen=True)
class Transfer:
    """A cell is a price among comparable customers. Those of two parts of a log add up."""

    cell: Array
    #: The customers who were offered each cell's price, and the margin that is sent to it.
    offered: Array
    sent: Array

    @classmethod
    def of(cls, cell: Array, offered: Array, sent: Array) -> Transfer:
        """From entries whose cells may repeat."""
        cells, at = np.unique(cell, return_inverse=True)
        return cls(cells, np.bincount(at, offered), np.bincount(at, sent))

    def __add__(self, other: Transfer) -> Transfer:
        return Transfer.of(*map(np.append, vars(self).values(), vars(other).values()))

    def weight(self, cell: Array) -> Array:
        """For rows of the log, given the cell of each one's logged price, or −1 for none."""
        at = np.searchsorted(self.cell, cell)
        return (cell >= 0) * self.sent[at] / np.where(self.offered[at], self.offered[at], np.inf)
