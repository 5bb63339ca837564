"""The one result type: for each policy, the ladder from fewest assumptions to most."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from revelation.arrays import Array
from revelation.display import Displayed, Document, Grid, Page
from revelation.errors import InputError
from revelation.estimators.intervals import Estimate
from revelation.evaluation.policy_result import PolicyResult
from revelation.evaluation.summary import fraction, summary
from revelation.evaluation.table import cell, estimator_grids, ladder_grid
from revelation.evaluation.verdicts import Reading
from revelation.logs.log import DOUBT

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_RUNGS = ("Revealed bounds", "Sharp bounds", "Value")


@dataclass(frozen=True, repr=False, eq=False)
class Result(Displayed):
    """What `evaluate` returns. `result["name"]` is one policy's `PolicyResult`."""

    rows: int
    level: float
    policies: tuple[PolicyResult, ...]
    #: What the logging policy earned.
    logging_value: Estimate | None = None
    #: The method that gave each `value` and `lift`.
    method: str = ""
    #: A sentence each on what the revealed bounds, the sharp bounds and the value assume.
    assumptions: tuple[str, str, str] | None = None
    notes: tuple[str, ...] = ()
    #: How the posterior was computed and checked; JSON types only.
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    #: "value", and "lift" where there is one, joint across policies: (chain, draw, policy).
    #: For a declared process, also "population": (chain, draw, context, type).
    draws: Mapping[str, Array] = field(default_factory=dict)
    #: The log that was evaluated, and the fit that new policies can reuse, where there is one.
    log: Any = None
    fit: Any = None
    #: The policies as given, by name.
    targets: Mapping[str, Any] = field(default_factory=dict)
    #: The baseline as given.
    baseline_target: Any = None
    #: From a policy's name to an array with a line (estimate, lower, upper) for each row.
    inclusion: Callable[[str], Array] | None = None
    #: The ladder of the policy that each lift is measured from; None for the logging policy.
    baseline: PolicyResult | None = None
    #: What each `total_lift` is for.
    volume: float | None = None
    #: In a log of single offers, the share who bought.
    logging_conversion: Estimate | None = None
    #: What each amount is per: "customer"; or, where one has several, "offer" or "row".
    unit: str = "customer"
    #: As given to `evaluate`.
    by: str | None = None
    where: str | None = None
    #: The same answer per customer, where the number of their offers depends on their price.
    per_customer: Result | None = None
    #: The same for the latest period, where the best price has moved as the first note says.
    latest: Result | None = None

    def __getitem__(self, name: str) -> PolicyResult:
        for policy in self.policies:
            if policy.name == name:
                return policy
        names = ", ".join(repr(policy.name) for policy in self.policies)
        raise InputError(f"There is no policy named {name!r}. The policies are {names}.")

    @property
    def deciding(self) -> Result:
        """The answer in the unit that verdicts go by."""
        return self.per_customer or self

    @property
    def baseline_value(self) -> Estimate | None:
        """What each lift is measured from."""
        return self.baseline.value if self.baseline else self.logging_value

    @property
    def with_baseline(self) -> list[PolicyResult]:
        """The policies, and then the baseline unless it is one of them."""
        if self.baseline is None or any(p.name == self.baseline.name for p in self.policies):
            return list(self.policies)
        return [*self.policies, self.baseline]

    @property
    def assignment(self) -> str | None:
        """A sentence on how the logged prices or actions appear to have been set."""
        if not (how := self.diagnostics.get("assignment")):
            return None
        verb = "appear to have been" if self.condition else "were"
        return f"The logged {self._logged} {verb} set {how}."

    @property
    def condition(self) -> str | None:
        """What every verdict assumes and no data can show; None where the user has stated it."""
        if self.diagnostics.get("assignment_stated", True):
            return None
        return f"nothing outside the features set the {self._logged}"

    @property
    def _logged(self) -> str:
        return "prices" if self.method == "demand posterior" else "actions"

    def conditional(self, verdict: str) -> str:
        """A clause, with its condition."""
        return f"{verdict}, provided that {self.condition}" if self.condition else verdict

    def to_dict(self) -> dict[str, Any]:
        """The result in JSON types, as `--json` prints it."""
        return {
            "rows": self.rows,
            "level": self.level,
            "method": self.method,
            "assignment": self.assignment,
            "condition": self.condition,
            "policies": [policy.to_dict() for policy in self.policies],
            "baseline": self.baseline and self.baseline.to_dict(),
            "volume": self.volume,
            "unit": self.unit,
            "by": self.by,
            "where": self.where,
            "headline": Reading(self.deciding).headline(),
            "per_customer": self.per_customer and self.per_customer.to_dict(),
            "latest": self.latest and self.latest.to_dict(),
            "logging_conversion": self.logging_conversion and asdict(self.logging_conversion),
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
            dims={n: ["context", "type"] if n == "population" else ["policy"] for n in self.draws},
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
        """The decision, a line for each policy with its verdict, and then the ladder."""
        headline = f"{Reading(self.deciding).headline()}."
        return [headline, *self.doubts, *summary(self), *self.ladder()]

    def ladder(self) -> Document:
        """The rungs, why any policy is only bounded, the notes and the assumptions."""
        digits, policies = Reading(self).digits, self.with_baseline
        blocks: list[str | Grid] = [
            f"{'Estimates' if self.quantities else f'Reward per {self.unit}'}, from {self.rows:,} "
            f"rows. Brackets hold {100 * self.level:g}% intervals."
        ]
        if self.logging_value:
            earned = cell(self.logging_value, digits).replace("\n", " ")
            sold = f", with a conversion of {fraction(self.logging_conversion)}"
            blocks.append(
                f"The logging policy earned {earned}{sold * bool(self.logging_conversion)}."
            )
        blocks.append(ladder_grid(policies, digits))
        held = [f"{self.conditional('Each verdict holds')}."] if self.condition else []
        if said := " ".join([*filter(None, [self.assignment]), *held]):
            blocks.append(said)
        for policy in policies:
            if policy.reason:
                blocks.append(f"{policy.name} is only bounded. {policy.reason}")
            blocks += [f"{policy.name}: {note}" for note in policy.notes]
        blocks += [f"Note: {note}" for note in self.cautions if note not in self.doubts]
        if self.assumptions:
            blocks.append("")
            blocks += [
                f"{rung}: {text}" for rung, text in zip(_RUNGS, self.assumptions, strict=True)
            ]
        return blocks

    @property
    def quantities(self) -> list[str]:
        """The names of a process's means and quantiles, which earn nothing and get no verdict."""
        return self.diagnostics.get("quantities", [])

    @property
    def cautions(self) -> list[str]:
        """The notes in both units, less the one that goes with the latest period."""
        results = [self, *filter(None, [self.per_customer])]
        return list(dict.fromkeys(n for one in results for n in one.notes[bool(one.latest) :]))

    @property
    def doubts(self) -> list[str]:
        """The notes that say that the log may have been misread."""
        return [note for note in self.cautions if DOUBT in note]

    @property
    def estimators(self) -> Page:
        """The other estimators' figures for each policy, to print."""
        grids = list(estimator_grids(self.policies, Reading(self).digits))
        return Page(grids or ["No other estimator applies to this kind of log."])
