"""What the kinds of general log share: labelled actions, and rewards in a known range.

Nothing ties one action's reward to another's, so where a policy leaves the support its reward may
be anything in the range.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.display import percent
from revelation.errors import InputError
from revelation.logs.action_policies import Choice, Reader
from revelation.logs.actions import Actions, Chosen, Probabilities, Rule, common, mixed
from revelation.logs.batch import pick
from revelation.logs.log import Log
from revelation.logs.policies import Policy
from revelation.logs.reward_columns import all_actions, checked_features, reward_range
from revelation.logs.rewards import Rewards, Tally
from revelation.logs.roles import Roles
from revelation.processes.revelation import (
    End,
    Netted,
    Range,
    Revealed,
    Revelation,
    Sharp,
    Term,
    Weighted,
)
from revelation.propensities.protocol import ActionSet
from revelation.tables.moments import BUCKETS, Average, Extent, Total
from revelation.tables.parts import Parts
from revelation.tables.table import Table


class Means(Protocol):
    """The outcome model of a general log, for some rows. No row's own reward informs it."""

    tally: Tally
    #: Whether it has features to go on, so that the bounds should use it.
    informed: bool

    @property
    def logged(self) -> Array:
        """q(x, b) for each logged reward."""
        ...

    def expected(self, rule: Rule) -> Array:
        """Σₐ rule(a|x)·q(x, a) for each row, over the actions that the log knows."""
        ...


class Stray(NamedTuple):
    """How a policy leaves the support."""

    #: The probability of an action that the log never shows.
    unlogged: Any
    #: Whether it follows the logged action in a way that the weights cannot undo.
    entangled: Any
    #: Marks the actions that the log does show.
    shown: Total


class Unseen(NamedTuple):
    """The rewards that the log cannot show. Two policies share the doubt about those of one action
    for customers with the same features."""

    #: A count sketch of the customers in each such cell.
    cells: Total
    #: The customers whose cell is not known, as where the action is random or the log lacks it.
    unplaced: Total

    @classmethod
    def of(cls, batch: Rewards, rule: Rule | None, unsupported: Array) -> Unseen:
        rows = np.flatnonzero(unsupported != 0)
        customers = batch.count[rows] * unsupported[rows]
        if len(rows) and isinstance(rule, Chosen):
            action, unknown = rule.action[rows], rule.size
        elif len(rows) and isinstance(rule, Probabilities) and (rule.shares.max(axis=1) == 1).all():
            action, unknown = rule.shares.argmax(axis=1)[rule.lines(rows)], len(rule.shares.T) - 1
        else:
            return cls(Total(np.zeros(BUCKETS)), Total(customers.sum()))
        cell = pl.DataFrame(
            [*pick(batch.features, rows), pl.Series("\0", action, pl.Int64)]
        ).hash_rows()
        sign, bucket = np.divmod(cell.to_numpy() % (2 * BUCKETS), BUCKETS)
        cells = np.bincount(bucket.astype(int), customers * (2.0 * sign - 1), BUCKETS)
        return cls(Total(cells), Total(customers @ (action == unknown)))

    @property
    def loadings(self) -> Array:
        return self.cells.values * (self.unplaced.values == 0)


@dataclass(frozen=True, eq=False)
class Unordered(Revelation[Rewards, Choice]):
    title = "General log"
    #: What the revealed bounds rest on.
    assumption = "rewards lie in their range; actions may have been chosen on anything."
    roles: Roles
    actions: Actions
    reward_range: tuple[float, float]

    @classmethod
    def read(cls, roles: Roles, tables: Parts[Table]) -> Log[Any, Rewards]:
        """One pass settles the actions and the range of the rewards for all the parts."""
        if isinstance(roles.actions, str) or not isinstance(roles.actions, Iterable | None):
            raise InputError(f"actions is a list of every action's label, not {roles.actions!r}.")
        seen, extent = tables.sum(
            partial(cls.survey, roles), lambda a, b: (a[0] | b[0], a[1] + b[1])
        )
        if extent.least > extent.most:
            raise InputError(
                "No row of the log reveals a reward. "
                "Check that reward names a column with numbers in it."
            )
        limits, note = reward_range(roles, extent)
        revelation = cls(roles, all_actions(seen, roles), limits)
        log = Log(revelation, roles, tables.map(revelation.rows), (note,))
        if not log.rows:
            raise InputError(
                f"The log has no customers: every {roles.count!r} is 0. "
                "Check that count names the right column."
            )
        return log

    @classmethod
    def survey(cls, roles: Roles, table: Table) -> tuple[set[Any], Extent]:
        """The labels of the actions in one part, and the extent of its rewards."""
        raise NotImplementedError

    def rows(self, table: Table) -> Rewards:
        raise NotImplementedError

    def shared(self, table: Table, rewards: list[tuple[Array | slice, Array]]) -> dict[str, Any]:
        """The fields that every kind reads alike. `rewards` has each column's rows and values."""
        roles, (least, most) = self.roles, self.reward_range
        if any(len(r) and not least <= r.min() <= r.max() <= most for _, r in rewards):
            for name in roles.rewards:
                cells = table.read_numbers(name)[0]
                outside = ((cells < least) | (cells > most)).fill_null(False)
                table.refuse(name, outside, f"is outside reward_range, [{least:g}, {most:g}]")
            raise InputError(
                f"Some rewards are outside reward_range, [{least:g}, {most:g}]. "
                "Widen it, or leave it out."
            )
        group = roles.cluster or roles.page
        return {
            "table": table,
            "features": checked_features(table, roles, rewards),
            "count": table.counts(roles.count),
            "cluster": table.clusters(roles.cluster),
            "unit": table.text(group).str.to_lowercase().hash().to_numpy() if group else None,
        }

    def describe(self, log: Log[Any, Any]) -> str:
        return super().describe(log).replace(";", f" and {len(self.actions):,} actions;", 1)

    def choice(self, part: Rewards, policy: Policy) -> Choice:
        reader = Reader(part, self.actions, self.roles, policy.label)
        choice = policy.rule if isinstance(policy.rule, Choice) else reader.choice(policy.rule)
        if choice.formula and policy.follows and not policy.on_policy:
            choice = choice._replace(instead=reader.instead(choice.formula))
        return choice._replace(follows=policy.follows)

    def is_logged(self, part: Rewards, choice: Choice) -> bool:
        """A rule of the features that agrees with a short log does so by luck."""
        if choice.plain or not isinstance(choice.rule, Chosen) or not isinstance(part.owner, slice):
            return False
        return not ((choice.rule.action != part.action) & (part.count > 0)).any()

    def as_random(self, choice: Choice, support: ActionSet) -> Choice:
        if choice.instead is None or not support.probabilities:
            return choice
        return Choice(mixed(choice.instead, support.probabilities))

    def revealed(self, batch: Rewards, choice: Choice) -> Revealed[Term]:
        least, most = self.reward_range
        probability = choice.probability(batch)
        earned = batch.per_row(probability * batch.reward)
        hidden = 1 - batch.per_row(probability)
        limits = Range.between(least, most)
        return Revealed(earned + least * hidden, earned + most * hidden, hidden, limits)

    def sharp(
        self, batch: Rewards, choice: Choice, support: ActionSet, outcomes: Means
    ) -> tuple[Sharp[Term], Weighted]:
        """w = π(b|x)/p(b|x) where b is supported. Elsewhere a reward counts only for itself."""
        rule, probability = choice.rule, choice.probability(batch)
        weight = probability / support.propensity
        supported, predicted = np.broadcast_to(1.0, len(batch)), None
        if rule:
            inside = rule.within(support.allowed)
            supported = supported * inside.average(np.append(np.ones(len(self.actions)), 0.0))
            predicted = outcomes.expected(inside)
        certain = support.certain | choice.follows
        alone = certain | (batch.probability(support.allowed) == 0)
        if alone.any():
            others = ~certain if isinstance(batch.owner, slice) else not choice.follows
            weight = np.where(alone, probability, weight)
            supported = supported * others + batch.per_row(alone * probability)
            if predicted is not None:
                predicted = predicted * others + batch.per_row(alone * weight * outcomes.logged)
        weighted = Weighted(weight, batch.reward, batch.reward - outcomes.logged, predicted)

        total, earned = batch.per_row(weight), batch.per_row(weight * batch.reward)
        modelled = outcomes.informed and predicted is not None
        residual = batch.per_row(weight * weighted.residual) if modelled else earned
        unsupported = 1 - supported
        weights = Extent.of(total)
        possible = weights + Extent.of(self._heaviest(batch, choice, support, outcomes.tally))
        low, high = (
            End(
                model=unseen * unsupported + (predicted if modelled else 0.0),
                residual=residual,
                weight=total,
                expected=supported,
                blind=earned + unseen * (1 - total),
                weights=weights,
                possible_weights=possible,
            )
            for unseen in self.reward_range
        )
        never = outcomes.tally.times == 0
        stray = Stray(
            rule.average(never * 1.0) if rule else 0.0, float(choice.follows), Total(~never)
        )
        gap = Unseen.of(batch, rule, unsupported)
        return Sharp(low, high, unsupported, 1.0, 0.0, stray, gap), weighted

    def netted(
        self, batch: Rewards, choice: Choice, baseline: Choice, support: Any, outcomes: Means
    ) -> Netted:
        """Both take action a with probability min(π(a), π₀(a)), whatever its reward may be."""
        if choice.rule is None or baseline.rule is None:
            return super().netted(batch, choice, baseline, support, outcomes)
        rule, agreed = common(choice.rule, baseline.rule, len(batch))
        revealed = self.revealed(batch, Choice(rule))
        follows = choice.follows or baseline.follows
        width = 0.0 if follows else self.width(batch, Choice(rule), support, outcomes)
        cancelled = agreed * (revealed.high - revealed.low), agreed * width
        return Netted(((choice, baseline),), agreed, (cancelled,))

    def width(self, batch: Rewards, choice: Choice, support: ActionSet, outcomes: Means) -> Term:
        """Its mean is the distance between the sharp bounds."""
        low, high = self.sharp(batch, choice, support, outcomes)[0].ends
        return high.model + high.residual - low.model - low.residual

    def _heaviest(self, batch: Rewards, choice: Choice, support: ActionSet, tally: Tally) -> float:
        """The greatest weight that a row could have had, as far as the propensities tell."""
        if choice.follows or batch.propensity is None:
            return 1.0
        least = tally.least_propensity
        if support.probabilities:
            shares = support.probabilities.shares
            least = np.where(shares > 0, shares, np.inf).min(axis=0)
        ratios = (1.0 if choice.rule is None else choice.rule.peaks()) / least
        return float(ratios.max() if isinstance(batch.owner, slice) else ratios.sum())

    def why_bounded(self, sharp: Sharp[Average], logging: Any) -> str:
        stray, share = sharp.detail, sharp.unsupported.value
        if stray.entangled.value and not logging.fixed_by:
            return (
                "It follows the logged action, and weighting such a policy needs the whole logging "
                "policy. Give that as logging, and the policy as an expression in the action."
            )
        reason = f"For {percent(share)} of customers, it takes an action that "
        if name := logging.fixed_by:
            return reason + f"they could not have been given, as {name} determines the logged one."
        if stray.unlogged.value > 0.999 * share:
            shown = [
                repr(self.actions.labels[code]) for code in np.flatnonzero(stray.shown.values)[:9]
            ]
            listed = ", ".join(shown[:8] + ["…"] * (len(shown) > 8))
            return reason + f"the log never shows. The logged actions are {listed}."
        if logging.threshold:
            return reason + f"they had an estimated chance under {logging.threshold:g} of getting."
        return reason + "they could not have been given."

    def to_unit(self, reward: Array) -> Array:
        """With `reward_range` scaled to [0, 1]."""
        least, most = self.reward_range
        return reward if (least, most) == (0, 1) else (reward - least) / (most - least)

    def from_unit(self, share: float) -> float:
        least, most = self.reward_range
        return float(least + (most - least) * share)


GeneralLog = Log[Unordered, Rewards]
