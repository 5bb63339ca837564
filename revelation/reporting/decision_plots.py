"""The plot of a recommendation."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from revelation.errors import InputError
from revelation.reporting import canvas
from revelation.reporting.canvas import BLUE, GREY, INK, LITERAL, ORANGE, SKY

#: With more candidates than this, only the ends are named.
_NAMED = 12


def plot_frontier(found: Any, ax: Axes | None = None) -> Axes:
    """Each candidate's reward against its conversion, with the choice and the baseline."""
    if not hasattr(found, "frontier"):
        raise InputError(f"This plot needs what optimize returns, not a {type(found).__name__}.")
    ax, result, points = canvas.axes(ax), found.result.deciding, found.frontier
    share = np.array([point.conversion.estimate for point in points])
    reward, lower, upper = np.transpose([astuple(point.reward) for point in points])
    ax.vlines(share, lower, upper, SKY, label=f"{100 * result.level:g}% interval")
    ax.plot(share, reward, "o-", color=BLUE, markersize=4, linewidth=1.2, label="candidates")
    named = [] if found.by else points if len(points) <= _NAMED else [points[0], points[-1]]
    for point in named:
        place = point.conversion.estimate, point.reward.estimate
        label = "× " * (point.multiplier is not None) + f"{point.number:.6g}"
        ax.annotate(label, place, (5, 5), textcoords="offset points", size="small", **LITERAL)
    chosen = found.best.conversion.estimate, found.best.value.estimate
    ax.scatter(*chosen, 110, "none", edgecolors=ORANGE, linewidths=2, zorder=3, label="chosen")
    sold = result.baseline.conversion if result.baseline else result.logging_conversion
    if sold and result.baseline_value:
        today = sold.estimate, result.baseline_value.estimate
        ax.scatter(*today, 45, INK, marker="x", zorder=4, label="baseline")
    if least := found.terms.min_conversion:
        ax.axvline(least, color=GREY, linestyle="--", label="least conversion")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.margins(x=0.1)
    return canvas.finish(ax, "conversion", f"reward per {result.unit}", columns=5)
