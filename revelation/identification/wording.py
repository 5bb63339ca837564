"""What an `Identification` prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import sympy as sp

from revelation.display import Block, Grid
from revelation.errors import InputError
from revelation.identification.conditions import provided
from revelation.identification.estimator import Estimator

if TYPE_CHECKING:
    from revelation.identification.answer import Identification


def blocks(answer: Identification) -> Iterator[Block]:
    """A part that needs numbers where there are symbols says so in its place."""
    if answer.assume:
        more = [f"{len(answer.assume) - 5} more"] * (len(answer.assume) > 5)
        yield f"Assuming {' and '.join([*map(repr, answer.assume[:5]), *more])}."
    for part in (_verdict, _bounds):
        try:
            yield from part(answer)
        except InputError as error:
            yield str(error)


def _verdict(answer: Identification) -> Iterator[Block]:
    verdict = "The value is identified" if answer.identified else "The value is not identified"
    yield provided(verdict, answer.conditions)
    if isinstance(answer.estimator, Estimator):
        yield "The mean of this estimator over a log is unbiased in every population:"
    if answer.estimator is not None:
        yield from answer.estimator.document()
    elif answer.compatible is None or answer.population:
        yield from _witness(answer)


def _witness(answer: Identification) -> Iterator[Block]:
    """An exact one is short enough to show."""
    if answer.identified or answer.assume or (linear := answer.functional.linear) is None:
        return
    assert answer.witness is not None
    process = answer.process
    context, blind = next(iter(answer.verdict.blind.items()))
    where = "" if context is None else f", which differ only in context {context!r},"
    yield f"These two populations{where} give the same logs but different values:"
    first, second = (each if context is None else each[context] for each in answer.witness)
    rows = [[process.rule.describe(at), first[at], second[at]] for at in sorted(blind.shift)]
    rewards = sp.Matrix(answer.verdict.split(linear)[context])
    values = (sp.together(rewards.dot(masses)) for masses in (first, second))
    yield Grid([process.rule.noun, "first", "second"], [*rows, ["value", *values]])


def _bounds(answer: Identification) -> Iterator[Block]:
    where = "the given population" if answer.population else "the observed rates"
    if answer.unmet and not answer.violated:
        yield f"The given population breaks {answer.unmet[0]}, so its own value may differ."
        where = "a population that has its logs and meets the assumptions"
    if answer.violated:
        yield f"No population fits {'its logs' if answer.population else where}."
        yield answer.violated.breach
        if not answer.population:
            yield "This ignores sampling error. rv.evaluate on process.log(counts) allows for it."
    elif answer.bounds and answer.identified and answer.bounds[0] == answer.bounds[1]:
        yield (
            f"{'In' if answer.population else 'At'} {where} the value is ",
            _short(answer.bounds[0]),
            ".",
        )
    elif answer.bounds:
        low, high = map(_short, answer.bounds)
        logged = (p for c in answer.process.channels.values() for p in c.logging.values())
        _, *when = provided("", answer.signs.nonzero(logged if answer.population else ()))
        yield f"At {where} the sharp bounds are ", low, " to ", high, *when


def _short(value: Any) -> Any:
    return f"{value:.6g}" if isinstance(value, float) else value
