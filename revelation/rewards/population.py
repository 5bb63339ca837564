"""The posterior of one context's population, under a Dirichlet prior or the user's own."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.errors import ConvergenceError, InputError
from revelation.identification.algebra import alike, null_vectors, row_space
from revelation.inference.diagnostics import r_hat
from revelation.processes import Process
from revelation.processes.records import Channel
from revelation.rewards.chains import CHAINS, Chains, dirichlet

SHAPE = 4, 1000
LEAST_CONCENTRATION = 0.01
_MOST_R_HAT = 1.05
_KEPT = SHAPE[0] * SHAPE[1] // CHAINS


@dataclass(frozen=True)
class Population:
    """`masses` has a row for each draw, chain after chain. `r_hat` is the worst over the values."""

    masses: Array
    r_hat: float


def priors(process: Process, given: Any) -> dict[Hashable, Any]:
    """Each context's prior: an array of concentrations, or a function that NumPyro can run."""
    size = len(process.rewards)
    if given is None:
        # About four customers in all, so that a fine grid does not outweigh the records.
        given = np.clip(4 / (size * len(process.contexts)), LEAST_CONCENTRATION, 1)
    each = given if isinstance(given, Mapping) else dict.fromkeys(process.contexts, given)
    if each.keys() != process.contexts.keys():
        raise InputError("A dict of priors needs one entry for each of the process's contexts.")
    return {x: each[x] if callable(each[x]) else _concentrations(each[x], size) for x in each}


def posterior(
    channel: Channel, counts: Array, prior: Any, watched: Array, rng: np.random.Generator
) -> Population:
    """Sample until the chains agree on `watched` @ masses, or raise ConvergenceError."""
    sample = _by_nuts if callable(prior) else _by_sweeps
    fitted = sample(channel, counts, prior, watched, rng)
    if not fitted.r_hat <= _MOST_R_HAT:
        raise ConvergenceError(
            f"The posterior's chains disagree (R-hat {fitted.r_hat:.2f}). "
            "Use fewer reward vectors, or a Dirichlet prior with a larger concentration."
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
    # No record tells alike vectors apart, so their split keeps its prior and is drawn exactly.
    groups = alike(channel)
    firsts = [group[0] for group in groups]
    blind = []
    for shift in null_vectors(row_space(channel), channel.vectors):
        direction = np.zeros(channel.vectors)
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
    masses = np.empty((CHAINS * _KEPT, channel.vectors))
    for group, mass in zip(groups, kept.reshape(len(masses), -1).T, strict=True):
        split = dirichlet(np.repeat(prior[group, None], len(mass), axis=1), rng)
        masses[:, group] = (split * mass).T
    return Population(masses, worst)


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
        if trial.shape != (channel.vectors,) or not _are_populations(trial):
            raise InputError(
                f"The prior must give {channel.vectors} probabilities that sum to 1, one for each "
                f"reward vector, and it gave {trial.round(3)}."
            )
        kernel = NUTS(model, dense_mass=channel.vectors <= 50, target_accept_prob=0.9)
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
        raise InputError("The prior gave probabilities that are negative or do not sum to 1.")
    if divergent > 0.02:
        raise ConvergenceError(f"{divergent:.0%} of the draws diverged. Use a smoother prior.")
    return Population(masses, r_hat((masses @ watched.T).reshape(*SHAPE, -1)))


def _are_populations(masses: Array) -> bool:
    return bool(np.all(masses >= 0) and np.allclose(masses.sum(axis=-1), 1))
