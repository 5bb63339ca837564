"""The demand curve of a price log: the share of its customers who would buy at each price."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from revelation.arrays import Array
from revelation.demand import npmle
from revelation.display import Displayed, Document, Grid
from revelation.errors import InputError
from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.between import sale_rungs
from revelation.evaluation.fit import Families, Fit, Inference
from revelation.evaluation.methods.demand import Demand
from revelation.evaluation.options import Options
from revelation.evaluation.table import cell
from revelation.keywords import known_keywords
from revelation.logs.log import Log
from revelation.logs.prices import distinct
from revelation.processes.kinds.valuations import PriceLog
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


@known_keywords
def demand_curve(
    log: Log[Any, Any],
    prices: ArrayLike | None = None,
    *,
    level: float = 0.95,
    seed: int = 0,
    family: Families | None = None,
    prior_scales: Mapping[str, float] | None = None,
    inference: Inference | None = None,
    fit: Fit | None = None,
) -> DemandCurve:
    """The posterior demand curve, beside the nonparametric maximum-likelihood one.

    Args:
        log: A price log.
        prices: Where to read the curves. Default: the logged prices, or 50 of them if there are
            more than 200.
        level: The coverage of every interval.
        seed: The same seed gives the same answer.
        family: As for `fit`.
        prior_scales: As for `fit`.
        inference: As for `fit`.
        fit: Instead of those three, a ready fit of this log.
    """
    method = Demand(log, Options(level, seed, family, prior_scales, inference, fit))
    log, sign = method.log, method.tariff.sign
    at = np.sort(sign * logged_prices(log)) + 0.0 if prices is None else read_prices(prices)
    rungs, curve = sale_rungs(method, sign * at), log.once(npmle.of_log)
    least, most = curve.least(sign * at), curve.most(sign * at)
    summary = np.array([astuple(rung.value) for rung in rungs])
    if method.fit.contradicted:
        summary[:, 0] = np.clip((least + most) / 2, summary[:, 1], summary[:, 2])
    # Each price has its own bias correction, which could otherwise put two out of order.
    ordered = [isotonic_regression(line, increasing=log.roles.rising).x for line in summary.T]
    notes = list(method.notes())
    if not method.logging.stated:
        notes.append(
            "Each figure holds, provided that nothing outside the features set the prices."
        )
    if method.logging.source == "estimated" and log.roles.price:
        notes.append(
            "Prices depend on the features. The nonparametric curve compares different customers "
            "at different prices, and the posterior corrects for that."
        )
    return DemandCurve(
        rows=log.rows,
        level=method.level,
        prices=at.tolist(),
        npmle=[float(a) if b - a < 1e-8 else None for a, b in zip(least, most, strict=True)],
        posterior=[Estimate(*line) for line in np.transpose(ordered).tolist()],
        bounds=[rung.bounds for rung in rungs],
        identified=[not rung.unsupported for rung in rungs],
        unsupported_share=[rung.unsupported for rung in rungs],
        notes=notes,
    )


def logged_prices(log: PriceLog) -> Array:
    """In the stored direction; 50 of them if there are more than 200."""
    ends, row = log.sample.rows.ends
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
