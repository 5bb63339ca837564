"""Actions are amounts, and a customer's reward never falls as the amount rises (Manski 1997).

A row's reward is then a floor for every greater amount, and a ceiling for every smaller one.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.action_policies import Choice
from revelation.logs.actions import Chosen, Probabilities, Rule, mixed
from revelation.logs.rewards import Rewards
from revelation.logs.roles import Roles
from revelation.processes.kinds.one_action import OneAction
from revelation.processes.kinds.unordered import Means
from revelation.processes.revelation import Netted, Revealed, Sharp, Term, Weighted
from revelation.propensities.protocol import ActionSet
from revelation.tables.moments import Extent
from revelation.tables.table import Table


class Monotone(OneAction):
    name = "monotone"
    assumption = "rewards lie in their range, and none falls as the action rises."

    @classmethod
    def survey(cls, roles: Roles, table: Table) -> tuple[set[Any], Extent]:
        table.numbers(str(roles.action))
        for label in roles.actions or ():
            if pl.Series([str(label)]).cast(pl.Float64, strict=False).has_nulls():
                raise InputError(f"Monotone rewards need actions that are amounts, not {label!r}.")
        return super().survey(roles, table)

    def revealed(self, batch: Rewards, choice: Choice) -> Revealed[Term]:
        unordered = super().revealed(batch, choice)
        if choice.rule is None:
            return unordered
        below, above = _either_side(choice.rule, batch.action)
        least, most = self.reward_range
        low = unordered.low + above * (batch.reward - least)
        high = unordered.high - below * (most - batch.reward)
        return unordered._replace(low=low, high=high)

    def sharp(
        self, batch: Rewards, choice: Choice, support: ActionSet, outcomes: Means
    ) -> tuple[Sharp[Term], Weighted]:
        """Each end moves the policy to the nearest supported amount on that side."""
        sharp, weighted = super().sharp(batch, choice, support, outcomes)
        if choice.rule is None:
            return sharp, weighted
        possible, unknown = support.allowed.shares[:, :-1] > 0, len(self.actions)
        below = np.maximum.accumulate(np.where(possible, np.arange(unknown), -1), axis=1)
        above = np.minimum.accumulate(
            np.where(possible, np.arange(unknown), unknown)[:, ::-1], axis=1
        )
        ends = []
        for nearest in (np.where(below < 0, unknown, below), above[:, ::-1]):
            nearest = np.pad(nearest, [(0, 0), (0, 1)], constant_values=unknown)
            line = support.allowed.lines(np.arange(len(batch)))
            if isinstance(choice.rule, Chosen):
                moved: Rule = Chosen(nearest[line, choice.rule.action], unknown)
            else:
                moved = mixed(nearest[line], choice.rule)
            ends.append(super().sharp(batch, choice._replace(rule=moved), support, outcomes)[0])
        return sharp._replace(low=ends[0].low, high=ends[1].high), weighted

    def netted(
        self, batch: Rewards, choice: Choice, baseline: Choice, support: Any, outcomes: Means
    ) -> Netted:
        """A greater amount earns no less, and in the same gap it may earn no more."""
        netted = super().netted(batch, choice, baseline, support, outcomes)
        own, other = (_sure(one.rule, len(batch)) for one in (choice, baseline))
        if choice.follows or baseline.follows or own is None or other is None:
            return netted
        known = np.maximum(own, other) < len(self.actions)
        line = support.allowed.lines(np.arange(len(batch)))
        passed = np.pad(np.cumsum(support.allowed.shares > 0, axis=1), [(0, 0), (1, 0)])
        tied = passed[line, np.maximum(own, other) + 1] == passed[line, np.minimum(own, other)]
        width = tied * self.width(batch, choice, support, outcomes)
        first, second = (self.revealed(batch, one) for one in (choice, baseline))
        overlaps = second.high - first.low, first.high - second.low
        cancelled = tuple(
            (ordered * np.maximum(overlap, 0), ordered * width)
            for overlap, ordered in zip(overlaps, known & [own >= other, own <= other], strict=True)
        )
        return netted._replace(cancelled=cancelled)


def _sure(rule: Rule | None, rows: int) -> Array | None:
    """Each row's action, unless the rule is random."""
    if isinstance(rule, Probabilities) and (rule.shares.max(axis=1) == 1).all():
        return rule.shares.argmax(axis=1)[rule.lines(np.arange(rows))]
    return rule.action if isinstance(rule, Chosen) else None


def _either_side(rule: Rule, logged: Array) -> tuple[Array, Array]:
    """The rule's probabilities of a known amount under the logged one, and of one over it."""
    if isinstance(rule, Chosen):
        return rule.action < logged, (logged < rule.action) & (rule.action < rule.size)
    line, passed = rule.lines(np.arange(len(logged))), np.cumsum(rule.shares[:, :-1], axis=1)
    return passed[line, logged] - rule.shares[line, logged], passed[line, -1] - passed[line, logged]
