"""Strata of customers who had the same chances: the one model of the logging policy."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.special import gammaln

from revelation.arrays import Array
from revelation.propensities.cells import Cells, Levels, best_cells
from revelation.propensities.cuts import MAX_LEAVES, Cuts, grow, halved
from revelation.propensities.evidence import ENOUGH, ERROR_RATE, resolutions, saving, tally
from revelation.propensities.overlap import Borders
from revelation.propensities.scores import MAX_UNORDERED, Scores, learn_scores, promising, target_of
from revelation.tables.encoding import Encoding

#: Of a feature's levels that lack some action, so many of the largest are tested.
_LARGEST = 8


@dataclass(frozen=True)
class Strata:
    """A cell of a table, crossed with a leaf of a tree on the scores and the encoded features."""

    cells: Cells = field(default_factory=Cells)
    encoding: Encoding = field(default_factory=lambda: Encoding(()))
    scores: Scores | None = None
    cuts: Cuts = field(default_factory=Cuts)

    @property
    def constant(self) -> bool:
        return not self.cells.levels and not self.cuts.splits

    @property
    def features(self) -> tuple[str, ...]:
        """Those that tell strata apart; none where scores do."""
        if self.scores:
            return ()
        cut = [self.encoding.columns[column].feature for _, column, _ in self.cuts.splits]
        return tuple(dict.fromkeys([*self.cells.features, *cut]))

    def __call__(self, features: pl.DataFrame, rows: int) -> Array:
        stratum = self.cells(features, rows) * MAX_LEAVES
        return stratum + self.cuts(self.columns(features, rows)) if self.cuts.splits else stratum

    def columns(self, features: pl.DataFrame, rows: int) -> Array:
        """What the tree cuts: the encoded features, then the scores."""
        matrix = self.encoding.matrix(features, rows)
        return np.hstack([matrix, self.scores(matrix)]) if self.scores else matrix


@dataclass(frozen=True)
class Account:
    """One account of how the actions were chosen."""

    strata: Strata = field(default_factory=Strata)
    #: The held-out log loss that it saves over the constant, less the cost of searching for it.
    saving: float = 0.0
    #: Whether the action is a function of the features, which the strata only approximate.
    rule: bool = False
    #: Whether the strata differ only in what some of them lack.
    alike: bool = False

    @property
    def borders(self) -> Borders:
        if self.strata.cuts.splits:
            return Borders.SCORES if self.strata.scores else Borders.TREE
        return Borders.ALIKE if self.alike else Borders.TABLE


def with_lacking_level(
    account: Account, features: pl.DataFrame, label: Array, weight: Array
) -> Account:
    """The constant, or one feature of a few levels, shows no spread of rates to excuse a lack."""
    used = account.strata.features
    if account.rule or account.strata.scores or len(used) > 1:
        return account
    if used and features[used[0]].n_unique() > _LARGEST:
        return account
    named = features.select(used) if used else features
    return lacking_level(named, label, weight) or account


def lacking_level(features: pl.DataFrame, label: Array, weight: Array) -> Account | None:
    """The table of one feature, if a level lacks an action beyond chance, by Fisher's exact test.

    With few rows or clusters the constant can win by log loss, though a level of
    m rows has none of an action's k, which among n has the chance C(n − m, k) / C(n, k).
    """
    levels = [found for column in features if (found := Levels.learn(column, weight)).exact]
    n, k = weight.sum(), np.bincount(label, weight)
    for one in levels:
        cell = np.unique(one(features[one.feature]), return_inverse=True)[1]
        size = np.bincount(cell, weight)
        kinds = np.bincount(tally(cell * len(k) + label, weight)[0] // len(k), None, len(size))
        for at in np.argsort(-size * (kinds < np.count_nonzero(k)), kind="stable")[:_LARGEST]:
            lacked = k[np.bincount(label[cell == at], weight[cell == at], len(k)) == 0]
            others = n - size[at]
            ways = gammaln(others + 1) - gammaln((others - lacked).clip(0) + 1)
            log_chance = ways - gammaln(n + 1) + gammaln(n - lacked + 1)
            if (log_chance < np.log(ERROR_RATE / len(levels) / len(size))).any():
                return Account(Strata(Cells((one,))), alike=True)
    return None


def best_table(
    features: pl.DataFrame, label: Array, weight: Array, kept: tuple[str, ...] = ()
) -> Account:
    cells, saved = best_cells(features, label, weight, kept)
    return Account(Strata(cells), saved)


def best_within(
    table: Account, features: pl.DataFrame, label: Array, weight: Array, scored: bool
) -> Account:
    """The table, or a tree within its cells where that saves more."""
    cells = table.strata.cells
    if not cells.levels:
        return table
    cell, labels = cells(features, len(label)), resolutions(label, weight)
    others = features.drop(cells.features)
    tree = _tree(others, _thirds(cell, label, weight), None, weight, scored)
    if not tree.strata.cuts.splits:
        return table
    strata = replace(tree.strata, cells=cells)
    more = saving(strata(features, len(label)), labels, weight) - saving(cell, labels, weight)
    return Account(strata, table.saving + more + tree.saving) if more + tree.saving > 0 else table


def best_account(
    table: Account,
    features: pl.DataFrame,
    label: Array,
    amount: Array | None,
    weight: Array,
    scored: bool,
) -> Account:
    """The best of a table (which may be the constant), a tree within it, a tree, and a rule.

    `amount` is given where labels are ordered. Without `scored`, trees cut only the features.
    """
    cells, labels, everything = table.strata.cells, resolutions(label, weight), features
    if not all(levels.exact for levels in cells.levels):
        # Ranges of a number are a last resort, for a schedule that is too fine for a tree.
        tree = best_account(Account(), features, label, amount, weight, scored)
        return tree if tree.saving > table.saving else table
    best = best_within(table, features, label, weight, scored)
    if best is table and cells.levels:
        # With nothing left within the cells, a tree can only pool those that are too small. That
        # saves under half a nat for each cell and action, which a strong table does not need.
        kinds = len(np.unique(cells(features, len(label)))) * len(np.unique(label))
        if len(cells.levels) == 1 or weight.sum() >= ENOUGH * kinds or table.saving > kinds / 2:
            features, scored = features.select(cells.features).select(pl.col(pl.Float64)), False
    tree = _tree(features, label, amount, weight, scored, best.saving)
    if not tree.strata.cuts.splits:
        return tree if tree.rule else best
    leaf = tree.strata(features, len(label))
    if cells.levels:
        stratum = best.strata(everything, len(label))
        tabled, cut = (saving(strata, labels, weight, last=True) for strata in (stratum, leaf))
        if tabled >= cut + tree.saving:
            return best
    # Its first cut was a finding, so it stands against the constant.
    return replace(tree, saving=max(tree.saving + saving(leaf, labels, weight), 0.0))


def _tree(
    features: pl.DataFrame,
    label: Array,
    amount: Array | None,
    weight: Array,
    scored: bool,
    rival: float = np.inf,
) -> Account:
    """A rule, where scores mark one and save more than the `rival`; or else a tree, of whose
    saving only the cost is counted yet."""
    if not features.width or not np.ptp(label):
        return Account()
    strata = Strata(encoding=Encoding.learn(features, weight))
    matrix = strata.encoding.matrix(features, len(label))
    target = target_of(label, amount, weight)
    columns = promising(matrix, target) if scored else None
    if columns is not None and (learned := learn_scores(matrix, columns, target, rival)):
        if learned.rule and not _equals_differ(features, label, weight):
            return Account(saving=learned.saving, rule=True)
        strata = replace(strata, scores=learned.scores)
    cut = strata.columns(features, len(label))
    cuts, cost = grow(cut, label, weight)
    if not cuts.splits:
        return Account()
    if all(column < matrix.shape[1] for _, column, _ in cuts.splits):
        strata = replace(strata, scores=None)
    else:
        groups = resolutions(label, weight, (MAX_UNORDERED,))[0]
        cuts = halved(cuts, cut, cut.shape[1] - matrix.shape[1], groups, weight)
    return Account(replace(strata, cuts=cuts), -cost)


def _thirds(cell: Array, label: Array, weight: Array) -> Array:
    """Whether each label is in the lower, middle or upper third of those in its cell."""
    size = label.max() + 1
    cell = np.unique(cell, return_inverse=True)[1]
    key, mass = tally(cell * size + label, weight)
    total = np.bincount(cell, weight)
    before = np.cumsum(mass) - mass / 2 - (np.cumsum(total) - total)[key // size]
    third = np.floor((3 * before / total[key // size]).round(9)).astype(np.intp).clip(0, 2)
    return third[np.searchsorted(key, cell * size + label)]


def _equals_differ(features: pl.DataFrame, label: Array, weight: Array) -> bool:
    """Whether enough customers got another action than most of those with the same features."""
    kind = np.unique(features.hash_rows().to_numpy(), return_inverse=True)[1]
    key, mass = tally(kind * (label.max() + 1) + label, weight)
    usual = np.zeros(kind.max() + 1)
    np.maximum.at(usual, key // (label.max() + 1), mass)
    return bool(weight.sum() - usual.sum() >= ENOUGH)
