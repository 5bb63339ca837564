"""One policy's importance weights on a general log, and how much of it the log supports."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from revelation.arrays import Array
from revelation.estimators.bandit_support import Support, overused
from revelation.estimators.moments import Moments
from revelation.estimators.rewards import RewardModel
from revelation.estimators.sequences import Bets
from revelation.logs.bandit_actions import Rule
from revelation.logs.bandit_log import BanditLog
from revelation.logs.bandit_policies import Target

#: Rows are summed this many at a time, which stay in the processor's cache.
_BLOCK = 16_384


@dataclass(frozen=True, eq=False)
class Weights:
    log: BanditLog
    target: Target
    support: Support
    #: For each revealed reward: its weight, and the reward minus the model's.
    weight: Array
    residual: Array
    #: For each row: the policy's probability of a supported action, and the model's reward from
    #: those. The second is None for a policy known only at the logged actions.
    supported: Array
    predicted: Array | None
    #: Whether the policy follows the logged action in a way that the weights cannot undo.
    entangled: bool = False

    @cached_property
    def heaviest(self) -> float:
        """The greatest weight that a row could have had, as far as the log tells."""
        log, rule, logging = self.log, self.target.rule, self.support.logging
        seen = float(log.per_row(self.weight).max())
        if self.target.on_policy or not self.support.recorded:
            return seen
        least = log.least_propensity if logging is None else _least_positive(logging.shares)
        ratios = (1.0 if rule is None else rule.peaks()) / least
        return max(seen, float(ratios.sum() if log.sets else ratios.max()))

    @cached_property
    def matched(self) -> tuple[Array, Array]:
        """The weights above 0, and each one's residual times its row's count."""
        at = np.flatnonzero(self.weight > 0)
        return self.weight[at], self.log.per_reward(self.log.count)[at] * self.residual[at]

    def bets(self, rows: Array | slice = slice(None)) -> Bets:
        """The evidence of some rows. A cluster bets its mean, in step with its size."""
        log = self.log
        full = self.support.source == "known" and self.supported.min() > 1 - 1e-9
        weight, earned = log.per_row(self.weight), log.per_row(self.weight * log.unit_reward)
        weight, earned, count = weight[rows], earned[rows], log.count[rows]
        if log.cluster is not None:
            size = np.bincount(log.cluster[rows], count)
            weight, earned = (
                np.bincount(log.cluster[rows], count * term) / np.maximum(size, 1)
                for term in (weight, earned)
            )
            count = size / log.largest_cluster
        return Bets.of(weight, earned, count, self.heaviest if full and self.target.rule else None)


def moments_of(log: BanditLog, terms: Mapping[str, Array]) -> Moments:
    """Each term has one entry a row."""
    if log.cluster is not None:
        return Moments.of(terms, log.count, log.cluster)
    blocks = (slice(at, at + _BLOCK) for at in range(0, len(log), _BLOCK))
    parts = (Moments.of({k: v[b] for k, v in terms.items()}, log.count[b], None) for b in blocks)
    return reduce(add, parts)


def weigh(log: BanditLog, target: Target, support: Support, model: RewardModel | None) -> Weights:
    """w = π(b|x)/p(b|x) where b is supported. Elsewhere a reward counts only for itself."""
    residual = log.reward - model.logged if model else log.reward
    ones = np.broadcast_to(1.0, len(log))
    if target.on_policy:
        target = replace(target, logged=ones, rule=None)
        return Weights(log, target, support, ones, residual, ones, log.reward - residual)
    entangled = False
    if target.following and support.logging:
        rule: Rule = target.following(support.logging)
        target = replace(target, logged=log.chance(rule), rule=rule)
    elif target.rule and not target.plain and support.recorded:
        entangled = bool(target.following) or _follows(log, target.rule, support.propensity)
    # A propensity of 1 rules out every other action for that row.
    certain = (support.propensity > 1 - 1e-9) & (support.recorded and not log.sets)
    certain |= entangled or support.fixed_by is not None
    alone = certain | (log.chance(support.allowed) == 0)
    weight = target.logged / support.propensity
    supported, predicted = ones, None
    if target.rule:
        inside = target.rule.within(support.allowed)
        known = np.append(np.ones(len(log.actions)), 0.0)
        supported = np.broadcast_to(inside.average(known), len(log))
        predicted = model.expected(inside) if model else None
    if alone.any():
        weight = np.where(alone, target.logged, weight)
        kept = not entangled if log.sets else ~certain
        supported = supported * kept + log.per_row(alone * target.logged)
        if predicted is not None:
            predicted = predicted * kept + log.per_row(alone * weight * (log.reward - residual))
    return Weights(log, target, support, weight, residual, supported, predicted, entangled)


def _follows(log: BanditLog, rule: Rule, propensity: Array) -> bool:
    """Whether the policy agrees with the logged action more than faulty propensities explain."""
    agrees = overused(log, rule, propensity)
    return bool(agrees.any() and (agrees & ~overused(log, None, propensity)).any())


def _least_positive(shares: Array) -> Array:
    return np.where(shares > 0, shares, np.inf).min(axis=0)
