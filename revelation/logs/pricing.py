"""A checked price log.

Every row says `lower ≤ v < upper` about a valuation v, or gives v where the two are equal.
Where acceptance rises with the amount, all amounts are stored negated, so that the code behind
this door only ever sees demand that falls.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.prices import same
from revelation.logs.sample import Sample, draw, merge, pick
from revelation.tables.expressions import Expression
from revelation.tables.features import read_features
from revelation.tables.parts import InMemory, Parts
from revelation.tables.table import Table, plain_name

MAX_LOGGING_PRICES = 5_000


@dataclass(frozen=True)
class Columns:
    """The role of each column, as `read_log` was told."""

    price: str | None
    bought: str | None
    lower: str | None
    upper: str | None
    features: tuple[str, ...]
    propensity: str | None
    logging: Mapping[float, float | str] | None
    count: str | None
    cluster: str | None
    margin: Expression
    rising: bool
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        given = [role for role in ("price", "bought", "lower", "upper") if getattr(self, role)]
        if given not in (["price", "bought"], ["lower", "upper"]):
            raise InputError(
                "Name the columns price and bought, or lower and upper, or action and reward; "
                f"got {' and '.join(given) or 'none of them'}."
            )
        if self.propensity and self.logging:
            raise InputError("Give propensity or logging, not both: logging holds the propensity.")
        if self.lower and (self.propensity or self.logging):
            raise InputError("A log of intervals has no logged price, so it takes no propensity.")

    @property
    def sign(self) -> float:
        """Multiplies a user's amount into a stored one, and back."""
        return -1.0 if self.rising else 1.0

    @property
    def roles(self) -> list[str]:
        """The columns that say what happened, which cannot also be features."""
        named = [self.price, self.bought, self.lower, self.upper, self.propensity, self.cluster]
        return [name for name in named if name]

    @property
    def context(self) -> tuple[str, ...]:
        """The features, and the columns of the logging policy and of the margin.

        The first bear on the price, and a model blind to the second would misjudge who buys.
        """
        chances = [p for p in (self.logging or {}).values() if isinstance(p, str)]
        named = dict.fromkeys([*self.features, *chances])
        taken = {plain_name(str(name)) for name in [*named, *self.roles, self.count, "price"]}
        return (*named, *(name for name in self.margin.columns if plain_name(name) not in taken))


@dataclass(frozen=True, eq=False)
class Offers:
    """One part of a log. Each array has one entry a row."""

    table: Table
    columns: Columns
    features: pl.DataFrame
    lower: Array
    upper: Array
    count: Array
    cluster: Array | None
    propensity: Array | None
    #: The logging policy in order of price: each price with its probability, a row or one for all.
    logging: list[tuple[float, Array]] | None

    def __len__(self) -> int:
        return len(self.count)

    def blocks(self, size: int = 65_536) -> Iterator[tuple[slice | Array, Offers]]:
        """Runs of about `size` rows that split no cluster, each with its place in this part.

        A block's `table` is still the whole part's.
        """
        count = -(-len(self) // size)
        places: Sequence[slice | Array] = [slice(at * size, (at + 1) * size) for at in range(count)]
        if self.cluster is not None and count > 1:
            block = self.cluster % count
            places = np.split(np.argsort(block, kind="stable"), np.cumsum(np.bincount(block))[:-1])
        for at in places:
            if len(self.count[at]):
                yield at, self._rows(at, count)

    def take(self, at: Array) -> Offers:
        """Some rows, with a table of their own."""
        return replace(self._rows(at, 1), table=self.table.take(at))

    def _rows(self, at: slice | Array, blocks: int) -> Offers:
        return replace(
            self,
            features=pick(self.features, at),
            lower=self.lower[at],
            upper=self.upper[at],
            count=self.count[at],
            cluster=None if self.cluster is None else self.cluster[at] // blocks,
            propensity=None if self.propensity is None else self.propensity[at],
            logging=self.logging and [(a, p[at] if len(p) > 1 else p) for a, p in self.logging],
        )

    @cached_property
    def bought(self) -> Array:
        """For single offers, the outcome."""
        return np.isfinite(self.lower).astype(float)

    @cached_property
    def price(self) -> Array:
        """For single offers, the logged price."""
        return np.where(self.bought, self.lower, self.upper)


@dataclass(frozen=True, eq=False, repr=False)
class PricingLog:
    """What `read_log` returns for prices."""

    kind: ClassVar[str] = "pricing"
    columns: Columns
    parts: Parts[Offers]
    sample: Sample

    @classmethod
    def of(cls, columns: Columns, parts: Parts[Offers]) -> PricingLog:
        def drawn(offers: Offers) -> Sample:
            rows = offers.features, offers.lower, offers.upper, offers.count, offers.propensity
            return draw(*rows, spelling=offers.table.text)

        sample = parts.sum(drawn, merge)
        if not sample.customers:
            raise InputError(f"The log has no customers: every {columns.count!r} is 0.")
        if not len(sample.ends[0]):
            raise InputError("Every interval is open at both ends, so the log says nothing.")
        return cls(columns, parts, sample)

    @property
    def rows(self) -> int:
        """The number of rows, each counted as often as its `count` says."""
        return round(self.sample.customers)

    @property
    def intervals(self) -> bool:
        """Whether rows are intervals, with no logged price."""
        return self.columns.price is None

    def in_memory(self, purpose: str) -> Offers:
        """All the rows, for work that cannot be done part by part."""
        if not isinstance(self.parts, InMemory):
            raise InputError(f"{purpose} needs a log in memory, and this one is distributed.")
        return self.parts.whole

    def __repr__(self) -> str:
        features = ", ".join(self.columns.features) or "none"
        kind = "intervals" if self.intervals else "offers"
        return f"<Price log of {self.rows:,} {kind}; features: {features}>"


def read_offers(columns: Columns, table: Table) -> Offers:
    """Check one part."""
    if not len(table):
        raise InputError("The log is empty: it has no rows.")
    propensity = table.probabilities(columns.propensity) if columns.propensity else None
    logging = None
    if columns.price and columns.bought:
        price = columns.sign * table.numbers(columns.price)
        outcome = table.outcomes(columns.bought)
        lower, upper = np.where(outcome, price, -np.inf), np.where(outcome, np.inf, price)
        if columns.logging:
            logging = _logging(table, columns.logging, columns.sign)
            propensity = sum((p * same(price, at) for at, p in logging), np.zeros(len(table)))
            table.refuse(columns.price, propensity == 0, "has probability 0 under logging")
    else:
        lower, upper = _intervals(table, columns)
        outcome = columns.sign * lower if np.array_equal(lower, upper) else np.zeros(len(table))
    for name in columns.margin.columns:
        if name.lower() != "price":
            table.meant(name)
    features = read_features(table, columns.context, outcome, columns.roles, columns.categories)
    count, cluster = table.counts(columns.count), table.clusters(columns.cluster)
    return Offers(table, columns, features, lower, upper, count, cluster, propensity, logging)


def _intervals(table: Table, columns: Columns) -> tuple[Array, Array]:
    assert columns.lower
    assert columns.upper
    lower, upper = (table.numbers(name, empty=True) for name in (columns.lower, columns.upper))
    table.refuse(columns.lower, lower == np.inf, "cannot be the lower end")
    table.refuse(columns.upper, upper == -np.inf, "cannot be the upper end")
    lower = np.where(np.isnan(lower), -np.inf, lower)
    upper = np.where(np.isnan(upper), np.inf, upper)
    upper = np.where(same(lower, upper), lower, upper)
    above = lower > upper
    why = f"is above the upper end, {upper[above.argmax()]:g} in column {columns.upper!r}"
    table.refuse(columns.lower, above, why)
    return (-upper, -lower) if columns.rising else (lower, upper)


def _logging(
    table: Table, logging: Mapping[float, float | str], sign: float
) -> list[tuple[float, Array]]:
    if len(logging) > MAX_LOGGING_PRICES:
        raise InputError(
            f"logging has {len(logging):,} prices; the limit is {MAX_LOGGING_PRICES:,}."
        )
    policy = {}
    for price, chance in logging.items():
        if isinstance(chance, str):
            policy[sign * price] = table.probabilities(chance, zero=True)
        elif 0 <= chance <= 1:
            policy[sign * price] = np.array([chance])
        else:
            raise InputError(f"logging gives price {price:g} {chance!r}, which is no probability.")
    total = sum(policy.values(), np.zeros(1))
    # Loose enough for thirds written as 0.333.
    for row in np.flatnonzero(np.abs(total - 1) > 5e-3)[:1]:
        where = f" in row {row + 1}{table.place}" if len(total) > 1 else ""
        raise InputError(f"The logging probabilities sum to {total[row]:.6g}{where}, not to 1.")
    return sorted(policy.items(), key=lambda pair: pair[0])
