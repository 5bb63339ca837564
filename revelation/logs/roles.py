"""The role of each column, as `read_log` was told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from revelation.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Each field is the keyword of `read_log` that has its name."""

    price: str | None = None
    bought: str | None = None
    lower: str | None = None
    upper: str | None = None
    margin: str | None = None
    rising: bool = False
    action: str | None = None
    reward: str | Mapping[Any, str] | None = None
    reward_range: Sequence[float] | None = None
    actions: Sequence[Any] | None = None
    event: str | None = None
    slot: str | None = None
    page: str | None = None
    features: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    propensity: str | None = None
    logging: Mapping[Any, Any] | None = None
    randomised: bool = False
    randomised_within: tuple[str, ...] = ()
    reference: str | None = None
    count: str | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        for role in fields(self):
            value = getattr(self, role.name)
            if role.type == "str | None" and not isinstance(value, str | None):
                raise InputError(f"{role.name} is the name of one column, not {value!r}.")

    @property
    def given(self) -> list[str]:
        """The keywords that are not at their defaults."""
        values = ((role, getattr(self, role.name)) for role in fields(self))
        return [role.name for role, value in values if value is not role.default]

    @property
    def rewards(self) -> tuple[str, ...]:
        if isinstance(self.reward, Mapping):
            return tuple(self.reward.values())
        return (self.reward,) if self.reward else ()

    @property
    def outcomes(self) -> list[str]:
        """The columns that are known only after the action, which no policy may use."""
        return [name for name in (self.bought, self.lower, self.upper, *self.rewards) if name]

    @property
    def taken(self) -> list[str]:
        """The columns that say what happened, which cannot also be features."""
        others = self.price, self.action, self.propensity, self.cluster, self.event, self.slot
        return [name for name in (*self.outcomes, *others) if name]

    @property
    def group(self) -> str | None:
        """The column whose rows must be kept together."""
        return self.cluster or self.page or self.event
