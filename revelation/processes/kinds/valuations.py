"""What the kinds of price log share: a customer buys exactly when the valuation reaches the price.

A row gives an interval for the valuation, and so reveals every price outside it. Between the
nearest prices that the customer could have been offered, demand is only known to fall (Manski
1997).
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, Protocol

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.display import percent
from revelation.errors import InputError
from revelation.logs.log import Log
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.price_policies import Tariff
from revelation.logs.prices import down, same, up
from revelation.logs.roles import Roles
from revelation.processes.kinds.elasticity_cap import ElasticityCap
from revelation.processes.revelation import (
    ROUNDING,
    End,
    Netted,
    Range,
    Revealed,
    Revelation,
    Sharp,
    T,
    Term,
    Weighted,
)
from revelation.processes.transfer import Transfer
from revelation.propensities.protocol import PriceSet, Side
from revelation.tables.features import read_features
from revelation.tables.moments import Average, Extent
from revelation.tables.parts import Parts
from revelation.tables.table import Table


def observe(price: Array, bought: Array) -> tuple[Array, Array]:
    """The interval that an offer leaves for the valuation."""
    return np.where(bought, price, -np.inf), np.where(bought, np.inf, price)


def reveals(lower: Array, upper: Array, price: Array) -> tuple[Array, Array]:
    """Whether the interval shows a sale at the price, and whether it shows a refusal."""
    buys = down(price) <= lower
    return buys, ~buys & np.where(lower == upper, up(upper) < price, down(upper) <= price)


class Priced(NamedTuple):
    """A policy's price for each row, and the margin of a sale at it."""

    price: Array
    margin: Array
    follows: bool = False
    #: For a policy that follows the logged price: of the low end, and of the high one.
    transfers: tuple[Transfer, ...] = ()
    #: Of the margin against the valuation, where it uses that.
    slope: Any = None
    #: In a log with `reward`, 0 for the rows that cancel in a comparison.
    counted: Term = 1.0


class Demand(Protocol):
    """The outcome model of a price log, for some rows."""

    @property
    def seen(self) -> Array:
        """Demand at the logged price, or at both ends of the interval: (1 or 2, rows)."""
        ...

    def read(self, price: Array, margin: Array | None = None) -> tuple[Array, Any]:
        """D(price | x); with `margin`, also the posterior of the total of margin·D."""
        ...

    def gap(self, choice: Priced, below: Side, above: Side, ends: tuple[Array, Array]) -> Any:
        """The prior between the sides, given demand at each."""
        ...


class Silence(NamedTuple, Generic[T]):
    """Where the price lies for the customers whose demand at it the log cannot show."""

    over: T
    under: T
    windowed: T
    below: Extent
    above: Extent


@dataclass(frozen=True, eq=False)
class Valuations(Revelation[Offers, Priced]):
    title = "Price log"
    tariff: Tariff
    #: An assumption that tightens the sharp bounds.
    cap: ElasticityCap | None = field(default=None, kw_only=True)

    @classmethod
    def read(cls, roles: Roles, tables: Parts[Table]) -> Log[Any, Offers]:
        revelation = cls(Tariff.of(roles))
        log = Log(revelation, roles, tables.map(revelation._read))
        if not log.sample.customers:
            raise InputError(
                f"The log has no customers: every {roles.count!r} is 0. "
                "Check that count names the right column."
            )
        if not len(log.sample.rows.ends[0]):
            raise InputError(
                "Every interval is open at both ends, so the log says nothing. "
                "Check that lower and upper name columns with numbers in them."
            )
        return log

    @classmethod
    def columns(cls, roles: Roles) -> list[str]:
        return [*roles.taken, *Tariff.of(roles).context]

    def _read(self, table: Table) -> Offers:
        roles = self.tariff.roles
        count, cluster = table.counts(roles.count), table.clusters(roles.cluster)
        offers, outcome = self.observed(table, count)
        features = read_features(table, self.tariff.context, outcome, roles.taken, roles.categories)
        if roles.reference and features[roles.reference].dtype == pl.String:
            raise InputError(f"The reference {roles.reference!r} must be a column of numbers.")
        return replace(offers, features=features, cluster=cluster)

    @abstractmethod
    def observed(self, table: Table, count: Array) -> tuple[Offers, Array]:
        """The rows without their features, and the outcome of which no feature may be a copy."""

    def as_prices(self, log: Log[Any, Any]) -> Log[Any, Any]:
        return log

    def counting_sales(self) -> Valuations:
        """The same rows, as if each sale earned 1."""
        return replace(self, tariff=replace(self.tariff, margin=None, earnings=None))

    def choice(self, part: Offers, policy: Policy) -> Priced:
        if isinstance(policy.rule, Priced):
            return policy.rule._replace(follows=policy.follows, transfers=policy.totals)
        price = self.tariff.prices(part, policy)
        return Priced(price, self.tariff.margins(part, price), policy.follows, policy.totals)

    def is_logged(self, part: Offers, choice: Priced) -> bool:
        return not part.intervals and not part.count @ ~same(choice.price, part.price)

    def revealed(self, batch: Offers, choice: Priced) -> Revealed[Term]:
        buys, refuses = reveals(batch.lower, batch.upper, choice.price)
        hidden = ~(buys | refuses)
        earned = choice.margin * buys
        limits = margin_range(choice.margin)
        return Revealed(
            earned + hidden * limits.least, earned + hidden * limits.most, hidden, limits
        )

    def netted(
        self,
        batch: Offers,
        choice: Priced,
        baseline: Priced,
        support: PriceSet | None,
        outcomes: Any,
    ) -> Netted:
        """For prices a and b, and s the margin that a sale at either is sure of,

            m(a)·D(a) − m(b)·D(b) = (m(a) − s)·D(a) − (m(b) − s)·D(b) + s·(D(a) − D(b)).

        The last term has the sign of s·(b − a). Where no supported price parts a from b it can be
        zero, so it is left out of the end at which zero is its extreme.
        """
        agreed, follows = same(choice.price, baseline.price), choice.follows or baseline.follows
        cheaper, dearer = np.sort([choice.price, baseline.price], axis=0)
        if support:
            tied = (
                support.nearest(cheaper, follows)[1].price
                > support.nearest(dearer, follows)[0].price
            )
        else:
            tied = ~np.any(
                [reveals(batch.lower, batch.upper, a) for a in (cheaper, dearer)], (0, 1)
            )
        if self.cap and support:
            prices = np.array([choice.price, baseline.price])
            margins = np.array([choice.margin, baseline.margin]) * ~agreed
            each = self.cap.netted(prices, margins, tied, support, follows, outcomes)
            own = [c._replace(follows=follows) for c in (choice, baseline)]
            ends = ((own[0]._replace(margin=a), own[1]._replace(margin=b)) for a, b in each)
            return Netted(tuple(ends), agreed)
        least, most = np.sort([choice.margin, baseline.margin], axis=0)
        shared = np.clip(0.0, least, most)
        sign = np.sign(shared * (baseline.price - choice.price))

        def less(rows: Array) -> tuple[Priced, ...]:
            return tuple(
                own._replace(margin=own.margin - shared * rows, follows=follows)
                for own in (choice, baseline)
            )

        ways = (1, -1) if (tied & ~agreed).any() or follows else (1,)
        return Netted(tuple(less(agreed | (tied & (sign == way))) for way in ways), agreed)

    def transfers(
        self, batch: Offers, choice: Priced, support: PriceSet, stake: Term | None = None
    ) -> tuple[Transfer, ...]:
        """These rows' share of `Priced.transfers`. A row that keeps its price stands for itself.

        Each other customer sends their margin, or else the `stake`.
        """
        logged, none = support.cell(batch.price), np.zeros(len(batch))
        moved = batch.count * ~same(choice.price, batch.price)
        outcomes = self.cap and self.cap.model.at(batch)
        return tuple(
            Transfer.of(
                np.append(logged, support.cell(side.price)),
                np.append(batch.count, none),
                np.append(
                    none, (margin if stake is None else stake) * moved * np.isfinite(side.price)
                ),
            )
            for side, margin in self._sides(choice, *support.nearest(choice.price, True), outcomes)
        )

    def _sides(
        self, choice: Priced, below: Side, above: Side, outcomes: Any
    ) -> list[tuple[Side, Array]]:
        """For the low end and the high one: the side whose demand gives it, and its margin."""
        if self.cap:
            return self.cap.sides(choice.price, choice.margin, below, above, outcomes)
        return [(side, choice.margin) for side in low_and_high(choice.margin, below, above)]

    def sharp(
        self, batch: Offers, choice: Priced, support: PriceSet, outcomes: Demand
    ) -> tuple[Sharp[Term], Weighted | None]:
        price, margin = choice.price, choice.margin
        below, above = support.nearest(price, choice.follows)
        silent = ~(same(below.price, price) & same(above.price, price))
        kept = same(price, batch.price) & (not batch.intervals)

        (low_side, low_margin), (high_side, high_margin) = self._sides(
            choice, below, above, outcomes
        )
        low_demand, low_draws = outcomes.read(low_side.price, low_margin)
        high_demand, high_draws = low_demand, low_draws
        if silent.any():
            high_demand, high_draws = outcomes.read(high_side.price, high_margin)
        limits = margin_range(margin)
        first = choice._replace(margin=low_margin)
        low = self.end(batch, first, support, low_side, limits.least, low_demand, outcomes.seen)
        later = choice._replace(margin=high_margin, transfers=choice.transfers[1:])
        high = self.end(batch, later, support, high_side, limits.most, high_demand, outcomes.seen)
        low, high = low._replace(posterior=low_draws), high._replace(posterior=high_draws)
        demand = outcomes.read(price)[0] if silent.any() else low_demand
        top, bottom = np.where(margin >= 0, [high_demand, low_demand], [low_demand, high_demand])
        silence: Silence[Term] = Silence(
            over=np.isinf(above.price),
            under=np.isinf(below.price),
            windowed=silent & below.windowed & above.windowed,
            below=Extent.of(below.price[silent]),
            above=Extent.of(above.price[silent]),
        )
        gap = None if self.cap else outcomes.gap(choice, below, above, (top, bottom))
        sharp = Sharp(low, high, silent, np.abs(margin), kept, silence, gap)
        return sharp, self.weighted(batch, choice, below, demand, outcomes)

    @abstractmethod
    def end(
        self,
        batch: Offers,
        choice: Priced,
        support: PriceSet,
        side: Side,
        unseen: Term,
        demand: Array,
        seen: Array,
    ) -> End[Term]:
        """The terms for the margin times `demand`, which is that at the side's prices.

        `unseen` is this end's reward where nothing is known, and `seen` is `Demand.seen`. The first
        of the choice's transfers is this end's.
        """

    def weighted(
        self, batch: Offers, choice: Priced, side: Side, demand: Array, outcomes: Demand
    ) -> Weighted | None:
        return None

    def why_bounded(self, sharp: Sharp[Average], logging: Any) -> str:
        silence: Silence[Average] = sharp.detail
        over, under, windowed = silence.over.value, silence.under.value, silence.windowed.value
        between = sharp.unsupported.value - over - under - windowed
        if self.tariff.roles.rising:
            over, under = under, over
        verb = "offered" if self.tariff.roles.price else "asked"
        known = f"every price that customers like them were {verb}"
        if logging.fixed:
            known = "the only price that they could have been offered"
        # Where all these customers have the same nearest prices, name them.
        nearest = silence.below, silence.above
        low, high = sorted(self.tariff.sign * extent.least + 0.0 for extent in nearest)
        shared = all(same(extent.least, extent.most) for extent in nearest)
        pair = f"{low:.10g} and {high:.10g}, the nearest " if shared else ""
        places = [
            (over, f"lies above {known}" + f" (the highest is {low:.10g})" * shared),
            (under, f"lies below {known}" + f" (the lowest is {high:.10g})" * shared),
            (between, f"lies between {pair}prices that customers like them were offered"),
            (windowed, "lies among continuously varying prices, near to many but equal to none"),
        ]
        said = [f"for {percent(n)} of customers it {why}" for n, why in places if n > ROUNDING]
        return (
            f"The log cannot show demand at its price: {'; '.join(said)}. "
            "Only the prior says where between the sharp bounds the value lies."
        )


def low_and_high(margin: Array, below: Side, above: Side) -> tuple[Side, Side]:
    """A higher price sells less, which is the low end unless a sale loses money."""
    if (gains := margin >= 0).all():
        return above, below
    low = Side(*map(np.where, [gains] * 3, above, below))
    return low, Side(*map(np.where, [gains] * 3, below, above))


def margin_range(margin: Array) -> Range[Term]:
    return Range.between(np.minimum(margin, 0.0), np.maximum(margin, 0.0))


PriceLog = Log[Valuations, Offers]
