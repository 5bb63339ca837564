"""Time and memory, beside Open Bandit Pipeline's cross-fitted DR with intervals.

    python -m benchmarks.speed PEERS/bin/python

The log has 5 features, 16 prices and 5 policies. Each figure is a new process that reads a Parquet
file, so imports and compiling count. The command runs twice, since it keeps compiled models.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.markets import TIMING
from benchmarks.tables import record

ROLES = {"price": "price", "bought": "bought", "propensity": "propensity"}
POLICIES = list(TIMING.rules(TIMING.log(1, 0)))


def ours(path):
    """Print the seconds for the first answer, for another log, and for a new policy."""
    import revelation as rv

    marks = [time.perf_counter()]
    for _ in range(2):
        log = None
        log = rv.read_log(path, features=TIMING.features, **ROLES)
        rv.evaluate(log, POLICIES)
        marks.append(time.perf_counter())
    rv.evaluate(log, 44)
    print(json.dumps([marks[2] - marks[1], time.perf_counter() - marks[2]]))


def theirs(path):
    from obp.ope import DoublyRobust

    from benchmarks.peers import prepared

    start, log = time.perf_counter(), {n: c.to_numpy() for n, c in pd.read_parquet(path).items()}
    for _, given, _ in prepared(TIMING, log, "boosted", whole=False):
        DoublyRobust().estimate_interval(**given, n_bootstrap_samples=100)
    print(json.dumps(time.perf_counter() - start))


def run(*command, **variables):
    """Seconds, peak memory in GB, and what the process printed."""
    inherited = {name: x for name, x in os.environ.items() if not name.startswith("JAX")}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=inherited | variables) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1e6, json.loads(output)


def measure(rows, peers, folder):
    path, here = f"{folder}/{rows}.parquet", ("-m", "benchmarks.speed")
    run(sys.executable, *here, "write", path)
    flags = [f"--{role}={name}" for role, name in ROLES.items()]
    flags += [f"--policy={name}" for name in POLICIES] + [
        f"--features={n}" for n in TIMING.features
    ]
    command = (Path(sys.executable).with_name("revelation"), "evaluate", path, *flags, "--json")
    first, again = (run(*command, XDG_CACHE_HOME=f"{path}.cache") for _ in range(2))
    whole, _, (second, new) = run(sys.executable, *here, "ours", path)
    peer = run(peers, "-W", "ignore", *here, "theirs", path) if rows <= 10**6 else (None,) * 3
    return {
        "rows": rows,
        "command, first run": first[0],
        "command, later runs": again[0],
        "Python, first call": whole - second - new,
        "Python, later calls": second,
        "new policy": new,
        "GB": first[1],
        "obp, whole process": peer[0],
        "obp, after imports": peer[2],
        "obp, GB": peer[1],
    }


def write(path):
    pd.DataFrame(TIMING.log(int(Path(path).stem), 0)).to_parquet(path)
    print("null")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        {"ours": ours, "theirs": theirs, "write": write}[sys.argv[1]](sys.argv[2])
    else:
        with TemporaryDirectory() as folder:
            record("speed", [measure(n, sys.argv[1], folder) for n in (300, 5_000, 10**6, 10**7)])
