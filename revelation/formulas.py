"""SymPy expressions as text and as LaTeX. Apart from `display`, which must not load SymPy."""

from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

SIGNS = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥", "<": "<", ">": ">"}


class TextPrinter(StrPrinter):
    def _print_Relational(self, relation: Any) -> str:
        return f"{self._print(relation.lhs)} {SIGNS[relation.rel_op]} {self._print(relation.rhs)}"

    def _print_Implies(self, implication: sp.Implies) -> str:
        return "({} ⇒ {})".format(*map(self._print, implication.args))

    def _print_Sum(self, total: sp.Sum) -> str:
        indices = ", ".join(map(self._print, reversed(total.variables)))
        return f"Σ[{indices}]({self._print(total.function)})"

    def _print_KroneckerDelta(self, delta: sp.KroneckerDelta) -> str:
        return "1[{} = {}]".format(*map(self._print, delta.args))


class TexPrinter(LatexPrinter):
    def _print_Sum(self, total: sp.Sum) -> str:
        indices = ", ".join(map(self._print, reversed(total.variables)))
        body = self._print(total.function)
        body = rf"\left({body}\right)" if total.function.is_Add else body
        return rf"\sum_{{{indices}}} {body}"

    def _print_KroneckerDelta(self, delta: sp.KroneckerDelta) -> str:
        return r"\mathbf{{1}}_{{{} = {}}}".format(*map(self._print, delta.args))
