import numpy as np
import pytest

import revelation as rv
from revelation.evaluation.demo import shop

NAMES = [
    "<script>document.title='run'</script><img src=x onerror=alert(1)>",
    r"$\frac{ off for $members$ & {{ 7*7 }} 東京",
    "W" * 150,
]


@pytest.fixture(scope="session")
def names():
    """Markup, mathematics, another script, and a word too long for any line."""
    return NAMES


@pytest.fixture(scope="session")
def columns():
    return shop(3_000)[0]


@pytest.fixture(scope="session")
def log(columns):
    return rv.read_log(columns, price="price", bought="bought", features=["age", "member"])


@pytest.fixture(scope="session")
def pricing(log):
    return rv.evaluate(log, dict(zip(NAMES, [40, 45, "20"], strict=True)), family="plain")


@pytest.fixture(scope="session")
def bandit():
    rng = np.random.default_rng(0)
    action = rng.integers(0, 2, 400)
    frame = {"a": action, "r": rng.random(400) < 0.2 + 0.5 * action, "p": np.full(400, 0.5)}
    log = rv.read_log(frame, action="a", reward="r", propensity="p", actions=[0, 1, 2])
    return rv.evaluate(log, dict(zip(NAMES, [1, 2, 0], strict=True)))


@pytest.fixture(scope="session")
def process():
    prices = [10, 20, 30]
    declared = rv.Process(
        actions=prices,
        rewards=[{a: a * (a <= valuation) for a in prices} for valuation in (0, 10, 20, 30)],
        logging={10: 0.5, 20: 0, 30: 0.5},
        reveal=lambda action, reward: {action},
    )
    log = declared.simulate([0.2, 0.3, 0.4, 0.1], rows=500, seed=0)
    return rv.evaluate(log, dict(zip(NAMES, prices, strict=True)))
