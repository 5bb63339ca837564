"""What a process says about every possible log: linear inequalities in the records' rates.

The rates that a population can give are the convex hull of the columns of Q. The inequalities are
that hull's facets, and the equations are those of the flat in which it lies.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from revelation.arrays import Array
from revelation.display import Block, Grid, Typeset
from revelation.processes.algebra import alike
from revelation.processes.cones import MOST_STEPS, cone
from revelation.processes.exact import need_numbers
from revelation.processes.programs import minimum
from revelation.processes.records import Channel, Record, Row, mean

#: A linear program's weights are rounded to fractions with at most this denominator.
_SIMPLE = 10**6


@dataclass(frozen=True, repr=False)
class Inequality:
    """Σ weights[record]·P(the record's signal | its action and context) ≤ limit, or = limit."""

    weights: Mapping[Record, sp.Expr]
    limit: sp.Expr
    relation: str = "≤"
    #: The left side in the table that breaks it, and the assumptions from which it follows.
    observed: float | None = field(default=None, compare=False)
    assuming: str = field(default="", compare=False)

    def __repr__(self) -> str:
        terms = []
        for record, weight in self.weights.items():
            given = str(record.action) + f", {record.context}" * (record.context is not None)
            size = "" if abs(weight) == 1 else f"{_short(abs(weight))}·"
            terms.append(f"{'−' if weight < 0 else '+'} {size}P({record.shown} | {given})")
        left = " ".join(terms if len(terms) <= 12 else [*terms[:8], "+ …", *terms[-2:]])
        return f"{left.removeprefix('+ ')} {self.relation} {_short(self.limit)}"

    @property
    def breach(self) -> str:
        """A sentence on how the table breaks it."""
        source = f"Assuming {self.assuming}, the process" if self.assuming else "The process"
        return f"{source} implies {self}, and the left side is {self.observed:.6g}."


class Implications(Typeset, list[Inequality]):
    """A table comes from some population exactly when its rates meet all of these."""

    def document(self) -> Iterator[Block]:
        if not self:
            yield "The process implies nothing: any rates of its records fit some population."
            return
        yield "With P(signal | action) for a rate, every population gives a log in which:"
        yield Grid(["implication"], ([each] for each in self))


class Face(NamedTuple):
    """An `Inequality` by the positions of a channel's records."""

    weights: Row
    limit: sp.Expr
    relation: str = "≤"

    def named(self, channel: Channel, observed: float | None = None) -> Inequality:
        weights = {channel.records[o]: weight for o, weight in sorted(self.weights.items())}
        return Inequality(weights, self.limit, self.relation, observed)


@lru_cache(maxsize=128)
def faces(channel: Channel, most_steps: int = MOST_STEPS) -> list[Face]:
    """From the cone {(b, w): w·Q[:, θ] ≤ b for every θ}, whose lines are the equations."""
    need_numbers(channel.chances, "A list of implications")
    # Each action's rates add up to 1, so its last record needs no weight.
    free = [o for stratum in channel.strata for o in stratum[:-1]]
    types = [group[0] for group in alike(channel)]
    constraints = ([1, *(-channel.rows[o].get(at, 0) for o in free)] for at in types)
    lines, rays = cone(constraints, 1 + len(free), most_steps)
    equations = [
        Face(
            {o: sp.Integer(w) for o, w in zip(free, line[1:], strict=True) if w},
            sp.Integer(line[0]),
            "=",
        )
        for line in lines
    ]
    # A facet on which one record never occurs says only that its rate is not negative.
    obvious = {sum(1 << k for k, at in enumerate(types) if at not in row) for row in channel.rows}
    facets = [
        tightest(channel, dict(zip(free, map(sp.Integer, ray[1:]), strict=True)))
        for ray, tight in rays.items()
        if tight not in obvious
    ]
    return [*sorted(facets, key=lambda face: sorted(face.weights)), *equations]


def tightest(channel: Channel, weights: Row) -> Face:
    """The inequality with these weights, written with each action's least at 0 and a limit of 1."""
    shifted: Row = {}
    for stratum in channel.strata:
        least = min(weights.get(o, sp.S.Zero) for o in stratum)
        shifted |= {o: w for o in stratum if (w := weights.get(o, sp.S.Zero) - least)}
    totals: Row = {}
    for o, weight in shifted.items():
        for at, chance in channel.rows[o].items():
            totals[at] = totals.get(at, 0) + weight * chance
    limit = max(totals.values(), default=sp.S.One)
    return Face({o: weight / limit for o, weight in shifted.items()}, sp.S.One)


def most_broken(channel: Channel, rates: Array) -> Face:
    """The w ≥ 0 with Qᵀw ≤ 1 of greatest w·rates, which passes 1 just when no population fits."""
    weights = minimum(-rates, A_ub=channel.numeric.T, b_ub=np.ones(channel.types))
    return tightest(channel, simplified(weights * (rates > 0)))


def broken(channel: Channel, rates: Sequence[sp.Expr]) -> Inequality | None:
    """An inequality that exact rates break, if there is one."""
    face = most_broken(channel, np.array(rates, float))
    left = mean(face.weights, rates)
    return face.named(channel, float(left)) if left > face.limit else None


def simplified(weights: Array) -> Row:
    exact = (Fraction(weight).limit_denominator(_SIMPLE) for weight in weights)
    return {at: sp.Rational(weight) for at, weight in enumerate(exact) if weight}


def _short(value: sp.Expr) -> str:
    return str(value) if value.q < 100 else f"{float(value):.6g}"
