"""An interval for each valuation: from follow-up offers, or from auctions that show it exactly."""

from __future__ import annotations

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.offers import Offers
from revelation.logs.prices import same
from revelation.processes.kinds.valuations import Priced, Valuations, reveals
from revelation.processes.revelation import End, Term
from revelation.propensities.protocol import PriceSet, Side
from revelation.tables.moments import Extent
from revelation.tables.table import Table


class Intervals(Valuations):
    name, noun = "intervals", "intervals"
    needs = ("lower", "upper")
    takes = ("margin", "rising", "randomised", "randomised_within", "reference")

    def observed(self, table: Table, count: Array) -> tuple[Offers, Array]:
        roles = self.tariff.roles
        low, high = str(roles.lower), str(roles.upper)
        lower, upper = table.numbers(low, empty=True), table.numbers(high, empty=True)
        table.refuse(low, lower == np.inf, "cannot be the lower end")
        table.refuse(high, upper == -np.inf, "cannot be the upper end")
        lower = np.where(np.isnan(lower), -np.inf, lower)
        upper = np.where(np.isnan(upper), np.inf, upper)
        upper = np.where(same(lower, upper), lower, upper)
        crossed = lower > upper
        why = f"is above the upper end, {upper[crossed.argmax()]:g} in column {high!r}"
        table.refuse(low, crossed, why)
        outcome = lower if np.array_equal(lower, upper) else np.zeros(len(table))
        if roles.rising:
            lower, upper = -upper, -lower
        rows = pl.DataFrame()
        return Offers(
            table=table, features=rows, count=count, lower=lower, upper=upper, intervals=True
        ), outcome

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
        """Every row counts, and its outcome is the probability of a sale given its interval."""
        margin, (top, bottom) = choice.margin, seen
        buys, refuses = reveals(batch.lower, batch.upper, side.price)
        inside = np.clip((demand - bottom) / np.maximum(top - bottom, 1e-300), 0, 1)
        outcome = np.where(buys, 1.0, inside * ~refuses)
        stake = np.abs(margin)
        return End(
            model=margin * demand,
            residual=margin * (outcome - demand),
            weight=stake,
            expected=stake,
            blind=margin * outcome,
            weights=Extent.of(stake),
            possible_weights=Extent(0.0, np.inf),
            noise=margin**2 * demand * (1 - demand),
            unseen_noise=margin**2 * outcome * (1 - outcome),
        )
