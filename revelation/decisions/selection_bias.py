"""The winner's curse: the price that looks best is partly the one whose estimate was luckiest.

For estimates V̂ with Normal sampling error, the winner's excess E[V̂(â) − V(â)] is the covariance
between the errors and the choice (Stein's lemma). So shake the estimates by a fraction τ of a
fresh error Z, choose again, and average Z(â)/τ. That is what choosing on a share 1/(1 + τ²) of
the rows and scoring on the rest would show, over every such split, and it needs no new fit.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from scipy.special import expit

from revelation.arrays import Array, symmetric_root
from revelation.decisions.candidates import Candidates
from revelation.demand.inference import Data
from revelation.demand.likelihood import SHORT, customers, padded
from revelation.demand.posterior import DRAWS, Component
from revelation.estimators.intervals import Estimate
from revelation.evaluation.draws import Stream, uniform
from revelation.evaluation.lift import Comparison
from revelation.evaluation.policy_result import Lift
from revelation.evaluation.result import Result
from revelation.processes.kinds.valuations import PriceLog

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


def model_errors(log: PriceLog, table: Candidates, at: Array, seed: int, pooled: bool) -> Array:
    """Draws of the sampling error in margin × fitted demand at the prices `at`.

    Shaped (draw, candidate, customer); with `pooled`, averaged over the customers. Another log
    would move a family's parameters with covariance ΣHΣ, for the posterior covariance Σ and the
    likelihood's curvature H. That leaves out the doubt that no log resolves, which cannot be luck.
    """
    fit, rng, lines = table.fit, np.random.default_rng(seed), []
    data = Data(fit.posterior.design, log.sample, fit.design_effect)
    draws = DRAWS if pooled else min(max(_CELLS // at.size, 16), 200)
    for component in fit.posterior.components:
        with jax.enable_x64():
            curvature = component.density.quadratic(component.theta, data.short).curvature
            root = symmetric_root(data.scale * curvature)
            noise = rng.standard_normal((len(root), -(-draws * component.share // DRAWS)))
            moves = component.covariance @ root @ noise
            slopes = _slopes(component, table, at)
            errors = [(table.mean(s.T)[None] if pooled else s) @ moves for s in slopes]
        lines.append(np.transpose(errors, (2, 0, 1)))
    of_demand = np.concatenate(lines)
    return of_demand + _amount_errors(table, len(of_demand), rng, pooled)


def _amount_errors(table: Candidates, draws: int, rng: np.random.Generator, pooled: bool) -> Any:
    """The same for the model of what a refusal and a sale bring, where there is one."""
    if not (table.tariff and table.tariff.earnings):
        return 0.0
    total: Any = 0.0
    demand, count = table.demands[0], table.offers.count
    for amounts, share in zip(
        table.tariff.amounts(table.offers), (1 - demand, demand), strict=True
    ):
        weight = count / count.sum() if pooled else None
        total += amounts.errors(table.price, share, weight, draws, rng)
    return total


def _slopes(component: Component, table: Candidates, at: Array) -> Iterator[Array]:
    """For each candidate, the gradient of each customer's reward: (customer, parameter)."""
    design, offers = table.fit.posterior.design, table.offers
    runs = list(customers(design, offers.features, len(offers), SHORT))
    at = at / design.unit(offers.features)
    for price, margin in zip(at, table.margin * np.isfinite(at), strict=True):
        lines = []
        for rows, x in runs:
            a = design.prices(padded(price[None, rows], SHORT))
            (logit,), (jacobian,) = map(
                np.asarray, component.density.linearised(component.theta, x, a)
            )
            lines.append((expit(logit) * expit(-logit))[:, None] * jacobian)
        yield margin[:, None] * np.concatenate(lines)[: len(offers)]


def discounted(result: Result, curses: Mapping[str, float], seed: int) -> Result:
    """Take each policy's curse off its value and lift.

    The curse is itself an estimate, so a draw takes off anything from none to twice as much.
    """
    draws = {name: drawn.copy() for name, drawn in result.draws.items()}
    policies, level = list(result.policies), result.level
    for at, policy in enumerate(result.policies):
        if not curses.get(policy.name):
            continue
        value = result.draws["value"][..., at]
        # A choice that is the baseline itself has a lift of 0, however lucky it was.
        moved = policy.lift and policy.lift.lower < policy.lift.upper
        for drawn in draws.values() if moved else [draws["value"]]:
            # By rank, so that a policy's figures do not depend on the order of its draws.
            rank = drawn[..., at].argsort(axis=None).argsort().reshape(value.shape)
            cut = 2 * uniform(seed, Stream.SELECTION)[rank] * curses[policy.name]
            room = value - min(value.min(), 0.0)
            drawn[..., at] -= np.minimum(cut, np.sort(room, axis=None)[rank])
        policy = replace(policy, value=Estimate.from_draws(draws["value"][..., at], level))
        if moved:
            lift, earned = draws["lift"][..., at], value - result.draws["lift"][..., at]
            compared = Comparison(Lift.from_draws(lift, level), policy.lift_bounds, lift, earned)
            policy = compared.given_to(policy, result.baseline_value, result.volume, level)
        policies[at] = policy
    diagnostics = {**result.diagnostics, "winners_curse": dict(curses)}
    return replace(result, policies=tuple(policies), draws=draws, diagnostics=diagnostics)
