"""Each closed form of a log agrees with the finite process that it stands for.

The processes here have hand-written rules, so they share no code with the closed forms. A log is
an exact count table: each record appears just as often as the population makes it.
"""

from fractions import Fraction
from itertools import combinations_with_replacement, product
from math import lcm
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro.infer.util import log_density
from scipy.special import logit

import revelation as rv
from tests.processes.strategies import shares

OFFERS = {"price": "price", "bought": "bought", "count": "count"}
INTERVALS = {"lower": "lower", "upper": "upper", "count": "count"}


class World(NamedTuple):
    process: rv.Process
    logging: dict
    population: list
    cost: float = 0.0

    @property
    def matrix(self):
        return np.array(self.process.matrix(), float)

    @property
    def counts(self):
        """For each record, its exact count among a million customers or more."""
        rates = self.process.matrix() @ np.array(self.population)
        customers = lcm(*(rate.q for rate in rates))
        customers *= -(-1_000_000 // customers)
        return np.array([int(rate * customers) for rate in rates])

    @property
    def chances(self):
        return {action: float(chance) for action, chance in self.logging.items()}

    def revealed_bounds(self, target):
        """Each record's worst and best case, over the reward vectors that can give it."""
        values = np.array(
            [
                float(sum(p * vector[a] for a, p in target.items()))
                for vector in self.process.rewards
            ]
        )
        ends = [(values[line > 0].min(), values[line > 0].max()) for line in self.matrix]
        return np.average(ends, axis=0, weights=self.counts)


def assert_revealed_bounds(found, world, target):
    ends = [found.revealed_bounds.low, found.revealed_bounds.high]
    assert ends == pytest.approx(world.revealed_bounds(target), abs=1e-6)


def assert_sharp_bounds(found, world, target):
    answer = rv.identify(world.process, target, world.population)
    ends = [found.bounds.low, found.bounds.high]
    assert ends == pytest.approx([float(end) for end in answer.bounds], abs=1e-6)
    assert found.status == ("identified" if answer.identified else "bounded")


def one_offer(prices, price, reward):
    if reward[price] != 0:
        return {a for a in prices if a <= price}
    return {a for a in prices if a >= price}


def two_offers(prices, price, reward):
    if reward[price] != 0:
        second = min((a for a in prices if a > price), default=price)
    else:
        second = max((a for a in prices if a < price), default=price)
    return one_offer(prices, price, reward) | one_offer(prices, second, reward)


@st.composite
def markets(draw, rule=one_offer, least=0):
    """Some prices are never logged, and the cost may lie under, among or over them."""
    prices = sorted(draw(st.lists(st.integers(1, 60), min_size=2, max_size=5, unique=True)))
    # Never a whole number but 0, so that a sale's reward is never 0.
    cost = draw(st.sampled_from([0.0, 0.5, 7.5, 20.5, 40.5, 60.5]))
    logging = dict(zip(prices, draw(shares(len(prices))), strict=True))
    rewards = [{a: (a - cost) * (a <= valuation) for a in prices} for valuation in [0, *prices]]
    process = rv.Process(prices, rewards, logging, lambda a, reward: rule(prices, a, reward))
    return World(process, logging, draw(shares(len(rewards), least)), cost)


def price_table(world, counts):
    """A line for each record, which reads both as an offer and as an interval."""
    lines = [
        {
            "price": record.action,
            "bought": record.rewards[record.action] != 0,
            "lower": max((a for a, r in record.rewards.items() if r != 0), default=-np.inf),
            "upper": min((a for a, r in record.rewards.items() if r == 0), default=np.inf),
        }
        for record in world.process.records
    ]
    return pd.DataFrame(lines).assign(count=counts)[counts > 0]


def every_price(world, family, **roles):
    log = rv.read_log(price_table(world, world.counts), margin=f"price - {world.cost}", **roles)
    return rv.evaluate(log, {str(price): price for price in world.logging}, family=family)


@settings(max_examples=12)
@given(markets(), st.booleans())
def test_bounds_of_single_offers(world, stated):
    logging = world.chances if stated else None
    result = every_price(world, "dirichlet", logging=logging, **OFFERS)
    for price in world.logging:
        assert_revealed_bounds(result[str(price)], world, {price: 1})
        assert_sharp_bounds(result[str(price)], world, {price: 1})


@settings(max_examples=6)
@given(markets(two_offers, least=1))
def test_revealed_bounds_of_intervals(world):
    result = every_price(world, "dirichlet", **INTERVALS)
    for price in world.logging:
        assert_revealed_bounds(result[str(price)], world, {price: 1})


@settings(max_examples=8)
@given(markets(least=1))
def test_inclusion_probabilities(world):
    result = every_price(world, "dirichlet", logging=world.chances, **OFFERS)
    allowed = world.matrix * np.array(world.population, float)
    allowed /= allowed.sum(axis=1, keepdims=True)
    for price in world.logging:
        by_valuation = np.array(world.process.inclusion_probability(price), float)
        found = result.inclusion_probability(str(price))["estimate"].to_numpy()
        # The family is saturated, and its prior is worth a few customers among a million.
        assert found == pytest.approx(allowed @ by_valuation, abs=1e-3)


@pytest.mark.parametrize(
    ("rule", "roles"), [(one_offer, OFFERS), (two_offers, INTERVALS)], ids=["offers", "intervals"]
)
@settings(max_examples=8)
@given(data=st.data())
def test_the_likelihood(rule, roles, data):
    world = data.draw(markets(rule, least=1))
    records, population = world.process.records, np.array(world.population, float)
    counts = np.array([data.draw(st.integers(1, 50)) for _ in records])
    table = price_table(world, counts)

    prices = np.array(list(world.logging), float)
    logged = np.intersect1d(prices, table[["lower", "upper"]])
    scaled = (prices - logged[0]) / (np.ptp(logged) or 1)
    logits = logit(1 - np.cumsum(population)[:-1])

    def the_population(x, a):
        shift = numpyro.sample("shift", dist.Normal(0, 1))
        return shift + jnp.interp(a.scaled, scaled, logits)

    with jax.enable_x64(True):
        model = rv.demand.model(rv.read_log(table, **roles), the_population)
        joint = float(jax.jit(lambda shift: log_density(model, (), {}, {"shift": shift})[0])(0.0))

    # The demand model takes the offer as given, and the matrix includes its probability.
    offered = np.array([world.chances[record.action] for record in records])
    expected = counts @ np.log(world.matrix @ population / offered)
    assert joint + np.log(2 * np.pi) / 2 == pytest.approx(expected, rel=1e-8)


@st.composite
def unordered(draw, sets):
    """Every vector of two rewards is possible. With `sets`, what is revealed is a random set."""
    actions = ["a", "b", "c"][: draw(st.integers(2, 3))]
    ends = sorted(draw(st.lists(st.integers(-3, 5), min_size=2, max_size=2, unique=True)))
    rewards = list(product(ends, repeat=len(actions)))
    if sets:
        subsets = st.lists(st.frozensets(st.sampled_from(actions)), min_size=1, unique=True)
        options = draw(subsets.filter(any))
        law = dict(zip(options, draw(shares(len(options), least=1)), strict=True))
        logging = {a: sum((p for s, p in law.items() if a in s), Fraction(0)) for a in actions}
        process = rv.Process(actions, rewards, "a", lambda action, reward: law)
        catalogued = rv.processes.independent_sets(actions, law, "a", rewards=rewards)
    else:
        logging = dict(zip(actions, draw(shares(len(actions))), strict=True))
        process = rv.Process(actions, rewards, logging, lambda action, reward: {action})
        catalogued = rv.processes.bandit_feedback(actions, logging, rewards=rewards)
    assert (process.records, process.matrix()) == (catalogued.records, catalogued.matrix())
    mixed = dict(zip(actions, draw(shares(len(actions))), strict=True))
    targets = {**{action: {action: 1} for action in actions}, "mixed": mixed}
    return World(process, logging, draw(shares(len(rewards)))), tuple(ends), targets


def assert_general_bounds(log, world, targets):
    policies = {name: {a: float(p) for a, p in pi.items()} for name, pi in targets.items()}
    result = rv.evaluate(log, policies)
    for name, target in targets.items():
        assert_revealed_bounds(result[name], world, target)
        assert_sharp_bounds(result[name], world, target)


@settings(max_examples=20)
@given(unordered(sets=False))
def test_bounds_of_a_general_log(case):
    world, ends, targets = case
    lines = [(r.action, float(r.rewards[r.action])) for r in world.process.records]
    table = pd.DataFrame(lines, columns=["action", "reward"]).assign(count=world.counts)
    log = rv.read_log(
        table[table["count"] > 0],
        action="action",
        reward="reward",
        count="count",
        logging=world.chances,
        reward_range=ends,
    )
    assert_general_bounds(log, world, targets)


@settings(max_examples=20)
@given(unordered(sets=True))
def test_bounds_of_revealed_sets(case):
    world, ends, targets = case
    lines = [record.rewards for record in world.process.records]
    table = pd.DataFrame(lines, columns=list(world.logging), dtype=float).assign(count=world.counts)
    log = rv.read_log(
        table[table["count"] > 0],
        reward={action: action for action in world.logging},
        count="count",
        logging=world.chances,
        reward_range=ends,
    )
    assert_general_bounds(log, world, targets)


@settings(max_examples=20)
@given(st.data())
def test_bounds_of_monotone_rewards(data):
    """The ends of the range are the only rewards, so a vector is where they step up."""
    amounts = [1, 2, 5, 9][: data.draw(st.integers(2, 4))]
    rewards = list(combinations_with_replacement([-1, 3], len(amounts)))
    logging = dict(zip(amounts, data.draw(shares(len(amounts))), strict=True))
    process = rv.Process(amounts, rewards, logging, lambda action, reward: {action})
    world = World(process, logging, data.draw(shares(len(rewards))))
    lines = [(r.action, float(r.rewards[r.action])) for r in process.records]
    table = pd.DataFrame(lines, columns=["action", "reward"]).assign(count=world.counts)
    log = rv.read_log(
        table[table["count"] > 0],
        action="action",
        reward="reward",
        revelation="monotone",
        count="count",
        logging=world.chances,
        reward_range=(-1, 3),
    )
    mixed = dict(zip(amounts, data.draw(shares(len(amounts))), strict=True))
    assert_general_bounds(log, world, {"mixed": mixed, **{str(a): {a: 1} for a in amounts}})
