"""Simulation-based calibration (Talts et al. 2018) of each family and each way of inference.

    python -m benchmarks.calibration

Draw a family's parameters from its NumPyro prior, simulate a log, fit that family, and find the
true mean demand's place among the posterior draws. In a calibrated fit that place is uniform, also
among the logs that meet any condition on their data. One is shown: that some bought at the price,
and some refused.
"""

import jax
import numpy as np
from scipy.stats import kstest

import revelation as rv
from benchmarks.tables import record
from revelation.demand.density import Density
from revelation.demand.design import Design
from revelation.demand.families import AVERAGED, FEATURELESS
from revelation.demand.inference import Data, infer
from revelation.demand.prior_draws import prior_draws
from revelation.evaluation.draws import within

PRICES = np.linspace(20, 60, 5)


def places(family, rows, runs, inference, features):
    """For each run that was not refused: the share of the draws under the truth, and whether both
    outcomes were seen at that price."""
    rng, model = np.random.default_rng(0), rv.demand.FAMILIES[family]
    columns = {"x": rng.normal(size=rows), "z": rng.normal(size=rows)}
    columns["price"] = rng.choice(PRICES, rows)

    def read(bought):
        given = {**columns, "bought": bought}
        return rv.read_log(given, price="price", bought="bought", features=["x", "z"][:features])

    log = read(rng.random(rows) < 0.5)
    design, known = Design.learn(log.sample.rows, log.sample.weight), log.parts.whole.features
    x, offer = design.customers(known, rows), np.searchsorted(PRICES, columns["price"])
    with jax.enable_x64():
        density = Density.of(model, {}, x, design.prices(PRICES[:, None]))[0]
    a = design.prices(np.tile(PRICES[:, None], (runs, 1, 1)))
    for run, demand in enumerate(prior_draws(density, x, a, rng)[0]):
        bought = rng.random(rows) < demand[offer, np.arange(rows)]
        log, at = read(bought), run % len(PRICES)
        try:
            posterior = infer(Data(design, log.sample, 1.0), log.parts, [model], {}, inference)
        except rv.ConvergenceError:
            continue
        price, weight = np.full((1, rows), PRICES[at]), np.full((1, rows), 1 / rows)
        [draws] = posterior.totals(known, price, weight, run)
        place = np.mean(within(draws, 0, 1, posterior.linearised) < demand[at].mean())
        yield place, 0 < bought[offer == at].mean() < 1


def summary(family, rows, runs, inference, features=2):
    place, mixed = np.transpose(list(places(family, rows, runs, inference, features)))
    central = np.abs(place - 0.5) < 0.475
    return {
        "family": family,
        "features": features,
        "inference": inference,
        "rows": rows,
        "runs": runs,
        "refused": runs - len(place),
        "in central 50%": np.mean(np.abs(place - 0.5) < 0.25),
        "in central 95%": central.mean(),
        "the same, with both outcomes": central[mixed > 0].mean(),
        "uniformity p": kstest(place, "uniform").pvalue,
    }


if __name__ == "__main__":
    lines = [summary(family, 1_000, 600, "laplace") for family in AVERAGED]
    lines += [summary(family, 1_000, 600, "laplace", 0) for family in (*FEATURELESS, "dirichlet")]
    record("calibration", [*lines, summary("plain", 100, 100, "nuts")])
