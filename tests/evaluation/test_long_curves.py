"""A long log's curve takes a shortcut between logged prices, which must not change it."""

import numpy as np
import pytest

import revelation as rv
from revelation.evaluation import between
from revelation.evaluation.methods.demand import Demand
from revelation.logs import sample


@pytest.mark.parametrize("rising", [False, True])
def test_prices_in_gaps_get_what_a_pass_over_every_row_gives(monkeypatch, rising):
    monkeypatch.setattr(sample, "SIZE", 2_000)
    rng, rows = np.random.default_rng(0), 4_000
    x = rng.normal(size=rows)
    # Half of the customers were never offered 30, so their gaps are wider.
    price = np.where(x > 0, rng.choice([20.0, 40], rows), rng.choice([20.0, 30, 40], rows))
    bought = (30 + 5 * x + 8 * rng.logistic(size=rows) >= price) != rising
    columns = {"x": x, "price": price, "bought": bought}
    log = rv.read_log(columns, price="price", bought="bought", features="x", rising=rising)
    prices, options = [15, 18, 20, 20.1, 25, 29.9, 33, 39, 44, 50], {"family": "plain"}

    whole, flat = [], Demand.flat

    def counted(method, prices):
        whole.extend(abs(prices) if method.log.parts is log.parts else [])
        return flat(method, prices)

    monkeypatch.setattr(Demand, "flat", counted)
    quick = rv.demand_curve(log, prices, **options).to_dict()
    assert sorted(whole)[1:-1] == [20, 30, 40]
    monkeypatch.setattr(between, "_on_a_grid", lambda method: False)
    full = rv.demand_curve(log, prices, **options).to_dict()

    assert quick["unsupported_share"] == pytest.approx(full["unsupported_share"])
    for ours, theirs in zip(quick["bounds"], full["bounds"], strict=True):
        assert ours == pytest.approx(theirs)
    for ours, theirs in zip(quick["posterior"], full["posterior"], strict=True):
        width = theirs["upper"] - theirs["lower"]
        assert ours == pytest.approx(theirs, abs=0.05 * width)
