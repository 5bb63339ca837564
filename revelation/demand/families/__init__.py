"""Demand families, one a file.

A family is a NumPyro model `family(x, a)` that returns logit D(a | x) and never rises with the
price. It treats each customer alone, and broadcasts the prices against them.
"""

from collections.abc import Callable
from typing import Any

import jax

from revelation.demand.design import Customers
from revelation.demand.families.bending import bending
from revelation.demand.families.cliffs import cliffs
from revelation.demand.families.crowds import crowds
from revelation.demand.families.dirichlet import dirichlet
from revelation.demand.families.hurdle import hurdle
from revelation.demand.families.plain import plain
from revelation.demand.families.stepped import stepped
from revelation.demand.families.two_types import two_types
from revelation.demand.families.valuation import valuation
from revelation.demand.grid import Prices
from revelation.errors import InputError

Family = Callable[[Customers, Prices], jax.Array]
FAMILIES: dict[str, Family] = {
    family.__name__: family
    for family in (plain, stepped, valuation, crowds, hurdle, bending, cliffs, two_types, dirichlet)
}
#: The slowest come first, so that the threads finish together.
AVERAGED = ("crowds", "valuation", "stepped", "hurdle", "two_types", "plain")
#: Without features the families differ only in how rough their curves are.
FEATURELESS = ("cliffs", "plain")


def named(given: Any) -> tuple[Family, ...]:
    """None, one or several families, each a name or a model."""
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    for family in listed:
        if not callable(family) and family not in list(FAMILIES):
            raise InputError(f"There is no family {family!r}. Choose from {', '.join(FAMILIES)}.")
    return tuple(dict.fromkeys(f if callable(f) else FAMILIES[f] for f in listed))
