"""The prices that a decision may choose from.

A choice is an offset: a price, or with a reference price, a multiple of that or a distance from it.
Each customer's price is then moved within their own floor and ceiling.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.evaluation.curve import read_prices
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.scale import Scale, amount_label, refuse_bare_multiples
from revelation.logs.hindsight import refuse_undeclared
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.price_policies import Tariff
from revelation.logs.prices import distinct, down, up
from revelation.processes.kinds.valuations import PriceLog
from revelation.propensities.prices import PriceLogging
from revelation.propensities.reference import Reference
from revelation.tables.expressions import Expression
from revelation.tables.moments import Extent
from revelation.tables.table import plain_name

MAX_LISTED = 200
_STEPS = 40


@dataclass(frozen=True)
class Setting:
    """An offset as users see it. One of the three is set."""

    price: float | None = None
    #: Of the reference price.
    multiplier: float | None = None
    #: Added to the reference price.
    markup: float | None = None

    @property
    def number(self) -> float:
        return next(x for x in (self.price, self.multiplier, self.markup) if x is not None)

    def said(self, reference: str | None) -> str:
        if self.multiplier is not None:
            return amount_label(self.multiplier, "multiple", reference)
        return amount_label(self.number, "price" if self.markup is None else "markup", reference)


class _Limit(Policy):
    @property
    def label(self) -> str:
        return f"The {self.name}"


@dataclass(frozen=True, eq=False)
class Limits:
    """The floor and the ceiling are as the user gave them. All else is in the stored direction."""

    tariff: Tariff
    floor: float | str | None = None
    ceiling: float | str | None = None
    #: The only offsets allowed.
    listed: Array | None = None
    reference: Reference = Reference()  # noqa: RUF009

    @classmethod
    def of(cls, log: PriceLog, floor: Any, ceiling: Any, prices: Any) -> Limits:
        """Refuse bad limits. This comes before any long work, so there is no reference yet."""
        tariff = log.revelation.tariff
        limits = cls(tariff, _end(tariff, floor, "floor"), _end(tariff, ceiling, "ceiling"))
        log.parts.sum(lambda part: len(limits.ends(part)))
        refuse_undeclared(log, limits.columns, "The floor or ceiling")
        if prices is None:
            return limits
        if len(listed := np.sort(tariff.sign * read_prices(prices))) > MAX_LISTED:
            raise InputError(
                f"There are {len(listed)} prices; the limit is {MAX_LISTED}. "
                "List fewer, or give a floor and a ceiling."
            )
        return replace(limits, listed=listed)

    def relative_to(self, method: Demand, flat: bool = False) -> Limits:
        """With the method's reference, unless the list holds prices or the question is `flat`."""
        log, limits = method.log, replace(self, tariff=method.tariff)
        refuse_bare_multiples(method, {"The floor": self.floor, "The ceiling": self.ceiling})
        if self.listed is None:
            return limits if flat else replace(limits, reference=method.logging.reference)
        reference = Scale.of(method, self.tariff.sign * self.listed).reference
        limits, listed = replace(limits, reference=reference), self.listed + reference.origin
        least, most = limits.span(log)
        listed = listed[(listed >= down(least)) & (listed <= up(most))]
        if not len(listed):
            raise InputError(
                "None of the allowed prices lies between the floor and ceiling. "
                "Widen the limits, or list other prices."
            )
        return replace(limits, listed=listed)

    @property
    def columns(self) -> list[str]:
        """Those on which a customer's price depends."""
        texts = [end for end in (self.floor, self.ceiling) if isinstance(end, str)]
        used = [name for text in texts for name in _columns(text)]
        return [*filter(None, [self.reference.feature]), *used]

    def ends(self, offers: Offers) -> tuple[Array, Array]:
        """Each customer's least and greatest price."""
        sign, ends = self.tariff.sign, []
        for name, given, way in (("floor", self.floor, -1), ("ceiling", self.ceiling, 1)):
            if given is None:
                ends.append(np.full(len(offers), way * np.inf))
            else:
                ends.append(sign * self.tariff.prices(offers, _Limit(name, given)))
        floor, ceiling = ends
        for row in np.flatnonzero(down(floor) > ceiling)[:1]:
            place = f" in row {row + 1}{offers.table.place}" * bool(self.columns)
            raise InputError(
                f"The floor, {floor[row]:g}, is above the ceiling, {ceiling[row]:g}{place}. "
                "Lower the one, or raise the other."
            )
        return (floor, ceiling) if sign > 0 else (-ceiling, -floor)

    def prices(self, offers: Offers, offsets: Array) -> Array:
        """For offsets shaped (candidate, 1 or customer). NaN where the reference is missing."""
        reference, (least, most) = self.reference, self.ends(offers)
        if len(reference.steps):  # So that every price is rounded as the log's were.
            reference = replace(reference, steps=np.unique(offsets))
        if self.listed is not None and (self.floor, self.ceiling) != (None, None):
            own = replace(self, floor=None, ceiling=None).prices(offers, self.listed[:, None])
            barred = (own < down(least)) | (own > up(most))
            for row in np.flatnonzero(barred.all(axis=0))[:1]:
                raise InputError(
                    "None of the allowed prices lies between the floor and ceiling in row "
                    f"{row + 1}{offers.table.place}. "
                    "Widen the limits, or list other prices."
                )
            least = np.where(barred, np.inf, own).min(axis=0)
            most = np.where(barred, -np.inf, own).max(axis=0)
        prices = reference.price(offers.features, offsets)
        # Without this, 0.9 × 19.9 would be written as 17.909999999999997.
        return np.clip(np.round(prices, 9) if reference.feature else prices, least, most)

    def refuse_unreferenced(self, offers: Offers) -> None:
        if listed := self.reference.feature:
            missing = np.isnan(self.reference.price(offers.features, np.ones(1)))
            offers.table.refuse(listed, missing, "gives no list price to start from")

    def span(self, log: PriceLog) -> tuple[float, float]:
        """The least and the greatest offset that some customer may be given."""
        extent = log.parts.sum(partial(_span, self))
        return extent.least, extent.most

    def near(self, log: PriceLog, wanted: Array) -> Array:
        """The listed offsets, or else the wanted ones moved within the limits. In order."""
        if self.listed is not None:
            return self.listed
        tidy = [float(f"{at:.12g}") for at in np.clip(wanted, *self.span(log))]  # Of 25 × 1.1.
        return distinct(np.array(tidy), np.ones(len(wanted)))[0]

    def candidates(self, log: PriceLog, logging: PriceLogging, between: bool) -> Array:
        """The logged offsets. With `between`, also a grid from the floor to the ceiling."""
        scale = Scale(self.reference, self.tariff.sign)
        wanted = np.sort(scale.sign * scale.usual(log)) + self.reference.origin
        if not logging.classes.atom.all():
            repeated = logging.classes.centre[logging.classes.atom]
            wanted = rounded(wanted) if len(scale.logged(log)[0]) > _STEPS else wanted
            if self.reference.feature == logging.reference.feature and len(repeated) <= _STEPS:
                wanted = np.union1d(wanted, repeated)
        span = (-np.inf, np.inf) if self.columns else self.span(log)
        low, high = np.where(np.isfinite(span), span, wanted[[0, -1]])
        if between and high > up(low):
            grid = rounded(np.linspace(low, high, _STEPS + 1))
            wanted = np.r_[wanted, low, high, np.clip(grid, low, high)]
        return self.near(log, wanted)

    def setting(self, offset: float) -> Setting:
        reference, sign = self.reference, self.tariff.sign
        if not reference.feature:
            return Setting(price=float(sign * offset) + 0.0)
        if reference.ratio:
            return Setting(multiplier=float(f"{sign * offset:.12g}"))
        return Setting(markup=round(float(sign * (offset - reference.origin)), 9) + 0.0)

    def broken_by(self, offers: Offers, price: Array) -> Array:
        """For the floor and for the ceiling, the customers whose price is past it."""
        least, most = self.ends(offers)
        return np.array([price < down(least), price > up(most)][:: int(self.tariff.sign)])


def rounded(prices: Array) -> Array:
    """Distinct prices in order, to the greatest power of ten that keeps most of them apart."""
    return np.round(prices, -math.floor(math.log10(np.median(np.diff(prices))) + 1e-6))


def _span(limits: Limits, part: Offers) -> Extent:
    exact = replace(limits.reference, steps=np.zeros(0))
    offsets = np.array([exact.offset(part.features, end) for end in limits.ends(part)])
    return Extent.of(offsets[~np.isnan(offsets)])


def _columns(text: str) -> tuple[str, ...]:
    try:
        return Expression.parse(text, "A limit").columns
    except InputError:  # It is a column's name, such as one with a space.
        return (text,)


def _end(tariff: Tariff, given: Any, name: str) -> float | str | None:
    if isinstance(given, str):
        try:
            given = float(given)
        except ValueError:
            if {"price", plain_name(tariff.roles.price or "")} & set(
                map(plain_name, _columns(given))
            ):
                raise InputError(
                    f"The {name} uses the logged price, which a new customer lacks. Use a column "
                    "that was known before the offer, such as a list price."
                ) from None
            return given
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, Real) or not math.isfinite(given):
        raise InputError(f"{name} must be a finite number or an expression, not {given!r}.")
    return float(given)
