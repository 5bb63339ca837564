"""The numbers behind the plots against price."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.intervals import Estimate
from revelation.evaluation.options import Options
from revelation.evaluation.result import Result
from revelation.logs.log import Log, price_log
from revelation.logs.offers import Offers
from revelation.logs.price_policies import Tariff
from revelation.logs.prices import distinct
from revelation.processes.kinds.valuations import PriceLog

if TYPE_CHECKING:
    from revelation.evaluation.curve import DemandCurve
    from revelation.evaluation.fit import Fit

#: The most logged prices at which a curve is read, and the most dots of data.
POINTS = 25
#: Near its ends too, where the bounds jump.
_IN_GAP = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
_KEPT: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()
T = TypeVar("T")


@dataclass(frozen=True)
class Band:
    """A column for each price. The lines are those of an `Estimate`, and the bounds' interval."""

    prices: Array
    value: Array
    bounds: Array


@dataclass(frozen=True)
class Groups:
    """The logged offers, by price or by narrow ranges of price. The last three are means."""

    #: Where each group after the first starts.
    edges: Array
    customers: Array
    price: Array
    bought: Array
    reward: Array


@dataclass(frozen=True)
class Market:
    """A price log with its fit. Prices are as the user gave them, whatever their direction."""

    source: Result | PriceLog
    log: PriceLog
    fit: Fit
    level: float

    @classmethod
    def of(cls, source: Result | PriceLog) -> Market:
        if isinstance(source, Result) and source.log and source.method == "population posterior":
            source = source.log
        if isinstance(source, Log):
            from revelation.evaluation.fit import fit

            return cls(source, price_log(source), fit(source), 0.95)
        if not has_prices(source):
            raise InputError(
                "This plot needs a price log, or a result that holds one. For a saved result, "
                "give the log again: load(path, log=log)."
            )
        return cls(source, source.log, source.fit, source.level)

    @property
    def tariff(self) -> Tariff:
        return self.log.revelation.tariff

    @property
    def price_label(self) -> str:
        return self.log.roles.price or ("amount" if self.log.roles.rising else "price")

    @property
    def share_label(self) -> str:
        return "share who accept" if self.log.roles.rising else "share who buy"

    @property
    def logged(self) -> tuple[Array, Array]:
        """The distinct prices, or interval ends, and the weight at each."""
        ends, row = self.log.sample.rows.ends
        return distinct(self.tariff.sign * ends, self.log.sample.weight[row])[:2]

    def once(self, name: str, compute: Callable[..., T], *given: Any, **named: Any) -> T:
        """Kept for as long as the source lives, since several plots draw on the same numbers."""
        kept = _KEPT.setdefault(self.source, {})
        if name not in kept:
            kept[name] = compute(*given, **named)
        return kept[name]

    @property
    def curve(self) -> DemandCurve:
        from revelation.evaluation.curve import demand_curve

        prices = self._prices()
        return self.once("curve", demand_curve, self.log, prices, level=self.level, fit=self.fit)

    def demand(self) -> Band:
        return _band(self.curve.prices, self.curve.posterior, self.curve.bounds)

    def reward(self) -> Band:
        """What each flat price earns per customer."""
        from revelation.evaluation.between import flat_rungs
        from revelation.evaluation.methods.demand import Demand

        sold, tariff = self.demand(), self.tariff
        if tariff.is_flat:
            # Everybody has the same margin, so it only scales demand. A loss swaps the ends.
            each = tariff.flat_margins(tariff.sign * sold.prices)
            value, bounds = each * sold.value, np.sort(each * sold.bounds, axis=0)
            return Band(sold.prices, np.vstack([value[0], np.sort(value[1:], axis=0)]), bounds)
        method = Demand(self.log, Options(self.level, fit=self.fit))
        rungs = [flat_rungs(method, ladder) for ladder in method.flat(tariff.sign * sold.prices)]
        return _band(sold.prices, [rung.value for rung in rungs], [rung.bounds for rung in rungs])

    def groups(self) -> Groups:
        """From every row of a log of single offers."""
        values, tariff = self.logged[0], self.tariff
        edges = (values[1:] + values[:-1]) / 2
        if len(values) > POINTS:
            even = np.linspace(values[0], values[-1], POINTS + 1)[1:-1]
            edges = np.unique(edges[np.searchsorted(values, even) - 1])

        def summed(offers: Offers) -> Array:
            price, bought = tariff.sign * offers.price, offers.bought
            earned = offers.reward
            earned = bought * tariff.margins(offers, offers.price) if earned is None else earned
            terms = 1.0, price, bought, earned
            at = np.searchsorted(edges, price)
            return np.array([np.bincount(at, offers.count * t, len(edges) + 1) for t in terms])

        customers, *totals = self.log.parts.sum(summed)
        return Groups(edges, customers, *(total / customers for total in totals))

    def _prices(self) -> Array:
        """Logged prices, places in each wide gap between them, and a little way past the ends."""
        values = self.logged[0]
        rules = self.source.targets.values() if isinstance(self.source, Result) else ()
        asked = [price for price in map(flat_price, rules) if price is not None]
        spare = 0.12 * (np.ptp(values) or abs(values[0]) or 1.0)
        least = values[0] - spare if values[0] < 0 else max(values[0] - spare, values[0] / 2)
        ends = np.unique([min([least, *asked]), *values, max([values[-1] + spare, *asked])])
        wide = np.diff(ends) > np.ptp(values) / 16
        start, stop = ends[:-1][wide], ends[1:][wide]
        inside = (start + (stop - start) * _IN_GAP[:: 1 if wide.sum() < 9 else 2, None]).ravel()
        if len(values) > POINTS:
            values = values[np.searchsorted(values, np.linspace(values[0], values[-1], POINTS))]
        return np.unique([*values, *start, *stop, *inside])


def has_prices(result: Any) -> bool:
    """Whether this is a result that holds its price log."""
    return isinstance(result, Result) and None not in (result.log, result.fit)


def flat_price(rule: Any) -> float | None:
    """The one price of a policy that is a number, or a number as text."""
    try:
        price = float(rule) if isinstance(rule, str | Real) else np.nan
    except ValueError:
        return None
    return price if np.isfinite(price) else None


def _band(prices: Any, values: list[Estimate], bounds: list[Any]) -> Band:
    lines = [np.transpose([astuple(figure) for figure in line]) for line in (values, bounds)]
    return Band(np.asarray(prices), lines[0], lines[1][2:])
