"""Sentences, formulas and grids, for a terminal and for Jupyter. Text is never markup."""

from __future__ import annotations

import io
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from html import escape
from itertools import islice
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

WIDTH = 100
_MOST_ROWS = 24
_ESCAPES = {"\\": r"\backslash ", "^": r"\hat{}", "~": r"\sim ", "<": r"\lt ", ">": r"\gt "}


@dataclass(frozen=True)
class Grid:
    """The first column holds labels, and the others figures or formulas."""

    header: Sequence[str]
    rows: Iterable[Sequence[Any]]


#: A paragraph, a line of words and formulas that is never broken, or a grid.
Block = str | tuple[Any, ...] | Grid
Document = Sequence[str | Grid]


class Displayed(ABC):
    """Gives a result its text, terminal and Jupyter forms, from one `document`."""

    @abstractmethod
    def document(self) -> Iterable[Block]: ...

    def __rich_console__(self, *_: object) -> Iterator[RenderableType]:
        for block in self.document():
            yield self._grid(block) if isinstance(block, Grid) else _line(block)

    def __repr__(self) -> str:
        page = io.StringIO()
        console = Console(file=page, width=WIDTH, force_jupyter=False, color_system=None)
        console.print(self, crop=False)
        return "\n".join(line.rstrip() for line in page.getvalue().splitlines())

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        # The class keeps Jupyter from reading a pair of dollar signs as mathematics.
        body = "".join(map(_html, self.document()))
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def _grid(self, grid: Grid) -> RenderableType:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for at, title in enumerate(grid.header):
            table.add_column(_line(title), justify="right" if at else "left", overflow="fold")
        for row in grid.rows:
            table.add_row(*map(_line, row))
        return table


@dataclass(frozen=True, repr=False)
class Page(Displayed):
    """Some blocks, to show by themselves."""

    blocks: Sequence[Block]

    def document(self) -> Iterable[Block]:
        return self.blocks


class Typeset(Displayed):
    """Exact mathematics: LaTeX in Jupyter, and of each grid only the first rows, unbroken."""

    _repr_html_: Any = None  # Jupyter would show it in place of the LaTeX.

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/latex": self._repr_latex_()}

    def _repr_latex_(self) -> str:
        lines = r" \\[2pt] ".join(line for block in self.document() for line in _latex_lines(block))
        return rf"$\displaystyle \begin{{array}}{{l}} {lines} \end{{array}}$"

    def _grid(self, grid: Grid) -> RenderableType:
        rows = [list(map(text, row)) for row in _first_rows(grid)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return Group(*(_line(("  ", "   ".join(map(str.ljust, row, widths)))) for row in rows))


def decimals_for(widths: Iterable[float], figures: Iterable[float] = ()) -> int:
    """Enough decimals to show two digits of the narrowest interval, and three of each figure.

    A figure near zero adds no more than two, since the rest would be noise.
    """
    narrowest = min((width for width in widths if width > 1e-12), default=0.1)
    least = min((abs(figure) for figure in figures if figure), default=math.inf)
    needed = min(narrowest, max(least / 10, narrowest / 100))
    return min(max(1 - math.floor(math.log10(needed)), 0), 10)


def number(value: float, digits: int, form: str = "") -> str:
    """With up to three more decimals where its first digit would otherwise be rounded away."""
    shown = next((n for n in range(digits, digits + 4) if abs(value) >= 0.95 * 10.0**-n), digits)
    sign, grouped = "+" * ("+" in form and bool(round(value, shown))), "," * ("," in form)
    return f"{value:{sign}z{grouped}.{shown}f}"


def percent(share: float) -> str:
    """A share in words, never rounded to none or to all."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def printable(words: str) -> str:
    """Control characters as their escapes, so that they can be seen and do nothing."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in words)


def brief(pairs: Iterable[tuple[Any, Any]]) -> str:
    """A mapping on one line, without the middle of a long one."""
    parts = [
        f"{key}: {float(v):.10g}" if type(v) is Fraction else f"{key}: {v}" for key, v in pairs
    ]
    return "{" + ", ".join(parts if len(parts) <= 6 else [*parts[:2], "…", *parts[-2:]]) + "}"


def text(part: Any) -> str:
    """Words as they are, and a formula on one line."""
    if not _is_formula(part):
        return str(part)
    from revelation.formulas import TextPrinter

    return TextPrinter().doprint(part)


def _is_formula(part: Any) -> bool:
    return hasattr(part, "free_symbols")


def _first_rows(grid: Grid) -> list[Sequence[Any]]:
    rows = [grid.header, *islice(grid.rows, _MOST_ROWS + 1)]
    if len(rows) > _MOST_ROWS + 1:
        rows[-1] = ["…"] * len(grid.header)
    return rows


def _line(block: str | tuple[Any, ...]) -> Text:
    if isinstance(block, str):
        return Text(printable(block))
    return Text(printable("".join(map(text, block))), no_wrap=True, overflow="ignore")


def _html(block: Block) -> str:
    if not isinstance(block, Grid):
        return f"<p>{escape(''.join(map(text, block)))}</p>" if block else ""

    def line(cells: Sequence[str], tag: str) -> str:
        texts = (escape(cell).replace("\n", "<br>") for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{words}</{tag}>" for words in texts) + "</tr>"

    body = "".join(line(row, "td") for row in block.rows)
    return f"<table><thead>{line(block.header, 'th')}</thead><tbody>{body}</tbody></table>"


def _latex_lines(block: Block) -> Iterator[str]:
    if isinstance(block, str):
        yield from map(_latex, textwrap.wrap(block, 90))
    elif isinstance(block, tuple):
        yield r"\displaystyle " + " ".join(map(_latex, block))
    else:
        head, *rows = (" & ".join(map(_latex, row)) for row in _first_rows(block))
        columns, body = "l" * len(block.header), r" \\ ".join(rows)
        yield rf"\quad \begin{{array}}{{{columns}}} {head} \\ \hline {body} \end{{array}}"


def _latex(part: Any) -> str:
    if _is_formula(part):
        from revelation.formulas import TexPrinter

        return TexPrinter().doprint(part)
    # MathJax reads no escapes inside \text, so special characters stand outside it.
    pieces = re.split(r"([\\^~<>{}$&#%_])", str(part))
    return "".join(
        _ESCAPES.get(piece, "\\" + piece) if at % 2 else rf"\text{{{piece}}}"
        for at, piece in enumerate(pieces)
        if piece
    )
