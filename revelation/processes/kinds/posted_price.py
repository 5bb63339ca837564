"""One offer a row: a sale reveals every lower price, and a refusal every higher one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.actions import SLACK, Probabilities
from revelation.logs.hindsight import doubted_features, refuse_hindsight
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.price_policies import VALUATION, Tariff
from revelation.logs.prices import same
from revelation.logs.roles import Roles
from revelation.logs.unnamed import unnamed_reference
from revelation.processes.kinds.valuations import (
    Demand,
    Priced,
    PriceLog,
    Valuations,
    margin_range,
    observe,
)
from revelation.processes.revelation import ROUNDING, Baseline, End, Sharp, Term, Weighted
from revelation.propensities.classes import FEW_PRICES
from revelation.propensities.protocol import PriceSet, Side
from revelation.tables.moments import Average, Extent
from revelation.tables.parts import Parts
from revelation.tables.table import Table

MAX_LOGGING_PRICES = 5_000


class PostedPrice(Valuations):
    name, noun = "posted_price", "offers"
    needs: ClassVar[tuple[str, ...]] = ("price", "bought")
    takes: ClassVar[tuple[str, ...]] = (
        "margin",
        "rising",
        "propensity",
        "logging",
        "randomised",
        "randomised_within",
        "reference",
    )

    @classmethod
    def read(cls, roles: Roles, tables: Parts[Table]) -> PriceLog:
        columns = Tariff.of(roles).margin_columns
        if VALUATION in columns and not tables.sum(lambda t: bool(t.matches(VALUATION)), max):
            raise InputError(
                "A margin may use valuation only in a log of intervals. Give lower and upper in "
                "place of price and bought."
            )
        doubts = refuse_hindsight(tables, roles, columns)
        log = super().read(roles, tables)
        unnamed = unnamed_reference(log, cls.columns(roles))
        return log.noting(*doubts, *doubted_features(log, tables), *unnamed)

    def observed(self, table: Table, count: Array) -> tuple[Offers, Array]:
        roles = self.tariff.roles
        price = self.tariff.sign * table.numbers(str(roles.price))
        propensity = _propensities(table, roles.propensity, price) if roles.propensity else None
        bought = table.outcomes(str(roles.bought))
        listed, logging = stated_logging(table, roles.logging, self.tariff.sign)
        if logging:
            at = np.searchsorted((np.array(listed[1:]) + listed[:-1]) / 2, price)
            propensity = logging.at(slice(None), at) * same(price, np.array(listed)[at])
            table.refuse(str(roles.price), propensity == 0, "has probability 0 under logging")
        lower, upper = observe(price, bought)
        offers = Offers(
            table=table,
            features=pl.DataFrame(),
            count=count,
            propensity=propensity,
            logging=logging,
            lower=lower,
            upper=upper,
            listed=listed,
        )
        return offers, bought

    def as_process(self, log: PriceLog) -> Any:
        from revelation.processes.offers import process_of  # It needs SymPy.

        return process_of(log)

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
        margin, supported = choice.margin, np.isfinite(side.price)
        weight, possible = margin * side.weight, Extent(0.0, np.inf)
        if choice.transfers:
            kept = same(choice.price, batch.price)
            weight = choice.transfers[0].weight(support.cell(batch.price)) + margin * kept
        elif support.recorded is not None and not choice.follows:
            possible = Extent.of(np.abs(margin) / support.recorded)
        size = np.abs(weight)
        return End(
            model=margin * demand,
            residual=weight * (batch.bought - seen[0]),
            weight=size,
            expected=np.abs(margin) * supported,
            blind=unseen + side.weight * (margin * batch.bought - unseen),
            weights=Extent.of(size),
            possible_weights=possible,
            noise=weight**2 * seen[0] * (1 - seen[0]),
        )

    def weighted(
        self, batch: Offers, choice: Priced, side: Side, demand: Array, outcomes: Demand
    ) -> Weighted:
        reward = choice.margin * batch.bought
        residual = reward - choice.margin * outcomes.seen[0]
        return Weighted(side.weight, reward, residual, choice.margin * demand)

    def logged(self, part: Offers) -> Array:
        return self.tariff.margins(part, part.price)

    def baseline(self, batch: Offers, logged: Array, outcomes: Demand) -> Baseline[Term]:
        demand, posterior = outcomes.read(batch.price, logged)
        reward = logged * batch.bought
        return Baseline(reward, margin_range(logged), logged * demand, posterior, batch.bought)

    def why_no_weights(self, sharp: Sharp[Average], policy: Policy) -> str | None:
        if sharp.detail.windowed.value > sharp.unsupported.value / 2:
            return "prices vary continuously, so no one price has a positive probability."
        if sharp.unsupported.value > ROUNDING:
            return "some customers had no chance of being offered the policy's price."
        if policy.follows and not policy.on_policy:
            return "the policy follows the logged price, so a match with it is no random event."
        return None


def _propensities(table: Table, name: str, price: Array) -> Array:
    """Among many prices they may be densities, which can pass 1."""
    values = table.numbers(name)
    if (
        values.min(initial=1) > 0
        and values.max(initial=0) > 1 + 1e-9
        and len(np.unique(price)) > FEW_PRICES
    ):
        return values
    return table.probabilities(name)


def stated_logging(
    table: Table, logging: Mapping[Any, Any] | None, sign: float
) -> tuple[tuple[float, ...], Probabilities | None]:
    """The prices of `logging` in order, in the stored direction, and each row's probabilities."""
    if not logging:
        return (), None
    if len(logging) > MAX_LOGGING_PRICES:
        raise InputError(
            f"logging has {len(logging):,} prices; the limit is {MAX_LOGGING_PRICES:,}. "
            "Give the logged price's probability as propensity instead."
        )
    try:
        given = {float(a): p if isinstance(p, str) else float(p) for a, p in logging.items()}
    except (TypeError, ValueError) as error:
        raise InputError(
            f"logging maps each price to a probability or a column, but {error}."
        ) from error
    prices, columns = sorted(given, key=lambda price: sign * price), []
    for price, share in zip(prices, map(given.__getitem__, prices), strict=True):
        if not isinstance(share, str) and not 0 <= share <= 1:
            raise InputError(
                f"logging gives price {price:g} {share!r}, which is no probability. "
                "Give a number from 0 to 1."
            )
        columns.append(table.probabilities(share, zero=True) if isinstance(share, str) else [share])
    shares = np.column_stack(np.broadcast_arrays(*columns))
    total = shares.sum(axis=1)
    for row in np.flatnonzero(np.abs(total - 1) > SLACK)[:1]:
        where = f" in row {row + 1}{table.place}" if len(total) > 1 else ""
        raise InputError(f"The logging probabilities sum to {total[row]:.6g}{where}, not to 1.")
    return tuple(sign * price for price in prices), Probabilities.of(shares)
