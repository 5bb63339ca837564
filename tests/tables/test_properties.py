"""Any input gives a log or an `InputError`; and what is read is what was written."""

import json
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import revelation as rv
from revelation.cli.flags import pairs, policies
from revelation.tables.amounts import amounts
from tests.tables.policies import prices

ODD = [
    "",
    " ",
    "0",
    "1",
    "0.5",
    "1,5",
    "1,234",
    "1.234",
    "$3",
    "€4",
    "-2",
    "1e400",
    "1e-320",
    "nan",
]
ODD += ["-inf", "yes", "No", "TRUE", "NA", '"', "\0", "٣", "2026-01-31", "2026-13-45", "price"]
CELLS = st.sampled_from(["0", "1"]) | st.sampled_from(ODD) | st.text(max_size=4)
VALUES = st.one_of(
    CELLS,
    st.none(),
    st.booleans(),
    st.floats(),
    st.integers(),
    st.dates(),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.binary(max_size=2),
    st.complex_numbers(),
    st.lists(st.integers(), max_size=2),
)
ROLES = st.sampled_from(
    [
        {"price": "price", "bought": "bought", "features": "x"},
        {"price": "x", "bought": "bought", "rising": True},
        {"price": "price", "bought": "x", "decimal": ","},
        {"price": "price", "bought": "bought", "propensity": "x"},
        {"price": "price", "bought": "bought", "count": "x"},
        {"price": "price", "bought": "bought", "cluster": "x"},
        {"price": "price", "bought": "bought", "logging": {1: "x", 2: 0.5}},
        {"lower": "price", "upper": "x"},
    ]
)
TOKENS = ["price", "x", "name", "1", "2.5", "1e308", "'a'", "null", "true", "+", "-", "*", "/", "^"]
TOKENS += ["(", ")", ",", "=", "<", "||", "::", "int", "date", "case when", "then", "else", "end"]
TOKENS += ["ln(", "round(", "left(", "coalesce(", "in", "is", "not", "[", "]", ".", ";", '"', "--"]
thorough = settings(max_examples=settings().max_examples * 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def read(source, roles):
    """A log that is given must be sound."""
    with suppress(rv.InputError):
        offers = rv.read_log(source, **roles).parts.whole
        assert (offers.lower <= offers.upper).all()
        assert (offers.count >= 0).all()
        assert set(offers.features.dtypes) <= {pl.Float64, pl.String}
        assert offers.propensity is None or (offers.propensity > 0).all()
        return offers


@given(
    st.binary(max_size=60), st.sampled_from(["csv", "csv.gz", "jsonl", "xlsx", "parquet"]), ROLES
)
def test_any_bytes(folder, content, kind, roles):
    (folder / f"log.{kind}").write_bytes(b"price,bought,x\n" * (len(content) % 2) + content)
    read(folder / f"log.{kind}", roles)


@given(st.lists(st.lists(CELLS, max_size=4), max_size=4), st.sampled_from(",;\t"), ROLES)
def test_any_lines(folder, rows, separator, roles):
    lines = [separator.join(row) for row in [["price", "bought", "x"], *rows]]
    (folder / "log.csv").write_text("\n".join(lines), encoding="utf-8")
    read(folder / "log.csv", roles)


@given(st.lists(VALUES, min_size=1, max_size=3), ROLES)
def test_any_json_values(folder, values, roles):
    lines = [json.dumps({"price": 1, "bought": 1, "x": value}, default=str) for value in values]
    (folder / "log.jsonl").write_text("\n".join(lines))
    offers = read(folder / "log.jsonl", roles)
    assert offers is None or len(offers) == len(values)


@thorough
@given(st.lists(VALUES, min_size=1, max_size=3), ROLES)
def test_any_column(values, roles):
    offers = read({"price": [1] * len(values), "bought": [1] * len(values), "x": values}, roles)
    assert offers is None or len(offers) == len(values)


@given(st.lists(st.text(max_size=6), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_no_text_in_another_column_costs_a_row(folder, notes, separator):
    frame = pl.DataFrame({"price": range(len(notes)), "note": notes, "bought": [1] * len(notes)})
    frame.write_csv(folder / "log.csv", separator=separator)
    log = rv.read_log(folder / "log.csv", price="price", bought="bought")
    assert log.parts.whole.price.tolist() == list(range(len(notes)))


@given(
    st.integers(-(10**11), 10**11),
    st.sampled_from([",.", ".,", " ,", "\u202f,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "EUR {}", "£ {}"]),
)
def test_an_amount_reads_back(cents, marks, form):
    digits = f"{abs(cents) / 100:,.2f}".translate(str.maketrans(",.", marks))
    text = "-" * (cents < 0) + form.format(digits)
    assert amounts(pl.Series([text]), marks[1])[0] == cents / 100


@pytest.fixture(scope="module")
def log():
    frame = {"price": [1, 2], "bought": [1, 0], "x": [0.5, None], "name": ["a", "b"]}
    return rv.read_log(frame, price="price", bought="bought")


@thorough
@given(st.lists(st.sampled_from(TOKENS), max_size=6).map(" ".join) | st.text(max_size=8))
def test_any_expression(log, text):
    with suppress(rv.InputError):
        assert np.isfinite(prices(log, text)).all()


@given(st.lists(st.text("ab=, 1.", max_size=6), max_size=3))
def test_any_flags(flags):
    with suppress(rv.InputError):
        assert len(policies(flags)) == len(flags)
    with suppress(rv.InputError):
        assert all(isinstance(value, str | float) for value in pairs(flags, "--logging").values())
