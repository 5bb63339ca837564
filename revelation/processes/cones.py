"""The extreme rays of a cone, exactly, by the double description method of Motzkin."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from operator import mul
from typing import Any, NamedTuple

from revelation.errors import InputError

#: Of coordinates; and of steps, each of which compares two sets of constraints or two coordinates.
MOST_COORDINATES, MOST_STEPS = 130, 20_000_000
Vector = tuple[int, ...]


class TooLarge(InputError):
    """There are too many rays to list."""


class Cone(NamedTuple):
    """Any mix of `lines`, plus any mix of `rays` with weights that are not negative."""

    lines: list[Vector]
    #: Each with a bit for each constraint that it meets with equality.
    rays: dict[Vector, int]


def cone(constraints: Iterable[Sequence[Any]], size: int, most_steps: int = MOST_STEPS) -> Cone:
    """{y: a·y ≥ 0 for each constraint a}. Rays use the earliest coordinates that they can.

    Constraints enter one by one. Each keeps the rays on its own side, and adds one where it cuts
    the edge between a ray that is kept and an adjacent one that is not.
    """
    if size > MOST_COORDINATES:
        raise TooLarge(f"It has {size:,} unknowns, and the limit is {MOST_COORDINATES}.")
    lines = [tuple(int(i == j) for j in range(size)) for i in range(size)]
    rays: dict[Vector, int] = {}
    steps = 0
    for at, row in enumerate(map(_whole, constraints)):
        bit, side = 1 << at, {y: sum(map(mul, row, y)) for y in [*lines, *rays]}
        steps += len(side) * size
        if pivot := next((line for line in lines if side[line]), None):
            lines = [_cut(y, pivot, side) for y in lines if y is not pivot]
            rays = {_cut(y, pivot, side): tight | bit for y, tight in rays.items()}
            rays[tuple(e if side[pivot] > 0 else -e for e in pivot)] = bit - 1
            continue
        kept = {y: tight | bit * (side[y] == 0) for y, tight in rays.items() if side[y] >= 0}
        outside = [y for y in rays if side[y] < 0]
        for inner in (y for y in rays if side[y] > 0):
            for outer in outside:
                shared = rays[inner] & rays[outer]
                if shared.bit_count() >= size - len(lines) - 2:
                    steps += len(rays)
                    if sum(shared & tight == shared for tight in rays.values()) == 2:
                        kept[_cut(outer, inner, side)] = shared | bit
            if (steps := steps + len(outside)) > most_steps:
                raise TooLarge("Listing its vertices passed the limit of work.")
        rays = kept
    return Cone(lines, rays)


def _cut(y: Vector, other: Vector, side: dict[Vector, int]) -> Vector:
    """A positive multiple of y, plus the multiple of `other` that puts it on the constraint."""
    own, added = abs(side[other]), -side[y] if side[other] > 0 else side[y]
    return _lowest([own * a + added * b for a, b in zip(y, other, strict=True)])


def _whole(row: Sequence[Any]) -> Vector:
    exact = [Fraction(entry) for entry in row]
    scale = math.lcm(*(entry.denominator for entry in exact))
    return _lowest([int(entry * scale) for entry in exact])


def _lowest(vector: list[int]) -> Vector:
    divisor = math.gcd(*vector) or 1
    return tuple(entry // divisor for entry in vector)
