"""A Dask DataFrame as the parts of a log. Its rows never come to the driver."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Generic

from revelation.errors import InputError
from revelation.tables.parts import Part, Total, add
from revelation.tables.sources import read_table
from revelation.tables.table import Table
from revelation.tables.witnesses import Witnesses

_FAN_IN = 8


@dataclass(frozen=True)
class Distributed(Generic[Part]):
    """Each sum reads the partitions anew, so persist the frame where it fits the cluster."""

    parts: Sequence[Any]

    def map(self, step: Callable[[Part], Any]) -> Distributed[Any]:
        from dask import delayed

        apply = delayed(lambda parts: [step(part) for part in parts])
        return Distributed([apply(part) for part in self.parts])

    def select(self, step: Callable[[Part], Any]) -> Distributed[Any]:
        from dask import delayed

        kept = delayed(lambda parts: [part for part in parts if part is not None])
        return Distributed([kept(part) for part in self.map(step).parts])

    def sum(
        self, term: Callable[[Part], Total], merge: Callable[[Total, Total], Total] = add
    ) -> Total:
        from dask import delayed

        join, level = delayed(partial(_join, merge)), self.map(term).parts
        while len(level) > 1:
            level = [join(*level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        for total in level[0].compute():
            return total
        raise InputError("The log has no rows. Check the frame, and any filter on it.")


def partitions(frame: Any, group: str | None, reading: Mapping[str, Any]) -> Distributed[Table]:
    """The frame's partitions as tables. Rows with one value of `group` meet in one of them.

    A first pass over the whole frame settles how each column is read.
    """
    from dask import delayed

    def tables(frame: Any) -> Distributed[Table]:
        step = delayed(partial(_read, reading))
        return Distributed([step(part, at) for at, part in enumerate(frame.to_delayed(), 1)])

    witnesses = tables(frame).sum(Witnesses.of)
    if group is not None:
        ids = frame[read_table(frame._meta, ()).find(group)]
        frame = frame.shuffle(ids.astype(str).str.strip().str.lower())
    return tables(frame).map(witnesses.partition)


def is_distributed(source: Any) -> bool:
    return type(source).__module__.startswith("dask")


def open_on_cluster(folder: str | os.PathLike[str], scheduler: str) -> Any:
    """Connect to a Dask scheduler, and open a folder of Parquet files that its workers can see."""
    try:
        import dask.dataframe
        import distributed
    except ImportError as error:
        raise InputError(
            "A scheduler needs Dask. In the project's folder, run: pip install '.[dask]'"
        ) from error
    try:
        _clients.append(distributed.Client(scheduler, timeout=10))
        return dask.dataframe.read_parquet(os.path.abspath(folder))
    except (OSError, ValueError) as error:
        raise InputError(f"Could not open {folder} through {scheduler}: {error}") from error


# Dask holds its default client only weakly.
_clients: list[Any] = []


def _read(reading: Mapping[str, Any], frame: Any, at: int) -> list[Table]:
    """No part for an empty partition, and otherwise one."""
    if not len(frame):
        return []
    return [replace(read_table(frame, (), **reading), place=f" of partition {at}")]


def _join(merge: Callable[[Total, Total], Total], *found: list[Total]) -> list[Total]:
    totals = [total for listed in found for total in listed]
    return [reduce(merge, totals)] if totals else []
