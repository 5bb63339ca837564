"""How often the 95% interval around sharp bounds holds each of their true ends.

    python -m benchmarks.bounds_coverage

A log that is refused as incompatible counts as a miss at both ends. It takes about three minutes.
"""

from itertools import product

import numpy as np

import revelation as rv
from benchmarks.tables import record
from revelation.evaluation.methods.population import Populations
from revelation.evaluation.minorants import inverted
from revelation.evaluation.options import Options
from revelation.processes import bandit_feedback, instrument, posted_price
from revelation.processes.exact import floats

EFFECT = rv.mean(lambda unit: unit.outcome[1] - unit.outcome[0])
ON_THE_TREATED = rv.mean(lambda u: u.outcome[1] - u.outcome[0], given=lambda u: u.takes[1])
BOTH = rv.mean(lambda reward: reward[0] * reward[1])
#: Each arm's counts of (treatment, outcome). The first meets Pearl's inequality with equality.
EDGE = (50, 20, 15, 15), (20, 50, 15, 15)
VITAMIN_A = (74, 11514, 0, 0), (34, 2385, 12, 9663)
ORDINARY = (45, 40, 5, 10), (10, 15, 25, 50)


def trial(arms, contexts=None):
    process, signals = instrument(contexts=contexts), list(product((0, 1), repeat=2))
    rates = [arms[r.action][signals.index(r.signal)] / sum(arms[r.action]) for r in process.records]
    return process, np.array(rates)


def drawn(process, population=None):
    """Without a population, each context has its own, from the flat prior."""
    random, size = np.random.default_rng(0), len(process.types)
    masses = (population or random.dirichlet(np.ones(size)) for _ in process.contexts)
    rates = (c.numeric @ m for c, m in zip(process.channels.values(), masses, strict=True))
    return process, np.concatenate(list(rates))


def summary(name, truth, intervals):
    """`intervals` has None for a refusal."""
    kept = np.array([(b.lower, b.upper) for b in intervals if b])
    return {
        "log": name,
        "logs": len(intervals),
        "low_covered": float(np.sum(kept[:, 0] <= truth[0] + 1e-9) / len(intervals)),
        "high_covered": float(np.sum(kept[:, 1] >= truth[1] - 1e-9) / len(intervals)),
        "refused": 1 - len(kept) / len(intervals),
        "true_width": truth[1] - truth[0],
        "mean_width": float(np.diff(kept).mean()),
    }


def of_process(name, process, rates, target, rows, logs):
    """As `evaluate` gives them, without sampling the posterior. Actions are equally likely."""
    truth = rv.identify(
        process, target, observed=dict(zip(process.records, rates, strict=True))
    ).bounds
    functional, unused = process.functional(target), dict.fromkeys(process.contexts, np.ones(1))

    def interval(counts):
        try:
            method = Populations(process.log(process.records, counts), Options())
        except rv.InputError:
            return None
        linear = functional.linear
        revealed = (
            inverted(functional, method.revealed)
            if linear is None
            else method.revealed(floats(linear))
        )
        return method.sharp(functional, unused).inside(revealed)

    every = np.random.default_rng(rows).multinomial(rows, rates / rates.sum(), logs)
    return summary(f"{name}, {rows:,} rows", truth, list(map(interval, every)))


def of_capped_prices(logs, rows=6_000, limit=2):
    """Two segments whose elasticity is the limit itself, so that at 15 the true bounds meet."""
    random, price, truth = (
        np.random.default_rng(0),
        np.array([10, 20] * 2),
        15 * 0.5 * (10 / 15) ** limit,
    )
    demand = np.array([0.3, 0.3, 0.7, 0.7]) * (10 / price) ** limit
    cells = {"price": np.tile(price, 2), "segment": list("aabb") * 2, "bought": [1] * 4 + [0] * 4}

    def interval(counts):
        log = rv.read_log(
            cells | {"n": counts},
            price="price",
            bought="bought",
            count="n",
            features="segment",
            randomised=True,
        )
        try:
            return rv.evaluate(log, 15, family="plain", max_elasticity=limit).policies[0].bounds
        except rv.InputError:
            return None

    every = random.multinomial(rows, np.r_[demand, 1 - demand] / 4, logs)
    return summary(
        f"Prices at max_elasticity, {rows:,} rows", (truth, truth), list(map(interval, every))
    )


def rows():
    many, gap = range(100), {10: 0.5, 30: 0.5}
    kink = drawn(bandit_feedback([0, 1], contexts=many), [0.25] * 4)
    unlogged = drawn(posted_price([10, 20, 30], gap, contexts=many), [0.2, 0.6, 0.1, 0.1])
    yield of_process("Vitamin A", *trial(VITAMIN_A), EFFECT, 23_682, 1_000)
    yield of_process("Instrument on the edge", *trial(EDGE), EFFECT, 100, 1_000)
    yield of_process("Instrument on the edge", *trial(EDGE), EFFECT, 10_000, 1_000)
    yield of_process("The same in 50 contexts", *trial(EDGE, range(50)), EFFECT, 20_000, 400)
    yield of_process(
        "50 different instruments", *drawn(instrument(contexts=range(50))), EFFECT, 20_000, 400
    )
    yield of_process("100 contexts at a kink", *kink, BOTH, 2_000, 400)
    yield of_process("100 contexts at a kink", *kink, BOTH, 200_000, 400)
    yield of_process("100 contexts, unlogged price", *unlogged, 20, 50_000, 400)
    yield of_process("Effect on the treated", *trial(ORDINARY), ON_THE_TREATED, 2_000, 150)
    yield of_capped_prices(150)


if __name__ == "__main__":
    record("bounds_coverage", list(rows()))
