"""Whether chains agree, by ArviZ. It is slow to import, so it loads when first needed."""

import numpy as np

from revelation.arrays import Array

#: A quantity whose range is under this share of its size varies by rounding alone.
_ROUNDING = 1e-9


def r_hat(draws: Array) -> float:
    """The greatest split R-hat in an array (chain, draw, quantity), constants aside."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):  # Chains that never move give infinity.
        constant = np.ptp(draws, axis=(0, 1)) <= _ROUNDING * np.abs(draws).max(axis=(0, 1))
        if constant.all():
            return 1.0
        return float(array_stats.rhat(draws[..., ~constant], 0, 1, method="split").max())


def effective_draws(draws: Array) -> float:
    """The least effective sample size of a mean, in an array (chain, draw, quantity)."""
    from arviz_stats.base import array_stats

    return float(array_stats.ess(draws, 0, 1, method="mean").min())
