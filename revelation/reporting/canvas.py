"""What every plot shares. No global setting of Matplotlib is changed."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import wrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from revelation.arrays import Array
from revelation.display import printable

INK, GREY, FAINT = "#1d2733", "#8c96a3", "#e4e7eb"
BLUE, SKY, ORANGE = "#1f66b3", "#aecdee", "#e08a1e"
WIDTH, HEIGHT = 7.0, 4.0
#: For any text that came from a user, in which a dollar sign is only a dollar sign.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None, height: float = HEIGHT) -> Axes:
    """The caller's axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(WIDTH, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    ax.set_axisbelow(True)
    return ax


def inches(ax: Axes) -> float:
    """The width that the axes and their labels have to share."""
    place = ax.get_subplotspec()
    share = len(place.colspan) / place.get_gridspec().ncols if place else 1.0
    return share * ax.figure.bbox.width / ax.figure.dpi


def short(text: str, width: int, lines: int = 1) -> str:
    """At most `lines` lines. The middle gives way, since long names often differ at the end."""
    words = printable(" ".join(text.split()))
    for kept in range(min(len(words), width * lines), 0, -1):
        cut = f"{words[: kept - kept // 2]}…{words[len(words) - kept // 2 :]}"
        if len(wrapped := wrap(words if kept == len(words) else cut, width)) <= lines:
            return "\n".join(wrapped)
    return words


def finish(ax: Axes, x: str, y: str = "", columns: int = 3) -> Axes:
    """Name the axes, and put the legend above them, where it hides nothing."""
    # With no name for the vertical axis, the policies' names are there, and take up room.
    ax.set_xlabel(short(x, int((10 if y else 6.5) * inches(ax)), 2), **LITERAL)
    ax.set_ylabel(short(y, 36, 2), **LITERAL)
    ax.grid(axis="y" if y else "x", color=FAINT)
    legend = ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=columns if inches(ax) > 6.5 else 1 + (columns > 3),
        frameon=False,
        fontsize="small",
        borderaxespad=0.3,
        borderpad=0,
        columnspacing=1.2,
        handlelength=1.5,
    )
    for text in legend.get_texts():
        text.set(**LITERAL)
    return ax


def padded(needed: Array, wanted: Array) -> tuple[float, float]:
    """An axis that shows all that is needed, and what is wanted within half as much again."""
    least, most = np.nanmin(needed), np.nanmax(needed)
    room = (most - least or abs(most) or 1.0) / 2
    least, most = max(np.nanmin(wanted), least - room), min(np.nanmax(wanted), most + room)
    return float(least - room / 10), float(most + room / 10)


def arrows(ax: Axes, x: Array, y: Array, marker: str, colour: str) -> None:
    """On the edge of the axes, for what runs past it."""
    ax.scatter(x, y, 110, colour, marker=marker, zorder=5, clip_on=False, label="_arrows")


def as_shares(ax: Axes) -> None:
    """The vertical axis in percent, from 0 to at most 100."""
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    top = min(ax.get_ylim()[1], 1.0)
    ax.set_ylim(-0.02 * top, 1.02 * top)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Row k, counted from the top, is at height k."""
    labels = [short(name, int(3.5 * inches(ax)), 3) for name in names]
    ax.set_yticks(range(len(names)), labels, **LITERAL)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def rows_height(rows: int) -> float:
    """The height in inches of a plot with a row for each policy."""
    return 1.5 + 0.65 * rows
