"""Times for declared processes and proofs, and the coverage of a process's intervals.

    python -m benchmarks.identification

Each time is that of a new process, so imports count. It takes about two minutes.
"""

import json
import resource
import subprocess
import sys
import time

import numpy as np

import revelation as rv
from benchmarks.tables import record

LOGS = 100


def posted_price(count):
    """Declare the rule by hand, decide an unlogged price, and bound it. Even prices are logged."""
    prices, target = range(1, count + 1), count // 2 + (count // 2 + 1) % 2

    def reveal(offer, reward):
        return prices[:offer] if reward[offer] else prices[offer - 1 :]

    rewards = [[price * (price <= valuation) for price in prices] for valuation in range(count + 1)]
    process = rv.Process(prices, rewards, dict.fromkeys(prices[1::2], 2 / count), reveal)
    answer = rv.identify(process, target, np.ones(count + 1) / (count + 1))
    monotone = target * (count - target + np.array([0, 2])) / (count + 1)
    if answer.identified or not np.allclose(answer.bounds, monotone):
        raise SystemExit(f"Expected the bounds {monotone}, and got {answer.bounds}.")
    return "bounds {:.2f} to {:.2f}".format(*answer.bounds)


def from_table(count):
    """Every price is logged but the target. The two valuations around it are assumed rare."""
    prices, target = range(1, count + 1), count // 2
    logging = {price: 1 / (count - 1) for price in prices if price != target}
    process = rv.Process.from_types(prices, range(count + 1), logging, lambda p, v: v >= p)
    sales = {(p, b): count + 1 - p if b else p for p in logging for b in (False, True)}
    thin = [rv.mean(lambda v, p=p: v == p) <= 1.5 / (count + 1) for p in (target - 1, target)]
    answer = rv.identify(process, rv.mean(lambda v: v >= target), observed=sales, assume=thin)
    expected = (count - target + np.array([0.5, 1.5])) / (count + 1)
    if answer.identified or not np.allclose(answer.bounds, expected):
        raise SystemExit(f"Expected the bounds {expected}, and got {answer.bounds}.")
    return "bounds {:.4f} to {:.4f}".format(*answer.bounds)


def posterior(count):
    process = rv.processes.posted_price(range(1, count + 1))
    log = process.simulate(np.ones(count + 1) / (count + 1), rows=5000)
    return f"R-hat {rv.evaluate(log, count // 2).diagnostics['r_hat']:.2f}"


def proofs():
    verdicts = [claim.check() for claim in rv.proofs.claims().values()]
    return f"{sum(map(bool, verdicts))} of {len(verdicts)} hold"


def coverage(process, rows):
    """Each log has its own population, drawn from the flat prior that the posterior assumes."""
    random, covered = np.random.default_rng(rows), []
    for seed in range(LOGS):
        population = random.dirichlet(np.ones(len(process.rewards)))
        (policy,) = rv.evaluate(process.simulate(population, rows, seed), 20, seed=seed).policies
        rungs = policy.revealed_bounds, policy.bounds, policy.value
        covered.append([rung.lower <= policy.true_value <= rung.upper for rung in rungs])
    return "revealed {:.0%}, sharp {:.0%}, value {:.0%}".format(*np.mean(covered, axis=0))


def priced(logging, rows):
    return coverage(rv.processes.posted_price([10, 20, 30], logging), rows)


GAP = {10: 0.5, 30: 0.5}
WORK = {
    "Declare, decide and bound 10 posted prices": lambda: posted_price(10),
    "Declare, decide and bound 200 posted prices": lambda: posted_price(200),
    "Declare, decide and bound 1,000 posted prices": lambda: posted_price(1000),
    "The same from types and a table, under assumptions": lambda: from_table(1000),
    "Check every proof": proofs,
    "Evaluate 5,000 records of 10 posted prices": lambda: posterior(10),
    "Evaluate 5,000 records of 200 posted prices": lambda: posterior(200),
    f"Coverage on {LOGS} logs of 50 rows, logged price": lambda: priced("uniform", 50),
    f"Coverage on {LOGS} logs of 5,000 rows, logged price": lambda: priced("uniform", 5000),
    f"Coverage on {LOGS} logs of 5,000 rows, unlogged price": lambda: priced(GAP, 5000),
}


def measure(name):
    def clocks():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), usage.ru_utime + usage.ru_stime])

    before = clocks()
    output = subprocess.check_output([sys.executable, "-m", "benchmarks.identification", name])
    wall, cpu = (clocks() - before).tolist()
    return {"work": name, "result": json.loads(output), "wall_s": wall, "cpu_s": cpu}


if __name__ == "__main__":
    if len(sys.argv) == 2:
        print(json.dumps(WORK[sys.argv[1]]()))
    else:
        record("identification", [measure(name) for name in WORK])
