from inspect import Parameter, getmembers, isfunction, signature

import numpy as np
import pytest

import revelation as rv
from revelation.identification import check_estimator, inclusion_estimator
from revelation.processes import catalogue

GRID = [1, 2, 3, 4]
#: Every entry of the catalogue is found by inspection, and called with these by name.
ARGUMENTS = {
    **dict.fromkeys(["actions", "prices", "bids", "stocks"], GRID),
    "sets": {frozenset({1, 2}): 0.5, frozenset({2, 3, 4}): 0.5},
    "value": 6,
    "price": 3,
    "cost": 1,
}
ENTRIES = {
    name: entry
    for name, entry in getmembers(catalogue, isfunction)
    if entry.__module__ == catalogue.__name__ and not name.startswith("_")
}


def build(name, logging="uniform"):
    parameters = signature(ENTRIES[name]).parameters.values()
    required = {p.name: ARGUMENTS[p.name] for p in parameters if p.default is Parameter.empty}
    return ENTRIES[name](**required, logging=logging)


@pytest.mark.parametrize("name", ENTRIES)
@pytest.mark.parametrize("target", GRID)
def test_every_entry_has_an_estimator_whose_simulated_mean_is_the_value(name, target):
    process = build(name)
    population = np.random.default_rng(0).dirichlet(np.ones(len(process.rewards)))
    truth = population @ [reward[target] for reward in process.rewards]
    estimator = rv.identify(process, target).estimator
    assert check_estimator(process, target, estimator).unbiased
    error = np.sqrt(float(estimator.variance(population)) / 50_000)
    assert estimator.apply(process.simulate(population, 50_000)) == pytest.approx(
        truth, abs=4 * error + 1e-12
    )


@pytest.mark.parametrize(
    ("name", "identified"),
    [
        ("bandit_feedback", [2]),
        ("independent_sets", GRID),
        ("full_information", GRID),
        ("posted_price", [2]),
        ("double_bounded", [1, 2, 3]),
        ("first_price_auction", [2]),
        ("second_price_auction", [1, 2]),
        ("newsvendor", [1, 2]),
    ],
)
def test_what_always_playing_the_second_action_identifies(name, identified):
    process = build(name, logging=2)
    assert [a for a in GRID if rv.identify(process, a).identified] == identified


@pytest.mark.parametrize(
    ("name", "action", "vector", "seen"),
    [
        ("posted_price", 2, 3, {1: 1, 2: 2}),
        ("posted_price", 3, 1, {3: 0, 4: 0}),
        ("double_bounded", 2, 2, {1: 1, 2: 2, 3: 0, 4: 0}),
        ("double_bounded", 4, 1, {3: 0, 4: 0}),
        ("first_price_auction", 3, 0, {3: 3, 4: 2}),
        ("first_price_auction", 2, 3, {1: 0, 2: 0}),
        ("second_price_auction", 3, 1, {1: 0, 2: 4, 3: 4, 4: 4}),
        ("second_price_auction", 2, 3, {1: 0, 2: 0}),
        ("newsvendor", 2, 2, {1: 2, 2: 4}),
        ("newsvendor", 3, 2, {1: 2, 2: 4, 3: 3, 4: 2}),
    ],
)
def test_the_record_of_one_customer(name, action, vector, seen):
    process = build(name, logging=action)
    population = np.eye(len(process.rewards))[vector]
    assert [record.rewards for record in process.simulate(population, rows=1)] == [seen]


def test_the_inclusion_estimator_is_computable_in_a_second_price_auction_only():
    def computable(process):
        return check_estimator(process, 2, inclusion_estimator(process, 2)).computable

    assert computable(build("second_price_auction"))
    assert computable(catalogue.second_price_auction(GRID, value=4))
    assert not computable(build("first_price_auction"))
    assert not computable(build("posted_price"))


def test_a_success_that_earns_nothing_is_refused_where_it_would_read_as_a_failure():
    with pytest.raises(rv.InputError, match="equals the cost, 2"):
        catalogue.posted_price(GRID, cost=2)
    with pytest.raises(rv.InputError, match="equals the value, 4"):
        catalogue.first_price_auction(GRID, value=4)
    with pytest.raises(rv.InputError, match="equals the value, 3"):
        catalogue.second_price_auction(GRID, value=3)
