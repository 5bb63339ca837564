"""The demand models and their inference, against exact answers and against each other."""

import arviz_stats
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.infer.util import log_density
from pytest import approx  # noqa: PT013
from scipy import stats

import revelation as rv
from revelation.demand import likelihood
from revelation.demand.design import Design
from revelation.evaluation.demo import shop
from revelation.inference import laplace


def read(rows=1_000, seed=0):
    columns = shop(rows, seed)[0]
    return rv.read_log(columns, price="price", bought="bought", features=["age", "member"])


@pytest.fixture(scope="module")
def log():
    return read()


def straight(x, a):
    slope = numpyro.sample("slope", dist.HalfNormal(10.0))
    effects = numpyro.sample("effects", dist.Normal(0.0, 1.0).expand([2]).to_event(1))
    return numpyro.sample("level", dist.Normal(0.0, 5.0)) + x.linear @ effects - slope * a.scaled


@pytest.mark.parametrize("name", rv.demand.FAMILIES)
def test_every_family_is_monotone_under_its_prior(log, name):
    design = Design.learn(log.sample.rows, log.sample.weight)
    x = design.customers(log.sample.features[::20], len(log.sample.features[::20]))
    a = design.prices(np.linspace(5, 90, 69)[:, None])
    with jax.enable_x64():
        draw = jax.jit(jax.vmap(lambda key: handlers.seed(rv.demand.FAMILIES[name], key)(x, a)))
        demand = np.asarray(jax.nn.sigmoid(draw(jax.random.split(jax.random.key(0), 50))))
    assert np.diff(demand, axis=1).max() < 1e-12
    assert np.median(demand[:, 0] - demand[:, -1]) > 0.1


def test_interval_probabilities_hold_far_in_the_tail():
    logits, side = (
        np.array([[-20.0, 45.0, 3.0], [-21.0, 44.0, 0.0]]),
        np.array([[1, 1, 1], [-1, -1, 0]]),
    )
    expected = [-20 + np.log1p(-np.exp(-1)), -44 + np.log1p(-np.exp(-1)), stats.logistic.logcdf(3)]
    assert likelihood.log_probability(logits, side) == approx(expected)


def test_written_derivatives_equal_automatic_ones():
    rng = np.random.default_rng(0)
    side = np.array([[1.0, 0, 1, 1], [0, -1, -1, -1]])
    start, jacobian = np.sort(rng.normal(size=(2, 4)), axis=0)[::-1], rng.normal(size=(2, 4, 3))

    def total(theta):
        return likelihood.log_probability(start + jacobian @ theta, side).sum()

    directions, slope, curvature = likelihood.derivatives(start, jacobian, side)
    with jax.enable_x64():
        gradient, hessian = jax.grad(total)(jnp.zeros(3)), jax.hessian(total)(jnp.zeros(3))
    assert np.einsum("tr,trp->p", slope, directions) == approx(np.asarray(gradient))
    assert np.einsum("tr,trp,trq->pq", -curvature, directions, directions) == approx(
        np.asarray(hessian)
    )


def test_the_plain_numpyro_model_has_the_bernoulli_likelihood(log):
    values = {"slope": 4.0, "level": 2.5, "effects": np.zeros(2)}
    trace = log_density(rv.demand.model(log, straight), (), {}, values)[1]
    columns = shop(1_000)[0]
    chance = stats.logistic.cdf(2.5 - 4 * (columns["price"] - 20) / 40)
    expected = stats.bernoulli.logpmf(columns["bought"], chance).sum()
    site = trace["outcomes"]
    assert site["fn"].log_prob(site["value"]).sum() == approx(expected, rel=1e-5)


def test_laplace_agrees_with_nuts_on_a_model_of_ones_own(log):
    fast, slow = (
        rv.evaluate(log, [30, 50], family=straight, inference=way) for way in ("laplace", "nuts")
    )
    assert slow.diagnostics["families"][0]["r_hat"] < 1.03
    a, b = (result.draws["value"].reshape(-1, 2) for result in (fast, slow))
    assert (np.abs(a.mean(axis=0) - b.mean(axis=0)) < 0.3 * b.std(axis=0)).all()
    assert a.std(axis=0) == approx(b.std(axis=0), rel=0.15)


def test_the_dirichlet_family_gives_the_conjugate_posterior():
    """With one price, the masses below, in and above the only step are Dirichlet(1, 2, 1)."""
    columns = {"price": [10, 10], "bought": [1, 0], "n": [3, 9]}
    log = rv.read_log(columns, price="price", bought="bought", count="n")
    fit = rv.fit(log, family="dirichlet", inference="nuts")
    draws = fit.posterior.totals(log.sample.features, np.array([[10.0]]), np.ones((1, 1)), 0)[0]
    shares = [0.05, 0.5, 0.95]
    assert np.quantile(draws, shares) == approx(stats.beta.ppf(shares, 3 + 3, 1 + 9), abs=0.015)


def test_a_fit_that_stops_early_is_repaired_or_refused(monkeypatch):
    expected = rv.evaluate(read(), 40, family=straight).policies[0].value
    monkeypatch.setattr(laplace, "MAX_STEPS", 2)
    with pytest.raises(rv.ConvergenceError, match="did not converge"):
        rv.evaluate(read(), 40, family=straight, inference="laplace")
    repaired = rv.evaluate(read(), 40, family=straight)
    assert repaired.diagnostics["families"][0]["inference"] == "nuts"
    assert repaired.policies[0].value.estimate == approx(expected.estimate, abs=0.2)


def test_a_model_whose_demand_rises_is_refused(log):
    def rising(x, a):
        return numpyro.sample("level", dist.Normal(0.0, 1.0)) + a.scaled

    with pytest.raises(rv.InputError, match="rises with the price"):
        rv.fit(log, family=rising)


@pytest.mark.parametrize(
    ("family", "cause"),
    [
        (lambda x, a: numpyro.sample("y", dist.Normal(), obs=0.0) - a.scaled, "observes 'y'"),
        (lambda x, a: numpyro.sample("k", dist.Poisson(1.0)) - a.scaled, "'k' is discrete"),
        (lambda x, a: [numpyro.sample("level", dist.Normal())], "must return logit"),
        (lambda x, a: -a.scaled, "at least one parameter"),
    ],
)
def test_a_model_that_is_no_family_is_refused(log, family, cause):
    with pytest.raises(rv.InputError, match=cause):
        rv.fit(log, family=family)


def test_a_tiny_prior_scale_switches_features_off(log):
    def spread(**scales):
        posterior = rv.fit(log, family="plain", prior_scales=scales).posterior
        return posterior.demand(log.sample.features, len(log.sample), np.array([[40.0]])).std()

    assert spread(linear=1e-5) < 0.001 < 0.1 < spread()


def test_a_wrong_shape_still_converges_to_the_truth():
    """Half of these customers round their valuation, which a straight line cannot follow."""
    columns, valuation = shop(400_000)
    columns["price"] = np.where(columns["price"] == 50, 41.0, columns["price"])
    columns["bought"] = valuation >= columns["price"]
    log = rv.read_log(columns, price="price", bought="bought", features=["age", "member"])
    for policy in rv.evaluate(log, [40, 41], family=straight, level=0.999).policies:
        price = float(policy.name)
        assert policy.value.lower < np.mean(price * (valuation >= price)) < policy.value.upper
        assert policy.value.upper - policy.value.lower < 0.6


@pytest.mark.filterwarnings("ignore:Dataset.to_array is deprecated")  # Inside arviz-plots 1.3.
def test_the_draws_work_with_arviz(log):
    import arviz_plots
    import matplotlib.pyplot as plt

    result = rv.evaluate(log, {"a": 40, "b": 45}, family="plain")
    summary = arviz_stats.summary(result.datatree, round_to=6)
    assert summary.loc["value[a]", "mean"] == approx(result["a"].value.estimate, abs=1e-4)
    assert summary["r_hat"].max() < 1.01
    arviz_plots.plot_forest(result.datatree, backend="matplotlib")
    plt.close("all")


def test_the_seed_decides_the_answer(log):
    first, again, other = (
        rv.evaluate(given, 45, family="plain", seed=seed).to_dict()
        for given, seed in ((log, 1), (read(), 1), (log, 2))
    )
    assert first == again != other


def test_another_length_compiles_nothing_and_new_policies_fit_nothing(log, caplog):
    first = rv.evaluate(log, [40, 45], family="plain")
    with jax.log_compiles():
        rv.evaluate(read(2_345, seed=1), [30, 35, "age"], family="plain")
    assert not [line for line in caplog.messages if "Compiling" in line]
    assert rv.evaluate(log, 50, family="plain").fit is first.fit
