"""However a frame is split, each column is read as it is in the whole."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import revelation as rv

ROLES = {"price": "price", "bought": "bought"}


@pytest.fixture(autouse=True)
def _in_this_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def sources(first, second, name="x"):
    """A frame, and the same in two partitions that have these cells."""
    size = len(first)
    frame = pd.DataFrame({"price": 10.0, "bought": np.arange(2 * size) % 2})
    frame[name] = [*first, *second]
    return frame, dd.from_pandas(frame, chunksize=size)


def joined(log, step):
    return log.parts.sum(step, lambda a, b: pl.concat([a, b]))


@pytest.mark.parametrize(("name", "order"), [("x", 1), ("store", -1)])
@pytest.mark.parametrize(
    "halves",
    [
        (["1.250", "2.500"], ["9,99", "1.250,50"]),
        (["1,250", "2,500"], ["9.99", "5"]),
        (["01.02.2026", "02.02.2026"], ["01.13.2026", "01.14.2026"]),
        (["01/02/2026", None], ["13/02/2026", "14/02/2026"]),
        (["1", "2"], ["a", "b"]),
        ([None, None], ["north", "south"]),
        ([None, None], ["yes", "no"]),
        ([None, None], [True, False]),
        ([None, "NA"], ["2026-01-31", "2026-02-01"]),
        ([None, None], list(pd.to_datetime(["2026-01-31 10:00+05:30"] * 2))),
        (["yes", "no"], ["maybe", "no"]),
        ([1.0, 2.0], [2.5, None]),
        (["1", "2", "3"] * 4 + ["4+"], ["4+"] * 13),
    ],
)
def test_each_partition_is_read_as_the_whole(halves, order, name):
    logs = [rv.read_log(s, **ROLES, features=name) for s in sources(*halves[::order], name)]
    for step in (lambda part: part.features, lambda part: part.table.meant(name).to_frame()):
        assert_frame_equal(*(joined(log, step) for log in logs), check_exact=True)


def test_a_price_has_one_decimal_mark():
    log = rv.read_log(sources(["1.250", "2.500"], ["9,99", "5"], "price")[1], **ROLES)
    assert joined(log, lambda part: pl.Series(part.price)).to_list() == [1250, 2500, 9.99, 5]


def test_columns_without_a_role_are_settled_or_left_alone():
    frame = sources(["1.250", "2.500"], ["9,99", "5"])[0].assign(
        month=pd.period_range("2026-01", periods=4, freq="M"), band=pd.Categorical([1, 2, 1, 2])
    )
    log = rv.read_log(dd.from_pandas(frame, chunksize=2), **ROLES)
    assert joined(log, lambda part: part.table.meant("x")).to_list() == [1250, 2500, 9.99, 5]
    with pytest.raises(rv.InputError, match="Column 'month' holds"):
        rv.read_log(dd.from_pandas(frame, chunksize=2), **ROLES, features="month")


@pytest.mark.parametrize(
    ("name", "halves", "cause"),
    [
        ("price", (["$10", "$20"], ["€10", "€20"]), "'€10' is not in the currency"),
        ("price", (["10", "20"], ["1,250", "5"]), "'1,250' could be a decimal"),
        ("price", (["9,99", "20"], ["free", "5"]), "'free' is not a number"),
        ("x", (["01/01/2026"] * 2, ["03/04/2026"] * 2), "'03/04/2026' could have the day"),
        ("x", (list(map(str, range(20))), ["unknown"] * 20), "'unknown' is not a number"),
    ],
)
def test_what_the_whole_refuses_is_named_in_its_own_partition(name, halves, cause):
    whole, split = sources(*halves, name)
    roles = {**ROLES, "features": [name] * (name != "price")}
    with pytest.raises(rv.InputError, match=cause):
        rv.read_log(whole, **roles)
    with pytest.raises(rv.InputError, match=f"row 1 of partition 2: {cause}"):
        rv.read_log(split, **roles)
