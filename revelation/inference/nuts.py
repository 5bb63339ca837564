"""NUTS on one model, whitened by its Laplace fit and with the learned scales held.

The kernel and its adaptation are NumPyro's. Its `MCMC` driver is not used, since it compiles for
every fit: on 1,000 rows, a first and a second fit took 10 and 5.7 s, against 3.6 and 0.8 s here.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import hmc

from revelation.arrays import Array
from revelation.errors import ConvergenceError
from revelation.inference.diagnostics import effective_draws, r_hat
from revelation.inference.flat import FlatModel
from revelation.inference.laplace import Mode
from revelation.progress import track

CHAINS, KEPT = 4, 1_000
_WARMUP, _STRIDE = 300, 100
#: The target acceptance rate of the first try, and of the retry at smaller steps.
_ACCEPTANCES = 0.85, 0.99
#: A whitened posterior is nearly a standard Normal, so steps are long and trees are shallow.
_FIRST_STEP, _DEEPEST = 0.3, 8
#: What the chains must reach.
_MOST_R_HAT, _LEAST_DRAWS, _MOST_DIVERGENT = 1.03, 200, 0.01


def sample(flat: FlatModel, mode: Mode, *args: Any) -> tuple[Array, dict[str, float]]:
    """Draws of shape (chain · draw, parameter), and their diagnostics.

    Chains that fail the checks run again with smaller steps, and are refused if they still do.
    """
    root = np.linalg.cholesky(mode.covariance)
    given = (mode.theta, root, mode.prior.mean, mode.prior.precision, args)
    for acceptance in _ACCEPTANCES:
        runs = [_chain(flat, given, acceptance, at) for at in track(range(CHAINS), "Sampling")]
        white, diverged = map(np.array, zip(*runs, strict=True))
        worst, effective, divergent = r_hat(white), effective_draws(white), float(diverged.mean())
        if worst < _MOST_R_HAT and effective > _LEAST_DRAWS and divergent < _MOST_DIVERGENT:
            checks = {"r_hat": worst, "effective_draws": effective, "divergent_share": divergent}
            return mode.theta + white.reshape(CHAINS * KEPT, -1) @ root.T, checks
    raise ConvergenceError(
        f"The {flat.model.__name__} model did not converge, even with NUTS at small steps "
        f"(R-hat {worst:.2f}, {effective:.0f} effective draws, {divergent:.0%} divergent). "
        "Try another family, tighter prior scales or fewer features."
    )


def _chain(flat: FlatModel, given: Any, acceptance: float, chain: int) -> tuple[Array, Array]:
    """Run in short strides, so that Ctrl-C is heard."""
    start = np.random.default_rng(chain).standard_normal(len(given[0])) / 2
    stride = partial(_stride, flat, given, acceptance, start, jax.random.PRNGKey(chain))
    state = jax.tree.map(lambda s: np.zeros(s.shape, s.dtype), jax.eval_shape(stride, None)[0])
    strides = []
    for _ in range((_WARMUP + KEPT) // _STRIDE):
        state, drawn = jax.tree.map(np.asarray, stride(state))
        strides.append(drawn)
    white, diverged = (np.concatenate(part)[_WARMUP:] for part in zip(*strides, strict=True))
    return white, diverged


@partial(jax.jit, static_argnums=0)
def _stride(
    flat: FlatModel, given: Any, acceptance: float, start: Array, key: jax.Array, state: Any
) -> Any:
    """A state of zeros stands for the start, so one compiled function serves throughout."""
    centre, root, mean, precision, args = given

    def potential(white: jax.Array) -> jax.Array:
        theta = centre + root @ white
        return 0.5 * precision @ (theta - mean) ** 2 - flat.log_density(theta, *args)

    initial, advance = hmc(potential, algo="NUTS")
    tuning = {"step_size": _FIRST_STEP, "max_tree_depth": _DEEPEST}
    first = initial(start, _WARMUP, target_accept_prob=acceptance, rng_key=key, **tuning)
    if state is not None:
        first = jax.tree.map(partial(jnp.where, state.i == 0), first, state)

    def step(state: Any, _: None) -> Any:
        state = advance(state)
        return state, (state.z, state.diverging)

    return jax.lax.scan(step, first, length=_STRIDE)
