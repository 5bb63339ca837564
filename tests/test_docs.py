"""Every example in the manual runs."""

import re
from inspect import signature

import pytest

import revelation as rv
from tests.manual import ROOT, examples, run_examples

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path):
    run_examples(page.read_text(), page.name, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_reference_has_every_public_name_and_keyword():
    reference = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in rv.__all__ if f"rv.{name}" not in reference] == []
    inputs = "".join((ROOT / "docs" / f"{p}.md").read_text() for p in ("input", "general-logs"))
    keywords = list(signature(rv.read_log).parameters)[1:]
    assert [name for name in keywords if f"`{name}`" not in inputs] == []
