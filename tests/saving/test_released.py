"""Files that release 0.1.0 wrote open whole, and their fits still serve."""

import hashlib
import json
from pathlib import Path

import pytest

import revelation as rv
from tests.saving.released import logs

FOLDER = Path(__file__).with_name("released")
RESULTS = ["general", "process", "intervals", "rising", "recommendation"]
#: For each file with a fit, its log and the policies that were valued.
FITS = {
    "intervals": (logs.survey, {"thirty": 30, "by town": "if(town = 'Ulm', 35, 25)"}),
    "rising": (logs.wages, {"fifteen": 15, "more": 25}),
    "fit": (logs.discounts, {"tenth off": "list_price * 0.9", "full": "list_price"}),
    "recommendation": (logs.shop, {"flat 30": 30}),
}


def pinned(name):
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


def assert_holds(now, then, where="result"):
    """Everything in `then` is in `now`, unchanged. A dict may have gained keys."""
    if isinstance(then, dict):
        assert isinstance(now, dict), where
        for key, value in then.items():
            assert key in now, f"{where} has lost {key!r}"
            assert_holds(now[key], value, f"{where}[{key!r}]")
    elif isinstance(then, list):
        assert isinstance(now, list), where
        assert len(now) == len(then), where
        for at, value in enumerate(then):
            assert_holds(now[at], value, f"{where}[{at}]")
    else:
        assert now == then, where


def assert_same_answers(result, name):
    """A new evaluation from a saved fit tells the story that was saved."""
    for then in pinned(name)["result"]["policies"]:
        now = result[then["name"]]
        assert now.status == then["status"]
        assert now.unsupported_share == pytest.approx(then["unsupported_share"], abs=1e-6)
        for end in ("low", "high"):
            assert getattr(now.revealed_bounds, end) == pytest.approx(then["revealed_bounds"][end])
        assert then["value"]["lower"] < now.value.estimate < then["value"]["upper"]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_whole(name):
    opened, then = rv.load(FOLDER / f"{name}.nc"), pinned(name)
    assert_holds(json.loads(json.dumps(opened.to_dict())), then["result"])
    names = [policy["name"] for policy in then["result"]["policies"]]
    for key, digest in then["draws"].items():
        drawn = opened.datatree["posterior"][key].transpose("chain", "draw", "policy")
        assert drawn["policy"].to_numpy().tolist() == names
        assert hashlib.sha256(drawn.to_numpy().astype("<f8").tobytes()).hexdigest() == digest


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_prints_and_makes_a_report(name, tmp_path):
    opened = rv.load(FOLDER / f"{name}.nc")
    rv.report(opened, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for policy in pinned(name)["result"]["policies"]:
        assert policy["name"] in str(opened)
        assert policy["name"] in page


def test_a_fit_alone_opens_whole_and_prints():
    fit = rv.load(FOLDER / "fit.nc")
    families = pinned("fit")["result"]["diagnostics"]["families"]
    assert_holds(fit.diagnostics["families"], families, "families")
    assert "plain" in str(fit)


@pytest.mark.parametrize("name", FITS)
def test_a_fit_serves_its_log_made_again(name):
    opened, (make, policies) = rv.load(FOLDER / f"{name}.nc"), FITS[name]
    fit = opened if name == "fit" else opened.fit
    assert_same_answers(rv.evaluate(make(), policies, fit=fit), name)


@pytest.mark.parametrize("name", ["intervals", "rising"])
def test_saved_rows_keep_their_roles(name):
    opened = rv.load(FOLDER / f"{name}.nc")
    assert_same_answers(rv.evaluate(opened.log, FITS[name][1], fit=opened.fit), name)


def test_a_fit_refuses_another_log():
    with pytest.raises(rv.InputError):
        rv.evaluate(logs.shop(), 30, fit=rv.load(FOLDER / "fit.nc"))
