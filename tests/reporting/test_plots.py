"""Each plot draws the numbers that it claims to, and stays readable."""

import io
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import revelation as rv
from revelation import reporting
from revelation.demand import priors
from revelation.evaluation.demo import shop
from revelation.evaluation.scale import Scale
from revelation.propensities.reference import Reference
from revelation.reporting.prior import prior_demand

PLOTS = [getattr(reporting, name) for name in reporting.__all__ if name.startswith("plot_")]
LONG = r"The price in $ before $ tax, \frac{ as it stood on the till when the offer was made"


def drawn(plot, source, **options):
    return plot(source, ax=Figure((7, 4), layout="constrained").add_subplot(), **options)


def layer(ax, start):
    [found] = [artist for artist in ax.get_children() if str(artist.get_label()).startswith(start)]
    return found


def span(band, x):
    """The ends of a filled band, or of one of several vertical bars, at x."""
    points = np.concatenate([path.vertices for path in band.get_paths()])
    heights = points[np.isclose(points[:, 0], x), 1]
    return heights.min(), heights.max()


def offered(prices, policies=40, **keywords):
    frame, valuation = shop(3_000)
    price = prices(np.random.default_rng(1), frame)
    frame = {**frame, LONG: price, "bought": valuation >= price}
    log = rv.read_log(frame, price=LONG, bought="bought", features=["age", "member"], **keywords)
    return rv.evaluate(log, policies, family="plain")


def test_demand_shows_the_curve_the_bounds_and_the_data(pricing, columns):
    ax, curve = (
        drawn(reporting.plot_demand, pricing),
        rv.demand_curve(pricing.log, 45, fit=pricing.fit),
    )
    rates = [(a, columns["bought"][columns["price"] == a].mean()) for a in range(20, 61, 10)]
    np.testing.assert_allclose(layer(ax, "observed").get_offsets(), rates)
    for name, figure in (("posterior", curve.posterior[0]), ("sharp", curve.bounds[0])):
        assert span(layer(ax, name), 45) == pytest.approx((figure.lower, figure.upper), abs=1e-3)


@pytest.mark.parametrize("margin", [None, "price - 42", "price - age"])
def test_revenue_agrees_with_evaluate(columns, pricing, margin):
    log = rv.read_log(
        columns, price="price", bought="bought", features=["age", "member"], margin=margin
    )
    result = rv.evaluate(log, [40, 45], fit=pricing.fit)
    ax = drawn(reporting.plot_revenue, result)
    for price, policy in zip([40, 45], result.policies, strict=True):
        ends = policy.bounds.lower, policy.bounds.upper
        assert span(layer(ax, "sharp"), price) == pytest.approx(ends)
        assert np.interp(price, *ax.lines[0].get_data()) == pytest.approx(
            policy.value.estimate, abs=0.01
        )


@pytest.mark.parametrize("kind", ["pricing", "bandit", "process"])
def test_the_ladder_shows_each_rung(request, kind):
    result = request.getfixturevalue(kind)
    ax = drawn(reporting.plot_ladder, result)
    bars = [tuple(bar[:, 0]) for bar in layer(ax, "sharp bounds").get_segments()]
    assert bars == [(policy.bounds.low, policy.bounds.high) for policy in result.policies]
    values = layer(ax, "value").get_offsets()[:, 0].tolist()
    assert values == [policy.value.estimate for policy in result.policies]


def test_support_is_per_customer(columns):
    result = offered(lambda rng, frame: rng.choice([20, 30, 40], 3_000) + 20 * frame["member"])
    members = columns["member"].mean()
    shares = layer(drawn(reporting.plot_support, result), "could have").get_offsets()[:, 1]
    np.testing.assert_allclose(shares, [1 - members, 1 - members, 1, members, members])


def test_support_in_a_general_log_is_per_policy(bandit):
    bars = drawn(reporting.plot_support, bandit).containers[0]
    assert [bar.get_width() for bar in bars] == [1, 0, 1]


@pytest.mark.parametrize("kind", ["pricing", "process"])
def test_inclusion_keeps_its_mean(request, kind, names):
    result = request.getfixturevalue(kind)
    steps = layer(drawn(reporting.plot_inclusion, result, name=names[1]), "posterior mean")
    mean = result.inclusion_probability(names[1])["estimate"].mean()
    assert steps.get_data().values.mean() == pytest.approx(mean)


def test_the_prior_is_the_one_that_was_fitted(log, pricing):
    prices, flat = np.array([20.0, 40.0, 60.0]), Scale(Reference(), 1.0)
    tight = rv.fit(log, family="plain", prior_scales=dict.fromkeys(["intercept", "linear"], 0.01))
    usual, narrow = (prior_demand(fit.posterior, log, prices, flat) for fit in (pricing.fit, tight))
    assert (np.diff(usual) <= 0).all()
    assert usual[:, 1].std() > 0.1 * priors.SCALES["intercept"]
    assert narrow[:, 1].std() < usual[:, 1].std() / 3


def test_the_predictive_check_shows_a_wrong_shape():
    def misses(bought):
        table = {"price": np.repeat([10, 20, 30, 40, 50], 2), "bought": [1, 0] * 5}
        table["n"] = np.ravel([bought, 10_000 - np.array(bought)], "F")
        log = rv.read_log(table, price="price", bought="bought", count="n")
        ax = drawn(reporting.plot_predictive, rv.evaluate(log, 20, family="plain"))
        ends = [(*span(layer(ax, "95%"), x), y) for x, y in layer(ax, "observed").get_offsets()]
        return sum(not least <= y <= most for least, most, y in ends)

    assert misses([8_808, 7_311, 5_000, 2_689, 1_192]) == 0
    assert misses([9_000, 8_900, 3_000, 2_900, 2_800]) >= 3


@pytest.mark.parametrize("prices", [[30, 50], np.linspace(10, 80, 200)], ids=["2", "200"])
def test_long_names_stay_text_and_inside_the_figure(prices):
    result = offered(lambda rng, _: rng.choice(prices, 3_000), {LONG: 30, "W" * 300: 90})
    found = rv.optimize(result.log, fit=result.fit)
    for plot in PLOTS:
        ax = drawn(plot, found if plot is reporting.plot_frontier else result)
        ax.figure.savefig(io.BytesIO(), format="svg")  # Mathtext would fail on the name.
        ax.figure.draw_without_rendering()  # Lay it out for the renderer that measures it.
        used = ax.get_tightbbox()
        assert ax.get_position().width > 0.4
        assert -2 < used.x0 < used.x1 < ax.figure.bbox.x1 + 2


def test_intervals_and_rising_acceptance_are_drawn_in_the_users_direction():
    frame, wage = shop(3_000)
    low = np.floor(wage / 20) * 20
    frame |= {"low": low, "high": low + 20}
    log = rv.read_log(frame, lower="low", upper="high", features=["age", "member"], rising=True)
    result = rv.evaluate(log, 40, family="plain")
    prices, shares = drawn(reporting.plot_demand, result).lines[0].get_data()
    assert np.interp(40, prices, shares) == pytest.approx(np.mean(wage < 40), abs=0.02)
    assert (np.diff(shares) >= 0).all()
    tenths = layer(drawn(reporting.plot_predictive, result), "observed").get_offsets()
    assert tenths[:, 1].sum() == pytest.approx(0, abs=1e-9)


def test_one_call_makes_its_own_figure_and_changes_no_setting(pricing):
    with pyplot.rc_context():
        pyplot.switch_backend("agg")
        before = dict(matplotlib.rcParams)
        ax = reporting.plot_demand(pricing)
        assert pyplot.gcf() is ax.figure
        assert dict(matplotlib.rcParams) == before
        pyplot.close(ax.figure)


def test_a_plot_against_price_needs_a_price_log(bandit, pricing):
    for source in (bandit, replace(pricing, log=None), "offers.csv"):
        with pytest.raises(rv.InputError, match="needs a price log"):
            reporting.plot_demand(source)
