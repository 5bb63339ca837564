import json

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats

import revelation as rv
from revelation.evaluation.minorants import Counts, sharp_bounds
from revelation.processes import bandit_feedback, full_information, posted_price

POPULATION = [0.2, 0.3, 0.4, 0.1]
GAP = posted_price([10, 20, 30], {10: 0.5, 30: 0.5})


def assert_law(draws, reference, weights=None):
    """The draws' distribution function is near the reference's at its deciles and tails."""
    levels = np.array([0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975])
    points = np.quantile(reference, levels, weights=weights, method="inverted_cdf")
    # Four standard errors of 600 independent draws.
    tolerance = 4 * np.sqrt(levels * (1 - levels) / 600)
    assert np.all(abs(np.mean(draws.ravel()[:, None] <= points, axis=0) - levels) < tolerance)


def test_the_ladder_at_an_unlogged_price():
    log = GAP.simulate(POPULATION, rows=1_000_000)
    result = rv.evaluate(log, {"twenty": 20, "thirty": 30, "logged": GAP.logging}, prior=1)
    twenty, thirty, logged = result.policies
    assert (twenty.status, thirty.status) == ("bounded", "identified")
    assert (twenty.revealed_bounds.low, twenty.revealed_bounds.high) == pytest.approx(
        (1, 18), abs=0.04
    )
    assert (twenty.bounds.low, twenty.bounds.high) == pytest.approx((2, 16), abs=0.05)
    # However many rows there are, the gap's mass keeps the flat prior's split.
    assert_law(result.draws["value"][..., 0], np.linspace(2, 16, 10_000))
    assert not any(twenty.estimators.values())
    assert thirty.bounds.low == thirty.bounds.high
    for estimate in (thirty.value, *thirty.estimators.values()):
        assert estimate.estimate == pytest.approx(3, abs=0.06)
    assert thirty.lift.estimate == pytest.approx(3 - 5.5, abs=0.06)
    assert (logged.lift.lower, logged.lift.upper) == (0, 0)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["rows"] == 1_000_000
    assert result.datatree.posterior["value"].shape == (4, 1000, 3)
    assert result.notes == ()


def test_the_posterior_of_full_information_is_the_conjugate_one():
    process = full_information(["a", "b"])
    records = [("a", reward) for reward in process.rewards]
    result = rv.evaluate(process.log(records, [5, 1, 0, 2]), "b", prior=[1, 2, 0.5, 0.5])
    assert_law(result.draws["value"], stats.beta(5.5, 6.5).ppf(np.linspace(0, 1, 10_000)))


def random_revelation(action, reward):
    shown = 0.7 if reward[action] else 0.2
    return {frozenset({action}): shown, frozenset(): 1 - shown}


@pytest.mark.parametrize(
    ("process", "prior"),
    [
        (posted_price([1, 2, 3, 4], {1: 0.3, 2: 0.3, 4: 0.4}), 0.3),
        (bandit_feedback([1, 2, 3], {1: 0.5, 3: 0.5}), 0.5),
        (rv.Process([1, 3], [[0, 0], [1, 0], [0, 2], [1, 1]], "uniform", random_revelation), 1),
    ],
    ids=["posted price", "bandit", "random revelation"],
)
def test_the_posterior_agrees_with_importance_sampling(process, prior):
    size, rng = len(process.rewards), np.random.default_rng(0)
    log = process.simulate(np.ones(size) / size, rows=30)
    masses = rng.dirichlet(np.full(size, prior), 200_000)
    likelihood = np.prod(
        (masses @ np.array(process.matrix(), float).T) ** log.parts.whole.totals, axis=1
    )
    values = masses @ [reward[3] for reward in process.rewards]
    assert_law(rv.evaluate(log, 3, prior=prior).draws["value"], values, likelihood)


def test_a_numpyro_prior_gives_its_own_posterior():
    process = posted_price([1, 2], {1: 1})
    log = process.log([(1, {1: 1}), (1, {1: 0, 2: 0})], [12, 8])
    result = rv.evaluate(log, 2, prior=dist.Dirichlet(np.array([1.0, 2.0, 6.0])))
    rng = np.random.default_rng(0)
    assert_law(result.draws["value"], 2 * rng.beta(20, 9, 100_000) * rng.beta(6, 2, 100_000))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (0, "at least 0.01"),
        ([1, 1], "a list of 4"),
        ("flat", "not 'flat'"),
        ({"new": 1}, "one entry for each"),
        (lambda: [0.5, 0.5, 0.5, 0.5], "4 probabilities that sum to 1"),
    ],
)
def test_a_bad_prior_is_refused(prior, message):
    with pytest.raises(rv.InputError, match=message):
        rv.evaluate(GAP.simulate(POPULATION), 20, prior=prior)


@pytest.mark.parametrize(
    ("process", "population", "rewards", "rows", "logs"),
    [
        (GAP, [0.2, 0.7, 0, 0.1], [0, 0, 20, 20], 30, 200),
        (GAP, [0.2, 0, 0.7, 0.1], [0, 0, 20, 20], 1000, 200),
        # The chance that both actions succeed is 0, at the kink of Fréchet's bound.
        (bandit_feedback([0, 1]), [0, 0.5, 0.5, 0], [0, 0, 0, 1], 1000, 20),
    ],
)
def test_the_bounds_interval_covers_a_value_at_its_very_end(
    process, population, rewards, rows, logs
):
    rewards, (channel,) = np.array(rewards, float), process.channels.values()
    truth, rng, misses = rewards @ population, np.random.default_rng(0), 0
    plausible = {None: rng.dirichlet(np.ones(4), 30)}
    for counts in rng.multinomial(rows, channel.probabilities(np.array(population)), logs):
        samples = {None: Counts(channel, counts)}
        bounds = sharp_bounds(samples, {None: rewards}, plausible, (0, rewards.max()), 0.95)
        misses += not bounds.lower <= truth <= bounds.upper
    assert misses <= stats.binom(logs, 0.05).ppf(0.999)


def test_contexts_are_weighted_and_only_the_blind_one_is_named():
    process = posted_price(
        [10, 20, 30], {"new": {10: 0.5, 30: 0.5}, "old": 20}, contexts={"new": 0.25, "old": 0.75}
    )
    log = process.simulate({"new": POPULATION, "old": [0, 0.2, 0.8, 0]}, rows=400_000)
    (policy,) = rv.evaluate(log, 20).policies
    assert (policy.bounds.low, policy.bounds.high) == pytest.approx((12.5, 16), abs=0.08)
    assert policy.true_value == 14.5
    assert policy.unsupported_share == pytest.approx(0.25, abs=0.005)
    assert "context is 'new'," in policy.reason


def test_an_action_without_a_record_yet_leaves_the_bounds_open():
    (policy,) = rv.evaluate(GAP.log([(10, {10: 10})], [20]), 30).policies
    assert (policy.bounds.low, policy.bounds.high) == (0, 30)
    assert "no record yet" in policy.notes[0]
    assert policy.estimators["snips"] is None


def test_counts_that_contradict_the_logging_policy_are_flagged():
    result = rv.evaluate(GAP.log([(10, {10: 10}), (30, {30: 0})], [20, 200]), 30)
    assert "very unlikely under the declared process" in result.notes[0]


def test_inclusion_probabilities_follow_what_each_row_revealed():
    process = posted_price([10, 20, 30], {10: 0.5, 20: 0.3, 30: 0.2})
    log = process.simulate(POPULATION, rows=20_000)
    frame = rv.evaluate(log, {"twenty": 20}).inclusion_probability("twenty")
    rows = list(log)
    assert list(frame.iloc[rows.index(process.record(30, process.rewards[3]))]) == [0.5] * 3
    # A sale at 20 leaves valuations 20 and 30, at odds of 4 to 1, with 0.3 and 0.5.
    sale = frame.iloc[rows.index(process.record(20, {10: 10, 20: 20}))]
    assert list(sale) == pytest.approx([0.34, 0.3, 0.5], abs=0.01)


def test_the_same_seed_gives_the_same_answer_in_any_row_order():
    log = GAP.simulate(POPULATION, rows=100)
    first, second = (rv.evaluate(GAP.log(rows), 20) for rows in (list(log), list(log)[::-1]))
    assert first.to_dict() == second.to_dict()


def test_an_evaluation_past_its_limit_is_refused():
    process = full_information(range(10))
    with pytest.raises(rv.InputError, match="limit is 3,000,000"):
        rv.evaluate(process.log(process.records[:1]), 0)


def test_shifting_many_pairs_at_once_keeps_the_posterior(monkeypatch):
    """Records show a value or only that it is at least some value, so each hazard is a beta."""
    from revelation.rewards.chains import Chains

    monkeypatch.setattr(Chains, "_augment", lambda self: None)
    monkeypatch.setattr(Chains, "_exchange", lambda self, fitted: None)
    rng, prior = np.random.default_rng(0), np.full(40, 0.5)
    exact, at_least = np.arange(40.0) % 3, np.full(40, 2.0)
    q = np.vstack([np.eye(40), np.triu(np.ones((40, 40)))])
    chains = Chains(q, np.r_[exact, at_least], prior, [], rng)
    draws = np.hstack([chains.sweep().copy() for _ in range(400)][100:])
    beyond = np.cumsum((prior + exact + at_least)[::-1])[-2::-1]
    hazards = rng.beta((prior + exact)[:-1], beyond, (20_000, 39))
    truth, found = np.cumprod(1 - hazards, axis=1).T, 1 - draws.cumsum(axis=0)[:-1]
    spread = truth.std(axis=1)
    assert found.mean(axis=1) / spread == pytest.approx(truth.mean(axis=1) / spread, abs=0.15)
    assert found.std(axis=1) == pytest.approx(spread, rel=0.15)
