"""One offer a row, with what the row really earned.

With m₁ what a sale brings and m₀ what a refusal brings, a price earns m₀ + (m₁ − m₀)·D. The second
term is a posted price's, with m₁ − m₀ as its margin. A row's reward less its m corrects the model
of those amounts, as its outcome less D corrects the model of demand.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Generic, NamedTuple

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.log import Log
from revelation.logs.offers import Offers
from revelation.logs.price_policies import Amounts
from revelation.logs.prices import same
from revelation.logs.roles import Roles
from revelation.processes.kinds.posted_price import PostedPrice
from revelation.processes.kinds.valuations import (
    Demand,
    Priced,
    PriceLog,
    Valuations,
    low_and_high,
    reveals,
)
from revelation.processes.revelation import (
    Baseline,
    End,
    Netted,
    Range,
    Revealed,
    Sharp,
    T,
    Term,
    Weighted,
)
from revelation.processes.transfer import Transfer
from revelation.propensities.protocol import PriceSet, Side
from revelation.tables.moments import Total
from revelation.tables.parts import Parts
from revelation.tables.table import Table, plain_name

#: Between tried prices an amount may bend away from its line. The sd of that bend is this share
#: of the greatest parabola that keeps it between its neighbours.
_BEND = 0.5


class WithAmounts(NamedTuple, Generic[T]):
    """The posterior of a total that rests on the model of amounts as well as on demand."""

    demand: T
    #: What the amounts add to its mean, and then its loadings on standard Normal errors.
    amounts: Total

    def drawn(self, draws: int, seed: int) -> Array:
        """The amounts' part. Every total of one log gets the same errors."""
        added, loadings = self.amounts.values[0], self.amounts.values[1:]
        return added + loadings @ _errors(len(loadings), draws, seed)


@dataclass(frozen=True, eq=False)
class Earned(PostedPrice):
    """Its tariff gets the model of amounts before any policy is valued."""

    name = "earned"
    needs = ("price", "bought", "reward")
    takes = tuple(role for role in PostedPrice.takes if role != "margin")

    @classmethod
    def read(cls, roles: Roles, tables: Parts[Table]) -> Log[Any, Offers]:
        if plain_name(str(roles.reward)) == plain_name(str(roles.price)):
            raise InputError(
                "reward is what each row really earned, so it cannot be the price column. Where a "
                "sale earns its price, leave reward out."
            )
        log = super().read(roles, tables)
        if not log.parts.sum(lambda part: part.count @ np.abs(part.earned * part.bought)):
            raise InputError(
                f"No sale has a {roles.reward!r} other than 0, so the log cannot show what a sale "
                "brings. Give a margin in place of reward."
            )
        refused, earned = log.parts.sum(_of_refusals)
        if not earned:
            return log
        return log.noting(
            f"Rows that did not buy have a mean {roles.reward!r} of {earned / refused:.4g}, which "
            "counts as earned. If they earned nothing, give them 0."
        )

    def observed(self, table: Table, count: Array) -> tuple[Offers, Array]:
        offers, bought = super().observed(table, count)
        name = str(self.tariff.roles.reward)
        reward = table.numbers(name, empty=True)
        reward = np.where(np.isnan(reward) & (bought == 0), 0.0, reward)
        table.refuse(name, ~np.isfinite(reward), "is not a finite number")
        return replace(offers, reward=reward), bought

    def counting_sales(self) -> Valuations:
        return PostedPrice(self.tariff).counting_sales()

    def as_process(self, log: PriceLog) -> Any:
        raise InputError(
            "A finite process has one margin for each price. Read the log with a margin in the "
            "price alone, in place of reward."
        )

    def revealed(self, batch: Offers, choice: Priced) -> Revealed[Term]:
        """At another price, a row shows at most whether there would be a sale."""
        buys, refuses = reveals(batch.lower, batch.upper, choice.price)
        refusal, sale = (np.array(m.range(choice.price)) for m in self.tariff.amounts(batch))
        either = np.array([np.minimum(refusal[0], sale[0]), np.maximum(refusal[1], sale[1])])
        logged = same(choice.price, batch.price)
        low, high = np.select([logged, buys, refuses], [batch.earned, sale, refusal], either)
        low, high = choice.counted * low, choice.counted * high
        return Revealed(low, high, high > low, Range.between(*choice.counted * either))

    def netted(
        self, batch: Offers, choice: Priced, baseline: Priced, support: Any, outcomes: Any
    ) -> Netted:
        """Amounts may differ at two prices, so only the rows at one price cancel."""
        agreed, follows = same(choice.price, baseline.price), choice.follows or baseline.follows
        pair = tuple(
            own._replace(margin=own.margin * ~agreed, counted=1.0 - agreed, follows=follows)
            for own in (choice, baseline)
        )
        return Netted((pair,), agreed)

    def transfers(
        self, batch: Offers, choice: Priced, support: PriceSet, stake: Term | None = None
    ) -> tuple[Transfer, ...]:
        """Those of the margin, and then those of the customers themselves."""
        of_margin = super().transfers(batch, choice, support, stake)
        return *of_margin, *super().transfers(batch, choice, support, choice.counted)

    def sharp(
        self, batch: Offers, choice: Priced, support: PriceSet, outcomes: Demand
    ) -> tuple[Sharp[Term], Weighted]:
        sales, weighted = super().sharp(batch, choice, support, outcomes)
        assert weighted
        assert weighted.predicted is not None
        price, amounts = choice.price, self.tariff.amounts(batch)
        below, above = support.nearest(price, choice.follows)
        sides = low_and_high(choice.margin, below, above)
        low_demand = high_demand = outcomes.read(sides[0].price)[0]
        if np.any(sales.unsupported):
            high_demand = outcomes.read(sides[1].price)[0]

        counted = choice.counted * np.ones(len(batch))
        base, seen = counted * amounts[0].mean(price), outcomes.seen[0]
        refusal, sale = (m.mean(batch.price) for m in amounts)
        surprise = batch.earned - np.where(batch.bought, sale, refusal)
        noise = seen * amounts[1].variance + (1 - seen) * amounts[0].variance
        unsold, sold = (_between(m, price, below, above) for m in amounts)
        corners = np.array([unsold + d * (sold - unsold) for d in (low_demand, high_demand)])
        extremes = corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)

        def end(at: int, demand: Array) -> End[Term]:
            of_sales = sales.ends[at]
            each = Priced(price, counted, choice.follows, choice.transfers[2 + at :])
            plain = self.end(batch, each, support, sides[at], 0.0, demand, outcomes.seen)
            shares = counted * batch.count * (1 - demand), counted * batch.count * demand
            bends = (_bend(m, price, below, above) for m in amounts)
            total = _total(batch.count @ base, amounts, price, shares, *map(np.dot, shares, bends))
            return plain._replace(
                model=base + of_sales.model,
                residual=of_sales.residual + plain.weight * surprise,
                blind=base + of_sales.blind + counted * sides[at].weight * surprise,
                noise=of_sales.noise + plain.weight**2 * noise,
                posterior=WithAmounts(of_sales.posterior, total),
                slack=sales.unsupported * (counted * extremes[at] - base - of_sales.model),
            )

        residual = batch.earned - refusal - seen * (sale - refusal)
        return (
            sales._replace(low=end(0, low_demand), high=end(1, high_demand), stake=counted),
            Weighted(weighted.weight, batch.earned, residual, base + weighted.predicted),
        )

    def baseline(self, batch: Offers, logged: Array, outcomes: Demand) -> Baseline[Term]:
        sales, amounts = super().baseline(batch, logged, outcomes), self.tariff.amounts(batch)
        base, seen = amounts[0].mean(batch.price), outcomes.seen[0]
        shares = batch.count * (1 - seen), batch.count * seen
        total = _total(batch.count @ base, amounts, batch.price, shares, 0.0, 0.0)
        return sales._replace(
            reward=batch.earned,
            range=self.revealed(batch, Priced(batch.price, logged)).range,
            model=base + sales.model,
            posterior=WithAmounts(sales.posterior, total),
        )


@lru_cache(maxsize=1)
def _errors(size: int, draws: int, seed: int) -> Array:
    errors = np.random.default_rng([seed, size, 2]).standard_normal((size, draws))
    return errors - errors.mean(axis=1, keepdims=True)


def _total(
    added: Term, amounts: tuple[Amounts, Amounts], price: Array, shares: Any, *bends: float
) -> Total:
    loadings = (m.loadings(price, share) for m, share in zip(amounts, shares, strict=True))
    return Total(np.concatenate([np.ravel(added), *loadings, bends]))


def _at_side(amounts: Amounts, price: Array, side: Side) -> Array:
    return amounts.mean(np.where(np.isfinite(side.price), side.price, price))


def _between(amounts: Amounts, price: Array, below: Side, above: Side) -> Array:
    """The least and the greatest mean: between its neighbours', or with none, in its range."""
    means = [amounts.mean(price), *(_at_side(amounts, price, side) for side in (below, above))]
    inner = np.isfinite(below.price) & np.isfinite(above.price)
    return np.where(inner, [np.min(means, axis=0), np.max(means, axis=0)], amounts.range(price))


def _bend(amounts: Amounts, price: Array, below: Side, above: Side) -> Array:
    """_BEND·Δ·u(1 − u), at the share u of a change Δ across a gap.

    Past the last tried price, that tends to _BEND times the change since then.
    """
    own = amounts.mean(price)
    before, after = (np.abs(own - _at_side(amounts, price, side)) for side in (below, above))
    inner = np.isfinite(below.price) & np.isfinite(above.price)
    return _BEND * np.where(inner, before * after / (before + after + 1e-300), before + after)


def _of_refusals(part: Offers) -> Array:
    """How many did not buy, and what they earned."""
    count = part.count * (1 - part.bought)
    return np.array([count.sum(), count @ part.earned])
