"""What warehouses, pandas and spreadsheets export gives the rows and values that they hold."""

import os
import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from xlsxwriter import Workbook

import revelation as rv
from revelation.tables.sources import read_table
from tests.tables import policies

ROLES = {"price": "price", "bought": "bought"}
TWO = pd.DataFrame({"price": [10.0, 20.0], "bought": [1, 0]})


def put(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path)
    return path


@pytest.mark.parametrize("name", ["", "**/*.parquet", "offers.parquet", "*/part-?.parquet"])
def test_each_row_of_a_folder_is_read_once(tmp_path, name):
    for folder in ("offers.parquet", "_temporary", ".ipynb_checkpoints"):
        put(TWO, tmp_path / folder / "part-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path / name, ()).frame.rows() == [(10, 1), (20, 0)]
    assert len(pd.read_parquet(tmp_path)) == 2


@pytest.mark.parametrize("name", ["", "*/*/*.parquet"])
@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_folders_give_their_columns(tmp_path, writer, name):
    frame, folder = TWO.assign(region=["far north", "south"]), tmp_path / "run=1"
    if writer == "pandas":
        frame.to_parquet(folder, partition_cols=["region", "price"])
    else:  # Polars keeps these columns in the files too.
        pl.from_pandas(frame).write_parquet(folder, partition_by=["region", "price"])
    offers = rv.read_log(folder / name, **ROLES, features="region").parts.whole
    assert set(offers.table.frame.columns) == set(frame.columns)
    assert offers.price.tolist() == [10, 20]
    assert offers.features["region"].to_list() == ["far north", "south"]


def test_parts_may_differ_in_columns_and_none_is_skipped(tmp_path):
    put(TWO.astype(int), tmp_path / "a.parquet")
    put(TWO.assign(price=9.5, age=30), tmp_path / "b.parquet")
    assert read_table(tmp_path, ()).frame.rows()[1:3] == [(20, 0, None), (9.5, 1, 30)]
    (tmp_path / "c.parquet").write_text("cut short")
    with pytest.raises(rv.InputError, match=r"c\.parquet"):
        read_table(tmp_path, ())


@pytest.mark.parametrize("zone", ["+05:30", "+02:00", "Asia/Tokyo", "UTC"])
def test_zoned_times_are_in_utc_from_any_source(tmp_path, zone):
    times = pd.to_datetime(["2026-01-31 23:00Z", "2026-02-01 01:00Z"]).tz_convert(zone)
    frame = TWO.assign(ts=times)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frames = frame, pa.table(frame), pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype)
    for source in (*frames, put(frame, tmp_path / "a.parquet"), tmp_path / "a.csv"):
        log = rv.read_log(source, **ROLES)
        rule = "hour(ts) + if(ts >= '2026-02-01', 100, 0)"
        assert policies.prices(log, rule).tolist() == [23, 101]


def test_the_machines_zone_does_not_count():
    program = (
        "from revelation.tables.expressions import Expression as E; "
        """print(E.parse("hour('2026-01-31 23:00Z'::timestamptz)", "").evaluate({}, 1)[0])"""
    )
    env = {**os.environ, "TZ": "Asia/Tokyo"}
    assert subprocess.check_output([sys.executable, "-c", program], env=env).strip() == b"23"


@pytest.mark.parametrize(
    "column", [pd.period_range("2026-01", periods=2, freq="M"), pd.interval_range(0, 2)]
)
def test_periods_and_intervals_are_refused_only_where_used(tmp_path, column):
    frame = TWO.assign(x=column)
    for source in (frame, put(frame, tmp_path / "a.parquet")):
        log = rv.read_log(source, **ROLES)
        assert policies.prices(log, lambda rows: rows["price"] + 1).tolist() == [11, 21]
        with pytest.raises(rv.InputError, match="Column 'x' holds"):
            rv.read_log(source, **ROLES, features="x")


@pytest.mark.parametrize("form", ["{}\n{}\n", "[{}, {}]"])
def test_json_keys_that_differ_in_case(written, form):
    rows = '{"price": 1, "Age": 30, "X": 1, "x": 2}', '{"price": 2, "age": 40.5, "x": 3}'
    table = read_table(written(form.format(*rows), "a.json"), ())
    assert table.frame.width == 4
    assert table.numbers("age").tolist() == table.numbers("Age").tolist() == [30, 40.5]
    assert (table.typed("X").to_list(), table.typed("x").to_list()) == ([1, None], [2, 3])


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#N/A"])
def test_an_error_in_a_sheet_is_what_it_is_in_a_csv(tmp_path, error):
    frame = pd.DataFrame({"price": 1, "bought": [0, 1, 0, 1], "x": [0.5, error, 1 / 3, 3]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    with Workbook(tmp_path / "a.xlsx") as book:
        page = book.add_worksheet()
        page.write(1, 1, "Offers")
        for at, row in enumerate([frame.columns, *frame.to_numpy()]):
            page.write_row(3 + at, 1, row)
        page.write_formula(5, 3, "=1/0", None, error)
    for path in (tmp_path / "a.csv", tmp_path / "a.xlsx"):
        if error == "#N/A":
            features = rv.read_log(path, **ROLES, features="x").parts.whole.features
            assert features["x"].to_list() == pytest.approx([0.5, None, 1 / 3, 3])
        else:
            with pytest.raises(rv.InputError) as caught:
                rv.read_log(path, **ROLES, features="x")
            assert f"row 2: '{error}' is not a number" in str(caught.value)


def test_a_sorted_answer_is_matched_by_its_index_in_a_general_log():
    frame = pd.DataFrame(
        {"a": [1, 0] * 10, "r": [1, 0, 1, 1] * 5, "p": 0.5, "new": [1, 0, 0, 1] * 5}
    )
    log = rv.read_log(frame, action="a", reward="r", propensity="p")
    rules = {
        "series": lambda rows: rows.sort_values("new")["new"],
        "frame": lambda rows: pd.DataFrame({0: 1 - rows["new"], 1: rows["new"]}).sort_values(1),
    }
    for name, rule in rules.items():
        ips = rv.evaluate(log, {name: rule})[name].estimators["ips"]
        assert ips.estimate == pytest.approx(0.25 / 0.5)  # One row in four agrees and earns.
