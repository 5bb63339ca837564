"""ArviZ's usual checks, and the plain NumPyro model with its prior at untried prices."""

import arviz_stats as azs
import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, log_likelihood
from scipy.special import expit

import revelation as rv
from revelation.demand import gaps
from revelation.demand.bridge import Bridge

ROWS = 1_000


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    x, z = rng.standard_normal((2, ROWS))
    price = rng.choice([22.0, 33.0, 44.0, 66.0], ROWS)
    bought = rng.random(ROWS) < expit(x + 0.35 * z**2 - 3 * np.log(price / 38))
    return {"x": x, "z": z, "price": price, "bought": bought}


@pytest.fixture(scope="module")
def log(columns):
    return rv.read_log(columns, price="price", bought="bought", features=["x", "z"])


@pytest.fixture(scope="module")
def fits(log):
    return {family: rv.fit(log, family=family) for family in ("plain", "stepped")}


@pytest.fixture(scope="module")
def trees(log, fits):
    return {family: fit.to_arviz(log) for family, fit in fits.items()}


@pytest.mark.filterwarnings(
    "ignore:Estimated shape parameter of Pareto", "ignore:The inplace keyword"
)
def test_scores_and_weights_agree_with_arviz(log, fits, trees):
    table = azs.compare(trees, method="BB-pseudo-BMA")
    together = rv.fit(log, family=list(fits)).diagnostics["families"]
    weights = {checks["family"]: checks["weight"] for checks in together}
    for family, fit in fits.items():
        score = fit.diagnostics["families"][0]["leave_one_out"]
        assert score == pytest.approx(azs.loo(trees[family]).elpd, abs=1.5)
        assert weights.get(family, 0) == pytest.approx(table["weight"][family], abs=0.1)


def test_the_tree_holds_the_log_and_predicts_it(columns, trees):
    tree = trees["stepped"]
    assert np.array_equal(tree["observed_data"]["bought"], columns["bought"])
    assert np.array_equal(tree["constant_data"]["offer"], columns["price"])
    predicted = tree["posterior_predictive"]["bought"].mean(["chain", "draw"])
    assert predicted.mean() == pytest.approx(columns["bought"].mean(), abs=0.02)
    assert np.corrcoef(predicted, columns["bought"])[0, 1] > 0.5
    spread = {g: float(tree[g]["bought"].mean("row").std()) for g in tree.children if "pred" in g}
    assert spread["prior_predictive"] > 5 * spread["posterior_predictive"]
    demand = azs.summary(tree, var_names="demand")["mean"].astype(float).to_numpy()
    raw = [columns["bought"][columns["price"] == a].mean() for a in (22, 33, 44, 66)]
    assert demand == pytest.approx(raw, abs=0.06)


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")
def test_power_scaling_finds_a_prior_that_fights_the_data(log, trees):
    def prior_sensitivity(tree):
        return float(azs.psense(tree, var_names="rise", group="prior")["rise"])

    tight = rv.fit(log, family="plain", prior_scales={"rise": 0.03})
    assert prior_sensitivity(trees["plain"]) < 0.05 < prior_sensitivity(tight.to_arviz(log))


@pytest.mark.filterwarnings("ignore::UserWarning:arviz_plots")
def test_the_plots_draw(trees):
    import arviz_plots as azp

    tree = trees["plain"]
    for drawn in (
        azp.plot_trace(tree, var_names=["rise"], backend="matplotlib"),
        azp.plot_ppc_pava(tree, backend="matplotlib"),
        azp.plot_ppc_tstat(tree, group="prior_predictive", t_stat="mean", backend="matplotlib"),
    ):
        assert drawn.viz["figure"].item().axes[0].has_data()
    pyplot.close("all")


def test_what_cannot_be_given_is_refused(log, fits):
    with pytest.raises(rv.InputError, match="Fit it alone"):
        fits["plain"].to_arviz(log, "crowds")
    table = {"price": [1, 1, 2, 2], "bought": [1, 0, 1, 0], "n": [6e5, 4e5, 4e5, 6e5]}
    long = rv.read_log(table, price="price", bought="bought", count="n")
    with pytest.raises(rv.InputError, match="another log"):
        fits["plain"].to_arviz(long)
    with pytest.raises(rv.InputError, match="fewer draws"):
        rv.fit(long, family="plain").to_arviz(long)


def test_the_plain_model_observes_each_row(columns, log):
    model = rv.demand.model(log, "plain")
    trace = handlers.trace(handlers.seed(model, 0)).get_trace()
    assert np.array_equal(trace["outcomes"]["value"], columns["bought"])
    drawn = {n: s["value"][None] for n, s in trace.items() if s.get("is_observed") is False}
    assert log_likelihood(model, drawn)["outcomes"].shape == (1, ROWS)


@jax.enable_x64()
def test_nuts_on_the_plain_model_gives_the_curve_at_untried_prices():
    table = {"price": [22, 22, 44, 44], "bought": [1, 0, 1, 0], "n": [6e3, 4e3, 2e3, 8e3]}
    log, asked = rv.read_log(table, price="price", bought="bought", count="n"), [18, 22, 31, 50]
    kernel = NUTS(rv.demand.model(log, "plain", prices=asked))
    run = MCMC(kernel, num_warmup=300, num_samples=3_000, progress_bar=False)
    run.run(jax.random.key(0))
    drawn = np.asarray(run.get_samples()["demand"])
    assert (np.diff(drawn, axis=1) <= 0).all()
    for draws, closed in zip(
        drawn.T, rv.demand_curve(log, asked, family="plain", level=0.8).posterior, strict=True
    ):
        assert np.quantile(draws, [0.1, 0.9]) == pytest.approx(
            [closed.lower, closed.upper], abs=0.015
        )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(price=st.floats(12, 130), kind=st.integers(0, 4), roughness=st.sampled_from([0.5, 1, 3]))
def test_whole_curves_have_the_closed_form_at_each_price(price, kind, roughness):
    """For a family whose logit is a line in the price, asked about other prices too."""
    knots, rng, draws = np.array([22.0, 44.0, 66.0]), np.random.default_rng(0), 20_000
    asked = np.array([price, 15.0, 22.0, 30.0, 41.0, 55.0, 70.0, 100.0])
    moved = Bridge.of(knots, asked, roughness).drawn(np.eye(5)[kind], draws, rng)
    assert (moved[:, 2] == 22).all()
    assert (np.diff(moved[:, 1:], axis=1) >= -1e-9).all()
    sides = np.r_[-np.inf, knots, np.inf][np.searchsorted(knots, price) + np.arange(2)]
    prices = np.array([[sides[0]], [price], [sides[1]]])
    if np.isclose(knots, price).any():
        return

    def demand(price):
        return expit(2 - price / 20)

    demands = demand(np.array([prices[0], gaps.bent(prices, knots), prices[2]]))
    score, turn = rng.standard_normal((2, draws))
    chance = gaps.Chance(score, np.full(draws, kind), np.exp(gaps.DRIFT * roughness * turn), turn)
    place = gaps.places(
        gaps.pooled(prices, demands, np.ones(1), np.zeros(1), knots), chance, roughness
    )
    closed = demands[2] + place * (demands[0] - demands[2])
    for share in (0.1, 0.5, 0.9):
        low, high = np.quantile(closed, [share - 0.03, share + 0.03])
        assert low - 0.003 <= np.quantile(demand(moved[:, 0]), share) <= high + 0.003


def test_a_declared_list_of_prices_has_the_prior_of_a_price_log():
    process = rv.processes.posted_price([18, 22, 31, 44, 50], {22: 0.5, 44: 0.5})
    log = process.simulate([0.3, 0.1, 0.2, 0.2, 0.05, 0.15], rows=20_000)
    declared = rv.evaluate(log, [18, 31, 50], level=0.8)
    logged = rv.evaluate(log, [18, 31, 50], level=0.8, family="plain")
    assert declared.method != logged.method
    for own, other in zip(declared.policies, logged.policies, strict=True):
        ends, span = (other.value.lower, other.value.upper), other.value.upper - other.value.lower
        assert (own.value.lower, own.value.upper) == pytest.approx(ends, abs=0.25 * span)


def straight(x, a):
    level = numpyro.sample("level", dist.Normal(0, 3))
    slope = numpyro.sample("price", dist.HalfNormal(10))
    return numpyro.deterministic("logit", level - slope * a.scaled)


def test_the_plain_model_takes_a_count_of_zero_and_a_deterministic_site():
    table = {"price": [22, 22, 44, 44], "bought": [1, 0, 1, 0], "n": [6, 4, 0, 8]}
    log = rv.read_log(table, price="price", bought="bought", count="n")
    model = rv.demand.model(log, straight, prices=[22, 44])
    values = {"level": 1.0, "price": 3.0, "market": 0.5, "turn": 0.0, "gaps": np.zeros(1)}
    trace = handlers.trace(handlers.substitute(model, values)).get_trace()
    assert np.asarray(trace["demand"]["value"]) == pytest.approx(expit([1, -2]), rel=1e-5)
    site = trace["outcomes"]
    total = float((site["scale"] * site["fn"].log_prob(site["value"])).sum())
    assert total == pytest.approx(np.log(expit([1, -1, 2])) @ [6, 4, 8], rel=1e-5)


def test_a_loaded_fit_of_exact_values_and_an_own_family_gives_the_same_tree(tmp_path):
    value = np.round(np.random.default_rng(0).logistic(40, 5, 200), 2)
    log = rv.read_log({"low": value, "high": value}, lower="low", upper="high")
    fit = rv.fit(log, family=straight)
    rv.save(fit, tmp_path / "fit.nc")
    tree = fit.to_arviz(log, straight, draws=5)
    loaded = rv.load(tmp_path / "fit.nc", family=straight).to_arviz(log, draws=5)
    assert np.allclose(tree["log_likelihood"]["interval"], loaded["log_likelihood"]["interval"])
    assert (tree["posterior"]["price_"] > 0).all()
    assert tree["prior"]["price_"].size == tree["posterior"]["price_"].size


def test_whole_curves_never_rise_past_the_end_prices():
    bridge = Bridge.of(np.array([1.0, 100.0]), np.linspace(-50, 300, 71), 1.0)
    assert (np.diff(bridge.drawn(gaps.CHANCE, 500, np.random.default_rng(0))) >= -1e-9).all()
