"""The next price test: which prices, in what shares, to what gain and at what cost."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from revelation.arrays import Array
from revelation.decisions.limits import Limits, rounded
from revelation.decisions.plan import Arm, Forecast, Plan
from revelation.decisions.preposterior import rehearse
from revelation.decisions.variants import settings
from revelation.errors import InputError
from revelation.estimators.intervals import Estimate
from revelation.evaluation.answer import answer
from revelation.evaluation.fit import Families, Fit, Inference
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.options import Options
from revelation.evaluation.result import Result
from revelation.keywords import known_keywords
from revelation.logs.log import Log
from revelation.logs.offers import Offers
from revelation.logs.policies import Policy, named
from revelation.logs.price_policies import Tariff
from revelation.logs.prices import distinct, same
from revelation.progress import track

#: Policies with more distinct prices than this are tested on a grid.
_MOST_PRICES, _GRID = 50, 15
#: An arm with fewer customers, or a smaller share, is not worth running.
_FEWEST, _LEAST_SHARE = 5, 0.005


@known_keywords
def design(
    log: Log[Any, Any],
    policies: Any,
    customers: int,
    *,
    floor: float | None = None,
    ceiling: float | None = None,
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

    Args:
        log: A price log, in memory.
        policies: The policies in question, as for `evaluate`.
        customers: How many new customers the test may use.
        floor: The lowest price that may be tested.
        ceiling: The highest price that may be tested.
        prices: The only prices that may be tested. Default: those that the policies charge.
        rehearsals: How many simulated tests the forecast averages. Each costs one fit.
        level: The coverage of every interval.
        seed: The same seed gives the same answer.
        family: As for `fit`.
        prior_scales: As for `fit`.
        inference: As for `fit`.
        fit: Instead of those three, a ready fit of this log.
    """
    method = Demand(log, Options(level, seed, family, prior_scales, inference, fit))
    tariff, sign = method.tariff, method.tariff.sign
    limits = Limits.of(sign, floor, ceiling, prices)
    _check_whole(customers, "customers", 10**12)
    _check_whole(rehearsals, "rehearsals", 100)
    offers = method.log.in_memory("A design")
    now = answer(method, named(policies))
    charged = {
        name: tariff.prices(offers, Policy(name, rule)) for name, rule in now.targets.items()
    }
    asked = {
        n: p for n, p in charged.items() if offers.intervals or not same(p, offers.price).all()
    }
    if not asked:
        raise InputError("Every policy keeps the logged prices, so there is nothing to test.")
    targets = [Policy(name, now.targets[name]) for name in asked]
    alone = _why_alone(method, targets)
    tested = limits.near(_wanted(list(asked.values()), offers.count))
    sales = method.counting_sales()
    demand = np.array([value.draws for value in sales.values(sales.flat(tested))])
    loadings = np.array([_loading(tariff, offers, price, tested) for price in asked.values()])
    sizes = _whole(allocate(demand, loadings, customers, bool(alone)), int(customers))
    tested, demand, sizes = tested[sizes > 0], demand[sizes > 0], sizes[sizes > 0]

    rng = np.random.default_rng(seed)
    rules = {
        t.name: t.rule if tariff.is_plain(offers, t) else sign * charged[t.name] for t in targets
    }
    priors = settings(fit) if fit else {"family": family, "prior_scales": prior_scales}
    refit = Options(level, inference=inference or "laplace", **priors)
    # Unlogged prices are drawn one by one, so a market's demand must be put in order.
    markets = -np.sort(-demand[:, rng.choice(demand.shape[1], rehearsals)], axis=0).T
    after = [
        rehearse(now, rules, tested, sizes, market, rng, refit, bool(alone))
        for market in track(list(markets), "Rehearsing the test")
    ]
    arms = zip((sign * tested + 0.0).tolist(), sizes.tolist(), strict=True)
    cost, against = _cost(method, now, tested, sizes)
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
        arms=tuple(Arm(price, size / customers, size) for price, size in sorted(arms)),
        policies=forecasts,
        cost=cost,
        cost_against=against,
        notes=(*_advice(now, alone), *idle, *now.notes),
    )


def allocate(demand: Array, loadings: Array, customers: int, alone: bool = False) -> Array:
    """The shares that minimise the sum of the policies' posterior sds.

    `demand` holds draws, shaped (price, draw), and a policy's value is its line of `loadings`
    times demand. n customers at a price add n / D(1 − D) to the precision of its demand. The
    problem is convex, and each step moves shares toward the prices whose next customer helps most.
    With `alone`, what the draws know counts for nothing.
    """
    prior = np.eye(len(demand)) / 12 if alone else np.atleast_2d(np.cov(demand))
    precision = customers / np.maximum((demand * (1 - demand)).mean(axis=1), 1e-6)
    shares = np.full(len(demand), 1 / len(demand))
    for _ in range(500):
        moved = np.linalg.solve(np.eye(len(prior)) + prior * precision * shares, prior @ loadings.T)
        spread = np.sqrt(np.maximum((loadings.T * moved).sum(axis=0), 1e-300))
        shares = shares * np.sqrt(precision * (moved**2 @ (1 / spread)) + 1e-300)
        shares /= shares.sum()
    return shares


def _wanted(asked: list[Array], count: Array) -> Array:
    prices, mass, _ = distinct(np.concatenate(asked), np.tile(count, len(asked)))
    prices, mass = prices[mass > 0], mass[mass > 0]
    if len(prices) <= _MOST_PRICES:
        return prices
    grid = np.quantile(prices, np.linspace(0, 1, _GRID), method="inverted_cdf", weights=mass)
    return np.append(rounded(np.unique(grid)), prices[mass > mass.sum() / _MOST_PRICES])


def _loading(tariff: Tariff, offers: Offers, price: Array, tested: Array) -> Array:
    """The policy's margin that rides on demand at each tested price, or at its two neighbours."""
    place = np.interp(price, tested, np.arange(len(tested)))
    below, worth = (
        place.astype(int),
        tariff.margins(offers, price) * offers.count / offers.count.sum(),
    )
    loading = np.bincount(below, worth * (1 - place % 1), len(tested) + 1)
    return (loading + np.bincount(below + 1, worth * (place % 1), len(loading)))[:-1]


def _whole(shares: Array, customers: int) -> Array:
    """Whole customers for each arm, with none for the arms that are too small."""
    shares = shares * (shares >= min(max(_FEWEST / customers, _LEAST_SHARE), shares.max()))
    return np.diff(np.round(np.cumsum(shares) / shares.sum() * customers), prepend=0).astype(int)


def _cost(method: Demand, now: Result, tested: Array, sizes: Array) -> tuple[Estimate, str]:
    """The reward forgone. The arms' doubts are added as if they moved together, which is safe."""
    arms = method.flat(tested)
    if now.logging_value:
        lost, against = (
            [-np.asarray(v.lift_draws) for v in method.values(arms)],
            "the logging policy",
        )
    else:
        name = max(now.policies, key=lambda policy: policy.bounds.low).name
        best = method.ladders([method.question(method.checked(Policy(name, now.targets[name])))])
        usual, *values = method.values([*best, *arms])
        lost, against = [usual.draws - value.draws for value in values], f"the policy {name}"
    return Estimate.from_draws(sizes @ np.sort(lost, axis=1), now.level), against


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
