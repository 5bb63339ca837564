"""What `optimize` returns: the figures, and their JSON."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from revelation.decisions.choice import Candidate
from revelation.decisions.frontier import Point
from revelation.decisions.limits import Setting
from revelation.decisions.policy import ByGroup, PricePolicy, Uniform
from revelation.decisions.products import Row
from revelation.decisions.terms import Terms
from revelation.decisions.wording import Wording
from revelation.display import Displayed, Document
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.evaluation.result import Result

if TYPE_CHECKING:
    import pandas as pd

PERSONALISED = "personalised"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Recommendation(Displayed):
    """The choice, whether to switch to it, its ladder, and how far to trust it."""

    #: The ladders of the choice and, after a personalised one, of the best flat price.
    result: Result
    terms: Terms
    #: From new customers to their prices under the choice, whether or not it is worth a `change`.
    policy: PricePolicy
    #: The best setting for everybody, and every one that was considered, in rising order.
    flat: Setting | None = None
    candidates: tuple[Candidate, ...] = ()
    frontier: tuple[Point, ...]
    #: With `by`, the choice for each level.
    groups: Mapping[str, Row] | None = None
    #: For "above" and "below" the logged range: the share of customers whose best price may lie
    #: there. It is empty when the log points to neither.
    outside: Mapping[str, float]
    #: Whether anybody in the log accepted any price.
    sold: bool
    #: The keywords whose constraints the baseline breaks.
    broken: tuple[str, ...]
    #: The share of customers whom their own floor or ceiling moves off a flat choice.
    limited: float
    #: What personalising adds to the best flat price.
    gain: Lift | None
    #: The 5%, 50% and 95% points of the personalised prices.
    usual_prices: list[float] | None = None

    @property
    def best(self) -> PolicyResult:
        """The choice, in the unit that decides. Its `value` and `lift` are net of the luck."""
        return self.result.deciding.policies[0]

    @property
    def setting(self) -> Setting:
        """Empty, unless the choice is the same for everybody."""
        return self.flat if self.flat and isinstance(self.policy, Uniform) else Setting()

    @property
    def price(self) -> float | None:
        return self.setting.price

    @property
    def multiplier(self) -> float | None:
        return self.setting.multiplier

    @property
    def markup(self) -> float | None:
        return self.setting.markup

    @property
    def flat_price(self) -> float | None:
        return self.flat.price if self.flat else None

    @property
    def reference(self) -> str | None:
        """The column that a multiplier or a markup applies to."""
        return self.policy.limits.reference.feature

    @property
    def by(self) -> str | None:
        return self.policy.by if isinstance(self.policy, ByGroup) else None

    @property
    def objective(self) -> str:
        return self.terms.objective

    @property
    def change(self) -> bool | None:
        """Whether to switch from the baseline. None where there is none to compare with."""
        return self.terms.change(self.best.lift, bool(self.broken))

    @property
    def winners_curse(self) -> float:
        """How much of the choice's apparent value was put down to luck, and taken off."""
        return self.result.deciding.diagnostics["winners_curse"][self.best.name]

    @property
    def warnings(self) -> list[str]:
        """Every reason not to act on the choice as it stands."""
        return Wording(self).warnings

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group, or else for each candidate, with a column for each figure."""
        import pandas as pd

        frame = pd.json_normalize(self._records(), sep="_").dropna(axis=1, how="all")
        return frame.rename(columns=lambda name: name.removesuffix("_estimate"))

    def _records(self) -> list[dict[str, Any]]:
        if self.groups is None:
            return [asdict(candidate) for candidate in self.candidates]
        key = "group" if self.by in Row.__dataclass_fields__ else str(self.by)
        return [{key: name, **asdict(row)} for name, row in self.groups.items()]

    def to_dict(self) -> dict[str, Any]:
        """The recommendation in JSON types, as `--json` prints it."""
        whole, policies = self.result.to_dict(), self.result.deciding.policies
        del whole["policies"]
        return {
            **whole,
            **asdict(self.terms),
            **asdict(self.setting),
            "headline": Wording(self).headline,
            "change": self.change,
            "broken": list(self.broken),
            "reference": self.reference,
            "by": self.by,
            "policy": {"name": self.best.name, "columns": self.policy.columns},
            "best": {**self.best.to_dict(), **asdict(self.setting)},
            "flat": self.flat and {**policies[-1].to_dict(), **asdict(self.flat)},
            "gain": self.gain and asdict(self.gain),
            "usual_prices": self.usual_prices,
            "winners_curse": self.winners_curse,
            "outside": dict(self.outside),
            "sold": self.sold,
            "limited": self.limited,
            "candidates": [asdict(candidate) for candidate in self.candidates],
            "frontier": [asdict(point) for point in self.frontier],
            "groups": self.groups and {name: asdict(row) for name, row in self.groups.items()},
            "table": self._records(),
            "notes": list(dict.fromkeys([*self.warnings, *whole["notes"]])),
        }

    def document(self) -> Document:
        return Wording(self).document()
