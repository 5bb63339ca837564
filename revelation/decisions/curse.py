"""The winner's curse: the price that looks best is partly the one whose estimate was luckiest.

For estimates V̂ with Normal sampling error, the winner's excess E[V̂(â) − V(â)] is the covariance
between the errors and the choice (Stein's lemma). So shake the estimates by a fraction τ of a
fresh error Z, choose again, and average Z(â)/τ. That is what choosing on a share 1/(1 + τ²) of
the rows and scoring on the rest would show, over every such split, and it needs no new fit.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import jax
import numpy as np
from scipy.special import expit

from revelation.arrays import Array
from revelation.decisions.menu import Menu
from revelation.demand.inference import Data
from revelation.demand.likelihood import SHORT, customers, padded
from revelation.demand.posterior import DRAWS, Component
from revelation.estimators.intervals import Estimate
from revelation.evaluation.draws import uniform
from revelation.evaluation.result import Lift, Result
from revelation.logs.pricing import PricingLog

_SHAKE = 0.4
_CELLS = 2_000_000


def excess(score: Array, errors: Array, reported: Array | None = None) -> Array:
    """The winner's expected excess, for each column of `score`, shaped (candidate, column).

    `errors` has a further first axis of draws. `reported` are the matching errors of the figure
    that is reported, where that is not the score itself.
    """
    reported = errors if reported is None else reported
    won = [(score + way * _SHAKE * errors).argmax(axis=1)[:, None] for way in (1, -1)]
    lucky, unlucky = (np.take_along_axis(reported, at, axis=1)[:, 0] for at in won)
    return (lucky - unlucky).mean(axis=0) / (2 * _SHAKE)


def model_errors(log: PricingLog, menu: Menu, at: Array, seed: int, pooled: bool) -> Array:
    """Draws of the sampling error in margin × fitted demand at the prices `at`.

    Shaped (draw, candidate, customer); with `pooled`, averaged over the customers. Another log
    would move a family's parameters with covariance ΣHΣ, for the posterior covariance Σ and the
    likelihood's curvature H. That leaves out the doubt that no log resolves, which cannot be luck.
    """
    fit, rng, found = menu.fit, np.random.default_rng(seed), []
    data = Data(fit.posterior.design, log.sample, fit.repeats)
    draws = DRAWS if pooled else min(max(_CELLS // at.size, 16), 200)
    for component in fit.posterior.components:
        with jax.enable_x64():
            curvature = component.density.quadratic(component.theta, data.short).curvature
            bends, axes = np.linalg.eigh(data.scale * curvature)
            root = axes * np.sqrt(np.maximum(bends, 0)) @ axes.T
            noise = rng.standard_normal((len(root), -(-draws * component.share // DRAWS)))
            moves = component.covariance @ root @ noise
            slopes = _slopes(component, menu, at)
            errors = [(menu.mean(s.T)[None] if pooled else s) @ moves for s in slopes]
        found.append(np.transpose(errors, (2, 0, 1)))
    return np.concatenate(found)


def _slopes(component: Component, menu: Menu, at: Array) -> Iterator[Array]:
    """For each candidate, the gradient of each customer's reward: (customer, parameter)."""
    design, offers = menu.fit.posterior.design, menu.offers
    runs = list(customers(design, offers.features, len(offers), SHORT))
    for price, margin in zip(at, menu.margin * np.isfinite(at), strict=True):
        found = []
        for rows, x in runs:
            a = design.prices(padded(price[None, rows], SHORT))
            (logit,), (jacobian,) = map(
                np.asarray, component.density.linearised(component.theta, x, a)
            )
            found.append((expit(logit) * expit(-logit))[:, None] * jacobian)
        yield margin[:, None] * np.concatenate(found)[: len(offers)]


def discounted(result: Result, curses: Mapping[str, float], seed: int) -> Result:
    """Take each policy's curse off its value and lift.

    The curse is itself an estimate, so a draw takes off anything from none to twice as much.
    """
    draws = {name: drawn.copy() for name, drawn in result.draws.items()}
    policies, level = list(result.policies), result.level
    for at, policy in enumerate(result.policies):
        if not curses.get(policy.name):
            continue
        value = draws["value"][..., at]
        # Counted from the end, so the flat price gets the same draws alone or after a rival.
        rng = np.random.default_rng([seed, len(policies) - at])
        share = 2 * uniform(rng).reshape(value.shape)
        cut = np.minimum(share * curses[policy.name], value - min(value.min(), 0.0))
        for drawn in draws.values():
            drawn[..., at] -= cut
        policies[at] = replace(
            policy,
            value=Estimate.from_draws(draws["value"][..., at], level),
            lift=policy.lift and Lift.from_draws(draws["lift"][..., at], level),
        )
    diagnostics = {**result.diagnostics, "winners_curse": dict(curses)}
    return replace(result, policies=tuple(policies), draws=draws, diagnostics=diagnostics)
