"""Logs with no propensities: scavenging, its intervals, and reordering ads."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import betaln

import revelation as rv
from benchmarks.general_logs import ad_pages, scheduled
from revelation.estimators import scavenging
from revelation.rewards import slots

ROLES = {"action": "a", "reward": "r"}
ADS = {"action": "ad", "reward": "click", "slot": "slot", "page": "page"}


def test_the_estimate_divides_by_each_actions_count():
    columns = {"a": [0, 0, 0, 1, 1], "r": [1, 1, 0, 1, 0.5], "h": [0, 1, 0, 1, 1]}
    result = rv.evaluate(rv.read_log(columns, **ROLES), "h")["h"]
    assert result.estimators["scavenging"].estimate == pytest.approx(1 / 3 + 1.5 / 2)


def test_the_default_radius_is_ten_times_under_the_published_one():
    random = np.random.default_rng(0)
    x, action = np.arange(10_000) % 10, np.arange(10_000) // 1000
    columns = {"x": x, "a": action, "r": random.random(10_000) < np.where(x == action, 0.5, 0.1)}
    result = rv.evaluate(rv.read_log(columns, features="x", **ROLES), "x")
    found, published = result["x"].estimators["scavenging"], result.diagnostics["scavenging"]
    assert published["published_radius"] == pytest.approx(10 * np.sqrt(2 * np.log(4e6) / 1000))
    assert found.upper - found.estimate == pytest.approx(np.sqrt(np.log(40) / 2 / 100))
    assert found.upper - found.lower < 2 * published["published_radius"] / 10
    assert found.lower < 0.5 < found.upper


def test_the_check_of_independence_tells_chance_from_dependence():
    def withheld(seed, tilt):
        random = np.random.default_rng(seed)
        x = random.integers(8, size=600)
        columns = {"x": x, "a": random.random(600) < 0.5 + tilt * (x > 3), "r": random.random(600)}
        result = rv.evaluate(rv.read_log(columns, features="x", **ROLES), [1], folds=2)
        return result["1"].estimators["scavenging"] is None

    assert sum(withheld(seed, 0.0) for seed in range(15)) <= 2
    assert all(withheld(seed, 0.3) for seed in range(5))


def test_a_schedule_that_reacts_biases_the_estimate():
    """Replay a fair coin only after a success."""
    ends = [(first + first * again, 1 + first) for first, again in product((0, 1), repeat=2)]
    assert np.mean([scavenging.estimate(*np.array(end)[:, None]) for end in ends]) == 3 / 8


@pytest.mark.parametrize("schedule", ["in turn", "greedy"])
def test_the_defaults_cover_under_either_schedule(schedule):
    covered = []
    for action, reward in zip(*scheduled(schedule, [0.5] * 10, 2000, 80, 0), strict=True):
        log = rv.read_log({"a": action, "r": reward}, **ROLES)
        result = rv.evaluate(log, "uniform")["uniform"]
        fixed = rv.evaluate(log, "uniform", schedule="fixed")["uniform"]
        estimates = [result.value, *result.estimators.values(), fixed.value]
        covered.append([e.lower <= 0.5 <= e.upper for e in estimates])
    *defaults, told_fixed = np.mean(covered, axis=0)
    assert min(defaults) >= 0.89
    assert (told_fixed < 0.8) == (schedule == "greedy")


def test_the_time_uniform_interval_holds_at_every_look():
    held = []
    for action, reward in zip(*scheduled("Thompson", [0.1, 0.12], 2000, 30, 0, 1), strict=True):
        looks = rv.confidence_sequence(rv.read_log({"a": action, "r": reward}, **ROLES), "uniform")
        held.append(looks["lower"].max() <= 0.11 <= looks["upper"].min())
    assert np.mean(held) >= 0.95


def test_the_likelihood_limits_match_a_general_optimiser():
    won, times, reach = np.array([3.0, 20, 1]), np.array([400.0, 900, 200]), np.array([1, 0.5, 0.2])
    floor = np.sum(betaln(won + 0.5, times - won + 0.5) - betaln(0.5, 0.5)) + np.log(0.025)
    spare = {
        "type": "ineq",
        "fun": lambda m: won @ np.log(m) + (times - won) @ np.log1p(-m) - floor,
    }
    options = {"bounds": [(1e-9, 0.5)] * 3, "constraints": spare, "tol": 1e-10}
    ends = [s * minimize(lambda m, s=s: s * reach @ m, won / times, **options).fun for s in (1, -1)]
    assert scavenging.adaptive_interval(won * reach, times, 0.05, reach) == pytest.approx(
        ends, 1e-3
    )


@given(st.lists(st.tuples(st.floats(0.01, 1e9), st.floats(0, 1)), min_size=1, max_size=5))
def test_the_time_uniform_interval_holds_its_estimate(actions):
    times, means = np.transpose(actions)
    reach = np.full(len(times), 1 / len(times))
    lower, upper = scavenging.adaptive_interval(times * means * reach, times, 0.05, reach)
    assert 0 <= lower <= means.mean() + 1e-12
    assert means.mean() - 1e-12 <= upper <= 1


def test_choosing_among_historical_policies():
    """Each served a period in turn. The old one suits the young, and the new one the rest."""
    random = np.random.default_rng(0)
    young, served = np.arange(6000) % 2, np.repeat(["old", "new"], 3000)
    reward = random.random(6000) < np.where((served == "old") == young, 0.7, 0.3)
    log = rv.read_log({"young": young, "a": served, "r": reward}, features="young", **ROLES)
    result = rv.evaluate(log, {"old": "old", "new": "new", "mix": "if(young = 1, 'old', 'new')"})
    found = result.diagnostics["scavenging"]
    assert found["best"] == "mix"
    assert result["mix"].estimators["scavenging"].estimate == pytest.approx(0.7, abs=0.04)
    assert found["published_regret"] == pytest.approx(2 * np.sqrt(2 * np.log(1.44e6) / 3000))
    assert found["regret"] == pytest.approx(2 * np.sqrt(np.log(120) / 3000))


def test_slot_effects_cancel_the_quality_of_ads():
    shown = np.array([[900.0, 100, 0], [100, 900, 0], [0, 0, 50]])
    clicks = shown * np.outer([0.4, 0.1, 0.2], [1, 0.5, 0.3])
    np.testing.assert_allclose(slots.slot_effects(shown, clicks), [1, 0.5, np.nan])
    assert clicks[:, 1].sum() / clicks[:, 0].sum() < 0.2


def test_the_value_of_a_reordering_is_covered():
    truth, covered, errors = ad_pages(1, 0)[1](), [], []
    for seed in range(40):
        columns = ad_pages(600, seed)[0]
        result = rv.evaluate(rv.read_log(columns, **ADS), {"best": "-quality", "same": "slot"})
        covered.append(result["best"].value.lower <= truth <= result["best"].value.upper)
        errors.append([result["best"].value.estimate - truth, columns["click"].mean() - truth])
    assert np.mean(covered) >= 0.85
    assert abs(np.mean(errors, axis=0)[0]) < 0.005 < abs(np.mean(errors, axis=0)[1])
    assert result["same"].value.estimate == pytest.approx(columns["click"].mean())
    assert result["same"].lift.upper == 0


def test_a_slot_with_no_clicks_has_an_interval_and_row_order_changes_nothing():
    frame = pd.DataFrame(ad_pages(200, 0, effects=(1.0, 0.5, 0.0))[0])
    forwards, backwards = (
        rv.evaluate(rv.read_log(rows, **ADS), {"p": "-quality"}) for rows in (frame, frame[::-1])
    )
    effects = json.loads(json.dumps(forwards.to_dict(), allow_nan=False))["diagnostics"]
    assert list(effects["slot_effects"]["1"].values()) == [1, 1, 1]
    assert effects["slot_effects"]["3"]["estimate"] == 0 < effects["slot_effects"]["3"]["upper"]
    assert forwards["p"].status == "bounded"
    assert vars(backwards["p"].bounds) == pytest.approx(vars(forwards["p"].bounds))


def test_ads_that_never_change_slots_give_only_bounds():
    slot = np.tile([1, 2], 100)
    columns = {
        "page": np.arange(200) // 2,
        "slot": slot,
        "ad": slot,
        "click": np.arange(200) % 3 < 1,
    }
    result = rv.evaluate(rv.read_log(columns, **ADS), {"swap": "-slot"})["swap"]
    assert (result.status, result.bounds.low, result.bounds.high) == ("bounded", 0, 1)
