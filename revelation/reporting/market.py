"""The numbers behind the plots against price."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.estimators.intervals import Estimate
from revelation.evaluation.options import Options
from revelation.evaluation.result import Result
from revelation.logs.log import Log
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.price_policies import Tariff
from revelation.logs.selection import meeting
from revelation.processes.kinds.valuations import PriceLog

if TYPE_CHECKING:
    from revelation.evaluation.curve_result import DemandCurve
    from revelation.evaluation.fit import Fit
    from revelation.evaluation.methods.demand import Demand
    from revelation.evaluation.scale import Scale

#: The most logged prices at which a curve is read, and the most dots of data.
POINTS = 25
#: Near its ends too, where the bounds jump.
_IN_GAP = np.array([0.01, 0.25, 0.5, 0.75, 0.99])
#: Among many prices, this share of the rows at either end may lie off the axis.
_STRAY = 0.005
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
    """A price log with its fit. Prices are amounts on its `scale`, in the user's direction."""

    source: Result | PriceLog
    #: For the rows that the source is about.
    method: Demand
    scale: Scale

    @classmethod
    def of(cls, source: Result | PriceLog) -> Market:
        if isinstance(source, Result) and source.log and source.method == "population posterior":
            source = source.log
        if not isinstance(source, Log) and not has_prices(source):
            raise InputError(
                "This plot needs a price log, or a result that holds one. For a saved result, "
                "give the log again: load(path, log=log)."
            )
        from revelation.evaluation.methods.demand import Demand  # These need JAX.
        from revelation.evaluation.scale import Scale

        if isinstance(source, Log):
            method = Demand(source, Options())
        else:
            method = Demand(source.log, Options(source.level, fit=source.fit))
            method = method.within(meeting(method.log, source.where)) if source.where else method
        scale = Scale.of(method)
        return cls(source, scale.covered(method), scale)

    @property
    def log(self) -> PriceLog:
        return self.method.log

    @property
    def fit(self) -> Fit:
        return self.method.fit

    @property
    def level(self) -> float:
        return self.method.level

    @property
    def tariff(self) -> Tariff:
        return self.method.tariff

    @property
    def price_label(self) -> str:
        price = self.log.roles.price or ("amount" if self.log.roles.rising else "price")
        return axis_label(price, self.scale.kind, self.scale.column)

    @property
    def share_label(self) -> str:
        return "share who accept" if self.log.roles.rising else "share who buy"

    @property
    def logged(self) -> tuple[Array, Array]:
        """The distinct prices, or interval ends, and the weight at each."""
        return self.scale.logged(self.log)

    def amounts(self, offers: Offers) -> Array:
        """Each row's logged price."""
        return self.scale.sign * self.scale.converted(offers).price

    def once(self, name: str, compute: Callable[..., T], *given: Any) -> T:
        """Kept for as long as the source lives, since several plots draw on the same numbers."""
        kept = _KEPT.setdefault(self.source, {})
        if name not in kept:
            kept[name] = compute(*given)
        return kept[name]

    @property
    def curve(self) -> DemandCurve:
        from revelation.evaluation.curve import read_curve

        return self.once(
            "curve", lambda: read_curve(self.method, self.scale, self._prices(), False)
        )

    def demand(self) -> Band:
        return _band(self.curve.prices, self.curve.posterior, self.curve.bounds)

    def reward(self) -> Band:
        """What each price earns, if everybody is given it."""
        from revelation.evaluation.between import flat_rungs

        sold, tariff = self.demand(), self.tariff
        if tariff.is_flat and not self.scale.column:
            # Everybody has the same margin, so it only scales demand. A loss swaps the ends.
            each = tariff.flat_margins(tariff.sign * sold.prices)
            value, bounds = each * sold.value, np.sort(each * sold.bounds, axis=0)
            return Band(sold.prices, np.vstack([value[0], np.sort(value[1:], axis=0)]), bounds)
        ladders = self.method.plain(list(map(self.scale.rule, sold.prices)))
        rungs = [flat_rungs(self.method, ladder) for ladder in ladders]
        return _band(sold.prices, [rung.value for rung in rungs], [rung.bounds for rung in rungs])

    def groups(self) -> Groups:
        """From every row of a log of single offers."""
        values, tariff = self.logged[0], self.tariff
        edges = (values[1:] + values[:-1]) / 2
        if len(values) > POINTS:
            first, last = np.clip(self.span, values[0], values[-1])
            even = np.linspace(first, last, POINTS + 1)[1:-1]
            edges = np.unique(edges[np.searchsorted(values, even) - 1])

        def summed(offers: Offers) -> Array:
            price, bought = self.amounts(offers), offers.bought
            earned = offers.reward
            earned = bought * tariff.margins(offers, offers.price) if earned is None else earned
            terms = 1.0, price, bought, earned
            at = np.searchsorted(edges, price)
            return np.array([np.bincount(at, offers.count * t, len(edges) + 1) for t in terms])

        customers, *totals = self.log.parts.sum(summed)
        return Groups(edges, customers, *(total / customers for total in totals))

    @property
    def span(self) -> tuple[float, float]:
        """From the least to the greatest of the logged prices and of the policies' mean prices."""
        return self.once("span", self._span)

    def _span(self) -> tuple[float, float]:
        values, mass = self.logged
        stray = _STRAY * (len(values) > POINTS)
        ends = list(np.quantile(values, [stray, 1 - stray], weights=mass, method="inverted_cdf"))
        if not isinstance(self.source, Result):
            return min(ends), max(ends)

        def totals(policy: Policy, part: Offers) -> Array:
            amounts = self.scale.amounts(part, self.tariff.prices(part, policy))
            count = part.count * np.isfinite(amounts)
            return np.array([count @ np.nan_to_num(amounts), count.sum()])

        for name, rule in self.source.targets.items():
            rows = self.log if isinstance(rule, str | Real) else self.source.log
            total, customers = rows.parts.sum(partial(totals, Policy(name, rule)))
            ends.append(round(self.scale.sign * total / customers, 9))
        return min(ends), max(ends)

    def _prices(self) -> Array:
        """Logged prices, places in each wide gap between them, and a little way past the ends."""
        values, (first, last) = self.logged[0], self.span
        values = values[(values >= first) & (values <= last)]
        asked, spare = [first, last], 0.12 * (np.ptp(values) or abs(values[0]) or 1.0)
        least = values[0] - spare if values[0] < 0 else max(values[0] - spare, values[0] / 2)
        ends = np.unique([min([least, *asked]), *values, max([values[-1] + spare, *asked])])
        wide = np.diff(ends) > np.ptp(values) / 16
        start, stop = ends[:-1][wide], ends[1:][wide]
        inside = (start + (stop - start) * _IN_GAP[:: 1 if wide.sum() < 9 else 2, None]).ravel()
        if len(values) > POINTS:
            values = values[np.searchsorted(values, np.linspace(values[0], values[-1], POINTS))]
        return np.unique([*values, *start, *stop, *inside])


def axis_label(price: str, scale: str, reference: str | None) -> str:
    relation = {"multiple": ", as a multiple of ", "markup": ", less "}.get(scale)
    return f"{price}{relation}{reference}" if relation else price


def has_prices(result: Any) -> bool:
    """Whether this is a result that holds its price log."""
    return isinstance(result, Result) and None not in (result.log, result.fit)


def _band(prices: Any, values: list[Estimate], bounds: list[Any]) -> Band:
    lines = [np.transpose([astuple(figure) for figure in line]) for line in (values, bounds)]
    return Band(np.asarray(prices), lines[0], lines[1][2:])
