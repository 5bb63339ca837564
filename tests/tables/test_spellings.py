"""Dates, letter case and codes, however they were typed."""

from datetime import date, datetime, timedelta

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import revelation as rv
from revelation.logs.policies import Policy
from revelation.logs.price_policies import Tariff
from revelation.logs.roles import Roles
from revelation.saving import logs as saved_logs
from revelation.tables.features import features_like
from revelation.tables.sources import read_table

DAYS = [date(2025, 12, 25) + timedelta(at % 40) for at in range(120)]


def offers(frame, columns, **keywords):
    frame = frame.with_columns(pl.Series(name, values) for name, values in columns.items())
    keywords.setdefault("features", list(columns))
    return rv.read_log(frame, price="price", bought="bought", **keywords).parts.whole


def prices(rows, rule):
    return Tariff.of(Roles()).prices(rows, Policy("", rule))


def messages(**columns):
    rows = len(next(iter(columns.values())))
    return {"sent": ["sms", "email"] * (rows // 2), "click": np.arange(rows) % 3 == 0, **columns}


GENERAL = {"action": "sent", "reward": "click", "logging": {"sms": 0.5, "email": 0.5}}


@pytest.mark.parametrize(
    "form",
    [
        *("{0:%d/%m/%Y}", "{0:%d.%m.%Y}", "{0.month}/{0.day}/{0.year}", "{0:%d-%m-%y}"),
        *("{0:%Y/%m/%d}", "{0:%d-%b-%y}", "{0:%B %d, %Y}", "{0:%m/%d/%Y} 12:00 AM"),
        *("{0:%Y-%m-%d} 00:00", "{0:%Y-%m-%d}T02:00:00+02:00"),
    ],
)
def test_any_spelling_of_a_date_is_that_date(clean, form):
    spelled = offers(clean, {"day": ["N/A", *(form.format(day) for day in DAYS[1:])]})
    assert spelled.features.equals(offers(clean, {"day": [None, *DAYS[1:]]}).features)
    late = prices(spelled, "case when day >= '2026-01-10' then 2 else 1 end")
    assert late.tolist() == [1] + [1 + (day >= date(2026, 1, 10)) for day in DAYS[1:]]


def test_times_of_day_are_no_ids(clean):
    moments = [datetime(2026, 1, 20, 9, 5) + timedelta(minutes=97 * at) for at in range(120)]
    spelled = offers(clean, {"at": [f"{moment:%m/%d/%Y %I:%M %p}" for moment in moments]})
    assert spelled.features.equals(offers(clean, {"at": moments}).features)


def test_an_ambiguous_date_needs_its_flag(clean, written, refusal):
    days = {"day": ["01/01/2026", "03/04/2026"] * 60}
    path = written(clean.with_columns(pl.Series("day", days["day"])).write_csv())
    message = refusal("demand", path, "--price=price", "--bought=bought", "--features=day")
    assert all(part in message for part in ("'day', row 2", "'03/04/2026'", "--dates dmy"))
    for order, meant in {"dmy": date(2026, 4, 3), "mdy": date(2026, 3, 4)}.items():
        expected = offers(clean, {"day": [date(2026, 1, 1), meant] * 60}).features
        assert offers(clean, days, dates=order).features.equals(expected)
    assert offers(clean, {"day": ["01.01.2026", "04.03.2026"] * 60}).features.equals(expected)


def test_a_few_rows_keep_the_order_that_the_whole_column_settled(clean):
    days = {"day": [f"{day:%m/%d/%Y}" for day in DAYS]}
    few = offers(clean, days, features=[], margin="price - day(day)").take(np.array([8]))
    assert few.table.meant("day").to_list() == [datetime(2026, 1, 2)]


@pytest.mark.parametrize("stray", ["31/02/2026", "01/31/2026", "soon"])
def test_a_stray_cell_does_not_turn_dates_into_categories(clean, stray):
    with pytest.raises(rv.InputError, match=f"row 120: '{stray}' is not a date"):
        offers(clean, {"day": [*(f"{day:%d/%m/%Y}" for day in DAYS[1:]), stray]})


def test_version_numbers_are_no_dates(clean):
    assert set(offers(clean, {"app": ["1.2.10", "1.3.11"] * 60}).features["app"]) == {
        "1.2.10",
        "1.3.11",
    }


def test_a_running_test_is_read_in_time_order():
    log = rv.read_log(messages(day=[f"{day:%d/%m/%Y}" for day in DAYS]), **GENERAL)
    assert list(rv.confidence_sequence(log, "sms", by="day").index.date) == DAYS[:40]
    rule = "if(day < '2026-01-10', 'sms', 'email')"
    dated = rv.read_log(pl.DataFrame(messages(day=DAYS)), **GENERAL)
    assert rv.evaluate(log, rule).to_dict() == rv.evaluate(dated, rule).to_dict()


@pytest.mark.parametrize(
    "test", ["kind = 'Trade'", "kind in ('Trade')", "kind like 'T%'", "ends_with(kind, 'de')"]
)
def test_letter_case_makes_no_new_category(clean, test):
    typed = offers(clean, {"kind": ["Trade", "RETAIL", "TRADE", "retail", "trade", "Retail"] * 20})
    assert typed.features.equals(offers(clean, {"kind": ["Trade", "Retail"] * 60}).features)
    assert prices(typed, f"if({test}, 2, 1)").tolist() == [2, 1] * 60


def test_letter_case_makes_no_new_action():
    typed = messages(sent=["SMS", "email", "sms", "Email"] * 30)
    logs = [rv.read_log(columns, **GENERAL) for columns in (typed, messages(x=range(120)))]
    first, second = (rv.evaluate(log, {"a": "Sms", "b": [0.2, 0.8]}).to_dict() for log in logs)
    assert first == second
    with pytest.raises(rv.InputError, match="differ only in letter case"):
        rv.read_log(typed, **GENERAL | {"logging": {"sms": 0.4, "SMS": 0.1, "email": 0.5}})


def test_letter_case_makes_no_new_customer(clean):
    who = [f"{name}{at}@shop" for name in ("ann", "Ann") for at in range(60)]
    frame = clean.with_columns(who=pl.Series(who)).to_pandas()
    for source in (frame, dd.from_pandas(frame, npartitions=3)):
        log = rv.read_log(source, price="price", bought="bought", cluster="who")
        assert log.parts.sum(lambda part: len(set(part.cluster))) == 60


@pytest.mark.parametrize("name", ["store", "Store No.", "branch_id", "ZIP code", "storeId"])
def test_codes_are_categories_by_their_name(clean, name):
    assert set(offers(clean, {name: [101, 7, 55] * 40}).features[name]) == {"101", "7", "55"}


@pytest.mark.parametrize("name", ["visits to store", "number of shops", "paid", "age"])
def test_quantities_stay_numbers(clean, name):
    assert set(offers(clean, {name: [101, 7, 55] * 40}).features[name]) == {101, 7, 55}


def test_the_command_declares_categories(clean, written):
    from revelation.cli.flags import LogFlags

    path = written(clean.with_columns(till=pl.Series(["007", "12"] * 60)).write_csv())
    log = LogFlags(price="price", bought="bought", categories=["TILL,member"]).read(path)
    assert dict(log.sample.features.schema) == {"TILL": pl.String, "member": pl.String}
    general = rv.read_log(messages(till=[7, 12] * 60), **GENERAL, categories="till")
    assert set(general.sample.features["till"]) == {"7", "12"}


def test_new_customers_are_spelled_as_the_log_was(clean):
    known = offers(clean, {"store": ["007", "12"] * 60, "kind": ["Trade", "Retail"] * 60}).features
    new = read_table(pd.DataFrame({"store": [7.0, 12.0], "kind": ["TRADE", "retail"]}), ())
    assert features_like(new, known.schema).equals(known.head(2))


def test_saved_rows_keep_their_categories_and_date_order(clean):
    frame = clean.with_columns(till=pl.Series([7, 12] * 60), day=pl.lit("03/04/2026"))
    roles = {"features": "day", "categories": "till", "dates": "mdy"}
    log = rv.read_log(frame, price="price", bought="bought", **roles)
    restored = saved_logs.restore(saved_logs.dump(type("Holder", (), {"log": log})))
    assert restored.sample.features.equals(log.sample.features)
