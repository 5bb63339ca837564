"""NUTS on one family, whitened by its Laplace fit and with the learned scales held."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from numpyro.infer.hmc import hmc

from revelation.arrays import Array
from revelation.demand.density import Density
from revelation.demand.laplace import Mode
from revelation.demand.likelihood import Chunk
from revelation.errors import ConvergenceError
from revelation.progress import track

CHAINS, KEPT = 4, 1_000
_WARMUP, _STRIDE = 300, 100


def sample(density: Density, mode: Mode, chunk: Chunk) -> tuple[Array, dict[str, float]]:
    """Draws of shape (chain · draw, parameter), and their diagnostics.

    Chains that fail the checks run again with smaller steps, and are refused if they still do.
    """
    root = np.linalg.cholesky(mode.covariance)
    given = (mode.theta, root, mode.prior.mean, mode.prior.precision, chunk)
    for acceptance in (0.85, 0.99):
        runs = [_chain(density, given, acceptance, at) for at in track(range(CHAINS), "Sampling")]
        white, diverged = (np.array(part) for part in zip(*runs, strict=True))
        with np.errstate(all="ignore"):
            checks = {
                "r_hat": float(split_gelman_rubin(white).max()),
                "effective_draws": float(effective_sample_size(white).min()),
                "divergent_share": float(diverged.mean()),
            }
        r_hat, effective, divergent = checks.values()
        if r_hat < 1.03 and effective > 200 and divergent < 0.01:
            return mode.theta + white.reshape(CHAINS * KEPT, -1) @ root.T, checks
    raise ConvergenceError(
        f"The {density.family.__name__} model did not converge, even with NUTS at small steps "
        f"(R-hat {r_hat:.2f}, {effective:.0f} effective draws, {divergent:.0%} divergent). "
        "Try another family, tighter prior scales or fewer features."
    )


def _chain(density: Density, given: Any, acceptance: float, chain: int) -> tuple[Array, Array]:
    """Run in short strides, so that Ctrl-C is heard."""
    start = np.random.default_rng(chain).standard_normal(len(given[0])) / 2
    begin = partial(_stride, density, given, acceptance, start, jax.random.PRNGKey(chain))
    state = jax.tree.map(lambda s: np.zeros(s.shape, s.dtype), jax.eval_shape(begin, None)[0])
    found = []
    for _ in range((_WARMUP + KEPT) // _STRIDE):
        state, *drawn = jax.tree.map(np.asarray, begin(state))
        found.append(drawn)
    white, diverged = (np.concatenate(part)[_WARMUP:] for part in zip(*found, strict=True))
    return white, diverged


@partial(jax.jit, static_argnums=0)
def _stride(
    density: Density, given: Any, acceptance: float, start: Array, key: jax.Array, state: Any
) -> Any:
    """A state of zeros stands for the start, so one compiled function serves throughout."""
    centre, root, mean, precision, chunk = given

    def potential(white: jax.Array) -> jax.Array:
        theta = centre + root @ white
        prior = density.run(theta, chunk.x, chunk.a)[1] - 0.5 * precision @ (theta - mean) ** 2
        return -prior - density.log_likelihood(theta, chunk)

    initial, advance = hmc(potential, algo="NUTS")
    first = initial(
        start, _WARMUP, step_size=0.3, target_accept_prob=acceptance, max_tree_depth=8, rng_key=key
    )
    if state is not None:
        first = jax.tree.map(partial(jnp.where, state.i == 0), first, state)

    def step(state: Any, _: None) -> Any:
        state = advance(state)
        return state, (state.z, state.diverging)

    last, (white, diverged) = jax.lax.scan(step, first, length=_STRIDE)
    return last, white, diverged
