"""What a reader sees first: a line for each policy with its verdict, and for each group."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from revelation.display import Grid, decimals_for, number, percent
from revelation.estimators.intervals import Estimate
from revelation.evaluation.policy_result import PolicyResult
from revelation.evaluation.verdicts import Reading

if TYPE_CHECKING:
    from revelation.evaluation.result import Result

#: A label, a policy, and its verdict.
Line = tuple[str, PolicyResult, str | None]


def summary(result: Result) -> Iterator[str | Grid]:
    """The figures that decide, and then those in the other unit."""
    deciding = result.deciding
    yield from latest_period(deciding)
    yield verdict_grid(deciding)
    yield from further(result)
    if result.per_customer:
        yield f"Per {result.unit}, which does not decide:"
        yield verdict_grid(result, judged=False)


def latest_period(result: Result) -> Iterator[str | Grid]:
    """It leads in to the figures for all periods."""
    if latest := result.latest:
        yield f"{result.notes[0]} That period has {latest.rows:,} rows:"
        yield verdict_grid(latest)
        yield from totals(latest)
        yield "Over all periods together:"


def further(result: Result) -> Iterator[str | Grid]:
    """What goes beyond one line for each policy."""
    deciding = result.deciding
    yield from totals(deciding)
    for policy in deciding.policies:
        if policy.groups:
            yield f"{policy.name}, by {deciding.by}:"
            yield group_grid(deciding, policy)
    if result.per_customer:
        yield (
            "The number of a customer's offers depends on their price, so the verdicts go by the "
            f"customer: {deciding.rows:,} customers had {result.rows:,} offers."
        )


def verdict_grid(result: Result, judged: bool = True) -> Grid:
    reading = Reading(result)
    lines: list[Line] = []
    for policy in result.with_baseline:
        verdict = reading.verdict(policy)
        if result.baseline and policy.name == result.baseline.name:
            policy, verdict = result.baseline, "Baseline"
        lines.append((policy.name, policy, verdict if judged else None))
    return _grid("policy", lines, reading)


def group_grid(result: Result, policy: PolicyResult) -> Grid:
    reading = Reading(result)
    lines = [(name, p, reading.verdict(p, name)) for name, p in (policy.groups or {}).items()]
    return _grid("group", lines, reading)


def totals(result: Result) -> Iterator[str]:
    for policy in Reading(result).rivals:
        if total := policy.total_lift:
            digits = decimals_for([total.upper - total.lower])
            unit = 10 ** max(len(f"{total.upper - total.lower:.0f}") - 3, 0)
            estimate, lower, upper = (
                number(round(figure / unit, digits) * unit or figure, digits, "+,")
                for figure in (total.estimate, total.lower, total.upper)
            )
            yield (
                f"For {result.volume:,.10g} {result.unit}s, the lift of “{policy.name}” comes to "
                f"{estimate} [{lower}, {upper}]."
            )


def fraction(figure: Estimate | None, form: str = "") -> str:
    """In percent."""
    if figure is None:
        return "-"
    return number(100 * figure.estimate, 2 if abs(figure.estimate) < 0.01 else 1, form) + "%"


def _grid(title: str, lines: Sequence[Line], reading: Reading) -> Grid:
    """A column with nothing in it is left out."""
    result, digits, grouped = reading.result, reading.digits, title == "group"
    lifted = any(policy.lift for _, policy, _ in lines)

    def limits(policy: PolicyResult) -> str:
        figure, form = (policy.lift, "+") if lifted else (policy.value, "")
        if figure is None:
            return "-"
        return f"[{number(figure.lower, digits, form)}, {number(figure.upper, digits, form)}]"

    def chance(policy: PolicyResult) -> str:
        if grouped or not policy.lift or policy.lift.lower == policy.lift.upper:
            return "-"
        return percent(min(max(policy.lift.probability_positive, 0.001), 0.999))

    cells: dict[str, Callable[[PolicyResult], str]] = {
        "rows": lambda p: f"{p.rows:,}" if grouped else "-",
        "status": lambda p: p.status if grouped or not lifted else "-",
        "estimate" if result.quantities else f"per {result.unit}": lambda p: number(
            p.value.estimate, digits
        ),
        "lift": lambda p: number(p.lift.estimate, digits, "+") if p.lift else "-",
        f"{100 * result.level:g}% interval": limits,
        "change": lambda p: "-" if grouped else fraction(p.relative_lift, "+"),
        "P(>0)": chance,
        "conversion": lambda p: fraction(p.conversion),
    }
    columns = {
        "verdict": [verdict or "-" for _, _, verdict in lines],
        **{name: [cell(policy) for _, policy, _ in lines] for name, cell in cells.items()},
    }
    shown = {name: column for name, column in columns.items() if set(column) != {"-"}}
    labels = [label for label, _, _ in lines]
    return Grid([title, *shown], list(zip(labels, *shown.values(), strict=True)))
