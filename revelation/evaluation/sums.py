"""One pass over a price log: every sum that the policies' ladders need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.demand import gaps
from revelation.demand.inclusion import Valuations
from revelation.demand.npmle import Curve
from revelation.estimators import weighting
from revelation.estimators.moments import Moments
from revelation.estimators.support import Side, own_price
from revelation.evaluation.fit import Fit
from revelation.logs.prices import down, same, up
from revelation.logs.pricing import Offers
from revelation.logs.targets import Target, margins
from revelation.tables.parts import add
from revelation.threads import each

ENDS = ("low", "high")
#: Cells in one block's table of rows by prices.
_CELLS = 2_000_000


@dataclass(frozen=True)
class Extent:
    """The least and the greatest of some numbers. Adding two gives the extent of both."""

    least: float
    most: float

    @classmethod
    def of(cls, values: Array) -> Extent:
        return cls(float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)))

    def __add__(self, other: Extent) -> Extent:
        return Extent(min(self.least, other.least), max(self.most, other.most))


@dataclass(frozen=True, eq=False)
class Pass:
    """Called with a part of the log, it gives each policy's sums, then the logging policy's."""

    fit: Fit
    targets: Sequence[Target]
    #: For each target, whether it follows the logged price.
    random: Sequence[bool]
    seed: int
    #: The customers in the whole log.
    customers: float
    #: Whether to sum the 𝒮′ estimator, which costs rows × prices.
    revelation: bool = False
    #: Count sales, instead of their margins.
    sales: bool = False
    #: Stands in for the model in a log of intervals without features.
    curve: Curve | None = None

    def __call__(self, part: Offers) -> list[dict[str, Any]]:
        prices = [target.prices(part) for target in self.targets]
        prices += [part.price] if part.columns.price else []
        rewards = [np.ones(len(part)) if self.sales else margins(part, price) for price in prices]
        classes = len(self.fit.support.comparable.classes) if self.revelation else 1

        def summed(block: tuple[Any, Offers]) -> list[dict[str, Any]]:
            at, offers = block
            return _Block(self, offers).sums([p[at] for p in prices], [m[at] for m in rewards])

        blocks = part.blocks(min(max(_CELLS // classes, 1_024), 65_536))
        return reduce(add, each(summed, blocks, "Summing over rows"))


@dataclass(frozen=True, eq=False)
class Policy:
    """One policy on one block. `ends` are the sides that give its least and greatest reward."""

    price: Array
    margin: Array
    below: Side
    above: Side
    kept: Array
    random: bool

    @cached_property
    def identified(self) -> Array:
        return same(self.below.price, self.price) & same(self.above.price, self.price)

    @cached_property
    def columns(self) -> list[Array]:
        """Where the model is read: the price itself, then the two ends if they differ."""
        if self.identified.all():
            return [self.price]
        return [self.price, *(self.end(name, "price") for name in ENDS)]

    def end(self, name: str, field: str) -> Array:
        """A higher price sells less, which is the low end unless a sale loses money."""
        upward = (self.margin >= 0) == (name == "low")
        return np.where(upward, getattr(self.above, field), getattr(self.below, field))


@dataclass(eq=False)
class _Block:
    job: Pass
    offers: Offers

    def sums(self, prices: list[Array], rewards: list[Array]) -> list[dict[str, Any]]:
        job, offers, single = self.job, self.offers, bool(self.offers.columns.price)
        self.segment = job.fit.support.comparable.segment(offers.features, len(offers))
        policies = [
            self._policy(*given) for given in zip(prices, rewards, job.random, strict=False)
        ]
        own = [offers.price] if single else [offers.lower, self._upper]
        read = [*own, *(column for policy in policies for column in policy.columns)]
        worth = [rewards[-1]] * len(own) + [p.margin for p in policies for _ in p.columns]
        detail = offers.count.sum() / job.customers
        demand, totals = job.fit.posterior.totals(
            offers.features, np.array(read), np.array(worth) * offers.count, job.seed, detail
        )
        if job.curve is not None:
            demand = (job.curve.most(np.array(read)) + job.curve.least(np.array(read))) / 2
            demand = np.where(np.isinf(read), np.array(read) < 0, demand)
        self.own, self.logged_margin = demand[: len(own)], rewards[-1]
        cuts = np.cumsum([len(own), *(len(policy.columns) for policy in policies)])
        found = [
            self._policy_sums(policy, demand[start:stop], totals[start:stop])
            for policy, start, stop in zip(policies, cuts, cuts[1:], strict=False)
        ]
        if single:
            margin = self.logged_margin
            terms = {**self._logged, "reward": margin * offers.bought, **_range(margin)}
            sums = {
                "moments": self._moments(terms),
                "draws": totals[0],
                "extent": Extent.of(margin),
            }
            found.append({**sums, "sales": offers.bought @ offers.count})
        return found

    @cached_property
    def _upper(self) -> Array:
        exact = self.offers.lower == self.offers.upper
        return np.where(exact, up(up(self.offers.upper)), self.offers.upper)

    @cached_property
    def _residual(self) -> Array:
        return self.offers.bought - self.own[0]

    @cached_property
    def _logged(self) -> dict[str, Array]:
        margin = self.logged_margin
        return {"logged": margin * self.own[0], "logged_residual": margin * self._residual}

    def _moments(self, terms: dict[str, Array]) -> Moments:
        return Moments.of(terms, self.offers.count, self.offers.cluster)

    def _policy(self, price: Array, margin: Array, random: bool) -> Policy:
        offers = self.offers
        sides = self.job.fit.support.sides(offers, self.segment, price)
        kept = same(price, offers.price) & bool(offers.columns.price)
        return Policy(price, margin, *own_price(offers, price, kept & random, *sides), kept, random)

    def _policy_sums(self, policy: Policy, demand: Array, totals: Array) -> dict[str, Any]:
        offers, margin, price = self.offers, policy.margin, policy.price
        buys, refuses = down(price) <= offers.lower, down(self._upper) <= price
        refuses &= ~buys
        terms, open_ = _range(margin), ~(buys | refuses)
        terms["revealed_low"] = margin * buys + open_ * terms["least"]
        terms["revealed_high"] = margin * buys + open_ * terms["most"]
        means = {
            "kept": policy.kept,
            "unrevealed": open_,
            "unsupported": ~policy.identified,
            "windowed": ~policy.identified & policy.below.windowed & policy.above.windowed,
            "over": np.isinf(policy.above.price),
            "under": np.isinf(policy.below.price),
            "size": np.abs(margin),
            "place": self.job.fit.posterior.design.scaled(price).clip(-9, 9),
        }
        at = dict(zip(ENDS, (1, 2) if len(demand) > 1 else (0, 0), strict=True))
        for name in ENDS:
            end = self._single_end if offers.columns.price else self._interval_end
            varying, fixed = end(policy, name, demand[at[name]])
            terms |= {f"{name}_{key}": term for key, term in varying.items()}
            means |= {f"{name}_{key}": term for key, term in fixed.items()}
        if offers.columns.price:
            terms |= self._logged
            terms |= weighting.terms(
                policy.below.weight,
                margin * offers.bought,
                margin * demand[0],
                margin * self._residual,
            )
        if self.job.revelation and not policy.random:
            upward = np.where(margin >= 0, demand[at["low"]], demand[at["high"]])
            sale = self._valuations.revealed_sale(price) * self._reweighted
            terms["surplus"] = margin * (sale - upward)
        return {
            "moments": self._moments(terms),
            "means": {name: term @ offers.count for name, term in means.items()},
            "draws": totals[[at["low"], at["high"]]],
            "gap": self._gap(policy, demand),
            "nearest": [
                Extent.of(s.price[~policy.identified]) for s in (policy.below, policy.above)
            ],
            "extent": Extent.of(margin),
        }

    def _single_end(self, policy: Policy, name: str, demand: Array) -> tuple[dict[str, Array], ...]:
        """The doubly robust terms for the reward at one end's prices."""
        margin, at, hit = policy.margin, policy.end(name, "price"), policy.end(name, "weight")
        weight, supported = margin * hit, np.isfinite(at)
        if policy.random and not self.job.fit.support.fixed:
            weight = self._spread_out(margin * supported * ~policy.kept, at) + margin * policy.kept
        worst = margin * ((margin >= 0) == (name == "high"))
        varying = {
            "model": margin * demand,
            "residual": weight * self._residual,
            "weight": np.abs(weight),
            "blind": worst + hit * (margin * self.offers.bought - worst),
        }
        noise = (weight**2) * self.own[0] * (1 - self.own[0])
        return varying, {"noise": noise, "supported": np.abs(margin) * supported}

    def _interval_end(
        self, policy: Policy, name: str, demand: Array
    ) -> tuple[dict[str, Array], ...]:
        """The same, where the outcome at a price is its chance given the row's interval."""
        margin, at, (top, bottom) = policy.margin, policy.end(name, "price"), self.own
        inside = np.clip((demand - bottom) / np.maximum(top - bottom, 1e-300), 0, 1)
        outcome = np.where(down(at) <= self.offers.lower, 1.0, inside * (at < down(self._upper)))
        varying = {"model": margin * demand, "residual": margin * (outcome - demand)}
        hidden = margin**2 * outcome * (1 - outcome)
        return varying, {"noise": margin**2 * demand * (1 - demand), "hidden": hidden}

    def _spread_out(self, margin: Array, price: Array) -> Array:
        """Weights for a random policy: each cell's customers share the margin that it is sent."""
        comparable, offers = self.job.fit.support.comparable, self.offers
        stride = len(comparable.classes) + 1
        logged, sent = (
            self.segment * stride + comparable.price_class(offers.features, at) + 1
            for at in (offers.price, price)
        )
        cells = len(comparable.tree) * stride
        size = np.maximum(np.bincount(logged, offers.count, cells), 1e-300)
        return (np.bincount(sent, margin * offers.count, cells) / size)[logged] * (
            logged % stride > 0
        )

    def _gap(self, policy: Policy, demand: Array) -> Array:
        rows = np.flatnonzero(~policy.identified)
        if not len(rows):
            return np.zeros(len(gaps.NODES) + 1)
        fit, gain = self.job.fit, policy.margin[rows] >= 0
        at, low, high = demand[:, rows]
        top, bottom = np.where(gain, high, low), np.where(gain, low, high)
        passed = gaps.passed(
            policy.price[rows],
            policy.below.price[rows],
            policy.above.price[rows],
            None if fit.support.fixed else (top - at) / np.maximum(top - bottom, 1e-12),
        )
        weight = (
            np.abs(policy.margin[rows]) * (np.abs(top - bottom) + 1e-9) * self.offers.count[rows]
        )
        dense = (policy.below.windowed & policy.above.windowed)[rows]
        return gaps.totals(np.where(gain, 1 - passed, passed), dense, weight)

    @cached_property
    def _valuations(self) -> Valuations:
        return valuations(self.job.fit, self.offers, self.segment)

    @cached_property
    def _reweighted(self) -> Array | float:
        """Recorded propensities turn the log into one drawn from the estimated logging policy."""
        offers, found = self.offers, self._valuations
        if offers.propensity is None or not self.job.fit.support.comparable.classes.atom.all():
            return 1.0
        return found.chances[found.logged, np.arange(len(offers))] / offers.propensity


def valuations(fit: Fit, offers: Offers, segment: Array) -> Valuations:
    """The posterior of each row's valuation, among the prices that it could have been offered."""
    prices, chances = fit.support.logging_policy(offers, segment)
    demand = fit.posterior.demand(offers.features, len(offers), prices)
    if prices.shape[1] == 1:
        logged = np.searchsorted((prices[1:, 0] + prices[:-1, 0]) / 2, offers.price)
    else:
        logged = np.abs(prices - offers.price).argmin(axis=0)
    return Valuations(prices, chances, demand, logged, offers.bought)


def _range(margin: Array) -> dict[str, Array]:
    return {"least": np.minimum(margin, 0.0), "most": np.maximum(margin, 0.0)}
