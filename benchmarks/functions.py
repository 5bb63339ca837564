"""CPU seconds for each command and public function, except the evaluation of a price log.

    python -m benchmarks.functions

A small log has 2,000 rows and a large one 200,000. A price log has 5 features and 16 prices, and a
general log the same features and 10 actions. A process has 10 or 200 posted prices, and 5,000
records. A function is timed on an input that it has not seen, after a first call on another small
one, and is given a ready fit. A command is a new process that reads a CSV file, so imports and
the fit count. It finds its compiled models in the cache, as it does after its first run.
"""

import os
import resource
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import revelation as rv
from benchmarks.markets import TIMING
from benchmarks.tables import record
from revelation.decisions import learners

SMALL, LARGE = (2_000, 10), (200_000, 200)
PRICES = {"price": "price", "bought": "bought", "features": TIMING.features}
GENERAL = {"action": "action", "reward": "click", "features": TIMING.features}
POLICIES, RULE = ["45", "two_tier"], "if(x0 > 0, 1, 2)"


class Inputs:
    """What the calls need, made when first asked for."""

    def __init__(self, folder, rows, prices, seed):
        self.stem, self.prices = f"{folder}/{seed}", range(1, prices + 1)
        self.csv, self.saved, self.page = (f"{self.stem}.{kind}" for kind in ("csv", "nc", "html"))
        columns, random = TIMING.log(rows, seed), np.random.default_rng(seed)
        action = random.integers(10, size=rows)
        click = random.random(rows) < 0.2 + 0.3 * ((columns["x0"] > 0) == action % 2)
        more = {"action": action, "click": click, "p": 0.1, "id": np.arange(rows)}
        pl.DataFrame(columns | more).write_csv(self.csv)
        self.population, self.target = np.ones(prices + 1) / (prices + 1), prices // 2

    log = cached_property(lambda self: rv.read_log(self.csv, **PRICES))
    result = cached_property(lambda self: rv.evaluate(self.log, POLICIES))
    personal = cached_property(lambda self: rv.optimize(self.log, personalised=True))
    general = cached_property(lambda self: rv.read_log(self.csv, **GENERAL, propensity="p"))
    process = cached_property(lambda self: rv.processes.posted_price(self.prices))
    records = cached_property(lambda self: self.process.simulate(self.population, 5_000))

    def unplotted(self):
        """Plots of one result share their numbers, so each gets a result of its own."""
        return rv.evaluate(self.log, POLICIES)


def plot(name):
    return Inputs.unplotted, lambda _, r: getattr(rv.reporting, name)(r, ax=Figure().add_subplot())


def learner(name):
    return "general", lambda _, log: getattr(learners, name)().fit(log)


def checked(inputs, process):
    estimator = rv.identification.inclusion_estimator(process, inputs.target)
    return rv.identification.check_estimator(process, inputs.target, estimator)


#: What to prepare, as an attribute or a function of the inputs, and then what to time.
FUNCTIONS = {
    "read_log, prices": ("csv", lambda _, csv: rv.read_log(csv, **PRICES)),
    "fit": (lambda i: rv.read_log(i.csv, **PRICES), lambda _, log: rv.fit(log)),
    "demand_curve": ("result", lambda _, r: rv.demand_curve(r.log)),
    "optimize": ("result", lambda _, r: rv.optimize(r.log)),
    "optimize, personalised": ("result", lambda _, r: rv.optimize(r.log, personalised=True)),
    "policy.write": ("personal", lambda i, p: p.policy.write(i.csv, f"{i.stem}-p.csv", id="id")),
    "design": ("result", lambda _, r: rv.design(r.log, POLICIES, 2_000)),
    "sensitivity": ("result", lambda _, r: rv.sensitivity(r)),
    "inclusion_probability": ("result", lambda _, r: r.inclusion_probability("two_tier")),
    **{f"plot_{name}": plot(f"plot_{name}") for name in ("demand", "revenue", "prior")},
    **{f"plot_{name}": plot(f"plot_{name}") for name in ("predictive", "support", "ladder")},
    "plot_inclusion": plot("plot_inclusion"),
    "report": (Inputs.unplotted, lambda i, r: rv.report(r, i.page)),
    "save": ("result", lambda i, r: rv.save(r, i.saved)),
    "load": (lambda i: rv.save(i.result, i.saved), lambda i, _: rv.load(i.saved)),
    "read_log, general": ("csv", lambda _, csv: rv.read_log(csv, **GENERAL, propensity="p")),
    "evaluate, general": ("general", lambda _, log: rv.evaluate(log, RULE)),
    "evaluate, no propensities": (
        lambda i: rv.read_log(i.csv, **GENERAL),
        lambda _, log: rv.evaluate(log, RULE),
    ),
    "confidence_sequence": ("general", lambda _, log: rv.confidence_sequence(log, RULE)),
    **{f"{name}.fit": learner(name) for name in ("ArgmaxRegression", "ImportanceWeighted")},
    **{
        f"{name}.fit": learner(name) for name in ("CostSensitive", "OffsetTree", "FilterOffsetTree")
    },
    "Process and identify": (
        "prices",
        lambda i, prices: rv.identify(rv.processes.posted_price(prices), i.target, i.population),
    ),
    "simulate": ("process", lambda i, process: process.simulate(i.population, 5_000)),
    "check_estimator": ("process", checked),
    "evaluate, process": ("records", lambda i, log: rv.evaluate(log, i.target)),
}
_LOG = "{csv} --price price --bought bought --features " + ",".join(TIMING.features)
_POLICIES = "--policy 45 --policy two_tier"
COMMANDS = {
    "demand": _LOG,
    "optimize": _LOG,
    "design": f"{_LOG} {_POLICIES} --customers 2000",
    "sensitivity": f"{_LOG} {_POLICIES}",
    "evaluate, general": "{csv} --action action --reward click --propensity p --policy uniform",
    "open": "{saved} --report {page}",
    "demo": "",
    "prove": "",
}


def cpu(work, *given):
    def used():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    start = used()
    work(*given)
    return used() - start


def function(name, inputs):
    prepare, call = FUNCTIONS[name]
    return cpu(call, inputs, prepare(inputs) if callable(prepare) else getattr(inputs, prepare))


def command(name, inputs):
    words = [name.partition(",")[0], *COMMANDS[name].format(**vars(inputs)).split()]
    line = [Path(sys.executable).with_name("revelation"), *words]
    return cpu(lambda: subprocess.run(line, check=True, capture_output=True))


def measure(folder):
    first, small, large = (Inputs(folder, *size, n) for n, size in enumerate([SMALL, SMALL, LARGE]))
    for name in FUNCTIONS:
        function(name, first)
        yield {"call": name, "small": function(name, small), "large": function(name, large)}
    for name, flags in COMMANDS.items():
        times = command(name, small), command(name, large) if flags else None
        yield {"call": f"revelation {name}", "small": times[0], "large": times[1]}


if __name__ == "__main__":
    import jax

    with TemporaryDirectory() as scratch:
        # The functions fill the cache for the commands.
        cache = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", f"{scratch}/compiled")
        jax.config.update("jax_compilation_cache_dir", cache)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        record("functions", list(measure(scratch)))
