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


def test_valuations_far_from_zero_have_the_right_mean():
    """All lie near 500, so nearly the whole mean is from the gap under the first price."""
    table = offers({"all": logistic(500)}, prices=(485, 495, 505, 515))
    curve = rv.demand_curve(rv.read_log(table, **PRICES, count="n"), family="plain")
    assert holds(curve.willingness_to_pay.mean, 500)
    assert curve.willingness_to_pay.mean.estimate == pytest.approx(500, abs=3)


def test_a_median_that_the_bounds_do_not_show_is_explained():
    def notes(*shares):
        table = offers(
            {"all": dict(zip((10, 20, 30, 40, 50), shares, strict=True)).get}, customers=200
        )
        curve = rv.demand_curve(rv.read_log(table, **PRICES, count="n"), family="plain")
        return curve.willingness_to_pay, " ".join(str(curve).split())

    paid, text = notes(0.8, 0.55, 0.505, 0.2, 0.1)
    assert paid.median.estimate < paid.median_bounds.low == 30
    assert "The median's estimate lies outside its sharp bounds" in text
    text = notes(0.95, 0.9, 0.85, 0.8, 0.7)[1]
    assert "The median seems to lie above every logged price" in text
    assert "prefer the median" not in text
    assert "The median seems to lie below" in notes(0.1, 0.08, 0.06, 0.04, 0.02)[1]


def test_a_curve_is_saved_opened_and_reported(tmp_path, capsys):
    file, saved, page = (str(tmp_path / name) for name in ("log.csv", "curve.nc", "curve.html"))
    offers({"<i>north": logistic(24), "south": logistic(36)}).to_csv(file, index=False)
    flags = ["--price=price", "--bought=bought", "--count=n", "--features=region", "--by=region"]
    assert main(["demand", file, *flags, "--family=plain", "--save", saved]) == 0
    first = capsys.readouterr().out
    assert main(["open", saved, "--report", page]) == 0
    assert capsys.readouterr().out == first
    assert rv.load(saved).groups["south"].willingness_to_pay.mean_bounds.high == np.inf
    html = (tmp_path / "curve.html").read_text()
    assert "<th>willingness to pay</th>" in html
    assert "region &lt;i&gt;north" in html


def test_a_curve_shows_the_latest_period_where_the_best_price_has_moved():
    months = {"2026-01-01": logistic(15, 4), "2026-06-01": logistic(45, 4)}
    table = offers(months, customers=500).rename(columns={"region": "day"})
    curve = rv.demand_curve(rv.read_log(table, **PRICES, count="n", features="day"), family="plain")
    assert curve.latest.willingness_to_pay.median.estimate == pytest.approx(45, abs=1.5)
    assert curve.document()[0].startswith("The best price has moved")


def test_the_mean_allows_for_customers_who_would_buy_at_no_price():
    table = offers({"all": lambda p: 0.9 * logistic(500, 6)(p)}, prices=(485, 495, 505, 515))
    curve = rv.demand_curve(rv.read_log(table, **PRICES, count="n"), family="plain")
    assert holds(curve.willingness_to_pay.mean, 0.9 * 500)
