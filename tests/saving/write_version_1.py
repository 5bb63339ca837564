"""Wrote version_1.nc: a result with its rows, whose fit holds every family of that release."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import revelation as rv
from revelation.demand.families import FAMILIES
from revelation.demand.posterior import DRAWS
from revelation.evaluation.demo import shop

offers, valuation = shop(600)
offers["town"] = np.resize(["Ulm", "Köln", "Jena"], 600)
offers["price"] += 20 * (offers["town"] == "Ulm")
offers["bought"] = valuation >= offers["price"]
log = rv.read_log(offers, price="price", bought="bought", features=["age", "town"])

fits = [rv.fit(log, family=name, inference="laplace") for name in FAMILIES]
shares = map(len, np.array_split(range(DRAWS), len(fits)))
parts = [replace(f.posterior.components[0], share=n) for f, n in zip(fits, shares, strict=True)]
fit = replace(fits[0], posterior=replace(fits[0].posterior, components=tuple(parts)))

result, path = rv.evaluate(log, {"flat 45": 45}, fit=fit), Path(__file__).with_name("version_1.nc")
rv.save(result, path, rows=True)
path.with_suffix(".json").write_text(json.dumps(result.to_dict(), indent=1) + "\n")
