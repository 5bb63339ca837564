"""Coverage on many long logs, which are cheap as count tables.

    python -m benchmarks.long_logs ROWS SEEDS

Each market with five normal features is cut to three, of five values each. Its demand in each of
those 125 cells is tabled once, and that table is the truth from which the counts are drawn.
"""

import sys
from itertools import product

import numpy as np
from scipy.stats import binom

import revelation as rv
from benchmarks.accuracy import covers, scored
from benchmarks.markets import FIVE_NORMALS, GAPS, MARKETS
from benchmarks.tables import record

#: A binomial law with the mean and variance of a standard Normal.
CELLS = np.array(list(product(range(5), repeat=3)))
SHARES = binom.pmf(CELLS, 4, 0.5).prod(axis=1)
FEATURES = dict(
    zip(
        FIVE_NORMALS(1, np.random.default_rng()),
        np.pad(CELLS - 2.0, ((0, 0), (0, 2))).T,
        strict=True,
    )
)
SIMULATED = 40_000


def demand(market, prices):
    """Shaped (cell, price)."""
    many = {name: np.repeat(x, SIMULATED) for name, x in FEATURES.items()}
    valuation = market.valuation(many, np.random.default_rng(2**31)).reshape(len(CELLS), -1)
    return np.array([1 - np.searchsorted(np.sort(v), prices) / SIMULATED for v in valuation])


def answers(market, rows, seeds):
    """Yield each policy's result and its true value."""
    logging, policies = market.logging(FEATURES, market.prices), market.policies(FEATURES)
    prices = np.union1d(market.prices, list(policies.values()))
    everywhere = demand(market, prices)
    table = everywhere[:, np.searchsorted(prices, market.prices)]
    cell, offer, bought = np.indices((*table.shape, 2)).reshape(3, -1)
    chance = (SHARES[:, None] * logging)[..., None] * np.stack([1 - table, table], axis=-1)
    columns = {name: x[cell] for name, x in (FEATURES | policies).items()}
    columns |= {"price": market.prices[offer], "bought": bought, "propensity": logging[cell, offer]}
    roles = {role: role for role in ("price", "bought", "propensity", "count")}
    for seed in range(seeds):
        count = np.random.default_rng(seed).multinomial(rows, chance.ravel())
        log = rv.read_log(columns | {"count": count}, features=["x0", "x1", "x2"], **roles)
        for policy in rv.evaluate(log, list(policies), seed=seed).policies:
            price = policies[policy.name]
            sold = everywhere[np.arange(len(CELLS)), np.searchsorted(prices, price)]
            yield policy, SHARES @ (price * sold)


def main(rows, seeds):
    lines = []
    for name, market in (MARKETS | GAPS).items():
        if market.customers is FIVE_NORMALS:
            found = list(answers(market, rows, seeds))
            error, coverage, wide = scored([(policy.value, truth) for policy, truth in found])
            bounds = np.mean([covers(policy.bounds, truth) for policy, truth in found])
            figures = {"value coverage": coverage, "bounds coverage": bounds, "value width": wide}
            lines.append({"market": name, "seeds": seeds, "error": error, **figures})
            print(lines[-1], file=sys.stderr)
    record(f"long_logs_{rows}", lines)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
