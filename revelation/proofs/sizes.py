"""How many members a domain can have under a derivation's assumptions."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import sympy as sp

from revelation.proofs.counterexamples import can_hold
from revelation.proofs.formal import Assumption, clauses_of, prover
from revelation.proofs.language import Domain
from revelation.proofs.members import Size, domain_of, domains, variables
from revelation.proofs.terms import outermost

#: A limit is sought up to this size.
_LARGEST = 10**18
#: Cases are sought at these sizes past the least: an odd one and an even one, and beyond the
#: size to which an assumption about named members can hold a domain.
_FURTHER = (3, 4)
#: The share of a full search that each of the smallest sizes gets.
_PATIENCE = 0.25


class Extent(NamedTuple):
    """The least size at which the assumptions were seen to hold, and any limit that is proved."""

    least: int = 1
    most: int | None = None
    #: Whether cases were found that show the sizes to go on.
    unlimited: bool = True

    def within(self, other: Extent) -> Extent:
        most = min(filter(None, (self.most, other.most)), default=None)
        return Extent(max(self.least, other.least), most, self.unlimited and other.unlimited)

    def describe(self, name: str) -> str:
        least, most = self.least, self.most
        if most is None and not self.unlimited:
            return f"only those numbers of {name} that the assumptions allow"
        if most is None:
            return f"any number of {name}" + f" from {least} up" * (least > 1)
        if most < least:
            return f"no number of {name}"
        if least == most:
            return f"exactly {most} {name}" if most > 1 else f"{name} that number exactly 1"
        return f"at most {most} {name}" if least == 1 else f"{least} to {most} {name}"


def describe(extents: Mapping[str, Extent]) -> str:
    """The scope, from each domain's name and extent."""
    free = [name for name in sorted(extents) if extents[name] == Extent()]
    limited = [extents[name].describe(name) for name in sorted(extents) if name not in free]
    parts = limited + [Extent().describe(", ".join(free))] * bool(free)
    return f"for {' and '.join(parts)}" if parts else "as written"


def extents(assumed: Sequence[Assumption]) -> dict[Domain, Extent]:
    """For each domain in the assumptions. It is unlimited only if larger cases are found."""
    given = clauses_of(assumed)
    proved = limits(assumed)
    sides = sp.Tuple(*(side for assumption in assumed for side in assumption.sides))
    deltas = [
        part for part in outermost(sides, (sp.KroneckerDelta, sp.Sum)) if not part.has(sp.Sum)
    ]

    def occurs(domain: Domain, size: int, patience: float = 1) -> bool:
        return can_hold(given, smallest(proved) | {domain: size}, patience)

    def extent(domain: Domain) -> Extent:
        least, most, _ = proved[domain]
        if most is not None:
            return Extent(least, most, unlimited=False)
        small = range(least, least + max(_FURTHER))
        least = next((size for size in small if occurs(domain, size, _PATIENCE)), small.stop)
        pairs = [delta.args for delta in deltas if domain_of(delta.args[0]) == domain]
        # Telling every two members apart can limit their number to anything, as pigeonholes do.
        if any(all(map(variables, pair)) for pair in pairs):
            return Extent(least, None, unlimited=False)
        named = len({member for pair in pairs for member in pair if not variables(member)})
        start = max(least, named - min(_FURTHER) + 1)
        return Extent(least, None, all(occurs(domain, start + further) for further in _FURTHER))

    return {domain: extent(domain) for domain in proved}


def limits(assumed: Sequence[Assumption]) -> dict[Domain, Extent]:
    """The limits that can be proved from sums and sizes."""
    sides = [side for assumption in assumed for side in assumption.sides]
    given = clauses_of(assumed)
    follows = prover(assumed).follows

    def limit(domain: Domain) -> Extent:
        size = Size(domain)
        if not any(side.has(size) for side in sides):
            return Extent()
        single = can_hold(given, {domain: 1}, _PATIENCE)
        if not single and follows(size, "<"):
            return Extent(least=2, most=1)
        least = 1 if single else _first(lambda n: not follows(size - n, ">"))
        bounded = follows(size - _LARGEST, "<")
        return Extent(least, _first(lambda n: follows(size - n - 1, "<")) if bounded else None)

    return {domain: limit(domain) for domain in domains(*sides)}


def smallest(proved: Mapping[Domain, Extent]) -> dict[Domain, int]:
    """The least size of each domain that cannot have just one member."""
    return {domain: extent.least for domain, extent in proved.items() if extent.least > 1}


def _first(true: Callable[[int], bool]) -> int:
    """The size from which something is true, by doubling and then halving."""
    high = 1
    while high < _LARGEST and not true(high):
        high *= 2
    return bisect_left(range(high), True, lo=high // 2 + 1, key=true)
