"""What one number for everybody means in a price log: a price, or a multiple of a reference."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from revelation.arrays import Array
from revelation.evaluation.methods.demand import Demand
from revelation.logs.offers import Offers
from revelation.logs.prices import distinct
from revelation.logs.selection import meeting
from revelation.propensities.reference import Reference
from revelation.tables.encoding import quantile_groups

#: With more distinct prices than the first, so many stand for them.
_MOST, _FEW = 200, 50


@dataclass(frozen=True, eq=False)
class Scale:
    """Amounts are as the user gives them, whatever the log's stored direction."""

    reference: Reference
    sign: float

    @classmethod
    def of(cls, method: Demand) -> Scale:
        return cls(method.logging.reference, method.tariff.sign)

    @property
    def column(self) -> str | None:
        return self.reference.feature

    def rule(self, amount: float) -> float | str:
        """The policy that gives everybody this amount."""
        return f"{quoted(self.column)} * {float(amount)!r}" if self.column else float(amount)

    def label(self, amount: float) -> str:
        return f"{amount:.6g} × {self.column}" if self.column else f"{amount:.10g}"

    def amounts(self, offers: Offers) -> tuple[Array, Array]:
        """Of every finite end of an interval, or logged price, and its row."""
        ends, row = offers.ends
        if not self.column:
            return self.sign * ends, row
        features = offers.features[row]
        if self.reference.ratio:
            return self.sign * self.reference.offset(features, ends), row
        return self.sign * ends / features[self.column].to_numpy(), row

    def logged(self, method: Demand) -> tuple[Array, Array]:
        """The distinct logged amounts in rising order, and the weight at each."""
        amounts, row = self.amounts(method.log.sample.rows)
        return distinct(amounts, method.log.sample.weight[row])[:2]

    def usual(self, method: Demand, most: int = _MOST, few: int = _FEW) -> Array:
        """The logged amounts, or a `few` of their quantiles where there are over `most`."""
        values, mass = self.logged(method)
        if len(values) <= most:
            return values + 0.0
        first = np.unique(quantile_groups(mass, few - 1), return_index=True)[1]
        return np.unique(np.append(values[first], values[-1])) + 0.0

    def covered(self, method: Demand) -> Demand:
        """For the customers who have a reference, since the others have no multiple."""
        if not (column := self.column):
            return method
        if method.log.parts.sum(lambda p: (p.features[column].fill_null(0) > 0).all(), min):
            return method
        return method.within(meeting(method.log, f"coalesce({quoted(column)}, 0) > 0"))


def quoted(column: str) -> str:
    """A column's name, for an expression."""
    return '"' + column.replace('"', '""') + '"'
