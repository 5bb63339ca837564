"""The scale on which prices are modelled: as they are, or as offsets from a reference column."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from revelation.arrays import Array
from revelation.propensities.classes import Classes
from revelation.propensities.evidence import FINDING, OVERRULING, entropy
from revelation.propensities.reference import Reference, references, tick_of
from revelation.propensities.rows import Rows
from revelation.propensities.strata import Account, best_table


@dataclass(frozen=True)
class Scale:
    """The sample's actions as classes, and the best table of them."""

    #: Those that have a reference.
    rows: Rows
    label: Array
    #: None for unordered actions.
    classes: Classes | None = None
    reference: Reference = field(default_factory=Reference)
    table: Account = field(default_factory=Account)
    tick: float = 1.0
    #: The log loss of naming each price to the tick, which puts all scales on one footing.
    loss: float = 0.0

    @classmethod
    def of(cls, sample: Rows, reference: Reference, tick: float) -> Scale:
        offset = reference.offset(sample.features, sample.action)
        known = np.isfinite(offset)
        rows, offset = sample.where(known), offset[known]
        classes = Classes.learn(offset, rows.weight)
        scale = cls(rows, classes.of(offset), classes, reference, tick=tick)
        naming = len(classes) * np.log(np.ptp(sample.action) / tick + 1)
        return replace(scale, loss=entropy(scale.label, rows.weight) + scale.within + naming)

    @property
    def offset(self) -> Array | None:
        return self.reference.offset(*self.rows[:2]) if self.classes else None

    @property
    def within(self) -> float:
        """The loss of naming each price given its class: Σ log(ticks in the class)."""
        if self.classes is None:
            return 0.0
        slope = self.reference.line(self.rows.features)[0]
        width = slope * (self.classes.most - self.classes.least)[self.label]
        return float(self.rows.weight @ np.log1p(width / self.tick))

    def tabled(self) -> Scale:
        table = best_table(self.rows.features, self.label, self.rows.weight)
        return replace(self, table=table, loss=self.loss - table.saving)


def best_scale(sample: Rows, sign: float, stated: str | None, search: bool) -> Scale:
    """The scale with the least loss; without `search`, the prices themselves.

    A `stated` reference stands unless another scale at least halves the prices' spread.
    """
    tick, customers = tick_of(sample.action), sample.weight.sum()
    plain, halving = Scale.of(sample, Reference(), tick), np.log(2) * customers

    def against(column: str | None) -> Scale | None:
        scales = []
        for form in references(sample.features, sample.action, sample.weight, sign, column):
            scale = Scale.of(sample, form, tick)
            # A row with no reference loses its support, so it costs more than its plain price.
            missing = (customers - scale.rows.weight.sum()) * (plain.loss / customers + FINDING)
            scales.append(replace(scale, loss=scale.loss + missing))
        return min(scales, key=lambda scale: round(scale.loss, 3)).tabled() if scales else None

    chosen = plain.tabled()
    if search and (found := against(None)) and found.classes:
        # Any column that prices follow narrows their spread a little. A reference must halve it.
        needed = FINDING if found.classes.atom.all() else max(halving, FINDING)
        chosen = found if chosen.loss - found.loss > needed else chosen
    if stated and stated != chosen.reference.feature and (claimed := against(stated)):
        chosen = claimed if claimed.loss - chosen.loss < halving + OVERRULING else chosen
    return chosen
