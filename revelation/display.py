"""Paragraphs and tables, shown alike in a terminal and in Jupyter. Text is never markup."""

from __future__ import annotations

import io
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as RichTable
from rich.text import Text


@dataclass(frozen=True)
class Table:
    """The first column holds labels, and the others figures. A cell may have several lines."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Document = Sequence[str | Table]


class Displayed(ABC):
    """Gives a result its text, terminal and Jupyter forms, from one `document`."""

    @abstractmethod
    def document(self) -> Document: ...

    def __rich_console__(self, *_: object) -> Iterator[RenderableType]:
        for block in self.document():
            if isinstance(block, str):
                yield _text(block)
                continue
            table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for at, title in enumerate(block.header):
                table.add_column(_text(title), justify="right" if at else "left", overflow="fold")
            for row in block.rows:
                table.add_row(*map(_text, row))
            yield table

    def __repr__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=100, force_jupyter=False, color_system=None).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        # The class keeps Jupyter from reading a pair of dollar signs as mathematics.
        body = "".join(map(_html, self.document()))
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def decimals_for(widths: Iterable[float]) -> int:
    """Enough decimals to show two digits of the narrowest interval."""
    narrowest = min((width for width in widths if width > 1e-12), default=0.1)
    return min(max(1 - math.floor(math.log10(narrowest)), 0), 10)


def percent(share: float) -> str:
    """A share in words, never rounded to none or to all."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def printable(words: str) -> str:
    """Control characters as their escapes, so that they can be seen and do nothing."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in words)


def _text(words: str) -> Text:
    return Text(printable(words))


def _html(block: str | Table) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>" if block else ""

    def line(cells: Sequence[str], tag: str) -> str:
        texts = (escape(cell).replace("\n", "<br>") for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

    body = "".join(line(row, "td") for row in block.rows)
    return f"<table><thead>{line(block.header, 'th')}</thead><tbody>{body}</tbody></table>"
