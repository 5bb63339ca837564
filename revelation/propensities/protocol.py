"""What the rest of the package asks of a logging policy."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, Protocol

from revelation.arrays import Array
from revelation.logs.actions import Probabilities

#: known: the whole policy. recorded: the logged actions' propensities. independent: none are
#: recorded, and the actions ignore the features. estimated: they depend on the features.
Source = Literal["known", "recorded", "independent", "estimated"]


class LoggingPolicy(Protocol):
    """Learned once from a log, and applied to any of its rows, wherever they live."""

    @property
    def source(self) -> Source: ...

    @property
    def assignment(self) -> str:
        """How the actions appear to have been set, such as "at random within risk and wave"."""
        ...

    @property
    def stated(self) -> bool:
        """Whether the user said how they were drawn, and the log bears that out."""
        ...

    def support(self, batch: Any) -> Any:
        """An `ActionSet` for the rows of a general log, and a `PriceSet` for offers."""
        ...


class ActionSet(NamedTuple):
    """The actions that each of some rows could have been given."""

    #: Of each logged reward's action.
    propensity: Array
    #: Positive for each action that was possible.
    allowed: Probabilities
    #: Every action's probability, where that is known or estimated.
    probabilities: Probabilities | None
    #: The rows that could have been given only what they were.
    certain: Array


class Side(NamedTuple):
    """For each row, the nearest price on one side of a target that it could have been offered."""

    #: Infinite where there is none. Where prices vary continuously, the mean of a window of them.
    price: Array
    #: 1[the logged price is that one] / its propensity.
    weight: Array
    #: Whether that price is a window's mean.
    windowed: Array


class PriceSet(Protocol):
    """The prices that each of some rows could have been offered."""

    #: Of each row's logged price, where that is recorded and prices come from a list.
    recorded: Array | None

    def nearest(self, price: Array, follows: bool = False) -> tuple[Side, Side]:
        """At or below each row's `price`, and at or above it.

        Where a policy `follows` the logged price and keeps it, that row stands for itself.
        """
        ...

    def cell(self, price: Array) -> Array:
        """A number that is equal for comparable rows at equal prices, and −1 at an unlogged one."""
        ...

    def listed(self) -> tuple[Array, Array]:
        """Ordered prices, shaped (K, rows) or (K, 1), and their probabilities, (K, rows)."""
        ...

    def close(self, below: Side, above: Side) -> Array:
        """Whether continuously varying prices lie near on both sides, with no hole between."""
        ...
