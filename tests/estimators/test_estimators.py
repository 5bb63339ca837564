"""The estimators of a general log, against their formulas, a peer's figures and known truths."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import revelation as rv
from benchmarks import general_peers
from benchmarks.general_logs import revealing, softmax_log
from revelation.estimators.betting import Bets

ROLES = {"action": "action", "reward": "reward", "propensity": "propensity"}


def covers(estimate, truth):
    return estimate.lower <= truth <= estimate.upper


def crossing(rows, seed):
    """Action 1 earns x and action 0 earns 1 − x, so the best policy earns ¾."""
    random = np.random.default_rng(seed)
    x = random.random(rows)
    action = (random.random(rows) < 0.8 - 0.6 * x).astype(int)
    return {
        "x": x,
        "action": action,
        "reward": np.where(action, x, 1 - x) + random.normal(0, 0.01, rows),
        "propensity": np.where(action, 0.8 - 0.6 * x, 0.2 + 0.6 * x),
        "best": (x > 0.5).astype(int),
    }


def test_points_equal_those_that_obp_and_vw_estimators_gave():
    stored = Path(general_peers.__file__).parent / "results" / "general_peers.json"
    theirs = json.loads(stored.read_text())["differences"]
    columns, policy, predictions = general_peers.fixed_case()
    options = {"shrinkage": general_peers.SHRINKAGE, "switch": general_peers.SWITCH}
    log = rv.read_log(general_peers.feedback(columns))
    result = rv.evaluate(log, {"p": policy[:, :, None]}, predictions=predictions, **options)["p"]
    ours = {**result.estimators, "sndr": result.value}
    assert len(theirs) == 9
    for name, figure in theirs.items():
        assert ours[name.split()[1]].estimate == pytest.approx(figure["theirs"], abs=1e-12)


def test_the_effective_sample_size_is_kishs():
    columns = softmax_log(500, 4, 1.0, 0)[0]
    weight = (columns["action"] == columns["target"]) / columns["propensity"]
    result = rv.evaluate(rv.read_log(columns, **ROLES), "target")["target"]
    assert result.effective_sample_size == pytest.approx(weight.sum() ** 2 / (weight**2).sum())


@pytest.mark.parametrize(
    "regressor",
    [None, "boosting", KNeighborsRegressor(), make_pipeline(PolynomialFeatures(), Ridge())],
)
def test_a_good_reward_model_narrows_the_interval(regressor):
    log = rv.read_log(crossing(2000, 0), features="x", **ROLES)
    result = rv.evaluate(log, "best", regressor=regressor, folds=2)["best"]
    dr, ips = result.estimators["dr"], result.estimators["ips"]
    assert dr.upper - dr.lower < (ips.upper - ips.lower) / 3
    for name in ("direct", "dr", "dr_shrunk", "dr_switch"):
        assert result.estimators[name].estimate == pytest.approx(0.75, abs=0.02)


def test_a_model_that_memorises_its_rows_gains_nothing():
    """Scored on its own rows, one neighbour leaves no residual and so a far narrower interval."""
    columns = crossing(2000, 1) | {"reward": np.random.default_rng(2).integers(2, size=2000)}
    log = rv.read_log(columns, features="x", **ROLES)
    found = rv.evaluate(log, "best", regressor=KNeighborsRegressor(1))["best"].estimators
    assert found["dr"].upper - found["dr"].lower > found["snips"].upper - found["snips"].lower


def test_a_wrong_model_misleads_only_the_direct_method():
    log = rv.read_log(crossing(4000, 0), **ROLES)
    result = rv.evaluate(log, "best", predictions=np.full((4000, 2), 0.2))["best"]
    assert result.estimators["direct"].estimate == pytest.approx(0.2)
    assert covers(result.estimators["direct"], 0.75)
    assert result.value.estimate == pytest.approx(0.75, abs=0.02)


def test_of_several_limits_the_one_of_least_error_is_taken():
    log, predictions = rv.read_log(crossing(4000, 0), **ROLES), np.zeros((4000, 2))
    found = rv.evaluate(log, "best", predictions=predictions, switch=[1, 100])["best"].estimators
    assert found["dr_switch"].estimate == pytest.approx(found["dr"].estimate)


@pytest.mark.parametrize(("rows", "sharpness"), [(60, 0.3), (100, 1.5), (1000, 1.5)])
def test_intervals_cover_with_few_rows_and_heavy_weights(rows, sharpness):
    truth, covered = softmax_log(rows, 10, sharpness, 0)[1](), []
    for seed in range(100):
        log = rv.read_log(softmax_log(rows, 10, sharpness, seed)[0], **ROLES)
        result = rv.evaluate(log, "target")["target"]
        betting = result.estimators["betting"] or result.value
        covered.append([covers(result.value, truth), covers(betting, truth)])
    assert np.mean(covered, axis=0).min() >= 0.9


def test_the_lift_covers_and_is_zero_for_the_logging_policy():
    covered = []
    for seed in range(60):
        result = rv.evaluate(rv.read_log(crossing(500, seed), **ROLES), ["best", "action"])
        covered.append(covers(result["best"].lift, 0.75 - 0.4))
    assert np.mean(covered) >= 0.88
    assert result["best"].lift.probability_positive == 1
    assert result["action"].lift.upper == result["action"].lift.lower == 0
    assert result["action"].value.estimate == pytest.approx(crossing(500, seed)["reward"].mean())


def test_betting_matches_a_direct_search_and_only_ever_errs_wide():
    """The reference takes each row as it is, with no grid."""
    random = np.random.default_rng(0)
    weight = random.exponential(size=300)
    earned = weight * random.random(300)
    lower, _ = Bets.of(weight, earned, np.ones(300)).interval(0.95)
    stakes, prior = np.append(0.9, 0.6 * 0.45 ** np.arange(15)), 1 / np.arange(2, 18)

    def wealth(mean):
        return np.prod(1 + np.outer(stakes, earned / mean - 1), axis=1) @ prior / prior.sum()

    assert wealth(lower) >= 40 > wealth(lower * 1.002)


def test_a_sequence_holds_at_every_look_while_the_logging_policy_learns():
    runs, rows, random = 40, 1000, np.random.default_rng(0)
    action, reward, propensity = np.zeros((3, rows, runs))
    lead = np.zeros(runs)
    for row in range(rows):
        chance = np.where(lead > 0, 0.9, 0.1)
        action[row], reward[row] = random.random(runs) < chance, random.random(runs) < 0.4
        propensity[row] = np.where(action[row], chance, 1 - chance)
        lead += (2 * action[row] - 1) * (reward[row] - 0.4)
    held, widths = [], []
    for run in zip(action.T, reward.T, propensity.T, strict=True):
        columns = dict(zip(ROLES, run, strict=True)) | {"day": np.arange(rows) // 50}
        looks = rv.confidence_sequence(rv.read_log(columns, **ROLES), 1, by="day")
        held.append(((looks["lower"] <= 0.4) & (looks["upper"] >= 0.4)).all())
        widths.append(looks["upper"].iloc[-1] - looks["lower"].iloc[-1])
    assert np.mean(held) >= 0.95
    assert np.mean(widths) < 0.35
    assert list(looks["rows"]) == list(range(50, rows + 1, 50))
    betting = rv.evaluate(rv.read_log(columns, **ROLES), [1])["1"].estimators["betting"]
    assert (betting.lower, betting.upper) == pytest.approx(looks.iloc[-1, 1:].tolist())


def test_revealed_sets_wide_and_long_give_the_set_estimator():
    random, inclusion = np.random.default_rng(0), np.array([0.6, 0.3, 0.1])
    x = random.random((3000, 1))
    rewards = 1.0 * (random.random((3000, 3)) < np.hstack([x, 0 * x + 0.5, 1 - x]))
    revealed = random.random((3000, 3)) < inclusion
    taken = np.arange(3000), np.where(x[:, 0] > 0.5, 0, 2)
    expected = np.mean((rewards * revealed / inclusion)[taken])
    row, action = np.nonzero(revealed)
    empty = np.flatnonzero(~revealed.any(axis=1))
    long = {"action": action, "reward": rewards[row, action], "propensity": inclusion[action]}
    long = {name: np.append(cells, np.full(len(empty), np.nan)) for name, cells in long.items()}
    long |= {"event": np.append(row, empty), "x0": x[np.append(row, empty), 0]}
    for log in (
        rv.read_log(**revealing(rewards, revealed, inclusion, x)),
        rv.read_log(long, event="event", features="x0", **ROLES),
    ):
        result = rv.evaluate(log, {"p": "if(x0 > 0.5, 0, 2)"})
        assert result.rows == 3000
        assert result["p"].estimators["ips"].estimate == pytest.approx(expected)
        assert result["p"].value.estimate == pytest.approx(0.75, abs=0.06)
        assert result["p"].lift is None


def test_estimated_propensities_undo_confounding():
    columns = crossing(4000, 0)
    log = rv.read_log(columns, action="action", reward="reward", features="x")
    result = rv.evaluate(log, {"one": 1})
    assert columns["reward"][columns["action"] == 1].mean() < 0.42
    assert result.diagnostics["propensities"] == "estimated"
    assert result["one"].estimators["snips"].estimate == pytest.approx(0.5, abs=0.02)
    assert result["one"].estimators["scavenging"] is None
    assert "depend on the features" in result["one"].not_computable["scavenging"]


def test_actions_under_the_threshold_are_unsupported():
    """Action 1 has a chance under 0.35 where x > ¾. There only the rewards seen are known."""
    log = rv.read_log(crossing(8000, 0), action="action", reward="reward", features="x")
    result = rv.evaluate(log, {"one": 1}, threshold=0.35, classifier=LogisticRegression())["one"]
    assert result.status == "bounded"
    x = np.linspace(0, 1, 1001)
    known = np.where(x > 0.75, 0.8 - 0.6 * x, 1)
    assert result.unsupported_share == pytest.approx(1 - known.mean(), abs=0.04)
    assert result.bounds.low == pytest.approx(np.mean(x * known), abs=0.04)
    clipped = np.mean(x * np.minimum((0.8 - 0.6 * x) / 0.35, 1))
    assert result.estimators["thresholded"].estimate == pytest.approx(clipped, abs=0.02)
