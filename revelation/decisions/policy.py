"""A personalised pricing policy, to apply to new customers."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.decisions.candidates import Candidates
from revelation.decisions.limits import MAX_LISTED, Limits
from revelation.errors import InputError
from revelation.evaluation.fit import Fit
from revelation.logs.offers import Offers
from revelation.logs.price_policies import Tariff
from revelation.processes.kinds.posted_price import stated_logging
from revelation.progress import track
from revelation.tables.features import features_like
from revelation.tables.sources import read_table
from revelation.tables.table import Table, plain_name
from revelation.tables.writing import Place, write_csv

#: Cells in one block's table of prices by customers.
_CELLS = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class PricePolicy:
    """Gives each customer the candidate price that scores best for them.

    It is a function of a frame, so `evaluate` takes it as a policy for any other log.
    """

    fit: Fit
    tariff: Tariff
    schema: pl.Schema
    limits: Limits
    candidates: Array
    objective: str
    top_sale: float

    def __call__(
        self,
        customers: Any,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        dates: str | None = None,
    ) -> Array:
        """A price for each row of a file, a frame or a dict of arrays.

        It needs the features, and any columns that the margin or the logging policy names.
        `encoding`, `decimal` and `dates` are as for `read_log`.
        """
        return self.prices(read_table(customers, list(self.schema), encoding, decimal, dates))

    def write(
        self,
        customers: Any,
        path: Place,
        *,
        id: str,
        column: str = "price",
        encoding: str | None = None,
        decimal: str | None = None,
        dates: str | None = None,
    ) -> None:
        """Write a CSV of two columns: each customer's `id`, unchanged, and their price."""
        if not isinstance(column, str) or plain_name(column) in ("", plain_name(str(id))):
            raise InputError(f"The column of prices needs a name of its own, not {column!r}.")
        table = read_table(customers, [*self.schema, str(id)], encoding, decimal, dates)
        table.refuse(id, table.text(id).is_null(), "names no customer")
        frame = table.frame[table.find(id)].to_frame()
        frame = frame.with_columns(pl.Series(column, self.prices(table)))
        write_csv(frame, path, [customers] if isinstance(customers, str | os.PathLike) else [])

    def prices(self, table: Table) -> Array:
        """In the user's direction. Only the features count, never a price that was logged."""
        if not len(table):
            raise InputError("There are no customers to price: the table has no rows.")
        offers, chosen = self.unpriced(table), np.empty(len(table))
        # Read the margin's columns whole, so that a fault is named by its true row.
        self.tariff.margins(offers, np.full(len(offers), self.candidates[0]))
        size = _CELLS // len(self._grid(offers.take(np.arange(1))))
        for start in track(range(0, len(table), size), "Pricing customers"):
            at = np.arange(start, min(start + size, len(table)))
            candidates = self.table(offers.take(at))
            chosen[at] = candidates.price[
                candidates.score(self.objective).argmax(axis=0), at - start
            ]
        return self.tariff.sign * chosen + 0.0

    def table(self, offers: Offers) -> Candidates:
        """For customers from `unpriced`."""
        return Candidates.of(self.fit, self.tariff, offers, self._grid(offers), self.top_sale)

    def unpriced(self, table: Table) -> Offers:
        """Customers who are yet to get an offer, with any stated logging policy for them."""
        features, blank = features_like(table, self.schema), np.zeros(len(table))
        if listed := self.fit.logging.reference.feature:
            table.refuse(listed, features[listed].is_null(), "gives no list price to start from")
        prices, logging = stated_logging(table, self.tariff.roles.logging, self.tariff.sign)
        return Offers(
            table=table,
            features=features,
            count=blank + 1,
            propensity=blank + 0.5 if logging else None,
            logging=logging,
            lower=blank,
            upper=blank,
            intervals=not self.tariff.roles.price,
            listed=prices,
        )

    def _grid(self, offers: Offers) -> Array:
        """Where logged prices follow each customer's list price, so do the candidates."""
        logging = self.fit.logging
        if not logging.reference.feature or self.limits.listed is not None:
            return self.candidates[:, None]
        offsets = logging.classes.centre
        offsets = offsets[:: -(-len(offsets) // MAX_LISTED), None]
        # Without this, 0.9 × 19.9 would be written as 17.909999999999997.
        own = np.round(logging.reference.price(offers.features, offsets), 9)
        return np.clip(own, self.limits.least, self.limits.most)

    def __repr__(self) -> str:
        return f"<Personalised prices from {', '.join(self.schema) or 'the margin'}>"
