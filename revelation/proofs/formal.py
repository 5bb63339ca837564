"""A derivation as the checker sees it: values apart from denominators, under standard names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sympy as sp

from revelation.display import text
from revelation.proofs.members import standard_names
from revelation.proofs.prover import Prover
from revelation.proofs.written import Clause, Comparison, clauses, divisors, plain


class Line(NamedTuple):
    value: sp.Expr
    divisors: list[sp.Expr]


class Assumption(NamedTuple):
    clauses: list[Clause]
    divisors: list[sp.Expr]

    @property
    def equations(self) -> list[Comparison]:
        return [
            first for first, *rest in filter(None, self.clauses) if not rest and first[1] == "=="
        ]

    @property
    def sides(self) -> list[sp.Expr]:
        return [side for clause in self.clauses for c in clause for side in (c.left, c.right)]


def parsed_line(line: sp.Expr) -> Line:
    # SymPy's own rewriting, such as `simplify`, can bring in a divisor that was not written.
    return Line(plain(line), list(dict.fromkeys([*divisors(line), *divisors(plain(line))])))


def parsed_assumption(condition: Any) -> Assumption:
    return Assumption(clauses(condition), divisors(condition))


def parts_of(lines: Iterable[Line], assumed: Iterable[Assumption]) -> list[sp.Expr]:
    """Every expression in them, divisors too."""
    parts = [part for line in lines for part in (line.value, *line.divisors)]
    return parts + [part for each in assumed for part in (*each.sides, *each.divisors)]


def clauses_of(assumed: Iterable[Assumption]) -> list[Clause]:
    return [clause for each in assumed for clause in each.clauses]


def prover(assumed: Sequence[Assumption]) -> Prover:
    equations = [equation for each in assumed for equation in each.equations]
    return Prover(clauses_of(assumed), equations)


class Formal:
    """Lines and assumptions in the checker's language, with no trace of their indices' names."""

    def __init__(self, lines: Sequence[Line], assumptions: Mapping[str, Assumption]) -> None:
        self._names = standard_names(parts_of(lines, assumptions.values()))
        self.original = {standard: index for index, standard in self._names.items()}
        self.lines = [Line(self._renamed(value), self._each(ds)) for value, ds in lines]
        self.assumptions = {
            name: Assumption([self._clause(clause) for clause in given], self._each(ds))
            for name, (given, ds) in assumptions.items()
        }

    def text(self, part: sp.Expr) -> str:
        """In the names that were given."""
        return text(part.xreplace(self.original))

    def _renamed(self, part: sp.Expr) -> sp.Expr:
        return part.xreplace(self._names)

    def _each(self, parts: Sequence[sp.Expr]) -> list[sp.Expr]:
        return list(map(self._renamed, parts))

    def _clause(self, clause: Clause) -> Clause:
        return tuple(Comparison(self._renamed(a), op, self._renamed(b)) for a, op, b in clause)
