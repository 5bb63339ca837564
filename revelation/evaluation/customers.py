"""A row for each customer, where the number of a customer's offers depends on their price.

A visitor who returns until they buy sees a dear price more often than a cheap one. The mean over
offers then understates what the dear price earns from a visitor, which is what a seller gets.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.batch import pick
from revelation.logs.log import Log, unit
from revelation.logs.offers import Offers
from revelation.logs.prices import same
from revelation.logs.selection import Subset
from revelation.processes.kinds.earned import Earned
from revelation.processes.kinds.posted_price import PostedPrice
from revelation.processes.kinds.valuations import observe
from revelation.propensities.prices import price_logging
from revelation.tables.parts import InMemory

#: Standard errors that a link between a customer's rows and their price must reach.
_ERRORS = 3
#: Customers keep their price if no more than this share of those who return see another.
_CHANGED = 0.1


@dataclass(frozen=True)
class Visits:
    """What the clusters of a log show."""

    #: A log with a row for each customer, where decisions must go by that.
    customers: Subset | None = None
    note: str | None = None


def visits(log: Log[Any, Any]) -> Visits:
    return log.once(_visits)


def date_features(log: Log[Any, Any]) -> list[str]:
    def dates(part: Any) -> list[str]:
        numeric = part.features.select(pl.col(pl.Float64)).columns
        return [name for name in numeric if part.table.meant(name).dtype in (pl.Date, pl.Datetime)]

    return log.parts.sum(dates, max)


def _visits(log: Log[Any, Any]) -> Visits:
    if unit(log) == "customer" or not isinstance(log.revelation, PostedPrice):
        return Visits()
    rows, returned, changed, *pairs = log.parts.sum(_counts)
    spread, correlated = _correlation(log)
    stopped = spread and _stop(rows, *pairs)
    if changed > _CHANGED * returned:
        note = (
            f"The number of rows for each {log.roles.cluster} depends on their answers, but their "
            "prices changed between rows, so the log cannot show what a price earns per customer. "
            "That may favour a higher price than the figures per offer do. To measure it, keep "
            "each customer at one price."
        )
        return Visits(None, note if stopped else None)
    return Visits(_collapsed(log) if stopped or correlated else None)


def _counts(part: Offers) -> Array:
    """Rows; customers who returned, and who saw two prices; sales; and pairs of one's rows."""
    assert part.cluster is not None
    rows, sales = (np.bincount(part.cluster, part.count * t) for t in (1.0, part.bought))
    first = part.price[_firsts(part)][part.cluster]
    moved = np.bincount(part.cluster, part.count * ~same(part.price, first))
    pairs = (n @ (n - 1) / 2 for n in (rows, sales, rows - sales))
    return np.array([rows.sum(), np.sum(rows > 1), np.sum(moved > 0), sales.sum(), *pairs])


def _stop(rows: float, sales: float, pairs: float, sold: float, refused: float) -> bool:
    """Whether a customer's rows end at a sale, or at a refusal.

    Then two of that outcome are far rarer under one customer than chance would make them, while
    differences among customers only make them commoner.
    """
    expected = pairs * np.array([sales / rows, 1 - sales / rows]) ** 2
    return bool((2 * np.array([sold, refused]) + _ERRORS * np.sqrt(expected) < expected).any())


def _correlation(log: Log[Any, Offers]) -> tuple[bool, bool]:
    """Whether customers' numbers of rows vary, and whether they do so with the price's rank."""
    reference, sample = log.once(price_logging).reference, log.sample.rows
    offsets = np.unique(reference.offset(sample.features, sample.price))

    def products(part: Offers) -> Array:
        first, rows = _firsts(part), np.bincount(_customer(part), part.count)
        rank = np.searchsorted(offsets, reference.offset(part.features, part.price)[first])
        terms = np.array([np.ones(len(rows)), np.log(np.maximum(rows, 1)), rank])[:, rows > 0]
        return terms @ terms.T

    sums = log.parts.sum(products)
    (of_rows, link), (_, of_rank) = sums[1:, 1:] - np.outer(sums[0, 1:], sums[0, 1:]) / sums[0, 0]
    spread = of_rows > 1e-9 * sums[1, 1]
    return spread, bool(spread and link**2 * sums[0, 0] > _ERRORS**2 * of_rows * of_rank)


def _collapsed(log: Log[Any, Offers]) -> Subset:
    """Each customer's first offer, with whether they ever bought and all that they earned.

    A feature that changes between a customer's rows may follow from their answers, so it is kept
    only where a date says which row came first.
    """
    roles, tariff, dates = log.roles, log.revelation.tariff, date_features(log)
    varying = log.parts.sum(_varying, lambda a, b: a | b)
    needed = {*roles.randomised_within, roles.reference, *(roles.logging or {}).values()}
    dropped = [] if dates else [name for name in tariff.context if name in varying - needed]
    again = log.parts.sum(lambda p: np.bincount(_customer(p), p.count * p.bought).max() > 1, max)
    summed = bool(again or roles.reward or varying & set(tariff.margin_columns))
    features = tuple(name for name in tariff.context if name not in dropped)
    roles = replace(roles, features=features, count=None, cluster=None)
    if summed:
        roles = replace(roles, margin=None, reward=roles.reward or "reward per customer")
    revelation = (Earned if summed else PostedPrice)(tariff.of(roles))
    date = dates[0] if dates else None
    parts = log.parts.select(partial(_customers, log.revelation, features, date, summed))
    note = f"Per customer, {', '.join(dropped)} is left out, since it changes between their rows."
    rows = _kept(log.parts.whole, date) if isinstance(log.parts, InMemory) else None
    return Subset(Log(revelation, roles, parts, (note,) * bool(dropped)), rows)


def _customers(
    revelation: PostedPrice, features: tuple[str, ...], date: str | None, summed: bool, part: Offers
) -> Offers | None:
    if not len(first := _kept(part, date)):
        return None
    customer, price = _customer(part), part.price[first]
    bought = np.bincount(customer, part.count * part.bought)[customer[first]] > 0
    reward = part.reward
    if summed:
        earned = revelation.logged(part) * part.bought if reward is None else reward
        reward = np.bincount(customer, part.count * earned)[customer[first]]
    lower, upper = observe(price, bought)
    return part.take(
        first,
        features=pick(part.features.select(features), first),
        count=np.ones(len(first)),
        cluster=None,
        lower=lower,
        upper=upper,
        reward=reward,
    )


def _customer(part: Offers) -> Array:
    assert part.cluster is not None
    return part.cluster


def _firsts(part: Offers, date: str | None = None) -> Array:
    """Each customer's first row that counts: by the date, and else in the log's order."""
    day = np.zeros(len(part)) if date is None else part.features[date].to_numpy()
    order = np.lexsort((day, part.count == 0, _customer(part)))
    return order[np.unique(_customer(part)[order], return_index=True)[1]]


def _kept(part: Offers, date: str | None) -> Array:
    first = _firsts(part, date)
    return first[part.count[first] > 0]


def _varying(part: Offers) -> set[str]:
    first = _firsts(part)[_customer(part)]
    return {column.name for column in part.features if column.ne_missing(column[first]).any()}
