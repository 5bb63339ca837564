"""The ladder for reordering the ads of a page. Values are rewards per ad shown."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.display import percent
from revelation.errors import InputError
from revelation.estimators.bandit_support import feature_matrix, segments
from revelation.estimators.crossfit import Folds
from revelation.estimators.intervals import Estimate, Mean
from revelation.estimators.moments import Moments
from revelation.estimators.slates import reordered, reweighting, slot_effects
from revelation.evaluation.bandit_ladder import Ends, Ladder, summarise
from revelation.evaluation.result import Result
from revelation.logs.bandit_log import BanditLog
from revelation.logs.bandit_policies import compute, numbers

MAX_SLOTS = 200
#: The jackknife leaves out one of this many groups of pages at a time.
_GROUPS = 200


def evaluate_orders(log: BanditLog, policies: Mapping[str, Any], level: float, seed: int) -> Result:
    """Weight each click by C(new slot)/C(logged slot). A policy is a key to sort each page by."""
    pages = _Pages(log, seed)
    random, (least, most) = np.random.default_rng(seed), log.reward_range
    summaries = [
        summarise(name, pages.ladder(_keys(log, name, policy)), level, random)
        for name, policy in policies.items()
    ]
    effects = {f"{name:g}": pages.effect(slot, level) for slot, name in enumerate(pages.names)}
    listed = ", ".join(f"{e['estimate']:.2f}" if e else "unknown" for e in effects.values())
    earned = Moments.of({"reward": log.reward}, log.count, pages.unit).mean("reward", least, most)
    return Result(
        rows=log.rows,
        level=level,
        policies=tuple(result for result, _ in summaries),
        logging_value=earned.interval(level),
        assumptions=(
            "an ad that keeps its slot keeps its reward, and rewards lie in their range.",
            "also, a reward is a slot's effect times the ad's quality, and an ad's slot says "
            "nothing of its quality beyond the features.",
            "the reweighted reward for each ad shown. For a bounded policy it is only the middle "
            "of the sharp bounds.",
        ),
        notes=(*log.notes, f"The slots' effects, from the first: {listed}."),
        diagnostics={"slot_effects": effects, "reward_range": [float(least), float(most)]},
        draws={k: np.stack([d[k] for _, d in summaries], axis=-1)[None] for k in ("value", "lift")},
        log=log,
        targets=dict(policies),
    )


class _Pages:
    """Totals over all pages in line 0, then without each group of pages in turn."""

    def __init__(self, log: BanditLog, seed: int) -> None:
        assert log.slot is not None
        assert log.page is not None
        self.log, self.page = log, log.page
        self.names, self.slot = np.unique(log.slot, return_inverse=True)
        if (slots := len(self.names)) > MAX_SLOTS:
            raise InputError(f"There are {slots:,} different slots; the limit is {MAX_SLOTS}.")
        if (log.count != 1).any():
            raise InputError("A log of ads needs a row for each ad shown, so it takes no count.")
        self.unit = log.page if log.cluster is None else log.cluster
        self.groups = min(_GROUPS, int(self.unit.max()) + 1)
        if self.groups < 20:
            raise InputError(f"Slot effects need at least 20 independent pages, not {self.groups}.")
        self.group = self.unit % self.groups
        stratum = np.unique(self._strata(seed), return_inverse=True)[1]
        cell, cells = stratum * slots + self.slot, (stratum.max() + 1) * slots

        def totals(rows: Array | slice) -> Array:
            sums = [np.bincount(cell[rows], term[rows], cells) for term in (log.count, log.reward)]
            return np.reshape(sums, (2, -1, slots))

        whole = totals(slice(None))
        parts = (whole - totals(self.group == group) for group in range(self.groups))
        self.effects = np.array([slot_effects(*whole), *(slot_effects(*part) for part in parts)])

    def _strata(self, seed: int) -> Array:
        """One ad's rows are comparable within a segment of customers who saw it equally high."""
        log = self.log
        if not log.features.width:
            return log.action
        height = np.bincount(log.action, self.slot, len(log.times)) / np.maximum(log.times, 1)
        folds = Folds.of(log, 2, seed)
        matrix = np.column_stack([feature_matrix(log, folds), height[log.action]])
        return segments(log, matrix, self.slot, folds) * len(log.times) + log.action

    def effect(self, slot: int, level: float) -> dict[str, float] | None:
        """Relative to the first slot. The interval allows for one more click than was seen."""
        lines = self.effects[:, slot]
        if np.isnan(lines).any():
            return None
        if not slot:
            return asdict(Estimate(1.0, 1.0, 1.0))
        most = 10 * max(lines.max(), 1.0)
        clicks = self.log.reward[self.slot == 0].sum() / self.log.reward_range[1]
        return asdict(self._mean(lines, 0.0, most, 1 / (most * max(clicks, 1))).interval(level))

    def ladder(self, key: Array) -> Ladder:
        log, slots = self.log, len(self.names)
        move = self.slot * slots + reordered(self.page, self.slot, key)
        shown, earned = (self._lines(move, term, slots**2) for term in (log.count, log.reward))
        ratios = np.array([reweighting(effects).ravel() for effects in self.effects])
        known, stays = ~np.isnan(ratios).any(axis=0), np.eye(slots, dtype=bool).ravel()
        logged = earned.sum(axis=1) / shown.sum(axis=1)
        heaviest = ratios[0, known & (shown[0] > 0)].max(initial=1.0)

        def ends(moves: Array, base: Array) -> Ends:
            part = (earned * ratios)[:, moves].sum(axis=1) / shown.sum(axis=1)
            rest = shown[:, ~moves].sum(axis=1) / shown.sum(axis=1)
            least, most = np.subtract(log.reward_range, base[0])
            low, high = (
                self._mean(part + rest * fill - base, least, most, heaviest / len(log))
                for fill in log.reward_range
            )
            return low, high

        unsupported, none = shown[0, ~known].sum() / len(log), np.zeros(len(logged))
        reason = (
            f"It moves {percent(unsupported)} of ads to or from a slot whose effect is unknown: "
            "too few of that slot's ads were also shown, and clicked, in the first."
        )
        unmoved = not shown[0, ~stays].any()
        lift = (Mean(0.0, 0.0, 1.0, 0.0, 0.0),) * 2 if unmoved else ends(known, logged)
        return Ladder(
            ends(stays, none), ends(known, none), lift, unsupported, reason if unsupported else None
        )

    def _lines(self, cell: Array, term: Array, cells: int) -> Array:
        sums = np.bincount(self.group * cells + cell, term, self.groups * cells).reshape(-1, cells)
        return np.vstack([sums.sum(axis=0), sums.sum(axis=0) - sums])

    def _mean(self, lines: Array, least: float, most: float, leverage: float) -> Mean:
        """The jackknife's variance covers the slot effects' own error too."""
        variance = (self.groups - 1) * np.var(lines[1:])
        return Mean(float(lines[0]), float(variance), leverage, float(least), float(most))


def _keys(log: BanditLog, name: str, policy: Any) -> Array:
    what = f"Policy {name!r}"
    if isinstance(policy, str):
        policy = compute(log, policy, what)
    elif callable(policy):
        policy = policy(log.table.native())
    if isinstance(policy, pl.Series) and policy.dtype.is_numeric():
        policy = policy.cast(pl.Float64)
    key = numbers(policy, what)
    if key.shape != (len(log),):
        raise InputError(f"{what} must give each of the {len(log)} ads a number to sort it by.")
    for row in np.flatnonzero(np.isnan(key))[:1]:
        raise InputError(f"{what} gives no number for row {row + 1}.")
    return key
