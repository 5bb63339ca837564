"""The catalogue's pricing processes, whose logs are price logs too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from revelation.logs.roles import Roles
from revelation.processes.exact import need_numbers
from revelation.processes.kinds.finite import ProcessLog, records
from revelation.processes.kinds.intervals import Intervals
from revelation.processes.kinds.posted_price import PostedPrice
from revelation.processes.kinds.valuations import PriceLog
from revelation.processes.process import Process
from revelation.processes.rules import Rule
from revelation.tables.parts import InMemory
from revelation.tables.table import Table


def sales(margins: Sequence[Any]) -> list[list[Any]]:
    """The reward vectors of a valuation under every price, and then at each in turn."""
    return [[*margins[:sold], *[0] * (len(margins) - sold)] for sold in range(len(margins) + 1)]


class PriceList(Process):
    """`margin` and `rising` are for its price logs, whose rows are intervals with `follow_up`."""

    def __init__(
        self,
        prices: Sequence[Any],
        margins: Sequence[Any],
        logging: Any,
        reveal: Callable[..., Any],
        contexts: Any,
        margin: str | None,
        follow_up: bool = False,
        rising: bool = False,
    ) -> None:
        super().__init__(prices, sales(margins), logging, reveal, contexts)
        self._margin, self._follow_up, self._rising = margin, follow_up, rising

    def _redeclared(self, rule: Rule, logging: Any, contexts: Any) -> Process:
        sale = self._margin, self._follow_up, self._rising
        return PriceList(self.actions, self.values[-1], logging, rule.function, contexts, *sale)

    def as_prices(self, log: ProcessLog) -> PriceLog:
        """Its columns are `price` and `bought`, or `lower` and `upper`; then any `context`."""
        need_numbers(self.probabilities, "A price log")
        columns: dict[str, Any] = {}
        roles: dict[str, Any] = {"margin": self._margin, "rising": self._rising}
        if None not in self.contexts:
            columns["context"] = [str(record.context) for record in self.records]
            roles |= {"features": ("context",), "categories": ("context",)}
        if self._follow_up:
            sold = [[float(a) for a, r in record.signal if r] for record in self.records]
            refused = [[float(a) for a, r in record.signal if not r] for record in self.records]
            columns["lower"] = [max(prices, default=-np.inf) for prices in sold]
            columns["upper"] = [min(prices, default=np.inf) for prices in refused]
            roles |= {"lower": "lower", "upper": "upper"}
        else:
            columns["price"] = [float(record.action) for record in self.records]
            columns["bought"] = [record.rewards[record.action] != 0 for record in self.records]
            roles |= {"price": "price", "bought": "bought", "logging": self._stated(columns)}
        rows = records(log)
        frame = pl.DataFrame(columns)[rows.index].with_columns(count=rows.count)
        kind = Intervals if self._follow_up else PostedPrice
        return kind.read(Roles(count="count", **roles), InMemory(Table(frame)))

    def _stated(self, columns: dict[str, Any]) -> dict[float, float | str]:
        """The logging policy, with a new column for each probability that differs by context."""
        logging: dict[float, float | str] = {}
        for price in self.actions:
            shares = [float(self.channels[r.context].logging.get(price, 0)) for r in self.records]
            logging[float(price)] = shares[0]
            if len(set(shares)) > 1:
                logging[float(price)] = name = f"p({price})"
                columns[name] = shares
        return logging
