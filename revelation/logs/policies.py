"""Policies as users give them."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

from revelation.errors import InputError

MAX_POLICIES = 10_000


def named(policies: Any) -> dict[str, Any]:
    """Policies by name. One that comes without a name is named by its text."""
    if isinstance(policies, Mapping):
        pairs = [(str(name), policy) for name, policy in policies.items()]
    else:
        listed = policies if isinstance(policies, list | tuple) else [policies]
        pairs = [(_name(policy, at), policy) for at, policy in enumerate(listed, 1)]
    return uniquely_named(pairs)


def uniquely_named(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse no policy at all, and two of one name."""
    if not pairs:
        raise InputError("Give at least one policy to evaluate.")
    if len(pairs) > MAX_POLICIES:
        raise InputError(f"There are {len(pairs):,} policies; the limit is {MAX_POLICIES:,}.")
    found: dict[str, Any] = {}
    for name, policy in pairs:
        if name in found:
            raise InputError(f"Two policies are named {name!r}. Give each its own name.")
        found[name] = policy
    return found


def _name(policy: Any, position: int) -> str:
    if isinstance(policy, str | Real):
        return str(policy)
    name = getattr(policy, "__name__", "")
    return name if name.isidentifier() else f"policy {position}"
