"""The options of `evaluate`, checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs.action_policies import numbers


@dataclass(frozen=True, eq=False)
class Options:
    """Each field is the keyword of `evaluate` that has its name. None is an option not given."""

    level: float = 0.95
    seed: int = 0
    family: Any = None
    prior_scales: Mapping[str, float] | None = None
    inference: str | None = None
    fit: Any = None
    prior: Any = None
    regressor: Any = None
    predictions: Any = None
    folds: int | None = None
    threshold: float | None = None
    classifier: Any = None
    schedule: str | None = None
    shrinkage: Array | None = None
    switch: Array | None = None
    max_elasticity: float | None = None

    def __post_init__(self) -> None:
        level, seed, folds, threshold = self.level, self.seed, self.folds, self.threshold
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
            raise InputError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
        if folds is not None and (not isinstance(folds, Integral) or not 2 <= folds <= 100):
            raise InputError(f"folds must be a whole number from 2 to 100, not {folds!r}.")
        if threshold is not None and (not isinstance(threshold, Real) or not 0 <= threshold < 1):
            raise InputError(f"threshold must be at least 0 and under 1, not {threshold!r}.")
        if str(self.schedule) not in ("None", "fixed", "adaptive"):
            raise InputError(f"schedule is 'fixed' or 'adaptive', not {self.schedule!r}.")
        if (cap := self.max_elasticity) is not None:
            if not isinstance(cap, Real) or isinstance(cap, bool) or not 0 < cap <= 1e6:
                raise InputError(
                    "max_elasticity is the greatest size of the elasticity, above 0 and at most "
                    f"1e6, such as 4, not {cap!r}."
                )
            object.__setattr__(self, "max_elasticity", float(cap))
        if self.regressor is not None and self.predictions is not None:
            raise InputError("Give regressor or predictions, not both.")
        object.__setattr__(self, "level", float(level))
        object.__setattr__(self, "seed", int(seed))

    @property
    def given(self) -> list[str]:
        return [
            option.name for option in fields(self)[2:] if getattr(self, option.name) is not None
        ]


def checked_volume(volume: Any) -> float | None:
    if volume is None:
        return None
    if not isinstance(volume, Real) or isinstance(volume, bool) or not 0 < float(volume) <= 1e18:
        raise InputError(
            f"volume must be a number of customers from 0 to 1e18, such as 2e6, not {volume!r}."
        )
    return float(volume)


def positive(given: Any, option: str) -> Array | None:
    if given is None:
        return None
    values = numbers(given, option).ravel()
    if not (len(values) and (values > 0).all()):
        raise InputError(f"{option} must be a positive number, or several, not {given!r}.")
    return values
