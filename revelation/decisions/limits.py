"""The prices that a decision may choose from."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.evaluation.curve import logged_prices, read_prices
from revelation.evaluation.fit import Fit
from revelation.logs.prices import distinct, down, up
from revelation.processes.kinds.valuations import PriceLog

MAX_LISTED = 200
_STEPS = 40


@dataclass(frozen=True)
class Limits:
    """A floor, a ceiling and any list of allowed prices, all in the log's stored direction."""

    least: float
    most: float
    listed: Array | None

    @classmethod
    def of(cls, sign: float, floor: Any, ceiling: Any, prices: Any) -> Limits:
        low, high = _end(floor, "floor", -math.inf), _end(ceiling, "ceiling", math.inf)
        if low > high:
            raise InputError(f"The floor, {low:g}, is above the ceiling, {high:g}.")
        listed = None
        if prices is not None:
            listed = read_prices(prices)
            listed = np.sort(sign * listed[(listed >= down(low)) & (listed <= up(high))])
            if not len(listed):
                raise InputError("None of the allowed prices lies between the floor and ceiling.")
            if len(listed) > MAX_LISTED:
                raise InputError(f"There are {len(listed)} prices; the limit is {MAX_LISTED}.")
        least, most = sorted((sign * low, sign * high))
        return cls(least, most, listed)

    def near(self, wanted: Array) -> Array:
        """The listed prices, or else the wanted ones moved within the limits. In order."""
        if self.listed is not None:
            return self.listed
        tidy = [float(f"{price:.12g}") for price in wanted]  # 25 × 1.1 is 27.500000000000004.
        return distinct(np.clip(tidy, self.least, self.most), np.ones(len(wanted)))[0]

    def candidates(self, log: PriceLog, fit: Fit, between: bool) -> Array:
        """The logged prices. With `between`, also a grid from the floor to the ceiling."""
        wanted, logging = logged_prices(log), fit.logging
        low = self.least if math.isfinite(self.least) else wanted[0]
        high = self.most if math.isfinite(self.most) else wanted[-1]
        if logging.reference.feature or not logging.classes.atom.all():
            repeated = logging.classes.centre[logging.classes.atom]
            wanted = rounded(wanted) if len(wanted) > _STEPS else wanted
            if not logging.reference.feature and len(repeated) <= _STEPS:
                wanted = np.append(wanted, repeated)
        if between and high > up(low):
            grid = rounded(np.linspace(low, high, _STEPS + 1))
            wanted = np.r_[wanted, low, high, np.clip(grid, low, high)]
        return self.near(wanted)


def rounded(prices: Array) -> Array:
    """Distinct prices in order, to the greatest power of ten that keeps most of them apart."""
    return np.round(prices, -math.floor(math.log10(np.median(np.diff(prices))) + 1e-6))


def _end(given: Any, name: str, default: float) -> float:
    if given is None:
        return default
    if isinstance(given, bool) or not isinstance(given, Real) or not math.isfinite(given):
        raise InputError(f"{name} must be a finite number, not {given!r}.")
    return float(given)
