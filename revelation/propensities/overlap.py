"""The overlap test: from counts by stratum and action to each stratum's chance of each action.

Rare is not impossible, but overlap must be shown. Take each row out of its stratum in turn. Among
rows whose stratum then has nobody with action a, the share who got a is Good and Turing's estimate
of its chance there. It is compared with the same share in the thinnest strata that do have a. If
every stratum could get a, the first is at least half of the second, even with rates spread evenly
down to zero. Where a binomial test at level α refutes that, the empty strata could not get a.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from revelation.arrays import Array
from revelation.propensities.cuts import BINS
from revelation.propensities.evidence import ENOUGH, ERROR_RATE, FINDING, STRAY, tally

#: The share of the thinnest seen rate that the empty strata must be able to have.
_HALF = 0.5
#: A recorded rate counts as if it were seen in this many trials.
_CERTAIN = 1e9


@dataclass(frozen=True)
class Counts:
    """Rows by stratum and action, where there are any. Those of two parts add up."""

    #: stratum · actions + action, in order.
    key: Array
    count: Array

    def __add__(self, other: Counts) -> Counts:
        return Counts(*tally(np.append(self.key, other.key), np.append(self.count, other.count)))


@dataclass(frozen=True)
class Chances:
    """p(action | stratum), with an entry only where the action was possible."""

    actions: int
    #: The strata of the log in order. A line is a place among them, or `len` for any other.
    strata: Array
    #: For each entry: line · actions + action, in order; its chance; and its rows.
    key: Array
    chance: Array
    count: Array

    def line(self, stratum: Array) -> Array:
        place = np.searchsorted(self.strata, stratum).clip(max=len(self.strata) - 1)
        return np.where(self.strata[place] == stratum, place, len(self.strata))

    def table(self, lines: Array | None = None) -> Array:
        """Shape (lines, actions): for these lines, which are in order, or else for all."""
        lines = np.arange(len(self.strata) + 1) if lines is None else lines
        line, action = np.divmod(self.key, self.actions)
        asked, table = np.isin(line, lines), np.zeros((len(lines), self.actions))
        table[np.searchsorted(lines, line[asked]), action[asked]] = self.chance[asked]
        return table


def overlap(
    counts: Counts, actions: int, ordered: bool, learned: bool, least: Array | None
) -> Chances:
    """`learned` says that the borders of the strata are a tree's, and so not exact.

    `least` is each action's smallest recorded propensity, which is then its thinnest rate.
    """
    strata, line = np.unique(counts.key // actions, return_inverse=True)
    action, count = counts.key % actions, counts.count
    size, total = np.bincount(line, count), np.bincount(action, count, actions)
    chance, share = count / size[line], total / total.sum()
    if learned and least is None:
        chance[(count < ENOUGH) & (chance < STRAY * share[action])] = 0.0
    # A tree chose its borders among many, and would choose one that happens to leave a gap.
    level = ERROR_RATE / BINS if learned else ERROR_RATE
    present, floor, empty = np.bincount(action, None, actions), _HALF * share, [line[:0]]
    order, ends = np.argsort(action, kind="stable"), np.cumsum(present)
    tested = (present > 0) & (present < len(size)) & ((total >= ENOUGH) | (least is not None))
    for at in np.flatnonzero(tested):
        entries = order[ends[at] - present[at] : ends[at]]
        seen, rows = count[entries], size[line[entries]]
        hits, trials = _thinnest(seen, rows) if least is None else (least[at] * _CERTAIN, _CERTAIN)
        floor[at] = _HALF * hits / trials
        if chance[entries].all() and _p_value(seen, rows, size, hits, trials) > level:
            empty.append(np.setdiff1d(np.arange(len(size)), line[entries]) * actions + at)
        else:
            # A few rows beside a real gap are a blurred border more often than a tiny rate.
            as_few = betainc(np.maximum(rows - seen, 1e-9), seen + 1, 1 - floor[at])
            chance[entries[(as_few < level) & (seen < ENOUGH)]] = 0.0

    key, filled = line * actions + action, np.sort(np.concatenate(empty))
    if ordered:
        filled = filled[~_in_a_gap(filled, key, size, floor)]
    key, count = np.append(key, filled), np.pad(count, (0, len(filled)))
    chance = _pooled(np.pad(chance, (0, len(filled))), count, size[key // actions], key % actions)
    kept = np.argsort(key)
    kept = kept[chance[kept] > 0]
    return Chances(actions, strata, key[kept], chance[kept], count[kept])


def _thinnest(seen: Array, rows: Array) -> tuple[float, float]:
    """Held-out hits and trials in the strata with the fewest of an action (Robbins's estimate).

    Without one of its rows, a stratum with k of the action has k − 1 if that row was a hit.
    """
    level = np.rint(seen).clip(1)
    ranked = np.sort(level)
    top = ranked[np.searchsorted(np.cumsum(ranked), ENOUGH).clip(max=len(ranked) - 1)]
    hits = seen[(level > 1) & (level <= top + 1)].sum()
    trials = hits + (rows - seen)[level <= top].sum()
    rate = np.where(seen >= ENOUGH, seen / rows, np.inf)
    # A large stratum can be thin though its count is not small.
    if trials and rate.min() < hits / trials:
        return seen[rate.argmin()], rows[rate.argmin()]
    return hits, max(trials, 1e-9)


def _p_value(seen: Array, rows: Array, size: Array, hits: float, trials: float) -> float:
    """The chance of so few rows that are alone in getting the action, were no stratum closed to it.

    `size` has every stratum's rows. A stratum of one row says nothing either way.
    """
    counted = np.rint(rows) > 1
    alone = seen[counted & (np.rint(seen) <= 1)].sum()
    if not hits:
        return float(alone >= ENOUGH)
    lacking = size[np.rint(size) > 1].sum() - rows[counted].sum() + alone
    # Hits come in pairs at the least, so they are worth half as many independent ones.
    hits, trials = hits / 2, trials / 2
    return float(betainc(hits, alone + 1, min(trials / (trials + _HALF * lacking), 1.0)))


def _in_a_gap(empty: Array, key: Array, size: Array, floor: Array) -> Array:
    """Whether each empty entry lies in a run of prices that is too long to be empty by chance."""
    actions, after = len(floor), np.searchsorted(key, empty)
    line, start = empty // actions, empty - empty % actions
    first = (np.append(key, -1)[after - 1] + 1 - start).clip(0)
    stop = (np.append(key, np.iinfo(key.dtype).max)[after] - start).clip(max=actions)
    under = np.append(0.0, np.cumsum(floor))
    return size[line] * (under[stop] - under[first]) > FINDING + np.log(len(size))


def _pooled(chance: Array, count: Array, rows: Array, action: Array) -> Array:
    """Strata that are empty by chance share one rate with those that have the fewest of the action,
    whose rows then stand for them too. So each action's weights still average 1."""
    level, fewest = np.rint(count).clip(1), np.full(action.max() + 1, np.inf)
    np.minimum.at(fewest, action[count > 0], level[count > 0])
    thin = (level <= fewest[action]) & (np.bincount(action, count == 0) > 0)[action]
    rate = np.bincount(action, count * thin) / np.bincount(action, rows * thin).clip(1e-300)
    return np.where(thin, rate[action], chance)
