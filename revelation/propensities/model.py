"""p(action | x) as the log shows it, for prices and for unordered actions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.logs.prices import distinct
from revelation.propensities.cells import MAX_CELLS, Cells, Levels
from revelation.propensities.classes import MAX_PRICES, Classes
from revelation.propensities.evidence import FINDING, bounded, dirichlet_loss, entropy, tally
from revelation.propensities.overlap import Chances, Counts, overlap
from revelation.propensities.reference import Reference, references, tick_of
from revelation.propensities.strata import Account, Strata, best_account, best_table, best_within

#: Nats a row by which recorded propensities may be off, as thirds written 0.33 are.
_ROUNDING = 0.011
#: The further saving that overrules the user, which makes that test's level α/10.
_OVERRULING = float(np.log(10))
#: Standard errors by which weights must average under 1 to show that some could not get an action.
_SHORTFALL = 4.0


class Rows(NamedTuple):
    features: pl.DataFrame
    #: Prices, or the codes of unordered actions.
    action: Array
    #: How many independent draws of the action each row is worth.
    weight: Array
    propensity: Array | None = None


#: Applies a function to the `Rows` of every part of the log, and adds the answers.
Total = Callable[[Callable[[Rows], Any]], Any]


@dataclass(frozen=True)
class Claims:
    """What the user said of how actions were drawn, besides any propensities."""

    #: The columns within whose cells they were random: none for `randomised`. None if not said.
    within: tuple[str, ...] | None = None
    reference: str | None = None


@dataclass(frozen=True)
class Model:
    strata: Strata
    chances: Chances
    #: None for unordered actions, each of which is its own class.
    classes: Classes | None
    reference: Reference
    #: Whether the action is a function of the features.
    rule: bool
    #: Whether the recorded propensities are densities.
    density: bool
    #: Those of "propensity", "within" and "reference" that the log refutes.
    refuted: tuple[str, ...]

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


def learn(
    sample: Rows, total: Total, claims: Claims, actions: int | None = None, sign: float = 1.0, rules: bool = True
) -> Model:
    """`actions` is the number of unordered actions, and None for prices, which `sign` stores.

    Without `rules`, no score is fitted.
    """
    sample, refuted = sample._replace(weight=bounded(sample.weight)), []
    if actions is None:
        scale = _best_scale(sample, sign, claims.reference)
        if claims.reference and scale.reference.feature != claims.reference:
            refuted.append("reference")
    else:
        table = best_table(sample.features, sample.action, sample.weight)
        scale = _Scale(Reference(), None, sample, sample.action, table)
    rows, label = scale.rows, scale.label
    amount = None if scale.classes is None else scale.reference.offset(rows.features, rows.action)
    search = partial(best_account, scale.table, rows.features, label, amount, rows.weight)
    account, density, least = None, False, None
    if claims.within is not None and (account := _claimed(rows, label, claims.within, search)) is None:
        refuted.append("within")
    if rows.propensity is not None:
        account = account or search(False)
        density, excess = _recorded_excess(scale, account)
        if excess > FINDING + _OVERRULING:
            account, density = search(rules), False
            refuted.append("propensity")
        elif not density:
            least = rows.propensity
            if claims.within is None and _falls_short(rows, label):
                account = search(rules)
    account = account or search(rules)
    model = _counted(scale, account, total, actions, least)
    return replace(model, density=density, refuted=tuple(refuted))


class _Scale(NamedTuple):
    """The sample's actions as classes, and the best table of them."""

    reference: Reference
    classes: Classes | None
    #: Those that have a reference.
    rows: Rows
    label: Array
    table: Account = Account()
    #: For prices, the log loss of naming each one to the tick, under the constant.
    loss: float = 0.0


def _best_scale(sample: Rows, sign: float, stated: str | None) -> _Scale:
    """The prices themselves, or their offsets from a reference: whichever loses less."""
    tick = tick_of(sample.action)

    def tabled(scale: _Scale) -> _Scale:
        table = best_table(scale.rows.features, scale.label, scale.rows.weight)
        return scale._replace(table=table, loss=scale.loss - table.saving)

    def best(column: str | None) -> _Scale | None:
        forms = references(sample.features, sample.action, sample.weight, sign, column)
        scales = [_scale(form, sample, tick, plain) for form in forms]
        return tabled(min(scales, key=lambda scale: round(scale.loss, 3))) if scales else None

    plain, halved = _scale(Reference(), sample, tick), np.log(2) * sample.weight.sum()
    chosen, rival = tabled(plain), best(None)
    if rival and rival.classes:
        # Any column that prices follow narrows their spread a little. A reference must halve it.
        needed = FINDING if rival.classes.atom.all() else max(halved, FINDING)
        chosen = rival if chosen.loss - rival.loss > needed else chosen
    if stated and stated != chosen.reference.feature and (claimed := best(stated)):
        chosen = claimed if claimed.loss - chosen.loss < halved + FINDING + _OVERRULING else chosen
    return chosen


def _scale(reference: Reference, sample: Rows, tick: float, plain: _Scale | None = None) -> _Scale:
    """Rows without a reference lose their support, so they cost more than as `plain` prices."""
    offset = reference.offset(sample.features, sample.action)
    known = np.isfinite(offset)
    rows, offset = _take(sample, known), offset[known]
    classes = Classes.learn(offset, rows.weight)
    label = classes.of(offset)
    ticks = (classes.most - classes.least)[label] * reference.line(rows.features)[0] / tick
    naming = len(classes) * np.log(np.ptp(sample.action) / tick + 1)
    loss = entropy(label, rows.weight) + rows.weight @ np.log1p(ticks) + naming
    if plain:
        loss += (plain.loss / sample.weight.sum() + FINDING) * sample.weight[~known].sum()
    return _Scale(reference, classes, rows, label, loss=float(loss))


def _take(rows: Rows, kept: Array) -> Rows:
    if kept.all():
        return rows
    propensity = None if rows.propensity is None else rows.propensity[kept]
    return Rows(rows.features.filter(kept) if rows.features.width else rows.features, rows.action[kept], rows.weight[kept], propensity)


def _claimed(
    rows: Rows, label: Array, within: tuple[str, ...], search: Callable[[bool], Account]
) -> Account | None:
    """The table of the stated columns, unless something more predicts the actions within it."""
    claimed = best_table(rows.features.select(within), label, rows.weight, within)
    if within:
        table = best_table(rows.features, label, rows.weight, within)
        rival = best_within(table, rows.features, label, rows.weight, True)
    else:
        rival = search(True)
    return None if rival.saving > claimed.saving + _OVERRULING else claimed


def _recorded_excess(scale: _Scale, account: Account) -> tuple[bool, float]:
    """Whether the recorded propensities are densities, and how much more they lose than the
    account does. True ones lose more than c with probability at most exp(−c)."""
    rows, classes = scale.rows, scale.classes
    assert rows.propensity is not None
    mass = tally(scale.label, rows.weight)[1]
    ours = dirichlet_loss(mass, np.full(len(mass), 0.5)) - account.saving
    theirs = -rows.weight @ (np.log(rows.propensity) + _ROUNDING)
    if classes is None:
        return False, float(theirs - ours)
    tick = tick_of(rows.action)
    ticks = (classes.most - classes.least)[scale.label] * scale.reference.line(rows.features)[0] / tick
    ours += rows.weight @ np.log1p(ticks)
    # Ranges are cut to fit the sample, which flatters them by about a row each.
    ours += 2 * np.count_nonzero(~classes.atom)
    as_density = theirs - rows.weight.sum() * np.log(tick)
    density = rows.propensity.max() > 1 or (
        len(classes) > 20 and abs(as_density - ours) < abs(theirs - ours) - FINDING
    )
    return bool(density), float((as_density if density else theirs) - ours)


def _falls_short(rows: Rows, label: Array) -> bool:
    """Whether some action's weights 1[b = a]/p average under 1, so that not all could get it."""
    assert rows.propensity is not None
    total, squares = (np.bincount(label, rows.weight / rows.propensity**k) for k in (1, 2))
    customers = rows.weight.sum()
    missing = (customers - total) / np.sqrt(squares * customers / total.clip(1e-300) + 1e-300)
    return bool((missing[total > 0] > _SHORTFALL).any())


@dataclass(frozen=True)
class _Seen:
    """The distinct values in some rows. Those of two parts add up."""

    values: Array

    def __add__(self, other: _Seen) -> _Seen:
        return _Seen(np.union1d(self.values, other.values))


def _counted(
    scale: _Scale, account: Account, total: Total, actions: int | None, least: Array | None
) -> Model:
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
    size = actions if classes is None else len(classes)
    assert size
    counts = total(partial(_counts, strata, classes, reference, size))
    if least is not None:
        label, propensity = _label(classes, reference, *scale.rows[:2]), least
        least = np.ones(size)
        np.minimum.at(least, label[label >= 0], propensity[label >= 0])
        share = np.bincount(counts.key % size, counts.count, size) / counts.count.sum()
        least = np.where(least < 1, least, share)
    chances = overlap(counts, size, classes is not None, bool(strata.cuts.splits), least)
    alone = len(chances.key) == len(chances.strata) and (classes is None or classes.atom.all())
    rule = account.rule or (alone and (len(chances.strata) > 1 or reference.feature is not None))
    return Model(strata, chances, classes, reference, bool(rule) and least is None, False, ())


def _seen(reference: Reference | None, cells: Cells, rows: Rows) -> list[_Seen]:
    rows = _take(rows, rows.weight > 0)
    offset = np.unique(reference.offset(rows.features, rows.action) if reference else [])
    values = [
        Levels.of(rows.features[levels.feature]).values if levels.exact else levels.values
        for levels in cells.levels
    ]
    return [_Seen(offset[np.isfinite(offset)]), *map(_Seen, values)]


def _counts(
    strata: Strata, classes: Classes | None, reference: Reference, size: int, rows: Rows
) -> Counts:
    label = _label(classes, reference, rows.features, rows.action)
    key = strata(rows.features, len(label)) * size + label.clip(0)
    return Counts(*tally(key, rows.weight * (label >= 0)))


def _label(
    classes: Classes | None, reference: Reference, features: pl.DataFrame, action: Array
) -> Array:
    return action if classes is None else classes.of(reference.offset(features, action))
