"""A result's figures in tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from revelation.display import Grid, number
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.policy_result import PolicyResult

_TITLES = {
    "ips": "IPS",
    "snips": "SNIPS",
    "dr": "doubly robust",
    "dr_shrunk": "shrunk DR",
    "dr_switch": "switching DR",
    "ips_clipped": "clipped IPS",
}


def cell(figure: Estimate | Bounds | None, digits: int, sign: str = "") -> str:
    """The figure on one line, and its interval on the next."""
    if figure is None:
        return "-"

    def shown(value: float) -> str:
        return number(value, digits, sign)

    if isinstance(figure, Estimate):
        top = shown(figure.estimate)
    else:
        top = " to ".join(dict.fromkeys([shown(figure.low), shown(figure.high)]))
    return f"{top}\n[{shown(figure.lower)}, {shown(figure.upper)}]"


def ladder_grid(policies: Sequence[PolicyResult], digits: int) -> Grid:
    columns = {
        "policy": [f"{p.name}\n({p.status})" for p in policies],
        "revealed bounds": [cell(p.revealed_bounds, digits) for p in policies],
        "sharp bounds": [cell(p.bounds, digits) for p in policies],
        "value": [cell(p.value, digits) for p in policies],
    }
    if any(p.lift_bounds for p in policies):
        columns["bounds of the lift"] = [cell(p.lift_bounds, digits, "+") for p in policies]
    if any(p.true_value is not None for p in policies):
        columns["truth"] = [
            f"{p.true_value:.{digits}f}" if p.true_value is not None else "-" for p in policies
        ]
    return Grid(list(columns), list(zip(*columns.values(), strict=True)))


def estimator_grids(policies: Sequence[PolicyResult], digits: int) -> Iterator[str | Grid]:
    found = {p.name: p.estimators for p in policies if any((p.estimators or {}).values())}
    names = list(dict.fromkeys(n for e in found.values() if e for n, value in e.items() if value))
    for start in range(0, len(names), 4):
        shown = names[start : start + 4]
        yield Grid(
            ["other estimators", *map(_title, shown)],
            [[name, *(cell(e.get(n), digits) for n in shown)] for name, e in found.items() if e],
        )
    missing: dict[tuple[str, str], list[str]] = {}
    for policy in policies:
        for reason in dict.fromkeys(policy.not_computable.values()):
            which = ", ".join(
                _title(n) for n, why in policy.not_computable.items() if why == reason
            )
            missing.setdefault((which, reason), []).append(policy.name)
    for (which, reason), named in missing.items():
        yield f"Not computable for {', '.join(named)} ({which}): {reason}"


def _title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " "))
