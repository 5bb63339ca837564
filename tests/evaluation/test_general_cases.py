"""Small general logs that other tools get wrong, and the Open Bandit Dataset."""

import json
import tracemalloc

import numpy as np
import pytest

import revelation as rv
from revelation.cli.app import main


def log_of(rows, **more):
    columns = dict(zip("arp", map(list, zip(*rows, strict=True)), strict=True))
    return rv.read_log(columns, action="a", reward="r", propensity="p", **more)


def dsjson(folder, *records):
    path = folder / "log.json"
    path.write_text("\n".join(map(json.dumps, records)))
    return rv.read_log(path, format="dsjson")


def test_the_interval_of_a_perfect_policy_is_clopper_pearsons():
    result = rv.evaluate(log_of([(0, 1, 0.5)] * 10 + [(1, 1, 0.5)] * 10), {"p": 0})["p"]
    snips = result.estimators["snips"]
    assert (snips.estimate, snips.upper) == (1, 1)
    assert snips.lower == pytest.approx(0.025**0.1)
    assert result.value == snips


@pytest.mark.parametrize("policy", [{0: 0.5, 1: 0.5}, np.array([0.5, 0.5]), "0=0.5,1=0.5"])
def test_an_unlogged_action_is_bounded(policy):
    result = rv.evaluate(log_of([(0, 1, 1)] * 2, reward_range=(0, 1)), {"p": policy})["p"]
    assert result.status == "bounded"
    assert (result.bounds.low, result.bounds.high) == pytest.approx((0.5, 1))
    assert result.bounds.lower < 0.5
    assert not any(result.estimators.values())


@pytest.mark.parametrize(
    ("bad", "shown"), [(0.0, "0.0"), (np.nan, "nan"), (1.5, "1.5"), (-0.69, "-0.69.*logarithms")]
)
def test_a_bad_propensity_is_named(bad, shown):
    columns = {"a": [0, 1], "r": [1, 0], "p": np.array([0.5, bad])}
    with pytest.raises(rv.InputError, match=f"Column 'p', row 2: {shown}"):
        rv.read_log(columns, action="a", reward="r", propensity="p")


def test_bad_target_probabilities_are_named():
    log = log_of([(0, 1, 0.5), (1, 0, 0.5)])
    with pytest.raises(rv.InputError, match=r"Policy 'p', action 0, row 2: 1\.5"):
        rv.evaluate(log, {"p": np.array([[0.5, 0.5], [1.5, -0.5]])})
    with pytest.raises(rv.InputError, match=r"Policy 'p', action 0: 1\.5"):
        rv.evaluate(log, {"p": (1.5, -0.5)})
    with pytest.raises(rv.InputError, match=r"sum to 0\.9"):
        rv.evaluate(log, {"p": {0: 0.5, 1: 0.4}})


@pytest.mark.parametrize("policy", [(0.2, 0.8), {0: 0.2, 1: 0.8}, np.array([[0.2, 0.8]] * 2)])
def test_a_random_target(policy):
    result = rv.evaluate(log_of([(0, 1, 0.5), (1, 0, 0.5)]), {"p": policy})["p"]
    assert result.estimators["ips"].estimate == pytest.approx(0.2)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("label", [{"_labelIndex": 1}, {"_label_Action": 2}])
def test_dsjson_counts_its_actions(tmp_path, step, label):
    record = {"_label_cost": -1, **label, "a": [2, 1], "p": [0.8, 0.2]}
    log = dsjson(tmp_path, dict(list(record.items())[::step]))
    rows = log.parts.whole
    assert log.revelation.actions.labels == (1, 2)
    assert (rows.action[0], rows.reward[0], rows.propensity[0]) == (1, 1, 0.8)
    assert rows.logging.shares[0, :2] == pytest.approx([0.2, 0.8])


def test_a_thinned_record_stands_for_those_dropped(tmp_path):
    record = {"_labelIndex": 0, "a": [1, 2], "p": [0.5, 0.5]}
    log = dsjson(tmp_path, record | {"_label_cost": -1}, record | {"_label_cost": 0, "pdrop": 0.9})
    result = rv.evaluate(log, {"same": "action", "mixed": "uniform"})
    assert result.rows == 2
    assert result["same"].value.estimate == pytest.approx(1 / 11)
    assert result["mixed"].estimators["ips"].estimate == pytest.approx(1 / 11)
    assert result["same"].value.upper > 0.8  # Two records, not eleven.


@pytest.mark.parametrize("propensity", ["p", None])
def test_memory_grows_with_rows_and_not_with_actions(propensity):
    random, rows = np.random.default_rng(0), 1_000_000
    action, target = random.integers(1000, size=(2, rows))
    columns = {"a": action, "t": target, "r": action % 2, "p": np.full(rows, 1e-3)}
    tracemalloc.start()
    log = rv.read_log(columns, action="a", reward="r", propensity=propensity)
    result = rv.evaluate(log, ["uniform", "t"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * rows  # A dense table would take 8,000 bytes a row.
    assert [p.value.estimate for p in result.policies] == pytest.approx([0.5, 0.5], abs=0.06)


def test_the_open_bandit_dataset(shared_data, capsys):
    def run(name, policy):
        flags = "--action item_id --reward click --propensity propensity_score --json --policy"
        assert main(["evaluate", str(shared_data / name), *flags.split(), policy]) == 0
        return json.loads(capsys.readouterr().out)["policies"][0]

    off_policy = run("obd_bts_men.csv", "uniform")
    assert round(off_policy["estimators"]["ips"]["estimate"], 8) == 0.00300863
    assert round(off_policy["estimators"]["snips"]["estimate"], 8) == 0.00318942
    assert run("obd_random_men.csv", "uniform")["value"]["estimate"] == pytest.approx(0.0046)
    assert off_policy["value"]["lower"] < 0.0046 < off_policy["value"]["upper"]
