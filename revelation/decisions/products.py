"""A price for each group, such as each product, and what the whole table of them earns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from revelation.arrays import Array
from revelation.decisions import frontier
from revelation.decisions.candidates import Candidates
from revelation.decisions.choice import NOTABLE, Choice
from revelation.decisions.groups import Groups, Measured, measure
from revelation.decisions.limits import Setting
from revelation.decisions.selection_bias import excess, model_errors
from revelation.decisions.terms import Terms
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.draws import Stream, in_order_of, normal
from revelation.evaluation.lift import Comparison
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.policy_result import Lift
from revelation.evaluation.result import Result
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy
from revelation.logs.prices import down, same, up
from revelation.logs.selection import Levels
from revelation.processes.kinds.valuations import Priced

#: The tables on the frontier.
_POINTS = 9


@dataclass(frozen=True, kw_only=True)
class Row(Setting):
    """One group's best allowed price. Its figures borrow from the other groups."""

    rows: int
    status: str
    value: Estimate
    conversion: Estimate
    lift: Lift | None
    #: Whether to switch this group from the baseline.
    change: bool | None


@dataclass(frozen=True, eq=False)
class Figures:
    """Of the reward or of the conversion, when each group has the policy at its `chosen` place."""

    measured: Measured
    groups: Groups
    level: float
    design_effect: float

    def contrast(self, chosen: Array, less_baseline: bool = False) -> Array:
        places = np.arange(self.measured.raw.shape[1])
        return 1.0 * (places == chosen[:, None] % len(places)) - less_baseline * (
            places == places[-1]
        )

    def each(self, contrast: Array) -> tuple[Array, Array]:
        """Each group's mean and sd."""
        mean, variance = self.measured.pooled.of(contrast)
        return mean, np.sqrt(variance + self._sampling(contrast) + self._doubt(contrast) ** 2)

    def total(self, contrast: Array) -> tuple[float, float]:
        customers, pooled = self.groups.customers, self.measured.pooled
        share = customers / customers.sum()
        mean, variance = pooled.total(contrast, share)
        mix = share @ (pooled.of(contrast)[0] - mean) ** 2 * self.design_effect / customers.sum()
        variance += mix + share**2 @ self._sampling(contrast) + (share @ self._doubt(contrast)) ** 2
        return mean, float(variance**0.5)

    def estimate(self, mean: float, sd: float) -> Estimate:
        reach = ndtri((1 + self.level) / 2) * sd
        return Estimate.covering(mean, mean - reach, mean + reach)

    def share(self, mean: float, sd: float) -> Estimate:
        return Estimate(*np.clip(list(asdict(self.estimate(mean, sd)).values()), 0, 1).tolist())

    def lift(self, mean: float, sd: float) -> Lift:
        positive = float(ndtr(mean / sd)) if sd else 0.0
        return Lift(**asdict(self.estimate(mean, sd)), probability_positive=positive)

    def _sampling(self, contrast: Array) -> Array:
        """Of a group's customers, whose rewards at two prices are taken to move together."""
        means = self.measured.means
        spread = np.sqrt(np.maximum(means.square - means.model**2, 0))
        return (contrast * spread).sum(axis=1) ** 2 * self.design_effect / self.groups.customers

    def _doubt(self, contrast: Array) -> Array:
        """The sd of a place between the sharp bounds that is uniform."""
        return (np.abs(contrast) * self.measured.means.unsupported).sum(axis=1) / 3**0.5


@dataclass(frozen=True, eq=False)
class Table:
    """The choice for every group."""

    choice: Choice
    #: From the result that `evaluate` gives for the table, to one with the pooled figures.
    revise: Callable[[Result], Result]
    rows: Levels
    frontier: tuple[frontier.Point, ...]


def by_group(
    method: Demand, few: Offers, groups: Groups, terms: Terms, today: Policy | None
) -> Table:
    objective, min_conversion = terms.objective, terms.min_conversion
    log, sales, size = method.log, method.counting_sales(), groups.offsets.shape[1]
    rewards, conversions = (
        Figures(measure(m, groups, _asked(m, today)), groups, m.level, m.fit.design_effect)
        for m in (method, sales)
    )
    score = _score(rewards.measured, objective, size)
    shares = _score(conversions.measured, "mean" if objective == "mean" else "supported", size)
    reached, most = frontier.converting(score, shares, groups.customers), frontier.steepest(score)
    frontier.refuse_unreached(min_conversion, reached(most))

    def with_bonus(wanted: float) -> Array:
        return score + frontier.least_bonus(reached, most, wanted) * shares

    decisive = with_bonus(min_conversion or 0.0)
    chosen, aims = decisive.argmax(axis=0), np.linspace(reached(0), reached(most), _POINTS)
    tables = np.unique([chosen, *(with_bonus(aim).argmax(axis=0) for aim in aims)], axis=0)
    points = [
        frontier.Point(
            reward=rewards.estimate(*rewards.total(rewards.contrast(table))),
            conversion=conversions.share(*conversions.total(conversions.contrast(table))),
        )
        for table in tables
    ]
    points.sort(key=lambda point: -point.conversion.estimate)

    policy, value, lift = groups.policy(chosen), rewards.contrast(chosen), None
    broken = np.zeros(len(chosen), bool)
    if today is not None:
        counts = log.parts.sum(partial(_against, groups, policy, today, log.revelation))
        lift, broken = rewards.contrast(chosen, True) * (counts[0] > 0)[:, None], counts[1] > 0
    raw = np.average((value * rewards.measured.raw).sum(axis=1), weights=groups.customers)
    luck = max(float(raw - rewards.total(value)[0]), 0.0)
    fitted = _luck_of_the_fit(method, few, groups, decisive)
    luck += fitted
    revise = partial(_pooled, rewards, conversions, value, lift, (luck, fitted), method.seed)

    values, sold = np.transpose(rewards.each(value)), np.transpose(conversions.each(value))
    gains = [None] * len(chosen) if lift is None else [*map(rewards.lift, *rewards.each(lift))]
    bounded = (value * rewards.measured.means.doubt).sum(axis=1) > 0
    rows = Levels()
    for at, (name, gain) in enumerate(zip(groups.names, gains, strict=True)):
        rows[name] = Row(
            **asdict(groups.limits.setting(groups.offsets[at, chosen[at]])),
            rows=round(groups.customers[at]),
            status="bounded" if bounded[at] else "identified",
            value=rewards.estimate(*values[at]),
            conversion=conversions.share(*sold[at]),
            lift=gain,
            change=terms.change(gain, broken[at]),
        )
    choice = Choice(policy, luck, _outside(method, groups, chosen))
    return Table(choice, revise, rows, frontier.frontier(points))


def _asked(method: Demand, today: Policy | None) -> Policy | None:
    """An array or a function was read with the reward's margins, so it is read again."""
    if today and isinstance(today.rule, Priced):
        today = method.checked(Policy(today.name, method.tariff.sign * today.rule.price))
    return today and method.question(today).policy


def _score(measured: Measured, objective: str, size: int) -> Array:
    """Shaped (candidate, group)."""
    mean, means = measured.pooled.mean, measured.means
    doubt = {"mean": 0 * mean, "supported": means.unsupported}.get(objective, means.doubt)
    low, high = (mean - doubt)[:, :size].T, (mean + doubt)[:, :size].T
    if objective != "regret" or size == 1:
        return low
    price = means.price[:, :size].T
    rivals = [np.where(same(price, own), low, high).max(axis=0) for own in price]
    return low - rivals


def _luck_of_the_fit(method: Demand, few: Offers, groups: Groups, score: Array) -> float:
    """Pooling allows for the luck of a group's own rows. The one fit has errors too, which the
    choice follows, and which residuals cannot show since it was fitted to them."""
    index = groups.index(few)
    prices = groups.limits.prices(few, groups.offsets[index].T)
    prices = np.where(np.isnan(prices), few.price, prices)
    table = Candidates.of(method.fit, method.tariff, few, prices, np.inf)
    errors = model_errors(method.log, table, table.informing, method.seed, pooled=False)
    present = np.unique(index[few.count > 0])
    members = (index[:, None] == present) * few.count[:, None]
    luck = excess(score[:, present], errors @ (members / members.sum(axis=0)))
    return max(float(np.average(luck, weights=members.sum(axis=0))), 0.0)


def _against(groups: Groups, policy: Any, baseline: Policy, revelation: Any, part: Offers) -> Array:
    """By group: the customers whose price would change, and those whom the baseline misprices."""
    today = revelation.choice(part, baseline).price
    marks = ~same(policy.stored(part), today), groups.limits.broken_by(part, today).any(axis=0)
    index = groups.index(part)
    return np.array([np.bincount(index, part.count * mark, len(groups.levels)) for mark in marks])


def _pooled(
    rewards: Figures,
    conversions: Figures,
    value: Array,
    lift: Array | None,
    lucks: tuple[float, float],
    seed: int,
    result: Result,
) -> Result:
    """With the groups' pooled figures in place of the one fit's, and the luck taken off.

    `lucks` are that of the raw figures in all, and the part of it that is the fit's.
    """
    [policy], draws, (luck, fitted) = result.policies, dict(result.draws), lucks

    def total(name: str, contrast: Array) -> tuple[float, float]:
        """No surer than the fit itself is. This also replaces the draws."""
        (mean, sd), own = rewards.total(contrast), draws[name]
        mean, sd = (mean - fitted, max(sd, float(own.std()))) if contrast.any() else (0.0, 0.0)
        scores = in_order_of(normal(seed, Stream.SELECTION), own.ravel())
        draws[name] = (mean + sd * scores).reshape(own.shape)
        return mean, sd

    def lowered(ends: Bounds) -> Bounds:
        return Bounds(ends.low - luck, ends.high - luck, ends.lower - 2 * luck, ends.upper)

    policy = replace(
        policy,
        value=rewards.estimate(*total("value", value)),
        conversion=conversions.share(*conversions.total(value)),
        bounds=lowered(policy.bounds),
    )
    if lift is not None and policy.lift:
        if result.baseline:
            earned = rewards.estimate(*rewards.total(rewards.contrast(np.full(len(value), -1))))
            result = replace(result, baseline=replace(result.baseline, value=earned))
        gain, bounds = rewards.lift(*total("lift", lift)), policy.lift_bounds
        bounds = lowered(bounds) if bounds and lift.any() else bounds
        compared = Comparison(gain, bounds, draws["lift"], draws["value"] - draws["lift"])
        policy = compared.given_to(policy, result.baseline_value, result.volume, result.level)
    diagnostics = {**result.diagnostics, "winners_curse": {policy.name: luck}}
    return replace(result, policies=(policy,), draws=draws, diagnostics=diagnostics)


def _outside(method: Demand, groups: Groups, chosen: Array) -> dict[str, float]:
    """The share of customers whose group gets an end of its logged range, as no limit forced."""
    offset, sign = groups.offsets[np.arange(len(chosen)), chosen], method.tariff.sign
    least, most = groups.limits.span(method.log)
    ends = {
        -sign: same(offset, groups.logged[:, 0]) & (offset > up(least)),
        sign: same(offset, groups.logged[:, 1]) & (offset < down(most)),
    }
    shares = {
        side: float(np.average(ends[way], weights=groups.customers))
        for side, way in (("above", 1), ("below", -1))
    }
    unlisted = groups.limits.listed is None
    return {side: share for side, share in shares.items() if unlisted and share > NOTABLE}
