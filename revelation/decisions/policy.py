"""A personalised pricing policy, to apply to new customers."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.decisions.limits import MAX_LISTED, Limits
from revelation.decisions.menu import Menu
from revelation.errors import InputError
from revelation.evaluation.fit import Fit
from revelation.logs.pricing import Columns, Offers
from revelation.logs.targets import margins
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
    columns: Columns
    schema: pl.Schema
    limits: Limits
    candidates: Array
    objective: str
    top_sale: float

    def __call__(self, customers: Any, **reading: Any) -> Array:
        """A price for each row of a file, a frame or a dict of arrays.

        It needs the features, and any columns that the margin or the logging policy names.
        `encoding`, `decimal` and `dates` are as for `read_log`.
        """
        return self.prices(read_table(customers, list(self.schema), **reading))

    def write(
        self, customers: Any, path: Place, *, id: str, column: str = "price", **reading: Any
    ) -> None:
        """Write a CSV of two columns: each customer's `id`, unchanged, and their price."""
        if not isinstance(column, str) or plain_name(column) in ("", plain_name(str(id))):
            raise InputError(f"The column of prices needs a name of its own, not {column!r}.")
        table = read_table(customers, [*self.schema, str(id)], **reading)
        table.refuse(id, table.text(id).is_null(), "names no customer")
        frame = table.frame[table.find(id)].to_frame()
        frame = frame.with_columns(pl.Series(column, self.prices(table)))
        write_csv(frame, path, [customers] if isinstance(customers, str | os.PathLike) else [])

    def prices(self, table: Table) -> Array:
        """In the user's direction. Only the features count, never a price that was logged."""
        if not len(table):
            raise InputError("There are no customers to price: the table has no rows.")
        offers, found = self.unpriced(table), np.empty(len(table))
        # Read the margin's columns whole, so that a fault is named by its true row.
        margins(offers, np.full(len(offers), self.candidates[0]))
        size = _CELLS // len(self._grid(offers.take(np.arange(1))))
        for start in track(range(0, len(table), size), "Pricing customers"):
            at = np.arange(start, min(start + size, len(table)))
            menu = self.menu(offers.take(at))
            found[at] = menu.price[menu.score(self.objective).argmax(axis=0), at - start]
        return self.columns.sign * found + 0.0

    def menu(self, offers: Offers) -> Menu:
        """For customers from `unpriced`."""
        return Menu.of(self.fit, offers, self._grid(offers), self.top_sale)

    def unpriced(self, table: Table) -> Offers:
        """Customers who are yet to get an offer, with the logging policy's chances for them."""
        features, blank = features_like(table, self.schema), np.zeros(len(table))
        if listed := self.fit.support.comparable.anchor.feature:
            table.refuse(listed, features[listed].is_null(), "gives no list price to start from")
        chances = {
            self.columns.sign * price: features[p].to_numpy() if isinstance(p, str) else np.r_[p]
            for price, p in (self.columns.logging or {}).items()
        }
        logging = sorted(chances.items(), key=lambda pair: pair[0]) or None
        unsure = blank + 0.5 if logging else None
        return Offers(table, self.columns, features, blank, blank, blank + 1, None, unsure, logging)

    def _grid(self, offers: Offers) -> Array:
        """Where logged prices follow each customer's list price, so do the candidates."""
        comparable = self.fit.support.comparable
        if not comparable.anchor.feature or self.limits.listed is not None:
            return self.candidates[:, None]
        offsets = comparable.classes.centre
        offsets = offsets[:: -(-len(offsets) // MAX_LISTED), None]
        # Without this, 0.9 × 19.9 would be written as 17.909999999999997.
        own = np.round(comparable.anchor.price(offers.features, offsets), 9)
        return np.clip(own, self.limits.least, self.limits.most)

    def __repr__(self) -> str:
        return f"<Personalised prices from {', '.join(self.schema) or 'the margin'}>"
