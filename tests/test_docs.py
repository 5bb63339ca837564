"""Every example in the manual runs."""

import re
import shlex
from inspect import signature
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import revelation as rv
from revelation.cli.app import main
from revelation.evaluation.demo import shop

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.M | re.S)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(shop(3_000)[0]).to_csv("offers.csv", index=False)
    names = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("revelation "):
                assert main(shlex.split(line, comments=True)[1:]) == 0, line
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_reference_has_every_public_name_and_keyword():
    reference = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in rv.__all__ if f"rv.{name}" not in reference] == []
    inputs = (ROOT / "docs" / "input.md").read_text()
    keywords = list(signature(rv.read_log).parameters)[1:-1]
    assert [name for name in keywords if f"`{name}`" not in inputs] == []
