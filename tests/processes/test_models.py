from functools import partial

import jax
import numpy as np
import pytest
from numpyro import handlers
from numpyro.infer import Predictive
from numpyro.infer.util import log_density

import revelation as rv
from revelation import processes
from revelation.processes import independent_set_model, one_action_model, revealed_sets

ROWS, POPULATION = 20_000, [0.2, 0.3, 0.4, 0.1]
PRICING = processes.posted_price([10, 20, 30], {10: 0.5, 20: 0.3, 30: 0.2})
BANDIT = processes.bandit_feedback([10, 20, 30], PRICING.logging, rewards=PRICING.rewards)
SETS = processes.independent_sets(
    [10, 20, 30], {frozenset({10, 20}): 0.4, frozenset({30}): 0.6}, rewards=PRICING.rewards
)


def run(model, *arguments):
    return handlers.trace(handlers.seed(model, 0)).get_trace(*arguments)


def sampled(trace):
    return [name for name, site in trace.items() if site["type"] == "sample"]


def assert_mean(estimates, truth):
    assert np.mean(estimates) == pytest.approx(truth, abs=4 * np.std(estimates) / np.sqrt(ROWS))


def test_s_follows_the_steps_and_its_estimator_finds_the_value():
    trace = run(one_action_model, BANDIT, POPULATION, ROWS)
    assert sampled(trace) == ["context", "reward", "action"]
    a, reward, p = (np.asarray(trace[name]["value"]) for name in ("a", "rewards", "p"))
    assert_mean(reward * (a == 1) / p, 10)


def test_independent_sets_follow_the_steps_and_hide_the_other_rewards():
    trace = run(independent_set_model, SETS, POPULATION, ROWS)
    assert sampled(trace) == ["context", "reward", "revealed"]
    members, rewards = (np.asarray(trace[name]["value"]) for name in ("members", "rewards"))
    assert np.array_equal(np.isnan(rewards), ~members)
    assert_mean(np.nan_to_num(rewards[:, 1]) / 0.4, 10)


def test_dependent_sets_follow_the_steps_and_the_estimator_needs_the_hidden_vector():
    trace = run(PRICING.model, POPULATION, ROWS)
    assert sampled(trace) == ["context", "reward", "action", "revealed"]
    vector, rewards = (np.asarray(trace[name]["value"]) for name in ("reward", "rewards"))
    inclusion = np.array([0.8, 0.3, 0.3, 0.5])
    assert_mean(np.nan_to_num(rewards[:, 1]) / inclusion[vector], 10)


def test_predictive_draws_a_population_when_none_is_given():
    draws = Predictive(partial(PRICING.model, rows=3), num_samples=500)(jax.random.key(0))
    assert draws["revealed"].shape == (500, 3)
    # Each mass of a flat Dirichlet on four vectors has sd 0.194.
    assert np.mean(np.asarray(draws["population"]), axis=0) == pytest.approx(0.25, abs=0.035)


def test_conditioning_gives_the_declared_joint_probability():
    def probability(revealed):
        at = revealed_sets(PRICING).index(frozenset(revealed))
        sites = {"context": 0, "reward": 2, "action": 1, "revealed": at}
        model = handlers.condition(PRICING.model, {k: np.array([v]) for k, v in sites.items()})
        return np.exp(log_density(model, (POPULATION,), {}, {})[0])

    assert probability({10, 20}) == pytest.approx(0.4 * 0.3, rel=1e-5)
    assert probability({20, 30}) == 0


def test_each_context_draws_from_its_own_population_and_policy():
    process = processes.posted_price(
        [10, 20, 30], {"new": 10, "old": 30}, contexts={"new": 0.25, "old": 0.75}
    )
    trace = run(process.model, {"new": [1, 0, 0, 0], "old": [0, 0, 0, 1]}, ROWS)
    x, vector, a = (np.asarray(trace[name]["value"]) for name in ("x", "reward", "a"))
    assert np.array_equal(vector, 3 * x)
    assert np.array_equal(a, 2 * x)
    assert_mean(x, 0.75)


@pytest.mark.parametrize("model", [one_action_model, independent_set_model])
def test_a_simpler_model_refuses_a_process_that_it_would_misdescribe(model):
    with pytest.raises(rv.InputError, match="this process"):
        run(model, PRICING, POPULATION)
