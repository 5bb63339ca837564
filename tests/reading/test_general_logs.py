"""Tables, feedback dicts and Vowpal Wabbit's files give a log or one clear error."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import revelation as rv
from revelation.cli.app import main

ROLES = {"action": "a", "reward": "r"}
RECORD = {"_label_cost": -1, "_labelIndex": 0, "a": [1, 2], "p": [0.5, 0.5], "c": {"u": {"n": 1}}}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("vowpal") / "log"

    def read(content, format):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return rv.read_log(path, format=format)

    return read


def triples(log):
    return list(
        zip(
            log.revelation.actions.column(log.parts.whole.action),
            log.parts.whole.reward,
            log.parts.whole.propensity,
            strict=True,
        )
    )


def test_single_line_text(read):
    log = read("2:-1:0.25 'tag|user age:30 city=Oslo\n| age:1\n1:0.5:0.75 | rain\n", "vw")
    assert triples(log) == [(2, 1, 0.25), (1, -0.5, 0.75)]
    assert log.parts.whole.features.to_dict(as_series=False) == {
        "age": [30, 0],
        "city": ["oslo", None],
        "rain": [0, 1],
    }
    assert "1 of 3 examples have no outcome" in log.notes[-1]


def test_multi_line_text_numbers_actions_by_place(read):
    examples = ["shared | u=a\n| x\n| y\n0:-1:0.5 | z", "0:0:0.5 | x\n| y", "| x\n0:0:0.5 | y"]
    log = read("\n\n".join(examples), "vw")
    assert triples(log) == [(3, 1, 0.5), (1, 0, 0.5), (2, 0, 0.5)]
    # Uniform is over each example's own actions, so the first row's weight is ⅓ over ½.
    ips = rv.evaluate(log, "uniform")["uniform"].estimators["ips"]
    assert ips.estimate == pytest.approx(2 / 3 / 3)


def test_text_as_vowpal_wabbit_parses_it(read):
    """The values are those of `Workspace("--cb 3").parse(line)` in vowpalwabbit 9.11."""
    lines = ["1:1:1.0 2:2 3:3 |u:10 age:3 rain |v city:paris n n:2", "tag| age:1"]
    log = read("\n".join([*lines, "1:0:0 2:1:0.5 t:g|v city:rome"]), "vw")
    assert triples(log) == [(1, -1, 1), (2, -1, 0.5)]
    assert log.revelation.actions.labels == (1, 2, 3)
    assert log.parts.whole.features.to_dict(as_series=False) == {
        "age": [30, 0],
        "rain": [10, 0],
        "city": ["paris", "rome"],
        "n": [3, 0],
    }


@pytest.mark.parametrize("tag", ["tag", "'tag ", "tag ", "t:g"])
def test_a_tag_on_an_action_that_was_not_taken(read, tag):
    assert triples(read(f"shared | u\n{tag}| a\n0:1:0.5 | b\n", "vw")) == [(2, -1, 0.5)]


def test_a_reward_on_a_line_of_its_own_is_skipped(read):
    log = read(json.dumps(RECORD) + '\n{"RewardValue": 1, "EventId": "a"}', "dsjson")
    assert triples(log) == [(1, 1, 0.5)]
    assert "1 of 2 examples have no outcome" in log.notes[-1]


def test_gzip(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"1:-2:0.5 | f\n"))
    assert triples(rv.read_log(tmp_path / "log.gz", format="vw")) == [(1, 2, 0.5)]


@pytest.mark.parametrize(
    ("name", "rows", "actions", "first"),
    [
        ("rcv1_raw_cb_small.vw", 200, 2, (1, -1, 0.5)),
        ("cb_load.dat", 113, 7, (5, 0, 1 / 7)),
        ("cb_test.ldf", 2, 3, (1, -1, 0.5)),
        ("cb_test_medium.ldf", 10, 3, (1, -1, 0.5)),
        ("dsjson_cb.json", 23, 4, (4, 0, 0.05)),
        ("cb_simple_pdrop.json", 1, 2, (2, 1, 0.5)),
    ],
)
def test_vowpal_wabbits_own_samples(shared_data, name, rows, actions, first):
    log = rv.read_log(shared_data / "vw" / name, format="dsjson" if "json" in name else "vw")
    assert (log.rows, len(log.revelation.actions)) == (rows, actions)
    assert triples(log)[0] == pytest.approx(first)


@pytest.mark.parametrize(
    ("format", "line", "why"),
    [
        ("vw", "1:0 | f", "action:cost:probability"),
        ("vw", "1:0:0.5 f", "no |"),
        ("vw", "1:x:0.5 | f", "the cost is 'x'"),
        ("vw", "1:0:-0.69 | f", "logarithms"),
        ("vw", "1:0:1e-30 | f", "1e-30"),
        ("vw", "1:1e200:0.5 | f", "1e+200"),
        ("vw", "1:0:0.5 | f:nan", "feature 'f'"),
        ("vw", "1:0:0.5 2:0:0.5 | f", "more than one"),
        ("vw", "1:2 2:1 | f", "cost-sensitive format"),
        ("vw", "ccb shared | f", "conditional contextual bandit format"),
        ("vw", "slates shared 0.8 | f", "slates format"),
        ("vw", "ca 1.5:0:0.5 | f", "continuous action format"),
        ("dsjson", json.dumps({"_outcomes": []}), "conditional contextual bandit or slates"),
        ("dsjson", "{", "no JSON object"),
        ("dsjson", json.dumps(RECORD | {"p": [0.5, 0.4]}), "sums to 0.9"),
        ("dsjson", json.dumps(RECORD | {"_label_Action": 2}), "one action"),
        ("dsjson", json.dumps(RECORD | {"_label_probability": 0.9}), "but p gives 0.5"),
        ("dsjson", json.dumps(RECORD | {"pdrop": 1}), "pdrop is 1"),
    ],
)
def test_a_malformed_line_is_named(read, format, line, why):
    good = "1:0:0.5 | f" if format == "vw" else json.dumps(RECORD)
    with pytest.raises(rv.InputError, match=r"^Line 4: ") as caught:
        read(f"{good}\n{good}\n\n{line}\n", format)
    assert why in str(caught.value)


def read_or_refused(read, content, format):
    try:
        log = read(content, format)
    except rv.InputError as error:
        return bool(str(error))
    sound = (
        (log.parts.whole.propensity > 0) & (log.parts.whole.propensity <= 1)
    ).all() and np.isfinite(log.parts.whole.reward).all()
    return sound and json.dumps(rv.evaluate(log, "uniform").to_dict(), allow_nan=False)


WORDS = [
    "|",
    "|ns",
    "shared",
    "'t",
    "f",
    "f:2",
    "f=a",
    "f:1e308",
    "=",
    ":",
    "reward",
    "3",
    "é",
    "*",
]
LABELS = ["", "1:0:0.5", "0:-1:1", "2:9:1e-9", "1 2:0:.5", "1:inf:1", "1::", "shared", "-1:0:1"]
LINES = st.builds(
    lambda label, words: f"{label} |{' '.join(words)}",
    st.sampled_from(LABELS),
    st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=4),
)
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)
KEYS = [*RECORD, "c", "c", "pdrop", "_label_Action", "_label_probability", "_skipLearn"]


@settings(max_examples=150)
@given(st.lists(LINES | st.just(""), max_size=4), st.sampled_from(["vw", "cb", "adf"]))
def test_any_text_is_a_log_or_an_input_error(read, lines, format):
    assert read_or_refused(read, "\n".join(lines), format)


@settings(max_examples=150)
@given(st.lists(st.dictionaries(st.sampled_from(KEYS), JSON, max_size=2), max_size=3))
def test_any_dsjson_is_a_log_or_an_input_error(read, changes):
    assert read_or_refused(read, "\n".join(json.dumps(RECORD | c) for c in changes), "dsjson")


@given(st.binary(max_size=60), st.sampled_from(["vw", "dsjson"]))
def test_any_bytes_are_a_log_or_an_input_error(read, content, format):
    assert read_or_refused(read, content, format)


@pytest.mark.parametrize("context", [{"\ud800": 1}, {"n": "\ud800"}, {"^n$": 1, "*": 2}, {"": "x"}])
def test_odd_names_in_dsjson(read, context):
    assert read_or_refused(read, json.dumps(RECORD | {"c": context}), "dsjson")


def test_an_occasion_that_revealed_nothing_is_never_lost(tmp_path):
    def read(text):
        (tmp_path / "sets.csv").write_text(text)
        return rv.read_log(tmp_path / "sets.csv", reward={0: "u", 1: "v"}, logging={0: 0.5, 1: 0.5})

    with pytest.raises(rv.InputError, match="an occasion that revealed no reward"):
        read("u,v\n1,\n,\n0,1\n")
    assert read("id,u,v\n1,1,\n2,,\n,,\n3,0,1\n").rows == 3
    assert read("Tastings,\n,\nu,v\n1,\n\n0,1\n\n").rows == 2


def test_a_feedback_dict_with_positions():
    feedback = {"n_actions": 3, "action": [0, 1], "reward": [1, 1], "position": [1, 0]}
    feedback |= {"pscore": [0.5, 0.25], "context": np.array([[0.1], [0.7]])}
    action_dist = np.zeros((2, 3, 2))
    action_dist[:, :2] = [[0.9, 0.3], [0.1, 0.7]]
    log = rv.read_log(feedback)
    assert log.parts.whole.features.columns == ["position", "x0"]
    ips = rv.evaluate(log, {"p": action_dist})["p"].estimators["ips"]
    assert ips.estimate == pytest.approx((0.3 / 0.5 + 0.1 / 0.25) / 2)
    with pytest.raises(rv.InputError, match="Column 'action', row 2: 3"):
        rv.read_log(feedback | {"action": [0, 3]})
    with pytest.raises(rv.InputError, match="differs from pi_b"):
        rv.read_log(feedback | {"pi_b": np.full((2, 3, 2), 1 / 3)})


def test_a_context_that_is_an_id_is_left_out_with_a_note():
    rows = np.arange(100)
    context = np.column_stack([rows, rows % 7])
    log = rv.read_log({"n_actions": 2, "action": rows % 2, "reward": rows % 3, "context": context})
    assert log.parts.whole.features.columns == ["x1"]
    assert "'x0' is not used as a feature" in log.notes[-1]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize(("name", "why"), [("id", "id"), ("same", "copy"), ("cents", "copy")])
def test_ids_and_copies_of_the_reward_are_refused_by_name(binary, wide, name, why):
    reward = np.random.default_rng(0).random(100).round(0 if binary else 9)
    columns = {"a": np.arange(100) % 2, "r": reward, "id": np.arange(100)}
    columns |= {"same": reward, "cents": 100 * reward}
    roles = {"reward": {0: "a", 1: "r"}, "logging": {0: 1, 1: 1}} if wide else ROLES
    with pytest.raises(rv.InputError, match=f"Feature '{name}' .* {why}"):
        rv.read_log(columns, features=name, **roles)


@pytest.mark.parametrize(
    ("change", "roles", "options", "why"),
    [
        ({"r": [1, None]}, {}, {}, "Column 'r', row 2: an empty cell"),
        ({"a": [0, None]}, {}, {}, "Column 'a', row 2: an empty cell names no action"),
        ({"r": [1, 7]}, {"reward_range": (0, 5)}, {}, "row 2: 7 is outside reward_range"),
        ({}, {"logging": {0: 1, 1: 0}}, {}, "Row 2: action 1 is in the log"),
        ({"a": [0, 0]}, {"event": "e", "propensity": "p"}, {}, "row 2: 0 is revealed twice"),
        ({}, {"event": "e"}, {}, "need inclusion probabilities"),
        ({}, {"rewards": "r"}, {}, "no keyword 'rewards'"),
        ({}, {}, {"policies": "r > 0"}, "known only after"),
        ({}, {}, {"policies": "p"}, r"probability\(column\)"),
        ({}, {}, {"schedule": "greedy"}, "schedule is 'fixed' or 'adaptive'"),
        ({}, {}, {"regressor": "lasso"}, "not 'lasso'"),
        ({}, {}, {"folds": 1}, "folds must be"),
        ({}, {}, {"switch": -1}, "switch must be"),
        ({}, {"propensity": "p"}, {"threshold": 0.1}, "no propensities"),
    ],
)
def test_bad_input_is_refused(change, roles, options, why):
    columns = {"a": [0, 1], "r": [1, 0], "p": [0.5, 0.5], "e": [1, 1]} | change
    with pytest.raises(rv.InputError, match=why):
        rv.evaluate(rv.read_log(columns, **ROLES, **roles), **{"policies": [0]} | options)


@pytest.mark.parametrize(
    ("content", "flags", "ips"),
    [
        ("a,r,p\nred,yes,.5\nblue,no,.5", "--action a --reward r --propensity p --policy red", 1),
        ("a,r\nu,4\nv,-2", "--action a --reward r --reward-range -5,5 --policy m=u=.5,v=.5", 1),
        ("a,r\n0,1\n1,0", "--action a --reward r --schedule adaptive --policy uniform", 0.5),
        ("i,u,v\n1,1,\n2,0,1\n3,,", "--reward u=u,v=v --logging u=.5,v=.5 --policy u", 2 / 3),
        ("1:-1:0.5 | f\n2:0:0.5 | g", "--format vw --regressor forest --policy 1", 1),
    ],
)
def test_the_command(tmp_path, capsys, content, flags, ips):
    (tmp_path / "log.csv").write_text(content + "\n")
    assert main(["evaluate", str(tmp_path / "log.csv"), "--json", *flags.split()]) == 0
    [policy] = json.loads(capsys.readouterr().out)["policies"]
    assert policy["estimators"]["ips"]["estimate"] == pytest.approx(ips)
