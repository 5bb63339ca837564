"""Cross-fitted scores of the action."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from revelation.arrays import Array
from revelation.propensities.cuts import binned, edges
from revelation.propensities.evidence import entropy, resolutions
from revelation.propensities.learning_curve import FALLING, Judged, is_rule, judged
from revelation.propensities.regression import Regression, regress
from revelation.propensities.target import Target
from revelation.propensities.terms import screen
from revelation.tables.encoding import standardised

FOLDS = 3
#: Ordered actions past this many are predicted as an amount. Unordered ones are pooled to it.
MAX_ORDERED, MAX_UNORDERED = 6, 16
#: Distinct rows that scores learn from, times the square root of their outputs.
_MOST_ROWS = 24_000
#: A prime, to spread rows over lots.
_PRIME = 1_000_003


@dataclass(frozen=True)
class Scores:
    """A customer's fold is a hash of their features, and its regression never saw that fold.

    So the scores depend on the features alone, yet no row's own action has shaped its score.
    """

    #: The columns of the encoded features that are used, and the edges of each one's bins.
    columns: Array
    edges: tuple[Array, ...]
    regressions: tuple[Regression, ...]

    def lots(self, matrix: Array) -> Array:
        """A number under `_PRIME` for each row, as good as random."""
        lot = np.zeros(len(matrix), np.int64)
        for bins in binned(matrix[:, self.columns], list(self.edges)):
            lot = ((lot + bins + _PRIME // 3) ** 2 + bins) % _PRIME
        return lot

    def __call__(self, matrix: Array) -> Array:
        """Shape (rows, outputs)."""
        fold, matrix = self.lots(matrix) % FOLDS, matrix[:, self.columns]
        scores = np.empty((len(matrix), len(self.regressions[0].slopes)))
        for at, regression in enumerate(self.regressions):
            scores[fold == at] = regression(np.asfortranarray(matrix[fold == at])).T
        if scores.shape[1] > 1:
            # Each action's log odds against all the others.
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            scores = np.log(odds + 1e-12) - np.log(odds.sum(axis=1, keepdims=True) - odds + 1e-12)
        return scores


@dataclass(frozen=True)
class Learned:
    scores: Scores
    #: The held-out log loss that they save.
    saving: float
    #: Whether they mark a rule.
    rule: bool


def target_of(label: Array, amount: Array | None, weight: Array) -> Target:
    """`amount` is given where the labels are ordered."""
    groups = resolutions(label, weight, (MAX_UNORDERED,))[0]
    if amount is None or groups.max() < MAX_ORDERED:
        return Target(groups, weight, int(groups.max()) + 1)
    forms = [amount] if amount.min() * amount.max() <= 0 else [amount, np.log(np.abs(amount))]
    forms = [standardised(form, weight) for form in forms]
    return Target(min(forms, key=lambda form: round(abs(weight @ form**3), 6)), weight, 0)


def promising(matrix: Array, target: Target) -> Array | None:
    """The columns in order of promise, or None where a quick test finds nothing to learn."""
    if not matrix.size or target.actions == 1:
        return None
    values = target.values[None]
    if target.actions:
        # Orthogonal contrasts of the actions.
        indicators = np.arange(1, target.actions)[:, None] == values
        values = np.linalg.solve(
            np.linalg.cholesky(np.atleast_2d(np.cov(indicators, aweights=target.weight, ddof=0))),
            indicators,
        )
    return screen(matrix, standardised(values.T, target.weight).T, target.weight)


def learn_scores(matrix: Array, columns: Array, target: Target, rival: float) -> Learned | None:
    """None where customers are of too few kinds to be dealt into folds.

    Scores that save less than a `rival` account are not tested for a rule.
    """
    scores = Scores(columns, tuple(edges(matrix[:, j], target.weight) for j in columns), ())
    lot, fold = np.divmod(scores.lots(matrix), FOLDS)
    share = min(_MOST_ROWS / np.sqrt(target.outputs) / len(lot), 1.0)
    used, matrix = lot <= share * _PRIME / FOLDS, matrix[:, columns]
    quarter = used & (lot % 4 == 0)
    if min(len(np.unique(lot[quarter & (fold != at)])) for at in range(FOLDS)) < 2:
        return None
    if len(np.unique(fold[used])) < FOLDS:
        return None

    def cross_fitted(
        training: Array, like: Regression | None
    ) -> tuple[tuple[Regression, ...], Judged]:
        regressions, verdicts = [], np.zeros((len(Judged._fields), len(fold)))
        for at in range(FOLDS):
            held_out = np.flatnonzero(used & (fold == at))
            regression = regress(matrix, target, training & (fold != at), held_out, like)
            # A part that loses the first fold is not fitted to the others.
            like = like or regression
            regressions.append(regression)
            verdicts[:, held_out] = judged(target.take(held_out), regression(matrix[held_out]))
        return tuple(regressions), Judged(*verdicts[:, used])

    (regressions, full), tested = cross_fitted(used, None), target.take(used)
    loss = float(np.average(full.loss, weights=tested.weight))
    constant = entropy(tested.values, tested.weight) / tested.weight.sum() if target.actions else 1
    saved = target.weight.sum() * (constant - loss if target.actions else -np.log(loss + 1e-12) / 2)
    rule = saved > rival and loss < FALLING * constant
    if rule:
        rule = is_rule(full, cross_fitted(quarter, regressions[0])[1], tested)
    return Learned(replace(scores, regressions=regressions), saved, rule)
