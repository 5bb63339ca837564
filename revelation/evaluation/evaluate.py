"""The one verb: check the options, name the policies, and hand over to the log's own ladder."""

from __future__ import annotations

from importlib import import_module
from inspect import signature
from numbers import Integral, Real
from typing import Any

from revelation.errors import InputError
from revelation.evaluation.result import Result
from revelation.logs.policies import named


def evaluate(
    log: Any, policies: Any, *, level: float = 0.95, seed: int = 0, **options: Any
) -> Result:
    """Estimate what each policy would earn per customer, with the whole ladder of assumptions.

    Args:
        log: From `read_log` or `Process.simulate`.
        policies: A dict from names to policies, a list of policies, or one policy.
        level: The coverage of every interval.
        seed: The same seed gives the same answer.
        **options: Those of the log's kind. A price log takes `family`, `prior_scales` and
            `inference` as `fit` does, or a ready `fit`.
    """
    check_options(level, seed)
    if getattr(log, "kind", None) not in ("pricing", "bandit", "process"):
        raise InputError(
            f"Expected a log from read_log, or from a process's simulate or log, "
            f"not a {type(log).__name__}."
        )
    # Each kind has a module of its name, imported late because each needs its own heavy library.
    ladder = import_module(f"revelation.evaluation.{log.kind}").evaluate
    for option in options.keys() - signature(ladder).parameters.keys():
        raise InputError(f"The option {option!r} does not apply to a {log.kind} log.")
    return ladder(log, named(policies), level=float(level), seed=int(seed), **options)


def check_options(level: object, seed: object) -> None:
    """Refuse a level or a seed that makes no sense."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
