"""A misspelt keyword gets a message that names the nearest valid one."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

from revelation.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
#: Keywords that belong to another function.
_ELSEWHERE = {
    "assume": "For bounds under assumptions, use rv.identify(process, target, assume=...).",
    **dict.fromkeys(["margin", "reward", "features", "reference"], "Give it to rv.read_log."),
}


def known_keywords(function: Callable[P, T]) -> Callable[P, T]:
    valid = list(signature(function).parameters)

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> T:
        for name in sorted(keywords.keys() - valid):
            [nearest] = get_close_matches(name, valid, n=1, cutoff=0)
            advice = _ELSEWHERE.get(name, f"Did you mean {nearest!r}?")
            raise InputError(f"{function.__name__} has no keyword {name!r}. {advice}")
        return function(*arguments, **keywords)

    return checked
