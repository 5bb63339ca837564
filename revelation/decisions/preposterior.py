"""Run a planned price test on imagined customers, and evaluate the log that it would leave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.decisions.policy import Uniform
from revelation.evaluation.answer import answer
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.options import Options
from revelation.evaluation.result import Result
from revelation.logs.log import Log
from revelation.logs.offers import Offers
from revelation.logs.price_policies import Tariff
from revelation.processes.kinds.valuations import observe
from revelation.tables.parts import InMemory

#: With more customers than this, a row stands for several.
_ROWS = 100_000


def rehearse(
    now: Result,
    rules: Mapping[str, Any],
    arms: Sequence[Uniform],
    customers: Array,
    demand: Array,
    rng: np.random.Generator,
    options: Options,
    alone: bool,
) -> Result:
    """`demand` is the share who accept each of `arms` in this imagined world.

    New customers are drawn from the log's. A rule that is an array has an entry for each old row.
    With `alone`, the old rows are left out.
    """
    old: Offers = now.log.in_memory("A design")
    rows = np.maximum(customers * min(_ROWS / customers.sum(), 1.0), 1).astype(int)
    arm = np.repeat(np.arange(len(arms)), rows)
    size = np.concatenate(
        [np.diff(np.linspace(0, n, m + 1).round()) for n, m in zip(customers, rows, strict=True)]
    )
    source = rng.choice(len(old), len(arm), p=old.count / old.count.sum())
    prices = np.concatenate([rule.stored(old)[source[arm == at]] for at, rule in enumerate(arms)])
    modelled = now.fit.posterior.demand(old.take(source).features, len(arm), prices[None])[0]
    mean, wanted = (np.bincount(arm, modelled) / rows)[arm].clip(1e-9, 1 - 1e-9), demand[arm]
    # The model says who buys, and the imagined world how many.
    probability = np.where(
        wanted < mean, modelled * wanted / mean, 1 - (1 - modelled) * (1 - wanted) / (1 - mean)
    )
    sales = rng.binomial(size.astype(np.int64), probability.clip(0, 1))
    count = np.r_[sales, size - sales]
    new = np.flatnonzero(count)
    who, bought = new % len(arm), new < len(arm)
    kept = np.arange(0 if alone else len(old))
    at, price = np.r_[kept, source[who]], prices[who]
    lower, upper = observe(price, bought)
    tariff, reward = now.log.revelation.tariff, None
    if tariff.earnings:
        reward = np.r_[old.earned[kept], _earned(tariff, old, source[who], price, bought, rng)]
    pooled = old.take(
        at,
        reward=reward,
        lower=np.r_[old.lower[kept], lower],
        upper=np.r_[old.upper[kept], upper],
        count=np.r_[old.count[kept], count[new]],
        cluster=None if old.cluster is None else np.r_[old.cluster[kept], len(old) + new],
        propensity=None,
        logging=None,
        listed=(),
    )
    roles = replace(
        tariff.roles,
        features=tariff.context,
        propensity=None,
        logging=None,
        randomised=False,
        randomised_within=(),
    )
    revelation = replace(now.log.revelation, tariff=replace(tariff, roles=roles, earnings=None))
    policies = {n: rule[at] if isinstance(rule, np.ndarray) else rule for n, rule in rules.items()}
    return answer(
        Demand(Log(revelation, roles, InMemory(pooled)), options), policies, conversion=False
    )


def _earned(
    tariff: Tariff, old: Offers, rows: Array, price: Array, bought: Array, rng: np.random.Generator
) -> Array:
    """The model's mean, and the scaled residual of an old row with the same outcome."""
    earned = np.zeros(len(rows))
    both = zip(tariff.amounts(old), tariff.amounts(old.take(rows)), strict=True)
    for outcome, (logged, new) in enumerate(both):
        count = old.count * (old.bought == outcome)
        if count.any() and logged.variance.all():
            residual = (old.earned - logged.mean(old.price)) / np.sqrt(logged.variance)
            noise = rng.choice(residual, len(rows), p=count / count.sum()) * np.sqrt(new.variance)
            earned = np.where(bought == outcome, new.mean(price) + noise, earned)
    return earned
