"""The posterior of one context's population, under a Dirichlet prior or the user's own."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from revelation.arrays import Array
from revelation.errors import ConvergenceError, InputError
from revelation.inference.diagnostics import r_hat
from revelation.processes import Process
from revelation.processes.algebra import alike, null_vectors, row_space
from revelation.processes.records import Channel
from revelation.rewards.chains import CHAINS, TINY, Chains, log_gammas

SHAPE = 4, 1000
LEAST_CONCENTRATION = 0.01
#: What the default prior is worth.
CUSTOMERS = 4
_MOST_R_HAT, _EM_STEPS = 1.05, 100
_KEPT = SHAPE[0] * SHAPE[1] // CHAINS


@dataclass(frozen=True)
class Population:
    """`masses` has a row for each draw, chain after chain. `r_hat` is the worst over the values."""

    masses: Array
    r_hat: float


def default_concentration(types: int) -> float:
    """About four customers in all, so that a fine grid does not outweigh the records."""
    return float(np.clip(CUSTOMERS / types, LEAST_CONCENTRATION, 1))


def _default(process: Process, counts: Mapping[Hashable, Array]) -> dict[Hashable, Array]:
    """The contexts share four customers of every type. Each also leans on the others, by up to four
    customers and a twentieth of its own, spread as in the one population that fits all best.

    That leaves the mean over contexts in place, and the prior on each as wide as with no contexts.
    """
    types, contexts = len(process.types), len(process.contexts)
    flat, pooled = min(CUSTOMERS / (types * contexts), 1), np.full(types, 1 / types)
    for _ in range(_EM_STEPS * (contexts > 1)):
        channels = process.channels.items()
        expected = sum(counts[x] / (c.numeric @ pooled) @ c.numeric for x, c in channels) * pooled
        pooled = (expected + CUSTOMERS / types) / (expected.sum() + CUSTOMERS)
    lean = {x: min(CUSTOMERS, own.sum() / 20) * (1 - 1 / contexts) for x, own in counts.items()}
    return {x: np.maximum(flat + lean[x] * pooled, LEAST_CONCENTRATION) for x in counts}


def priors(process: Process, counts: Mapping[Hashable, Array], given: Any) -> dict[Hashable, Any]:
    """Each context's prior: an array of concentrations, or a function that NumPyro can run."""
    size = len(process.types)
    if given is None:
        return _default(process, counts)
    each = given if isinstance(given, Mapping) else dict.fromkeys(process.contexts, given)
    if each.keys() != process.contexts.keys():
        raise InputError("A dict of priors needs one entry for each of the process's contexts.")
    return {x: each[x] if callable(each[x]) else _concentrations(each[x], size) for x in each}


def posterior(
    channel: Channel,
    counts: Array,
    prior: Any,
    watched: Array,
    rng: np.random.Generator,
    split: float | None = None,
    split_seed: int = 0,
) -> Population:
    """Sample until the chains agree on `watched` @ masses, or raise ConvergenceError.

    No record tells alike types apart, so under a Dirichlet prior their split is drawn exactly: with
    the concentration `split` or else the prior's, and equally wherever `split_seed` is equal.
    """
    if callable(prior):
        fitted = _by_nuts(channel, counts, prior, watched, rng)
    else:
        grouped = _by_sweeps(channel, counts, prior, watched, rng)
        concentration = np.broadcast_to(split or prior, (len(grouped.masses), channel.types))
        weights = log_gammas(concentration, np.random.default_rng([split_seed, 1]))
        masses = np.empty(weights.shape)
        for group, mass in zip(alike(channel), grouped.masses.T, strict=True):
            masses[:, group] = mass[:, None] * softmax(weights[:, group], axis=1)
        fitted = Population(np.maximum(masses, TINY), grouped.r_hat)
    if not fitted.r_hat <= _MOST_R_HAT:
        raise ConvergenceError(
            f"The posterior's chains disagree (R-hat {fitted.r_hat:.2f}). "
            "Use fewer types, or a Dirichlet prior with a larger concentration."
        )
    return fitted


def _concentrations(given: Any, size: int) -> Array:
    try:
        fitted = np.broadcast_to(np.asarray(given, float), size)
    except (TypeError, ValueError):
        fitted = np.array([np.nan])
    if not np.all(np.isfinite(fitted) & (fitted >= LEAST_CONCENTRATION)):
        raise InputError(
            f"prior must be a Dirichlet concentration of at least {LEAST_CONCENTRATION}, a list of "
            f"{size} of them, or a NumPyro distribution or model of the population, not {given!r}."
        )
    return fitted


def _by_sweeps(
    channel: Channel, counts: Array, prior: Array, watched: Array, rng: np.random.Generator
) -> Population:
    """The mass of each group of alike types."""
    groups = alike(channel)
    firsts = [group[0] for group in groups]
    blind = []
    for shift in null_vectors(row_space(channel), channel.types):
        direction = np.zeros(channel.types)
        direction[list(shift)] = list(shift.values())
        if np.any(merged := np.add.reduceat(direction[np.concatenate(groups)], _starts(groups))):
            blind.append(merged)
    pooled = np.array([prior[group].sum() for group in groups])
    chains = Chains(channel.numeric[:, firsts].toarray(), counts, pooled, blind, rng)
    means = np.array([watched[:, g] @ prior[g] for g in groups]).T / pooled
    # Each run that falls short becomes the warm-up of one twice as long.
    for thinning in (1, 2, 4, 8, 16, 32):
        kept = np.empty((CHAINS, _KEPT, len(groups)))
        for at in range(_KEPT * thinning):
            kept[:, at // thinning] = chains.sweep().T
        worst = r_hat(kept @ means.T)
        out_of_time = thinning >= 4 and thinning * len(groups) > 1_000
        if worst <= (1.02 if len(groups) <= 50 else _MOST_R_HAT) or out_of_time:
            break
    return Population(kept.reshape(-1, len(groups)), worst)


def _starts(groups: list[list[int]]) -> Array:
    return np.cumsum([0, *map(len, groups[:-1])])


def _by_nuts(
    channel: Channel, counts: Array, prior: Any, watched: Array, rng: np.random.Generator
) -> Population:
    import jax
    import numpyro
    from numpyro.infer import MCMC, NUTS

    q, seen = channel.numeric.toarray()[counts > 0], counts[counts > 0]

    def population() -> Any:
        if isinstance(prior, numpyro.distributions.Distribution):
            return numpyro.sample("prior", prior)
        return jax.numpy.asarray(prior())

    def model() -> None:
        masses = numpyro.deterministic("_masses", population())
        numpyro.factor("_records", seen @ jax.numpy.log(q @ masses))

    with jax.enable_x64():
        key = jax.random.key(rng.integers(2**31))
        trial = np.asarray(numpyro.handlers.seed(population, key)())
        if trial.shape != (channel.types,) or not _are_populations(trial):
            raise InputError(
                f"The prior must give {channel.types} probabilities that sum to 1, one for each "
                f"type, and it gave {trial.round(3)}."
            )
        kernel = NUTS(model, dense_mass=channel.types <= 50, target_accept_prob=0.9)
        run = MCMC(
            kernel,
            num_warmup=700,
            num_samples=SHAPE[1],
            num_chains=SHAPE[0],
            chain_method="vectorized",
            progress_bar=False,
        )
        try:
            run.run(key)
        except RuntimeError as error:
            raise InputError(f"The prior cannot be sampled given these records: {error}") from None
        masses = np.asarray(run.get_samples()["_masses"])
        divergent = float(np.mean(np.asarray(run.get_extra_fields()["diverging"])))
    if not _are_populations(masses):
        raise InputError(
            "The prior gave probabilities that are negative or do not sum to 1. "
            "Use a law on the simplex, such as a Dirichlet."
        )
    if divergent > 0.02:
        raise ConvergenceError(f"{divergent:.0%} of the draws diverged. Use a smoother prior.")
    return Population(masses, r_hat((masses @ watched.T).reshape(*SHAPE, -1)))


def _are_populations(masses: Array) -> bool:
    return bool(np.all(masses >= 0) and np.allclose(masses.sum(axis=-1), 1))
