"""Sentences, formulas and tables, as text in a terminal and as LaTeX in Jupyter."""

from __future__ import annotations

import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

_MOST_ROWS = 24
_ESCAPES = {"\\": r"\backslash ", "^": r"\hat{}", "~": r"\sim ", "<": r"\lt ", ">": r"\gt "}


@dataclass(frozen=True)
class Grid:
    """A table of words and formulas. Only its first rows are read and shown."""

    header: Sequence[str]
    rows: Iterable[Sequence[Any]]

    def shown(self) -> list[Sequence[Any]]:
        rows = [self.header, *islice(self.rows, _MOST_ROWS + 1)]
        if len(rows) > _MOST_ROWS + 1:
            rows[-1] = ["…"] * len(self.header)
        return rows


#: A sentence, a line of words and formulas, or a table.
Block = str | tuple[Any, ...] | Grid


class Typeset(ABC):
    """Gives an object its text and its LaTeX from one list of blocks."""

    @abstractmethod
    def blocks(self) -> Iterable[Block]: ...

    def __repr__(self) -> str:
        return "\n".join(line for block in self.blocks() for line in _text_lines(block))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_latex_(self) -> str:
        lines = r" \\[2pt] ".join(line for block in self.blocks() for line in _latex_lines(block))
        return rf"$\displaystyle \begin{{array}}{{l}} {lines} \end{{array}}$"


def brief(pairs: Iterable[tuple[Any, Any]]) -> str:
    """A mapping on one line, without the middle of a long one."""
    parts = [
        f"{key}: {float(v):.10g}" if type(v) is Fraction else f"{key}: {v}" for key, v in pairs
    ]
    return "{" + ", ".join(parts if len(parts) <= 6 else [*parts[:2], "…", *parts[-2:]]) + "}"


def text(part: Any) -> str:
    """Words as they are, and a formula on one line."""
    return _Printer().doprint(part) if isinstance(part, sp.Basic) else str(part)


class _Printer(StrPrinter):
    def _print_Relational(self, relation: Any) -> str:
        sign = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥"}.get(relation.rel_op, relation.rel_op)
        return f"{self._print(relation.lhs)} {sign} {self._print(relation.rhs)}"

    def _print_Sum(self, total: sp.Sum) -> str:
        indices = ", ".join(self._print(limit[0]) for limit in reversed(total.limits))
        return f"Σ[{indices}]({self._print(total.function)})"

    def _print_KroneckerDelta(self, delta: sp.KroneckerDelta) -> str:
        return "1[{} = {}]".format(*map(self._print, delta.args))


def _text_lines(block: Block) -> Iterator[str]:
    if isinstance(block, str):
        yield textwrap.fill(block, 100)
    elif isinstance(block, tuple):
        yield "".join(map(text, block))
    else:
        rows = [[text(cell) for cell in row] for row in block.shown()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            yield "  " + "   ".join(map(str.ljust, row, widths)).rstrip()


class _Latex(LatexPrinter):
    def _print_Sum(self, total: sp.Sum) -> str:
        indices = ", ".join(self._print(limit[0]) for limit in reversed(total.limits))
        body = self._print(total.function)
        return rf"\sum_{{{indices}}} " + (
            rf"\left({body}\right)" if total.function.is_Add else body
        )

    def _print_KroneckerDelta(self, delta: sp.KroneckerDelta) -> str:
        return r"\mathbf{{1}}_{{{} = {}}}".format(*map(self._print, delta.args))


def _latex_lines(block: Block) -> Iterator[str]:
    if isinstance(block, str):
        yield from map(_latex, textwrap.wrap(block, 90))
    elif isinstance(block, tuple):
        yield r"\displaystyle " + " ".join(map(_latex, block))
    else:
        head, *rows = (" & ".join(map(_latex, row)) for row in block.shown())
        columns, body = "l" * len(block.header), r" \\ ".join(rows)
        yield rf"\quad \begin{{array}}{{{columns}}} {head} \\ \hline {body} \end{{array}}"


def _latex(part: Any) -> str:
    if isinstance(part, sp.Basic):
        return _Latex().doprint(part)
    # MathJax reads no escapes inside \text, so special characters stand outside it.
    pieces = re.split(r"([\\^~<>{}$&#%_])", str(part))
    return "".join(
        _ESCAPES.get(piece, "\\" + piece) if at % 2 else rf"\text{{{piece}}}"
        for at, piece in enumerate(pieces)
        if piece
    )
