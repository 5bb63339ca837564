"""Processes declared by hidden types: their logs, their model, and the older form as a case."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from numpyro import handlers

import revelation as rv
from revelation.processes import instrument, posted_price, selective_labels, signals
from revelation.processes.cones import cone
from tests.processes.strategies import cases


def totals(log):
    return {r[:]: n for r, n in zip(log.process.records, log.parts.whole.totals, strict=True) if n}


@given(cases())
def test_revealed_rewards_are_a_case_of_types_and_signals(case):
    old = case.process

    def observe(action, reward):
        options = old.reveal(action, reward).items()
        return {tuple((a, reward[a]) for a in sorted(shown)): p for shown, p in options}

    new = rv.Process.from_types(old.actions, old.rewards, old.logging, observe, lambda a, r: r[a])
    assert (new.records, new.matrix(), new.rewards) == (old.records, old.matrix(), old.rewards)
    first, second = (rv.identify(p, case.target, case.population) for p in (old, new))
    assert (first.identified, first.bounds) == (second.identified, second.bounds)


def test_a_process_can_be_declared_again_from_its_own_parts():
    for first in (posted_price([10, 20, 30]), posted_price([10, 20, 30], contexts=["a", "b"])):
        again = rv.Process(first.actions, first.rewards, 20, first.reveal, first.contexts)
        assert {record.action for record in again.records} == {20}
    first = rv.Process([1, 2], [[0, 0], [1, 2]], 1, lambda action, reward: {1: {1}}[action])
    assert rv.Process(first.actions, first.rewards, {1: 1.0}, first.reveal).records == first.records


def test_symbolic_rewards_take_numbers_later():
    c = sp.Symbol("c")
    process = rv.Process.from_types([1], [0, 1], 1, lambda a, t: t, lambda a, t: t - c)
    assert process.value(1, {0: 0.25, 1: 0.75}) == sp.Rational(3, 4) - c
    assert process.subs(c=1).rewards == ({1: -1}, {1: 0})


def test_a_frame_a_file_and_counts_give_one_log(tmp_path):
    trial = instrument(contexts=["north", "south"])
    frame = pd.DataFrame({"z": [0, 1, 1], "x": [False, True, True], "y": 1.0, "n": [5, 2, 1]})
    frame.assign(region=["north", "south", "south"]).to_csv(tmp_path / "trial.csv", index=False)
    counts = {(0, (0, 1), "north"): 5, (1, (1, 1), "south"): 3}
    roles = {"action": "z", "signal": ["x", "y"], "context": "region", "count": "n"}
    for source in (tmp_path / "trial.csv", pd.read_csv(tmp_path / "trial.csv")):
        assert totals(trial.log(source, **roles)) == totals(trial.log(counts)) == counts


def test_an_empty_cell_is_no_signal_or_a_hidden_reward():
    frame = pd.DataFrame({"judge": [0, 1], "label": [None, 1]})
    log = selective_labels(2).log(frame, action="judge", signal="label")
    assert totals(log) == {(0, None, None): 1, (1, 1, None): 1}
    shop, frame = posted_price([9.99, 20]), {"p": [9.99, 20], "a": [9.99, None], "b": [None, 0]}
    log = shop.log(frame, action="p", signal={9.99: "a", 20: "b"})
    assert list(log) == [shop.record(9.99, {9.99: 9.99}), shop.record(20, {20: 0})]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"action": "z", "signal": ["x", "y"]}, "row 2, with z = 1.0, x = 0.0, y = 7.0"),
        ({"action": "z", "signal": "x"}, "cannot tell the record"),
        ({"action": "z"}, "signal is a column"),
        ({"signal": "x"}, "needs action= and signal="),
        ({}, "name its columns with action= and signal="),
    ],
)
def test_a_bad_frame_is_refused(roles, message):
    with pytest.raises(rv.InputError, match=message):
        instrument().log(pd.DataFrame({"z": [0, 1], "x": [0, 0], "y": [1, 7]}), **roles)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observe": lambda a, t: [t]}, r"observe\(1, 0\) gave \[0\]"),
        ({"observe": lambda a, t: {t: 0.5}}, "sum to 0.5"),
        ({"observe": lambda a, t: t.age}, "raised AttributeError"),
        ({"reward": lambda a, t: "high"}, r"reward\(1, 0\).*finite number"),
        ({"reward": 3}, "must be a function"),
        ({"types": []}, "list of types is empty"),
    ],
)
def test_a_bad_declaration_by_types_gets_one_clear_error(changes, message):
    declaration = {"actions": [1], "types": [0, 1], "logging": 1, "observe": lambda a, t: t}
    with pytest.raises(rv.InputError, match=message):
        rv.Process.from_types(**declaration | changes)


def test_the_model_draws_each_signal_from_its_type_and_action():
    trial, population = instrument({0: 0.25, 1: 0.75}), np.arange(16) / 120
    trace = handlers.trace(handlers.seed(trial.model, 0)).get_trace(population, 5_000)
    hidden, arm, shown = (np.asarray(trace[s]["value"]) for s in ("type", "action", "signal"))
    seen = [trial.observe(z, trial.types[t]) for z, t in zip(arm, hidden, strict=True)]
    assert seen == [signals(trial)[s] for s in shown]
    assert (arm.mean(), hidden.mean() / 15) == pytest.approx((0.75, 31 / 45), abs=0.025)


def test_posted_prices_imply_falling_demand_and_shared_rewards_an_equation():
    assert list(map(repr, posted_price([10, 20, 30]).implications())) == [
        "P({10: 0, 20: 0, 30: 0} | 10) + P({10: 10, 20: 20} | 20) ≤ 1",
        "P({20: 0, 30: 0} | 20) + P({10: 10, 20: 20, 30: 30} | 30) ≤ 1",
    ]
    both = rv.Process.from_types([0, 1], ["no", "yes"], "uniform", lambda a, t: t)
    assert list(map(repr, both.implications())) == ["− P(no | 0) + P(no | 1) = 0"]
    assert "implies nothing" in repr(rv.processes.bandit_feedback([0, 1]).implications())
    with pytest.raises(rv.InputError, match="for small processes"):
        posted_price(range(1, 140)).implications()


@given(st.lists(st.lists(st.integers(-2, 2), min_size=4, max_size=4), max_size=5))
def test_a_cones_rays_are_those_that_brute_force_finds(rows):
    rows, rays = np.vstack([np.reshape(rows, (-1, 4)), np.eye(4)]).astype(int), set()
    for three in combinations(rows, 3):
        normal = np.rint([np.linalg.det([axis, *three]) for axis in np.eye(4)]).astype(int)
        sides = (y // np.gcd.reduce(y) for y in (normal, -normal) if y.any())
        rays |= {tuple(y) for y in sides if (rows @ y >= 0).all()}
    assert set(cone(rows.tolist(), 4).rays) == rays
