"""Logged prices as a few ordered classes, measured against a list price where they follow one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.prices import distinct, down, up
from revelation.tables.encoding import quantile_groups, standardised

#: With more distinct prices than this, they are taken to vary continuously.
MAX_PRICES = 5_000
_RATIO_STEP = 0.005


@dataclass(frozen=True)
class Anchor:
    """Turns a price into an offset: itself, its ratio to a feature, or its distance from one."""

    feature: str | None = None
    ratio: bool = False
    sign: float = 1.0
    #: Added to distances, so that equal ones agree within a relative tolerance even at zero.
    shift: float = 0.0
    #: Prices are rounded to this, which blurs their ratios.
    tick: float = 0.0

    def offset(self, features: pl.DataFrame, price: Array) -> Array:
        if self.feature is None:
            return price
        listed = self._listed(features)
        if not self.ratio:
            return price - listed + self.shift
        rounded = np.round(price / listed / _RATIO_STEP) * _RATIO_STEP
        blur = np.minimum(0.501 * self.tick, 0.4 * _RATIO_STEP * listed)
        with np.errstate(invalid="ignore"):
            return np.where(np.abs(rounded * listed - price) <= blur, rounded, price / listed)

    def price(self, features: pl.DataFrame, offset: Array) -> Array:
        if self.feature is None:
            return offset
        listed = self._listed(features)
        return offset * listed if self.ratio else offset + listed - self.shift

    def _listed(self, features: pl.DataFrame) -> Array:
        assert self.feature
        listed = features[self.feature].fill_null(1.0).to_numpy()
        return np.maximum(listed, 1e-300) if self.ratio else self.sign * listed


@dataclass(frozen=True)
class Classes:
    """Ordered ranges of offsets. An atom is one offset that the logging policy keeps giving."""

    least: Array
    most: Array
    centre: Array
    atom: Array

    def __len__(self) -> int:
        return len(self.centre)

    @classmethod
    def learn(cls, offsets: Array, weight: Array, stated: bool) -> Classes:
        """`stated` says that the log records propensities, which only atoms can have."""
        values, mass, _ = distinct(offsets, weight)
        if is_discrete(values, mass, stated):
            return cls(values, values, values, np.ones(len(values), bool))
        bins = int(4 / window(mass.sum()))
        atom = mass >= max(mass.sum() / bins / 2, 5)
        group = quantile_groups(mass, bins)
        hole = np.diff(values) > max(30 * np.median(np.diff(values)), np.ptp(values) / bins)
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


def is_discrete(values: Array, mass: Array, stated: bool) -> bool:
    repeats = mass.sum() / len(values)
    return len(values) <= 20 or (len(values) <= MAX_PRICES and repeats >= (1.25 if stated else 3))


def best_anchor(features: pl.DataFrame, price: Array, weight: Array, sign: float) -> Anchor:
    """The offset with the fewest distinct values; failing that, one that is far less spread."""
    values, mass, _ = distinct(price, weight)
    if len(values) < 3:
        return Anchor()
    best, fewest, narrowest = Anchor(), len(values), 0.5 * _spread(price, weight)
    if not is_discrete(values, mass, False):
        fewest = len(price) + 1
    else:
        narrowest = 0.0
    for anchor in _anchors(features, price, weight, sign, float(np.diff(values).min())):
        filled = features[str(anchor.feature)].is_not_null().to_numpy()
        offsets, counted = anchor.offset(features, price)[filled], weight[filled]
        values, mass, _ = distinct(offsets, counted)
        spread = _spread(offsets, counted)
        if anchor.ratio:
            listed = anchor.price(features, np.ones(1))[filled]
            spread *= np.sqrt(np.average(listed**2, weights=counted))
        if len(values) < fewest and mass.sum() >= 3 * len(values) and len(values) <= MAX_PRICES:
            best, fewest, narrowest = anchor, len(values), 0.0
        elif spread < narrowest:
            best, narrowest = anchor, spread
    return best


def _anchors(
    features: pl.DataFrame, price: Array, weight: Array, sign: float, tick: float
) -> Iterator[Anchor]:
    amount = standardised(sign * price, weight)
    for column in features.select(pl.col(pl.Float64)):
        listed = column.to_numpy()
        if 2 * column.null_count() >= len(column):
            continue
        listed = np.nan_to_num(listed, nan=float(np.nanmedian(listed)))
        if np.average(standardised(listed, weight) * amount, weights=weight) > 0.3:
            if listed.min() > 0:
                yield Anchor(column.name, True, tick=tick)
            # Beside a date's huge numbers, all prices would be the same within the tolerance.
            if np.abs(listed).max() <= 20 * (top := float(np.abs(price).max())):
                yield Anchor(column.name, False, sign, 2 * top)


def _spread(values: Array, weight: Array) -> float:
    return float(np.sqrt(np.cov(values, aweights=weight, ddof=0)))
