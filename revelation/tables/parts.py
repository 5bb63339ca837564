"""A log as parts. Whatever needs every row is a sum over them, in memory or on a cluster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

Part = TypeVar("Part")
Part_co = TypeVar("Part_co", covariant=True)
Total = TypeVar("Total")


def add(left: Any, right: Any) -> Any:
    """Add numbers, arrays and whatever else has `+`, through any tuples and lists around them."""
    if isinstance(left, tuple | list):
        sums = [add(a, b) for a, b in zip(left, right, strict=True)]
        return getattr(left, "_make", type(left))(sums)
    return None if left is None else left + right


class Parts(Protocol[Part_co]):
    def sum(
        self, term: Callable[[Part_co], Total], merge: Callable[[Total, Total], Total] = add
    ) -> Total:
        """Apply `term` to each part, where the part lives, and merge the answers."""
        ...

    def map(self, step: Callable[[Part_co], Any]) -> Parts[Any]:
        """The parts that `step` makes of these."""
        ...

    def select(self, step: Callable[[Part_co], Any]) -> Parts[Any]:
        """As `map`, without the parts of which it makes None. It must keep at least one."""
        ...


@dataclass(frozen=True)
class InMemory(Generic[Part]):
    """A log of one part."""

    whole: Part

    def sum(
        self, term: Callable[[Part], Total], merge: Callable[[Total, Total], Total] = add
    ) -> Total:
        return term(self.whole)

    def map(self, step: Callable[[Part], Any]) -> InMemory[Any]:
        return InMemory(step(self.whole))

    select = map
