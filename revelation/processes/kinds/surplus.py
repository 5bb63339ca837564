"""Intervals with a margin that uses the valuation v, as a second-price bidder's does.

A margin that is linear in v, with slope β, is its value g at v = a plus β·(v − a). So a price earns

    g·D(a) + β·∫ D(t) dt, from a up,

which is a sum of demands at fixed margins: one at a, and one in the middle of each cell above it.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.display import percent
from revelation.errors import InputError
from revelation.logs.log import Log
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.prices import distinct
from revelation.logs.roles import Roles
from revelation.processes.kinds.intervals import Intervals
from revelation.processes.kinds.valuations import Demand, Priced, Valuations, reveals
from revelation.processes.revelation import End, Netted, Range, Revealed, Sharp, Term
from revelation.propensities.protocol import PriceSet
from revelation.tables.encoding import quantile_groups
from revelation.tables.moments import Average, Extent
from revelation.tables.parts import Parts, add
from revelation.tables.table import Table

#: The most cells. Valuations that were seen exactly correct for a coarse grid, so need fewer.
_CELLS, _CELLS_IF_EXACT = 64, 10


@dataclass(frozen=True, eq=False)
class Surplus(Intervals):
    #: Of the cells. The last is the greatest valuation.
    edges: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def read(cls, roles: Roles, tables: Parts[Table]) -> Log[Any, Offers]:
        log = super().read(roles, tables)
        ends, unbounded, shadowed = log.parts.sum(_survey)
        if unbounded and not (roles.rising and ends.most <= 0):
            side, most = ("lower", "least") if roles.rising else ("upper", "greatest")
            raise InputError(
                f"The margin uses the valuation, which has no limit in the {unbounded:,} rows "
                f"whose {side} end is open. Give them the {most} valuation possible"
                f"{'' if roles.rising else '; or, if these are bids, say rising'}."
            )
        rows = log.sample.rows
        values, mass, _ = distinct(rows.ends[0], log.sample.weight[rows.ends[1]])
        cells = quantile_groups(mass, _CELLS_IF_EXACT if rows.exact.any() else _CELLS)
        starts = values[np.unique(cells, return_index=True)[1]]
        edges = np.unique([*starts, ends.most, 0.0 if unbounded else ends.most])
        note = (
            "In the margin, valuation is the amount between lower and upper, and not the column "
            "of that name. To use the column, name it in features."
        )
        revelation = replace(log.revelation, edges=edges)
        return replace(log, revelation=revelation, notes=(note,) * bool(shadowed))

    def counting_sales(self) -> Valuations:
        return Intervals(self.tariff).counting_sales()

    def choice(self, part: Offers, policy: Policy) -> Priced:
        choice = super().choice(part, policy)
        if choice.slope is None:
            choice = choice._replace(slope=self.slope(part, choice.price))
        return choice

    def slope(self, part: Offers, price: Array) -> Array:
        """β. A margin that bends between the price and the greatest valuation is refused."""
        reach = np.where(price < self.edges[-1], self.edges[-1] - price, np.ptp(self.edges) or 1.0)
        at, near, far = (self.tariff.margins(part, price, price + u * reach) for u in (0, 0.3, 1))
        if not np.allclose(near, at + 0.3 * (far - at), 1e-6, 1e-9 * np.abs([at, far]).max()):
            raise InputError(
                "The margin must be linear in the valuation, as 120 - valuation is. Take the "
                "valuation out of any function or condition."
            )
        return (far - at) / reach

    def revealed(self, batch: Offers, choice: Priced) -> Revealed[Term]:
        def margin(valuation: Term) -> Array:
            return choice.margin + choice.slope * _excess(valuation, choice.price, self.edges)

        buys, refuses = reveals(batch.lower, batch.upper, choice.price)
        at_ends = np.array([margin(batch.lower), margin(batch.upper)]) * ~refuses
        possible = np.vstack([at_ends, at_ends[0] * buys])
        low, high = possible.min(axis=0), possible.max(axis=0)
        extremes = np.array([choice.margin, margin(np.inf), 0 * low])
        return Revealed(low, high, high > low, Range.between(extremes.min(0), extremes.max(0)))

    def netted(
        self, batch: Offers, choice: Priced, baseline: Priced, support: Any, outcomes: Any
    ) -> Netted:
        netted = super().netted(batch, choice, baseline, support, outcomes)
        apart = 1.0 - netted.agreed
        ends = (
            tuple(own._replace(slope=own.slope * apart) for own in pair) for pair in netted.ends
        )
        return netted._replace(ends=tuple(ends))

    def sharp(
        self, batch: Offers, choice: Priced, support: PriceSet, outcomes: Demand
    ) -> tuple[Sharp[Term], None]:
        edges = np.maximum(np.append(-np.inf, self.edges)[:, None], choice.price)
        widths, middles = np.diff(edges, axis=0), (edges[1:] + edges[:-1]) / 2
        cells = [(t, choice.slope * w) for t, w in zip(middles, widths, strict=True) if w.any()]
        nodes = [(choice.price, choice.margin), *cells]
        each = [Intervals.sharp(self, batch, Priced(*node), support, outcomes)[0] for node in nodes]
        margins = np.array([margin for _, margin in nodes])
        stake = np.abs(margins).sum(axis=0) + 0.0
        # Where the valuation was seen, its own excess takes the place of its cell's.
        rounded = sum(reveals(batch.lower, batch.upper, t)[0] * margin for t, margin in cells)
        exact = choice.slope * _excess(batch.lower, choice.price, self.edges)
        correction = batch.exact * (exact - rounded)

        def end(parts: list[End[Term]]) -> End[Term]:
            model, blind = np.array([(part.model, part.blind) for part in parts]).swapaxes(0, 1)
            return parts[0]._replace(
                model=model.sum(axis=0),
                residual=(blind - model).sum(axis=0) + correction,
                weight=stake,
                expected=stake,
                blind=blind.sum(axis=0) + correction,
                weights=Extent.of(stake),
                noise=_variance(model, margins),
                unseen_noise=_variance(blind, margins),
                posterior=reduce(add, (part.posterior for part in parts)),
            )

        silent = (np.array([part.unsupported for part in each]) & (margins != 0)).any(axis=0)
        low, high = (end([part.ends[at] for part in each]) for at in (0, 1))
        gap = reduce(add, (part.gap for part in each))
        return Sharp(low, high, silent, stake, each[0].kept, each[0].detail, gap), None

    def why_bounded(self, sharp: Sharp[Average], logging: Any) -> str:
        return (
            f"The margin uses the valuation, and for {percent(sharp.unsupported.value)} of "
            "customers the log cannot show demand at every amount that it could be. Only the "
            "prior says where between the sharp bounds the value lies."
        )


def _excess(valuation: Term, price: Array, edges: Array) -> Array:
    return np.maximum(np.minimum(valuation, edges[-1]) - price, 0.0)


def _variance(means: Array, margins: Array) -> Array:
    """Of Σ margin·1[v ≥ t] over rising t, from the mean of each term."""
    earned = np.cumsum(margins, axis=0)
    square = (means * (2 * earned - margins)).sum(axis=0)
    return np.maximum(square - means.sum(axis=0) ** 2, 0.0)


def _survey(part: Offers) -> tuple[Extent, int, int]:
    """The extent of the ends, the rows with no greatest valuation, and any column of that name."""
    unbounded = np.count_nonzero(np.isinf(part.upper) & (part.count > 0))
    return Extent.of(part.ends[0]), int(unbounded), len(part.table.matches("valuation"))
