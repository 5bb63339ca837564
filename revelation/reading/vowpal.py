"""Vowpal Wabbit's logs: cb text, multi-line ADF text and dsjson.

A reward is minus the cost. Actions count from 1 in all three. The features that the actions share
become columns; those of each action are not read.
"""

from __future__ import annotations

import gzip
import json
import math
import os
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from revelation.errors import InputError
from revelation.logs.actions import MAX_ACTIONS, SLACK, Probabilities, check_cells
from revelation.logs.reward_columns import LEAST_PROPENSITY, MAX_REWARD
from revelation.logs.roles import Roles
from revelation.processes.kinds.unordered import GeneralLog
from revelation.reading.presets import preset
from revelation.tables.table import Table

#: How many of the commonest features become columns, beside those that are named.
COLUMNS = 100

#: Vowpal Wabbit's other formats, by the word that starts a line or by a key of dsjson.
_OTHER_FORMATS = {
    "ccb": "conditional contextual bandit",
    "slates": "slates",
    "ca": "continuous action",
    "_outcomes": "conditional contextual bandit or slates",
    "_label_ca": "continuous action",
}

Lines = Iterable[tuple[int, str]]
Context = dict[tuple[str, str], float | str]


@dataclass(slots=True)
class Decision:
    action: int
    cost: float
    propensity: float
    #: Values by namespace and name.
    context: Context = field(default_factory=dict)
    #: The actions on offer, where the format says, and in dsjson each one's probability.
    offered: Collection[int] = ()
    probabilities: Collection[float] = ()
    #: The probability that this record was kept.
    kept: float = 1.0


class _Malformed(InputError):
    def __init__(self, line: int, why: str) -> None:
        super().__init__(f"Line {line}: {why}.")


def read_vowpal(source: Any, format: str, encoding: str | None, roles: Roles) -> GeneralLog:
    """`format` is "dsjson", or "vw" for text, whose two kinds tell themselves apart."""
    parsers = {"vw": _text, "cb": _single, "adf": _multi, "dsjson": _dsjson}
    if not isinstance(format, str) or format not in parsers:
        raise InputError(f"format is one of {', '.join(parsers)}, not {format!r}.")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"format {format!r} needs a path, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as text:
            found = list(parsers[format](enumerate(map(str.strip, text), 1)))
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding."
        ) from error
    except (OSError, EOFError, LookupError, zlib.error) as error:
        raise InputError(f"{path.name} could not be read: {error}") from error
    decisions = [decision for decision in found if decision]
    if not decisions:
        raise InputError(
            f"{path.name} holds no example with an action, a cost and a probability. "
            "Give a file of labelled examples, and check its format."
        )
    log = _log(decisions, roles)
    if skipped := len(found) - len(decisions):
        note = f"{skipped:,} of {len(found):,} examples have no outcome, and are left out."
        log = replace(log, notes=(*log.notes, note))
    return log


def _log(decisions: list[Decision], roles: Roles) -> GeneralLog:
    columns: dict[str, Any] = {
        "action": [d.action for d in decisions],
        "reward": [0.0 - d.cost for d in decisions],
        "propensity": [d.propensity for d in decisions],
    }
    seen = Counter(key for d in decisions for key in d.context)
    spaces = Counter(name for _, name in seen) + Counter(list(columns))
    for at, (key, _) in enumerate(seen.most_common()):
        name = key[1] if spaces[key[1]] == 1 else "_".join(key)
        if name == "*" or name.startswith("^"):  # Polars would take these for patterns.
            name = f"_{name}"
        if (at < COLUMNS or name in roles.features) and name not in columns:
            cells = [d.context.get(key) for d in decisions]
            words = any(isinstance(cell, str) for cell in cells)
            # A numeric feature that is absent is 0 to Vowpal Wabbit.
            columns[name] = [str(c or "") if words else c or 0.0 for c in cells]
    actions = {action for d in decisions for action in d.offered}
    own = {role: role for role in ("action", "reward", "propensity")}
    table = Table(pl.DataFrame(columns), decimal=".")
    log = preset(roles, table, list(columns)[3:], actions, **own)
    rows, size = log.in_memory("This format"), len(log.revelation.actions)
    if all(d.offered for d in decisions):
        check_cells(len(rows), size, "A list of actions in each example")
        row = np.repeat(np.arange(len(rows)), [len(d.offered) for d in decisions])
        action = log.revelation.actions.codes(pl.Series([a for d in decisions for a in d.offered]))

        def spread(values: Any) -> Probabilities:
            shares = np.zeros((len(decisions), size + 1))
            shares[row, action] = values
            return Probabilities.of(shares / shares.sum(axis=1, keepdims=True))

        if len(row) < len(rows) * size:
            rows = replace(rows, available=spread(1.0))
        if all(d.probabilities for d in decisions):
            rows = replace(rows, logging=spread([p for d in decisions for p in d.probabilities]))
    kept = np.array([d.kept for d in decisions])
    if (kept < 1).any():
        rows = replace(rows, count=rows.count / kept, thinned=True)
        if rows.cluster is None:
            rows = replace(rows, cluster=np.arange(len(rows)), unit=np.arange(len(rows)))
    return log.map(lambda _: rows)


def _text(lines: Lines) -> Iterator[Decision | None]:
    """Only ADF has shared lines, the action 0, or blank lines after examples of several lines."""
    lines = iter(lines)
    top = list(islice(lines, 10_000))
    heads = [text.partition("|")[0].split() for _, text in top]
    blocks = [list(block) for filled, block in groupby(top, lambda line: bool(line[1])) if filled]
    labels = [sum(":" in text.partition("|")[0] for _, text in block) for block in blocks]
    multi = any(head[:1] == ["shared"] or "".join(head).startswith("0:") for head in heads[:1])
    multi |= max(labels, default=0) == 1 and max(map(len, blocks)) > 1
    return (_multi if multi else _single)(chain(top, lines))


def _single(lines: Lines) -> Iterator[Decision | None]:
    for number, text in lines:
        if text:
            head, context = _split(number, text)
            labels = [_label(number, word) for word in _observed(head)]
            offered = [_whole(number, word.partition(":")[0], "the action") for word in head]
            if len(labels) > 1:
                raise _Malformed(number, "more than one action has a cost")
            listed = set(offered) if len(offered) > 1 else ()
            yield replace(labels[0], context=context, offered=listed) if labels else None


def _observed(head: list[str]) -> list[str]:
    """The labels with a cost. Beside one with a probability, the others only list an action."""
    costed = [word for word in head if ":" in word]
    return [word for word in costed if not re.fullmatch(r"[^:]*:[^:]*(:[0.]+)?", word)] or costed


def _multi(lines: Lines) -> Iterator[Decision | None]:
    for filled, block in groupby(lines, lambda line: bool(line[1])):
        if not filled:
            continue
        shared: Context = {}
        decision, size = None, 0
        for number, text in block:
            head, context = _split(number, text)
            if head[:1] == ["shared"]:
                if size:
                    raise _Malformed(number, "a shared line needs a blank line before it")
                shared |= context
                continue
            size += 1
            for word in (word for word in head if ":" in word):
                if decision:
                    raise _Malformed(number, "a second cost in one example; is a blank line lost?")
                decision = replace(_label(number, word), action=size)
        yield decision and replace(decision, context=shared, offered=range(1, size + 1))


def _split(number: int, text: str) -> tuple[list[str], Context]:
    """The words of the label, without any tag, and the features."""
    head, *spaces = text.split("|")
    if not spaces:
        raise _Malformed(number, f"there is no | before the features in {text[:60]!r}")
    words = [word for word in head.split() if not word.startswith("'")]
    _refuse_other_formats(number, words[:1] if len(words) > 1 else [])
    # A tag touches the bar. A label that does is still taken for the label that it plainly is.
    if words and head.endswith(words[-1]) and words != ["shared"] and words[-1].count(":") != 2:
        words = words[:-1]
    context: Context = {}
    for part in spaces:
        features = part.split()
        space, _, weight = (features.pop(0) if part[:1].strip() else "").partition(":")
        scale = _number(number, weight or 1, f"the weight of namespace {space!r}")
        for feature in features:
            name, value = _feature(number, feature)
            earlier = context.get((space, name))
            if not isinstance(value, str):
                value = scale * value + (earlier if isinstance(earlier, float) else 0.0)
            context[space, name] = value
    return words, context


def _feature(number: int, word: str) -> tuple[str, float | str]:
    """`age:3` is a number, `city:paris` and `city=paris` are levels, and a bare name is 1."""
    name, colon, value = word.partition(":")
    if not colon:
        name, _, level = name.partition("=")
        return name, level or 1.0
    try:
        float(value)
    except ValueError:
        return name, value or 1.0
    return name, _number(number, value, f"feature {name!r}")


def _refuse_other_formats(number: int, marks: Iterable[str]) -> None:
    for mark in filter(_OTHER_FORMATS.get, marks):
        raise _Malformed(number, f"this is the {_OTHER_FORMATS[mark]} format, which is not read")


def _label(number: int, word: str) -> Decision:
    parts = word.split(":")
    if len(parts) != 3:
        hint = "; the cost-sensitive format, with no probability, is not read" * (len(parts) == 2)
        raise _Malformed(number, f"{word[:60]!r} is not action:cost:probability{hint}")
    return _decision(number, _whole(number, parts[0], "the action"), *parts[1:])


def _decision(number: int, action: int, cost: Any, propensity: Any) -> Decision:
    probability = _number(number, propensity, "the probability")
    if not 0 < probability <= 1 + 1e-6:
        hint = "; if these are logarithms, take their exponential first" * (probability < 0)
        raise _Malformed(number, f"{probability:g} is not a probability above 0 and up to 1{hint}")
    cost = _number(number, cost, "the cost")
    if probability < LEAST_PROPENSITY or abs(cost) > MAX_REWARD:
        raise _Malformed(
            number, f"a cost of {cost:g} with probability {probability:g} is too extreme"
        )
    return Decision(action, cost, min(probability, 1.0))


def _number(number: int, given: Any, what: str) -> float:
    try:
        if math.isfinite(value := float(given)):
            return value
    except (TypeError, ValueError, OverflowError):
        pass
    raise _Malformed(number, f"{what} is {repr(given)[:60]}, which is not a finite number")


def _whole(number: int, given: Any, what: str) -> int:
    value = _number(number, given, what)
    if value % 1 or not 0 <= value < 2**32:
        raise _Malformed(number, f"{what} is {value:g}, which is not a whole number from 0 up")
    return int(value)


def _dsjson(lines: Lines) -> Iterator[Decision | None]:
    for number, text in lines:
        if not text:
            continue
        try:
            record = json.loads(text)
            context = dict(_flat(record.get("c"), ""))
            if "\\u" in text:  # Half of a surrogate pair is valid JSON, but it is not text.
                json.dumps(list(context.items()), ensure_ascii=False).encode()
        except (AttributeError, ValueError, OverflowError, RecursionError) as error:
            raise _Malformed(number, f"this is no JSON object ({error})") from None
        _refuse_other_formats(number, record)
        # A reward that came late has a line of its own, which holds no decision.
        dangling = "RewardValue" in record and "_label_cost" not in record
        yield None if dangling or record.get("_skipLearn") else _record(number, record, context)


def _record(number: int, record: dict[str, Any], context: Context) -> Decision:
    """`_label_Action` counts from 1, `_labelIndex` from 0, and `p` follows `a`."""
    if "_label_cost" not in record:
        raise _Malformed(number, "there is no _label_cost")
    offered, probabilities = record.get("a", []), record.get("p", [])
    if (
        not (isinstance(offered, list) and isinstance(probabilities, list))
        or len(offered) > MAX_ACTIONS
    ):
        raise _Malformed(number, f"a and p must be lists of at most {MAX_ACTIONS:,} numbers")
    offered = [_whole(number, action, "an action in a") for action in offered]
    probabilities = [
        _number(number, probability, "a probability in p") for probability in probabilities
    ]
    starts = {"_label_Action": 0, "_labelIndex": 1}
    named = {_whole(number, record[k], k) + add for k, add in starts.items() if k in record}
    if len(named := named or set(offered[:1])) != 1:
        raise _Malformed(number, "_label_Action and _labelIndex + 1 must name one action")
    action = named.pop()
    if offered and (action not in offered or len(set(offered)) < len(offered)):
        raise _Malformed(number, f"a must hold the logged action, {action}, and none twice")
    if probabilities and (len(probabilities) != len(offered) or min(probabilities) < 0):
        raise _Malformed(number, "p must hold a probability for each action in a")
    if probabilities and abs(sum(probabilities) - 1) > SLACK:
        raise _Malformed(number, f"p sums to {sum(probabilities):g}, not to 1")
    listed = probabilities[offered.index(action)] if probabilities else None
    stated = record.get("_label_probability", listed)
    decision = _decision(number, action, record["_label_cost"], stated)
    if listed is not None and not math.isclose(listed, decision.propensity, rel_tol=0.01):
        raise _Malformed(number, f"_label_probability is {stated}, but p gives {listed:g}")
    dropped = _number(number, record.get("pdrop", 0), "pdrop")
    if not 0 <= dropped < 1:
        raise _Malformed(number, f"pdrop is {dropped:g}, but must be at least 0 and under 1")
    return replace(
        decision, context=context, offered=offered, probabilities=probabilities, kept=1 - dropped
    )


def _flat(value: Any, space: str) -> Iterator[tuple[tuple[str, str], float | str]]:
    """The shared features of a dsjson context. Keys that start with _ are not among them."""
    items: Iterable[tuple[str, Any]] = value.items() if isinstance(value, dict) else ()
    if isinstance(value, list):
        items = [(space if isinstance(v, dict) else f"{space}_{i}", v) for i, v in enumerate(value)]
    for name, item in items:
        if isinstance(item, dict | list) and not name.startswith("_"):
            yield from _flat(item, name)
        elif item is not None and not name.startswith("_"):
            yield (space, name), item if isinstance(item, str) else float(item)
