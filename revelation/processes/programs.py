"""Linear programs, at the one tolerance that every bound and inequality shares."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.optimize import linprog

from revelation.arrays import Array
from revelation.errors import ConvergenceError

_TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
_INFEASIBLE = 2


def feasible_minimum(cost: Array, **constraints: Any) -> Array | None:
    """The x of least cost·x, under the keywords of SciPy's `linprog`; None if no x meets them."""
    scaled = cost / (np.abs(cost).max() or 1)
    program = linprog(scaled, **constraints, options=_TIGHT)
    if not program.success:  # Presolve can take rounding in redundant equations for a conflict.
        program = linprog(scaled, **constraints, options={**_TIGHT, "presolve": False})
    if not program.success and program.status != _INFEASIBLE:
        raise ConvergenceError(f"A linear program failed: {program.message}")
    return program.x if program.success else None


def minimum(cost: Array, **constraints: Any) -> Array:
    """The same, for constraints that can be met."""
    if (solution := feasible_minimum(cost, **constraints)) is None:
        raise ConvergenceError("A linear program that has a solution was found to have none.")
    return solution
