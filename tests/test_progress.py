import sys

import pytest

from revelation import progress
from revelation.progress import track
from revelation.threads import each


@pytest.fixture
def watched(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    return capsys


def test_short_work_shows_no_bar(watched):
    assert list(track("abc", "Spelling")) == ["a", "b", "c"]
    assert watched.readouterr() == ("", "")


def test_nested_bars_in_threads_share_one_line_and_leave_it_blank(watched, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0)
    assert list(each(lambda n: sum(track(range(n), "Inner")), [3, 4, 5], "Outer")) == [3, 6, 10]
    out, err = watched.readouterr()
    assert out == ""
    assert "Inner" in err
    assert "Outer" in err
    assert "\n" not in err
    assert err.rstrip("\r").rpartition("\r")[2].isspace()
