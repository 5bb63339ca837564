"""A demand curve's part of the saved document, which is what `--json` prints."""

from __future__ import annotations

import math
from typing import Any

from revelation.estimators.intervals import Bounds, Estimate
from revelation.evaluation.curve_result import DemandCurve
from revelation.evaluation.willingness import WillingnessToPay
from revelation.logs.selection import Levels


def restore(saved: dict[str, Any]) -> DemandCurve:
    paid, groups = saved["willingness_to_pay"], saved["groups"]
    return DemandCurve(
        rows=saved["rows"],
        level=saved["level"],
        prices=saved["prices"],
        npmle=saved["npmle"],
        posterior=list(map(_estimate, saved["posterior"])),
        bounds=list(map(_bounds, saved["bounds"])),
        identified=saved["identified"],
        unsupported_share=saved["unsupported_share"],
        notes=saved["notes"],
        elasticity=[arc and _estimate(arc) for arc in saved["elasticity"]],
        willingness_to_pay=paid and _willingness(paid),
        scale=saved["scale"],
        reference=saved["reference"],
        unit=saved["unit"],
        by=saved["by"],
        where=saved["where"],
        groups=groups and Levels({name: restore(group) for name, group in groups.items()}),
        per_customer=saved["per_customer"] and restore(saved["per_customer"]),
        latest=saved["latest"] and restore(saved["latest"]),
    )


def _willingness(saved: dict[str, Any]) -> WillingnessToPay:
    return WillingnessToPay(
        median=_estimate(saved["median"]),
        median_bounds=_bounds(saved["median_bounds"]),
        mean=_estimate(saved["mean"]),
        mean_bounds=_bounds(saved["mean_bounds"]),
        depends_on_tail=saved["depends_on_tail"],
        cap=saved["cap"],
        share_above_cap=saved["share_above_cap"],
        capped_mean=_estimate(saved["capped_mean"]),
        capped_mean_bounds=_bounds(saved["capped_mean_bounds"]),
        notes=saved["notes"],
    )


def _estimate(saved: dict[str, float]) -> Estimate:
    return Estimate(saved["estimate"], saved["lower"], saved["upper"])


def _bounds(saved: dict[str, float | None]) -> Bounds:
    """Only a high end can be open."""
    ends = (saved[name] for name in ("low", "high", "lower", "upper"))
    return Bounds(*(math.inf if end is None else end for end in ends))
