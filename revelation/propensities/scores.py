"""Cross-fitted scores of the action, and whether what they leave unexplained is chance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from revelation.arrays import Array
from revelation.propensities.cuts import binned, edges
from revelation.propensities.evidence import STRAY, entropy, resolutions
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
#: A rule's held-out loss falls to this share, or less, when its rows are multiplied by four. Rules
#: of five kinds gave 0.2 to 0.9, and random actions 0.9 to 1 from 2,000 rows on.
_OVERALL = 0.9
#: How often the surest rows of a rule may pass for chance.
_PASSES = 0.05
#: An amount with less of its variance left than this is a function of the features.
_EXACT = 1e-3
_TEMPERS = (0.25, 0.5, 1.0)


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

    def cross_fitted(training: Array, networked: bool) -> tuple[list[Regression], Array]:
        """Each row's held-out loss, whether its action was missed, and how sure the guess was."""
        regressions, judged = [], np.zeros((3, len(fold)))
        for at in range(FOLDS):
            held_out = np.flatnonzero(used & (fold == at))
            regression = regress(matrix, target, training & (fold != at), held_out, networked)
            # A network that loses one fold is not fitted to the others.
            networked = regression.network is not None
            regressions.append(regression)
            judged[:, held_out] = _judged(target.take(held_out), regression(matrix[held_out]))
        return regressions, judged[:, used]

    regressions, full = cross_fitted(used, True)
    weight = target.weight[used]
    loss = weight @ full[0] / weight.sum()
    if target.actions:
        constant = entropy(target.values[used], weight) / weight.sum()
        saved = constant - loss
    else:
        constant, saved = 1.0, -np.log(loss + 1e-12) / 2
    saved *= target.weight.sum()
    rule = saved > rival and loss < _OVERALL * constant
    rule = rule and _is_rule(
        full, cross_fitted(quarter, bool(regressions[0].network))[1], weight, target
    )
    return Learned(replace(scores, regressions=tuple(regressions)), saved, rule)


def _judged(target: Target, score: Array) -> tuple[Array, Array, Array]:
    if target.actions:
        missed = target.chances(score).argmax(axis=0) != target.values
        ranked = np.sort(np.vstack([np.zeros_like(score), score]) if len(score) == 1 else score, 0)
        # Overconfidence is no part of the learning curve, so it is taken out.
        losses = min(
            (target.with_best_lapse(t * score).losses(t * score) for t in _TEMPERS),
            key=target.weight.dot,
        )
        return losses, missed, _ranks(ranked[-1] - ranked[-2], target.weight)
    # The amount of the same rank as the score, so that rounding and curvature cost nothing.
    order = np.argsort(target.values)
    place = np.searchsorted(
        np.cumsum(target.weight[order]) / target.weight.sum(), _ranks(score[0], target.weight)
    )
    loss = (target.values - target.values[order][place.clip(max=len(order) - 1)]) ** 2
    return loss, loss, loss


def _ranks(values: Array, weight: Array) -> Array:
    """Weighted mid-ranks, from 0 to 1."""
    place = np.unique(values.round(9), return_inverse=True)[1]
    mass = np.bincount(place, weight)
    return ((np.cumsum(mass) - mass / 2) / mass.sum())[place]


def _is_rule(full: Array, quarter: Array, weight: Array, target: Target) -> bool:
    """Chance cannot be learned away, so overlap is shown by a loss that stops falling with more rows.

    A small holdout hides in a loss that still falls. It shows as misses among the surest half of
    the rows, which are not halved by four times the rows, nor by taking the surest quarter.
    """
    (losses, missed, sure), (earlier_losses, missed_earlier, _) = full, quarter
    loss, earlier = weight @ losses, weight @ earlier_losses
    if not target.actions:
        return bool(loss < max(_EXACT * weight.sum(), _OVERALL**2 * min(earlier, weight.sum())))
    half, surest = weight * (sure > 1 / 2), weight * (sure > 3 / 4)
    lasting = missed - missed_earlier / 2
    holdout = (
        half @ lasting > -ndtri(_PASSES) * np.sqrt(half @ lasting**2)
        and surest @ missed >= (half - surest) @ missed / 2
        and half @ missed >= STRAY / 2 * half.sum()
    )
    return bool(loss < _OVERALL * earlier and not holdout)
