"""The next price test: which prices, in what shares, to what gain and at what cost."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from revelation.arrays import Array
from revelation.decisions.choice import uniform_ladders
from revelation.decisions.limits import Limits, rounded
from revelation.decisions.plan import Arm, Forecast, Plan
from revelation.decisions.policy import Uniform
from revelation.decisions.preposterior import rehearse
from revelation.decisions.variants import settings
from revelation.errors import InputError
from revelation.estimators.intervals import Estimate
from revelation.evaluation.answer import answer
from revelation.evaluation.fit import Families, Fit, Inference
from revelation.evaluation.ladder import Ladder
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.options import Options
from revelation.evaluation.questions import Inquiry
from revelation.evaluation.result import Result
from revelation.evaluation.scale import refuse_bare_multiples
from revelation.keywords import known_keywords
from revelation.logs.log import Log
from revelation.logs.policies import Policy, named
from revelation.logs.prices import distinct, same
from revelation.progress import track

#: Policies with more distinct prices than this are tested on a grid.
_MOST_PRICES, _GRID = 50, 15
#: An arm with fewer customers, or a smaller share, is not worth running.
_FEWEST, _LEAST_SHARE = 20, 0.005
_PER_CUSTOMER = (
    "The number of a customer's offers depends on their price, so these figures are for all of a "
    "customer's offers together. Keep each customer at one price."
)


@known_keywords
def design(
    log: Log[Any, Any],
    policies: Any,
    customers: int,
    *,
    floor: float | str | None = None,
    ceiling: float | str | None = None,
    prices: ArrayLike | None = None,
    rehearsals: int = 5,
    level: float = 0.95,
    seed: int = 0,
    family: Families | None = None,
    prior_scales: Mapping[str, float] | None = None,
    inference: Inference | None = None,
    fit: Fit | None = None,
) -> Plan:
    """Plan the random price test that most narrows these policies' intervals.

    With a reference price, stated or found, the arms are multiples of that, unless every policy
    is one flat price.

    Args:
        log: A price log, in memory.
        policies: The policies in question, as for `evaluate`.
        customers: How many new customers the test may use.
        floor: The lowest price that may be tested: a number, or an expression in the columns.
        ceiling: The highest price that may be tested, likewise.
        prices: The only prices, or multiples, that may be tested. Default: the policies' own.
        rehearsals: How many simulated tests the forecast averages. Each costs one fit.
        level: The coverage of every interval.
        seed: The same seed gives the same answer.
        family: As for `fit`.
        prior_scales: As for `fit`.
        inference: As for `fit`.
        fit: Instead of those three, a ready fit of this log.
    """
    whole = Demand(log, Options(level, seed, family, prior_scales, inference, fit))
    method, inquiry = Inquiry(named(policies)).per_customer(whole)
    tariff, sign = method.tariff, method.tariff.sign
    limits = Limits.of(method.log, floor, ceiling, prices)
    _check_whole(customers, "customers", 10**12)
    _check_whole(rehearsals, "rehearsals", 100)
    offers = method.log.in_memory("A design")
    refuse_bare_multiples(method, {f"Policy {n!r}": rule for n, rule in inquiry.policies.items()})
    now = answer(method, inquiry.policies)
    charged = {
        name: tariff.prices(offers, Policy(name, rule)) for name, rule in now.targets.items()
    }
    asked = {
        n: p for n, p in charged.items() if offers.intervals or not same(p, offers.price).all()
    }
    if not asked:
        raise InputError(
            "Every policy keeps the logged prices, so there is nothing to test. "
            "Give a policy with another price."
        )
    targets = [Policy(name, now.targets[name]) for name in asked]
    alone = _why_alone(method, targets)
    flat = all(np.ptp(price) == 0 for price in asked.values())
    limits = limits.relative_to(method, flat)
    offsets = np.array([limits.reference.offset(offers.features, a) for a in asked.values()])
    count = np.where(np.isnan(offsets), 0.0, offers.count)
    worth = np.array([tariff.margins(offers, a) for a in asked.values()]) * count / offers.size
    tested = limits.near(method.log, _wanted(offsets[count > 0], count[count > 0]))
    sales = method.counting_sales()
    ladders = uniform_ladders(sales, limits, tested)
    demand = np.array([value.draws for value in sales.values(ladders)])
    each = zip(np.nan_to_num(offsets), worth, strict=True)
    loadings = np.array([_loading(*policy, tested) for policy in each])
    sizes = _sizes(demand, loadings, int(customers), bool(alone))
    tested, demand, sizes = tested[sizes > 0], demand[sizes > 0], sizes[sizes > 0]

    rng = np.random.default_rng(seed)
    rules = {
        t.name: t.rule if tariff.is_plain(offers, t) else sign * charged[t.name] for t in targets
    }
    priors = settings(fit) if fit else {"family": family, "prior_scales": prior_scales}
    refit = Options(level, inference=inference or "laplace", **priors)
    # Unlogged prices are drawn one by one, so a market's demand must be put in order.
    markets = -np.sort(-demand[:, rng.choice(demand.shape[1], rehearsals)], axis=0).T
    offered = [Uniform(limits, float(offset)) for offset in tested]
    after = [
        rehearse(now, rules, offered, sizes, market, rng, refit, bool(alone))
        for market in track(list(markets), "Rehearsing the test")
    ]
    arms = [
        Arm(**asdict(limits.setting(offset)), share=size / customers, customers=size)
        for offset, size in zip(tested, sizes.tolist(), strict=True)
    ]
    cost, against = _cost(method, now, uniform_ladders(method, limits, tested), sizes)
    forecasts = tuple(
        Forecast.of(now[name], [x[name] for x in (after if name in asked else [now])])
        for name in charged
    )
    idle = [
        f"This test is not expected to narrow the interval of {one.name}."
        for one in forecasts
        if one.name in asked and one.after.interval >= one.now.interval
    ]
    return Plan(
        rows=now.rows,
        level=now.level,
        customers=int(customers),
        arms=tuple(sorted(arms, key=lambda arm: arm.number)),
        reference=limits.reference.feature,
        policies=forecasts,
        cost=cost,
        cost_against=against,
        notes=(*[_PER_CUSTOMER] * (method is not whole), *_advice(now, alone), *idle, *now.notes),
    )


def allocate(
    demand: Array,
    loadings: Array,
    customers: int,
    alone: bool = False,
    running: Array | bool = True,
) -> Array:
    """The shares that minimise the sum of the policies' posterior sds.

    `demand` holds draws, shaped (price, draw), and a policy's value is its line of `loadings`
    times demand. n customers at a price add n / D(1 − D) to the precision of its demand. The
    problem is convex, and each step moves shares toward the prices whose next customer helps most.
    With `alone`, what the draws know counts for nothing. Only `running` prices get customers.
    """
    prior = np.eye(len(demand)) / 12 if alone else np.atleast_2d(np.cov(demand))
    precision = customers / np.maximum((demand * (1 - demand)).mean(axis=1), 1e-6)
    shares = np.full(len(demand), 1 / len(demand)) * running
    for _ in range(500):
        moved = np.linalg.solve(np.eye(len(prior)) + prior * precision * shares, prior @ loadings.T)
        spread = np.sqrt(np.maximum((loadings.T * moved).sum(axis=0), 1e-300))
        shares = shares * np.sqrt(precision * (moved**2 @ (1 / spread)) + 1e-300)
        shares /= shares.sum()
    return shares


def _wanted(offsets: Array, count: Array) -> Array:
    values, mass, _ = distinct(offsets, count)
    if len(values) <= _MOST_PRICES:
        return values
    grid = np.quantile(values, np.linspace(0, 1, _GRID), method="inverted_cdf", weights=mass)
    common = values[mass > mass.sum() / _MOST_PRICES]
    return np.append(rounded(np.unique(grid)), common) if np.ptp(grid) else common


def _sizes(demand: Array, loadings: Array, customers: int, alone: bool) -> Array:
    """Whole customers for each arm. While some arms are too small, the smaller half of those go."""
    running = np.ones(len(demand), bool)
    while True:
        shares = allocate(demand, loadings, customers, alone, running)
        sizes = np.diff(np.round(np.cumsum(shares) * customers), prepend=0).astype(int)
        small = np.flatnonzero(running & (sizes < max(_FEWEST, _LEAST_SHARE * customers)))
        if running.sum() == 1 or not len(small):
            return sizes
        running[small[np.argsort(shares[small])][: max(len(small) // 2, 1)]] = False


def _loading(offset: Array, worth: Array, tested: Array) -> Array:
    """The margin that rides on demand at each tested offset, or at its two neighbours."""
    place = np.interp(offset, tested, np.arange(len(tested)))
    below, further = place.astype(int), place % 1
    loading = np.bincount(below, worth * (1 - further), len(tested) + 1)
    return (loading + np.bincount(below + 1, worth * further, len(loading)))[:-1]


def _cost(method: Demand, now: Result, arms: list[Ladder], sizes: Array) -> tuple[Estimate, str]:
    """The reward forgone. The arms' doubts are added as if they moved together, which is safe."""
    if now.logging_value:
        values, against = method.values(arms), "the logging policy"
        lost = [-np.asarray(value.lift_draws) for value in values]
        centre = [-value.lift.estimate for value in values if value.lift]
    else:
        name = max(now.policies, key=lambda policy: policy.bounds.low).name
        best = method.ladders([method.question(method.checked(Policy(name, now.targets[name])))])
        (usual, *values), against = method.values([*best, *arms]), f"the policy {name}"
        lost = [usual.draws - value.draws for value in values]
        centre = [usual.value.estimate - value.value.estimate for value in values]
    drawn = Estimate.from_draws(sizes @ np.sort(lost, axis=1), now.level)
    return Estimate.covering(float(sizes @ centre), drawn.lower, drawn.upper), against


def _why_alone(method: Demand, targets: list[Policy]) -> str | None:
    """Why the old rows cannot be evaluated together with the test's, if they cannot."""
    fit = method.fit
    if fit.confounded or fit.contradicted:
        return "The logged prices are confounded"
    for target in targets:
        if method.question(target).policy.follows:
            return (
                f"The policy {target.name} follows the logged price, which the test replaces. "
                "Record its price for each new customer in a column"
            )
    return None


def _advice(now: Result, alone: str | None) -> Iterator[str]:
    if alone:
        yield f"{alone}. The plan and its forecast are for evaluating the test's rows alone."
    elif now.log.sample.rows.propensity is not None:
        yield (
            "Afterwards, evaluate the old and new rows together without propensity or logging: "
            "those describe only the old rows."
        )


def _check_whole(given: Any, name: str, most: int) -> None:
    if isinstance(given, bool) or not isinstance(given, Integral) or not 1 <= int(given) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {given!r}.")
