"""One offer from a list of prices as a finite process, and that of a price log."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.actions import SLACK
from revelation.logs.offers import Offers
from revelation.logs.prices import same
from revelation.processes.declaration import MOST_CONTEXTS
from revelation.processes.kinds.valuations import PriceLog, observe, reveals
from revelation.processes.price_lists import PriceList
from revelation.processes.process import Process
from revelation.processes.rules import MOST_ACTIONS
from revelation.propensities.claims import SHORTFALL
from revelation.propensities.prices import price_logging


def offer(order: Sequence[Any]) -> Callable[[Any, Mapping[Any, Any]], frozenset[Any]]:
    """The rule of one offer, for amounts from the most readily accepted to the least."""
    places = np.arange(1.0, len(order) + 1)

    def shown(place: Any, bought: bool) -> frozenset[Hashable]:
        buys, refuses = reveals(*observe(place, np.array(bought)), places)
        return frozenset(order[at] for at in np.flatnonzero(buys | refuses).tolist())

    sides = {a: (shown(at, False), shown(at, True)) for a, at in zip(order, places, strict=True)}
    return lambda amount, reward: sides[amount][reward[amount] != 0]


def refuse_ties(gains: list[Any], cause: str) -> None:
    if 0 in gains:
        raise InputError(
            f"{cause}, so a reward of 0 would not tell success from failure. "
            "Leave it out, or move it by a cent."
        )


def process_of(log: PriceLog) -> Process:
    """Customers with one logging policy form a context.

    Past the limit on contexts, those who could have got the same prices form one, with their mean
    probabilities. That leaves every verdict on identification as it is.
    """
    tariff, logging, rows = log.revelation.tariff, log.once(price_logging), log.sample.rows
    prices = np.array(rows.listed) if rows.listed else logging.classes.centre
    listed = rows.listed or (logging.classes.atom.all() and not logging.reference.feature)
    if not listed or len(prices) > MOST_ACTIONS:
        raise InputError(
            f"A finite process needs one list of at most {MOST_ACTIONS} prices, and this log's "
            "vary more finely. Round them, or declare one with rv.Process."
        )
    if tariff.margin_columns:
        raise InputError(
            f"A finite process has one margin for each price, but this one uses "
            f"{tariff.margin_columns[0]!r}. Read the log with a margin in the price alone."
        )
    margins = tariff.flat_margins(prices)
    refuse_ties(margins.tolist(), "The margin at one of the prices is 0")

    def policies(part: Offers) -> pl.DataFrame:
        """Each distinct logging policy among these rows, and then its customers."""
        own, shares = logging.support(part).listed()
        if own.shape[1] > 1:  # Each customer has prices of their own.
            each = (same(at, prices[:, None]) * p for at, p in zip(own, shares, strict=True))
            shares = sum(each, np.zeros(1))
        return pooled(pl.DataFrame(shares.T).with_columns(customers=part.count))

    def pooled(*frames: pl.DataFrame) -> pl.DataFrame:
        frame = pl.concat(frames)
        return frame.group_by(pl.exclude("customers")).sum().sort(frame.columns, descending=True)

    table = log.parts.sum(policies, pooled).filter(pl.col("customers") > 0).to_numpy()
    shares, customers = table[:, :-1], table[:, -1]
    if logging.recorded and not rows.listed:
        shares = _as_recorded(log, prices, shares, customers)
    if len(shares) > MOST_CONTEXTS:
        context = np.unique(shares > 0, axis=0, return_inverse=True)[1]
        totals = np.transpose([np.bincount(context, customers * column) for column in shares.T])
        customers = np.bincount(context, customers)
        shares = totals / customers[:, None]
    amounts = [float(f"{amount:.12g}") for amount in tariff.sign * prices + 0.0]
    actions = [int(amount) if amount.is_integer() else amount for amount in amounts]
    gains = [float(f"{margin:.12g}") for margin in margins]
    process = partial(PriceList, actions, gains, margin=log.roles.margin, rising=log.roles.rising)
    if len(shares) == 1:
        return process(shares[0], offer(actions), None)
    names = [f"segment {number}" for number in range(1, len(shares) + 1)]
    policy = {
        name: dict(zip(actions, line, strict=True))
        for name, line in zip(names, shares, strict=True)
    }
    contexts = dict(zip(names, customers / customers.sum(), strict=True))
    return process(policy, offer(actions), contexts)


def _as_recorded(log: PriceLog, prices: Array, shares: Array, customers: Array) -> Array:
    """The recorded probabilities where each price has one, and else the estimated `shares`.

    A price's weights 1/p must add up to the customers of the contexts in which it was possible.
    """

    def sums(part: Offers) -> Array:
        assert part.propensity is not None
        at = np.searchsorted((prices[1:] + prices[:-1]) / 2, part.price)
        powers = (part.count / part.propensity**k for k in range(3))
        return np.array([np.bincount(at, power, len(prices)) for power in powers])

    (times, weight, squares), possible = log.parts.sum(sums), customers @ (shares > 0)
    if (possible - weight > SHORTFALL * np.sqrt(squares * possible / weight)).any():
        raise InputError(
            "The propensities show that some customers could not get some prices, and the features "
            "do not say who. A finite process needs that: add it as a feature, or give logging."
        )
    recorded = times / weight
    constant = np.allclose(squares * times, weight**2) and abs(recorded.sum() - 1) <= SLACK
    return recorded[None] / recorded.sum() if constant and len(shares) == 1 else shares
