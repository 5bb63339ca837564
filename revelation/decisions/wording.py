"""A recommendation in words and tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from revelation.decisions.limits import Setting
from revelation.decisions.terms import OBJECTIVES
from revelation.display import Document, Grid, decimals_for, number, percent
from revelation.estimators.intervals import Estimate
from revelation.evaluation import summary
from revelation.evaluation.table import cell
from revelation.evaluation.verdicts import Reading

if TYPE_CHECKING:
    from revelation.decisions.recommendation import Recommendation

#: The most candidates, and the most groups, that are printed.
_CANDIDATES, _GROUPS = 9, 20
_BROKEN = {
    "floor": "goes under the floor",
    "ceiling": "goes over the ceiling",
    "min_conversion": "converts too few",
}


@dataclass(frozen=True)
class Wording:
    found: Recommendation

    def document(self) -> Document:
        """The decision, the figures, the warnings; and after an empty line, the tables."""
        found, result = self.found, self.found.result
        return [
            f"{self.headline}.",
            *self._figures(),
            *self.warnings,
            "",
            *(self._groups() if found.groups else () if found.gain else self._candidates()),
            *summary.summary(result),
            *result.ladder(),
        ]

    @property
    def headline(self) -> str:
        result = self.found.result.deciding
        return result.conditional(self._decision() + f", where {result.where}" * bool(result.where))

    @property
    def warnings(self) -> list[str]:
        moved = self.found.result.deciding.diagnostics.get("drift")
        latest = [f"{moved} The choice and its figures are for that period."] * bool(moved)
        return [*self.found.result.doubts, *latest, *self._beyond(), *self._doubts()]

    @cached_property
    def _digits(self) -> int:
        return Reading(self.found.result.deciding).digits

    def _said(self, setting: Setting) -> str:
        return setting.said(self.found.reference)

    @property
    def _choice(self) -> str:
        found = self.found
        if found.groups or found.gain:
            return f"a price for each {found.by or 'customer'}"
        return self._said(found.setting)

    def _decision(self) -> str:
        found, lift, baseline = self.found, self.found.best.lift, self.found.result.baseline
        if lift is None:
            return f"Charge {self._choice}"
        today, against = "the logged prices", "the logged pricing"
        if baseline and baseline.name == "baseline":  # An array or a function has no name.
            today, against = "today's prices", "today's pricing"
        elif baseline:
            today, against = f"today's price, {baseline.name}", baseline.name
        chance = percent(min(max(lift.probability_positive, 0.001), 0.999))
        if lift.lower == lift.upper == 0:
            return f"Keep {today}: no allowed price is expected to earn more"
        if not found.change:
            return (
                f"Keep {today}: the best candidate, {self._choice}, earns more with a probability "
                f"of {chance}, and a change needs {found.terms.confidence:.0%}"
            )
        if found.broken:
            faults = " and ".join(_BROKEN[name] for name in found.broken)
            return f"Switch to {self._choice}: {against} {faults}"
        return (
            f"Switch to {self._choice}: it earns more than {against} with a probability of {chance}"
        )

    def _figure(self, figure: Estimate, sign: str = "") -> str:
        return cell(figure, self._digits, sign).replace("\n", " ")

    @property
    def _doubted(self) -> str:
        """Why an identified candidate with a higher estimate was passed over."""
        allowed = [one for one in self.found.candidates if not one.barred]
        chosen = max(allowed, key=lambda one: one.score)
        higher = [one for one in allowed if one.value.estimate > chosen.value.estimate]
        doubted = any(one.status == "identified" for one in higher)
        counts = doubted and self.found.objective == "supported"
        return ", once far less certain estimates are marked down" * counts

    def _figures(self) -> Iterator[str]:
        found, best, aim = self.found, self.found.best, OBJECTIVES[self.found.objective]
        if found.usual_prices:
            low, _, high = (f"{price:.6g}" for price in found.usual_prices)
            yield f"Each customer gets the price with {aim}: mostly {low} to {high}."
        elif found.groups:
            switched = sum(bool(row.change) for row in found.groups.values())
            sure = f" Taken alone, {switched:,} are worth a change." * bool(best.lift)
            yield f"Each of {len(found.groups):,} groups gets the price with {aim}.{sure}"
        else:
            so_far = " so far" * any(map(self._at_edge, found.outside))
            which = "best candidate" if so_far or found.reference else "best flat price"
            yield f"The {which}{so_far} is {self._choice}: it has {aim}{self._doubted}."
        if found.limited:
            moved = percent(found.limited)
            yield f"For {moved} of customers, their own floor or ceiling takes its place."
        earned = f"It earns {self._figure(best.value)} per {found.result.deciding.unit}"
        if best.lift and best.lift.lower < best.lift.upper:
            earned += f", a lift of {self._figure(best.lift, '+')}"
        if round(found.winners_curse, self._digits + 1):
            luck = f"{found.winners_curse:.{self._digits + 1}f}"
            earned += f", after {luck} is taken off for luck in choosing"
        yield f"{earned}."
        if found.gain and found.flat:
            which = "setting for everybody" if found.reference else "flat price"
            gain = self._figure(found.gain, "+")
            yield f"Against the best {which}, {self._said(found.flat)}, that is {gain}."

    def _at_edge(self, side: str) -> bool:
        edge = self.found.candidates[-1 if side == "above" else 0]
        return edge.number == self.found.setting.number and edge.status == "identified"

    def _beyond(self) -> Iterator[str]:
        found = self.found
        for side, share in found.outside.items():
            end, least = ("highest", "least") if side == "above" else ("lowest", "most")
            start = f"The best price may lie {side} the logged range"
            if found.groups or found.gain:
                yield f"{start} for {percent(share)} of customers. Test prices {side} it."
            elif self._at_edge(side):
                yield (
                    f"{start}: it is at {least} {self._choice}, the {end} logged price, "
                    f"and unknown {side} it. Test prices {side} it."
                )
            else:
                yield f"{start}, where the log cannot show demand. Test prices {side} it."

    def _doubts(self) -> Iterator[str]:
        found, best, terms = self.found, self.found.best, self.found.terms
        if not found.sold:
            yield "Nobody accepted any price, so the log cannot rank them."
            return
        if best.value.estimate <= 0:
            yield "No allowed price is expected to earn anything."
        for name, limit in (("floor", terms.floor), ("ceiling", terms.ceiling)):
            if limit is not None and limit == found.price:
                yield f"The choice is at the {name}, so a price beyond that may earn more."
        if best.conversion and best.conversion.lower < (terms.min_conversion or 0):
            yield (
                f"Its conversion is expected to be {best.conversion.estimate:.1%}, but may be as "
                f"low as {best.conversion.lower:.1%}, which is under min_conversion."
            )
        if best.status == "bounded" and terms.objective == "mean":
            yield "The choice rests on the prior: the log alone gives only the sharp bounds."
        against = "the baseline" if found.result.baseline else "the logging policy"
        if best.lift and best.lift.estimate < 0:
            yield f"{against.capitalize()} seems to earn more than this choice does."
        elif best.lift and best.lift.lower < 0:
            yield f"The interval of the lift holds 0, so {against} may yet earn as much."
        if found.gain and found.gain.lower <= 0:
            yield "The log does not show that personalising beats the best flat price."
        if latest := found.result.deciding.latest:
            yield (
                "The best price has moved over time, and this choice is for all periods together. "
                f"To choose for the latest, give where: {latest.where}"
            )

    def _candidates(self) -> list[str | Grid]:
        found, digits = self.found, self._digits
        ranked = sorted(found.candidates, key=lambda one: (bool(one.barred), -one.score))
        regret = found.objective == "regret"
        rows = [
            [
                self._said(one),
                cell(one.bounds, digits).split("\n")[0],
                *cell(one.value, digits).split("\n"),
                summary.fraction(one.conversion),
                *[f"{-one.score:z.{digits}f}"] * regret,
                "chosen"
                if one is ranked[0]
                else one.barred or "clearly worse" * (not one.contender),
            ]
            for one in sorted(ranked[:_CANDIDATES], key=lambda candidate: candidate.number)
        ]
        header = ["price", "sharp bounds", "value", "interval", "conversion"]
        some = f"leading {_CANDIDATES} of {len(ranked)} " * (len(ranked) > _CANDIDATES)
        return [
            f"The {some}candidates, before any allowance for luck:",
            Grid([*header, *["worst regret"] * regret, ""], rows),
        ]

    def _groups(self) -> list[str | Grid]:
        groups = self.found.groups or {}
        ranked = sorted(
            groups, key=lambda g: -groups[g].rows * (groups[g].lift or groups[g].value).estimate
        )
        shown = {
            name: groups[name] for name in (groups if len(groups) <= _GROUPS else ranked[:_GROUPS])
        }
        digits = decimals_for(row.value.upper - row.value.lower for row in shown.values())
        rows = [
            [name, f"{row.rows:,}", self._said(row), number(row.value.estimate, digits)]
            + [summary.fraction(row.conversion)]
            + (
                [*cell(row.lift, digits, "+").split("\n"), "yes" if row.change else "no"]
                if row.lift
                else []
            )
            for name, row in shown.items()
        ]
        header = [str(self.found.by), "rows", "price", "value", "conversion"]
        header += ["lift", "interval", "change"] * bool(self.found.best.lift)
        some = (
            f"The {_GROUPS} groups that gain most; the JSON and --output have all {len(groups):,}:"
        )
        return [some if len(groups) > _GROUPS else "Each group's price:", Grid(header, rows)]
