"""NumPyro models: of any process, and of S, 𝒮 and 𝒮′ in the numbered steps of Mineiro's post.

The post is "Dependent Reward Revelation and Offline Evaluation" (2010). Sampled sites hold
positions: `context` in `process.contexts`, `reward` or `type` in `process.types`, `action` in
`process.actions`, and `revealed` or `signal` in `signals(process)`. Without a population, each
model first draws the site `population` from a flat Dirichlet prior.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.processes.declaration import Declaration
from revelation.processes.exact import need_numbers
from revelation.processes.records import Record

#: The dense table of revealed sets then takes 400 MB.
_MOST_ENTRIES = 50_000_000


def one_action_model(process: Declaration, population: Any = None, rows: int = 1) -> Any:
    """S: only the logged action's reward is revealed."""
    if any(record.revealed != {record.action} for record in process.records):
        raise InputError("S reveals the logged action alone, and this process does not.")
    tables = _tables(process, population)
    with numpyro.plate("rows", rows):
        x, r = _customer(tables)  # 1. Draw (x, r) from D.
        a = _draw("action", tables.logging[x])  # 2. Draw a from p(a|x).
        # 3. Output (x, a, r(a), p(a|x)).
        return _output(x=x, a=a, rewards=tables.rewards[r, a], p=tables.logging[x, a])


def independent_set_model(process: Declaration, population: Any = None, rows: int = 1) -> Any:
    """𝒮: the revealed set is drawn independently of the rewards."""
    _need_rewards(process)
    q = _arrays(process).reveal
    if not np.allclose(q, q[:, :, :1], rtol=1e-6, atol=0):
        raise InputError(
            "In 𝒮 the revealed set ignores the rewards, and in this process it does not."
        )
    tables = _tables(process, population)
    p = (tables.logging[:, :, None] * tables.reveal[:, :, 0]).sum(axis=1)
    with numpyro.plate("rows", rows):
        x, r = _customer(tables)  # 1. Draw (x, r) from D.
        s = _draw("revealed", p[x])  # 2. Draw 𝒜 from p(𝒜|x).
        # 3. Output (x, 𝒜, {r(a) | a ∈ 𝒜}, p(𝒜|x)).
        return _output(x=x, **_shown(tables, r, s), p=p[x, s])


def dependent_set_model(process: Declaration, population: Any = None, rows: int = 1) -> Any:
    """𝒮′: the world chooses the revealed set, knowing the action and the rewards."""
    _need_rewards(process)
    tables = _tables(process, population)
    with numpyro.plate("rows", rows):
        x, r = _customer(tables)  # 1. Draw (x, r) from D.
        a = _draw("action", tables.logging[x])  # 2. Draw a from p(a|x).
        s = _draw("revealed", tables.reveal[x, a, r])  # 3. Draw 𝒜 from q(𝒜|x, a, r).
        # 4. Output (x, 𝒜, {r(a) | a ∈ 𝒜}, p(a|x), q(𝒜|x, a, r)), and a, which a log holds too.
        p, q = tables.logging[x, a], tables.reveal[x, a, r, s]
        return _output(x=x, a=a, **_shown(tables, r, s), p=p, q=q)


def signal_model(process: Declaration, population: Any = None, rows: int = 1) -> Any:
    """Any process: the world gives a signal, knowing the action and the hidden type."""
    tables = _tables(process, population)
    with numpyro.plate("rows", rows):
        x, hidden = _customer(tables, "type")
        a = _draw("action", tables.logging[x])
        s = _draw("signal", tables.reveal[x, a, hidden])
        return _output(x=x, a=a, s=s, p=tables.logging[x, a])


def signals(process: Declaration) -> list[Hashable]:
    """What can be seen, in the order that the site `signal` counts it."""
    return list(dict.fromkeys(_outcome(process, record) for record in process.records))


def revealed_sets(process: Declaration) -> list[frozenset[Hashable]]:
    """The sets that can be revealed, in the order that the site `revealed` counts them."""
    _need_rewards(process)
    return list(dict.fromkeys(record.revealed for record in process.records))


def _outcome(process: Declaration, record: Record) -> Any:
    return record.revealed if process.by_rewards else record.signal


def _need_rewards(process: Declaration) -> None:
    if not process.by_rewards:
        raise InputError("This is for a process that reveals rewards. Use process.model.")


class _Tables(NamedTuple):
    shares: Array  # (context,)
    population: Any  # (context, vector)
    rewards: Any  # (vector, action)
    logging: Array  # (context, action)
    reveal: Array  # (context, action, vector, set)
    members: Any  # (set, action)


@lru_cache(maxsize=2)
def _arrays(process: Declaration) -> _Tables:
    need_numbers(process.probabilities, "A generative model")
    sets = {revealed: at for at, revealed in enumerate(signals(process))}
    shape = len(process.contexts), len(process.actions), len(process.types), len(sets)
    if np.prod(shape) > _MOST_ENTRIES:
        raise InputError(
            f"Contexts × actions × types × signals is {np.prod(shape):,}, and a "
            f"generative model's limit is {_MOST_ENTRIES:,}. Use process.simulate."
        )
    logging, reveal = np.zeros(shape[:2]), np.zeros(shape)
    for x, channel in enumerate(process.channels.values()):
        logging[x] = [channel.logging.get(action, 0) for action in process.actions]
        for record, row in zip(channel.records, channel.numeric.toarray(), strict=True):
            reveal[x, process.actions.index(record.action), :, sets[_outcome(process, record)]] += (
                row
            )
    # An action that is never logged still needs a distribution, though none is drawn from it.
    reveal[logging == 0] = 1 / len(sets)
    shares = np.array(list(process.contexts.values()), float)
    if not process.by_rewards:
        return _Tables(shares, None, None, logging, reveal, None)
    members = np.array([[a in shown for a in process.actions] for shown in revealed_sets(process)])
    return _Tables(shares, None, np.array(process.values, float), logging, reveal, members)


def _tables(process: Declaration, population: Any) -> _Tables:
    shape = len(process.contexts), len(process.types)
    if population is None:
        prior = dist.Dirichlet(np.ones(shape[1:] if None in process.contexts else shape))
        population = numpyro.sample("population", prior.to_event())
    elif not isinstance(population, jax.core.Tracer):
        if np.ndim(population) == 2 and not isinstance(population, Mapping):
            population = dict(zip(process.contexts, np.asarray(population), strict=True))
        masses = process.population(population)
        need_numbers((mass for vector in masses.values() for mass in vector), "A generative model")
        population = np.array(list(masses.values()), float)
    tables = _arrays(process)._replace(population=jnp.broadcast_to(population, shape))
    return jax.tree.map(jnp.asarray, tables)


def _draw(name: str, probabilities: Array) -> Any:
    # From probabilities, NumPyro gives an impossible value a finite log probability.
    possible = probabilities > 0
    logits = jnp.where(possible, jnp.log(jnp.where(possible, probabilities, 1)), -jnp.inf)
    # Its check of the arguments would refuse the logit −∞.
    law = dist.Categorical(logits=logits, validate_args=False)
    return numpyro.sample(name, law)


def _customer(tables: _Tables, site: str = "reward") -> tuple[Any, Any]:
    x = _draw("context", tables.shares)
    return x, _draw(site, tables.population[x])


def _shown(tables: _Tables, vector: Any, revealed: Any) -> dict[str, Any]:
    members = tables.members[revealed]
    return {"members": members, "rewards": jnp.where(members, tables.rewards[vector], jnp.nan)}


def _output(**instance: Any) -> dict[str, Any]:
    return {name: numpyro.deterministic(name, value) for name, value in instance.items()}
