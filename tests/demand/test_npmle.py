"""The nonparametric curve, against R's DCchoice and interval, and against first principles."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression

import revelation as rv
from benchmarks.surveys import survey
from revelation.demand import npmle


def reference(folder, dataset, method, pattern):
    rows = pd.read_csv(folder / "reference_numbers.csv")
    rows = rows[(rows.dataset == dataset) & (rows.method == method)]
    found = rows.quantity.str.extract(pattern)[0].astype(float)
    assert found.count() >= 4
    return found.dropna().to_numpy(), rows.value[found.notna()].to_numpy()


@pytest.mark.parametrize(
    ("name", "method"),
    [(name, "turnbull.db") for name in ("naturalpark", "carson_db", "albemarle_pamlico")]
    + [
        (name, method)
        for name in ("naturalpark", "carson_sb", "kristrom", "albemarle_pamlico")
        for method in ("turnbull.sb", "kristrom")
    ],
)
def test_curves_match_r(shared_data, name, method):
    prices, expected = reference(shared_data, name, method, r"^S\(([1-9]\d*)\)")
    curve = npmle.of_log(survey(shared_data, name, method == "turnbull.db"))
    assert curve.least(prices) == pytest.approx(expected, abs=1e-4)
    assert curve.most(prices) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("group", ["Rad", "RadChem"])
def test_masses_of_general_intervals_match_r(shared_data, group):
    rows = pd.read_csv(shared_data / "bcos.csv").query("treatment == @group")
    curve = npmle.of_log(rv.read_log(rows, lower="left", upper="right"))
    starts, masses = reference(shared_data, f"bcos:{group}", "icfit tight", r"^mass\((\d+);")
    assert curve.start.tolist() == starts.tolist()
    assert curve.mass == pytest.approx(masses, abs=1e-4)
    if group == "Rad":
        published = [0.0463, 0.0334, 0.0887, 0.0708, 0.0926, 0.0818, 0.1209, 0.4656]
        assert curve.mass == pytest.approx(published, abs=5e-5)


@given(st.lists(st.tuples(st.integers(1, 8), st.booleans()), min_size=1, max_size=40))
def test_single_offers_give_the_isotonic_fit(offers):
    price, bought = np.array(offers, float).T
    log = rv.read_log({"price": price, "bought": bought}, price="price", bought="bought")
    expected = IsotonicRegression(increasing=False).fit_transform(price, bought)
    assert npmle.of_log(log).least(price) == pytest.approx(expected, abs=1e-6)


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 4)), min_size=1, max_size=30))
def test_no_valuation_deserves_more_mass(rows):
    """The condition for a maximum of the likelihood (Gentleman and Geyer 1994)."""
    lower, width = np.array(rows, float).T
    upper = lower + width
    curve = npmle.turnbull(lower, upper, np.ones(len(rows)))

    def inside(v):
        return (lower[:, None] == v) | ((lower[:, None] <= v) & (v < upper[:, None]))

    chance = inside((curve.start + curve.stop) / 2) @ curve.mass
    assert curve.mass.sum() == pytest.approx(1)
    assert (inside(np.arange(0, 14, 0.5)).T @ (1 / chance)).max() < len(rows) * (1 + 1e-4)


@pytest.mark.parametrize(
    ("name", "method"),
    [(name, "turnbull.db") for name in ("naturalpark", "carson_db", "albemarle_pamlico")]
    + [(n, "turnbull.sb") for n in ("naturalpark", "carson_sb", "kristrom", "albemarle_pamlico")],
)
def test_bounds_of_willingness_to_pay_match_r(shared_data, name, method):
    rows = pd.read_csv(shared_data / "reference_numbers.csv")
    r = rows[(rows.dataset == name) & (rows.method == method)].set_index("quantity").value
    log = survey(shared_data, name, method == "turnbull.db")
    paid = rv.demand_curve(log, 10, family="plain").willingness_to_pay
    capped = paid.capped_mean_bounds
    assert paid.mean_bounds.low == pytest.approx(r["mean_KM"], rel=1e-4)
    assert (capped.low + capped.high) / 2 == pytest.approx(r["mean_SK"], rel=1e-4)
    assert (paid.median_bounds.low, paid.median_bounds.high) == (r["median_lo"], r["median_hi"])
