"""p(action | x) as the log shows it, for prices and for unordered actions.

Customers are put in strata that had the same chances, by whichever account has the least held-out
log loss on a sample. The actions are then counted in each stratum on all the rows, and the overlap
test says which of those that a stratum lacks were possible.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.prices import distinct
from revelation.propensities import claims as check
from revelation.propensities.cells import MAX_CELLS, Cells, Levels
from revelation.propensities.claims import Claims
from revelation.propensities.classes import MAX_PRICES, Classes
from revelation.propensities.evidence import bounded, tally
from revelation.propensities.overlap import Chances, Counts, overlap
from revelation.propensities.reference import Reference
from revelation.propensities.rows import Rows, Total
from revelation.propensities.scales import Scale, best_scale
from revelation.propensities.strata import Account, Strata, best_account, with_lacking_level

#: Recorded probabilities show that prices come from a list, once they average this many rows.
_LISTED_REPEATS = 1.25


@dataclass(frozen=True)
class Model:
    strata: Strata
    chances: Chances
    #: None for unordered actions, each of which is its own class.
    classes: Classes | None
    reference: Reference
    #: Whether the action is a function of the features.
    rule: bool
    #: The features that the chances depend on, where they can be named.
    drivers: tuple[str, ...]
    #: Whether the recorded propensities are densities.
    density: bool = False
    #: The keywords of `read_log` whose statements the log bears out, and those that it refutes.
    #: "propensity" stands for `logging` too, and "randomised" for `randomised_within`.
    upheld: tuple[str, ...] = ()
    refuted: tuple[str, ...] = ()

    def label(self, features: pl.DataFrame, action: Array) -> Array:
        """Each action's class, or −1."""
        return _label(self.classes, self.reference, features, action)

    def line(self, features: pl.DataFrame, rows: int) -> Array:
        """Each row's line of `chances`."""
        if self.strata.constant:
            return np.zeros(rows, np.intp)
        return self.chances.line(self.strata(features, rows))

    @cached_property
    def totals(self) -> Array:
        """The rows of each class."""
        chances = self.chances
        return np.bincount(chances.key % chances.actions, chances.count, chances.actions)


def learn_prices(sample: Rows, total: Total, claims: Claims, sign: float) -> Model:
    """Prices are stored times `sign`."""
    sample = sample._replace(weight=bounded(sample.weight))
    scale = best_scale(sample, sign, claims.reference, not claims.listed)
    model = _learn(scale, total, claims, 0)
    if claims.reference and claims.reference != scale.reference.feature:
        return replace(model, refuted=(*model.refuted, "reference"))
    return model


def learn_actions(sample: Rows, total: Total, claims: Claims, actions: int) -> Model:
    sample = sample._replace(weight=bounded(sample.weight))
    return _learn(Scale(sample, sample.action).tabled(), total, claims, actions)


def _learn(scale: Scale, total: Total, claims: Claims, actions: int) -> Model:
    rows, stands, account, density = scale.rows, {}, None, False
    search = partial(
        best_account, scale.table, rows.features, scale.label, scale.offset, rows.weight
    )
    if claims.within is not None:
        account = check.randomised(scale, claims.within)
        stands["randomised"] = account is not None
    if rows.propensity is not None:
        # Weights that hold up need only the support, which seldom takes scores to find.
        quick = account or search(False)
        stands["propensity"], density = (
            check.recorded(scale, quick) if claims.draws else (True, False)
        )
        if stands["propensity"] and (density or claims.listed or not check.falls_short(scale)):
            account = quick
    account = account or search(claims.draws)
    probabilities = stands.get("propensity", False) and not density
    repeats = scale.classes is None or scale.classes.atom.all()
    if repeats and claims.draws and not stands.get("propensity"):
        account = with_lacking_level(account, rows.features, scale.label, rows.weight)
    if probabilities and scale.classes and scale.offset is not None:
        scale = replace(scale, classes=Classes.learn(scale.offset, rows.weight, _LISTED_REPEATS))
    model = _counted(scale, account, total, actions, probabilities)
    uncertain = stands.get("propensity") and np.any(rows.propensity != 1)
    rule = model.rule and claims.draws and not uncertain
    lacking = account.alike and not claims.within
    if (rule or lacking) and "randomised" in stands:
        stands["randomised"] = False
    return replace(
        model,
        rule=rule,
        density=density and stands["propensity"],
        upheld=tuple(claim for claim in stands if stands[claim]),
        refuted=tuple(claim for claim in stands if not stands[claim]),
    )


def _counted(scale: Scale, account: Account, total: Total, actions: int, recorded: bool) -> Model:
    """Count on all the rows, with any price or level that the sample missed."""
    reference, classes, strata = scale.reference, scale.classes, account.strata
    listed = classes is not None and classes.atom.all()
    if listed or strata.cells.levels:
        offsets, *values = total(partial(_seen, reference if listed else None, strata.cells))
        offsets = distinct(offsets.values, np.ones(len(offsets.values)))[0]
        classes = Classes.atoms(offsets) if 0 < len(offsets) <= MAX_PRICES else classes
        levels = zip(strata.cells.levels, values, strict=True)
        cells = Cells(tuple(replace(old, values=new.values) for old, new in levels))
        if np.prod([float(len(levels)) for levels in cells.levels]) <= MAX_CELLS:
            strata = replace(strata, cells=cells)
    actions, least = len(classes) if classes else actions, None
    counts = total(partial(_counts, strata, classes, reference, actions))
    if recorded and scale.rows.propensity is not None:
        least = np.full(actions + 1, np.inf)
        np.minimum.at(least, _label(classes, reference, *scale.rows[:2]), scale.rows.propensity)
        share = np.bincount(counts.key % actions, counts.count, actions) / counts.count.sum()
        least = np.where(np.isfinite(least[:-1]), least[:-1], share)
    chances = overlap(counts, actions, classes is not None, account.borders, least)
    alone = len(chances.key) == len(chances.strata) and (classes is None or classes.atom.all())
    rule = account.rule or (alone and (len(chances.strata) > 1 or bool(reference.feature)))
    drivers = _determining(scale) if account.rule else strata.features
    return Model(strata, chances, classes, reference, bool(rule), drivers)


def _determining(scale: Scale) -> tuple[str, ...]:
    """The one feature, if there is one, along which no action comes back more than once."""
    for column in scale.rows.features:
        changes = np.count_nonzero(np.diff(scale.label[column.arg_sort().to_numpy()]))
        if changes <= 2 * (len(np.unique(scale.label)) - 1) < len(column) / 2:
            return (column.name,)
    return ()


@dataclass(frozen=True)
class _Seen:
    """The distinct values in some rows. Those of two parts add up."""

    values: Array

    def __add__(self, other: _Seen) -> _Seen:
        return _Seen(np.union1d(self.values, other.values))


def _seen(reference: Reference | None, cells: Cells, rows: Rows) -> list[_Seen]:
    rows = rows.where(rows.weight > 0)
    offset = np.unique(reference.offset(rows.features, rows.action) if reference else [])
    values = [
        Levels.of(rows.features[levels.feature]).values if levels.exact else levels.values
        for levels in cells.levels
    ]
    return [_Seen(offset[np.isfinite(offset)]), *map(_Seen, values)]


def _counts(
    strata: Strata, classes: Classes | None, reference: Reference, actions: int, rows: Rows
) -> Counts:
    label = _label(classes, reference, rows.features, rows.action)
    key = strata(rows.features, len(label)) * actions + label.clip(0)
    return Counts(*tally(key, rows.weight * (label >= 0)))


def _label(
    classes: Classes | None, reference: Reference, features: pl.DataFrame, action: Array
) -> Array:
    return action if classes is None else classes.of(reference.offset(features, action))
