"""Every example in the manual of release 0.1.0 runs, unchanged, on the current code."""

import subprocess

import pytest

from tests.manual import ROOT, examples, run_examples

RELEASE = "727d605"
#: The pages of that release that have examples.
PAGES = [
    "README.md",
    "docs/command.md",
    "docs/decisions.md",
    "docs/general-logs.md",
    "docs/getting-started.md",
    "docs/input.md",
    "docs/ladder.md",
    "docs/large-logs.md",
    "docs/learners.md",
    "docs/models.md",
    "docs/processes.md",
    "docs/proofs.md",
    "docs/reports.md",
    "docs/scavenging.md",
]


def git(*arguments):
    return subprocess.run(
        ["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8", check=True
    ).stdout


@pytest.fixture(scope="module")
def released():
    """The text of each released page, by its path."""
    try:
        git("cat-file", "-e", f"{RELEASE}^{{commit}}")
    except FileNotFoundError:
        pytest.skip("git is not installed, so the released manual cannot be read")
    except subprocess.CalledProcessError:
        pytest.skip(f"this checkout lacks commit {RELEASE}, which holds the released manual")
    paths = git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs").splitlines()
    return {path: git("show", f"{RELEASE}:{path}") for path in paths if path.endswith(".md")}


def test_every_released_page_with_examples_is_listed(released):
    assert [path for path, text in released.items() if examples(text)] == PAGES


@pytest.mark.parametrize("path", PAGES)
def test_released_examples_run(path, released, tmp_path):
    current = ROOT / path
    if current.exists() and examples(current.read_text("utf-8")) == examples(released[path]):
        pytest.skip("the current page has the same examples, and test_docs.py runs them")
    run_examples(released[path], path, tmp_path)
