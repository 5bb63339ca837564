"""The price that a policy sets for each row, and the margin of a sale at that price."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.pricing import Offers, PricingLog
from revelation.tables.expressions import Expression
from revelation.tables.parts import InMemory
from revelation.tables.table import LARGEST


@dataclass(frozen=True, eq=False)
class Target:
    """A pricing policy: a number, a column, an expression, an array or a function of the frame."""

    name: str
    rule: Any

    def prices(self, offers: Offers) -> Array:
        """One finite price a row, in the log's stored direction."""
        label, table, rule = f"Policy {self.name!r}", offers.table, self.rule
        if isinstance(rule, str):
            self._columns(offers)
            if table.matches(rule):
                rule = table.numbers(rule)
            else:
                rule = _compute(Expression.parse(rule, label), offers, None)
        elif callable(rule):
            rule = rule(table.native())
            if hasattr(rule, "iloc") and rule.index.inferred_type == "integer":
                rule = rule.sort_index()  # The function may have sorted or grouped the rows.
        return offers.columns.sign * _one_a_row(rule, label, "price", offers)

    def uses_only_features(self, offers: Offers) -> bool:
        """Whether the policy is plainly a function of the features."""
        if not isinstance(self.rule, str):
            return isinstance(self.rule, Real)
        return self._columns(offers) <= {offers.table.find(n) for n in offers.columns.context}

    def _columns(self, offers: Offers) -> set[str]:
        table, label = offers.table, f"Policy {self.name!r}"
        whole = table.matches(self.rule)
        names = [self.rule] if whole else Expression.parse(self.rule, label).columns
        return {_find(offers, name, label) for name in names}


def checked(log: PricingLog, name: str, rule: Any) -> Target:
    """A policy that gives every row a price and a margin. In memory, a function is called once."""
    if isinstance(log.parts, InMemory) and callable(rule):
        rule = log.columns.sign * Target(name, rule).prices(log.parts.whole)
    if not isinstance(rule, str | Real) and not callable(rule):
        log.in_memory(f"Policy {name!r} is an array, so it")
    target = Target(name, rule)
    log.parts.sum(lambda part: len(margins(part, target.prices(part))))
    return target


def margins(offers: Offers, prices: Array) -> Array:
    """The reward of a sale to each row at `prices`, which are in the log's stored direction."""
    margin, amounts = offers.columns.margin, offers.columns.sign * prices
    if margin.text == "price":
        return amounts
    return _one_a_row(_compute(margin, offers, amounts), margin.label, "number", offers)


def _find(offers: Offers, name: str, label: str) -> str:
    """`price` stands for the price column, unless the log has another of that name."""
    table, columns = offers.table, offers.columns
    if name.lower() == "price" and columns.price and not table.matches(name):
        name = columns.price
    try:
        found = table.find(name)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    for outcome in filter(None, (columns.bought, columns.lower, columns.upper)):
        if found in table.matches(outcome):
            raise InputError(
                f"{label} uses {outcome!r}, which is known only after the offer is made."
            )
    return found


def _compute(expression: Expression, offers: Offers, price: Array | None) -> pl.Series:
    """With `price`, that takes the place of the logged price under either of its names."""
    replaced = {"price", (offers.columns.price or "").lower()} if price is not None else ()
    columns = {
        name: pl.Series(price)
        if name.lower() in replaced
        else offers.table.meant(_find(offers, name, expression.label))
        for name in expression.columns
    }
    return expression.evaluate(columns, len(offers))


def _one_a_row(given: Any, label: str, noun: str, offers: Offers) -> Array:
    try:
        if isinstance(given, pl.Series):
            given = given.cast(pl.Float64) if given.dtype.is_numeric() else given.to_list()
        if (kind := np.asarray(given).dtype.kind) in "bcmM":
            raise TypeError("it gives " + ("true or false" if kind == "b" else "no real number"))
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{label} does not give a {noun}: {str(error)[:200]}.") from error
    if values.shape not in ((), (len(offers),)):
        raise InputError(f"{label} has shape {values.shape}, but the log has {len(offers)} rows.")
    values = np.broadcast_to(values, len(offers))
    missing = np.flatnonzero(~(np.abs(values) <= LARGEST))
    if len(missing):
        raise InputError(
            f"{label} gives no {noun} for row {missing[0] + 1}{offers.table.place} "
            f"(it gives {values[missing[0]]}; {len(missing):,} such rows in all). "
            "In an expression, coalesce(column, 0) fills empty cells, and CASE needs an ELSE."
        )
    return values
