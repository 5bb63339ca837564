"""The effect of each slot on an ad's reward, from ads that were shown in more than one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.log import Log
from revelation.logs.rewards import tally
from revelation.processes.kinds.slates import Ads
from revelation.propensities.cuts import Cuts, grow
from revelation.tables.encoding import Encoding

MAX_SLOTS = 200


def slot_effects(shown: Array, clicks: Array) -> Array:
    """C(i)/C(first slot), from impressions M and clicks, each of shape (ad, slot).

    Good ads sit high, so pooled click rates fall too fast. Within one ad its quality cancels:
    Σₐ α·CTR(a, i) / Σₐ α·CTR(a, 1), with α = M(a,i)·M(a,1) / (M(a,i) + M(a,1)). The effect is
    NaN for a slot that shares no ad with the first, or none that was clicked in the first.
    """
    both = np.maximum(shown + shown[:, :1], 1e-300)
    here = (clicks * shown[:, :1] / both).sum(axis=0)
    first = (clicks[:, :1] * shown / both).sum(axis=0)
    effects = np.divide(here, first, out=np.full(len(here), np.nan), where=first > 0)
    return np.append(1.0, effects[1:])


@dataclass(frozen=True, eq=False)
class Strata:
    """One ad's rows are comparable within a segment of customers who saw it equally high."""

    slots: Array
    #: Each ad's mean slot.
    height: Array
    encoding: Encoding
    tree: Cuts

    @classmethod
    def learn(cls, log: Log[Any, Ads]) -> Strata:
        slots = log.parts.sum(lambda part: np.unique(part.slot), np.union1d)
        if len(slots) > MAX_SLOTS:
            raise InputError(
                f"There are {len(slots):,} different slots; the limit is {MAX_SLOTS}. "
                "Merge the lower slots into one."
            )
        times, ads = tally(log).times, len(log.revelation.actions)
        height = log.parts.sum(lambda p: p.by_action(p.count * slots.searchsorted(p.slot), ads))
        height, encoding, tree = height / np.maximum(times, 1), Encoding(()), Cuts()
        if log.roles.features:
            rows, weight = log.sample.rows, log.sample.weight * tally(log).units / times.sum()
            encoding = Encoding.learn(rows.features, weight)
            matrix = np.c_[encoding.matrix(rows.features, len(rows)), height[rows.action]]
            tree = grow(matrix, slots.searchsorted(rows.slot), weight)[0]
        return cls(slots, height, encoding, tree)

    def of(self, ads: Ads) -> Array:
        matrix = np.c_[self.encoding.matrix(ads.features, len(ads)), self.height[ads.action]]
        return self.tree(matrix) * len(self.height) + ads.action

    def totals(self, ads: Ads) -> tuple[Array, Array]:
        """The cells (stratum, slot) that have ads, and their impressions and rewards."""
        cell = self.of(ads) * len(self.slots) + self.slots.searchsorted(ads.slot)
        return _pooled(cell, np.array([ads.count, ads.count * ads.reward]))


@dataclass(frozen=True, eq=False)
class SlotFit:
    """Arrays are shaped (stratum, slot), for the strata in `filled`."""

    strata: Strata
    filled: Array
    shown: Array
    clicks: Array

    @classmethod
    def learn(cls, log: Log[Any, Ads]) -> SlotFit:
        strata = Strata.learn(log)
        cell, sums = log.parts.sum(
            strata.totals, lambda *both: _pooled(*map(np.hstack, zip(*both, strict=True)))
        )
        stratum, slot = np.divmod(cell, len(strata.slots))
        filled, line = np.unique(stratum, return_inverse=True)
        table = np.zeros((2, len(filled), len(strata.slots)))
        table[:, line, slot] = sums
        return cls(strata, filled, *table)

    @cached_property
    def effects(self) -> Array:
        return slot_effects(self.shown, self.clicks)

    @cached_property
    def slopes(self) -> tuple[Array, Array]:
        """∂Ĉ(j)/∂r for a reward r in slot j, and for one in the first slot."""
        both = np.maximum(self.shown + self.shown[:, :1], 1e-300)
        first = (self.clicks[:, :1] * self.shown / both).sum(axis=0)
        scale = np.divide(1, first, out=np.zeros(len(first)), where=first > 0) / both
        scale[:, 0] = 0.0
        return self.shown[:, :1] * scale, -np.nan_to_num(self.effects) * self.shown * scale

    @cached_property
    def expected(self) -> Array:
        """Each cell's reward under the model: its slot's effect times its stratum's quality."""
        effects = np.nan_to_num(self.effects)
        quality = self.clicks @ (effects > 0) / np.maximum(self.shown @ effects, 1e-300)
        return np.outer(quality, effects)

    def at(self, batch: Ads) -> Effects:
        line = self.filled.searchsorted(self.strata.of(batch))
        return Effects(self, batch, line, self.strata.slots.searchsorted(batch.slot))


@dataclass(frozen=True)
class Effects:
    """The fit, for some rows."""

    fit: SlotFit
    batch: Ads
    line: Array
    slot: Array

    def ratio(self, slot: Array) -> Array:
        effects, new = self.fit.effects, self.fit.strata.slots.searchsorted(slot)
        ratio = effects[new] / np.where(effects > 0, effects, np.nan)[self.slot]
        return np.where(new == self.slot, 1.0, ratio)

    def derivatives(self, slot: Array) -> Array:
        """Of the total reward after a move to `slot`, with respect to each slot's effect."""
        effects, new = self.fit.effects, self.fit.strata.slots.searchsorted(slot)
        worth = (
            self.batch.count * self.batch.reward / np.where(effects > 0, effects, np.nan)[self.slot]
        )
        worth = np.nan_to_num(worth * (new != self.slot) + 0 * effects[new])
        lost = worth * np.nan_to_num(self.ratio(slot))
        return np.bincount(new, worth, len(effects)) - np.bincount(self.slot, lost, len(effects))

    def influence(self, slopes: Array) -> Array:
        """Its total is 0. A stratum's quality is fitted to its own M rows, hence √(M/(M − 1))."""
        fit, (own, first) = self.fit, self.fit.slopes
        size = fit.shown.sum(axis=1, keepdims=True)
        pull = np.column_stack([first @ slopes, (own * slopes)[:, 1:]])
        pull *= np.sqrt(size / np.maximum(size - 1, 1))
        mean = np.sum(pull * (fit.clicks - fit.shown * fit.expected)) / size.sum()
        cell = self.line, self.slot
        return pull[cell] * (self.batch.reward - fit.expected[cell]) - mean


def _pooled(cell: Array, sums: Array) -> tuple[Array, Array]:
    cells, place = np.unique(cell, return_inverse=True)
    return cells, np.array([np.bincount(place, line) for line in sums])
