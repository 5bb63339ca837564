"""How far a demand model misses, across prices and segments. `bias` learns its scale from this.

A probe is a sum of residuals, Σ c·(bought − D), over one group of prices. c is 1, or else ±1 for
the two sides of a main column, which sets one segment against the other.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial, reduce

import jax
import numpy as np
from scipy.special import expit

from revelation.arrays import Array
from revelation.demand.inference import Data
from revelation.demand.posterior import DRAWS, Posterior
from revelation.evaluation import bias
from revelation.logs.offers import Offers
from revelation.logs.prices import distinct
from revelation.logs.sample import Sample
from revelation.processes.kinds.valuations import PriceLog
from revelation.tables.encoding import quantile_groups
from revelation.tables.parts import add

_GROUPS = 16
#: The rows on which the model's own variance is measured.
_ROWS = 4_096
#: The variance under which a probe has too few events to be Normal.
_LEAST_VARIANCE = 5


def misfit(log: PriceLog, posterior: Posterior, design_effect: float) -> Array:
    """`bias.evidence`. An interval's ends follow the answers, so they make no probes."""
    if log.sample.rows.intervals:
        return bias.evidence(*np.zeros((3, 0)))
    probes = Probes.of(posterior, log.sample)
    measured, variance = log.parts.sum(partial(_residuals, probes)) / design_effect
    modelled = probes.modelled(log.sample.thinned(_ROWS)) / design_effect**2
    # The residuals are fitted in sample, so they vary less by what the model itself varies.
    noise = np.maximum(variance - modelled, bias.LEAST_NOISE * variance)
    usable = variance > _LEAST_VARIANCE
    return bias.evidence(measured[usable], noise[usable], np.sqrt(modelled[usable]))


@dataclass(frozen=True, eq=False)
class Probes:
    posterior: Posterior
    #: Between the groups of prices.
    edges: Array

    @classmethod
    def of(cls, posterior: Posterior, sample: Sample[Offers]) -> Probes:
        price = sample.rows.price / posterior.design.unit(sample.features)
        values, mass, _ = distinct(price, sample.weight)
        last = np.flatnonzero(np.diff(quantile_groups(mass, _GROUPS)))
        return cls(posterior, (values[last] + values[last + 1]) / 2)

    def _places(self, rows: Offers) -> tuple[Array, Array]:
        """Each row's group, and its line of c."""
        design = self.posterior.design
        group = np.searchsorted(self.edges, rows.price / design.unit(rows.features))
        sides = np.where(design.customers(rows.features, len(rows)).main > 0, 1.0, -1.0)
        return group, np.column_stack([np.ones(len(rows)), sides])

    def sums(self, rows: Offers) -> Array:
        """For each c and group: Σ c·(bought − D), and its variance Σ D·(1 − D)."""
        [demand] = self.posterior.demand(rows.features, len(rows), rows.price[None])
        group, signs = self._places(rows)
        terms = rows.count * (rows.bought - demand), rows.count * demand * (1 - demand)
        groups = len(self.edges) + 1
        residual = [np.bincount(group, c * terms[0], groups) for c in signs.T]
        variance = [np.bincount(group, terms[1], groups)] * len(residual)
        return np.array([np.ravel(residual), np.ravel(variance)])

    @jax.enable_x64()
    def modelled(self, few: Sample[Offers]) -> Array:
        """The posterior variance of each probe's Σ c·D, over the whole log."""
        group, signs = self._places(few.rows)
        within = group == np.arange(len(self.edges) + 1)[:, None]
        loadings = (signs.T[:, None] * within).reshape(-1, len(few))
        loadings *= few.weight * few.customers / few.weight.sum()
        chunks, variance = Data(self.posterior.design, few, 1.0).short, np.zeros(len(loadings))
        for component in self.posterior.components:
            lines = [component.density.linearised(component.theta, c.x, c.a) for c in chunks]
            logit, jacobian = (
                np.concatenate(x, axis=1)[0, : len(few)] for x in zip(*lines, strict=True)
            )
            gradient = (loadings * expit(logit) * expit(-logit)) @ jacobian
            own = ((gradient @ component.covariance) * gradient).sum(axis=1)
            variance += component.share / DRAWS * own
        return variance


def _residuals(probes: Probes, part: Offers) -> Array:
    return reduce(add, (probes.sums(rows) for _, rows in part.blocks()))
