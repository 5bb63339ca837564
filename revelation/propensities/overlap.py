"""The overlap test: from counts by stratum and action to each stratum's chance of each action.

Rare is not impossible, but overlap must be shown. Take each row out of its stratum in turn. Among
rows whose stratum then has nobody with action a, the share who got a is Good and Turing's estimate
of its chance there. It is compared with the same share in the thinnest strata that do have a. If
every stratum could get a, the first is at least half of the second, even with rates spread evenly
down to zero. Where a binomial test at level α refutes that, the empty strata could not get a.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.special import betainc

from revelation.arrays import Array
from revelation.propensities.cuts import BINS
from revelation.propensities.evidence import ENOUGH, ERROR_RATE, FINDING, STRAY, tally

#: The share of the thinnest seen rate that the empty strata must be able to have.
_HALF = 0.5
#: Past a learned border, a few rows at under this fraction of an action's overall share may have
#: leaked across it. Beside a gap, a stratum under that fraction of the usual rate straddles it.
_LEAKED, _STRADDLING = 0.05, 2 / 3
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


class Borders(Enum):
    """How the strata were found."""

    TABLE = "the cells of a table, whose rates differ"
    ALIKE = "the cells of a table, whose rates are not known to differ and so are taken as equal"
    TREE = "a tree on the features, whose borders are not exact"
    SCORES = "a tree on scores, whose borders are blurred"


def overlap(
    counts: Counts, actions: int, ordered: bool, borders: Borders, least: Array | None
) -> Chances:
    """The test that this module describes, for each action.

    `least` is each action's smallest recorded propensity, which is then its thinnest rate.
    """
    strata, line = np.unique(counts.key // actions, return_inverse=True)
    action, count = counts.key % actions, counts.count
    size, total = np.bincount(line, count), np.bincount(action, count, actions)
    chance, share = count / size[line], total / total.sum()
    learned = borders in (Borders.TREE, Borders.SCORES)
    half, enough = (1.0, 0.0) if borders is Borders.ALIKE else (_HALF, ENOUGH)
    if learned and least is None:
        chance[_leaked(count, size[line], action, share)] = 0.0
    # A tree chose among many borders on the features, so one may leave a gap by chance.
    level = ERROR_RATE / BINS if borders is Borders.TREE else ERROR_RATE
    present, floor, empty = np.bincount(action, None, actions), half * share, [line[:0]]
    order, ends = np.argsort(action, kind="stable"), np.cumsum(present)
    lacking = np.bincount(action, chance > 0, actions) < len(size)
    tested = (present > 0) & lacking & ((total >= enough) | (least is not None))
    for at in np.flatnonzero(tested):
        entries = order[ends[at] - present[at] : ends[at]]
        seen, rows = count[entries], size[line[entries]]
        hits, trials = _thinnest(seen, rows) if least is None else (least[at] * _CERTAIN, _CERTAIN)
        floor[at] = half * hits / trials
        if chance[entries].all() and _p_value(seen, rows, size, hits, trials, half) > level:
            empty.append(np.setdiff1d(np.arange(len(size)), line[entries]) * actions + at)
        else:
            # A few rows beside a real gap are a blurred border more often than a tiny rate.
            as_few = betainc(np.maximum(rows - seen, 1e-9), seen + 1, 1 - floor[at])
            chance[entries[(as_few < level) & (seen < ENOUGH)]] = 0.0
            if borders is Borders.SCORES and least is None:
                rate = chance[entries]
                usual = np.quantile(rate, 0.5, method="inverted_cdf", weights=seen)
                chance[entries[rate < _STRADDLING * usual]] = 0.0

    key, filled = line * actions + action, np.sort(np.concatenate(empty))
    if ordered:
        filled = filled[~_in_a_gap(filled, key, size, floor)]
    key, count = np.append(key, filled), np.pad(count, (0, len(filled)))
    chance = _pooled(np.pad(chance, (0, len(filled))), count, size[key // actions], key % actions)
    kept = np.argsort(key)
    kept = kept[chance[kept] > 0]
    return Chances(actions, strata, key[kept], chance[kept], count[kept])


def _leaked(count: Array, rows: Array, action: Array, share: Array) -> Array:
    """The entries whose few rows are a learner's errors, and show no chance of their own.

    They are far thinner than any stratum that can stand, and too few to stand together.
    """
    chance, few = count / rows, count < ENOUGH
    standing = np.ones(len(share))
    np.minimum.at(standing, action[~few], chance[~few])
    as_few = betainc(np.maximum(rows - count, 1e-9), count + 1, 1 - _HALF * standing[action])
    thin = few & (chance < _LEAKED * share[action]) & (as_few < ERROR_RATE)
    alone = np.bincount(action, count * thin, len(share)) < ENOUGH
    return thin & alone[action] | few & (chance < STRAY * share[action])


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


def _p_value(
    seen: Array, rows: Array, size: Array, hits: float, trials: float, half: float
) -> float:
    """The chance of so few rows that are alone in getting the action, were no stratum closed to it.

    `size` has every stratum's rows. A stratum of one row says nothing either way.
    """
    counted = np.rint(rows) > 1
    alone = seen[counted & (np.rint(seen) <= 1)].sum()
    if not hits:
        return float(alone >= ENOUGH or half == 1)  # Only a finding overturns equal rates.
    lacking = size[np.rint(size) > 1].sum() - rows[counted].sum() + alone
    # Hits come in pairs at the least, so they are worth half as many independent ones.
    hits, trials = hits / 2, trials / 2
    return float(betainc(hits, alone + 1, min(trials / (trials + half * lacking), 1.0)))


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
