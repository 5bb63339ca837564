"""The demand curve of a price log: the share of its customers who would buy at each price."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression

from revelation.arrays import Array
from revelation.demand import npmle
from revelation.display import Displayed, Document, Grid
from revelation.errors import InputError
from revelation.estimators.intervals import Bounds, Estimate, bounds_interval
from revelation.evaluation import wording
from revelation.evaluation.between import demand_ladders
from revelation.evaluation.evaluate import check_options
from revelation.evaluation.fit import Fit, fitted
from revelation.evaluation.table import cell
from revelation.logs.prices import distinct
from revelation.logs.pricing import PricingLog
from revelation.tables.encoding import quantile_groups

MAX_PRICES = 1_000


@dataclass(frozen=True, repr=False)
class DemandCurve(Displayed):
    """Each list has an entry for each of `prices`, which are in rising order."""

    rows: int
    level: float
    prices: list[float]
    #: The nonparametric estimate, which ignores the features; None where the log leaves it open.
    npmle: list[float | None]
    posterior: list[Estimate]
    #: The sharp bounds, and whether they are one point.
    bounds: list[Bounds]
    identified: list[bool]
    #: The share of customers for whom the log cannot show demand at the price.
    unsupported_share: list[float]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The curve in JSON types, as `--json` prints it."""
        return asdict(self)

    def document(self) -> Document:
        rows = [
            [
                f"{price:.10g}",
                "-" if raw is None else f"{raw:.4f}",
                *cell(value, 3).split("\n"),
                "identified" if known else f"{bounds.low:.3f} to {bounds.high:.3f}",
            ]
            for price, raw, value, bounds, known in zip(
                self.prices, self.npmle, self.posterior, self.bounds, self.identified, strict=True
            )
        ]
        header = ["price", "nonparametric", "posterior", f"{100 * self.level:g}% interval"]
        return [
            f"The share of customers who accept each price, from {self.rows:,} rows.",
            Grid([*header, "sharp bounds"], rows),
            *(f"Note: {note}" for note in self.notes),
        ]


def demand_curve(
    log: PricingLog,
    prices: Any = None,
    *,
    level: float = 0.95,
    seed: int = 0,
    fit: Fit | None = None,
    **options: Any,
) -> DemandCurve:
    """The posterior demand curve, beside the nonparametric maximum-likelihood one.

    Args:
        log: From `read_log`.
        prices: Where to read the curves. Default: the logged prices, or 50 of them if there are
            more than 200.
        level: The coverage of every interval.
        seed: The same seed gives the same answer.
        fit: A ready fit of this log. Otherwise `options` go to `fit`.
    """
    check_options(level, seed)
    asked = None if prices is None else read_prices(prices)
    fit = fitted(log, fit, **options)
    sign, curve = log.columns.sign, npmle.of_log(log)
    at = np.sort(sign * logged_prices(log)) + 0.0 if asked is None else asked
    found = demand_ladders(log, fit, sign * at, seed)
    least, most = curve.least(sign * at), curve.most(sign * at)
    summary = np.array([[*asdict(Estimate.from_draws(x.draws, level)).values()] for x in found])
    if fit.contradicted:
        summary[:, 0] = np.clip((least + most) / 2, summary[:, 1], summary[:, 2])
    # Each price has its own bias correction, which could otherwise put two out of order.
    ordered = [isotonic_regression(line, increasing=log.columns.rising).x for line in summary.T]
    notes = list(wording.log_notes(log, fit, rewards=False))
    if len(fit.support.comparable.tree) > 1 and not log.intervals:
        notes.append(
            "Prices depend on the features. The nonparametric curve compares different customers "
            "at different prices, and the posterior corrects for that."
        )
    return DemandCurve(
        rows=log.rows,
        level=level,
        prices=at.tolist(),
        npmle=[float(a) if b - a < 1e-8 else None for a, b in zip(least, most, strict=True)],
        posterior=[Estimate(*line) for line in np.transpose(ordered).tolist()],
        bounds=[bounds_interval(x.sharp("low"), x.sharp("high"), level) for x in found],
        identified=[not x.unsupported for x in found],
        unsupported_share=[x.unsupported for x in found],
        notes=notes,
    )


def logged_prices(log: PricingLog) -> Array:
    """In the stored direction; 50 of them if there are more than 200."""
    ends, row = log.sample.ends
    values, mass, _ = distinct(ends, log.sample.weight[row])
    if len(values) <= 200:
        return values
    first = np.unique(quantile_groups(mass, 49), return_index=True)[1]
    return np.unique(np.append(values[first], values[-1]))


def read_prices(prices: Any) -> Array:
    try:
        values = np.unique(np.asarray(prices, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"prices must be numbers: {error}.") from error
    if not np.isfinite(values).all() or not 0 < len(values) <= MAX_PRICES:
        raise InputError(f"prices must be from 1 to {MAX_PRICES:,} finite numbers.")
    return values
