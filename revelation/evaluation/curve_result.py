"""What `demand_curve` returns, in words, tables and JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from revelation.display import Displayed, Document, Grid, decimals_for
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.table import cell
from revelation.evaluation.willingness import WillingnessToPay


@dataclass(frozen=True, repr=False)
class DemandCurve(Displayed):
    """Each list has an entry for each of `prices`, which are in rising order."""

    rows: int
    level: float
    prices: list[float]
    #: The nonparametric estimate, which ignores the features; None where the log leaves it open.
    npmle: list[float | None]
    posterior: list[Estimate]
    #: The sharp bounds, and whether they are one point.
    bounds: list[Bounds]
    identified: list[bool]
    #: The share of customers for whom the log cannot show demand at the price.
    unsupported_share: list[float]
    notes: list[str]
    #: The arc elasticity from 5% under the price to 5% over it; None at a price of 0 or less.
    elasticity: list[Estimate | None]
    #: None where no logged price is above 0.
    willingness_to_pay: WillingnessToPay | None
    #: What `prices` and valuations are: "price"; or a "multiple" of `reference`, or a "markup".
    scale: str = "price"
    reference: str | None = None
    #: What each row is, as in a `Result`.
    unit: str = "customer"
    by: str | None = None
    where: str | None = None
    #: With `by`, the same curve for each level.
    groups: Mapping[str, DemandCurve] | None = None
    #: The same with a row for each customer, and for the latest period, as in a `Result`.
    per_customer: DemandCurve | None = None
    latest: DemandCurve | None = None

    def to_dict(self) -> dict[str, Any]:
        """The curve in JSON types, as `--json` prints it. An infinite end is null."""
        groups = {name: group.to_dict() for name, group in (self.groups or {}).items()} or None
        alone = replace(self, groups=None, per_customer=None, latest=None)
        own = asdict(alone, dict_factory=_finite)
        parts = {"per_customer": self.per_customer, "latest": self.latest}
        return {**own, "groups": groups, **{k: v and v.to_dict() for k, v in parts.items()}}

    def document(self) -> Document:
        """It opens with the figures that decide."""
        if self.per_customer:
            return [
                "The number of a customer's offers depends on their price, so those who refuse "
                "weigh more among offers. Go by the customers, who accept if they ever bought.",
                *self.per_customer.document(),
                "",
                *replace(self, per_customer=None, willingness_to_pay=None, groups=None).document(),
            ]
        if self.latest:
            whole = replace(self, latest=None, notes=self.notes[1:])
            latest = replace(self.latest, notes=[]).document()
            return [self.notes[0], *latest, "", "Over all periods together:", *whole.document()]
        scope = f" where {self.where}" * bool(self.where)
        amounts = {"multiple": "multiples of", "markup": "markups on"}.get(self.scale)
        relative = f" Prices and valuations are {amounts} {self.reference}." * bool(amounts)
        accepted = "customers who accept" if self.unit == "customer" else "offers accepted at"
        blocks: list[str | Grid] = [
            f"The share of {accepted} each price, from {self.rows:,} rows{scope}. "
            f"Brackets hold {100 * self.level:g}% intervals.{relative}",
            *self._figures(),
        ]
        for name, group in (self.groups or {}).items():
            blocks += ["", f"{self.by} {name}, from {group.rows:,} rows:", *group._figures()]
        return [*blocks, *(f"Note: {note}" for note in self.notes)]

    def _figures(self) -> Iterator[str | Grid]:
        values = self.posterior
        digits = max(decimals_for(v.upper - v.lower for v in values if v.estimate > 1e-3), 3)
        columns = {
            self.scale: [f"{price:.10g}" for price in self.prices],
            "nonparametric": ["-" if raw is None else f"{raw:.4f}" for raw in self.npmle],
            "posterior": [_line(value, digits) for value in values],
            "sharp bounds": [
                "identified" if known else cell(bounds, digits).split("\n")[0]
                for bounds, known in zip(self.bounds, self.identified, strict=True)
            ],
            "elasticity": [_line(elasticity, 2) for elasticity in self.elasticity],
        }
        yield Grid(list(columns), list(zip(*columns.values(), strict=True)))
        if self.willingness_to_pay:
            yield from _valuations(self.willingness_to_pay)


def _valuations(found: WillingnessToPay) -> Iterator[str | Grid]:
    figures = found.median, found.mean, found.capped_mean
    digits = decimals_for((f.upper - f.lower for f in figures), (f.estimate for f in figures))
    lines = [("median", found.median, found.median_bounds), ("mean", found.mean, found.mean_bounds)]
    if found.depends_on_tail:
        lines.append(
            (f"mean, capped at {found.cap:.6g}", found.capped_mean, found.capped_mean_bounds)
        )
    yield Grid(
        ["willingness to pay", "estimate", "sharp bounds"],
        [[name, _line(value, digits), _line(bounds, digits)] for name, value, bounds in lines],
    )
    yield from found.notes


def _line(figure: Estimate | Bounds | None, digits: int) -> str:
    return cell(figure, digits).replace("\n", " ").replace("inf", "∞")


def _finite(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {k: None if isinstance(v, float) and math.isinf(v) else v for k, v in pairs}
