"""A price for each product."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import revelation as rv
from benchmarks import firms
from revelation.cli.app import main
from revelation.decisions.pooling import pool
from tests.decisions.shops import PLAIN, PRICES, demand, holds, offers, read
from tests.decisions.test_flat import Halves
from tests.decisions.test_safe import best, reopened
from tests.rewards.test_earnings import log_of


@pytest.mark.parametrize("spread", [0.1, 0.5, 2.0])
def test_pooling_is_calibrated_and_free_of_luck(spread):
    rng, t = np.random.default_rng(0), np.tile([-0.1, 0.1], (1_000, 1))
    truth = 1 + rng.normal(0, 0.3, (1_000, 1)) + rng.normal(0.2, spread, (1_000, 1)) * t
    error = truth - 1 + rng.normal(0, 0.1, t.shape)
    pooled = pool(
        np.ones(t.shape), error, np.tile(np.eye(2) / 100, (1_000, 1, 1)), t, np.ones(1_000)
    )
    gain = np.eye(2)[pooled.mean.argmax(axis=1)] - [1, 0]
    mean, variance = pooled.of(np.eye(2)[[1] * 1_000] - [1, 0])
    assert np.mean(np.abs(mean - np.diff(truth)[:, 0]) < 1.96 * variance**0.5) > 0.92
    total, variance = pooled.total(gain, np.full(1_000, 1e-3))
    earned = (gain * truth).sum(axis=1).mean()
    assert abs(total - earned) < 3 * variance**0.5
    assert earned > ((np.eye(2)[error.argmax(axis=1)] - [1, 0]) * truth).sum(axis=1).mean() - 1e-3


def test_each_of_300_products_gets_one_of_its_own_prices(tmp_path):
    firm = firms.retailer(0, rows=12_000)
    found = best(log_of(firm), **firm.options)
    price = reopened(found, tmp_path).policy({"sku": firm.columns["sku"]})
    assert (price == firm.arms).any(axis=0).all()
    assert (len(found.table), found.price) == (300, None)
    assert found.table.set_index("sku")["price"][firm.columns["sku"]].tolist() == price.tolist()
    assert holds(found.best.value, firm.value(price))
    assert holds(found.best.lift, firm.value(price) - firm.value(firm.today))
    truth = pd.Series(firm.earns(price)).groupby(firm.columns["sku"]).mean()
    assert np.mean([holds(row.value, truth[sku]) for sku, row in found.groups.items()]) > 0.9
    with pytest.raises(rv.InputError, match="row 2: 'new' was not in the log"):
        found.policy({"sku": ["P1", "new"]})


@pytest.fixture(scope="module")
def towns():
    columns = offers()
    return columns | {
        "town": np.select([columns["x"] < -1, columns["x"] > 1], ["Ulm", "Zug"], "Pau")
    }


def test_groups_that_differ_get_their_own_best_and_share_a_conversion(towns):
    log = read(towns, features=None)
    found = best(log, by="town", baseline=15)
    assert {name: row.price for name, row in found.groups.items()} == {
        "Pau": 15,
        "Ulm": 10,
        "Zug": 25,
    }
    assert [row.change for row in found.groups.values()] == [False, True, True]
    rewards = [point.reward.estimate for point in found.frontier]
    assert rewards == sorted(rewards)
    assert len(rewards) > 2
    assert rewards[-1] == pytest.approx(found.best.value.estimate, abs=found.winners_curse + 1e-9)
    kept = best(log, by="town", min_conversion=0.8)
    assert 0.8 <= kept.best.conversion.estimate < found.frontier[0].conversion.estimate
    assert holds(kept.best.conversion, demand(kept.policy(towns), towns["x"]).mean())
    halves = [log.parts.whole.take(np.arange(at, 3_000, 2)) for at in (0, 1)]
    parted = best(replace(log, parts=Halves(halves), _kept={}), by="town", baseline=15)
    assert parted.table["value"].tolist() == pytest.approx(found.table["value"].tolist(), rel=1e-3)


def test_the_logged_prices_are_valued_at_what_they_earned():
    """Among many prices with uneven rewards, pooling must not move a plain mean."""
    rng = np.random.default_rng(0)
    price = rng.choice(np.arange(5.0, 25), 4_000)
    bought = rng.random(4_000) < 0.6 - price / 60
    columns = {"price": price, "bought": bought, "x": np.arange(4_000) % 2}
    columns["paid"] = bought * price * rng.lognormal(0, 1, 4_000)
    found = best(read(columns, reward="paid", randomised=True), by="x")
    logged = found.best.value.estimate - found.best.lift.estimate
    assert logged == pytest.approx(columns["paid"].mean(), rel=0.005)


def test_groups_with_a_reference_get_multiples_within_their_limits():
    firm = firms.insurer(0, rows=3_000)
    firm.columns["loyal"] = firm.columns["tenure"] > 4
    found = best(log_of(firm), by="loyal", ceiling="premium * 1.05")
    assert [(row.price, row.multiplier) for row in found.groups.values()] == [(None, 1.05)] * 2
    assert (found.policy(firm.columns) <= 1.05 * firm.today + 1e-9).all()


def test_the_command_writes_the_table(towns, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(towns).to_csv("log.csv", index=False)
    flags = [f"--{flag}={value}" for flag, value in PLAIN.items()]
    flags += ["--price=price", "--bought=bought", "--by=town", "--output=out.csv"]
    flags += ["--where=town <> 'Pau'", "--save=found.nc", "--save-rows"]
    assert main(["optimize", "log.csv", *flags, "--report=page.html"]) == 0
    written = pd.read_csv("out.csv")
    assert written["town"].tolist() == ["Ulm", "Zug"]
    assert set(written["price"]) <= set(PRICES)
