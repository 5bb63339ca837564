"""What the model of the logging policy is learned from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from revelation.arrays import Array
from revelation.logs.batch import pick


class Rows(NamedTuple):
    features: pl.DataFrame
    #: Prices, or the codes of unordered actions.
    action: Array
    #: How many independent draws of the action each row is worth.
    weight: Array
    propensity: Array | None = None

    def where(self, kept: Array) -> Rows:
        return self if kept.all() else pick(self, kept.nonzero()[0])


#: Applies a function to the `Rows` of the whole log, a block at a time, and adds the answers.
Total = Callable[[Callable[[Rows], Any]], Any]
