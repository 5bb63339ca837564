"""A simulated shop, whose true policy values are known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.evaluation.evaluate import evaluate
from revelation.evaluation.options import Options
from revelation.evaluation.result import Result
from revelation.reading.read import read_log

PRICES = (20.0, 30.0, 40.0, 50.0, 60.0)
POLICIES: dict[str, Callable[[Any], Any]] = {
    "flat 40": lambda offers: 40.0,
    "members 50": lambda offers: np.where(offers["member"], 50.0, 30.0),
    "flat 45": lambda offers: 45.0,
}


def shop(rows: int, seed: int = 0) -> tuple[dict[str, Array], Array]:
    """The log's columns, and the valuations that no real log would show.

    Each customer is offered one of five prices at random. Members and older customers would pay
    more, and half of all customers round what they would pay to a multiple of ten.
    """
    rng = np.random.default_rng(seed)
    age, member = rng.integers(18, 80, rows), rng.random(rows) < 0.35
    valuation = np.exp(rng.normal(3.3 + 0.008 * age + 0.35 * member, 0.3))
    valuation = np.where(rng.random(rows) < 0.5, valuation.round(-1), valuation)
    price = rng.choice(PRICES, rows)
    known = {"customer": np.arange(1, rows + 1), "age": age, "member": member}
    return {**known, "price": price, "bought": valuation >= price}, valuation


def run(seed: int = 0) -> Result:
    """Evaluate two policies that the log identifies, and one between its prices."""
    seed = Options(seed=seed).seed
    log = read_log(shop(3_000, seed)[0], price="price", bought="bought", features=["age", "member"])
    result = evaluate(log, POLICIES, seed=seed)
    everyone, valuation = shop(2_000_000, seed + 1)
    prices = [rule(everyone) for rule in POLICIES.values()]
    known = (
        replace(policy, true_value=float(np.mean(price * (valuation >= price))))
        for policy, price in zip(result.policies, prices, strict=True)
    )
    story = (
        "This shop is simulated. It offered 20, 30, 40, 50 or 60 at random, and never 45. Its "
        "demand drops just past 40, which the log cannot show and the prior finds unlikely. So at "
        "45, only the sharp bounds are safe."
    )
    return replace(result, policies=tuple(known), notes=(*result.notes, story))
