"""Logs of processes with hidden types: targets, contexts and counts that fit no population."""

import numpy as np
import pytest
from scipy import stats

import revelation as rv
from revelation.evaluation.compatibility import refuted
from revelation.evaluation.minorants import Counts, sharp_bounds
from revelation.processes import bandit_feedback, instrument, posted_price, right_censoring
from tests.identification.test_papers import CONTRADICTION, EFFECT, TRIAL, table


def width(figure):
    return figure.upper - figure.lower


def test_contexts_that_say_nothing_leave_an_unlogged_price_as_open_as_it_was():
    def value(contexts):
        process = posted_price([10, 20, 30], {10: 0.5, 30: 0.5}, contexts=contexts)
        log = process.simulate([0.2, 0.6, 0.1, 0.1], rows=50_000)
        return rv.evaluate(log, 20).policies[0].value

    one, many = value(None), value(range(100))
    assert (many.lower, many.upper) == pytest.approx((one.lower, one.upper), abs=0.3)
    assert many.lower < 4


def test_so_they_do_where_no_two_types_are_alike():
    def values(contexts):
        log = bandit_feedback([0, 1], contexts=contexts).simulate([0.25] * 4, rows=20_000)
        targets = {"both": rv.mean(lambda r: r[0] * r[1]), "one": rv.mean(lambda r: r[1])}
        return [policy.value for policy in rv.evaluate(log, targets, prior=1).policies]

    # The share for whom both succeed is uniform from 0 to ½, and the other target is identified.
    for one, many in zip(values(None), values(range(8)), strict=True):
        assert width(many) == pytest.approx(width(one), rel=0.1)


def test_counts_that_no_population_gives_are_refused_with_the_inequality():
    with pytest.raises(
        rv.InputError, match=r"\(0, 0\) \| 0\) \+ P\(\(0, 1\) \| 1\) ≤ 1.* 1.1\..*0.1%"
    ):
        rv.evaluate(TRIAL.log(CONTRADICTION), {"effect": EFFECT})
    spread = {(*key, x): n // 50 for key, n in CONTRADICTION.items() for x in range(50)}
    with pytest.raises(rv.InputError, match="over 50 contexts"):
        rv.evaluate(instrument(contexts=range(50)).log(spread), {"effect": EFFECT})


def test_a_long_list_of_prices_is_tested_without_a_list_of_inequalities():
    shop = posted_price(range(1, 151))
    refused, sold = shop.records[0], shop.records[-1]
    with pytest.raises(rv.InputError, match="No population fits"):
        rv.evaluate(shop.log([refused, sold], [50, 50]), 1)


def test_counts_that_miss_by_chance_get_an_interval():
    counts = table((510, 170, 160, 160), (180, 500, 160, 160))
    assert not rv.identify(TRIAL, EFFECT, observed=counts).compatible
    bounds = rv.evaluate(TRIAL.log(counts), {"effect": EFFECT})["effect"].bounds
    edge = table((500, 180, 160, 160), (180, 500, 160, 160))
    low, high = rv.identify(TRIAL, EFFECT, observed=edge).bounds
    assert low - 0.15 < bounds.lower < low <= high < bounds.upper < high + 0.15


@pytest.mark.parametrize("rows", [20, 2_000])
def test_at_the_edge_of_compatibility_the_test_keeps_its_level(rows):
    (channel,), random = TRIAL.channels.values(), np.random.default_rng(rows)
    edge = table((0.5, 0.2, 0.15, 0.15), (0.2, 0.5, 0.15, 0.15))
    logs = random.multinomial(rows, [edge[r[:2]] / 2 for r in channel.records], 200)
    refusals = sum(refuted(Counts(channel, counts), 0.2) is not None for counts in logs)
    assert refusals <= stats.binom(200, 0.2).ppf(0.999)


def test_the_luck_of_many_contexts_does_not_add_up():
    """In every context, both of Fréchet's lower bounds are 0, and so is the truth."""
    (channel,), random = bandit_feedback([0, 1]).channels.values(), np.random.default_rng(0)
    rewards, misses = dict.fromkeys(range(80), np.array([0.0, 0, 0, 1])), 0
    for log in random.multinomial(200, [0.25] * 4, (20, 80)):
        samples = {x: Counts(channel, counts) for x, counts in enumerate(log)}
        bounds = sharp_bounds(samples, rewards, dict.fromkeys(samples, np.eye(4)), (0, 1), 0.95)
        misses += bounds.lower > 0 or bounds.upper < 0.5
        assert bounds.upper < 0.55
    assert misses <= stats.binom(20, 0.05).ppf(0.999)


def test_conditional_means_and_quantiles_climb_the_ladder(tmp_path):
    population = np.random.default_rng(0).dirichlet(np.full(16, 2))
    targets = {
        "treated": rv.mean(lambda p: p.outcome[0], given=lambda p: p.takes[1]),
        "seen": rv.mean(lambda p: p.outcome[1], given=lambda p: p.takes[1]),
        "median": rv.quantile(lambda p: p.outcome[1] - p.outcome[0], 0.5),
        "assign": 1,
    }
    log = instrument().simulate(population, 20_000)
    result, counts = (
        rv.evaluate(log, targets),
        dict(zip(log.process.records, log.parts.whole.totals, strict=True)),
    )
    for policy in result.policies:
        exact = rv.identify(log.process, targets[policy.name], observed=counts)
        assert (policy.bounds.low, policy.bounds.high) == pytest.approx(exact.bounds, abs=1e-5)
        assert (policy.status == "identified") == exact.identified
        outer, inner = policy.revealed_bounds, policy.bounds
        assert outer.lower <= inner.lower <= policy.true_value <= inner.upper <= outer.upper
    successes, failures = counts[1, (1, 1), None], counts[1, (1, 0), None]
    exact = stats.binomtest(successes, successes + failures).proportion_ci()
    for figure in (result["seen"].bounds, result["seen"].value):
        assert (figure.lower, figure.upper) == pytest.approx(exact, abs=0.002)
    assert [policy.lift is None for policy in result.policies] == [True, True, True, False]

    rv.report(result, tmp_path / "trial.html")
    assert "The log puts “treated” between" in (tmp_path / "trial.html").read_text()
    rv.save(result, tmp_path / "trial.nc")
    again = rv.load(tmp_path / "trial.nc")
    assert again.to_dict() == result.to_dict()
    masses = again.datatree.posterior["population"].sel(context=0).to_numpy()
    rewards = [reward[1] for reward in log.process.rewards]
    assert masses @ rewards == pytest.approx(result.draws["value"][..., 3])


def test_a_mean_can_be_the_baseline_of_another():
    log = right_censoring([1, 2, 3]).simulate([0.2, 0.3, 0.1, 0.4], 20_000)
    one, two = (rv.mean(lambda time, t=t: time > t) for t in (1, 2))
    (policy,) = rv.evaluate(log, {"two": two}, baseline=one).policies
    for figure in (policy.lift, policy.lift_bounds):
        assert -0.32 < figure.lower < -0.3 < figure.upper < -0.28
