"""Which prices each customer could have been offered, and with what probability."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.estimators import price_rules, segments
from revelation.estimators.price_classes import Anchor, Classes, best_anchor, window
from revelation.logs.prices import distinct, down, same, up
from revelation.logs.pricing import Offers, PricingLog
from revelation.logs.sample import pick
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
class Side:
    """For each row, the nearest price on one side of the target that it could have been offered."""

    #: Infinite where there is none. Where prices vary continuously, the mean of a window of them.
    price: Array
    #: 1[the logged price is that one] / its probability.
    weight: Array
    #: Whether that price is a window's mean.
    windowed: Array


@dataclass(frozen=True)
class Support:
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
    def learn(cls, log: PricingLog, repeats: float) -> Support:
        """`repeats` rows of the log are worth one independent draw of the price."""
        sample, stated = log.sample, log.sample.propensity is not None
        price, row = sample.ends
        features, weight = pick(sample.features, row), sample.weight[row] / repeats
        listed = log.columns.logging is not None
        anchor = Anchor() if listed else best_anchor(features, price, weight, log.columns.sign)
        offset = anchor.offset(features, price)
        classes = Classes.learn(offset, weight, stated)
        _, mass, rank = distinct(offset, weight)
        encoding = Encoding.learn(features, weight, quantile_groups(mass, 256)[rank].astype(float))
        matrix, label = encoding.matrix(features, len(row)), classes.of(offset)
        tree = segments.Segments.grow(matrix, label, weight)
        usual, fixed = None, False
        if matrix.size and not log.intervals and len(classes) > 1:
            usual, fixed = _rule(matrix, offset, rank, weight, stated or not tree.splits)
            fixed = fixed or (not stated and price_rules.looked_up(features, rank, weight))
            if tree.splits and matrix.shape[1] > 1:
                tree = segments.Segments.grow(np.c_[matrix, usual(matrix)], label, weight)
            else:
                usual = None
        comparable = Comparable(anchor, classes, encoding, usual, tree)
        counts = log.parts.sum(partial(_counts, comparable)) / repeats
        least = None
        if sample.propensity is not None and classes.atom.all():
            least = np.ones(len(classes))
            np.minimum.at(least, label, sample.propensity)
        exact = np.bincount(label, weight * (sample.lower == sample.upper)[row])
        return cls(
            comparable,
            segments.propensities(counts, segments.possible(counts, least)),
            exact > 0.5 * np.bincount(label, weight),
            fixed and not stated,
            window(sample.customers / repeats),
        )

    def sides(self, offers: Offers, segment: Array, price: Array) -> tuple[Side, Side]:
        """The nearest supported prices at or below `price`, and at or above it."""
        if offers.logging:
            return self._stated(offers, price, 1), self._stated(offers, price, -1)
        below, above = (self._estimated(offers, segment, price, way) for way in (1, -1))
        if offers.columns.price is None:
            return self._between_exact(offers, price, below, above)
        alone = self.fixed if offers.propensity is None else offers.propensity > 1 - 1e-9
        if listed := self.comparable.anchor.feature:  # No list price, so nobody is comparable.
            alone = alone | offers.features[listed].is_null().to_numpy()
        return own_price(offers, price, alone, below, above)

    def logging_policy(self, offers: Offers, segment: Array) -> tuple[Array, Array]:
        """Ordered prices, shaped (class, rows) or (class, 1), and their chances (class, rows)."""
        if offers.logging:
            prices, chances = zip(*offers.logging, strict=True)
            stated = np.array([np.broadcast_to(chance, len(offers)) for chance in chances])
            return np.array(prices)[:, None], stated / stated.sum(axis=0)
        if self.fixed:
            return offers.price[None], np.ones((1, len(offers)))
        centre = self.comparable.classes.centre[:, None]
        chances = self.chances / np.maximum(self.chances.sum(axis=1, keepdims=True), 1e-300)
        return self.comparable.anchor.price(offers.features, centre), chances.T[:, segment]

    def _stated(self, offers: Offers, price: Array, way: int) -> Side:
        """A price that the log never drew says nothing, whatever its stated chance."""
        assert offers.logging
        assert offers.propensity is not None
        nearest = np.full(len(offers), -way * np.inf)
        for at, chance in offers.logging[::way]:
            if self.comparable.classes.of(np.array(at)) >= 0:
                nearest[(chance > 0) & (down(way * at) <= way * price)] = at
        return Side(nearest, same(offers.price, nearest) / offers.propensity, nearest != nearest)

    def _estimated(self, offers: Offers, segment: Array, price: Array, way: int) -> Side:
        """Look down from the price; to look up, mirror everything."""
        anchor, classes = self.comparable.anchor, self.comparable.classes
        classes, chances = (classes.mirrored() if way < 0 else classes), self.chances[:, ::way]
        allowed = np.where(chances > 0, np.arange(len(classes)), -1)
        start = classes.below(way * anchor.offset(offers.features, price))
        last = np.where(start < 0, -1, np.maximum.accumulate(allowed, axis=1)[segment, start])
        first, atom = last, classes.atom[last] | (last < 0)
        chance, offset = chances[segment, last], classes.centre[last]
        if not atom.all():
            before = np.cumsum(np.pad(chances, [(0, 0), (1, 0)]), axis=1)
            moment = np.cumsum(np.pad(chances * classes.centre, [(0, 0), (1, 0)]), axis=1)
            reach = np.array([np.searchsorted(c, c[1:] - self.window, "right") for c in before])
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

    def _between_exact(
        self, offers: Offers, price: Array, below: Side, above: Side
    ) -> tuple[Side, Side]:
        """Where valuations are seen exactly, a price between two of them needs no offer."""
        classes, anchor = self.comparable.classes, self.comparable.anchor
        under, *own = (
            classes.below(anchor.offset(offers.features, at)) + 1
            for at in (price, below.price, above.price)
        )
        exact = np.pad(self.exact, 1)
        # Another segment's exact valuations say nothing of this one's, hence its own sides.
        seen = (exact[under] | exact[under + 1]) & (exact[own[0]] | exact[own[1]])
        seen &= np.isfinite(above.price - below.price)
        below, above = (replace(s, price=np.where(seen, price, s.price)) for s in (below, above))
        return below, above


def own_price(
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
        for end in [offers.price] if offers.columns.price else ends:
            label = comparable.price_class(offers.features, end)
            weight = offers.count * (label >= 0)
            counts += np.bincount(segment * shape[1] + np.maximum(label, 0), weight, len(counts))
    return counts.reshape(shape)
