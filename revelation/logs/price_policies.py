"""The price that a policy sets for each row, and the margin of a sale at that price."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.batch import Batch
from revelation.logs.policies import FILL_EMPTY_CELLS, Policy, known_before
from revelation.logs.roles import Roles
from revelation.tables.expressions import Expression
from revelation.tables.table import LARGEST, Table, plain_name

VALUATION = "valuation"


class Amounts(Protocol):
    """What a sale, or a refusal, brings from each of some customers."""

    @property
    def variance(self) -> Array: ...

    def mean(self, price: Array) -> Array: ...

    def range(self, price: Array) -> tuple[Array, Array]: ...

    def loadings(self, price: Array, weight: Array) -> Array:
        """How Σ weight·mean(price) moves with each of some independent standard Normal errors."""
        ...

    def errors(
        self, prices: Array, shares: Array, weight: Array | None, draws: int, rng: Any
    ) -> Array:
        """Draws of the sampling error in shares·mean(prices), shaped (draw, *prices.shape).

        With `weight`, the last axis is summed to a length of 1.
        """
        ...


class RowRule(ABC):
    """A policy that this package made, which says what columns it reads."""

    @property
    @abstractmethod
    def columns(self) -> list[str]: ...

    @abstractmethod
    def stored(self, offers: Any) -> Array:
        """Each row's price, in the log's stored direction."""


class Earnings(Protocol):
    def at(self, rows: Any) -> tuple[Amounts, Amounts]:
        """For a refusal, and for a sale."""
        ...


@dataclass(frozen=True)
class Tariff:
    """Reads prices and margins off a table. Prices are in the log's stored direction."""

    roles: Roles
    #: None counts sales, as if each earned 1.
    margin: Expression | None
    #: In a log with `reward`, the model that takes the margin's place.
    earnings: Earnings | None = None

    @classmethod
    def of(cls, roles: Roles) -> Tariff:
        return cls(roles, Expression.parse(roles.margin or "price", "The margin"))

    @property
    def sign(self) -> float:
        """Multiplies a user's amount into a stored one, and back."""
        return -1.0 if self.roles.rising else 1.0

    @property
    def is_revenue(self) -> bool:
        """Whether a sale earns the amount itself."""
        return self.margin is not None and self.margin.text == "price" and not self.roles.reward

    @property
    def is_flat(self) -> bool:
        """Whether a sale earns the same from everybody, and a refusal nothing."""
        return not (self.margin_columns or self.roles.reward or self.uses_valuation)

    @property
    def uses_valuation(self) -> bool:
        """In a log of intervals that name is the valuation, unless a feature has it."""
        used = map(plain_name, self.margin.columns if self.margin else ())
        features = map(plain_name, self.roles.features)
        return bool(self.roles.lower) and VALUATION in used and VALUATION not in features

    @property
    def margin_columns(self) -> list[str]:
        """Those that the margin uses besides the price."""
        price = {"price", plain_name(self.roles.price or ""), *[VALUATION] * self.uses_valuation}
        return [
            n for n in (self.margin.columns if self.margin else ()) if plain_name(n) not in price
        ]

    @property
    def context(self) -> tuple[str, ...]:
        """The features, and the columns of the logging policy and of the margin.

        The first bear on the price, and a model blind to the second would misjudge who buys.
        """
        roles = self.roles
        stated = [p for p in (roles.logging or {}).values() if isinstance(p, str)]
        named = dict.fromkeys([*roles.features, *stated])
        taken = {plain_name(str(name)) for name in [*named, *roles.taken, roles.count]}
        return (*named, *(name for name in self.margin_columns if plain_name(name) not in taken))

    def prices(self, offers: Batch, policy: Policy) -> Array:
        """For a number, a column, an expression, an array or a function of the frame."""
        table, rule = offers.table, policy.rule
        if isinstance(rule, RowRule):
            return rule.stored(offers)
        if isinstance(rule, str):
            self._columns(table, policy)
            if table.matches(rule):
                rule = table.numbers(rule)
            else:
                rule = self._compute(Expression.parse(rule, policy.label), offers, {})
        elif callable(rule):
            rule = table.apply(rule)
        return _one_a_row(rule, policy.label, "price", offers, self.sign)

    def margins(self, offers: Batch, prices: Array, valuation: Array | None = None) -> Array:
        """What a sale to each row at `prices` brings, beyond what a refusal would.

        By default, the valuation is that of a customer who only just buys.
        """
        if self.margin is None:
            return np.broadcast_to(1.0, len(offers))
        if self.roles.reward:
            margins = np.empty(len(offers))
            for rows, batch in offers.blocks():
                refusal, sale = self.amounts(batch)
                margins[rows] = sale.mean(prices[rows]) - refusal.mean(prices[rows])
            return margins
        amounts = -prices if self.roles.rising else prices
        if self.is_revenue:
            return amounts
        given = dict.fromkeys(["price", (self.roles.price or "").lower()], amounts)
        if self.uses_valuation:
            given[VALUATION] = amounts if valuation is None else self.sign * valuation
        computed = self._compute(self.margin, offers, given)
        return _one_a_row(computed, self.margin.label, "number", offers, 1.0)

    def amounts(self, offers: Batch) -> tuple[Amounts, Amounts]:
        """In a log with `reward`: what a refusal brings, and what a sale does."""
        assert self.earnings
        return self.earnings.at(offers)

    def flat_margins(self, prices: Array) -> Array:
        """The margin at each price, where it uses no other column."""
        nothing = pl.DataFrame()
        rows = Batch(table=Table(nothing), features=nothing, count=np.ones(len(prices)))
        return self.margins(rows, prices)

    def is_plain(self, offers: Batch, policy: Policy) -> bool:
        """Whether the policy is plainly a function of the features."""
        if not isinstance(policy.rule, str | RowRule):
            return isinstance(policy.rule, Real)
        return self._columns(offers.table, policy) <= set(map(offers.table.find, self.context))

    def _columns(self, table: Table, policy: Policy) -> set[str]:
        if isinstance(policy.rule, RowRule):
            return set(map(table.find, policy.rule.columns))
        whole = table.matches(policy.rule)
        names = [policy.rule] if whole else Expression.parse(policy.rule, policy.label).columns
        return {self._find(table, name, policy.label) for name in names}

    def _find(self, table: Table, name: str, what: str) -> str:
        """`price` stands for the price column, unless the log has another of that name."""
        if name.lower() == "price" and self.roles.price and not table.matches(name):
            name = self.roles.price
        return known_before(table, name, self.roles, what)

    def _compute(self, expression: Expression, offers: Batch, given: dict[str, Array]) -> pl.Series:
        """What is `given`, by its name in lower case, takes the place of any such column."""
        table, logged = offers.table, [n for n in expression.columns if n.lower() not in given]
        own = {name: self._find(table, name, expression.label) for name in logged}
        columns = {
            name: table.meant(own[name]) if name in own else pl.Series(given[name.lower()])
            for name in expression.columns
        }
        written = {name: table.text(own[name]) for name in expression.as_text if name in own}
        return expression.evaluate(columns, len(offers), written)


def _one_a_row(given: Any, what: str, noun: str, offers: Batch, sign: float) -> Array:
    try:
        if isinstance(given, pl.Series):
            given = given.cast(pl.Float64) if given.dtype.is_numeric() else given.to_list()
        if (kind := np.asarray(given).dtype.kind) in "bcmM":
            raise TypeError("it gives " + ("true or false" if kind == "b" else "no real number"))
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{what} does not give a {noun}: {str(error)[:200]}. "
            "Make it give a number for each row."
        ) from error
    if values.shape not in ((), (len(offers),)):
        raise InputError(
            f"{what} has shape {values.shape}, but the log has {len(offers)} rows. "
            "Give one number for all rows, or one for each."
        )
    missing = np.flatnonzero(np.broadcast_to(~(np.abs(values) <= LARGEST), len(offers)))
    if len(missing):
        raise InputError(
            f"{what} gives no {noun} for row {missing[0] + 1}{offers.table.place} (it gives "
            f"{values.flat[missing[0]]}; {len(missing):,} such rows in all). {FILL_EMPTY_CELLS}"
        )
    return np.broadcast_to(sign * values, len(offers))
