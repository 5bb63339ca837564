"""One fit of the action on the features: a stack of screened terms, a network and trees."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from revelation.arrays import Array
from revelation.propensities.boosting import Trees, boost
from revelation.propensities.evidence import FINDING
from revelation.propensities.network import Network, train
from revelation.propensities.target import Target
from revelation.propensities.terms import Shapes, Terms

#: The prior precision of a standardised term: an sd of 5 logits, so that a rule can be steep.
_RIDGE = 1 / 25
#: The terms' λ also holds what they failed to learn, so the others allow no more than this.
_MOST_LAPSE = 0.05
#: The shares of the terms, the network and the trees that are tried.
_STACKS = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, 0.5, 0), (0.5, 0, 0.5), (0, 0.5, 0.5)]
#: Rounds of screening, and steps of Fisher scoring after each.
_ROUNDS, _STEPS = 4, 8


@dataclass(frozen=True)
class Regression:
    """f(x) = slopes · terms(x) + network(x) + trees(x), where each holds its share of the stack.

    Terms suit a scorecard, the network a smooth score of many interactions, and trees thresholds.
    """

    terms: Terms
    #: Shape (outputs, terms).
    slopes: Array
    network: Network | None = None
    trees: Trees | None = None

    def __call__(self, matrix: Array) -> Array:
        """Shape (outputs, rows)."""
        parts = (part(matrix) for part in (self.network, self.trees) if part)
        return sum(parts, self.slopes @ self.terms(matrix))


def regress(
    matrix: Array, target: Target, training: Array, held_out: Array, like: Regression | None
) -> Regression:
    """The fit to the training rows, with only the parts that a fit `like` it kept.

    The held-out rows decide the parts' shares, and when boosting stops.
    """
    x, test = np.asfortranarray(matrix[training]), np.asfortranarray(matrix[held_out])
    fit, lapse = _selected(x, target.take(training))
    target = replace(target, lapse=min(lapse, _MOST_LAPSE))
    known, unknown = target.take(training), target.take(held_out)
    network = train(x, known) if like is None or like.network else None
    trees = boost(x, known, test, unknown) if like is None or like.trees else None
    scores = [part(test) if part else None for part in (fit, network, trees)]

    def loss(shares: tuple[float, ...]) -> float:
        """Leaving the terms for the others must be a finding."""
        parts = [(share, score) for share, score in zip(shares, scores, strict=True) if share]
        if any(score is None for _, score in parts):
            return np.inf
        score = np.sum([share * np.asarray(score) for share, score in parts], axis=0)
        cost = FINDING * unknown.noise(score) * (shares[0] < 1)
        return unknown.with_best_lapse(score).loss(score) + cost

    own, networked, boosted = min(_STACKS, key=loss)
    return Regression(
        fit.terms,
        own * fit.slopes,
        network.times(networked) if network and networked else None,
        trees.times(boosted) if trees and boosted else None,
    )


def _selected(matrix: Array, target: Target) -> tuple[Regression, float]:
    """Every column's line, then rounds of forward selection; and λ."""
    shapes, terms = Shapes.learn(matrix, target.weight), Terms.linear(matrix.shape[1])
    slopes = np.zeros((target.outputs, 0))
    for rounds in range(_ROUNDS + 1):
        design = terms(matrix)
        slopes = np.pad(slopes, [(0, 0), (0, len(terms) - slopes.shape[1])])
        slopes, target = _scored(design, slopes, target)
        if rounds:
            terms = terms.shifted(matrix, slopes, *target.derivatives(slopes @ design))
            design = terms(matrix)
        if rounds < _ROUNDS:
            score = slopes @ design
            terms = shapes.extended(terms, design, *target.derivatives(score), target.noise(score))
        if len(terms) == len(design):
            break
    return Regression(terms, slopes), target.lapse


def _scored(design: Array, slopes: Array, target: Target) -> tuple[Array, Target]:
    """Fisher scoring, with each step halved until the penalised loss falls."""
    ridge = _RIDGE if target.actions else 1e-6

    def penalised(at: Array) -> float:
        return target.loss(at @ design) + ridge * (at**2).sum() / 2

    for _ in range(_STEPS if target.actions else 1):
        gradient, curvature = target.derivatives(slopes @ design)
        grams = np.array([(design * line) @ design.T for line in curvature])
        pull = gradient @ design.T - ridge * slopes
        step = np.linalg.solve(grams + ridge * np.eye(len(design)), pull[..., None])[..., 0]
        before = penalised(slopes)
        steps = (step / 2**halvings for halvings in range(5))
        step = next((size for size in steps if penalised(slopes + size) < before), 0 * step)
        slopes = slopes + step
        target = target.with_best_lapse(slopes @ design)
        if before - penalised(slopes) < 0.5:  # Under half a nat, which no test could notice.
            break
    return slopes, target
