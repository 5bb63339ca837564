"""A user's records with their counts: from a list, a dict, or the columns of a table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import sympy as sp

from revelation.errors import InputError
from revelation.processes.declaration import Declaration, Vectors
from revelation.processes.exact import expression, need_numbers, number
from revelation.processes.records import Channel, Record, mean
from revelation.tables.sources import read_table

#: Where each record was given, the record, and its count.
Tally = Iterator[tuple[str, Record, Any]]
#: The share by which a published table's rates may miss their total, by rounding.
_ROUNDED = 0.02


def tallied(process: Declaration, records: Any, counts: Iterable[Any] | None = None) -> Tally:
    """From `{record: count}`, or from a list of records and perhaps one of counts."""
    if isinstance(records, Mapping) and counts is None:
        entries = [(f"the entry {key!r}", key, count) for key, count in records.items()]
    elif isinstance(records, Iterable) and not isinstance(records, str | Mapping):
        listed = list(records)
        amounts = [1] * len(listed) if counts is None else list(counts)
        if len(amounts) != len(listed):
            raise InputError("counts needs one whole number, 0 or more, for each record.")
        entries = [(f"records[{at}]", r, amounts[at]) for at, r in enumerate(listed)]
    else:
        raise InputError(
            "Give a list of records, {record: count}, or a table with action= and signal=."
        )
    for place, given, count in entries:
        try:
            yield place, process.record(*given), count
        except InputError as error:
            raise InputError(f"No population could have produced {place}. {error}") from None
        except (TypeError, ValueError):
            form = "{action: reward}" if process.by_rewards else "signal"
            raise InputError(
                f"A record is (action, {form}), then its context if the process has contexts, "
                f"but {place} is {given!r}. For a table, name its columns with action= and signal=."
            ) from None


def tabled(
    process: Declaration,
    source: Any,
    action: str,
    signal: str | Sequence[str] | Mapping[Any, str] | None,
    context: str | None,
    count: str | None,
) -> Tally:
    """From a file or a frame. Cells match the declared labels as numbers, or else as text."""
    if signal is None or isinstance(signal, Mapping) != process.by_rewards:
        form = "{action: column}" if process.by_rewards else "a column, or a list of them"
        raise InputError(f"For this process, signal is {form}.")
    if (context is None) != (None in process.contexts):
        raise InputError("Name a context column if the process has contexts, and only then.")
    seen = list(signal.values()) if isinstance(signal, Mapping) else signal
    names = [action, *filter(None, [context]), *([seen] if isinstance(seen, str) else seen)]
    table = read_table(source, names)
    columns = {f"column {at}": table.typed(name) for at, name in enumerate(names)}
    frame = pl.DataFrame({**columns, "count": table.counts(count)}).with_row_index(offset=1)
    distinct = frame.group_by(list(columns)).agg(pl.col("count").sum(), pl.col("index").min())

    def cells(record: Record) -> tuple[Any, ...]:
        shown = [record.rewards.get(a) for a in signal] if process.by_rewards else record.signal
        flat = _flat([record.action, *[record.context] * bool(context), shown])
        return (*flat, *[None] * (len(names) - len(flat)))

    records: dict[tuple[Any, ...], Record] = {}
    for record in process.records:
        if len(cells(record)) > len(names) or records.setdefault(cells(record), record) != record:
            raise InputError(f"These columns cannot tell the record {record} from all others.")
    for *row, total, first in distinct.sort("index").iter_rows():
        if match := records.get(_flat(row)):
            yield f"row {first}", match, total
        elif total:
            said = ", ".join(f"{name} = {cell!r}" for name, cell in zip(names, row, strict=True))
            raise InputError(
                f"No population could have produced row {first}, with {said}. "
                "Correct the row, or the process."
            )


def _flat(value: Any) -> tuple[Any, ...]:
    """A label as the cells that would hold it."""
    if isinstance(value, tuple | list):
        return tuple(cell for part in value for cell in _flat(part))
    if value is None or value != value:
        return (None,)
    try:
        return (float(f"{float(value):.12g}"),)
    except (TypeError, ValueError):
        return ({"true": 1.0, "false": 0.0}.get(str(value).lower(), str(value)),)


@dataclass(frozen=True, eq=False)
class Rates:
    """A table: the probability of each record given its context and its action."""

    #: Each context's channel, cut to the actions that the table has, and its records' rates.
    channels: dict[Hashable, Channel]
    rates: dict[Hashable, list[sp.Expr]]
    shares: dict[Hashable, sp.Expr]
    #: The rates of records that no type can give.
    impossible: dict[Record, sp.Expr]

    @classmethod
    def of_population(cls, process: Declaration, population: Vectors) -> Rates:
        rates = {
            x: [mean(row, population[x]) for row in c.rows] for x, c in process.channels.items()
        }
        return cls(process.channels, rates, process.contexts, {})

    @classmethod
    def of_table(cls, process: Declaration, observed: Any) -> Rates:
        amounts = _amounts(process, observed)
        plays = _totals(amounts, lambda record: (record.context, record.action))
        rate = {r: amount / plays[r.context, r.action] for r, amount in amounts.items()}
        channels = {
            x: c.only([o for o, r in enumerate(c.records) if (x, r.action) in plays])
            for x, c in process.channels.items()
        }
        rates = {x: [rate.pop(r, sp.S.Zero) for r in c.records] for x, c in channels.items()}
        return cls(channels, rates, _shares(process, amounts, plays), rate)


def _totals(
    amounts: Mapping[Record, sp.Expr], key: Callable[[Record], Hashable]
) -> dict[Any, sp.Expr]:
    totals: dict[Any, sp.Expr] = {}
    for record, amount in amounts.items():
        totals[key(record)] = totals.get(key(record), 0) + amount
    return totals


def _shares(
    process: Declaration, amounts: Mapping[Record, sp.Expr], plays: Mapping[Any, sp.Expr]
) -> dict[Hashable, sp.Expr]:
    """The contexts' totals; but rates within each action or context say nothing of the shares."""
    sizes, total = _totals(amounts, lambda record: record.context), sum(amounts.values())
    whole = all(amount.is_Integer for amount in amounts.values())

    def are_rates(totals: Collection[sp.Expr]) -> bool:
        units = [1] if whole else [1, 100]
        return any(all(abs(t / unit - 1) <= _ROUNDED for t in totals) for unit in units)

    if are_rates(plays.values()) or (len(sizes) > 1 and are_rates(sizes.values())):
        return process.contexts
    if not whole and max(amounts.values()) <= 1 and not are_rates([total]):
        (_, action), own = max(plays.items(), key=lambda pair: abs(pair[1] - 1))
        raise InputError(
            f"The rates of the action {action!r} sum to {float(own):.6g}. Give a rate for every "
            "signal, so that they sum to 1 in each action, in each context or in all."
        )
    return {x: sizes.get(x, sp.S.Zero) / total for x in process.contexts}


def _amounts(process: Declaration, observed: Any) -> dict[Record, sp.Expr]:
    """The entries above 0."""
    if not isinstance(observed, Mapping):
        raise InputError(
            f"observed is {{(action, signal): count}}, not a {type(observed).__name__}."
        )
    signals = {record.signal for record in process.records}
    amounts: dict[Record, sp.Expr] = {}
    for place, record, count in tallied(process, observed):
        if number(count, f"The count of {place}") < 0:
            raise InputError(f"The count of {place} is {count!r}, not a number, 0 or more.")
        if not count:
            continue
        if record.action not in process.channels[record.context].logging:
            raise InputError(f"The action of {place} is never logged. Give it a probability.")
        if record.signal not in signals:
            raise InputError(f"No action and {process.rule.noun} give the signal of {place}.")
        amounts[record] = amounts.get(record, 0) + expression(count, "A count")
    need_numbers(amounts.values(), "A table")
    if not amounts:
        raise InputError(
            "observed has no count above 0. Give the number of times that each record was seen."
        )
    return amounts
