"""Markov chains for a Dirichlet prior on masses m and the likelihood Π (Q·m)^count.

With many records the posterior is a thin sheet, along which only the prior varies, and a general
sampler crawls there. So a sweep combines four moves, each of which keeps the posterior:

- Assign each record's customers to reward vectors, and redraw the masses (Tanner and Wong 1987).
- Shift mass between two vectors.
- Do that for many pairs of similar vectors at once. Pairs that move different records'
  probabilities are accepted independently.
- Shift mass along the sheet, in a direction that changes no record's probability.

The last three are Metropolis steps in the logit of the position on a line, at a random scale.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth, qr
from scipy.special import expit

from revelation.arrays import Array

CHAINS = 32
_EACH = np.arange(CHAINS)
TINY = 1e-300
#: The most single shifts in a sweep; and the batches of pairs, in all and in a sweep.
_SHIFTS, _BATCHES, _BATCHES_A_SWEEP = 30, 100, 12
#: Among so few vectors, single shifts already reach every pair.
_FEW = 8
#: The random bases of the sheet that are tried, where it has at most so many vectors.
_BASES, _SMALL = 40, 300
_EXCHANGE = np.array([[1], [-1]])


class _Batch(NamedTuple):
    """Pairs, shaped (2, pairs), that share no vector and differ in no common record."""

    pairs: Array
    #: For each record in which a pair differs: the record, the pair, and the difference.
    record: Array
    owner: Array
    difference: Array


class Chains:
    """`masses` has one column for each chain. `blind` spans the null space of Q."""

    def __init__(
        self,
        q: Array,
        counts: Array,
        prior: Array,
        blind: Sequence[Array],
        rng: np.random.Generator,
    ) -> None:
        self._columns, self._prior, self._rng = q[counts > 0].T.copy(), prior, rng
        self._supports = [np.flatnonzero(row) for row in self._columns.T]
        self._blind = [(np.flatnonzero(v), v[v != 0, None]) for v in _circuits(blind, rng)]
        # A partner is chosen among similar vectors, with a chance that falls with its rank.
        distance = (self._columns**2).sum(axis=1) - 2 * self._columns @ self._columns.T
        np.fill_diagonal(distance, -np.inf)
        self._near = np.argsort(distance, axis=1).astype(np.int16)
        self._rank = np.argsort(self._near, axis=1).astype(np.int16)
        self._by_rank = np.r_[0, np.arange(1, len(prior)) ** -1.3]
        self._by_rank /= self._by_rank.sum() or 1
        self._rank_edges = self._by_rank.cumsum()[:-1]
        self._batches = [self._batch() for _ in range(_BATCHES * (len(prior) > _FEW))]
        self.masses = dirichlet(np.repeat(prior[:, None], CHAINS, axis=1), rng)
        # The records arrive gradually, so that the chains reach the sheet spread out as the prior
        # would have them. Started on the sheet, they would all sit near its centre.
        size = max(counts.sum(), 1)
        # In a large process the first move costs as much as hundreds of the others. It brings the
        # chains to the sheet, but there it takes far smaller steps than they do.
        self._often = min(5_000 / max(sum(map(len, self._supports)), 1), 1)
        for share in np.r_[np.geomspace(1 / size, 1, int(8 * np.log(size)) + 1), np.ones(30)]:
            self._counts = np.rint(counts[counts > 0] * share).astype(np.int64)
            self.sweep()
        self._often **= 2

    def sweep(self) -> Array:
        size, rng = len(self._prior), self._rng
        if rng.random() < self._often:
            self._augment()
        fitted = self.masses.T @ self._columns
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            for _ in range(min(size, _SHIFTS) if self._batches else 2 * size - 2):
                self._exchange(fitted)
            for at in rng.permutation(len(self._batches))[:_BATCHES_A_SWEEP]:
                self._exchange_all(self._batches[at], fitted)
            for at in rng.permutation(len(self._blind))[:30]:
                vectors, rates = self._blind[at]
                old, prior = self.masses[vectors], self._prior[vectors, None]
                new, gain = self._propose(old, rates, prior, blind=True)
                self.masses[vectors] = np.where(gain > 0, new, old)
        return self.masses

    def _augment(self) -> None:
        totals = np.repeat(self._prior[:, None], CHAINS, axis=1)
        for row, count, support in zip(self._columns.T, self._counts, self._supports, strict=True):
            weights = self.masses[support].T * row[support]
            totals[support] += self._rng.multinomial(count, weights / weights.sum(1)[:, None]).T
        self.masses = dirichlet(totals, self._rng)

    def _exchange(self, fitted: Array) -> None:
        """The first vector is chosen by its mass, and the second by its mass or its likeness."""
        luck = self._rng.random((4, CHAINS))
        pair = (self.masses.cumsum(axis=0)[None, :-1] < luck[:2, None]).sum(axis=1)
        rank = self._rank_edges.searchsorted(luck[2], side="right")
        pair[1] = np.where(luck[3] < 0.5, pair[1], self._near[pair[0], rank])
        old, likeness = self.masses[pair, _EACH], self._by_rank[self._rank[pair, pair[::-1]]]
        new, gain = self._propose(old, _EXCHANGE, self._prior[pair])
        chosen = [(m * likeness).sum(axis=0) + 2 * m[0] * m[1] for m in (old, new)]
        change = (new - old)[0, :, None] * (self._columns[pair[0]] - self._columns[pair[1]])
        gain += np.log(chosen[1] / chosen[0]) + np.log1p(change / fitted) @ self._counts
        accept = (gain > 0) & (pair[0] != pair[1])
        self.masses[pair, _EACH] = np.where(accept, new, old)
        fitted[accept] += change[accept]

    def _batch(self) -> _Batch:
        """Pairs of about one rank of likeness, taken as they come for as long as they fit."""
        rng, size = self._rng, len(self._prior)
        rank = rng.choice(size, p=self._by_rank)
        first = rng.permutation(size)[:500]
        second = self._near[first, np.minimum(rank + rng.integers(2, size=len(first)), size - 1)]
        differences = self._columns[first] - self._columns[second]
        kept, paired, moved = [], set[int](), np.zeros(differences.shape[1], bool)
        for at, differs in enumerate(differences != 0):
            pair = {first[at], second[at]}
            if not pair & paired and not (differs & moved).any():
                kept.append(at)
                paired |= pair
                moved |= differs
        owner, record = np.nonzero(differences[kept])
        pairs = np.array([first[kept], second[kept]])
        return _Batch(pairs, record, owner, differences[kept][owner, record, None])

    def _exchange_all(self, batch: _Batch, fitted: Array) -> None:
        old, prior = self.masses[batch.pairs], np.repeat(self._prior[batch.pairs], CHAINS, axis=1)
        new, gain = self._propose(old.reshape(2, -1), _EXCHANGE, prior)
        new, gain = new.reshape(old.shape), gain.reshape(-1, CHAINS)
        change = (new - old)[0, batch.owner] * batch.difference
        terms = self._counts[batch.record, None] * np.log1p(change / fitted.T[batch.record])
        cell = batch.owner[:, None] * CHAINS + _EACH
        accept = gain + np.bincount(cell.ravel(), terms.ravel(), gain.size).reshape(gain.shape) > 0
        self.masses[batch.pairs] = np.where(accept, new, old)
        fitted.T[batch.record] += change * accept[batch.owner]

    def _propose(
        self, old: Array, rates: Array, prior: Array, blind: bool = False
    ) -> tuple[Array, Array]:
        """New masses along a line, to accept when the gain plus the likelihood's is above 0."""
        rng, rising, lines = self._rng, rates[:, 0] > 0, old.shape[1]
        narrowest = 1 if blind else 0.5 / np.sqrt(1 + self._counts.sum())
        widest = 4 / min(self._prior.min(), 1)
        step = rng.normal(size=lines) * narrowest * (widest / narrowest) ** rng.random(lines)
        room = old / np.abs(rates)
        back, ahead = room[rising].min(axis=0), room[~rising].min(axis=0)
        # Some proposals start from the mirror image, which lets a mass change hands whole.
        logit = np.where(rng.random(lines) < 0.25, -1, 1) * (np.log(back) - np.log(ahead)) + step
        new_back, new_ahead = (back + ahead) * expit(logit), (back + ahead) * expit(-logit)
        moved = np.where(rates > 0, room - back + new_back, room - ahead + new_ahead)
        new = moved * np.abs(rates)
        gain = ((prior - 1) * np.log(new / old)).sum(axis=0) + rng.exponential(size=lines)
        gain += np.log(new_back / back) + np.log(new_ahead / ahead)
        return new, np.where(new.min(axis=0) >= TINY, gain, -np.inf)


def _circuits(blind: Sequence[Array], rng: np.random.Generator) -> list[Array]:
    """The blind directions, and more that move as few masses as they can.

    A small concentration keeps the masses near the sheet's corners, whose edges these are.
    """
    if len(blind) < 2 or len(blind[0]) > _SMALL:
        return list(blind)
    basis, lines = orth(np.transpose(blind)), list(blind)
    for _ in range(_BASES):
        *_, order = qr(basis.T * rng.exponential(size=len(basis)) ** 2, pivoting=True)
        more = (basis @ np.linalg.inv(basis[order[: basis.shape[1]]])).T
        lines += list(more * (np.abs(more) > 1e-9))
    return list({(line != 0).tobytes(): line for line in lines}.values())


def log_gammas(shape: Array, rng: np.random.Generator) -> Array:
    """The logarithms of gamma draws, which at a small shape would themselves round to zero."""
    return np.log(rng.gamma(shape + 1)) - rng.exponential(size=shape.shape) / shape


def dirichlet(concentration: Array, rng: np.random.Generator) -> Array:
    """A draw for each column, with no mass rounded to zero."""
    logs = log_gammas(concentration, rng)
    masses = np.exp(logs - logs.max(axis=0))
    return np.maximum(masses / masses.sum(axis=0), TINY)
