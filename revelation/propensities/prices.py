"""Which prices each customer could have been offered, and with what probability."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.batch import pick
from revelation.logs.log import Log, design_effect
from revelation.logs.offers import Offers
from revelation.logs.prices import distinct, down, same, up
from revelation.propensities import price_rules, segments
from revelation.propensities.price_classes import Anchor, Classes, best_anchor, window
from revelation.propensities.protocol import Side, Source
from revelation.tables.encoding import Encoding, quantile_groups


@dataclass(frozen=True)
class Comparable:
    """Places customers in segments, and their prices in classes."""

    anchor: Anchor
    classes: Classes
    encoding: Encoding
    usual: price_rules.Regression | None
    tree: segments.Segments

    def segment(self, features: pl.DataFrame, rows: int) -> Array:
        if not self.tree.splits:
            return np.zeros(rows, np.intp)
        matrix = self.encoding.matrix(features, rows)
        return self.tree.of(np.c_[matrix, self.usual(matrix)] if self.usual else matrix)

    def price_class(self, features: pl.DataFrame, price: Array) -> Array:
        return self.classes.of(self.anchor.offset(features, price))


@dataclass(frozen=True)
class PriceLogging:
    """The logging policy, as stated or as estimated."""

    comparable: Comparable
    #: Shaped (segment, class); 0 where the class is impossible.
    chances: Array
    #: Classes that mostly hold exactly seen valuations.
    exact: Array
    #: Whether the price is a fixed function of the features.
    fixed: bool
    #: The probability that a window of continuous prices should hold.
    window: float

    @classmethod
    def learn(cls, log: Log[Any, Offers], repeats: float) -> PriceLogging:
        """`repeats` rows of the log are worth one independent draw of the price."""
        sample, rows, roles = log.sample, log.sample.rows, log.roles
        (price, row), stated = rows.ends, rows.propensity is not None
        features, weight = pick(sample.features, row), sample.weight[row] / repeats
        sign = -1.0 if roles.rising else 1.0
        anchor = Anchor() if roles.logging else best_anchor(features, price, weight, sign)
        offset = anchor.offset(features, price)
        classes = Classes.learn(offset, weight, stated)
        _, mass, rank = distinct(offset, weight)
        encoding = Encoding.learn(features, weight, quantile_groups(mass, 256)[rank].astype(float))
        matrix, label = encoding.matrix(features, len(row)), classes.of(offset)
        tree = segments.Segments.grow(matrix, label, weight)
        usual, fixed = None, False
        if matrix.size and roles.price and len(classes) > 1:
            usual, fixed = _rule(matrix, offset, rank, weight, stated or not tree.splits)
            fixed = fixed or (not stated and price_rules.looked_up(features, rank, weight))
            if tree.splits and matrix.shape[1] > 1:
                tree = segments.Segments.grow(np.c_[matrix, usual(matrix)], label, weight)
            else:
                usual = None
        comparable = Comparable(anchor, classes, encoding, usual, tree)
        counts = log.parts.sum(partial(_counts, comparable)) / repeats
        least = None
        if rows.propensity is not None and classes.atom.all():
            least = np.ones(len(classes))
            np.minimum.at(least, label, rows.propensity)
        exact = np.bincount(label, weight * rows.exact[row])
        return cls(
            comparable,
            segments.propensities(counts, segments.possible(counts, least)),
            exact > 0.5 * np.bincount(label, weight),
            fixed and not stated,
            window(sample.customers / repeats),
        )

    @property
    def anchor(self) -> Anchor:
        return self.comparable.anchor

    @property
    def classes(self) -> Classes:
        return self.comparable.classes

    @property
    def source(self) -> Source:
        return "estimated" if self.comparable.tree.splits else "independent"

    def support(self, batch: Offers) -> Supported:
        segment = self.comparable.segment(batch.features, len(batch))
        recorded = batch.propensity if self.classes.atom.all() else None
        return Supported(self, batch, segment, recorded)


def price_logging(log: Log[Any, Offers]) -> PriceLogging:
    """For `log.once`, since it does not depend on the demand model."""
    ends = np.unique(log.sample.rows.ends[0])
    effect = design_effect(log, lambda offers: np.searchsorted(ends, offers.price).astype(float))
    return PriceLogging.learn(log, effect)


@dataclass(eq=False)
class Supported:
    """The `PriceSet` of some rows."""

    policy: PriceLogging
    offers: Offers
    segment: Array
    recorded: Array | None

    def nearest(self, price: Array, follows: bool = False) -> tuple[Side, Side]:
        offers, alone = self.offers, follows & same(price, self.offers.price)
        if offers.logging:
            return _own_price(offers, price, alone, self._stated(price, 1), self._stated(price, -1))
        below, above = (self._estimated(price, way) for way in (1, -1))
        if offers.intervals:
            return self._between_exact(price, below, above)
        alone = alone | (
            self.policy.fixed if offers.propensity is None else offers.propensity > 1 - 1e-9
        )
        if listed := self.policy.anchor.feature:  # No list price, so nobody is comparable.
            alone = alone | offers.features[listed].is_null().to_numpy()
        return _own_price(offers, price, alone, below, above)

    def spread(self, stake: Array, price: Array) -> Array | None:
        if self.policy.fixed:
            return None
        comparable, offers = self.policy.comparable, self.offers
        stride = len(comparable.classes) + 1
        logged, sent = (
            self.segment * stride + comparable.price_class(offers.features, at) + 1
            for at in (offers.price, price)
        )
        cells = len(comparable.tree) * stride
        size = np.maximum(np.bincount(logged, offers.count, cells), 1e-300)
        shared = np.bincount(sent, stake * offers.count, cells) / size
        return shared[logged] * (logged % stride > 0)

    def listed(self) -> tuple[Array, Array]:
        offers, policy = self.offers, self.policy
        if offers.logging:
            stated = offers.logging.table(len(offers)).T
            return np.array(offers.listed)[:, None], stated / stated.sum(axis=0)
        if policy.fixed:
            return offers.price[None], np.ones((1, len(offers)))
        chances = policy.chances / np.maximum(policy.chances.sum(axis=1, keepdims=True), 1e-300)
        prices = policy.anchor.price(offers.features, policy.classes.centre[:, None])
        return prices, chances.T[:, self.segment]

    def close(self, below: Side, above: Side) -> Array:
        among = below.windowed | above.windowed
        among &= np.isfinite(below.price) & np.isfinite(above.price)
        if not among.any():
            return among
        low, high = (
            self.policy.anchor.offset(self.offers.features, np.where(among, side.price, 0.0))
            for side in (below, above)
        )
        return among & (high - low <= 3 * self.policy.window * np.ptp(self.policy.classes.centre))

    def _stated(self, price: Array, way: int) -> Side:
        """A price that the log never drew says nothing, whatever its stated chance."""
        offers = self.offers
        assert offers.logging
        assert offers.propensity is not None
        nearest = np.full(len(offers), -way * np.inf)
        for at, chance in list(
            zip(offers.listed, offers.logging.table(len(offers)).T, strict=True)
        )[::way]:
            if self.policy.classes.of(np.array(at)) >= 0:
                nearest[(chance > 0) & (down(way * at) <= way * price)] = at
        return Side(nearest, same(offers.price, nearest) / offers.propensity, nearest != nearest)

    def _estimated(self, price: Array, way: int) -> Side:
        """Look down from the price; to look up, mirror everything."""
        offers, segment, anchor, classes = (
            self.offers,
            self.segment,
            self.policy.anchor,
            self.policy.classes,
        )
        classes, chances = (
            (classes.mirrored() if way < 0 else classes),
            self.policy.chances[:, ::way],
        )
        allowed = np.where(chances > 0, np.arange(len(classes)), -1)
        start = classes.below(way * anchor.offset(offers.features, price))
        last = np.where(start < 0, -1, np.maximum.accumulate(allowed, axis=1)[segment, start])
        first, atom = last, classes.atom[last] | (last < 0)
        chance, offset = chances[segment, last], classes.centre[last]
        if not atom.all():
            before = np.cumsum(np.pad(chances, [(0, 0), (1, 0)]), axis=1)
            moment = np.cumsum(np.pad(chances * classes.centre, [(0, 0), (1, 0)]), axis=1)
            reach = np.array(
                [np.searchsorted(c, c[1:] - self.policy.window, "right") for c in before]
            )
            first = np.where(atom, last, np.maximum(reach[segment, last] - 1, 0))
            pooled = before[segment, last + 1] - before[segment, first]
            chance = np.where(atom, chance, pooled)
            total = moment[segment, last + 1] - moment[segment, first]
            offset = np.where(atom, offset, total / np.maximum(chance, 1e-300))
        nearest = np.where(last < 0, -way * np.inf, anchor.price(offers.features, way * offset))
        given = atom & (last >= 0) & same(offset, way * anchor.offset(offers.features, price))
        if offers.propensity is not None:
            chance = np.where(atom, offers.propensity, chance)
        logged = classes.of(way * anchor.offset(offers.features, offers.price))
        hit = (logged >= 0) & (first <= logged) & (logged <= last)
        return Side(np.where(given, price, nearest), hit / np.maximum(chance, 1e-300), ~atom)

    def _between_exact(self, price: Array, below: Side, above: Side) -> tuple[Side, Side]:
        """Where valuations are seen exactly, a price between two of them needs no offer."""
        offers, classes, anchor = self.offers, self.policy.classes, self.policy.anchor
        under, *own = (
            classes.below(anchor.offset(offers.features, at)) + 1
            for at in (price, below.price, above.price)
        )
        exact = np.pad(self.policy.exact, 1)
        # Another segment's exact valuations say nothing of this one's, hence its own sides.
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
    found = []
    for way, side in ((1, below), (-1, above)):
        holds = way * offers.price <= up(way * price)
        own = np.where(same(offers.price, price), price, offers.price)
        nearest = np.where(rows, np.where(holds, own, -way * np.inf), side.price)
        found.append(
            Side(nearest, np.where(rows, holds, side.weight), side.windowed & ~np.array(rows))
        )
    return found[0], found[1]


def _rule(
    matrix: Array, offset: Array, rank: Array, weight: Array, quick: bool
) -> tuple[price_rules.Regression, bool]:
    """The usual offset, and whether it is fixed. With `quick`, a straight line will do."""
    usual = line = price_rules.Regression.linear(matrix, offset, weight)
    smooth = False
    tied = price_rules.same_features_same_price(matrix, rank, weight)
    if not quick:
        usual, smooth = price_rules.usual_price(matrix, offset, weight)
    if tied is not None:
        return usual, tied
    smooth |= price_rules.rounds_to(line(matrix), offset, rank)
    few = slice(None, None, max(len(rank) // 2_000, 1))
    scores = np.c_[matrix, usual(matrix)]
    ordered = price_rules.follows_in_order(scores[few], rank[few])
    return usual, smooth or (ordered and price_rules.follows_in_order(scores, rank))


def _counts(comparable: Comparable, part: Offers) -> Array:
    """Customers by segment and class. Each finite end of an interval counts."""
    shape = len(comparable.tree), len(comparable.classes)
    counts = np.zeros(shape[0] * shape[1])
    for _, offers in part.blocks():
        segment = comparable.segment(offers.features, len(offers))
        ends = [offers.lower, np.where(offers.upper > offers.lower, offers.upper, np.inf)]
        for end in ends if offers.intervals else [offers.price]:
            label = comparable.price_class(offers.features, end)
            weight = offers.count * (label >= 0)
            counts += np.bincount(segment * shape[1] + np.maximum(label, 0), weight, len(counts))
    return counts.reshape(shape)
