"""What the outcome model is told of the logging policy.

p(·|x) holds whatever the actions were set on, so given it the action is independent of the
features (Rosenbaum and Rubin 1983). A smooth outcome model may not find it by itself.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from revelation.arrays import Array
from revelation.propensities.model import Model

#: Unordered actions whose shares are given: the most common ones.
_SHARES = 3


@dataclass(frozen=True, eq=False)
class Summary:
    """Adds to the features each stratum's mean offset, or its shares of actions.

    A stratum's mean includes the row's own action, as it must: given a stratum's counts, which of
    its rows got which action is a random permutation. Were the own action left out, it would again
    tell of the stratum.
    """

    model: Model

    @classmethod
    def of(cls, model: Model) -> Summary | None:
        """Under a rule it would be the action itself, and recorded propensities need no help."""
        needless = model.rule or model.strata.constant or "propensity" in model.upheld
        return None if needless else cls(model)

    def __call__(self, features: pl.DataFrame) -> pl.DataFrame:
        line = self.model.line(features, len(features))
        # No feature's name is empty or starts with a space.
        added = (pl.Series(f" logging policy {at}", x[line]) for at, x in enumerate(self._means))
        return features.with_columns(added)

    @cached_property
    def _means(self) -> list[Array]:
        """An entry for each line of the chances. A stratum that the log lacks gets the mean."""
        chances, classes = self.model.chances, self.model.classes
        line, action = np.divmod(chances.key, chances.actions)
        common = np.argsort(-self.model.totals, kind="stable")[: min(_SHARES, chances.actions - 1)]
        values = [classes.centre[action]] if classes else [action == code for code in common]
        size = np.bincount(line, chances.count, len(chances.strata) + 1)
        totals = [np.bincount(line, chances.count * value, len(size)) for value in values]
        return [np.where(size > 0, t / size.clip(1e-300), t.sum() / size.sum()) for t in totals]
