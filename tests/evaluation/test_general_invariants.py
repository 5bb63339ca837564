"""What must hold of any general log's result."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import revelation as rv

ROLES = {"action": "a", "reward": "r", "reward_range": (-1, 3)}
POLICIES = {"flat": 0, "uniform": "uniform", "rule": "x", "new": {1: 0.5, 7: 0.5}}
ROW = st.tuples(
    st.integers(0, 2),
    st.sampled_from([-1.0, 0.0, 0.5, 3.0]),
    st.sampled_from([0.01, 0.25, 0.5, 1.0]),
    st.integers(0, 1),
    st.integers(1, 6),
)
FRAMES = st.lists(ROW, min_size=1, max_size=8).map(lambda r: pd.DataFrame(r, columns=[*"arpxn"]))
KNOWN = st.sampled_from(
    [
        {},
        {"features": "x"},
        {"propensity": "p"},
        {"propensity": "p", "features": "x"},
        {"logging": {0: 0.5, 1: 0.3, 2: 0.2}},
    ]
)


def figures(frame, policies=POLICIES, **roles):
    """Every estimate and limit of each policy, by name."""
    try:
        result = rv.evaluate(rv.read_log(frame, **roles), policies)
    except rv.InputError as error:
        if "copy of" not in str(error):
            raise
        reject()
    flat = pd.json_normalize(json.loads(json.dumps(result.to_dict(), allow_nan=False))["policies"])
    kept = flat.set_index("name").filter(regex="(low|lower|high|upper|estimate)$")
    return kept.stack().dropna().to_dict()


@settings(max_examples=25)
@given(FRAMES, KNOWN, st.integers(0, 100))
def test_row_order_and_count_tables_change_nothing(frame, known, seed):
    rows = frame.loc[frame.index.repeat(frame["n"])].sample(frac=1, random_state=seed)
    counted = figures(frame, count="n", **ROLES, **known)
    assert figures(rows, **ROLES, **known) == pytest.approx(counted, rel=1e-5, abs=1e-6)


@given(FRAMES, KNOWN)
def test_bounds_are_ordered_and_stay_in_the_reward_range(frame, known):
    frame = frame.assign(n=frame["n"] ** 3)
    result = rv.evaluate(rv.read_log(frame, count="n", **ROLES, **known), POLICIES)
    for policy in result.policies:
        for b in (policy.bounds, policy.revealed_bounds):
            assert -1 <= b.lower <= b.low <= b.high <= b.upper <= 3
        assert -1 <= policy.value.lower <= policy.value.estimate <= policy.value.upper <= 3
    assert result["new"].status == "bounded"
    assert np.isfinite(result.draws["value"]).all()


@settings(max_examples=15)
@given(FRAMES, KNOWN)
def test_units_change_only_the_scale(frame, known):
    dollars = figures(frame, **ROLES, **known)
    cents = figures(
        frame.assign(r=frame["r"] * 100), **ROLES | {"reward_range": (-100, 300)}, **known
    )
    scaled = {key: 100 * v for key, v in dollars.items()}
    assert cents == pytest.approx(scaled, rel=1e-5, abs=1e-4)


def test_the_largest_counts_give_finite_figures():
    frame = pd.DataFrame({"a": [0, 0, 1], "r": [1, 0, 0.5], "n": 10**15})
    found = figures(frame, [0, 1, "uniform"], action="a", reward="r", count="n")
    assert found["1", "value.lower"] == pytest.approx(0.5)


def test_the_order_of_revealed_sets_changes_nothing():
    random = np.random.default_rng(0)
    cells = np.where(random.random((300, 4)) < 0.5, random.integers(2, size=(300, 4)), np.nan)
    frame = pd.DataFrame(cells, columns=[*"abcd"]).assign(x=random.integers(2, size=300))
    roles = {"reward": dict(enumerate("abcd")), "logging": dict.fromkeys(range(4), 0.5)}
    forwards = figures(frame, features="x", **roles)
    assert figures(frame[::-1], features="x", **roles) == pytest.approx(forwards)
    assert forwards["rule", "value.estimate"] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("propensity", ["p", None])
def test_repeating_each_customers_row_adds_nothing(propensity):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": np.arange(200) % 2, "r": random.random(200), "p": 0.5})
    roles = {"action": "a", "reward": "r", "propensity": propensity}
    once = figures(frame, [0], **roles)
    tenfold = figures(
        frame.loc[frame.index.repeat(10)].reset_index(), [0], cluster="index", **roles
    )
    for key in once:
        if any(part in key[1] for part in ("value", "bounds", "ips", "betting", "scavenging")):
            assert tenfold[key] == pytest.approx(once[key], abs=1e-6), key


def test_a_policy_function_may_reorder_the_rows():
    x = np.random.default_rng(0).integers(2, size=200)
    frame = pd.DataFrame({"x": x, "a": np.arange(200) % 2, "p": 0.5})
    log = rv.read_log(frame.assign(r=frame["a"] == x), action="a", reward="r", propensity="p")
    result = rv.evaluate(log, {"sorted": lambda f: f.sort_values("x")["x"]})
    assert result["sorted"].value.estimate == pytest.approx(1)


def test_a_row_without_customers_changes_nothing():
    frame = pd.DataFrame({"a": [0, 1, 1, 2], "r": [0, 1, 0, 1], "n": [9, 5, 4, 0], "p": 0.5})
    roles = {"action": "a", "reward": "r", "count": "n", "propensity": "p", "actions": [0, 1, 2]}
    capped = {"capped": "least(a, 1)"}
    assert figures(frame, capped, **roles) == pytest.approx(figures(frame[:3], capped, **roles))
