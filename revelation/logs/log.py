"""The one type of log: checked rows, the role of each column, and what the rows reveal."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.logs import sample
from revelation.logs.batch import Batch
from revelation.logs.roles import Roles
from revelation.logs.sample import B, Sample, thin
from revelation.tables.moments import Moments
from revelation.tables.parts import InMemory, Parts

R = TypeVar("R", bound="Kind")
T = TypeVar("T")
#: So few clusters say nothing of how alike their rows are, so each counts as one row.
_FEW_CLUSTERS = 5
#: In each note that doubts how the log was read. A result shows such a note with its headline.
DOUBT = "If so, these figures are wrong."


class Kind:
    """What a log needs of its revelation. `processes.revelation` has the rest."""

    #: What the log is called, and what its rows are.
    title, noun = "Log", "rows"

    @property
    def called(self) -> str:
        return f"a {self.title.lower()}" if self.noun == Kind.noun else f"a log of {self.noun}"

    def describe(self, log: Log[Any, Any]) -> str:
        names = log.roles.features
        features = ", ".join([*names[:8], *["…"] * (len(names) > 8)]) or "none"
        return f"<{self.title} of {log.rows:,} {self.noun}; features: {features}>"

    def as_prices(self, log: Log[Any, Any]) -> Log[Any, Any]:
        raise InputError(
            f"This needs a price log, not {self.called}. "
            "To choose among general actions, use a learner from revelation.decisions.learners."
        )

    def as_process(self, log: Log[Any, Any]) -> Any:
        raise InputError(
            f"There is no finite process for {self.called}, as for a log of single offers from a "
            "list of prices. Declare one with rv.Process."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Log(Generic[R, B]):
    """What `read_log`, `Process.simulate` and `Process.log` return."""

    revelation: R
    roles: Roles
    parts: Parts[B]
    #: What the reader wants said with every result.
    notes: tuple[str, ...] = ()
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, learn: Callable[..., T], *arguments: Hashable) -> T:
        """`learn(log, *arguments)`, kept for as long as the log is."""
        if (learn, arguments) not in self._kept:
            self._kept[learn, arguments] = learn(self, *arguments)
        return self._kept[learn, arguments]

    @property
    def rows(self) -> int:
        """The number of rows, each counted as often as its `count` says."""
        return self.once(_rows)

    @property
    def sample(self) -> Sample[B]:
        return self.once(_sample)

    @property
    def process(self) -> Any:
        """The finite `Process` behind this log, for `identify` and the proofs."""
        return self.once(self.revelation.as_process)

    def in_memory(self, purpose: str) -> B:
        """All the rows, for work that cannot be done part by part."""
        if not isinstance(self.parts, InMemory):
            raise InputError(f"{purpose} needs a log in memory, and this one is distributed.")
        return self.parts.whole

    def noting(self, *notes: str) -> Log[R, B]:
        return replace(self, notes=(*self.notes, *notes))

    def map(self, step: Callable[[B], B]) -> Log[R, B]:
        """The log whose parts `step` makes of these."""
        return Log(self.revelation, self.roles, self.parts.map(step), self.notes)

    def represented(self, size: int) -> Log[R, B]:
        """About `size` rows, with counts that make them stand for the whole log."""
        customers = self.sample.customers

        def few(part: B) -> B:
            at, count = thin(part.count, max(int(size * part.count.sum() / customers), 1))
            return part.take(at, count=count, cluster=None)

        return replace(self, parts=InMemory(self.parts.sum(few, lambda a, b: a.joined(b))))

    def __len__(self) -> int:
        return self.parts.sum(len)

    def __iter__(self) -> Iterator[Any]:
        """The records of a declared process's log."""
        rows = self.in_memory("A list of records")
        if not isinstance(rows, Iterable):
            raise TypeError(
                f"Only a process's log has records, and this is {self.revelation.called}."
            )
        return iter(rows)

    def __repr__(self) -> str:
        return self.revelation.describe(self)


def checked(log: object) -> Log[Any, Any]:
    if not isinstance(log, Log):
        raise InputError(
            "Expected a log from read_log, or from a process's simulate or log, "
            f"not a {type(log).__name__}."
        )
    return log


def price_log(log: object) -> Log[Any, Any]:
    """The log as one of prices, which that of a pricing process also is."""
    return checked(log).revelation.as_prices(checked(log))


def unit(log: Log[Any, Any]) -> str:
    """What each row is: a customer, unless some cluster has several."""
    if not log.roles.cluster or not log.once(_repeats):
        return "customer"
    return "row" if log.roles.action or isinstance(log.roles.reward, Mapping) else "offer"


def _repeats(log: Log[Any, Any]) -> bool:
    return bool(log.parts.sum(lambda part: np.bincount(part.cluster, part.count).max() > 1, max))


def design_effect(log: Log[Any, B], score: Callable[[B], Array]) -> float:
    """How many rows are worth one independent row, for the mean of a score: Kish's (1965) ratio."""
    if log.roles.cluster is None:
        return 1.0

    def moments(part: B) -> list[Moments]:
        term = score(part)
        return [part.moments(term), Moments.of(term, part.count, None)]

    clustered, separate = log.parts.sum(moments)
    largest, variance = separate.units / clustered.units, separate.averaged().variance
    if variance * separate.units < 1e-12 or clustered.units < _FEW_CLUSTERS:
        return largest
    return min(max(clustered.averaged().variance / variance, 1.0), largest)


def _rows(log: Log[Any, Batch]) -> int:
    return round(log.parts.sum(lambda part: part.size))


def _sample(log: Log[Any, B]) -> Sample[B]:
    return Sample.of(log.parts, sample.SIZE)
