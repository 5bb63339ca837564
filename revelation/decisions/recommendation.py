"""What `optimize` returns, in words, tables and JSON."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from revelation.decisions.choice import Candidate
from revelation.decisions.policy import PricePolicy
from revelation.display import Displayed, Document, Grid, decimals_for, percent
from revelation.evaluation.policy_result import Lift, PolicyResult
from revelation.evaluation.result import Result
from revelation.evaluation.table import cell

PERSONALISED = "personalised"
OBJECTIVES = {
    "supported": "the highest expected reward that the log supports",
    "mean": "the highest value, trusting the prior at unlogged prices",
    "worst": "the highest worst case within the sharp bounds",
    "regret": "the least worst-case regret within the sharp bounds",
}
_SHOWN = 9


@dataclass(frozen=True, repr=False, eq=False)
class Recommendation(Displayed):
    """The choice, its ladder, and how far to trust it. Amounts are rewards per customer."""

    #: The ladders of the choice and, after a personalised one, of the best flat price.
    result: Result
    objective: str
    flat_price: float
    #: Every flat price that was considered, in rising order.
    candidates: tuple[Candidate, ...]
    #: For "above" and "below" the logged range: the share of customers whose best price may lie
    #: there. It is empty when the log points to neither.
    outside: Mapping[str, float]
    #: The floor and the ceiling.
    limits: tuple[float | None, float | None]
    #: Whether anybody in the log accepted any price.
    sold: bool
    policy: PricePolicy | None
    #: The 5%, 50% and 95% points of the personalised prices.
    usual_prices: list[float] | None

    @property
    def best(self) -> PolicyResult:
        """The choice. Its `value` and `lift` are net of `winners_curse`."""
        return self.result.policies[0]

    @property
    def price(self) -> float | None:
        """The chosen price, when it is flat."""
        return None if self.policy else self.flat_price

    @property
    def winners_curse(self) -> float:
        """How much of the choice's apparent value was put down to luck, and taken off."""
        return self.result.diagnostics["winners_curse"][self.best.name]

    @property
    def gain(self) -> Lift | None:
        """What personalising adds to the best flat price."""
        value = self.result.draws["value"]
        difference = value[..., 0] - value[..., -1]
        return Lift.from_draws(difference, self.result.level) if self.policy else None

    @property
    def warnings(self) -> list[str]:
        """Every reason not to act on the choice as it stands."""
        return [*self._beyond(), *self._doubts()]

    def to_dict(self) -> dict[str, Any]:
        """The recommendation in JSON types, as `--json` prints it."""
        found = self.result.to_dict()
        policies = found.pop("policies")
        return {
            **found,
            "objective": self.objective,
            "best": {**policies[0], "price": self.price},
            "flat": {**policies[-1], "price": self.flat_price},
            "gain": self.gain and asdict(self.gain),
            "usual_prices": self.usual_prices,
            "winners_curse": self.winners_curse,
            "outside": dict(self.outside),
            "candidates": [asdict(candidate) for candidate in self.candidates],
            "notes": [*self.warnings, *found["notes"]],
        }

    def document(self) -> Document:
        value = self.best.value
        digits = decimals_for([value.upper - value.lower])
        earned = f"It earns {cell(value, digits)} per customer".replace("\n", " ")
        if round(self.winners_curse, digits + 1):
            earned += (
                f", after {self.winners_curse:.{digits + 1}f} is taken off for luck in choosing"
            )
        lines = [f"{self.result.conditional(self._headline())}.", f"{earned}."]
        if self.gain:
            gain = cell(self.gain, digits, "+").replace("\n", " ")
            lines.append(f"Against the best flat price, {self.flat_price:.10g}, that is {gain}.")
        table = [] if self.policy else self._table(digits)
        return [*lines, *self.warnings, "", *table, *self.result.ladder()]

    def _headline(self) -> str:
        aim = OBJECTIVES[self.objective]
        if self.usual_prices:
            low, _, high = (f"{price:.6g}" for price in self.usual_prices)
            return f"Each customer gets the price with {aim}: mostly {low} to {high}"
        which = "best price so far" if any(map(self._at_edge, self.outside)) else "best flat price"
        return f"The {which} is {self.flat_price:.10g}: it has {aim}"

    def _at_edge(self, side: str) -> bool:
        edge = self.candidates[-1 if side == "above" else 0]
        return edge.price == self.price and edge.status == "identified"

    def _beyond(self) -> Iterator[str]:
        for side, share in self.outside.items():
            end, least = ("highest", "least") if side == "above" else ("lowest", "most")
            start = f"The best price may lie {side} the logged range"
            if self.policy:
                yield f"{start} for {percent(share)} of customers. Test prices {side} it."
            elif self._at_edge(side):
                yield (
                    f"{start}: it is at {least} {self.flat_price:.10g}, the {end} logged price, "
                    f"and unknown {side} it. Test prices {side} it."
                )
            else:
                yield f"{start}, where the log cannot show demand. Test prices {side} it."

    def _doubts(self) -> Iterator[str]:
        best, gain = self.best, self.gain
        if not self.sold:
            yield "Nobody accepted any price, so the log cannot rank them."
            return
        if best.value.estimate <= 0:
            yield "No allowed price is expected to earn anything."
        for name, limit in zip(("floor", "ceiling"), self.limits, strict=True):
            if limit is not None and limit == self.price:
                yield f"The choice is at the {name}, so a price beyond that may earn more."
        if best.status == "bounded" and self.objective == "mean":
            yield "The choice rests on the prior: the log alone gives only the sharp bounds."
        if best.lift and best.lift.estimate < 0:
            yield "The logging policy seems to earn more than this choice does."
        elif best.lift and best.lift.lower < 0:
            yield "The log does not show that this choice beats the logging policy."
        if gain and gain.lower <= 0:
            yield "The log does not show that personalising beats the best flat price."

    def _table(self, digits: int) -> list[str | Grid]:
        leaders = sorted(self.candidates, key=lambda candidate: -candidate.score)[:_SHOWN]
        regret = self.objective == "regret"
        rows = [
            [
                f"{one.price:.10g}" + " (chosen)" * (one.price == self.price),
                cell(one.bounds, digits).split("\n")[0],
                *cell(one.value, digits).split("\n"),
                *[f"{-one.score:z.{digits}f}"] * regret,
                "" if one.contender else "yes",
            ]
            for one in sorted(leaders, key=lambda candidate: candidate.price)
        ]
        header = ["price", "sharp bounds", "value", "interval", *["worst regret"] * regret]
        some = f"leading {_SHOWN} of {len(self.candidates)} " * (len(self.candidates) > _SHOWN)
        return [
            f"The {some}candidates, before any allowance for luck:",
            Grid([*header, "clearly worse"], rows),
        ]
