"""What a recommendation charges, as a function of new customers."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.decisions.candidates import Candidates
from revelation.decisions.limits import Limits
from revelation.errors import InputError
from revelation.evaluation.fit import Fit
from revelation.logs.offers import Offers
from revelation.logs.price_policies import RowRule
from revelation.processes.kinds.posted_price import stated_logging
from revelation.progress import track
from revelation.tables.features import features_like
from revelation.tables.sources import read_table
from revelation.tables.table import Table, plain_name
from revelation.tables.writing import Place, write_csv

#: Cells in one block's table of prices by customers.
_CELLS = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class PricePolicy(ABC):
    """It is a function of a frame, so `evaluate` takes it as a policy for any other log."""

    limits: Limits

    def __call__(
        self,
        customers: Any,
        *,
        encoding: str | None = None,
        decimal: str | None = None,
        dates: str | None = None,
    ) -> Array:
        """A price for each row of a file, a frame or a dict of arrays, which needs `columns`.

        `encoding`, `decimal` and `dates` are as for `read_log`.
        """
        return self.prices(read_table(customers, self.columns, encoding, decimal, dates))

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
        table = read_table(customers, [*self.columns, str(id)], encoding, decimal, dates)
        table.refuse(id, table.text(id).is_null(), "names no customer")
        frame = table.frame[table.find(id)].to_frame()
        frame = frame.with_columns(pl.Series(column, self.prices(table)))
        write_csv(frame, path, [customers] if isinstance(customers, str | os.PathLike) else [])

    def prices(self, table: Table) -> Array:
        """In the user's direction. A price that was logged never counts."""
        if not len(table):
            raise InputError(
                "There are no customers to price: the table has no rows. "
                "Check the export, and any filter on it."
            )
        offers = self.unpriced(table)
        self.limits.refuse_unreferenced(offers)
        return self.limits.tariff.sign * self.chosen(offers) + 0.0

    @property
    def columns(self) -> list[str]:
        """Those that it reads."""
        return self.limits.columns

    @property
    def schema(self) -> pl.Schema:
        """Of the features that it reads."""
        return pl.Schema(dict.fromkeys(filter(None, [self.limits.reference.feature]), pl.Float64()))

    def unpriced(self, table: Table) -> Offers:
        """Customers who are yet to get an offer."""
        blank = np.zeros(len(table))
        features = features_like(table, self.schema)
        return Offers(table=table, features=features, count=blank + 1, lower=blank, upper=blank)

    @abstractmethod
    def chosen(self, offers: Offers) -> Array:
        """For customers from `unpriced`, in the stored direction."""


class _Simple(PricePolicy, RowRule):
    def stored(self, offers: Offers) -> Array:
        """In a log, a row that lacks the reference keeps its price."""
        prices = self.chosen(self.unpriced(offers.table))
        return np.where(np.isnan(prices), offers.price, prices)


@dataclass(frozen=True, eq=False, repr=False)
class Uniform(_Simple):
    """One price, or one multiple of the reference, for everybody."""

    offset: float

    def chosen(self, offers: Offers) -> Array:
        return self.limits.prices(offers, np.array([[self.offset]]))[0]

    @property
    def name(self) -> str:
        said = self.limits.setting(self.offset).said(self.limits.reference.feature)
        return said if self.limits.reference.feature else f"flat {said}"

    @property
    def rule(self) -> Any:
        """For `evaluate`: a plain number, where that says it all."""
        return self if self.columns else self.limits.setting(self.offset).price

    def __repr__(self) -> str:
        return f"<Prices: {self.name}>"


@dataclass(frozen=True, eq=False, repr=False)
class ByGroup(_Simple):
    """One price, or one multiple of the reference, for each level of a column."""

    by: str
    offsets: Mapping[str, float]

    @property
    def columns(self) -> list[str]:
        return [self.by, *self.limits.columns]

    def chosen(self, offers: Offers) -> Array:
        levels = group_levels(offers.table, self.by)
        offset = levels.replace_strict(self.offsets, default=None, return_dtype=pl.Float64)
        offers.table.refuse(self.by, offset.is_null(), "was not in the log, so it has no price")
        return self.limits.prices(offers, offset.to_numpy()[None])[0]

    def __repr__(self) -> str:
        return f"<Prices by {self.by}>"


def group_levels(table: Table, by: str) -> pl.Series:
    return table.levels(by).fill_null("")


@dataclass(frozen=True, eq=False, repr=False)
class Personalised(PricePolicy):
    """Gives each customer the candidate that scores best for them."""

    fit: Fit
    features: pl.Schema
    candidates: Array
    objective: str
    top_sale: float
    #: What a sale is taken to be worth beyond its margin, to keep up the conversion.
    bonus: float = 0.0

    @property
    def schema(self) -> pl.Schema:
        return self.features

    @property
    def columns(self) -> list[str]:
        return [*self.features, *self.limits.columns]

    def unpriced(self, table: Table) -> Offers:
        """With any stated logging policy for them."""
        offers, tariff = super().unpriced(table), self.limits.tariff
        prices, logging = stated_logging(table, tariff.roles.logging, tariff.sign)
        return replace(
            offers,
            propensity=offers.count / 2 if logging else None,
            logging=logging,
            intervals=not tariff.roles.price,
            listed=prices,
        )

    def chosen(self, offers: Offers) -> Array:
        # Read the margin's and the limits' columns whole, so that a fault is named by its true row.
        first = self.limits.prices(offers, self.candidates[:1, None])[0]
        self.limits.tariff.margins(offers, first)
        size, chosen = _CELLS // len(self.candidates), np.empty(len(offers))
        for start in track(range(0, len(offers), size), "Pricing customers"):
            at = np.arange(start, min(start + size, len(offers)))
            table = self.table(offers.take(at))
            chosen[at] = table.price[self.score(table).argmax(axis=0), at - start]
        return chosen

    def table(self, offers: Offers) -> Candidates:
        """For customers from `unpriced`."""
        prices = self.limits.prices(offers, self.candidates[:, None])
        return Candidates.of(self.fit, self.limits.tariff, offers, prices, self.top_sale)

    def score(self, table: Candidates) -> Array:
        score = table.score(self.objective)
        return score + self.bonus * table.conversion(self.objective) if self.bonus else score

    def __repr__(self) -> str:
        return f"<Personalised prices from {', '.join(self.features) or 'the margin'}>"
