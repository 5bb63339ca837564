"""A chain of steps, each checked under the assumptions that it names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

import sympy as sp

from revelation.display import Block, Typeset, text
from revelation.errors import InputError
from revelation.formulas import SIGNS
from revelation.proofs.counterexamples import Assignment
from revelation.proofs.language import check_language, domains, variables
from revelation.proofs.signs import RELATIONS, SignChecker
from revelation.proofs.terms import Undecided, divisors

#: How many assignments are tried on a step in doubt, and on a proved one to guard the checker.
_TRIES, _GUARD_TRIES = 400, 4


@dataclass(frozen=True)
class Step:
    """The previous line stands in `relation` to `line`, given the assumptions named in `needs`."""

    line: Any
    because: str = ""
    needs: Sequence[str] = ()
    relation: str = "=="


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

    Assumptions are SymPy relations, by name. An equation is used from left to right, and only by
    the steps that name it. An inequality stays in force from the first step that names it.
    """

    title: str
    start: Any
    steps: Sequence[Step]
    assumptions: Mapping[str, Any] = field(default_factory=dict)
    #: The sizes that it is about, when it was written out for those alone.
    sizes: str | None = None

    def __post_init__(self) -> None:
        if not self.steps or not all(isinstance(step, Step) for step in self.steps):
            raise InputError("A derivation needs a list of Step objects, and at least one.")
        for name, assumption in self.assumptions.items():
            if not isinstance(assumption, sp.Rel):
                raise InputError(
                    f"The assumption {name!r} is {assumption}, not a relation. Write an equation "
                    "as sympy.Eq(left, right), and leave out what is always true."
                )
        for at, step in enumerate(self.steps, 1):
            if step.relation not in RELATIONS:
                raise InputError(f"Step {at}'s relation must be one of {', '.join(RELATIONS)}.")
            for name in (name for name in _names(step) if name not in self.assumptions):
                raise InputError(f"Step {at} needs {name!r}, which is not among the assumptions.")
        self._relation()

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
        """Whether the proof is general, or for stated sizes."""
        if self.sizes:
            return f"checked for {self.sizes}"
        names = sorted({domain.name for line in self.lines for domain in domains(line)})
        return f"for any number of {', '.join(names)}" if names else "as written"

    def check(self) -> Verdict:
        """Prove each step, or stop at the first that is false or cannot be decided."""
        lines = self.lines
        standing: dict[str, sp.Rel] = {}
        for at, step in enumerate(self.steps, 1):
            named = {name: self.assumptions[name] for name in _names(step)}
            standing |= {name: a for name, a in named.items() if a.rel_op != "=="}
            used = [a for name, a in self.assumptions.items() if name in standing | named]
            label = f"Step {at}" + (f" ({step.because})" if step.because else "")
            # The previous step has shown that its line is defined.
            fresh = lines[at - (at == 1) : at + 1]
            try:
                doubt = _doubt(lines[at - 1], step.relation, lines[at], used, fresh)
            except InputError as error:
                return Verdict("undecided", at, f"{label} is undecided. {error}")
            tries = _TRIES if doubt else _GUARD_TRIES
            if refuted := _refutation(lines[at - 1], step.relation, lines[at], used, fresh, tries):
                why, counterexample = refuted
                return Verdict("refuted", at, f"{label} is false: {why}.", counterexample)
            if doubt:
                return Verdict("undecided", at, f"{label} is undecided: {doubt}.")
        assumed = [self.assumptions[name] for name in self._needed()]
        if not any(Assignment(seed).satisfy(assumed) for seed in range(_TRIES)):
            reason = "No case was found in which the assumptions hold together: they may conflict."
            return Verdict("undecided", None, reason)
        return Verdict("holds")

    def document(self) -> Iterator[Block]:
        yield f"{self.title} ({self.scope})"
        for name in self._needed():
            free = ", ".join(map(str, variables(self.assumptions[name])))
            yield f"  {name}: ", self.assumptions[name], f" for all {free}" * bool(free)
        symbols = sorted({s for line in self.lines for s in line.atoms(sp.Symbol)}, key=str)
        qualities = {s: _quality(s) for s in symbols if type(s) is sp.Symbol}
        for quality in filter(None, dict.fromkeys(qualities.values())):
            yield f"  {quality}: {', '.join(str(s) for s, q in qualities.items() if q == quality)}"
        yield "       ", self.lines[0]
        for at, (step, line) in enumerate(zip(self.steps, self.lines[1:], strict=True), 1):
            yield f"  {at}. {SIGNS[step.relation]} ", line
            if notes := [note for note in (step.because, ", ".join(_names(step))) if note]:
                yield (f"         [{'; using '.join(notes)}]",)

    def _needed(self) -> list[str]:
        named = {name for step in self.steps for name in _names(step)}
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


def _names(step: Step) -> Sequence[str]:
    return [step.needs] if isinstance(step.needs, str) else step.needs


def _quality(symbol: sp.Symbol) -> str:
    """What a symbol was created with, which SymPy assumes unasked."""
    signs = ("zero", "positive", "negative", "nonnegative", "nonpositive", "nonzero")
    sign = [word for word in signs if symbol.assumptions0.get(word)][:1]
    return " ".join(sign + ["integer"] * bool(symbol.is_integer))


def _doubt(
    left: sp.Expr, relation: str, right: sp.Expr, assumed: list[sp.Rel], fresh: list[sp.Expr]
) -> str | None:
    """Why the step is not proved, or None if it is."""
    sides = [side for assumption in assumed for side in assumption.args]
    for part in (left, right, *sides):
        check_language(part)
    checker = SignChecker(assumed)
    try:
        # An equation may be used only once it is known to divide by nothing that can be zero.
        for parts, known in ((sides, checker.nonzero), (fresh, checker.defined)):
            for divisor in (d for part in parts for d in divisors(part) if not known(d)):
                return f"nothing assumed keeps {text(divisor)} from being 0"
        if checker.signs(left - right) <= RELATIONS[relation]:
            return None
    except (Undecided, RecursionError):
        return "the rewriting did not end, so an equation may be circular or the step too large"
    return "it was neither proved nor refuted. Split it into smaller steps"


def _refutation(
    left: sp.Expr,
    relation: str,
    right: sp.Expr,
    assumed: list[sp.Rel],
    fresh: list[sp.Expr],
    tries: int,
) -> tuple[str, dict[str, sp.Rational]] | None:
    free = list(dict.fromkeys([*variables(left), *variables(right)]))
    zeros = [sp.Eq(d, 0, evaluate=False) for line in fresh for d in divisors(line)]
    for seed in range(tries):
        # Chance seldom makes a denominator 0, so every fourth assignment aims at one.
        aim = [zeros[seed // 4 % len(zeros)]] if zeros and seed % 4 == 3 else []
        assignment = Assignment(seed)
        if not assignment.satisfy(assumed + aim):
            continue
        for scope in assignment.scopes(free):
            if assignment.holds(left, relation, right, scope) or not assignment.satisfy(assumed):
                continue
            if not all(assignment.holds(line, "==", line, scope) for line in fresh):
                return "it divides by zero", assignment.described(scope)
            if assignment.holds(left, "==", left, scope):
                sides = assignment.value(left, scope), assignment.value(right, scope)
                return f"its sides can be {sides[0]} and {sides[1]}", assignment.described(scope)
    return None
