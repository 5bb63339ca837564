"""Prices as multiples of a column, or as distances from it, up to rounding."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.prices import TOLERANCE, distinct
from revelation.propensities.classes import FEW_PRICES
from revelation.tables.encoding import standardised

#: The most columns that are tried, and the correlation with the price that one needs. Below
#: that, a column would explain under a tenth of the price's variance.
_COLUMNS, _CORRELATION = 4, 0.3
#: A step must account for this share of the rows, which also bounds how many there are.
_STEP_SHARE = 0.01
#: Rows in which steps are looked for.
_ROWS = 2_000
#: A column this many times the prices, as a date is, would swamp their distances from it.
_LARGEST = 20


@dataclass(frozen=True)
class Reference:
    """Turns a price into an offset: itself, its ratio to a column, or its distance from one.

    A logged price is `reference ∘ step + shift`, rounded to the nearest of `phase + tick·ℤ`.
    A shift of half a tick makes that rounding up or down.
    """

    feature: str | None = None
    ratio: bool = False
    #: Multiplies the column in a distance: −1 where prices are stored negated.
    sign: float = 1.0
    #: Added to distances, so that equal ones agree within a relative tolerance even at zero.
    origin: float = 0.0
    tick: float = 0.0
    phase: float = 0.0
    shift: float = 0.0
    steps: Array = field(default_factory=lambda: np.zeros(0))

    def offset(self, features: pl.DataFrame, price: Array) -> Array:
        """The step that rounds to the price, where there is one. NaN without a reference."""
        if self.feature is None:
            return price
        slope, start = self.line(features)
        exact = (price - start) / slope
        if not len(self.steps):
            return exact
        unshifted = exact - self.shift / slope
        step = self.steps[np.searchsorted((self.steps[1:] + self.steps[:-1]) / 2, unshifted)]
        reach = self.tick / 2 + TOLERANCE * np.abs(price)
        return np.where(np.abs(unshifted - step) * slope <= reach, step, exact)

    def price(self, features: pl.DataFrame, offset: Array) -> Array:
        """The price of an offset, rounded as the log's were if that is a step."""
        if self.feature is None:
            return offset
        slope, start = self.line(features)
        exact = start + slope * offset
        if not len(self.steps):
            return exact
        ticks = np.round((exact + self.shift - self.phase) / self.tick)
        return np.where(np.isin(offset, self.steps), self.phase + self.tick * ticks, exact)

    def line(self, features: pl.DataFrame) -> tuple[Array | float, Array | float]:
        """The slope and the start in price = start + slope · offset."""
        if self.feature is None:
            return 1.0, 0.0
        listed = features[self.feature].to_numpy()
        if self.ratio:
            return np.where(listed > 0, listed, np.nan), 0.0
        return 1.0, self.sign * listed - self.origin


def tick_of(price: Array) -> float:
    """The spacing of the grid that the prices are on, or else the least that can be told apart."""
    values = distinct(price, np.ones(len(price)))[0]
    return _grid(values) or TOLERANCE * float(np.abs(values).max()) or 1.0


def _grid(values: Array) -> float | None:
    """The spacing of distinct prices in order, if they have one."""
    gaps = np.diff(values)
    if not len(gaps):
        return None
    # Among dear prices a cent is within the tolerance, so the cheaper ones must show it.
    if not (clear := np.abs(values) <= gaps.min() / (4 * TOLERANCE)).all():
        return _grid(values[clear]) if clear.sum() > FEW_PRICES else None
    # Prices that were stored as float32 blur one gap, but not the mean of many.
    tick = float(np.ptp(values) / np.round(gaps / float(f"{gaps.min():.2g}")).sum())
    for size in (tick, 10 ** np.floor(np.log10(gaps.min()) + 0.01)):
        if np.abs(gaps / size - np.round(gaps / size)).max() < 0.05:
            return float(f"{size:.5g}")
    return None


def references(
    features: pl.DataFrame, price: Array, weight: Array, sign: float, stated: str | None
) -> Iterator[Reference]:
    """Each way to measure the prices against the `stated` column, or those that follow them."""
    tick, top = _grid(distinct(price, weight)[0]), float(np.abs(price).max())
    for name in [stated] if stated else _followed(features, sign * price, weight):
        forms = [Reference(name, True)]
        if not stated and features[name].abs().max() <= _LARGEST * top:  # type: ignore[operator]
            forms.append(Reference(name, False, sign, 2 * top))
        for form in forms:
            if 2 * weight @ np.isfinite(form.offset(features, price)) <= weight.sum():
                continue
            yield form
            # Rounding to a few coarse prices would pass any threshold off as a multiple.
            if tick and tick < np.ptp(price) / FEW_PRICES:
                yield _rounded(
                    replace(form, tick=tick, phase=price[0] % tick), features, price, weight
                )


def _followed(features: pl.DataFrame, price: Array, weight: Array) -> list[str]:
    amount, correlation = standardised(price, weight), {}
    for column in features.select(pl.col(pl.Float64)):
        if 2 * column.null_count() < len(column):
            listed = standardised(column.fill_null(column.median()).to_numpy(), weight)
            correlation[column.name] = round(np.average(listed * amount, weights=weight), 9)
    ranked = sorted(correlation, key=lambda name: -correlation[name])
    return [name for name in ranked[:_COLUMNS] if correlation[name] > _CORRELATION]


def _rounded(form: Reference, features: pl.DataFrame, price: Array, weight: Array) -> Reference:
    """The way of rounding, and the steps, that account for the prices most briefly.

    Prices may be rounded to the nearest tick, up or down, and then given an ending such as .99.
    """
    slope, start = (np.broadcast_to(part, price.shape) for part in form.line(features))
    rows = np.flatnonzero(np.isfinite(slope + start))
    rows = rows[:: len(rows) // _ROWS + 1]
    price, slope, start, weight = price[rows], slope[rows], start[rows], weight[rows]
    reach = (form.tick / 2 + TOLERANCE * np.abs(price)) / slope
    ending = (form.phase + form.tick / 2) % form.tick - form.tick / 2
    endings = [0.0, ending] if abs(ending) > 1e-3 * form.tick else [0.0]
    best, least = form, np.inf
    for shift in [end + way * form.tick / 2 for end in endings for way in (0, -1, 1)]:
        middle = (price - shift - start) / slope
        steps, masses = _stabbed(middle - reach, middle + reach, weight, form.origin)
        # A row that no step accounts for costs as much as a step of its own would,
        # and each digit of a step costs too.
        left = weight.sum() - masses.sum()
        loss = left * np.log(weight.sum()) - masses @ np.log(masses / weight.sum())
        loss += np.log(10) * sum(len(f"{step - form.origin:.9g}".strip("-0.")) for step in steps)
        if loss < least - 1:
            best, least = replace(form, shift=shift, steps=np.sort(steps)), loss
    return best


def _stabbed(low: Array, high: Array, weight: Array, origin: float) -> tuple[Array, Array]:
    """Greedily, the points that lie in the most of these intervals, and the weight of each."""
    ends, steps, masses = np.append(low, high), [], []
    order, needed = np.argsort(ends, kind="stable"), max(_STEP_SHARE * weight.sum(), 3)
    while len(ends):
        depth = np.cumsum(np.append(weight, -weight)[order]).round(6)
        if depth[at := int(depth.argmax())] < needed:
            break
        step = _roundest(ends[order[at]] - origin, ends[order[at + 1]] - origin) + origin
        steps.append(step)
        masses.append(depth[at])
        weight = weight * ((step < low) | (high < step))
    return np.array(steps), np.array(masses)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{digits}e}") for digits in range(12))
    return 0.0 if low <= 0 <= high else next((x for x in rounded if low <= x <= high), middle)
