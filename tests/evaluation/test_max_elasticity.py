"""The closed form under `max_elasticity`, against the linear program of the log's process."""

import json
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import revelation as rv
from revelation.cli.app import main

LIMIT, COST = 3, 12
GRID = [8, 10, 11, 13, 20, 22, 26, 27, 30, 33]
#: Sales of 100,000 offers at each logged price.
SOLD = {10: 40_000, 20: 20_000, 30: 6_500}
TABLE = pd.DataFrame(
    [(p, b, n if b else 100_000 - n) for p, n in SOLD.items() for b in (0, 1)],
    columns=["price", "bought", "n"],
)
ROLES = {"price": "price", "bought": "bought", "count": "n", "randomised": True}
LOG = rv.read_log(TABLE, margin=f"price - {COST}", **ROLES)
UNTRIED = [price for price in GRID if price not in SOLD]


@pytest.fixture(scope="module")
def fit():
    return rv.fit(LOG, family="plain")


def exact(target, versus=None):
    """The type is the valuation."""
    process = rv.Process.from_types(
        GRID,
        [0, *GRID],
        dict.fromkeys(SOLD, 1 / 3),
        lambda p, v: v >= p,
        lambda p, v: (p - COST) * (v >= p),
    )
    demand = {p: rv.mean(lambda v, p=p: v >= p) for p in GRID}
    assume = [demand[b] >= Fraction(a, b) ** LIMIT * demand[a] for a, b in pairwise(GRID)]
    table = {(p, bool(b)): n for p, b, n in TABLE.to_numpy().tolist()}
    return rv.identify(process, target, versus=versus, observed=table, assume=assume).bounds


def ends(bounds):
    return pytest.approx((bounds.low, bounds.high), abs=2e-3)


def test_bounds_below_between_and_above_the_logged_prices(fit):
    result, plain = (rv.evaluate(LOG, UNTRIED, fit=fit, max_elasticity=e) for e in (LIMIT, None))
    for price, policy, wider in zip(UNTRIED, result.policies, plain.policies, strict=True):
        assert exact(price) == ends(policy.bounds)
        assert exact(price, dict.fromkeys(SOLD, 1 / 3)) == ends(policy.lift_bounds)
        inner, outer = policy.bounds, wider.bounds
        assert (
            outer.lower
            <= inner.lower
            <= policy.value.lower
            < policy.value.upper
            <= inner.upper
            <= outer.upper
        )
    assert (plain["8"].bounds.low, result["8"].bounds.low) == pytest.approx((-4, -3.125))
    assert "elasticity is nowhere over 3" in result.assumptions[1]


@pytest.mark.parametrize("baseline", [11, 20, 26])
def test_lifts_from_a_baseline_in_the_same_gap_or_another(fit, baseline):
    prices = [8, 13, 22, 27]
    result = rv.evaluate(LOG, prices, baseline=baseline, fit=fit, max_elasticity=LIMIT)
    for price, policy in zip(prices, result.policies, strict=True):
        assert exact(price, baseline) == ends(policy.lift_bounds)


def test_a_policy_that_follows_the_logged_price(fit):
    (policy,) = rv.evaluate(LOG, "price * 1.1", fit=fit, max_elasticity=LIMIT).policies
    assert exact(dict.fromkeys([11, 22, 33], 1 / 3)) == ends(policy.bounds)


def test_a_limit_that_the_log_contradicts_is_refused(fit):
    with pytest.raises(rv.InputError, match="contradicts max_elasticity=2: near the price 25"):
        rv.evaluate(LOG, 8, fit=fit, max_elasticity=2)
    with pytest.raises(rv.InputError, match="such as 4, not -4"):
        rv.evaluate(LOG, 8, max_elasticity=-4)
    earned = TABLE.assign(profit=TABLE.price * TABLE.bought)
    with pytest.raises(rv.InputError, match="does not apply with reward"):
        rv.evaluate(rv.read_log(earned, reward="profit", **ROLES), 8, max_elasticity=4)


def test_the_flag(tmp_path, capsys):
    TABLE.to_csv(tmp_path / "offers.csv", index=False)
    roles = "--price price --bought bought --count n --randomised --family plain"
    asked = f"{roles} --policy 8 --max-elasticity 3 --json".split()
    assert main(["evaluate", str(tmp_path / "offers.csv"), *asked]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["policies"][0]["bounds"]["high"] == pytest.approx(8 * 0.4 * np.power(10 / 8, 3))
    assert result["diagnostics"]["max_elasticity"] == 3


def test_with_a_reference_price_the_limit_is_tested_between_its_multiples():
    rng = np.random.default_rng(0)
    listed, multiple = rng.uniform(200, 800, 4_000).round(), rng.choice([1.0, 1.2], 4_000)
    offers = {"listed": listed, "price": (listed * multiple).round(2)}
    offers["bought"] = rng.random(4_000) < 0.8 * multiple**-6
    log = rv.read_log(offers, price="price", bought="bought", reference="listed")
    with pytest.raises(rv.InputError, match=r"max_elasticity=1: near the price 1.1 × listed"):
        rv.evaluate(log, "listed * 0.9", max_elasticity=1, family="plain")
    assert rv.evaluate(log, "listed * 0.9", max_elasticity=8, family="plain").policies[0].bounds.low
