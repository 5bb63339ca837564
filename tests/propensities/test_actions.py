"""A policy that leaves the logged support is bounded, however that shows in the log."""

import numpy as np
import pytest

import revelation as rv

ROLES = {"action": "a", "reward": "r"}


def regional(rows=2000):
    """Action 0 always pays, but only the north can get it."""
    random = np.random.default_rng(0)
    north = np.arange(rows) % 2
    action = random.integers(2, size=rows) + 1 - north
    columns = {"north": north, "a": action, "r": action == 0, "p": np.full(rows, 0.5)}
    return columns | {"p0": north / 2, "p2": (1 - north) / 2}


@pytest.mark.parametrize(
    "known",
    [
        {"logging": {0: "p0", 1: 0.5, 2: "p2"}},
        {"propensity": "p", "features": "north"},
        {"propensity": "p"},
        {"features": "north"},
    ],
)
def test_half_the_customers_could_not_get_the_action(known):
    result = rv.evaluate(rv.read_log(regional(), **ROLES, **known), [0, 1])
    assert (result["0"].status, result["1"].status) == ("bounded", "identified")
    assert (result["0"].bounds.low, result["0"].bounds.high) == pytest.approx((0.5, 1), abs=0.04)
    assert result["0"].estimators["ips"] is None


@pytest.mark.parametrize("rows", [2, 10, 1000])
@pytest.mark.parametrize("known", [{}, {"features": "x"}, {"propensity": "p"}])
def test_the_posters_impossible_policy(rows, known):
    x = np.arange(rows) % 2
    columns = {"x": x, "a": x, "r": np.arange(rows) % 3 == 0, "p": np.ones(rows)}
    result = rv.evaluate(rv.read_log(columns, **ROLES, **known), {"h": "1 - x"})["h"]
    assert result.status == "bounded"
    assert (result.bounds.low, result.bounds.high) == pytest.approx((0, 1))
    assert not any(result.estimators.values())


@pytest.mark.parametrize("propensity", [None, 1.0, 0.5])
@pytest.mark.parametrize("kind", ["number", "word"])
def test_a_feature_that_determines_the_action_is_kept_and_noted(propensity, kind):
    random = np.random.default_rng(0)
    score, noise, reward = random.random((3, 400))
    action = (score > 0.5).astype(int)
    rule = score if kind == "number" else np.where(action, "high", "low")
    columns = {"noise": noise, "rule": rule, "a": action, "r": reward, "p": [propensity] * 400}
    log = rv.read_log(columns, **ROLES, features=["noise", "rule"], propensity=propensity and "p")
    result = rv.evaluate(log, {"one": 1})
    assert any("'rule' determines the logged action" in note for note in result.notes)
    assert result["one"].status == "bounded"
    assert result["one"].bounds.low == pytest.approx(np.mean(reward * action))
    assert result["one"].bounds.high == pytest.approx(np.mean(reward * action + 1 - action))


def test_a_rule_of_several_features_is_found_too():
    x = np.random.default_rng(0).normal(size=(2, 1500))
    action = (x[0] * x[1] > 0).astype(int)
    log = rv.read_log({"u": x[0], "v": x[1], "a": action, "r": action}, **ROLES, features=[*"uv"])
    result = rv.evaluate(log, {"one": 1})["one"]
    assert result.status == "bounded"
    assert result.bounds.lower < 0.52


def test_rare_is_not_impossible():
    covered = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        x, explores = random.random(300), random.random(300) < 0.05
        columns = {"x": x, "a": 1 * ((x > 0.5) ^ explores), "r": random.random(300)}
        columns["p"] = np.where(explores, 0.05, 0.95)
        result = rv.evaluate(rv.read_log(columns, **ROLES, propensity="p", features="x"), [1])
        assert not any("determines" in note for note in result.notes)
        value = result["1"].value
        covered.append(result["1"].status == "identified" and value.lower < 0.5 < value.upper)
    assert np.mean(covered) >= 0.85


def test_a_policy_that_follows_the_logged_action_is_a_random_policy():
    """Actions 0, 1, 2 pay 0, ½, 1. One more than the logged action pays ¼ + ½."""
    action = np.repeat([0, 1, 2], [500, 300, 200])
    columns = {"a": action, "r": action / 2, "p": np.array([0.5, 0.3, 0.2])[action]}
    columns["up"] = np.minimum(action + 1, 2)
    log = rv.read_log(columns, **ROLES, propensity="p")
    result = rv.evaluate(log, {"rule": "least(a + 1, 2)", "column": "up"})
    assert result["rule"].value.estimate == pytest.approx(0.75)
    assert result["column"].bounds.lower < 0.75 < result["column"].bounds.upper


def test_rows_that_were_filtered_out_are_noticed():
    action = np.repeat([0, 1], [900, 100])
    log = rv.read_log({"a": action, "r": action, "p": [0.5] * 1000}, **ROLES, propensity="p")
    assert "Action 0 was logged far more often" in " ".join(rv.evaluate(log, [0]).notes)


def test_the_reward_range_sets_the_bounds_and_is_stated():
    columns = {"a": [0, 0], "r": [3.0, 5.0]}
    for given, ends, words in [(None, (3, 5), "observed range"), ((0, 10), (0, 10), "as given")]:
        result = rv.evaluate(rv.read_log(columns, **ROLES, reward_range=given), [1])
        assert (result["1"].bounds.low, result["1"].bounds.high) == ends
        assert words in result.notes[0]


def test_no_score_is_fitted_where_the_features_predict_nothing(monkeypatch):
    monkeypatch.delattr("revelation.propensities.strata.learn_scores")
    random, rows = np.random.default_rng(0), 20_000
    columns = {"x": random.random(rows), "a": random.integers(2, size=rows), "r": np.zeros(rows)}
    result = rv.evaluate(rv.read_log(columns, action="a", reward="r", features="x"), {"one": 1})
    assert result["one"].estimators["scavenging"] is not None
    assert result.diagnostics["assignment"] == "at random"
