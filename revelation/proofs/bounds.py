"""Manski's bounds, which assume only that rewards lie between two numbers.

Unit v took the action chosen(v), for reasons that may depend on its rewards, and only that
action's reward was seen.
"""

from __future__ import annotations

from collections.abc import Iterator

from sympy import And, Eq, Expr, Rel

from revelation.proofs.derivation import Derivation, Step
from revelation.proofs.language import Domain, Table, constants, indicator, total

ACTIONS, UNITS = Domain("actions"), Domain("units")
v, b, a = UNITS.indices("v"), ACTIONS.indices("b"), ACTIONS.elements("a")
D, r = Table("D", UNITS), Table("r", UNITS, ACTIONS)
chosen = Table("chosen", UNITS, into=ACTIONS)(v)
low, high = constants("low high")


def manski() -> list[Derivation]:
    width = Derivation(
        "The bounds are as wide as the rewards' range, times the share who took another action",
        _bound(high) - _bound(low),
        [
            Step(
                (high - low) * (1 - total(D(v) * indicator(chosen, a), v)),
                "the seen part cancels",
                ["total"],
            )
        ],
        {"total": Eq(total(D(v), v), 1)},
    )
    return [*_side("lower", low, ">="), *_side("upper", high, "<="), width]


def _bound(end: Expr) -> Expr:
    """E[r·1[chosen = a]] + end·P(chosen ≠ a), which reads only the rewards that were seen."""
    took = indicator(chosen, a)
    return total(D(v) * took * r(v, chosen), v) + end * total(D(v) * (1 - took), v)


def _filled(action: Expr, end: Expr) -> Expr:
    """The rewards of a population in which all that was not seen is at one end."""
    seen = indicator(chosen, action)
    return seen * r(v, action) + (1 - seen) * end


def _side(side: str, end: Expr, relation: str) -> Iterator[Derivation]:
    filled = total(D(v) * _filled(a, end), v)
    yield Derivation(
        f"The {side} bound is the value when every unseen reward is at the {end} end",
        total(D(v) * r(v, a), v),
        [
            Step(filled, "an unseen reward is within the range", ["masses", "range"], relation),
            Step(_bound(end), "the value of the filled population"),
        ],
        {"masses": D(v) >= 0, "range": Rel(r(v, b), end, relation)},
    )
    yield Derivation(
        f"The population that attains the {side} bound gives the same log",
        _filled(chosen, end),
        [Step(r(v, chosen), "no seen reward was changed")],
    )
    yield Derivation(
        "Its rewards are within the range",
        indicator(And(low <= _filled(b, end), _filled(b, end) <= high)),
        [Step(1, "each is a seen reward or an end", ["range"])],
        {"range": And(low <= r(v, b), r(v, b) <= high)},
    )
