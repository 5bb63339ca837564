"""Files as people save them give the clean file's answer, or a message with the cause."""

import gzip
import io
import json
from datetime import date
from unicodedata import normalize

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from xlsxwriter import Workbook

import revelation as rv
from revelation.cli.app import main

ROLES = {"features": ["spend", "region", "member"], "propensity": "chance"}


def spelled(frame, **forms):
    return frame.with_columns(
        pl.Series(n, map(form, frame[n]), pl.String) for n, form in forms.items()
    )


def german(frame):
    swap = str.maketrans(",.", ".,")
    return spelled(frame, price=lambda p: f"{p:,.2f} €".translate(swap))


def words(frame, yes, no):
    forms = [str.lower, str.upper, str.title]
    said = {
        name: [forms[at % 3](yes if cell else no) for at, cell in enumerate(frame[name])]
        for name in ("bought", "member")
    }
    return frame.with_columns(pl.Series(name, cells) for name, cells in said.items())


def headed(frame):
    return frame.rename(lambda name: f" {name.upper()} ")


def sheet(frame, **options):
    book = io.BytesIO()
    frame.write_excel(book, **options)
    return book.getvalue()


def titled_sheet(frame):
    data = io.BytesIO()
    with Workbook(data) as book:
        book.add_worksheet().write_column(0, 0, ["About this export", "price"])
        book.add_worksheet()
        page = book.add_worksheet()
        page.write_row(1, 1, ["Offers", "May"])
        for at, row in enumerate([headed(frame).columns, *frame.rows()]):
            page.write_row(3 + at + (at > 5), 1, row)
    return data.getvalue()


def messy(frame):
    text = headed(words(german(frame), "yes", "no")).write_csv(separator=";", decimal_comma=True)
    text = "\ufeffOffers, by region, May, 2026\n\n" + text.replace("\n", "\n;;;;;\n", 3)
    return gzip.compress(text.replace("\n", "\r\n").encode())


FORMS = {
    "semicolons.csv": lambda f: f.write_csv(separator=";", decimal_comma=True),
    "euros.csv": lambda f: german(f).write_csv(separator=";", decimal_comma=True),
    "dollars.csv": lambda f: spelled(f, price="${:,.2f}".format).write_csv(),
    "dollars.tsv": lambda f: spelled(f, price="${:,.2f}".format).write_csv(separator="\t"),
    "francs.csv": lambda f: spelled(f, price=lambda p: f"CHF {p:,}".replace(",", "’")).write_csv(),
    "bars.txt": lambda f: f.write_csv(separator="|"),
    "byte-order-mark.csv": lambda f: f.write_csv(include_bom=True, quote_style="always"),
    "windows.csv": lambda f: f.write_csv(line_terminator="\r\n"),
    "headers.csv": lambda f: headed(f).write_csv(),
    "title.csv": lambda f: "Offers; the price, and who bought\nExported,2026\n\n" + f.write_csv(),
    "empty-rows.csv": lambda f: "\n" + f.write_csv().replace("\n", "\n\n,,,,,\n \n"),
    "yes-no.csv": lambda f: words(f, "yes", "no").write_csv(),
    "true-false.csv": lambda f: words(f, "true", "false").write_csv(),
    "decomposed.csv": lambda f: normalize("NFD", f.write_csv()).replace(", e", ",\xa0e"),
    "packed.CSV.gz": lambda f: gzip.compress(f.write_csv().encode()),
    "lines.jsonl": lambda f: f.write_ndjson(),
    "lines.jsonl.gz": lambda f: gzip.compress(b"\xef\xbb\xbf" + f.write_ndjson().encode()),
    "array.json": lambda f: f.write_json(),
    "sheet.xlsx": sheet,
    "title.xlsx": titled_sheet,
    "[odd] name*.csv": lambda f: f.write_csv(),
    "everything.csv.gz": messy,
}


def offers(source, **keywords):
    return rv.read_log(source, price="price", bought="bought", **keywords).parts.whole


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_log(clean, written, name):
    path = written(FORMS[name](clean), name)
    found = offers(path, **ROLES)
    general = rv.read_log(path, action="price", reward="bought", **ROLES).parts.whole
    features = clean.select(
        "spend", pl.col("region").str.to_lowercase(), pl.col("member").cast(pl.Float64)
    )
    for log, outcome in ((found, found.bought), (general, general.reward)):
        assert_frame_equal(log.features, features, check_exact=True)
        assert outcome.tolist() == clean["bought"].to_list()
        assert log.propensity.tolist() == clean["chance"].to_list()
    assert found.price.tolist() == clean["price"].to_list()
    assert rv.read_log(path, action="price", reward="bought").revelation.actions.labels == (
        999.5,
        1250.25,
        2000.75,
    )


@pytest.mark.parametrize(
    "command",
    [
        ["evaluate", "--policy", "p=case when member = 'yes' then 1250.25 else 999.5 end"],
        ["demand"],
        ["optimize"],
        ["design", "--policy", "1500", "--customers", "200", "--rehearsals", "2"],
    ],
    ids=lambda command: command[0],
)
def test_commands_give_the_clean_answer_for_a_messy_file(clean, written, capsys, command):
    flags = ["--price=price", "--bought=bought", "--features=member", "--family=plain", "--json"]
    answers = []
    for path in (written(clean.write_csv()), written(messy(clean), "messy.csv.gz")):
        assert main([command[0], str(path), *command[1:], *flags]) == 0
        answers.append(json.loads(capsys.readouterr().out))
    assert answers[0] == answers[1]


def test_a_semicolon_file_with_more_commas_than_semicolons(written):
    path = written("price;a;b;bought\n" + "10,5;1,1;1,5;1,0\n" * 30)
    assert offers(path).price.tolist() == [10.5] * 30


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_another_encoding_needs_its_flag(written, refusal, encoding, name):
    frame = pl.DataFrame({"price": [10, 20], "bought": [1, 0], "town": ["Zürich", "Köln"]})
    text = frame.write_csv() if name == "log.csv" else frame.write_ndjson()
    path = written(text.encode(encoding), name)
    assert "--encoding" in refusal("demand", path, "--price", "price", "--bought", "bought")
    towns = offers(path, features="town", encoding=encoding).features["town"]
    assert towns.to_list() == ["zürich", "köln"]


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ('price,bought\n"1,234",1\n500,0\n', 1234, 1.234),
        ("price;bought\n1.234;1\n500;0\n", 1.234, 1234),
        ("price\tbought\tshare\n1.234\t1\t0,5\n500\t0\t0,25\n", 1.234, 1234),
        ("price;bought;a;b\n1.234;1;0,5;2.1\n500;0;0,25;2.2\n", 1.234, 1234),
    ],
)
def test_an_ambiguous_amount_needs_its_flag(written, refusal, text, with_point, with_comma):
    path = written(text)
    message = refusal("demand", path, "--price", "price", "--bought", "bought")
    assert all(part in message for part in ("'price'", "row 1", "234'", "--decimal"))
    assert offers(path, decimal=".").price[0] == with_point
    assert offers(path, decimal=",").price[0] == with_comma


@pytest.mark.parametrize(
    ("text", "price"),
    [
        ("price,bought\n1.234,1\n", 1.234),
        ('price,bought\n"$1,234",1\n', 1234),
        ("price;bought\n1.234;1\n9,99;0\n", 1234),
        ("price;bought;share\n1.234;1;0,5\n", 1234),
        ("price,bought\n−$5.50,1\n", -5.5),
    ],
)
def test_the_file_settles_an_amount_where_it_can(written, text, price):
    assert offers(written(text)).price[0] == price


def test_typed_numbers_are_exact_whatever_the_decimal_mark(written):
    frame = pl.DataFrame({"price": [1.234, 2.5], "bought": [1, 0], "x": [1e-12, 1 / 4]})
    for path in (written(sheet(frame), "a.xlsx"), written(frame.write_ndjson(), "a.jsonl")):
        found = offers(path, features="x", decimal=",")
        assert (found.price[0], found.features["x"][0]) == (1.234, 1e-12)


def test_json_lines_may_hold_nan_and_late_keys(written):
    rows = [{"price": 1, "bought": 1, "x": float("nan")}] * 30_000
    rows += [{"price": "2", "bought": 0, "x": 3, "late": "a"}]
    path = written("\n".join(map(json.dumps, rows)), "a.jsonl")
    found = offers(path, features=["x", "late"])
    assert found.features.rows()[-2:] == [(None, None), (3, "a")]
    assert found.price[-1] == 2


@pytest.mark.parametrize(
    "kind",
    [pl.DataFrame.lazy, pl.DataFrame.to_arrow, lambda frame: duckdb.from_arrow(frame.to_arrow())],
    ids=["lazy", "arrow", "duckdb"],
)
def test_other_kinds_of_frame_give_the_clean_log(clean, kind):
    given, expected = offers(kind(clean), **ROLES), offers(clean, **ROLES)
    assert_frame_equal(given.features, expected.features, check_exact=True)
    assert given.price.tolist() == expected.price.tolist()


def test_dates_are_the_same_in_every_kind_of_file(written, tmp_path):
    days = [date(2026, 1, 1), date(2026, 1, 3), None]
    frame = pl.DataFrame({"price": [1, 2, 3], "bought": [1, 0, 1], "day": days})
    frame.write_parquet(tmp_path / "a.parquet")
    sources = [tmp_path / "a.parquet", written(frame.write_csv()), written(sheet(frame), "a.xlsx")]
    for source in [*sources, frame.to_pandas()]:
        first, second, third = offers(source, features="day").features["day"]
        assert (first, second - first, third) == (1_767_225_600_000, 2 * 86_400_000, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('price,bought,note\n10,1,"open\n20,0,a\n30,0,b\n', "quote opens in line 2"),
        ("price,bought\n10,1\n1,250,1\n", "Row 2 has more cells"),
        ("10,1\n20,0\nprice,bought\n30,0\n", "row of data above the header"),
        ("price,bought\n$10,1\n€20,0\n", "row 2: '€20' is not in the currency"),
        ("price,bought,Price \n10,1,20\n".replace("price", "PRICE"), "2 columns are named"),
        ("price,bought\n10,1\nTotal,1\n", "row 2: 'Total' is not a number"),
    ],
)
def test_a_file_is_refused_rather_than_misread(written, text, cause):
    with pytest.raises(rv.InputError, match=cause):
        offers(written(text))


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv.gz", "a.jsonl"])
def test_a_file_of_another_kind_than_its_name(written, refusal, name):
    path = written("price,bought\n10,1\n", name)
    message = refusal("demand", path, "--price", "price", "--bought", "bought")
    assert f"{name} could not be read" in message


def test_a_log_on_two_sheets_is_not_read_by_half(clean, tmp_path):
    with Workbook(tmp_path / "log.xlsx") as book:
        clean.write_excel(book, "May")
        clean.write_excel(book, "June")
    with pytest.raises(rv.InputError, match="'May' and 'June'"):
        offers(tmp_path / "log.xlsx")


def test_frames_keep_their_masks_and_categories():
    frame = {"price": [1, 2, 3], "bought": [1, 0, 1]}
    masked = np.ma.array([5.0, 6.0, 7.0], mask=[False, True, False])
    assert offers({**frame, "x": masked}, features="x").features["x"].to_list() == [5, None, 7]
    stores = pd.DataFrame({**frame, "x": pd.Categorical([10, 20, 10])})
    assert offers(stores, features="x").features["x"].to_list() == ["10", "20", "10"]
