"""The default inference beside NumPyro's own NUTS on the same model, at 5,000 rows.

    python -m benchmarks.nuts

NUTS runs with its defaults, for 1,500 draws after 500 of warm-up, and samples the learned scales
too. Those make funnels, which slow it badly, so it gets the model in uncentred form. Values here
are the model's own, on the log's customers. Times are CPU seconds, compiling included.
"""

import time

import jax
import numpy as np
import sklearn.tree  # noqa: F401  (so that no import is timed)
from numpyro import handlers
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from numpyro.infer.reparam import LocScaleReparam

import revelation as rv
from benchmarks.markets import CLASSIC
from benchmarks.tables import record

ROWS = 5_000


def sampled(model, warmup, draws):
    chain = MCMC(NUTS(model), num_warmup=warmup, num_samples=draws, progress_bar=False)
    chain.run(jax.random.key(0))
    return jax.block_until_ready(chain.get_samples())


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def compare(name, family):
    market = CLASSIC[name]
    columns = market.log(ROWS, 0)
    log = rv.read_log(columns, price="price", bought="bought", features=market.features)
    prices, features = np.array(list(market.policies(columns).values())), log.parts.whole.features
    fast, seconds = timed(lambda: rv.fit(log, family=family).posterior)
    ours = fast.totals(features, prices, prices / ROWS, 0)
    model = rv.demand.model(log, family)
    uncentred = handlers.reparam(
        model, lambda site: LocScaleReparam(0) if "groups" in site.get("infer", {}) else None
    )
    draws, stock_seconds = timed(lambda: sampled(uncentred, 500, 1_500))
    x, a = fast.design.customers(features, ROWS), fast.design.prices(prices)

    def values(draw):
        logits = handlers.substitute(rv.demand.FAMILIES[family], draw)(x, a)
        return (prices * jax.nn.sigmoid(logits)).mean(axis=1)

    reference = np.asarray(jax.lax.map(values, draws)).T
    sd = reference.std(axis=1)
    return {
        "market": name,
        "family": family,
        "default, s": seconds,
        "stock NUTS, s": stock_seconds,
        "times faster": stock_seconds / seconds,
        "largest gap, sds": np.max(np.abs(ours.mean(axis=1) - reference.mean(axis=1)) / sd),
        "least sd ratio": np.min(ours.std(axis=1) / sd),
        "most sd ratio": np.max(ours.std(axis=1) / sd),
        "effective draws": float(effective_sample_size(reference.T[None]).min()),
    }


if __name__ == "__main__":
    record("nuts", [compare("logit", "plain"), compare("curved", "bending")])
