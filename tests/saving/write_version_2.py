"""Wrote version_2.nc: a result whose logging policy has a reference, a table and scores."""

import json
from pathlib import Path

import numpy as np

import revelation as rv

POLICIES = {"tenth off": "listed * 0.9", "flat 45": 45}


def scored_shop(rows=3_000):
    """Each town has two discounts, and a score says which of them is the likelier."""
    rng = np.random.default_rng(0)
    town, listed = rng.integers(0, 12, rows), rng.uniform(20, 60, rows).round(2)
    x, y, z = rng.normal(size=(3, rows)).round(3)
    keen = np.sin(x + y) + np.tanh(x * y * z) + np.cos(y - z) > 0.4
    factor = 0.6 + 0.1 * (town % 6 + (keen ^ (rng.random(rows) < 0.1)))
    frame = {
        "town": np.char.add("Köln ", town.astype(str)),
        "listed": listed,
        "x": x,
        "y": y,
        "z": z,
    }
    offers = {"price": (listed * factor).round(2)}
    offers["bought"] = listed * rng.uniform(0.4, 1.3, rows) + 5 * keen > offers["price"]
    return rv.read_log(frame | offers, price="price", bought="bought", features=list(frame))


if __name__ == "__main__":
    result = rv.evaluate(scored_shop(), POLICIES, family="plain")
    rv.save(result, path := Path(__file__).with_name("version_2.nc"))
    path.with_suffix(".json").write_text(json.dumps(result.to_dict(), indent=1) + "\n")
