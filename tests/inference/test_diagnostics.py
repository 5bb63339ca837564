import subprocess
import sys

import numpy as np
from numpyro.diagnostics import split_gelman_rubin
from pytest import approx  # noqa: PT013

from revelation.inference.diagnostics import r_hat


def test_r_hat_is_the_worst_of_the_quantities_that_vary():
    draws = np.random.default_rng(0).normal(size=(4, 500, 3))
    draws[0, :, 1] += 1
    rounded = 7 + 1e-14 * np.broadcast_to(np.arange(4)[:, None, None], (4, 500, 1))
    both = np.concatenate([draws, rounded, 0 * rounded], axis=-1)
    assert r_hat(both) == approx(split_gelman_rubin(draws).max())
    assert r_hat(rounded) == 1


def test_chains_that_are_stuck_apart_never_pass():
    assert not r_hat(np.broadcast_to(np.arange(4.0)[:, None, None], (4, 100, 1))) < 2


def test_r_hat_does_not_load_jax():
    code = (
        "import sys, numpy; from revelation.inference.diagnostics import r_hat; "
        "r_hat(numpy.arange(40.0).reshape(2, 10, 2)); sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
