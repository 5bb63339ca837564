"""One file and one line gave every log with importance weights this estimator."""

import numpy as np
import pytest

import revelation as rv

PRICES = np.repeat([10, 20], [95, 5])
BOUGHT = np.arange(100) % 5 < 3
LOGGING = {10: 0.95, 20: 0.05}
COLUMNS = {"price": PRICES, "bought": BOUGHT, "paid": PRICES * BOUGHT}
PROCESS = rv.processes.bandit_feedback([10, 20], LOGGING, rewards=[[0, 0], [10, 0], [10, 20]])


@pytest.mark.parametrize(
    "log",
    [
        rv.read_log(COLUMNS, price="price", bought="bought", logging=LOGGING),
        rv.read_log(COLUMNS, action="price", reward="paid", logging=LOGGING),
        rv.read_log(COLUMNS, action="price", reward="paid", logging=LOGGING, revelation="monotone"),
        PROCESS.log([(a, {a: r}) for a, r in zip(PRICES.tolist(), COLUMNS["paid"], strict=True)]),
    ],
    ids=repr,
)
def test_a_weight_of_twenty_counts_as_the_root_of_the_rows(log):
    estimators = rv.evaluate(log, 20)["20"].estimators
    assert estimators["ips"].estimate == pytest.approx(3 * 20 * 20 / 100)
    assert estimators["ips_clipped"].estimate == pytest.approx(3 * 20 * 10 / 100)
