"""Simulation-based calibration (Talts et al. 2018) of each family and each way of inference.

    python -m benchmarks.calibration

Draw a family's parameters from its NumPyro prior, simulate a log, fit that family, and find the
true mean demand's place among the posterior draws. In a calibrated fit that place is uniform.
"""

import jax
import numpy as np
from numpyro import handlers
from scipy.stats import kstest

import revelation as rv
from benchmarks.tables import record
from revelation.demand.design import Design
from revelation.evaluation.draws import within

PRICES = np.linspace(20, 60, 5)


def places(family, rows, runs, inference):
    """For each run, the share of the draws under the truth; NaN where the fit was refused."""
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=rows), "z": rng.normal(size=rows)}
    columns["price"] = rng.choice(PRICES, rows)

    def read(bought):
        given = {**columns, "bought": bought}
        return rv.read_log(given, price="price", bought="bought", features=["x", "z"])

    log = read(rng.random(rows) < 0.5)
    design, features = Design.learn(log.sample.rows, log.sample.weight), log.parts.whole.features
    x, a = design.customers(features, rows), design.prices(PRICES[:, None])
    with jax.enable_x64():
        prior = jax.vmap(lambda key: handlers.seed(rv.demand.FAMILIES[family], key)(x, a))
        logits = jax.jit(prior)(jax.random.split(jax.random.key(0), runs))
        demands = np.broadcast_to(jax.nn.sigmoid(logits), (runs, len(PRICES), rows))
    for run, demand in enumerate(demands):
        offered = demand[np.searchsorted(PRICES, columns["price"]), np.arange(rows)]
        try:
            fit = rv.fit(read(rng.random(rows) < offered), family=family, inference=inference)
        except rv.ConvergenceError:
            yield np.nan
            continue
        at, posterior = run % len(PRICES), fit.posterior
        price, weight = np.full((1, rows), PRICES[at]), np.full((1, rows), 1 / rows)
        [draws] = posterior.totals(features, price, weight, run)
        yield np.mean(within(draws, 0, 1, posterior.linearised) < demand[at].mean())


def summary(family, rows, runs, inference):
    found = np.array(list(places(family, rows, runs, inference)))
    kept = found[~np.isnan(found)]
    return {
        "family": family,
        "inference": inference,
        "rows": rows,
        "runs": runs,
        "refused": runs - len(kept),
        "in central 50%": np.mean(np.abs(kept - 0.5) < 0.25),
        "in central 95%": np.mean(np.abs(kept - 0.5) < 0.475),
        "uniformity p": kstest(kept, "uniform").pvalue,
    }


if __name__ == "__main__":
    fast = [summary(family, 1_000, 400, "laplace") for family in rv.demand.FAMILIES]
    record("calibration", fast + [summary(f, 100, 100, "nuts") for f in ("plain", "dirichlet")])
