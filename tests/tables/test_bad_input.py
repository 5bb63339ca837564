"""Each fault gets one message that names the column, row and value, in Python and the command."""

import numpy as np
import polars as pl
import pytest

import revelation as rv
from tests.tables.policies import prices

OFFERS = {"price": "price", "bought": "bought"}
ENDS = {"lower": "low", "upper": "high"}
GOOD = "price,bought,new\n10,1,12\n20,0,\n"
CHANCE = "price,bought,p\n10,1,0.5\n20,0,{}\n"
WEIGHTED = {**OFFERS, "propensity": "p"}

FAULTS = {
    "missing column": (GOOD, {**OFFERS, "price": "prize"}, "10", ["'prize'", "mean 'price'?"]),
    "missing feature": (GOOD, {**OFFERS, "features": "nw"}, "10", ["'nw'", "mean 'new'?"]),
    "word as outcome": (GOOD + "30,maybe,1\n", OFFERS, "10", ["'bought', row 3: 'maybe'"]),
    "two as outcome": (GOOD + "30,2,1\n", OFFERS, "10", ["'bought', row 3: '2'"]),
    "no outcome": (GOOD + "30,,1\n", OFFERS, "10", ["'bought', row 3: an empty cell"]),
    "no price": (GOOD + ",1,1\n", OFFERS, "10", ["'price', row 3: an empty cell"]),
    "lower above upper": ("low,high\n1,2\n9,5\n", ENDS, "3", ["'low', row 2: '9'", "5 in col"]),
    "propensity 0": (CHANCE.format(0), WEIGHTED, "10", ["'p', row 2: '0'"]),
    "propensity 1.5": (CHANCE.format(1.5), WEIGHTED, "10", ["'p', row 2: '1.5'"]),
    "propensity NaN": (CHANCE.format("NaN"), WEIGHTED, "10", ["'p', row 2: 'NaN'"]),
    "logarithm": (CHANCE.format(-0.69), WEIGHTED, "10", ["'p', row 2: '-0.69'", "logarithms"]),
    "half a customer": (CHANCE.format(1), {**OFFERS, "count": "p"}, "10", ["'p', row 1: '0.5'"]),
    "empty file": ("", OFFERS, "10", ["empty"]),
    "header alone": ("price,bought\n", OFFERS, "10", ["empty"]),
    "unparsed policy": (GOOD, OFFERS, "price *", ["Policy 'up'", "does not parse", "price *"]),
    "currency in a policy": (GOOD, OFFERS, "$40", ["Policy 'up'", "currency sign"]),
    "policy's column missing": (GOOD, OFFERS, "nwe + 1", ["Policy 'up'", "mean 'new'?"]),
    "policy's cell empty": (GOOD, OFFERS, "new", ["'new', row 2: an empty cell"]),
    "no price for a row": (GOOD, OFFERS, "new + 1", ["Policy 'up'", "row 2", "nan"]),
    "infinite price": (GOOD, OFFERS, "1 / (price - 20)", ["Policy 'up'", "row 2", "inf"]),
    "true or false": (GOOD, OFFERS, "price > 10", ["Policy 'up'", "true or false"]),
    "policy on the outcome": (GOOD, OFFERS, "10 + bought", ["'bought'", "only after the offer"]),
    "margin on the outcome": (GOOD, {**OFFERS, "margin": "price * bought"}, "10", ["The margin"]),
    "margin's cell empty": (GOOD, {**OFFERS, "margin": "price - new"}, "10", ["margin", "row 2"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_message_in_python_and_from_the_command(written, refusal, fault):
    text, roles, policy, parts = FAULTS[fault]
    path = written(text)
    with pytest.raises(rv.InputError) as caught:
        rv.evaluate(rv.read_log(path, **roles), {"up": policy})
    assert [part for part in parts if part not in str(caught.value)] == []
    flags = [f"--{role}={column}" for role, column in roles.items()]
    assert refusal("evaluate", path, *flags, f"--policy=up={policy}") == f"Error: {caught.value}\n"


def test_a_missing_file(tmp_path, refusal):
    assert "no file" in refusal("demand", tmp_path / "a.csv", "--price=p", "--bought=b")


def with_feature(clean, values):
    log = rv.read_log(clean.with_columns(x=pl.Series(values)), **OFFERS, features="x")
    return log.parts.whole.features["x"]


@pytest.mark.parametrize("strays", [1, 90])
def test_a_stray_word_does_not_turn_numbers_into_categories(clean, strays):
    ages = [str(20 + at % 40) for at in range(len(clean) - strays)] + ["unknown"] * strays
    with pytest.raises(rv.InputError, match=f"'x', row {121 - strays}: 'unknown' is not a number"):
        with_feature(clean, ages)


def test_categories_that_look_like_numbers_or_gaps_are_kept(clean):
    for levels in (["1", "2", "3", "4+"], ["NA", "EU"]):
        found = with_feature(clean, levels * (120 // len(levels)))
        assert set(found) == set(map(str.lower, levels))
    assert with_feature(clean, ["1", "NA", "2.5"] * 40).to_list()[:3] == [1, None, 2.5]


@pytest.mark.parametrize("ids", [range(120), [None, "c1", *(f"c{at}" for at in range(118))]])
def test_an_id_is_refused_by_name(clean, ids):
    with pytest.raises(rv.InputError, match="'x' looks like an id"):
        with_feature(clean, list(ids))


def test_a_copy_of_the_outcome_is_refused_by_name(clean):
    bought = clean["bought"].to_numpy()
    for copy in (~bought, bought * clean["price"].to_numpy(), np.where(bought, "paid", "left")):
        with pytest.raises(rv.InputError, match="'x' is a copy of the outcome"):
            with_feature(clean, copy)


def test_a_feature_that_sets_the_price_is_kept_and_noted(clean):
    log = rv.read_log(clean.with_columns(x=pl.col("price") / 2), **OFFERS, features="x")
    result = rv.evaluate(log, 1250.25, family="plain")
    assert result.policies[0].status == "bounded"
    assert "features determine the logged price" in " ".join(result.notes)


@pytest.mark.parametrize("rule", [[1, 2], 1j, 10**400, None, np.datetime64("2026"), {"a": 1}])
def test_an_object_that_is_no_policy(clean, rule):
    with pytest.raises(rv.InputError, match="Policy 'p'"):
        prices(rv.read_log(clean, **OFFERS), rule)


def test_a_function_that_reorders_the_rows_still_prices_each_its_own(clean):
    pandas = rv.read_log(clean.to_pandas(), **OFFERS)
    charged = prices(pandas, lambda frame: frame.sort_values("spend")["spend"])
    assert charged.tolist() == clean["spend"].to_list()
