"""The posterior over all of a process's contexts, whose unidentified directions are shared.

Were each context's doubt drawn apart from the others', it would average away, and cutting a log
into contexts would make an unidentified value look known.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.processes import Process
from revelation.processes.algebra import row_space
from revelation.processes.exact import floats
from revelation.processes.functionals import Functional, Ratios
from revelation.processes.records import sparse
from revelation.progress import track
from revelation.rewards.population import default_concentration, posterior, priors

#: The most means on which the chains must agree, for each target.
_WATCHED = 9
#: A spread under this share of a function's range is rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Posterior:
    process: Process
    #: For each context, draws of its population: (draws, types).
    masses: dict[Hashable, Array]
    #: Draws of the contexts' shares: (draws, contexts).
    shares: Array
    r_hat: float
    #: The prior, in words.
    prior: str

    @classmethod
    def of(
        cls,
        process: Process,
        counts: Mapping[Hashable, Array],
        prior: Any,
        targets: Sequence[Functional],
        seed: int,
    ) -> Posterior:
        chosen, random = priors(process, counts, prior), np.random.default_rng(seed)
        parts = [list(target.parts.values()) for target in targets]
        watched = floats([part for each in parts for part in each[:: len(each) // _WATCHED + 1]])
        watched = watched.reshape(-1, len(chosen), len(process.types))
        # What no record tells apart is split in one way for all, and as it is without contexts.
        split = None if prior is not None else default_concentration(len(process.types))
        fits = {
            x: posterior(
                process.channels[x], counts[x], chosen[x], watched[:, at], random, split, seed
            )
            for at, x in enumerate(track(list(process.contexts), "Sampling the posterior"))
        }
        masses = {x: fit.masses for x, fit in fits.items()}
        # The declared shares count as one more customer.
        sizes = [counts[x].sum() + float(share) for x, share in process.contexts.items()]
        shares = random.dirichlet(sizes, len(next(iter(masses.values()))))
        worst = max(fit.r_hat for fit in fits.values())
        return cls(process, masses, shares, worst, _described(chosen, prior, process.rule.noun))

    def draws(self, target: Functional) -> Array:
        """Each part's mean is Σₓ share(x)·(population(x) · part(x))."""
        parts, orders = list(map(floats, target.parts.values())), self._orders(target)
        means = np.zeros((len(parts), len(self.shares)))
        for at, (x, masses) in enumerate(self.masses.items() if parts else ()):
            means += self.shares[:, at] * (np.array([p[at] for p in parts]) @ masses[orders[x]].T)
        return np.broadcast_to(target.combined(list(means)), len(self.shares)).astype(float)

    def _orders(self, target: Functional) -> dict[Hashable, Any]:
        """For each context, an order of its draws in which the target's unidentified part rises
        and falls together in all. Each context's own posterior stays as it is."""
        orders: dict[Hashable, Any] = dict.fromkeys(self.masses, slice(None))
        if len(orders) == 1:
            return orders
        level = 0.0 if target.linear is not None else self._centre(target)
        hidden, excess = {}, target.excess(level)
        # A ratio moves by its excess over its denominator, and a plain mean's denominator is 1.
        denominators = np.ones(excess.shape)
        if isinstance(target, Ratios) and target.ratios:
            denominators = floats(target.as_ratio()[1])
        for x, function, denominator in zip(self.masses, excess, denominators, strict=True):
            part = self._unidentified(x, function)
            if part.std() > _ROUNDING * np.abs(function).max():
                hidden[x] = part / (self.masses[x] @ denominator)
        if hidden:
            ranks = np.argsort(np.argsort(next(iter(hidden.values()))))
            orders |= {x: np.argsort(part)[ranks] for x, part in hidden.items()}
        return orders

    def _unidentified(self, context: Hashable, function: Array) -> Array:
        """What is left of a mean's draws after a regression on all that the records identify."""
        channel, masses = self.process.channels[context], self.masses[context]
        identified = masses @ sparse(list(row_space(channel).values()), channel.types).T
        draws = masses @ function
        return draws - identified @ np.linalg.lstsq(identified, draws)[0]

    def _centre(self, target: Functional) -> float:
        """The target at the posterior mean, or for a quantile the last level where it can move."""
        joint = self.shares.mean(axis=0)[:, None] * [m.mean(axis=0) for m in self.masses.values()]
        centre = target.combined(target.means(joint))
        return float(
            centre
            if isinstance(target, Ratios)
            else min(centre, np.nextafter(target.range[1], -np.inf))
        )


def _described(chosen: Mapping[Hashable, Any], given: Any, noun: str) -> str:
    shared = " What no record shows is shared across contexts." * (len(chosen) > 1)
    if any(map(callable, chosen.values())):
        return f"your own.{shared}"
    first, *others = np.unique(np.concatenate([*chosen.values()]))
    if not others:
        return f"Dirichlet, {first:.3g} for each {noun}.{shared}"
    return f"Dirichlet, {'near the pooled population' if given is None else 'as given'}.{shared}"
