"""What we write is whole or absent, never lands on an input, and holds no formula."""

import csv
import io
import sys
from types import SimpleNamespace

import polars as pl
import pytest

import revelation as rv
from revelation.cli.output import show
from revelation.tables.writing import atomic, write_csv


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_earlier_file(written, fault):
    path = written("earlier")

    def write():
        with atomic(path) as draft:
            draft.write_text("half of")
            raise fault

    with pytest.raises((KeyboardInterrupt, rv.InputError)):
        write()
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


def test_a_replaced_file_stays_private(written):
    path = written("earlier")
    path.chmod(0o600)
    with atomic(path) as draft:
        draft.write_text("later")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("later", 0o600)


def test_no_name_for_an_input_can_be_written(written, tmp_path):
    log, part = written("log"), written("part", "part.parquet")
    (tmp_path / "link.csv").symlink_to(log)
    for path, source in [(log, log), (tmp_path / "link.csv", log), (part, tmp_path)]:
        with pytest.raises(rv.InputError, match="is an input"):
            write_csv(pl.DataFrame({"a": [1]}), path, [source])
    assert (log.read_text(), part.read_text()) == ("log", "part")


@pytest.mark.parametrize("flag", ["--report", "--save"])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("log.csv", "is an input"),
        ("no/a", "folder"),
        (".", "no writable file"),
        ("a.csv", "end in"),
    ],
)
def test_a_bad_path_is_refused_before_the_log_is_read(written, refusal, flag, name, cause):
    log = written("not a log")
    for command in (["evaluate", log, "--policy=1"], ["optimize", log]):
        assert cause in refusal(*command, "--price=a", "--bought=b", flag, log.parent / name)
    assert log.read_text() == "not a log"


def test_text_is_no_formula_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "-5", "a=b"]
    frame = pl.DataFrame({"=id": texts, "price": [-1.5] * len(texts)})
    write_csv(frame.with_columns(kind=pl.col("=id").cast(pl.Categorical)), tmp_path / "a.csv")
    header, *rows = csv.reader(io.StringIO((tmp_path / "a.csv").read_text()))
    safe = [f"'{text}" for text in texts[:-2]] + texts[-2:]
    assert header == ["'=id", "price", "kind"]
    assert rows == [[text, "-1.5", text] for text in safe]


def test_any_name_can_be_printed_where_the_output_is_ascii(monkeypatch):
    out = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", out)
    show(SimpleNamespace(name="東京"), json=False)
    assert rb"\u6771\u4eac" in out.buffer.getvalue()


@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [
        ("--fit", "s.nc", "is an input"),
        ("--apply", "s.nc", "is an input"),
        ("--save", "s.nc", "two outputs"),
        ("--save", "new.nc", "two outputs"),
    ],
)
def test_the_prices_land_on_no_other_file_of_the_command(written, refusal, flag, name, cause):
    log, kept = written("not a log"), written("a fit", "s.nc")
    flags = ["--personalised", "--id=id", flag, log.parent / name, "--output", log.parent / name]
    assert cause in refusal("optimize", log, "--price=a", "--bought=b", *flags)
    assert kept.read_text() == "a fit"


def test_nothing_is_written_among_the_parts_of_a_log(written, tmp_path):
    part = written("part", "part.parquet")
    for path, source in [(tmp_path / "new.csv", tmp_path), (part, tmp_path / "*.parquet")]:
        with pytest.raises(rv.InputError, match="is an input"):
            write_csv(pl.DataFrame({"a": [1]}), path, [source])
