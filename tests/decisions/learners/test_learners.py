"""The learners find a known best policy, and are scored honestly."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.tree import DecisionTreeClassifier

import revelation as rv
from benchmarks.general_logs import draw, revealing
from revelation.decisions import learners

FOR_SETS = [
    learners.ArgmaxRegression(),
    learners.ArgmaxRegression(target="reward"),
    learners.ImportanceWeighted(),
    learners.CostSensitive(),
    learners.FilterOffsetTree(),
]
ALL = [*FOR_SETS, learners.OffsetTree()]
ROLES = {"action": "a", "reward": "r", "propensity": "p", "features": "x0"}
#: Each of three kinds of customer has its own best action, which the log seldom gives it.
MEANS, CHANCES = 0.55 + 0.3 * np.eye(3), 0.45 - 0.35 * np.eye(3)
KINDS = np.array(["a", "b", "c"])


def skewed(rows, seed):
    random = np.random.default_rng(seed)
    kind = random.integers(3, size=rows)
    action = draw(CHANCES[kind], random)
    reward = random.random(rows) < MEANS[kind, action]
    return pd.DataFrame({"x0": KINDS[kind], "a": action, "r": reward, "p": CHANCES[kind, action]})


def recording():
    """A classifier that keeps each signed weight it is given, scaled to a mean size of 1."""
    seen = []

    class Recorder(ClassifierMixin, BaseEstimator):
        def fit(self, matrix, label, sample_weight):
            seen.extend(np.where(label, sample_weight, -sample_weight))
            return self

        def predict(self, matrix):
            return np.ones(len(matrix), bool)

    return Recorder(), seen


@pytest.mark.parametrize("learner", ALL, ids=repr)
@pytest.mark.parametrize("propensity", ["p", None])
def test_each_undoes_a_skewed_logging_policy(learner, propensity):
    log = rv.read_log(skewed(6000, 0), **ROLES | {"propensity": propensity})
    fitted = clone(learner).fit(log)
    assert list(fitted.predict({"x0": KINDS})) == [0, 1, 2]
    result = rv.evaluate(rv.read_log(skewed(6000, 1), **ROLES), {"learned": fitted})["learned"]
    assert result.value.estimate == pytest.approx(0.85, abs=0.05)
    assert not result.notes


@pytest.mark.parametrize("learner", FOR_SETS, ids=repr)
def test_each_learns_from_revealed_sets(learner):
    random = np.random.default_rng(0)
    kind = random.integers(3, size=4000)
    rewards, inclusion = random.random((4000, 3)) < MEANS[kind], 2 * CHANCES[kind]
    revealed = random.random((4000, 3)) < inclusion
    log = rv.read_log(**revealing(rewards, revealed, inclusion, KINDS[kind, None]))
    assert list(clone(learner).fit(log).predict({"x0": KINDS})) == [0, 1, 2]


def test_the_offset_trees_weights():
    columns = {"a": [0, 0, 1, 1], "r": [1, 0.25, 1, 0]}
    classifier, seen = recording()
    log = rv.read_log(columns, action="a", reward="r", logging={0: 0.2, 1: 0.8})
    learners.OffsetTree(classifier).fit(log)
    gains = np.array([0.5 / 0.2, -0.25 / 0.2, -0.5 / 0.8, 0.5 / 0.8])
    assert seen == pytest.approx(gains / np.abs(gains).mean())


def test_the_filter_offset_trees_weights():
    """Both are revealed in half the rows, the left alone in u = ⅜ and the right in w = ⅛."""
    left, right = [1, 1, 0, 0.5, 1, 0, 0.75, None], [0, 0.5, 1, 0, None, None, None, 1]
    roles = {"reward": {0: "left", 1: "right"}, "logging": {0: 7 / 8, 1: 5 / 8}}
    classifier, seen = recording()
    learners.FilterOffsetTree(classifier).fit(rv.read_log({"left": left, "right": right}, **roles))
    gains = np.array([1, 0.5, -1, 0.5, *np.array([0.5, -0.5, 0.25]) * 4 / 3, -0.5 * 4])
    assert seen == pytest.approx(gains / np.abs(gains).mean())


def test_dependent_revelation_misleads_the_filter_offset_tree():
    """Price 1 earns 0.4 and price ½ earns 0.35. A sale reveals lower prices, a refusal higher."""
    valuation = np.repeat([0, 0.5, 1], [300, 300, 400])[:, None]
    prices, offer = np.array([0.5, 1]), np.tile([0.5, 1], 500)[:, None]
    rewards, none = prices * (valuation >= prices), np.zeros((1000, 0))

    def learned(revealed):
        log = rv.read_log(**revealing(rewards, revealed, revealed.mean(axis=0), none))
        return learners.FilterOffsetTree().fit(log).predict({"anyone": [0]})[0]

    assert learned(offer == prices) == 1
    assert learned(np.where(valuation >= offer, prices <= offer, prices >= offer)) == 0


@pytest.mark.parametrize("rows", [slice(None), slice(500)])
@pytest.mark.parametrize("features", ["x0", None])
def test_a_learner_is_not_scored_on_rows_that_it_saw(rows, features):
    """Rewards are coin flips, so every policy earns ½, and a deep tree memorises them."""
    random = np.random.default_rng(0)
    action, reward = random.integers(2, size=(2, 1000))
    frame = pd.DataFrame({"x0": random.random(1000), "a": action, "r": reward, "p": 0.5})
    learner = learners.OffsetTree(DecisionTreeClassifier()).fit(rv.read_log(frame, **ROLES))
    assert frame["r"][learner.predict(frame) == action].mean() > 0.99
    log = rv.read_log(frame[rows], **ROLES | {"features": features})
    result = rv.evaluate(log, {"tree": learner})["tree"]
    assert result.value.estimate == pytest.approx(0.5, abs=0.1)
    assert "refitting" in result.notes[0]


@pytest.mark.parametrize("learner", ALL, ids=repr)
def test_a_count_table_teaches_what_its_rows_do(learner):
    frame = skewed(300, 0).replace({"a": {0: "red", 1: "green", 2: "blue"}})
    logs = (
        rv.read_log(frame, **ROLES),
        rv.read_log(frame.value_counts().reset_index(), count="count", **ROLES),
    )
    by_rows, by_counts = (list(clone(learner).fit(log).predict({"x0": KINDS})) for log in logs)
    assert by_rows == by_counts
    assert set(by_rows) <= {"red", "green", "blue"}


def test_misuse_is_refused():
    sets = rv.read_log({"u": [1], "v": [0]}, reward={0: "u", 1: "v"}, logging={0: 1, 1: 1})
    with pytest.raises(rv.InputError, match="Use FilterOffsetTree"):
        learners.OffsetTree().fit(sets)
    with pytest.raises(rv.InputError, match="not fitted"):
        rv.evaluate(sets, {"p": learners.CostSensitive()})
    with pytest.raises(rv.InputError, match="fits a log"):
        learners.CostSensitive().fit(skewed(10, 0))
    with pytest.raises(rv.InputError, match="no column 'x0'"):
        learners.CostSensitive().fit(rv.read_log(skewed(50, 0), **ROLES)).predict({"y": [1]})


def test_a_learner_of_a_feedback_dict_predicts_from_a_context_matrix():
    random = np.random.default_rng(0)
    context, action = random.normal(size=(400, 2)), random.integers(2, size=400)
    feedback = {"n_actions": 2, "context": context, "action": action, "pscore": np.full(400, 0.5)}
    log = rv.read_log(feedback | {"reward": action == (context[:, 1] > 0)})
    learner = learners.ImportanceWeighted().fit(log)
    assert learner.predict(np.array([[2, -2], [-2, 2]])).tolist() == [0, 1]
