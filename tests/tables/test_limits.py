"""Past a stated limit, the refusal comes before any fit, in little memory and time."""

import json
import subprocess
import sys

import numpy as np
import pytest

import revelation as rv
from revelation.tables.expressions import MAX_LENGTH, Expression
from revelation.tables.features import MAX_FEATURES, MAX_LEVELS

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import numpy as np
import revelation as rv
from revelation.logs.policies import named

def read(rows=2, more={}, **keywords):
    frame = {"price": np.ones(rows), "bought": np.arange(rows) % 2, **more}
    return rv.read_log(frame, price="price", bought="bought", **keywords)

attempts = {
    "features": lambda: read(features=[f"x{at}" for at in range(100_000)]),
    "levels": lambda: read(
        200_000, {"x": [f"town {at // 2}" for at in range(200_000)]}, features="x"
    ),
    "logging": lambda: read(logging=dict.fromkeys(range(1, 100_001), 1e-5)),
    "expression": lambda: read(margin="1 + " * 10**6 + "1"),
    "nesting": lambda: read(margin="(" * 5_000 + "1" + ")" * 5_000),
    "policies": lambda: named(list(range(100_000))),
    "amount": lambda: read(more={"price": [1, 1e300]}),
    "count": lambda: read(more={"n": [1, 1e18]}, count="n"),
}
messages = {}
for name, attempt in attempts.items():
    try:
        attempt()
    except rv.InputError as error:
        messages[name] = str(error)
print(json.dumps(messages))
"""
STATED = {
    "features": "limit is 500",
    "levels": "limit is 50,000",
    "logging": "limit is 5,000",
    "expression": "limit is 20,000",
    "nesting": "limit of 1000",
    "policies": "limit is 10,000",
    "amount": "limit is 1e+30",
    "count": "from 0 to 1e15",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_each_limit_is_refused_under_a_cap():
    # Each thread reserves memory, so the cap would otherwise depend on the number of cores.
    few = dict.fromkeys(["POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    run = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, check=True, env=few)
    messages = json.loads(run.stdout)
    for name, limit in STATED.items():
        assert limit in messages[name]
        assert len(messages[name]) < 500


def test_input_at_a_limit_is_accepted():
    rng, roles = np.random.default_rng(0), {"price": "price", "bought": "bought"}
    wide = {f"x{at}": rng.random(4) for at in range(MAX_FEATURES)}
    log = rv.read_log({"price": [1] * 4, "bought": [0, 1] * 2, **wide}, **roles, features=[*wide])
    assert log.sample.features.width == MAX_FEATURES
    towns = [f"town {at // 2}" for at in range(2 * MAX_LEVELS)]
    long = {"price": np.ones(len(towns)), "bought": np.arange(len(towns)) % 2, "town": towns}
    assert rv.read_log(long, **roles, features="town").rows == len(towns)
    cases = "case " + "when town = 'Ulm' then 10 " * 750 + "end"
    assert Expression.parse(cases.ljust(MAX_LENGTH), "It").columns == ("town",)


def test_too_many_prices_for_a_curve(clean):
    with pytest.raises(rv.InputError, match="1,000"):
        rv.demand_curve(rv.read_log(clean, price="price", bought="bought"), np.arange(1_001))


@pytest.mark.parametrize("others", [1, 1e15])
def test_the_greatest_count_gets_an_answer(others):
    rng, rows = np.random.default_rng(0), 300
    x, price = rng.normal(size=rows), rng.choice([10, 20, 30], rows)
    bought, count = rng.random(rows) < 1 - price / 40, np.append(1e15, np.full(rows - 1, others))
    frame = {"price": price, "bought": bought, "x": x, "n": count}
    log = rv.read_log(frame, price="price", bought="bought", count="n", features="x")
    result = rv.evaluate(log, {"logged": "price", "new": 15})
    mean = np.average(price * bought, weights=count)
    assert result["logged"].value.estimate == pytest.approx(mean, abs=1e-3)
    assert 0 <= result["new"].value.lower <= result["new"].value.upper <= 15
