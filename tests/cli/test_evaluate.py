"""The command, run as an analyst would."""

import json
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

import revelation as rv
from revelation.cli.app import main
from revelation.evaluation.demo import shop

ROLES = ["--price", "price", "--bought", "bought", "--features", "age,member"]


@pytest.fixture
def offers(tmp_path):
    pd.DataFrame(shop(800)[0]).to_csv(tmp_path / "offers.csv", index=False)
    return str(tmp_path / "offers.csv")


def test_the_demo_shows_the_truth_inside_its_answers(capsys):
    assert main(["demo", "--json"]) == 0
    policies = json.loads(capsys.readouterr().out)["policies"]
    assert {policy["status"] for policy in policies} == {"identified", "bounded"}
    for policy in policies:
        assert (
            policy["revealed_bounds"]["lower"]
            < policy["true_value"]
            < policy["revealed_bounds"]["upper"]
        )
        width = policy["value"]["upper"] - policy["value"]["lower"]
        assert abs(policy["value"]["estimate"] - policy["true_value"]) < width


def test_the_command_prints_what_python_returns(offers, capsys):
    policies = ["--policy", "flat=40", "--policy", "up=price * 1.1", "--policy", "45"]
    assert main(["evaluate", offers, *ROLES, *policies, "--seed", "3", "--json"]) == 0
    log = rv.read_log(offers, price="price", bought="bought", features=["age", "member"])
    expected = rv.evaluate(log, {"flat": 40, "up": "price * 1.1", "45": 45}, seed=3)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


def test_demand_falls_along_the_curve(offers, capsys):
    assert main(["demand", offers, *ROLES, "--json"]) == 0
    curve = json.loads(capsys.readouterr().out)
    rates = pd.read_csv(offers).groupby("price").bought.mean()
    assert curve["prices"] == rates.index.tolist()
    assert curve["npmle"] == pytest.approx(rates.tolist(), abs=1e-6)
    assert [at["estimate"] for at in curve["posterior"]] == pytest.approx(rates.tolist(), abs=0.06)


def test_names_stay_text(offers, capsys):
    name = "[red]<b>$5 & $6"
    assert main(["evaluate", offers, *ROLES, "--policy", f"{name}=45"]) == 0
    assert f"{name} is only bounded" in capsys.readouterr().out
    log = rv.read_log(offers, price="price", bought="bought")
    assert "<b>" not in rv.evaluate(log, {name: 45})._repr_html_()


def test_a_field_experiment(shared_data, capsys):
    path = shared_data / "cohen_dupas_schaner_act.csv"
    rows = pd.read_csv(path)
    features = ",".join(rows.filter(regex="^b_|stratum"))
    roles = ["--price", "coartemprice", "--bought", "c_act_chem", "--features", features]
    assert (
        main(["evaluate", str(path), *roles, "--policy", "100", "--policy", "250", "--json"]) == 0
    )
    logged, unlogged = json.loads(capsys.readouterr().out)["policies"]
    rates = rows.groupby("coartemprice").c_act_chem.mean()
    assert logged["estimators"]["snips"]["estimate"] == pytest.approx(100 * rates[100])
    assert (logged["status"], unlogged["status"]) == ("identified", "bounded")
    ends = [unlogged["bounds"]["low"], unlogged["bounds"]["high"]]
    assert ends == pytest.approx([250 * rates[500], 250 * rates[100]], abs=4)


def test_help_loads_neither_jax_nor_sympy():
    program = (
        "import sys; from revelation.cli.app import main; main(['--help']); "
        "main(['evaluate', '--help']); sys.exit(bool({'jax', 'sympy'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0
    assert "--propensity" in done.stdout


def test_evaluating_leaves_the_settings_of_jax_alone(offers):
    import jax.numpy as jnp

    rv.evaluate(rv.read_log(offers, price="price", bought="bought"), 40)
    assert jnp.ones(1).dtype == "float32"


def test_ctrl_c_ends_a_run_without_a_traceback(tmp_path):
    """The log is a named pipe, so the test knows when the command has started on it."""
    pipe = tmp_path / "pipe.csv"
    os.mkfifo(pipe)
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from revelation.cli.app import run; run()"
    )
    command = [sys.executable, "-c", program, "evaluate", pipe, *ROLES, "--policy", "40"]
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        # Closing the pipe ends the read, in case the signal came just before it began.
        with pipe.open("w"):
            process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, errors) == (130, "Interrupted.\n")
