"""Per offer and per customer, where visitors return until they buy."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import revelation as rv

ROLES = {"price": "price", "bought": "bought", "cluster": "visitor"}
DEMAND = {40: 0.3, 60: 0.16}


def visits(visitors=6_000, until=1, keep=True):
    """Each has up to six offers, and leaves after the first whose outcome is `until`."""
    random = np.random.default_rng(0)
    price = np.broadcast_to(random.choice([40, 60], (visitors, 1 if keep else 6)), (visitors, 6))
    bought = random.random(price.shape) < np.where(price == 40, DEMAND[40], DEMAND[60])
    visitor, visit = np.nonzero(np.cumsum(bought == until, axis=1) - (bought == until) == 0)
    columns = {"price": price[visitor, visit], "bought": bought[visitor, visit]}
    return pd.DataFrame({"visitor": visitor, "visit": visit, **columns})


def holds(figure, truth):
    return figure.lower < truth < figure.upper


@pytest.fixture(scope="module")
def returning():
    return rv.read_log(visits(), **ROLES)


def test_the_verdict_goes_by_the_visitor(returning, tmp_path):
    result = rv.evaluate(returning, {"low": 40, "high": 60}, baseline=40)
    assert (result.unit, result.per_customer.unit) == ("offer", "customer")
    for name, price in (("low", 40), ("high", 60)):
        assert holds(result[name].value, price * DEMAND[price])
        assert holds(result.per_customer[name].value, price * (1 - (1 - DEMAND[price]) ** 6))
    assert result["high"].lift.upper < 0 < result.per_customer["high"].lift.lower
    assert result.document()[0].startswith("“high” would earn about 3")
    assert "per customer" in result.document()[0]
    assert "per offer" in str(result)
    rv.save(result, tmp_path / "result.nc")
    assert str(rv.load(tmp_path / "result.nc")) == str(result)


def test_arrays_and_partitions_give_the_same_customers(returning):
    table = visits()
    flat = rv.evaluate(returning, {"p": 60}).per_customer["p"]
    array = rv.evaluate(returning, {"p": np.full(len(table), 60)}).per_customer["p"]
    spread = rv.evaluate(rv.read_log(dd.from_pandas(table, 2), **ROLES), {"p": 60}).per_customer[
        "p"
    ]
    for other in (array, spread):
        assert vars(other.bounds) == pytest.approx(vars(flat.bounds))


def test_renewals_add_up_until_a_refusal():
    each = rv.evaluate(rv.read_log(visits(until=0), **ROLES), [40, 60]).per_customer
    for price, demand in DEMAND.items():
        assert holds(each[str(price)].value, price * np.sum(demand ** np.arange(1, 7)))


def test_a_feature_that_follows_the_answers_is_left_out_per_customer():
    log = rv.read_log(visits().iloc[::-1], **ROLES, features="visit", randomised=True)
    each = rv.evaluate(log, 60, family="plain").per_customer
    assert holds(each["60"].value, 60 * (1 - 0.84**6))
    assert "visit is left out" in each.notes[0]


def test_rows_that_do_not_depend_on_the_price_stay_per_offer():
    result = rv.evaluate(rv.read_log(visits(until=-1), **ROLES), 60)
    assert (result.unit, result.per_customer) == ("offer", None)
    assert "per offer" in result.document()[0]
    assert "per customer" not in str(result)


def test_one_row_each_is_per_customer():
    result = rv.evaluate(rv.read_log(visits().query("visit == 0"), **ROLES), 60)
    assert (result.unit, result.per_customer) == ("customer", None)


def test_prices_that_change_between_visits_get_a_note():
    result = rv.evaluate(rv.read_log(visits(keep=False), **ROLES), 60)
    assert result.per_customer is None
    assert "keep each customer at one price" in result.notes[-1]


def test_groups_of_visits_have_no_figure_per_customer(returning):
    result = rv.evaluate(returning, 60, where="visit > 0")
    assert result.per_customer is None
    assert "splits most customers' offers" in result.notes[-1]
    assert rv.evaluate(returning, 60, by="visitor % 2").per_customer["60"].groups["1"].rows == 3_000


def test_demand_is_given_per_customer_too(returning):
    curve = rv.demand_curve(returning, family="plain")
    assert holds(curve.posterior[1], DEMAND[60])
    assert holds(curve.per_customer.posterior[1], 1 - (1 - DEMAND[60]) ** 6)
    assert curve.to_dict()["per_customer"]["willingness_to_pay"]["median_bounds"]["low"] == 60
    assert str(curve).index("share of customers") < str(curve).index("share of offers")
