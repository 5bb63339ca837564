"""What a policy's action, or a recorded propensity, depends on besides the features."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from revelation.arrays import Array
from revelation.logs.actions import SLACK, Rule
from revelation.logs.rewards import Rewards
from revelation.tables.encoding import standardised
from revelation.tables.parts import add


@dataclass(frozen=True)
class Dependence:
    #: As in `Policy`.
    follows: bool = False
    #: The policy uses something that the demand model cannot see.
    unseen: bool = False


def of_policy(
    matrix: Array, target: Array, logged: Array | None, residual: Array, weight: Array
) -> Dependence:
    """`residual` is each row's outcome less the model's demand."""
    target = standardised(target, weight)
    left = _unexplained(matrix, target, weight)
    share = np.average(left**2, weights=weight)
    if share < 1e-6:
        return Dependence()
    follows = False
    if logged is not None:
        logged = standardised(logged, weight)
        together = _z(left * _unexplained(matrix, logged, weight), weight)
        rest = _unexplained(np.c_[matrix, logged], target, weight)
        if follows := bool(together > 4 or np.average(rest**2, weights=weight) < 0.4 * share):
            left, share = rest, np.average(rest**2, weights=weight)
    telling = share > 1e-3 and _z(left * residual, weight) > 3.5
    return Dependence(follows, bool(share > 0.3 or telling))


def propensity_sees_more(
    matrix: Array, price_class: Array, propensity: Array, residual: Array, weight: Array
) -> bool:
    """Whether the logging policy used something that is not among the features.

    Then the demand model is confounded, though importance weights are not. The signs: at one
    price the propensity varies, and either the features explain none of that, or it predicts
    what the model leaves of the outcome.
    """
    place = np.unique(price_class, return_inverse=True)[1]
    varying = np.log(propensity)
    varying = varying - (np.bincount(place, weight * varying) / np.bincount(place, weight))[place]
    if np.average(varying**2, weights=weight) < 1e-3:  # No more than rounding.
        return False
    price = standardised(place.astype(float), weight)
    if max(_z(varying * residual, weight), _z(varying * price * residual, weight)) > 3.5:
        return True
    terms = np.c_[matrix, matrix * price[:, None], np.abs(matrix - price[:, None]), price]
    left = _unexplained(terms, standardised(varying, weight), weight)
    return bool(not matrix.size or np.average(left**2, weights=weight) > 0.8)


class Use(NamedTuple):
    """How often each action was logged where a rule takes it, against what propensities allow.

    If the rule does not follow the logged action, π(a|x)·(1[b = a]/p − 1) has mean 0 or less.
    With no rule, this is a check of the propensities themselves. It adds across parts.
    """

    weight: Array
    expected: Array
    variance: Array

    @classmethod
    def of(cls, part: Rewards, rule: Rule | None, actions: int) -> Use:
        each = (cls._of(batch, rule and rule.take(rows), actions) for rows, batch in part.blocks())
        return reduce(add, each)

    @classmethod
    def _of(cls, part: Rewards, rule: Rule | None, actions: int) -> Use:
        assert part.propensity is not None
        probability = np.ones(1) if rule is None else part.probability(rule)
        weight = probability / part.propensity
        counted = part.worth[part.owner] * weight
        expected = np.full(1, part.worth.sum()) if rule is None else rule.totals(part.worth)
        variance = part.by_action(counted * (weight - probability), actions)
        return cls(part.by_action(counted, actions), expected, variance)

    @property
    def excessive(self) -> Array:
        """For each action. All are false with a probability of 99.9% where nothing is amiss."""
        noise = -ndtri(1e-3 / len(self.weight)) * np.sqrt(self.variance)
        return self.weight - self.expected > noise + SLACK * self.weight


def _unexplained(matrix: Array, target: Array, weight: Array) -> Array:
    """What is left after a tree, or after a line and a tree, whichever leaves less."""
    from sklearn.linear_model import Ridge
    from sklearn.tree import DecisionTreeRegressor

    if not matrix.size:
        return target
    leaf = float(np.clip(15 / weight.sum(), 1 / 128, 0.5))
    tree = DecisionTreeRegressor(min_weight_fraction_leaf=leaf, random_state=0)
    line = Ridge(1e-9 * weight.sum(), solver="cholesky").fit(matrix, target, weight).predict(matrix)
    terms = np.c_[matrix, line]
    lefts = [y - tree.fit(terms, y, weight).predict(terms) for y in (target, target - line)]
    return min(lefts, key=lambda left: weight @ left**2)


def _z(terms: Array, weight: Array) -> float:
    return float(abs(weight @ terms) / np.sqrt(weight @ terms**2 + 1e-12))
