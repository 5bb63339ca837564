"""Every kind of log gives one answer, whether it is in memory, a Dask frame or a count table."""

from dataclasses import astuple
from functools import cache
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import revelation as rv

LINES = 600
POLICIES = {
    "sms": "sms",
    "by age": "if(age < 40, 'sms', 'email')",
    "coin": {"call": 0.5, "sms": 0.5},
    "never": "post",
}


class Case(NamedTuple):
    #: A count table. Its column `unit` numbers the occasions: customers, events or pages.
    table: pd.DataFrame
    roles: dict
    policies: dict
    #: Which lines to keep out of the first partition, so that it lacks an action.
    late: pd.Series
    #: The figures that may move with how rows fall into folds or groups, by a tenth of a width.
    split: frozenset = frozenset()

    @property
    def rows(self):
        """Each occasion as often as its count says, each copy under a number of its own."""
        rows = self.table.loc[self.table.index.repeat(self.table["count"])]
        copy = rows.groupby(level=0).cumcount()
        return rows.assign(unit=10 * rows["unit"] + copy).drop(columns="count")


def occasions(random):
    age, count = random.choice([20, 30, 50, 70], LINES), random.integers(1, 8, LINES)
    return pd.DataFrame({"unit": np.arange(LINES), "age": age, "count": count})


def messages(split=(), **roles):
    random = np.random.default_rng(0)
    table = occasions(random)
    # Each age gets each channel equally often, so that counts alone make no dependence.
    table = table.merge(pd.DataFrame({"channel": ["call", "email", "sms"]}), how="cross")
    rate = np.where((table["channel"] == "sms") == (table["age"] < 40), 0.5, 0.2)
    table = table.assign(unit=table.index, p=1 / 3, click=random.random(len(table)) < rate)
    roles |= {"action": "channel", "reward": "click"}
    return Case(table, roles, POLICIES, table["channel"] == "call", frozenset(split))


def wide_sets():
    random = np.random.default_rng(1)
    table, logging = occasions(random), {"call": 0.4, "email": 0.7, "sms": 0.6}
    taste = random.random(LINES)
    for (action, chance), rate in zip(logging.items(), [0.3, 0.4, 0.6], strict=True):
        table[action] = np.where(random.random(LINES) < chance, taste < rate, np.nan)
    roles = {"reward": {action: action for action in logging}, "logging": logging}
    return Case(table, roles, POLICIES, table["call"].notna())


def long_sets():
    wide = wide_sets()
    logging = wide.roles["logging"]
    table = wide.table.melt(["unit", "age", "count"], list(logging), "channel", "click").dropna()
    silent = wide.table.loc[~wide.table["unit"].isin(table["unit"]), ["unit", "age", "count"]]
    table = pd.concat([table, silent], ignore_index=True)
    table["p"] = table["channel"].map(logging)
    roles = {"action": "channel", "reward": "click", "propensity": "p", "event": "unit"}
    return Case(table, roles, POLICIES, table["channel"] == "call")


def ads():
    random = np.random.default_rng(2)
    table = occasions(random).merge(pd.DataFrame({"slot": [1, 2, 3]}), how="cross")
    ad = random.random((LINES, 5)).argsort(axis=1)[:, :3].ravel()
    score = np.linspace(0.2, 0.7, 5)[ad]
    click = random.random(len(ad)) < score * np.tile([1, 0.6, 0.3], LINES)
    table = table.assign(ad=ad, score=score, click=click)
    roles = {"action": "ad", "reward": "click", "slot": "slot", "page": "unit"}
    policies = {"best first": "-score", "by age": "if(age < 40, -score, slot)"}
    return Case(table, roles, policies, table["ad"] == 0, frozenset({"lower", "upper"}))


CASES = {
    "recorded propensities": lambda: messages(propensity="p"),
    "no propensities": messages,
    "a reward model": lambda: messages(["model"], propensity="p", features="age"),
    "wide sets": wide_sets,
    "long sets": long_sets,
    "ads": ads,
}
#: What no reward model enters.
UNMODELLED = {"revealed_bounds", "ips", "snips", "betting"}


@cache
def in_memory(name):
    case = CASES[name]()
    return case, rv.evaluate(rv.read_log(case.rows, **case.roles), case.policies).to_dict()


def partitioned(frame, late):
    """Four partitions of shuffled lines, which part the lines of one event or page."""
    shuffled = frame.sample(frac=1, random_state=0)
    early = ~late.loc[shuffled.index].to_numpy()
    early &= np.cumsum(early) <= len(frame) // 3
    ordered = pd.concat([shuffled[early], shuffled[~early]], ignore_index=True)
    return dd.from_pandas(ordered, npartitions=4)


def assert_same_interval(found, expected, case, key):
    assert (found is None) == (expected is None), key
    if expected is None:
        return
    modelled = "model" in case.split and key not in UNMODELLED
    for end in expected.keys() - {"probability_positive"}:
        share = 0.1 if modelled or end in case.split else 1e-6
        slack = share * (expected["upper"] - expected["lower"]) + 1e-9
        assert found[end] == pytest.approx(expected[end], abs=slack), (key, end)


def assert_same_answer(log, name):
    case, expected = in_memory(name)
    found = rv.evaluate(log, case.policies).to_dict()
    assert found["rows"] == expected["rows"]
    assert_same_interval(found["logging_value"], expected["logging_value"], case, "logging_value")
    for ours, theirs in zip(found["policies"], expected["policies"], strict=True):
        for key in ("name", "status", "unsupported_share", "effective_sample_size"):
            assert ours[key] == pytest.approx(theirs[key]), key
        for key in ("value", "lift", "bounds", "revealed_bounds"):
            assert_same_interval(ours[key], theirs[key], case, key)
        assert set(ours["estimators"] or ()) == set(theirs["estimators"] or ())
        for key, estimate in (theirs["estimators"] or {}).items():
            assert_same_interval(ours["estimators"][key], estimate, case, key)


@pytest.mark.parametrize("name", CASES)
def test_a_count_table_gives_the_answer_of_its_rows(name):
    case, _ = in_memory(name)
    assert_same_answer(rv.read_log(case.table, **case.roles, count="count"), name)


@pytest.mark.parametrize("counted", [False, True], ids=["rows", "counts"])
@pytest.mark.parametrize("name", CASES)
def test_a_dask_frame_gives_the_answer_in_memory(name, counted):
    case, _ = in_memory(name)
    frame = partitioned(case.table if counted else case.rows, case.late)
    with dask.config.set(scheduler="synchronous"):
        log = rv.read_log(frame, **case.roles, count="count" if counted else None)
        assert_same_answer(log, name)


def test_a_policy_that_follows_the_price_does_not_depend_on_the_partitions():
    """A test of one price a week leaves each partition with one price."""
    random, demand = np.random.default_rng(0), {10: 0.9, 20: 0.8, 30: 0.3, 40: 0.25}
    frame = pd.DataFrame({"price": np.repeat([*demand], 3_000), "x": random.normal(size=12_000)})
    frame["bought"] = random.random(12_000) < frame["price"].map(demand)
    policy, roles = {"cut": "greatest(price - 10, 10)"}, {"price": "price", "bought": "bought"}
    whole, weekly = (
        rv.evaluate(rv.read_log(rows, features="x", **roles), policy, family="plain")["cut"]
        for rows in (frame, dd.from_pandas(frame, npartitions=4))
    )
    assert astuple(weekly.bounds) == pytest.approx(astuple(whole.bounds), rel=1e-6)
    assert weekly.bounds.lower < (9 + 9 + 16 + 9) / 4 < weekly.bounds.upper
