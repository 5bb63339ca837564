"""Elasticity and willingness to pay, against known markets and against R's DCchoice."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import revelation as rv
from revelation.cli.app import main

PRICES = {"price": "price", "bought": "bought"}


def holds(figure, truth):
    return figure.lower <= truth <= figure.upper


def offers(demands, prices=(10, 20, 30, 40, 50), customers=5_000):
    rows = [
        (name, price, bought, round(customers * (demand(price) if bought else 1 - demand(price))))
        for name, demand in demands.items()
        for price in prices
        for bought in (1, 0)
    ]
    return pd.DataFrame(rows, columns=["region", "price", "bought", "n"])


def logistic(median, scale=8):
    return lambda price: expit((median - price) / scale)


def arc(demand, price):
    under, over = demand(0.95 * price), demand(1.05 * price)
    return (over - under) / (over + under) / 0.05


@pytest.mark.parametrize("rising", [False, True])
def test_a_logistic_market(rising):
    demand = logistic(33, -8 if rising else 8)
    log = rv.read_log(offers({"all": demand}), **PRICES, count="n", rising=rising)
    curve = rv.demand_curve(log, [0, 20, 25, 40])
    assert curve.elasticity[0] is None
    for price, elasticity in zip(curve.prices[1:], curve.elasticity[1:], strict=True):
        assert holds(elasticity, arc(demand, price))
        assert elasticity.estimate == pytest.approx(arc(demand, price), rel=0.2)
    paid, mean = curve.willingness_to_pay, 8 * np.log1p(np.exp(33 / 8))
    assert holds(paid.median, 33)
    assert paid.median.estimate == pytest.approx(33, abs=1)
    assert (paid.median_bounds.low, paid.median_bounds.high) == (30, 40)
    assert holds(paid.mean, mean)
    assert paid.mean.estimate == pytest.approx(mean, abs=1)
    above = logistic(33)(np.arange(10, 51, 10))
    assert paid.mean_bounds.low == pytest.approx(10 * above.sum(), abs=0.01)
    assert paid.capped_mean_bounds.high == pytest.approx(10 * (1 + above[:-1].sum()), abs=0.01)
    assert (paid.depends_on_tail, paid.mean_bounds.high) == (True, np.inf)
    assert "depends on the unseen tail" in str(curve)


def test_closed_intervals_need_no_tail():
    table = {"low": [0, 10, 20], "high": [10, 20, 40], "n": [200, 500, 300]}
    curve = rv.demand_curve(rv.read_log(table, lower="low", upper="high", count="n"))
    bounds = curve.willingness_to_pay.mean_bounds
    assert [bounds.low, bounds.high] == pytest.approx([11, 24], abs=1e-6)
    assert "unseen tail" not in str(curve)


def test_each_group_has_its_own_curve_in_the_command(tmp_path, capsys):
    file, medians = tmp_path / "log.csv", {"north": 24, "south": 36, "west": 30}
    offers({name: logistic(m) for name, m in medians.items()}).to_csv(file, index=False)
    flags = ["--price=price", "--bought=bought", "--count=n", "--features=region", "--by=region"]
    assert main(["demand", str(file), *flags, "--where=region <> 'west'", "--json"]) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert list(groups) == ["north", "south"]
    for name, group in groups.items():
        paid = group["willingness_to_pay"]
        assert paid["median"]["estimate"] == pytest.approx(medians[name], abs=1)
        assert paid["mean_bounds"]["high"] is None
        truth = arc(logistic(medians[name]), 30)
        assert group["elasticity"][2]["estimate"] == pytest.approx(truth, rel=0.2)


@pytest.fixture(scope="module")
def insurer():
    random = np.random.default_rng(0)
    premium = np.round(500 * random.lognormal(0, 0.5, 6_000))
    loading = random.choice([1.0, 1.1, 1.2], len(premium))
    bought = random.random(len(premium)) < logistic(1.15, 0.1)(loading)
    table = {"premium": premium, "price": np.round(premium * loading, 2), "bought": bought}
    log = rv.read_log(table, **PRICES, features="premium")
    return rv.evaluate(log, {"up": "premium * 1.25"}, family="plain")


def test_a_curve_is_in_multiples_of_a_reference(insurer):
    curve = rv.demand_curve(insurer.log, fit=insurer.fit)
    assert (curve.prices, curve.scale, curve.reference) == ([1, 1.1, 1.2], "multiple", "premium")
    assert all(curve.identified)
    assert curve.npmle == pytest.approx(logistic(1.15, 0.1)(np.array(curve.prices)), abs=0.03)
    assert holds(curve.willingness_to_pay.median, 1.15)
    assert holds(curve.elasticity[1], arc(logistic(1.15, 0.1), 1.1))
    assert rv.demand_curve(insurer.log, 550, fit=insurer.fit).scale == "price"


@pytest.mark.parametrize("plot", ["demand", "revenue", "prior", "support", "predictive"])
def test_plots_are_in_multiples_of_a_reference(insurer, plot):
    from matplotlib.figure import Figure

    ax = getattr(rv.reporting, f"plot_{plot}")(insurer, ax=Figure().add_subplot())
    assert "multiple of premium" in ax.get_xlabel()
    assert 0.9 < ax.get_xlim()[0] < 1 < 1.2 < ax.get_xlim()[1] < 1.3
