"""The deciding commands print what Python returns."""

import json
import shlex

import pandas as pd
import pytest

import revelation as rv
from revelation.cli.app import main
from tests.decisions.shops import PLAIN, offers, read

FLAGS = "--price price --bought bought --features x --family plain --inference laplace"


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = [f"{at:05}" for at in range(800)]
    pd.DataFrame(offers(rows=800, id=ids)).to_csv("offers.csv", index=False)
    return read("offers.csv")


def run(line):
    command, *rest = line.split()
    return main([command, "offers.csv", *FLAGS.split(), *rest])


def test_optimize(log, capsys):
    assert run("optimize --objective regret --floor 12 --prices 10,14,22 --json") == 0
    expected = rv.optimize(log, objective="regret", prices=[14, 22], floor=12, **PLAIN)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


def test_design(log, capsys):
    assert run("design --policy a=12 --policy 27 --customers 500 --rehearsals 1 --json") == 0
    expected = rv.design(log, {"a": 12, "27": 27}, 500, rehearsals=1, **PLAIN)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


def test_sensitivity_of_a_general_log(log, capsys):
    roles = {"action": "price", "reward": "bought"}
    flags = [f"--{role}={column}" for role, column in roles.items()]
    assert main(["sensitivity", "offers.csv", *flags, "--policy", "low=10", "--json"]) == 0
    expected = rv.sensitivity(rv.evaluate(rv.read_log("offers.csv", **roles), {"low": 10}))
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


def test_personalised_prices_are_written_beside_the_ids(log, capsys):
    pd.DataFrame({"id": ["01", "002"], "x": [-2, 2]}).to_csv("new.csv", index=False)
    assert run("optimize --personalised --apply new.csv --id id --output out.csv") == 0
    assert "Each customer gets" in capsys.readouterr().out
    assert pd.read_csv("out.csv", dtype=str).to_numpy().tolist() == [
        ["01", "10.0"],
        ["002", "25.0"],
    ]


def test_a_saved_recommendation_prices_new_customers(log, capsys):
    limits = "--baseline 30 --min-conversion 0.6 --volume 1000 --ceiling 20+x"
    assert run(f"optimize {limits} --save found.nc --report found.html --json") == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["price"], printed["change"]) == (15, True)
    assert printed["broken"] == ["ceiling", "min_conversion"]
    pd.DataFrame({"id": ["01", "002"], "x": [-7, 2]}).to_csv("new.csv", index=False)
    assert main(shlex.split("open found.nc --apply new.csv --id id --output out.csv --json")) == 0
    assert json.loads(capsys.readouterr().out) == printed
    assert pd.read_csv("out.csv")["price"].tolist() == [13, 15]
    assert main(["optimize", "offers.csv", *FLAGS.split()[:6], "--fit", "found.nc"]) == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("optimize --output out.csv", "give --output and --id"),
        ("optimize --personalised --id id --output offers.csv", "is an input"),
        ("optimize --personalised --id who --output out.csv", "no column 'who'"),
        ("optimize --prices 10,ten", "must be numbers"),
        ("design --policy 12 --customers 0", "whole number"),
    ],
)
def test_bad_input_exits_with_one_message(log, capsys, line, message):
    assert run(line) == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert message in printed.err
