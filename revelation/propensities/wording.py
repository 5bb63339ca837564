"""How the actions appear to have been set, and which statements the log refutes, in words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from revelation.logs.roles import Roles
from revelation.propensities.model import Model

#: More features than this are not named one by one.
_NAMED = 4
#: A stratum hardly varies with under this share of the mean deviation of all the offsets.
_HARDLY = 0.1


def assignment(model: Model) -> str:
    """Such as "at random within risk and wave": it completes "Prices were set …"."""
    reference, strata, chances = model.reference.feature, model.strata, model.chances
    around = f" around {reference}" * bool(reference)
    if model.rule:
        named = [reference] if reference and chances.actions == 1 else model.drivers
        return f"by a rule on {_listed(named)}"
    if np.count_nonzero(model.totals) == 1 and not reference:
        return "the same for everybody"
    if "propensity" in model.upheld:
        return f"with the given {'densities' if model.density else 'probabilities'}"
    if not strata.constant and _settled(model) > 1 / 2:
        return f"mostly by a rule on {_listed(model.drivers)}{around and ',' + around}"
    words = "at random" + around
    cells = [levels.feature for levels in strata.cells.levels if levels.exact]
    if cells:
        words += f"{',' * bool(reference)} within {_listed(cells)}"
    if strata.cuts.splits or len(cells) < len(strata.cells.levels):
        others = [name for name in model.drivers if name not in cells]
        words += f", with odds that depend on {_listed(others)}"
    return words


def refutations(model: Model, roles: Roles, noun: str) -> list[str]:
    """`noun` is "prices" or "actions"."""
    instead = f"Instead, {noun} appear to have been set {assignment(model)}."
    within = " within " + _listed(roles.randomised_within) if roles.randomised_within else ""
    given = "stated logging policy" if roles.logging else "recorded propensities"
    reasons = {
        "propensity": (
            f"The data refute the {given}: a model fitted to the log predicts its {noun} far "
            "better, which could not happen if they had been drawn that way. The propensities are "
            f"replaced by estimated ones: check them, and whether rows were filtered out. {instead}"
        ),
        "randomised": (
            f"The data refute that {noun} were randomised{within}: the features predict them far "
            f"better than chance allows. {instead}"
        ),
        "reference": (
            f"The data refute that prices were multiples of {roles.reference}: their ratios to it "
            f"are far more scattered than that allows. {instead}"
        ),
    }
    return [reasons[claim] for claim in model.refuted]


def _settled(model: Model) -> float:
    """The share of rows whose stratum has one action, or hardly varies about its reference."""
    line, action = np.divmod(model.chances.key, model.chances.actions)
    count, settled = model.chances.count, np.bincount(line) == 1
    if model.classes and model.reference.feature:
        offset, size = model.classes.centre[action], np.bincount(line, count).clip(1e-300)
        within = np.abs(offset - (np.bincount(line, count * offset) / size)[line])
        overall = np.average(np.abs(offset - np.average(offset, weights=count)), weights=count)
        settled |= np.bincount(line, count * within) / size < _HARDLY * overall
    return float(np.average(settled[line], weights=count))


def _listed(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    if not 0 < len(names) <= _NAMED:
        return "the features"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
