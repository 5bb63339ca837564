"""The array type used throughout, and the root of a covariance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def symmetric_root(covariance: Array) -> Array:
    """The symmetric R with R·R = covariance, where eigenvalues below 0 count as 0."""
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
