"""A chain of steps, each checked under the assumptions that it names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any, Literal

import sympy as sp

from revelation.display import Block, Typeset, text
from revelation.errors import InputError
from revelation.formulas import SIGNS
from revelation.proofs.counterexamples import can_hold, counterexample
from revelation.proofs.formal import (
    Assumption,
    Formal,
    Line,
    clauses_of,
    parsed_assumption,
    parsed_line,
    parts_of,
    prover,
)
from revelation.proofs.language import check_language
from revelation.proofs.members import domains, variables
from revelation.proofs.prover import Prover
from revelation.proofs.sizes import Extent, describe, extents, limits, smallest
from revelation.proofs.written import RELATIONS, Comparison, divisors, plain

#: The share of a full search for a counterexample that every step gets, to guard the checker.
_GUARD = 0.02
_CUT_SHORT = "the rewriting did not end, so an equation may be circular or the step too large"
_NEITHER = "it was neither proved nor refuted. Split it, or name an assumption that it needs"


@dataclass(frozen=True)
class Step:
    """The previous line stands in `relation` to `line`, given the assumptions named in `needs`."""

    line: Any
    because: str = ""
    needs: Sequence[str] = ()
    relation: str = "=="

    def __post_init__(self) -> None:
        object.__setattr__(self, "needs", kept(self.needs))


@dataclass(frozen=True, repr=False)
class Verdict(Typeset):
    """The outcome of a check. It is true only when every step was proved."""

    status: Literal["holds", "refuted", "undecided"]
    #: The first step that was not proved, counted from 1, and what went wrong.
    step: int | None = None
    reason: str = ""
    #: Exact sizes and values under which the step's assumptions hold and the step does not.
    counterexample: Mapping[str, sp.Rational] | None = None

    @property
    def holds(self) -> bool:
        return self.status == "holds"

    def __bool__(self) -> bool:
        return self.holds

    def document(self) -> Iterator[Block]:
        yield "Every step holds." if self.holds else self.reason
        if self.counterexample:
            pairs = (f"{name}={value}" for name, value in self.counterexample.items())
            yield f"Counterexample: {', '.join(pairs)}."


@dataclass(frozen=True, repr=False)
class Derivation(Typeset):
    """A proof that `start` stands in some relation to the last step's line.

    Assumptions are SymPy relations by name, alone or joined by And, Or, Not and Implies. An
    equation is used only by the steps that name it. Any other stays in force from the first.
    """

    title: str
    start: Any
    steps: Sequence[Step]
    assumptions: Mapping[str, Any] = field(default_factory=dict)
    #: The sizes that it is about, when it was written out for those alone.
    sizes: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", kept(self.steps))
        if not self.steps or not all(isinstance(step, Step) for step in self.steps):
            raise InputError("A derivation needs a list of Step objects, and at least one.")
        for name, assumption in self.assumptions.items():
            if not isinstance(assumption, sp.Rel | sp.And | sp.Or | sp.Not | sp.Implies):
                raise InputError(
                    f"The assumption {name!r} is {assumption}, not a relation. Write an equation "
                    "as sympy.Eq(left, right), and leave out what is always true."
                )
        for at, step in enumerate(self.steps, 1):
            if step.relation not in RELATIONS:
                raise InputError(f"Step {at}'s relation must be one of {', '.join(RELATIONS)}.")
            for name in (name for name in step.needs if name not in self.assumptions):
                raise InputError(f"Step {at} needs {name!r}, which is not among the assumptions.")
        self.conclusion  # noqa: B018  It refuses lines and chains that make no sense.

    @property
    def lines(self) -> list[sp.Expr]:
        given = [self.start, *(step.line for step in self.steps)]
        for line in (
            line for line in given if not isinstance(line, sp.Expr | int | float | Fraction)
        ):
            raise InputError(f"A line must be a SymPy expression or a number, not {line!r}.")
        return [sp.sympify(line) for line in given]

    @property
    def conclusion(self) -> sp.Rel:
        return sp.Rel(self.lines[0], self.lines[-1], self._relation(), evaluate=False)

    @property
    def scope(self) -> str:
        """The sizes of the domains that the proof is about."""
        return f"checked for {self.sizes}" if self.sizes else describe(self.extents)

    @cached_property
    def extents(self) -> dict[str, Extent]:
        """For each domain by name, the sizes that the assumptions leave it."""
        mentioned = {domain.name: Extent() for domain in domains(*self.lines)}
        if isinstance(formal := self._formal(), Verdict):
            return dict.fromkeys(mentioned, Extent(unlimited=False))
        allowed = extents(list(formal.assumptions.values()))
        return mentioned | {
            domain.name: extent
            for domain, extent in allowed.items()
            if domain.name in mentioned or extent != Extent()
        }

    def check(self) -> Verdict:
        """Prove each step, or stop at the first that is false or cannot be decided."""
        if isinstance(formal := self._formal(), Verdict):
            return formal
        standing: set[str] = set()
        for at, step in enumerate(self.steps, 1):
            named = {*standing, *step.needs}
            standing = {name for name in named if not isinstance(self.assumptions[name], sp.Eq)}
            used = [each for name, each in formal.assumptions.items() if name in named]
            if not (verdict := self._check_step(at, formal, used)):
                return verdict
        return _consistency(list(formal.assumptions.values()))

    def _formal(self) -> Formal | Verdict:
        """What is to be checked, or the verdict on a step that is outside the language."""
        given = self.lines
        lines: list[Line] = []
        assumed: dict[str, Assumption] = {}
        for at, step in enumerate(self.steps, 1):
            try:
                fresh = [parsed_line(line) for line in given[len(lines) : at + 1]]
                named = {n: parsed_assumption(self.assumptions[n]) for n in step.needs}
                for part in parts_of(fresh, named.values()):
                    check_language(part)
            except InputError as error:
                return Verdict("undecided", at, f"{self._label(at)} is undecided. {error}")
            lines += fresh
            assumed |= named
        return Formal(lines, {name: assumed[name] for name in self._needed()})

    def _check_step(self, at: int, formal: Formal, used: list[Assumption]) -> Verdict:
        before, after = formal.lines[at - 1 : at + 1]
        step = Comparison(before.value, self.steps[at - 1].relation, after.value)
        # The previous step has shown that its line is defined.
        fresh = [before, after] if at == 1 else [after]
        given = clauses_of(used)
        doubt, refuted = None, counterexample(step, given, fresh, _GUARD)
        if not refuted:
            checker, divisor = _defined(used, fresh)
            if divisor is not None:
                doubt = f"nothing assumed keeps {formal.text(divisor)} from being 0"
                refuted = counterexample(step, given, fresh)
            elif not checker.proves(*step):
                doubt = _CUT_SHORT if checker.cut_short else _NEITHER
                refuted = counterexample(step, given, [])
        if refuted:
            why, assignment, scope = refuted
            example = assignment.described(scope, formal.original)
            return Verdict("refuted", at, f"{self._label(at)} is false: {why}.", example)
        if doubt:
            return Verdict("undecided", at, f"{self._label(at)} is undecided: {doubt}.")
        return Verdict("holds")

    def _label(self, at: int) -> str:
        because = self.steps[at - 1].because
        return f"Step {at}" + (f" ({because})" if because else "")

    def document(self) -> Iterator[Block]:
        yield f"{self.title} ({self.scope})"
        for name in self._needed():
            free = ", ".join(map(str, variables(self.assumptions[name])))
            yield f"  {name}: ", self.assumptions[name], f" for all {free}" * bool(free)
        symbols = sorted({s for line in self.lines for s in line.atoms(sp.Symbol)}, key=str)
        qualities = {s: _quality(s) for s in symbols if type(s) is sp.Symbol}
        for quality in filter(None, dict.fromkeys(qualities.values())):
            yield f"  {quality}: {', '.join(str(s) for s, q in qualities.items() if q == quality)}"
        yield "       ", self.lines[0], *_cancelled(self.lines[0])
        for at, (step, line) in enumerate(zip(self.steps, self.lines[1:], strict=True), 1):
            yield f"  {at}. {SIGNS[step.relation]} ", line, *_cancelled(line)
            if notes := [note for note in (step.because, ", ".join(step.needs)) if note]:
                yield (f"         [{'; using '.join(notes)}]",)

    def _needed(self) -> list[str]:
        named = {name for step in self.steps for name in step.needs}
        return [name for name in self.assumptions if name in named]

    def _relation(self) -> str:
        """What the chain says of its two ends."""
        unequal = [step.relation for step in self.steps if step.relation != "=="]
        if len(unequal) <= 1:
            return unequal[0] if unequal else "=="
        for strict in "<>":
            if all(relation[0] == strict for relation in unequal):
                return strict if strict in unequal else unequal[0]
        raise InputError(f"Steps with {' and '.join(unequal)} say nothing about a chain's ends.")


def kept(items: Any) -> list[Any]:
    """As a list. A generator would be empty, and so pass, by the time that it is checked."""
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _quality(symbol: sp.Symbol) -> str:
    """What a symbol was created with, which SymPy assumes unasked."""
    signs = ("zero", "positive", "negative", "nonnegative", "nonpositive", "nonzero")
    sign = [word for word in signs if symbol.assumptions0.get(word)][:1]
    return " ".join(sign + ["integer"] * bool(symbol.is_integer))


def _cancelled(line: sp.Expr) -> Iterator[Any]:
    """The denominators that a line was written with, and no longer shows."""
    shown = set(map(text, divisors(plain(line))))
    for at, divisor in enumerate(d for d in divisors(line) if text(d) not in shown):
        yield from (" and " if at else ", after dividing by ", divisor)


def _defined(used: list[Assumption], fresh: list[Line]) -> tuple[Prover, sp.Expr | None]:
    """A prover from the assumptions, and the first divisor that they do not keep from 0."""
    # An assumption may be used only once others show that it divides by nothing that can be 0.
    pending = [each for each in used if each.divisors]
    while True:
        checker = prover([each for each in used if each not in pending])
        failures = [next(filterfalse(checker.nonzero, each.divisors), None) for each in pending]
        if None not in failures:
            break
        pending = [each for each, d in zip(pending, failures, strict=True) if d is not None]
    written = dict.fromkeys(divisor for line in fresh for divisor in line.divisors)
    return checker, next(chain(failures, filterfalse(checker.nonzero, written)), None)


def _consistency(assumed: list[Assumption]) -> Verdict:
    """Anything follows from a contradiction, so a proof counts only if its assumptions can hold."""
    given = clauses_of(assumed)
    if can_hold(given):
        return Verdict("holds")
    needed = smallest(limits(assumed))
    if needed and can_hold(given, needed):
        return Verdict("holds")
    reason = "No case was found in which the assumptions hold together: they may conflict."
    return Verdict("undecided", None, reason)
