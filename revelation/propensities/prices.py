"""Which prices each customer could have been offered, and with what probability."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.batch import pick
from revelation.logs.log import Log, design_effect
from revelation.logs.offers import Offers
from revelation.logs.prices import down, same, up
from revelation.logs.roles import Roles
from revelation.propensities import derived, wording
from revelation.propensities.claims import Claims
from revelation.propensities.classes import FEW_PRICES, Classes, window
from revelation.propensities.follow_ups import refuse_follow_ups
from revelation.propensities.model import Model, learn_prices
from revelation.propensities.nearest import Windows
from revelation.propensities.protocol import Side, Source
from revelation.propensities.reference import Reference
from revelation.propensities.rows import Rows
from revelation.propensities.summary import Summary
from revelation.tables.parts import add

#: Two sides are close within this many windows' share of the range of the prices.
_CLOSE = 3


def price_logging(log: Log[Any, Offers]) -> PriceLogging:
    """For `log.once`, since it does not depend on the demand model."""
    offers, ends = log.sample.rows, np.unique(log.sample.rows.ends[0])
    effect = design_effect(log, lambda part: np.searchsorted(ends, part.price).astype(float))
    sample, made, suspect = _rows(offers, log.sample.weight / effect), None, None
    sign, claims = -1.0 if log.roles.rising else 1.0, Claims.of(log.roles, not offers.intervals)
    others = sample.features.drop(*(claims.within or ()), *filter(None, [claims.reference]))
    if not offers.intervals:
        made = derived.made_from_price(sample.features, sample.action, sample.weight)
        made = made if made in others.columns else None
        suspect = None if made else derived.moves_with_price(others, sample.action, sample.weight)
    sample = sample._replace(features=sample.features.drop(filter(None, [made])))
    model = learn_prices(sample, lambda f: log.parts.sum(partial(_summed, f, effect)), claims, sign)
    if log.roles.cluster and not (offers.intervals or model.rule or "propensity" in model.upheld):
        refuse_follow_ups(log, model)
    label, size = model.label(sample.features, sample.action) + 1, model.chances.actions + 1
    exact = np.bincount(label, sample.weight * (2 * offers.exact[offers.ends[1]] - 1), size)[1:] > 0
    suspect = None if suspect == model.reference.feature else suspect
    return PriceLogging(model, not offers.intervals, exact, made, suspect)


def _rows(offers: Offers, weight: Array) -> Rows:
    """Each finite end of an interval counts as a price."""
    if not offers.intervals:
        return Rows(offers.features, offers.price, weight, offers.propensity)
    price, row = offers.ends
    return Rows(pick(offers.features, row), price, weight[row])


def _summed(term: Callable[[Rows], Any], effect: float, part: Offers) -> Any:
    return reduce(add, (term(_rows(rows, rows.count / effect)) for _, rows in part.blocks()))


@dataclass(frozen=True, eq=False)
class PriceLogging:
    """The logging policy, as stated where the log bears that out, and else as estimated."""

    model: Model
    #: Whether rows are single offers, and not intervals.
    offered: bool
    #: Classes that mostly hold exactly seen valuations.
    exact: Array
    #: A feature that was made from the price, which no model uses; and one that may have been.
    made_from_price: str | None = None
    suspect: str | None = None

    @property
    def reference(self) -> Reference:
        return self.model.reference

    @property
    def classes(self) -> Classes:
        assert self.model.classes
        return self.model.classes

    @property
    def fixed(self) -> bool:
        """Whether the price is a function of the features."""
        return self.model.rule

    @property
    def recorded(self) -> bool:
        """Whether weights come from recorded probabilities or densities."""
        usable = self.model.density or self.classes.atom.all()
        return bool("propensity" in self.model.upheld and usable)

    @property
    def source(self) -> Source:
        return "independent" if self.model.strata.constant and not self.fixed else "estimated"

    @property
    def assignment(self) -> str:
        return wording.assignment(self.model)

    @property
    def stated(self) -> bool:
        return bool(self.model.upheld)

    @property
    def summary(self) -> Summary | None:
        """For the demand model. The ends of intervals follow the outcome, so they give none."""
        return Summary.of(self.model) if self.offered else None

    def usable(self, features: pl.DataFrame) -> pl.DataFrame:
        return features.drop(filter(None, [self.made_from_price]))

    def usual(self, batch: Offers) -> Array:
        """About the mean price of customers like each row. It depends on the features alone."""
        chances, centre = self.model.chances, self.classes.centre
        line, action = np.divmod(chances.key, chances.actions)
        size, total = (np.bincount(line, chances.chance * x) for x in (1.0, centre[action]))
        overall = np.average(centre, weights=self.model.totals)
        offsets = np.full(len(chances.strata) + 1, overall)
        offsets[np.flatnonzero(size)] = total[size > 0] / size[size > 0]
        offset = offsets[self.model.line(batch.features, len(batch))]
        return np.nan_to_num(self.reference.price(batch.features, offset))

    def support(self, batch: Offers) -> Supported:
        recorded = batch.propensity if self.recorded and not self.model.density else None
        return Supported(self, batch, self.model.line(batch.features, len(batch)), recorded)

    def notes(self, roles: Roles) -> list[str]:
        notes = wording.refutations(self.model, roles, "prices")
        if self.made_from_price:
            notes.append(
                f"The feature {self.made_from_price!r} is made from the price: with other features "
                "it gives the price exactly. It was not known before the offer, so it is left out."
            )
        if self.suspect:
            notes.append(
                f"The feature {self.suspect!r} moves one for one with the price. If it is made "
                "from the price, it was not known before the offer: leave it out."
            )
        elif self.fixed:
            notes.append(
                "The features determine the logged price, so no customer could have got another. "
                "If one of them is made from the price, leave it out."
            )
        return notes

    @cached_property
    def windows(self) -> dict[int, Windows]:
        """Looking down from a price for a way of 1, and up for −1."""
        listed = not self.offered or (self.recorded and not self.model.density)
        return {way: Windows.of(self.model.chances, self.classes, way, listed) for way in (1, -1)}


@dataclass(eq=False)
class Supported:
    """The `PriceSet` of some rows."""

    policy: PriceLogging
    offers: Offers
    line: Array
    recorded: Array | None

    def nearest(self, price: Array, follows: bool = False) -> tuple[Side, Side]:
        offers, policy = self.offers, self.policy
        alone = follows & same(price, offers.price)
        if offers.logging and policy.recorded:
            return _own_price(offers, price, alone, self._stated(price, 1), self._stated(price, -1))
        below, above = (self._estimated(price, way) for way in (1, -1))
        if offers.intervals:
            return self._between_exact(price, below, above)
        alone = alone | policy.fixed | np.isnan(self._offset)  # With no reference, none compare.
        if "propensity" in policy.model.upheld and not policy.model.density:
            alone = alone | (offers.propensity is not None and offers.propensity > 1 - 1e-9)
        return _own_price(offers, price, alone, below, above)

    def cell(self, price: Array) -> Array:
        model = self.policy.model
        label = model.label(self.offers.features, price)
        return np.where(label < 0, -1, self.line * model.chances.actions + label)

    def listed(self) -> tuple[Array, Array]:
        offers, policy = self.offers, self.policy
        if offers.logging and policy.recorded:
            stated = offers.logging.table(len(offers)).T
            return np.array(offers.listed)[:, None], stated / stated.sum(axis=0)
        if policy.fixed:
            return offers.price[None], np.ones((1, len(offers)))
        lines, place = np.unique(self.line, return_inverse=True)
        chances, offsets = policy.model.chances.table(lines), policy.classes.centre[:, None]
        chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1e-300)
        most = max(np.count_nonzero(chances, axis=1).max(), 1)
        if len(offsets) > max(2 * most, FEW_PRICES):
            # Each line keeps its own few prices, and as many impossible ones as fill it up.
            kept = np.sort(np.argsort(chances == 0, axis=1, kind="stable")[:, :most], axis=1)
            chances, offsets = np.take_along_axis(chances, kept, 1), offsets[kept, 0].T[:, place]
        prices = policy.reference.price(offers.features, offsets)
        if policy.reference.feature:
            prices = np.where(np.isnan(prices), offers.price, prices)
        return prices, chances.T[:, place]

    def close(self, below: Side, above: Side) -> Array:
        among = below.windowed | above.windowed
        among &= np.isfinite(below.price) & np.isfinite(above.price)
        if not among.any():
            return among
        low, high = (
            self.policy.reference.offset(self.offers.features, np.where(among, side.price, 0.0))
            for side in (below, above)
        )
        share = _CLOSE * window(self.policy.model.totals.sum())
        return among & (high - low <= share * np.ptp(self.policy.classes.centre))

    @cached_property
    def _offset(self) -> Array:
        return self.policy.reference.offset(self.offers.features, self.offers.price)

    def _stated(self, price: Array, way: int) -> Side:
        """A price that the log never drew says nothing, whatever its stated chance."""
        offers = self.offers
        assert offers.logging
        assert offers.propensity is not None
        nearest = np.full(len(offers), -way * np.inf)
        chances = offers.logging.table(len(offers)).T
        for at, chance in zip(offers.listed[::way], chances[::way], strict=True):
            if self.policy.classes.of(np.array(at)) >= 0:
                nearest[(chance > 0) & (down(way * at) <= way * price)] = at
        return Side(nearest, same(offers.price, nearest) / offers.propensity, nearest != nearest)

    def _estimated(self, price: Array, way: int) -> Side:
        """Offsets are multiplied by `way`, so that the side is always the one below."""
        offers, reference = self.offers, self.policy.reference
        windows = self.policy.windows[way]
        target = way * reference.offset(offers.features, price)
        entry = windows.entry(self.line, target)
        first, last, pooled = windows.first[entry], windows.last[entry], windows.pooled[entry]
        offset, chance = windows.offset[entry], windows.chance[entry]
        if self.recorded is not None:
            chance = self.recorded
        elif self.policy.model.density and offers.propensity is not None:
            # Weights 1/(width·density) spread the window's prices evenly over it.
            least, most = windows.classes.least[first], windows.classes.most[last]
            even = pooled & (most > least)
            width = reference.line(offers.features)[0] * (most - least)
            chance = np.where(even, width * offers.propensity, chance)
            offset = np.where(even, (least + most) / 2, offset)
        nearest = np.where(last < 0, -way * np.inf, reference.price(offers.features, way * offset))
        logged = windows.classes.of(way * self._offset)
        weight = np.where((first <= logged) & (logged <= last), 1 / chance, 0.0)
        return Side(np.where(same(offset, target) & ~pooled, price, nearest), weight, pooled)

    def _between_exact(self, price: Array, below: Side, above: Side) -> tuple[Side, Side]:
        """Where valuations are seen exactly, a price between two of them needs no offer."""
        classes, reference = self.policy.classes, self.policy.reference
        under, *own = (
            classes.below(reference.offset(self.offers.features, at)) + 1
            for at in (price, below.price, above.price)
        )
        exact = np.pad(self.policy.exact, 1)
        # Another stratum's exact valuations say nothing of this one's, hence its own sides.
        seen = (exact[under] | exact[under + 1]) & (exact[own[0]] | exact[own[1]])
        seen &= np.isfinite(above.price - below.price)
        below, above = (s._replace(price=np.where(seen, price, s.price)) for s in (below, above))
        return below, above


def _own_price(
    offers: Offers, price: Array, rows: Array | bool, below: Side, above: Side
) -> tuple[Side, Side]:
    """The sides where, for these rows, only their own logged price counts."""
    if not np.any(rows):
        return below, above
    own = np.where(same(offers.price, price), price, offers.price)

    def replaced(side: Side, way: int) -> Side:
        holds = way * offers.price <= up(way * price)
        nearest = np.where(rows, np.where(holds, own, -way * np.inf), side.price)
        return Side(nearest, np.where(rows, holds, side.weight), side.windowed & ~np.array(rows))

    return replaced(below, 1), replaced(above, -1)
