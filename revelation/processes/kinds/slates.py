"""Ads on pages, where an ad's reward is C(slot)·P(x, ad). A policy reorders each page.

A row reveals what its ad earns in its own slot. Given the slots' effects, a reward in slot i is
worth C(j)/C(i) of itself in slot j.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.display import percent
from revelation.errors import InputError
from revelation.logs.action_policies import Reader, numbers
from revelation.logs.policies import Policy
from revelation.logs.reward_columns import counts_and_clusters, groups, repeated
from revelation.logs.rewards import Rewards
from revelation.processes.kinds.one_action import OneAction
from revelation.processes.revelation import End, Netted, Range, Revealed, Sharp, Term
from revelation.tables.moments import Average, Extent
from revelation.tables.table import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class Ads(Rewards):
    """`cluster` is the page, unless the user named another."""

    slot: Array
    page: Array

    @property
    def contents(self) -> list[Array]:
        return [self.action, self.reward, self.slot]


class Order(NamedTuple):
    """Each ad's new slot."""

    slot: Array
    #: The value's derivative with respect to each slot's effect.
    slopes: tuple[float, ...] = ()


class SlotEffects(Protocol):
    """The outcome model of a log of ads, for some rows."""

    def ratio(self, slot: Array) -> Array:
        """C(slot)/C(logged slot), or NaN where that is not known."""
        ...

    def influence(self, slopes: Array) -> Array:
        """Each row's share in the error of Σ slopes·Ĉ."""
        ...


class Slates(OneAction):
    name, noun = "slates", "ads on pages"
    needs = ("action", "reward", "slot", "page")
    takes = ("reward_range", "actions")

    def rows(self, table: Table) -> Ads:
        if self.reward_range[0] < 0:
            raise InputError(
                "A slot multiplies an ad's reward, so rewards cannot be negative. "
                "Give the reward before costs."
            )
        rows, roles = super().rows(table), self.roles
        page = groups(table, str(roles.page), counts_and_clusters(rows, roles))[0]
        slot = table.numbers(str(roles.slot))
        table.refuse(
            str(roles.slot), repeated(page, slot), f"is filled twice in one {roles.page!r}"
        )
        ads = Ads(**vars(rows), slot=slot, page=page)
        return ads if roles.cluster else replace(ads, cluster=page, copies=True)

    def choice(self, part: Ads, policy: Policy) -> Order:  # type: ignore[override]
        """A policy is a key, by which each page's own slots are filled from the lowest up."""
        key = policy.rule.slot if isinstance(policy.rule, Order) else policy.rule
        if isinstance(key, str):
            key = Reader(part, self.actions, self.roles, policy.label).column(key)
        elif callable(key):
            key = part.table.apply(key)
        if isinstance(key, pl.Series) and key.dtype.is_numeric():
            key = key.cast(pl.Float64)
        key = numbers(key, policy.label)
        if key.shape != (len(part),):
            raise InputError(
                f"{policy.label} must give each of the {len(part)} ads a number to sort it by."
            )
        for row in np.flatnonzero(np.isnan(key))[:1]:
            raise InputError(f"{policy.label} gives no number for row {row + 1}{part.table.place}.")
        slot = np.empty_like(part.slot)
        slot[np.lexsort((part.slot, key, part.page))] = part.slot[
            np.lexsort((part.slot, part.page))
        ]
        return Order(slot, policy.totals)

    def is_logged(self, part: Ads, choice: Order) -> bool:  # type: ignore[override]
        return np.array_equal(choice.slot, part.slot)

    def as_random(self, choice: Any, support: Any) -> Any:
        return choice

    def revealed(self, batch: Ads, choice: Order) -> Revealed[Term]:  # type: ignore[override]
        moved = choice.slot != batch.slot
        low, high = (np.where(moved, unseen, batch.reward) for unseen in self.reward_range)
        return Revealed(low, high, moved, Range.between(*self.reward_range))

    def sharp(  # type: ignore[override]
        self, batch: Ads, choice: Order, support: None, outcomes: SlotEffects
    ) -> tuple[Sharp[Term], None]:
        ratio = outcomes.ratio(choice.slot)
        unknown, weight = np.isnan(ratio), np.nan_to_num(ratio)
        residual = outcomes.influence(np.array(choice.slopes))

        def end(unseen: float) -> End[Term]:
            model = weight * batch.reward + unseen * unknown
            untested = Extent(0.0, np.inf)
            return End(model, residual, weight, weight, model, Extent.of(weight), untested)

        low, high = map(end, self.reward_range)
        return Sharp(low, high, unknown, 1.0, 0.0), None

    def netted(  # type: ignore[override]
        self, batch: Ads, choice: Order, baseline: Order, support: None, outcomes: SlotEffects
    ) -> Netted:
        agreed = choice.slot == baseline.slot
        doubt = agreed * float(np.ptp(self.reward_range))
        moved, unknown = choice.slot != batch.slot, np.isnan(outcomes.ratio(choice.slot))
        return Netted(((choice, baseline),), agreed, ((doubt * moved, doubt * unknown),))

    def why_bounded(self, sharp: Sharp[Average], logging: Any) -> str:
        return (
            f"It moves {percent(sharp.unsupported.value)} of ads to or from a slot whose effect is "
            "unknown: too few of that slot's ads were also shown, and clicked, in the first."
        )
