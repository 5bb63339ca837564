"""Inference on plain NumPyro models that know nothing of demand, against exact posteriors."""

from functools import partial

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

from revelation.errors import InputError
from revelation.inference import nuts
from revelation.inference.flat import FlatModel
from revelation.inference.laplace import search
from revelation.inference.shrinkage import shrunk
from revelation.inference.weights import pseudo_bma


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


def fitted(model, *args):
    flat, prior = FlatModel.of(model, {}, *args)
    return flat, search(lambda at: flat.expand_others(at, *args), prior.mean, prior, 1e-6)


def regression(slopes, x, y):
    mean = x @ slopes()
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Normal(mean, 1.0), obs=y)


def test_laplace_is_exact_for_a_normal_regression():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 3)), rng.normal(size=50)
    law = dist.Normal(np.zeros(3), 2.0).to_event(1)
    flat, mode = fitted(partial(regression, lambda: numpyro.sample("slopes", law)), x, y)
    covariance = np.linalg.inv(x.T @ x + np.eye(3) / 4)
    assert mode.theta == approx(covariance @ x.T @ y)
    assert mode.covariance == approx(covariance)
    assert mode.looks_normal(lambda at: flat.log_density(at, x, y), np.ones(3))


def test_learned_scales_shrink_useless_slopes_and_spare_the_useful_one():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 20))
    y = 2 * x[:, 0] + rng.normal(size=100)
    _, mode = fitted(partial(regression, lambda: shrunk("slopes", range(20), 0.6)), x, y)
    unshrunk = np.linalg.lstsq(x, y)[0]
    assert mode.theta[0] == approx(unshrunk[0], rel=0.1)
    assert np.linalg.norm(mode.theta[1:]) < 0.7 * np.linalg.norm(unshrunk[1:])


def test_nuts_gives_the_conjugate_posterior_of_a_rate():
    def poisson(counts):
        rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
        numpyro.sample("counts", dist.Poisson(rate), obs=counts)

    counts = np.array([0, 1, 0, 2])
    draws, _ = nuts.sample(*fitted(poisson, counts), counts)
    shares = [0.05, 0.5, 0.95]
    exact = stats.gamma.ppf(shares, 2 + 3, scale=1 / (1 + 4))
    assert np.quantile(np.exp(draws), shares) == approx(exact, rel=0.1)


def test_a_discrete_parameter_is_refused():
    with pytest.raises(InputError, match="'coin' is discrete"):
        FlatModel.of(lambda: numpyro.sample("coin", dist.Bernoulli(0.5)), {})


def test_a_lead_counts_for_less_when_the_rows_disagree():
    scores, counts = np.array([2.0, 0.0]), np.ones(100)
    noisy = np.random.default_rng(0).normal(size=(2, 100))
    assert pseudo_bma(scores, 0 * noisy, counts)[0] == approx(stats.logistic.cdf(2))
    assert 0.5 < pseudo_bma(scores, noisy, counts)[0] < 0.6
