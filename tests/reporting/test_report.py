"""The page says what the result supports and no more, and reads well in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from dataclasses import replace

import polars as pl
import pytest

import revelation as rv
from revelation.cli.app import main
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation import verdicts
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.evaluation.result import Result
from revelation.reporting.wording import checks

WIDTHS = (1200, 360)
KINDS = {"pricing": 6, "bandit": 2, "process": 2}
# The report may run no script, so it is measured from a page around it.
MEASURE = """<script>onload = () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    page.querySelector("details").open = true;
    found[frame.id] = {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      scales: [...page.images].map(image => image.width / image.naturalWidth),
      scripts: page.scripts.length,
      headings: [...page.querySelectorAll("h1, h2")].map(heading => heading.innerText),
      names: [...page.querySelectorAll(".policies b")].map(name => name.innerText),
    };
  }
  document.body.textContent = JSON.stringify(found);
}</script>"""


@pytest.fixture(scope="module")
def pages(request, tmp_path_factory):
    path, found = tmp_path_factory.mktemp("pages") / "report.html", {}
    for kind in KINDS:
        rv.report(request.getfixturevalue(kind), path)
        found[kind] = path.read_text(encoding="utf-8")
    return found


@pytest.fixture(scope="module")
def measured(pages, tmp_path_factory):
    browser, folder = shutil.which("chromium"), tmp_path_factory.mktemp("browser")
    if not browser:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is absent")
    frames = [
        f'<iframe id="{kind} {width}" width="{width}" srcdoc="{html.escape(page)}"></iframe>'
        for kind, page in pages.items()
        for width in WIDTHS
    ]
    around = folder / "around.html"
    around.write_text(f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    command = [browser, "--headless", "--no-first-run", *(f"--disable-{part}" for part in quiet)]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={folder / 'profile'}", "--dump-dom", around.as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=300)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", shown.stdout)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_page_in_a_browser(measured, names, kind, width):
    page = measured[f"{kind} {width}"]
    assert (page["names"], page["scripts"], page["overflow"]) == (names, 0, 0)
    assert page["headings"][1:] == ["What the data show", "What was assumed", "Checks"]
    # Every chart loaded, and is shown near its own size, so that its text can be read.
    assert len(page["scales"]) == KINDS[kind]
    assert all(0.8 < scale < 1.3 for scale in page["scales"])


def test_the_page_is_self_contained_and_its_charts_keep_text(pages):
    sources = re.findall(r'(?:src|srcset|href)="([^"]*)"', pages["pricing"])
    assert {source.partition(",")[0] for source in sources} == {"data:image/svg+xml;base64"}
    charts = "".join(b64decode(source.partition(",")[2]).decode() for source in sources)
    assert "$members$" in charts
    assert "東京" in charts
    assert "<script" not in charts


def test_the_answer_comes_first(pages, pricing, names):
    headline = html.unescape(re.search("<h1>(.*)</h1>", pages["pricing"])[1])
    name, gain = re.match(r"“(.*)” would earn about (\S+) more", headline).groups()
    assert name == names[0]
    assert float(gain) == pytest.approx(pricing[name].lift.estimate, abs=0.05)


def policy(name, status, lift, bounds):
    value = Estimate(10 + sum(lift) / 2, 10 + lift[0], 10 + lift[1])
    sharp = Bounds(*bounds, *bounds)
    return PolicyResult(name, status, value, Lift(sum(lift) / 2, *lift, 0.5), sharp, sharp, None)


@pytest.mark.parametrize(
    ("status", "lift", "bounds", "verdict", "headline"),
    [
        ("identified", (1, 3), (11, 13), verdicts.BETTER, "would earn about 2.0 more"),
        ("identified", (-1, 3), (9, 13), verdicts.OPEN, "does not show"),
        ("identified", (-3, -1), (7, 9), verdicts.WORSE, "would earn less"),
        ("identified", (0, 0), (9, 11), verdicts.SAME, "does not show"),
        ("bounded", (1, 3), (8, 14), verdicts.MAYBE_BETTER, "does not show"),
        ("bounded", (1, 3), (11, 14), verdicts.BETTER, "would earn 1.0 to 3.0 more"),
        ("bounded", (-3, -1), (5, 12), verdicts.MAYBE_WORSE, "does not show"),
        ("bounded", (-3, 3), (5, 14), verdicts.UNKNOWN, "does not show"),
    ],
)
def test_no_verdict_rests_on_the_prior_alone(status, lift, bounds, verdict, headline):
    only = policy("p", status, lift, bounds)
    reading = verdicts.Reading(Result(100, 0.95, (only,), Estimate(10, 9.5, 10.5)))
    assert reading.verdict(only) == verdict
    assert headline in reading.headline()


def test_a_shown_gain_leads_a_larger_guess():
    policies = (
        policy("guess", "bounded", (2, 8), (5, 20)),
        policy("sure", "identified", (1, 3), (11, 13)),
    )
    reading = verdicts.Reading(Result(100, 0.95, policies, Estimate(10, 9.5, 10.5)))
    assert reading.headline().startswith("“sure”")
    assert "room for “guess”" in " ".join(reading.answer())


def test_a_failed_check_is_shown(pricing):
    broken = replace(pricing, diagnostics={"contradicts_monotone_demand": True})
    first = [next(checks(result))[0] for result in (pricing, broken)]
    assert first == [True, False]


def test_optimize_reports_its_choice_and_its_warnings(columns, tmp_path, capsys):
    log, page = tmp_path / "offers.csv", tmp_path / "best.html"
    pl.DataFrame(columns).write_csv(log)
    flags = ["--price=price", "--bought=bought", "--features=age,member", "--family=plain"]
    flags += ["--ceiling=30", "--margin=case when price < 61 then price end", "--json"]
    assert main(["optimize", str(log), *flags, f"--report={page}"]) == 0
    found, text = json.loads(capsys.readouterr().out), html.unescape(page.read_text("utf-8"))
    assert found["best"]["price"] == 30
    assert re.search("<h1>.* 30.*</h1>", text)
    assert "at the ceiling" in re.search("<aside>(.*)</aside>", text)[1]
    # The margin is not defined past 61, which costs the page one chart and no more.
    assert (text.count("<img"), text.count("could not be drawn")) == (6, 1)


@pytest.mark.parametrize("stated", [{}, {"randomised": True}, {"logging": {10: 0.5, 20: 0.5}}])
def test_a_verdict_carries_its_condition_unless_the_user_stated_it(stated, tmp_path):
    table = {"price": [10, 10, 20, 20], "bought": [1, 0, 1, 0], "n": [500, 500, 400, 600]}
    log = rv.read_log(table, price="price", bought="bought", count="n", **stated)
    result, best = rv.evaluate(log, [10, 20]), rv.optimize(log)
    said = [verdicts.Reading(result).headline(), best.document()[0], " ".join(str(result).split())]
    for text in said:
        assert ("provided that nothing outside the features set the prices" in text) != bool(stated)
    assert ("appear to have been set at random" in said[2]) != bool(stated)
    rv.save(result, tmp_path / "saved.nc")
    assert rv.load(tmp_path / "saved.nc").condition == result.condition
