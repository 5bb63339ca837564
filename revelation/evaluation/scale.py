"""What one amount for everybody means in a price log.

It is a price; or, where prices were set on a reference, a multiple of that or a markup on it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.offers import Offers
from revelation.logs.price_policies import RowRule
from revelation.logs.prices import distinct
from revelation.logs.selection import meeting
from revelation.processes.kinds.valuations import PriceLog
from revelation.propensities.reference import Reference
from revelation.tables.encoding import quantile_edges

if TYPE_CHECKING:
    from revelation.evaluation.methods.demand import Demand


@dataclass(frozen=True, eq=False)
class Scale:
    """Amounts are as the user gives them, whatever the log's stored direction."""

    reference: Reference
    sign: float

    @classmethod
    def of(cls, method: Demand, asked: Array | None = None) -> Scale:
        """Amounts that are `asked` for are prices if they lie nearer to those than to its own."""
        own, flat = (cls(r, method.tariff.sign) for r in (method.logging.reference, Reference()))
        if asked is None or not own.column:
            return own
        middles = np.array([np.median(s.logged(method.log)[0]) for s in (own, flat)])
        middle = np.median(asked)
        by_ratio = own.reference.ratio and min(middle, *middles) > 0  # 200 is nearer 500 than 1.
        to_own, to_flat = np.abs(np.log(middles / middle) if by_ratio else middles - middle)
        return own if to_own <= to_flat else flat

    @property
    def column(self) -> str | None:
        return self.reference.feature

    @property
    def kind(self) -> str:
        return "price" if not self.column else "multiple" if self.reference.ratio else "markup"

    def rule(self, amount: float, factor: float = 1.0) -> Rule:
        """The policy that gives everybody this amount, with its price times the `factor`."""
        return Relative(self, float(amount), factor) if self.column else float(amount * factor)

    def label(self, amount: float) -> str:
        return amount_label(amount, self.kind, self.column)

    def free(self, log: PriceLog) -> float:
        """The amount at which nobody pays anything."""
        if self.kind != "markup":
            return 0.0
        return -float(np.nanmax(log.sample.features[str(self.column)].to_numpy()))

    def amounts(self, offers: Offers, price: Array) -> Array:
        """Of a price for each row. Both are in the stored direction."""
        known = np.isfinite(price)
        offset = self.reference.offset(offers.features, np.where(known, price, 0.0))
        # Without rounding, 27.5 / 25 would be 1.1000000000000001, and no markup quite zero.
        amount = np.round(offset - self.reference.origin, 9) if self.column else offset
        return np.where(known, amount, price)

    def prices(self, offers: Offers, amounts: Array) -> Array:
        """The inverse of `amounts`."""
        return self.reference.price(offers.features, amounts + self.reference.origin)

    def converted(self, offers: Offers) -> Offers:
        """The rows, with amounts in place of prices."""
        if not self.column:
            return offers
        lower, upper = (self.amounts(offers, end) for end in (offers.lower, offers.upper))
        return replace(offers, lower=lower, upper=upper)

    def logged(self, log: PriceLog) -> tuple[Array, Array]:
        """The distinct logged amounts in rising order, and the weight at each."""
        ends, row = self.converted(log.sample.rows).ends
        return distinct(self.sign * ends + 0.0, log.sample.weight[row])[:2]

    def usual(self, log: PriceLog, most: int = 200, few: int = 50) -> Array:
        """The logged amounts, or a `few` of their quantiles where there are over `most`."""
        values, mass = self.logged(log)
        if len(values) <= most:
            return values
        return quantile_edges(values, mass, few - 1)

    def covered(self, method: Demand) -> Demand:
        """For the customers who have a reference, since the others have no such amount."""
        if not self.column:
            return method
        if method.log.parts.sum(lambda part: np.isfinite(self.prices(part, np.ones(1))).all(), min):
            return method
        known = "> 0" if self.reference.ratio else "is not null"
        return method.within(meeting(method.log, f"coalesce({quoted(self.column)} {known}, false)"))


@dataclass(frozen=True)
class Relative(RowRule):
    scale: Scale
    amount: float
    factor: float

    @property
    def columns(self) -> list[str]:
        return [str(self.scale.column)]

    def stored(self, offers: Offers) -> Array:
        slope, start = self.scale.reference.line(offers.features)
        offset = self.scale.sign * self.amount + self.scale.reference.origin
        return np.asarray(self.factor * (start + slope * offset))


Rule = float | Relative


def amount_label(amount: float, kind: str, column: str | None) -> str:
    """`kind` is that of a `Scale`."""
    if kind == "markup":
        return f"{column} {'+' if amount >= 0 else '−'} {abs(amount):.6g}"
    return f"{amount:.6g} × {column}" if kind == "multiple" else f"{amount:.10g}"


def bare_multiples(method: Demand, rules: Mapping[str, Any]) -> Iterator[str]:
    """A sentence on each number that lies near the logged multiples and outside the prices."""
    scale, numbers = Scale.of(method), {what: _number(rule) for what, rule in rules.items()}
    if scale.kind != "multiple" or np.isnan([*numbers.values()]).all():
        return
    least, most = scale.logged(method.log)[0][[0, -1]]
    cheapest, dearest = replace(scale, reference=Reference()).logged(method.log)[0][[0, -1]]
    column = str(scale.column) if str(scale.column).isidentifier() else quoted(str(scale.column))
    for what, number in numbers.items():
        near = number > 0 and 2 * least - most <= number <= 2 * most - least
        if near and not cheapest <= number <= dearest:
            yield (
                f"{what} is a flat price of {number:g}, while the logged prices run from "
                f"{cheapest:.6g} to {dearest:.6g}. For that multiple of the reference price, "
                f"write {column} * {number:g}."
            )


def refuse_bare_multiples(method: Demand, rules: Mapping[str, Any]) -> None:
    for sentence in bare_multiples(method, rules):
        raise InputError(sentence)


def _number(rule: Any) -> float:
    try:
        return float(rule) if isinstance(rule, str | Real) else np.nan
    except ValueError:
        return np.nan


def quoted(column: str) -> str:
    """A column's name, for an expression."""
    return '"' + column.replace('"', '""') + '"'
