"""Each family, split and score against a market or a refit whose truth is known."""

import jax
import numpy as np
import pytest
from scipy.special import expit

import revelation as rv
from revelation.demand import inference
from revelation.demand.design import Design
from revelation.demand.likelihood import log_probability
from revelation.evaluation import bias
from revelation.evaluation.misfit import misfit

PRICES = np.arange(21.0, 70, 3)


def shop(valuation, rows, seed=0, prices=PRICES):
    rng = np.random.default_rng(seed)
    x, z = rng.standard_normal((2, rows))
    price = rng.choice(prices, rows)
    columns = {"x": x, "z": z, "price": price, "bought": valuation(x, z, rng) >= price}
    return rv.read_log(columns, price="price", bought="bought", features=["x", "z"])


def smooth(x, z, rng):
    return 45 + 7 * x + 3 * np.sin(z) + rng.logistic(0, 8, len(x))


def heaped(x, z, rng):
    exact = smooth(x, z, rng)
    return np.where(rng.random(len(x)) < 0.6, 10 * np.round(exact / 10), exact)


def three_crowds(x, z, rng):
    return rng.choice([27, 45, 63], len(x)) + 4 * x + rng.normal(0, 2.5, len(x))


def even_noise(x, z, rng):
    return 45 + 10 * x + rng.uniform(-15, 15, len(x))


def jumping(x, z, rng):
    return 35 + 16 * (x > 0.4) + 12 * (x < -0.5) * (z > 0) + rng.logistic(0, 6, len(x))


def curve_error(valuation, log, family):
    rng = np.random.default_rng(99)
    truth = (valuation(*rng.standard_normal((2, 400_000)), rng)[:, None] >= PRICES).mean(axis=0)
    few = log.sample
    fitted = rv.fit(log, family=family).posterior.at_knots(few.features, len(few)).mean(axis=1)
    return np.sqrt(np.mean((fitted - truth) ** 2))


@pytest.mark.parametrize(
    ("valuation", "family"),
    [(heaped, "stepped"), (three_crowds, "crowds"), (even_noise, "valuation")],
)
def test_a_family_wins_the_market_that_it_is_for(valuation, family):
    log = shop(valuation, 12_000)
    fit = rv.fit(log, family=[family, "plain"])
    assert [c["family"] for c in fit.diagnostics["families"]] == [family]
    # Sampling alone gives each price's own share an error of about 0.016.
    assert curve_error(valuation, log, family) < 0.012


def splits_of(log):
    return Design.learn(log.sample.rows, log.sample.weight).splits


def test_jumps_with_the_features_are_found_where_they_are():
    found = splits_of(shop(jumping, 12_000))
    cuts = sorted(tuple(cut for cut in split.cuts if np.isfinite(cut)) for split in found)
    assert len(cuts) == 2
    assert cuts[0] == pytest.approx((-0.5, 0.0), abs=0.06)
    assert cuts[1] == pytest.approx((0.4,), abs=0.06)


def test_smooth_markets_seldom_get_a_split():
    # At the stated rate of 2%, more than 3 of 40 has a probability under 1%.
    assert sum(bool(splits_of(shop(smooth, 3_000, seed))) for seed in range(40)) <= 3


def test_a_fit_with_splits_is_saved_whole(tmp_path):
    log = shop(jumping, 6_000)
    fit = rv.fit(log, family="plain")
    assert fit.posterior.design.splits
    rv.save(fit, tmp_path / "fit.nc")
    again = rv.evaluate(log, "36 + 15 * (x > 0)::int", fit=rv.load(tmp_path / "fit.nc"))
    assert again.policies == rv.evaluate(log, "36 + 15 * (x > 0)::int", fit=fit).policies


@jax.enable_x64()
def test_the_leave_one_out_score_is_that_of_real_refits():
    sample = shop(smooth, 80).sample
    data = inference.Data(Design.learn(sample.rows, sample.weight), sample, 1.0)
    fit = inference._fit([data.short], {}, rv.demand.FAMILIES["plain"])
    [chunk], prior, score = data.short, fit.mode.prior, 0.0
    held = type(prior)(prior.mean, prior.precision, ())
    whole = inference._searched(fit.density, held, [data.short])
    for row in range(len(sample)):
        rest = type(chunk)(chunk.x, chunk.a, chunk.side, chunk.weight * (np.arange(1024) != row))
        mode = inference.search(
            lambda theta, rest=rest: fit.density.quadratic(theta, [rest]),
            fit.mode.theta,
            held,
            1e-6,
        )
        logits = np.asarray(fit.density.linearised(mode.theta, chunk.x, chunk.a)[0])
        score += log_probability(logits, chunk.side)[row]
    assert whole.optimism == pytest.approx(whole.total - score, rel=0.15)
    # Learning the scales from the same rows costs more.
    assert fit.optimism > whole.optimism > 2


def test_the_scale_of_the_bias_is_learned_from_the_log():
    def median_scale(valuation):
        log = shop(valuation, 30_000)
        scales = bias.scales(misfit(log, rv.fit(log, family="plain").posterior, 1.0), 10_000)
        return bias._PRODUCTS[np.searchsorted(scales[1].cumsum(), 0.5)]

    assert median_scale(lambda x, z, rng: 45 + 7 * x + rng.logistic(0, 8, len(x))) < bias._USUAL
    assert median_scale(heaped) > 1


def test_with_a_reference_price_demand_is_read_in_multiples():
    rng = np.random.default_rng(0)
    listed = np.round(np.exp(5 + rng.standard_normal(6_000)), 2)
    multiple = rng.choice([1.0, 1.1, 1.2], len(listed))
    bought = rng.random(len(listed)) < expit(1 - 8 * np.log(multiple))
    columns = {"listed": listed, "price": np.round(listed * multiple, 2), "bought": bought}
    log = rv.read_log(columns, price="price", bought="bought", features=["listed"])
    fit = rv.fit(log, family="plain")
    assert fit.posterior.design.knots == pytest.approx([1.0, 1.1, 1.2])
    value = rv.evaluate(log, "listed * 1.15", fit=fit).policies[0].value
    assert value.estimate == pytest.approx(1.15 * listed.mean() * expit(1 - 8 * np.log(1.15)), 0.05)
