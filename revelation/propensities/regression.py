"""One fit of the action on the features: screened terms, a small network, then boosted trees."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from revelation.arrays import Array
from revelation.propensities.boosting import Trees, boost
from revelation.propensities.evidence import FINDING
from revelation.propensities.network import Network, train
from revelation.propensities.target import Target, chances
from revelation.propensities.terms import Shapes, Terms

#: The prior precision of a standardised term: an sd of 5 logits, so that a rule can be steep.
_RIDGE = 1 / 25
#: The terms' λ also holds what they failed to learn, so the network allows no more than this.
_NETWORK_LAPSE = 0.1
#: Rounds of screening, and steps of Fisher scoring after each.
_ROUNDS, _STEPS = 4, 8


@dataclass(frozen=True)
class Regression:
    """f(x) = s + trees(s, x), where s = slopes · terms(x) + network(x).

    Terms suit a scorecard, the network a smooth score of many interactions, and trees thresholds.
    """

    terms: Terms
    #: Shape (outputs, terms).
    slopes: Array
    #: λ, or 0 for an amount.
    lapse: float
    network: Network | None = None
    trees: Trees | None = None

    def __call__(self, matrix: Array) -> Array:
        """Shape (outputs, rows)."""
        score = self.slopes @ self.terms(matrix)
        if self.network:
            score += self.network(matrix)
        if self.lapse:
            logs = np.log(chances(score, self.lapse))
            score = logs if len(score) > 1 else logs[1:] - logs[:1]
        return score + self.trees(np.vstack([score, matrix.T])) if self.trees else score


def regress(
    matrix: Array, target: Target, training: Array, held_out: Array, networked: bool
) -> Regression:
    """The fit to the training rows. The held-out ones decide only the network's share, and when
    boosting stops."""
    x, test = np.asfortranarray(matrix[training]), np.asfortranarray(matrix[held_out])
    known, unknown = target.take(training), target.take(held_out)
    fit = _selected(x, known)
    needed = FINDING * unknown.noise(fit(test))
    if networked:
        network = train(x, replace(known, lapse=min(fit.lapse, _NETWORK_LAPSE)))
        stacks = [fit]
        for share in (0.5, 1.0):
            stack = replace(fit, slopes=(1 - share) * fit.slopes, network=network.times(share))
            score = replace(stack, lapse=0.0)(test)
            stacks.append(
                replace(stack, lapse=unknown.with_best_lapse(score).lapse * bool(fit.lapse))
            )
        fit = min(stacks, key=lambda f: unknown.loss(f(test)) + needed * bool(f.network))
    # The trees allow no lapses, so that they go after the rows that the others gave up on.
    columns = np.vstack([fit(x), x.T]), np.vstack([fit(test), test.T])
    return replace(fit, trees=boost(known, columns[0], unknown, columns[1], needed))


def _selected(matrix: Array, target: Target) -> Regression:
    """Every column's line, then rounds of forward selection."""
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
    return Regression(terms, slopes, target.lapse * bool(target.actions))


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
