"""Demand families, one a file.

A family is a NumPyro model `family(x, a)` that returns logit D(a | x) and never rises with the
price. It treats each customer alone, and broadcasts the prices against them.
"""

from collections.abc import Callable

import jax

from revelation.demand.design import Customers, Prices
from revelation.demand.families.bending import bending
from revelation.demand.families.dirichlet import dirichlet
from revelation.demand.families.hurdle import hurdle
from revelation.demand.families.plain import plain
from revelation.demand.families.smooth import smooth
from revelation.demand.families.two_markets import two_markets
from revelation.demand.families.two_types import two_types

Family = Callable[[Customers, Prices], jax.Array]
FAMILIES: dict[str, Family] = {
    family.__name__: family
    for family in (plain, bending, two_types, hurdle, dirichlet, smooth, two_markets)
}
AVERAGED = ("plain", "bending", "two_types", "hurdle")
