from inspect import Parameter, getmembers, isfunction, signature

import numpy as np
import pytest

import revelation as rv
from revelation.identification import check_estimator, inclusion_estimator
from revelation.processes import catalogue, studies

GRID = [1, 2, 3, 4]
#: Every entry of the catalogue is found by inspection, and called with these by name.
ARGUMENTS = {
    **dict.fromkeys(["actions", "prices", "bids", "stocks", "times"], GRID),
    "sets": {frozenset({1, 2}): 0.5, frozenset({2, 3, 4}): 0.5},
    "graph": {1: [2], 2: [2, 3], 3: [4], 4: [1]},
    "menus": {"cheap": {"a": 1, "b": 3}, "dear": {"a": 2, "b": 3}, "one": {"b": 3}},
    "rankings": [("a", "b"), ("b", "c")],
    "judges": 2,
    "q": 0.7,
    "value": 6,
    "price": 3,
    "cost": 1,
}
ENTRIES = {
    name: entry
    for module in (catalogue, studies)
    for name, entry in getmembers(module, isfunction)
    if entry.__module__ == module.__name__ and not name.startswith("_")
}


def build(name, logging="uniform"):
    parameters = signature(ENTRIES[name]).parameters.values()
    required = {p.name: ARGUMENTS[p.name] for p in parameters if p.default is Parameter.empty}
    return ENTRIES[name](**required, logging=logging)


@pytest.mark.parametrize("name", ENTRIES)
def test_every_entry_has_an_estimator_whose_simulated_mean_is_the_value(name):
    process = build(name)
    assert getattr(rv.processes, name) is ENTRIES[name]
    population = np.random.default_rng(0).dirichlet(np.ones(len(process.types)))
    log = process.simulate(population, 50_000)
    truths = {rv.mean(lambda hidden: hidden == process.types[0]): population[0]}
    if process.rewards:
        truths = {a: population @ [r[a] for r in process.rewards] for a in process.actions}
    for target, truth in truths.items():
        estimator = rv.identify(process, target).estimator
        assert check_estimator(process, target, estimator).unbiased
        error = np.sqrt(float(estimator.variance(population)) / 50_000)
        assert estimator.apply(log) == pytest.approx(truth, abs=4 * error + 1e-12)


def test_a_menu_implies_that_a_dearer_rival_never_lowers_a_share():
    process = build("menu")
    table = {("cheap", "b"): 6, ("cheap", "a"): 4, ("dear", "b"): 5, ("dear", None): 5}
    assert not rv.identify(process, "one", observed=table).compatible
    table = {
        ("cheap", "b"): 2,
        ("cheap", "a"): 8,
        ("dear", "b"): 3,
        ("dear", "a"): 1,
        ("dear", None): 6,
    }
    # Without the rival, b keeps its buyers and can gain only the rival's.
    assert rv.identify(process, "one", observed=table).bounds == (0.9, 1.2)


def test_a_cascade_shows_the_same_items_in_any_order_and_no_new_pair():
    process = studies.cascade([(1, 2), (2, 1), (2, 3), (1, 3)], {(1, 2): 0.5, (2, 3): 0.5})
    assert [rv.identify(process, a).identified for a in process.actions] == [True] * 3 + [False]


def test_selective_labels_are_bounded_by_the_most_lenient_judge():
    table = {(0, 1): 3, (0, 0): 1, (0, None): 6, (1, 1): 5, (1, 0): 3, (1, None): 2}
    answer = rv.identify(build("selective_labels"), rv.mean(lambda c: c.label), observed=table)
    assert answer.bounds == (0.5, 0.7)


def test_an_instrumented_price_takes_the_better_arm_for_each_end():
    table = {(0, (10, 1)): 5, (0, (10, 0)): 2, (0, (30, 0)): 3, (1, (30, 1)): 2, (1, (30, 0)): 8}
    process, demand = studies.instrumented_price([10, 20, 30]), rv.mean(lambda c: c.valuation >= 20)
    assert rv.identify(process, demand, observed=table).bounds == (0.2, 0.8)


@pytest.mark.parametrize(
    ("name", "identified"),
    [
        ("bandit_feedback", [2]),
        ("independent_sets", GRID),
        ("full_information", GRID),
        ("feedback_graph", [2, 3]),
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
