"""SQL expressions over a log's columns. They can compute on one row, and do nothing else."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import duckdb
import polars as pl

from revelation.errors import InputError

MAX_LENGTH = 20_000
_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "python_enable_replacements": False,
    "autoload_known_extensions": False,
    "threads": 1,
    "default_collation": "nocase",
}
_NODES = {"BETWEEN", "CASE", "CAST", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT"}
_NODES |= {"FUNCTION", "OPERATOR", "TYPE"}
FUNCTIONS = (
    *("abs", "ceil", "ceiling", "floor", "round", "round_even", "trunc", "sign", "mod"),
    *("exp", "ln", "log", "log2", "log10", "pow", "power", "sqrt", "sin", "cos", "tanh", "pi"),
    *("greatest", "least", "nullif", "if", "isnan", "isfinite"),
    *("lower", "upper", "trim", "length", "left", "right", "substr", "substring"),
    *("contains", "starts_with", "ends_with", "year", "month", "day", "dayofweek", "hour"),
)


@dataclass(frozen=True)
class Expression:
    """A checked expression. `label` says in messages what it is for, such as "Policy 'up'"."""

    text: str
    label: str
    columns: tuple[str, ...]

    @classmethod
    @lru_cache(maxsize=256)  # Each pass over a log asks again, and a database is slow to open.
    def parse(cls, text: str, label: str) -> Expression:
        if len(text) > MAX_LENGTH:
            raise InputError(f"{label} has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
        with _database(f"{label} does not parse: {text[:200]!r}") as database:
            duckdb.SQLExpression(text)
            tree = database.execute("select json_serialize_sql(?)", [f"select {text}"]).fetchall()
            nodes = list(_nodes(json.loads(tree[0][0])["statements"][0]["node"]["select_list"]))
        for node in nodes:
            function = node.get("function_name", "").lower()
            if node["class"] == "PARAMETER":
                raise InputError(f"{label} does not parse: write amounts with no currency sign.")
            named = re.search(r"\w", function)  # Operators are functions too.
            if node["class"] not in _NODES or (named and function not in FUNCTIONS):
                raise InputError(
                    f"{label} uses {function or node['class'].lower()}, but may only compute on "
                    f"a row's own columns, with operators, CASE, coalesce, {', '.join(FUNCTIONS)}."
                )
            if node.get("alias"):
                raise InputError(
                    f"{label} does not parse: {node['alias']!r} follows no operator. "
                    "Put a name with spaces in double quotes."
                )
        names = (".".join(n["column_names"]) for n in nodes if n["class"] == "COLUMN_REF")
        return cls(text, label, tuple({name.lower(): name for name in names}.values()))

    def evaluate(self, columns: Mapping[str, pl.Series], rows: int) -> pl.Series:
        """One value a row. `columns` holds each of `self.columns`."""
        frame = pl.DataFrame(dict(columns) or {"row": [0]})
        with _database(f"{self.label} cannot be computed: {self.text[:200]!r}") as database:
            # The one allowed function that the collation does not reach.
            database.execute("create macro ends_with(a, b) as suffix(lower(a), lower(b))")
            result = database.from_arrow(frame.to_arrow()).select(duckdb.SQLExpression(self.text))
            values = result.pl().to_series()
        return values if columns else values.new_from_index(0, rows)


@contextmanager
def _database(failure: str) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with duckdb.connect(config=_SEALED) as database:
            database.execute("set TimeZone = 'UTC'; set lock_configuration = true")
            yield database
    except (duckdb.Error, LookupError, RecursionError, TypeError, UnicodeError) as error:
        cause = re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0])
        raise InputError(f"{failure} ({cause[:200]}).") from error


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            if "class" in item:
                yield item
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item
