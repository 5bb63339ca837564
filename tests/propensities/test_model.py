"""The model of the logging policy by itself, against logs whose true chances are known."""

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

from benchmarks import businesses
from revelation.propensities import wording
from revelation.propensities.claims import Claims
from revelation.propensities.evidence import ERROR_RATE
from revelation.propensities.model import learn_actions, learn_prices
from revelation.propensities.overlap import Borders, Counts, overlap
from revelation.propensities.rows import Rows
from revelation.propensities.strata import lacking_level


def frame(features):
    columns = (pl.Series(name, values) for name, values in features.items())
    return pl.DataFrame(x if x.dtype == pl.String else x.cast(pl.Float64) for x in columns)


def learned(features, price, sign=1.0, **claims):
    rows = Rows(frame(features), np.asarray(price, float), np.ones(len(price)))
    return learn_prices(rows, lambda term: term(rows), Claims(**claims), sign)


def chance(model, features, price):
    features = frame(features)
    label = model.label(features, np.broadcast_to(price, len(features)))
    return model.chances.table()[model.line(features, len(features)), label] * (label >= 0)


EXPERIMENTS = [*businesses.EXPERIMENTS, *businesses.TUNING[0]]


@pytest.mark.parametrize("make", EXPERIMENTS, ids=lambda make: make.__name__)
def test_an_experiment_gets_weights_near_the_true_ones(make):
    business = make(np.random.default_rng(0))
    model = learned(business.features, business.price)
    assert not model.rule
    for name, true in business.chance.items():
        found = chance(model, business.features, business.offers(name))
        assert found.min() > 0
        weight = np.isclose(business.price, business.offers(name)) / found
        assert weight.mean() == approx(1, abs=0.01)
        assert np.mean(weight**2) < 1.5**2 * np.mean(1 / np.asarray(true))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (businesses.price_table, "by a rule on store and week"),
        (businesses.scoring_model, "by a rule on the features"),
        (businesses.tiers_on_many_features, "by a rule on the features"),
        (businesses.network_rule, "by a rule on the features"),
        (businesses.small_rule, "by a rule on the features"),
        (businesses.continuous_formula, "by a rule on the features"),
        (businesses.plain_test, "at random"),
        (businesses.capped_band, "at random within risk"),
        (businesses.rounded_loadings, "at random around premium"),
        (businesses.ramped_rollout, "at random, with odds that depend on day"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_one_sentence_says_how_prices_were_set(make, words):
    business = make(np.random.default_rng(0))
    assert wording.assignment(learned(business.features, business.price)) == words


def test_dependence_is_found_by_chance_no_more_often_than_stated():
    """Three searches each have the error rate: tables, cuts, and the scores' cuts."""
    found = []
    for rng in map(np.random.default_rng, range(200)):
        features = {"x": rng.normal(size=400), "z": rng.exponential(size=400)}
        features |= {"week": rng.integers(0, 8, 400), "town": rng.choice([*"abcde"], 400)}
        found.append(not learned(features, rng.choice([10, 20, 30], 400)).strata.constant)
    assert np.mean(found) <= 3 * ERROR_RATE


@pytest.mark.parametrize(("closed", "possible"), [(0.0, True), (0.25, False)])
def test_the_overlap_test_tells_rare_from_impossible(closed, possible):
    """Strata of 12 rows, whose rates spread down to 0.05, so many are empty by chance."""
    right = []
    for rng in map(np.random.default_rng, range(100)):
        rate = rng.uniform(0.05, 0.6, 1_000) * (rng.random(1_000) >= closed)
        hits = rng.binomial(12, rate)
        count = np.column_stack([12 - hits, hits]).ravel().astype(float)
        chances = overlap(
            Counts(np.flatnonzero(count), count[count > 0]), 2, True, Borders.TABLE, None
        )
        right.append((chances.table()[:-1, 1] > 0).all() == possible)
    assert np.mean(right) >= 1 - 3 * ERROR_RATE


@pytest.mark.parametrize(
    "rounded",
    [
        lambda x: x.round(2),
        np.round,
        np.floor,
        np.ceil,
        lambda x: np.floor(x) + 0.99,
        lambda x: x.round() - 0.01,
        lambda x: 5 * (x / 5).round(),
    ],
)
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_reference_is_found_under_any_rounding(rounded, sign):
    rng = np.random.default_rng(0)
    listed = rng.uniform(100, 900, 3_000).round(2)
    features = {"listed": listed, "income": listed + rng.normal(0, 50, 3_000)}
    model = learned(features, sign * rounded(listed * rng.choice([0.85, 1, 1.1], 3_000)), sign)
    assert model.reference.feature == "listed"
    assert sorted(sign * model.classes.centre) == approx([0.85, 1, 1.1])
    assert chance(model, features, sign * rounded(listed * 0.85)) == approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("make", [businesses.network_tiers, businesses.markdowns_ending_99])
def test_units_change_nothing(make):
    business = make(np.random.default_rng(1))
    price = np.where(np.arange(len(business.price)) % 9, business.price, business.price[0])
    scaled = {k: x if x.dtype.kind == "U" else 100 * x for k, x in business.features.items()}
    dollars, cents = learned(business.features, price), learned(scaled, 100 * price)
    assert chance(cents, scaled, 100 * price) == approx(chance(dollars, business.features, price))


def test_a_price_and_a_store_that_the_sample_missed_are_counted():
    rng = np.random.default_rng(0)
    store = np.r_[rng.choice(["a", "b"], 5_000), ["c"] * 30]
    price = np.where(store == "a", 10.0, 20.0) + rng.integers(0, 2, 5_030) + 5 * (store == "c")
    whole = Rows(frame({"store": store}), price, np.ones(5_030))
    model = learn_prices(whole.where(store != "c"), lambda term: term(whole), Claims(), 1.0)
    assert (chance(model, {"store": store}, 25.0) > 0).tolist() == (store == "c").tolist()


def test_many_actions_take_memory_by_the_row():
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 200, 30_000)
    action = 500 * shop + rng.integers(0, 3, 30_000)
    rows = Rows(frame({"shop": shop.astype(str)}), action, np.ones(30_000))
    model = learn_actions(rows, lambda term: term(rows), Claims(), 100_000)
    assert len(model.chances.key) == 600


@pytest.mark.parametrize(
    ("rows", "levels", "actions"), [(12, 2, 2), (60, 3, 4), (100, 40, 3), (300, 100, 5)]
)
def test_a_level_that_lacks_an_action_by_chance_is_seldom_a_finding(rows, levels, actions):
    found = []
    for rng in map(np.random.default_rng, range(200)):
        features = pl.DataFrame({"level": rng.integers(levels, size=rows).astype(str)})
        found.append(lacking_level(features, rng.integers(actions, size=rows), np.ones(rows)))
    assert np.mean([account is not None for account in found]) <= actions * ERROR_RATE
