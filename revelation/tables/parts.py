"""A log as parts. Whatever needs every row is a sum over them, in memory or on a cluster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

Part = TypeVar("Part")
Part_co = TypeVar("Part_co", covariant=True)
Total = TypeVar("Total")


def add(left: Any, right: Any) -> Any:
    """Add numbers, arrays and whatever else has `+`, through any dicts and lists around them."""
    if isinstance(left, dict):
        return {key: add(value, right[key]) for key, value in left.items()}
    if isinstance(left, list):
        return [add(a, b) for a, b in zip(left, right, strict=True)]
    return left + right


class Parts(Protocol[Part_co]):
    def sum(
        self, term: Callable[[Part_co], Total], merge: Callable[[Total, Total], Total] = add
    ) -> Total:
        """Apply `term` to each part, where the part lives, and merge the answers."""
        ...


@dataclass(frozen=True)
class InMemory(Generic[Part]):
    """A log of one part."""

    whole: Part

    def sum(
        self, term: Callable[[Part], Total], merge: Callable[[Total, Total], Total] = add
    ) -> Total:
        return term(self.whole)
