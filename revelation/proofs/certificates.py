"""Contradictions among polynomial inequalities, by certificates in exact arithmetic.

If each gᵢ ≥ 0, so are their products and all squares. A combination of those with weights λ ≥ 0
that is the zero polynomial, and gives weight to a strict one, says 0 > 0 (Farkas's lemma, with
each monomial as an unknown). The simplex method looks for λ, and the sum is then verified.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import chain, islice
from operator import or_
from typing import Any, NamedTuple

from revelation.proofs.terms import Undecided

#: The numbers of the unknowns that are multiplied, in order and with repeats.
Monomial = tuple[int, ...]
Polynomial = dict[Monomial, Fraction]
ONE: Polynomial = {(): Fraction(1)}

#: Limits on the work. Passing one can only lose a proof.
_MOST_TERMS, _MOST_PIVOTS, _MOST_PRODUCTS, _MOST_FOR_A_MONOMIAL, _MOST_DEGREE = (
    20_000,
    600,
    250,
    40,
    8,
)


class Inequality(NamedTuple):
    """The polynomial is at least 0, or above 0 if `strict`."""

    polynomial: Polynomial
    strict: bool
    #: A bit for each case of the search that it rests on.
    cases: int = 0


def added(first: dict[Any, Fraction], second: dict[Any, Fraction], weight: Any = 1) -> Any:
    """first + weight·second, with no zero entries."""
    result = dict(first)
    for key, coefficient in second.items():
        if value := result.get(key, 0) + weight * coefficient:
            result[key] = value
        else:
            result.pop(key, None)
    return result


def multiplied(first: Polynomial, second: Polynomial) -> Polynomial:
    if len(first) * len(second) > _MOST_TERMS:
        raise Undecided
    result: Polynomial = {}
    for m, a in first.items():
        for n, b in second.items():
            monomial = tuple(sorted(m + n))
            result[monomial] = result.get(monomial, 0) + a * b
    return {monomial: coefficient for monomial, coefficient in result.items() if coefficient}


def contradiction(inequalities: Sequence[Inequality]) -> int | None:
    """The cases that a linear contradiction rests on, or None if none is found."""
    # Of several certificates, Bland's rule then favours one that rests on the earliest cases.
    rows = _cancellable([Inequality(ONE, True), *sorted(inequalities, key=lambda row: row.cases)])
    used = [(weight, rows[at]) for at, weight in _weights(rows).items()]
    combined: Polynomial = {}
    for weight, row in used:
        combined = added(combined, row.polynomial, weight)
    if combined or any(weight <= 0 for weight, _ in used) or not any(r.strict for _, r in used):
        return None
    return reduce(or_, (row.cases for _, row in used))


def nonlinear_contradiction(
    inequalities: Sequence[Inequality], zeros: Sequence[Inequality]
) -> int | None:
    """As `contradiction`, with squares, products, and multiples of the polynomials that are 0."""
    known = [*inequalities, *_squares(inequalities)]
    factors: dict[Monomial, list[Inequality]] = {}
    for row in known:
        for monomial in filter(None, row.polynomial):
            factors.setdefault(monomial, []).append(row)

    @cache
    def products(monomial: Monomial) -> list[Inequality]:
        """Products of what is known in which the monomial can occur."""
        multiples = (
            Inequality(multiplied(zero.polynomial, {rest: Fraction(sign)}), False, zero.cases)
            for zero in zeros
            for term in filter(None, zero.polynomial)
            if (rest := _quotient(monomial, term))
            for sign in (1, -1)
        )
        pairs = (
            Inequality(
                multiplied(f.polynomial, g.polynomial), f.strict & g.strict, f.cases | g.cases
            )
            for term, rows in factors.items()
            if term[0] == monomial[0] and (rest := _quotient(monomial, term))
            for f in rows
            for g in [*factors.get(rest, []), *products(rest)]
        )
        return list(islice(_distinct(chain(multiples, pairs)), _MOST_FOR_A_MONOMIAL))

    # The second round cancels the monomials that the first brought in.
    for _ in range(2):
        wanted = dict.fromkeys(m for r in known for m in r.polynomial if 1 < len(m) <= _MOST_DEGREE)
        more = chain.from_iterable(map(products, wanted))
        known = list(islice(_distinct(chain(known, more)), len(known) + _MOST_PRODUCTS))
        if not wanted or (cases := contradiction(known)) is not None:
            return cases if wanted else None
    return None


def _squares(inequalities: Sequence[Inequality]) -> Iterator[Inequality]:
    """Squares worth trying: of each repeated unknown, and those that complete a polynomial."""
    monomials = (monomial for row in inequalities for monomial in row.polynomial)
    for unknown in sorted({u for m in monomials for u in m if m.count(u) > 1}):
        yield Inequality({(unknown, unknown): Fraction(1)}, False)
    for row in inequalities:
        rest = row.polynomial
        for _ in range(_MOST_DEGREE):
            even = [m for m, c in rest.items() if m and c < 0 and m[::2] == m[1::2]]
            if not even:
                break
            # c·r² + r·b = c·(r + b/2c)² − b²/4c.
            leading = max(even, key=lambda monomial: (len(monomial), monomial))
            root, scale = leading[::2], rest[leading]
            cross = {
                other: c / (2 * scale)
                for m, c in rest.items()
                if m != leading and (other := _quotient(m, root)) is not None
            }
            base = added({root: Fraction(1)}, cross)
            square = multiplied(base, base)
            yield Inequality(square, False)
            rest = added(rest, square, -scale)


def _quotient(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    rest = list(monomial)
    for unknown in divisor:
        if unknown not in rest:
            return None
        rest.remove(unknown)
    return tuple(rest)


def _distinct(rows: Iterable[Inequality]) -> Iterator[Inequality]:
    seen = set()
    for row in rows:
        if (key := (frozenset(row.polynomial.items()), row.strict)) not in seen:
            seen.add(key)
            yield row


def _cancellable(rows: list[Inequality]) -> list[Inequality]:
    """Without the rows that have a term which no other row could cancel."""
    while True:
        signs = Counter((m, c.numerator > 0) for row in rows for m, c in row.polynomial.items())
        kept = [r for r in rows if all(signs[m, c.numerator < 0] for m, c in r.polynomial.items())]
        if len(kept) == len(rows):
            return kept
        rows = kept


def _weights(rows: Sequence[Inequality]) -> dict[int, Fraction]:
    """A ray of the cone {λ ≥ 0: Σ λᵢgᵢ = 0} along which the strict rows' weight grows, if any."""
    by_monomial: dict[Monomial, dict[int, Fraction]] = {}
    for at, row in enumerate(rows):
        for monomial, coefficient in row.polynomial.items():
            by_monomial.setdefault(monomial, {})[at] = coefficient
    equations = sorted(by_monomial.values(), key=len)
    gain = {at: Fraction(1) for at, row in enumerate(rows) if row.strict}
    basic: dict[int, int] = {}

    def pivot(line: int, column: int) -> None:
        nonlocal gain
        equations[line] = solved = added({}, equations[line], 1 / equations[line][column])
        for other, equation in enumerate(equations):
            if other != line and column in equation:
                equations[other] = added(equation, solved, -equation[column])
        gain = added(gain, solved, -gain[column]) if column in gain else gain
        basic[line] = column

    # Every right side is 0, so any basis is feasible.
    for line in range(len(equations)):
        if equations[line]:
            pivot(line, min(equations[line]))
    for _ in range(_MOST_PIVOTS):
        entering = min((column for column, rate in gain.items() if rate > 0), default=None)
        if entering is None:
            break
        rates = {line: equations[line][entering] for line in basic if entering in equations[line]}
        blocking = [line for line, rate in rates.items() if rate > 0]
        if not blocking:
            return {entering: Fraction(1)} | {basic[line]: -rate for line, rate in rates.items()}
        pivot(min(blocking, key=basic.__getitem__), entering)
    return {}
