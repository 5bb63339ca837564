"""The rows of a price log.

Every row says `lower ≤ v < upper` about a valuation v, or gives v where the two are equal.
Where acceptance rises with the amount, all amounts are stored negated, so that the code behind
the door only ever sees demand that falls.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from revelation.arrays import Array
from revelation.logs.batch import Batch


@dataclass(frozen=True, eq=False, kw_only=True)
class Offers(Batch):
    lower: Array
    upper: Array
    #: Whether the rows are intervals, with no logged price.
    intervals: bool = False
    #: The price of each column of `logging`, in order.
    listed: tuple[float, ...] = ()
    #: What each row really earned, where the log says so.
    reward: Array | None = None

    @property
    def contents(self) -> list[Array]:
        given = self.lower, self.upper, self.propensity, self.reward
        return [column for column in given if column is not None]

    @property
    def earned(self) -> Array:
        assert self.reward is not None
        return self.reward

    @cached_property
    def bought(self) -> Array:
        """For single offers, the outcome."""
        return np.isfinite(self.lower).astype(float)

    @cached_property
    def price(self) -> Array:
        """For single offers, the logged price."""
        return np.where(self.bought, self.lower, self.upper)

    @property
    def exact(self) -> Array:
        """Where the valuation itself was seen."""
        return self.lower == self.upper

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """Every finite interval end, and its row. For single offers, the prices in row order."""
        both = np.column_stack([self.lower, self.upper])
        kept = np.isfinite(both)
        kept[:, 1] &= self.upper > self.lower
        return both[kept], np.nonzero(kept)[0]
