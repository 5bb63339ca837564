"""The one result type: for each policy, the ladder from fewest assumptions to most."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from revelation.arrays import Array
from revelation.display import Displayed, Document
from revelation.errors import InputError
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.table import describe

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True)
class Lift(Estimate):
    """A policy's value minus the logging policy's."""

    probability_positive: float

    @classmethod
    def from_draws(cls, draws: Array, level: float) -> Lift:
        summary = Estimate.from_draws(draws, level)
        return cls(**asdict(summary), probability_positive=float(np.mean(draws > 0)))


@dataclass(frozen=True)
class PolicyResult:
    """One policy's ladder. Amounts are rewards per customer."""

    name: str
    status: Literal["identified", "bounded"]
    value: Estimate
    lift: Lift | None
    bounds: Bounds
    revealed_bounds: Bounds
    estimators: Mapping[str, Estimate | None] | None
    #: Why each estimator that is None is not computable.
    not_computable: Mapping[str, str] = field(default_factory=dict)
    #: The share of customers who could not have been given the policy's action.
    unsupported_share: float = 0.0
    #: Why the policy is only bounded, as a sentence.
    reason: str | None = None
    #: How many equally weighted rows the importance weights are worth.
    effective_sample_size: float | None = None
    notes: tuple[str, ...] = ()
    #: Known only in a simulation.
    true_value: float | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Result(Displayed):
    """What `evaluate` returns. `result["name"]` is one policy's `PolicyResult`."""

    rows: int
    level: float
    policies: tuple[PolicyResult, ...]
    #: What the logging policy earned.
    logging_value: Estimate | None = None
    #: A sentence each on what the revealed bounds, the sharp bounds and the value assume.
    assumptions: tuple[str, str, str] | None = None
    notes: tuple[str, ...] = ()
    #: How the posterior was computed and checked; JSON types only.
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    #: "value", and "lift" where there is one: arrays of shape (chain, draw, policy).
    draws: Mapping[str, Array] = field(default_factory=dict)
    #: The log that was evaluated, and the fit that new policies can reuse, where there is one.
    log: Any = None
    fit: Any = None
    #: The policies as given, by name.
    targets: Mapping[str, Any] = field(default_factory=dict)
    #: From a policy's name to an array with a line (estimate, lower, upper) for each row.
    inclusion: Callable[[str], Array] | None = None

    def __getitem__(self, name: str) -> PolicyResult:
        for policy in self.policies:
            if policy.name == name:
                return policy
        names = ", ".join(repr(policy.name) for policy in self.policies)
        raise InputError(f"There is no policy named {name!r}. The policies are {names}.")

    def to_dict(self) -> dict[str, Any]:
        """The result in JSON types, as `--json` prints it."""
        return {
            "rows": self.rows,
            "level": self.level,
            "policies": [{**asdict(p), "notes": list(p.notes)} for p in self.policies],
            "logging_value": asdict(self.logging_value) if self.logging_value else None,
            "notes": list(self.notes),
            "diagnostics": dict(self.diagnostics),
        }

    @cached_property
    def datatree(self) -> xr.DataTree:
        """The posterior draws of `value` and `lift`, for ArviZ."""
        from arviz_base import from_dict

        return from_dict(
            {"posterior": dict(self.draws)},
            coords={"policy": [policy.name for policy in self.policies]},
            dims={name: ["policy"] for name in self.draws},
        )

    def inclusion_probability(self, name: str) -> pd.DataFrame:
        """For each row, the posterior of p(a ∈ 𝒜 | x, r), given what that row revealed.

        That is the chance that the logging policy reveals the reward of the named policy's
        action, for a customer with this row's features and rewards.
        """
        import pandas as pd

        policy = self[name]
        if self.inclusion is None:
            raise InputError("Inclusion probabilities need a log with its logged actions.")
        return pd.DataFrame(self.inclusion(policy.name), columns=["estimate", "lower", "upper"])

    def document(self) -> Document:
        return describe(self)
