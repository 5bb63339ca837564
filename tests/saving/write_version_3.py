"""Wrote version_3.nc: a result with a baseline and groups, whose fit has a reference price,
a split and each family that this format added."""

import json
from pathlib import Path

import numpy as np

import revelation as rv

POLICIES = {"up": "listed * 1.1", "between": "listed * 1.05"}
QUESTION = {"baseline": "listed", "volume": 1e4, "by": "town"}


def listed_shop(rows=1_500):
    rng = np.random.default_rng(1)
    listed, x = rng.uniform(20, 60, rows).round(2), rng.normal(size=rows).round(2)
    frame = {"listed": listed, "x": x, "town": rng.choice(["Köln", "Graz"], rows)}
    price = (listed * rng.choice([0.9, 1.0, 1.1, 1.2], rows)).round(2)
    bought = listed * (0.85 + 0.4 * (x > 0.2) + rng.logistic(0, 0.1, rows)) > price
    offers = {"price": price, "bought": bought}
    return rv.read_log(frame | offers, price="price", bought="bought", features=list(frame))


if __name__ == "__main__":
    families = ["stepped", "valuation", "crowds"]
    result = rv.evaluate(listed_shop(), POLICIES, family=families, **QUESTION)
    rv.save(result, path := Path(__file__).with_name("version_3.nc"))
    path.with_suffix(".json").write_text(json.dumps(result.to_dict(), indent=1) + "\n")
