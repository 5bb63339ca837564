"""Policies as users give them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from revelation.errors import InputError
from revelation.logs.roles import Roles
from revelation.tables.table import Table

MAX_POLICIES = 10_000
FILL_EMPTY_CELLS = (
    "In an expression, coalesce(column, 0) fills empty cells, and CASE needs an ELSE."
)


@dataclass(frozen=True, eq=False)
class Policy:
    """A policy by name, and what the log shows of how it relates to the logged actions."""

    name: str
    rule: Any
    #: It follows the logged action, as `price * 1.1` does. Given the features it is then a random
    #: policy, and weights of the form 1[logged action = policy's action] / p are wrong.
    follows: bool = False
    #: It is the logging policy itself.
    on_policy: bool = False
    #: Totals over the whole log, from an earlier pass, on which each row's terms depend.
    totals: tuple[Any, ...] = ()

    @property
    def label(self) -> str:
        return f"Policy {self.name!r}"


def named(policies: Any) -> dict[str, Any]:
    """Policies by name. One that comes without a name is named by its text."""
    if isinstance(policies, Mapping):
        pairs = [(str(name), policy) for name, policy in policies.items()]
    else:
        listed = policies if isinstance(policies, list | tuple) else [policies]
        pairs = [(_name(policy, at), policy) for at, policy in enumerate(listed, 1)]
    return uniquely_named(pairs)


def baseline_of(baseline: Any, policies: Mapping[str, Any]) -> Policy:
    """Text that names one of the policies means that one. Any other is named by its text."""
    if isinstance(baseline, str) and baseline in policies:
        return Policy(baseline, policies[baseline])
    return Policy(str(baseline) if isinstance(baseline, str | Real) else "baseline", baseline)


def uniquely_named(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse no policy at all, and two of one name."""
    if not pairs:
        raise InputError("Give at least one policy to evaluate.")
    if len(pairs) > MAX_POLICIES:
        raise InputError(
            f"There are {len(pairs):,} policies; the limit is {MAX_POLICIES:,}. "
            "Evaluate them in batches."
        )
    by_name: dict[str, Any] = {}
    for name, policy in pairs:
        if name in by_name:
            raise InputError(f"Two policies are named {name!r}. Give each its own name.")
        by_name[name] = policy
    return by_name


def known_before(table: Table, name: str, roles: Roles, what: str) -> str:
    """The own name of a column that a policy or a margin uses, which must be no outcome."""
    try:
        own = table.find(name)
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    for outcome in roles.outcomes:
        if own in table.matches(outcome):
            raise InputError(
                f"{what} uses {outcome!r}, which is known only after the offer or action. "
                "Use only columns that were known before it."
            )
    return own


def _name(policy: Any, position: int) -> str:
    if isinstance(policy, str | Real):
        return str(policy)
    name = getattr(policy, "__name__", "")
    return name if name.isidentifier() else f"policy {position}"
