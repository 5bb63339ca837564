"""Exact linear algebra on one context's matrix Q, over the rationals and any symbols.

M's rows are Q's times the logging probabilities, so both have one row space, and symbols in the
logging policy cost nothing. Qᵀψ = c gives the unbiased estimator φ = ψ / p(action).
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.polys.constructor import construct_domain
from sympy.polys.matrices import DomainMatrix

from revelation.errors import InputError
from revelation.processes.records import Channel, Row

MOST_SYMBOLIC_ENTRIES = 5_000
MOST_SYMBOLS = 12
MOST_WORK = 3_000_000


def reduced(rows: Sequence[Row], width: int) -> dict[int, Row]:
    """The reduced row echelon form: each row, by the column of its leading 1."""
    entries = list({entry for row in rows for entry in row.values()})
    symbols = {symbol for entry in entries for symbol in entry.free_symbols}
    size = sum(bool(entry.free_symbols) for row in rows for entry in row.values()) if symbols else 0
    if len(symbols) > MOST_SYMBOLS or size > MOST_SYMBOLIC_ENTRIES:
        raise InputError(
            f"This needs elimination with {len(symbols)} symbols in {size:,} entries, and the "
            f"limits are {MOST_SYMBOLS} and {MOST_SYMBOLIC_ENTRIES:,}. Give some symbols numbers."
        )
    field, elements = construct_domain(entries, field=True)
    element = {entry: e for entry, e in zip(entries, elements, strict=True) if e}
    table = ({at: element[e] for at, e in row.items() if e in element} for row in rows)
    pending, done, work = [row for row in table if row], 0, 0
    echelon: list[dict[int, Any]] = []
    # How dense an elimination gets cannot be told beforehand, so rows enter in growing batches.
    while done < len(pending) and len(echelon) < width:
        batch = pending[done : done + 1 + done // 4]
        if (work := work + _cost(echelon, batch)) > MOST_WORK:
            raise InputError(
                f"Exact elimination on {len(pending):,} equations in {width:,} unknowns passed its "
                "limit of work. Use fewer types, fewer symbols or simpler probabilities."
            )
        stacked = dict(enumerate(echelon + batch))
        matrix, pivots = DomainMatrix(stacked, (len(stacked), width), field).rref(method="GJ")
        echelon, done = [*map(matrix.to_sdm().get, range(len(pivots)))], done + len(batch)
    return {min(row): {j: field.to_sympy(e) for j, e in row.items()} for row in echelon}


def _cost(echelon: list[dict[int, Any]], batch: list[dict[int, Any]]) -> int:
    """About how many operations on small fractions it takes to reduce the batch."""

    def size(entry: Any) -> int:
        if hasattr(entry, "numer"):
            return 10 * (len(entry.numer) + len(entry.denom)) ** 2
        return 1 + (entry.numerator.bit_length() + entry.denominator.bit_length()) // 100

    sizes = {min(row): sum(map(size, row.values())) for row in echelon}
    reducing = sum(sizes.get(column, 0) for row in batch for column in row)
    # A row that is new to the echelon form is then taken from the rows that share its columns.
    return reducing + len(batch) * (sum(sizes.values()) - len(sizes)) // 8


def solution(equations: Sequence[Row], unknowns: int) -> Row:
    """One solution of solvable equations, whose right sides are in column `unknowns`."""
    echelon = reduced(equations, unknowns + 1)
    assert unknowns not in echelon, "The equations contradict each other."
    return {pivot: row[unknowns] for pivot, row in echelon.items() if unknowns in row}


def null_vectors(echelon: dict[int, Row], width: int) -> list[Row]:
    """A basis of the vectors that every row of an echelon form sends to zero."""
    basis: dict[int, Row] = {j: {j: sp.S.One} for j in range(width) if j not in echelon}
    for pivot, row in echelon.items():
        for column in row.keys() - {pivot}:
            basis[column][pivot] = -row[column]
    return list(basis.values())


def transposed(rows: Iterable[Row], width: int) -> list[Row]:
    columns: list[Row] = [{} for _ in range(width)]
    for at, row in enumerate(rows):
        for column, entry in row.items():
            columns[column][at] = entry
    return columns


def differenced(rows: Sequence[Row]) -> list[Row]:
    """Rows with the same span: each less the one before it, where that leaves fewer entries.

    Neighbouring valuations or prices differ in few records, so this makes ordered processes sparse.
    """
    differences = list(rows[:1])
    for before, row in pairwise(rows):
        changed = row.keys() ^ before.keys()
        changed |= {at for at, e in row.items() if (old := before.get(at, e)) is not e and old != e}
        sparser = len(changed) < len(row)
        differences.append(
            {at: row.get(at, 0) - before.get(at, 0) for at in changed} if sparser else row
        )
    return differences


def sparser(rows: Iterable[Row]) -> list[Row]:
    """Rows with the same span, put in an order in which neighbours differ little."""
    return differenced(sorted(filter(None, rows), key=lambda row: (min(row), len(row))))


@lru_cache(maxsize=128)
def row_space(channel: Channel) -> dict[int, Row]:
    """What the records and the known means say about a population, as an echelon form."""
    return reduced(sparser([*channel.known, *channel.rows]), channel.types)


def blind_direction(channel: Channel, rewards: Sequence[sp.Expr]) -> tuple[Row, sp.Expr] | None:
    """A shift of mass that changes no record's probability, with its nonzero change in value.

    There is none exactly when the rewards lie in the row space, so that the value is identified.
    """
    for shift in sorted(null_vectors(row_space(channel), channel.types), key=len):
        change = sp.cancel(sp.Add(*(mass * rewards[at] for at, mass in shift.items())))
        if change != 0:
            # Without denominators the shift is defined for all values of the symbols.
            scale = sp.lcm_list([sp.denom(sp.cancel(mass)) for mass in shift.values()])
            return {at: sp.cancel(m * scale) for at, m in shift.items()}, sp.cancel(change * scale)
    return None


def unbiasedness(rows: Sequence[Row], rewards: Sequence[sp.Expr]) -> list[Row]:
    """The equations Qᵀψ = c, one for each type, with c in the last column."""
    return differenced(transposed([*rows, dict(enumerate(rewards))], len(rewards)))


@lru_cache(maxsize=128)
def alike(channel: Channel) -> list[list[int]]:
    """The types, in groups that give every record the same probability."""
    codes = {chance: at for at, chance in enumerate(channel.chances)}
    entries = {id(p): p for row in channel.rows for p in row.values()}
    code = {key: codes[chance] for key, chance in entries.items()}
    groups: dict[tuple[int, ...], list[int]] = {}
    for at, column in enumerate(transposed(channel.rows, channel.types)):
        groups.setdefault((*column, *map(code.__getitem__, map(id, column.values()))), []).append(
            at
        )
    return list(groups.values())
