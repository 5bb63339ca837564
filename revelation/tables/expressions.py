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

MAX_LENGTH, MAX_DEPTH = 20_000, 1_000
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
#: The functions whose first argument is text. `~~` is LIKE.
_OF_TEXT = {"lower", "upper", "trim", "length", "left", "right", "substr", "substring"}
_OF_TEXT |= {"contains", "starts_with", "ends_with", "~~", "!~~", "~~*", "!~~*"}
_TEXT_TYPES = {"varchar", "text", "string", "char", "bpchar"}
#: What some functions mean here. DuckDB's own `ends_with` escapes the collation, and its others
#: pass over an empty cell, which would quietly give that row another price.
_MEANINGS = {
    "ends_with": "suffix(lower({0}), lower({1}))",
    "if": "case {0}::boolean when true then {1} when false then {2} end",
    "greatest": "list_reduce([{all}], lambda x, y: case when x < y then y when x >= y then x end)",
    "least": "list_reduce([{all}], lambda x, y: case when x > y then y when x <= y then x end)",
}
_AS_TEXT = "{} as text"


@dataclass(frozen=True)
class Expression:
    """A checked expression. `label` says in messages what it is for, such as "Policy 'up'"."""

    text: str
    label: str
    columns: tuple[str, ...]
    #: The columns that it takes as text, where a number keeps the zeros that it was written with.
    as_text: tuple[str, ...] = ()
    #: What is run, where that is not `text`, and the macros that it needs.
    sql: str | None = None
    macros: str = ""

    @classmethod
    @lru_cache(maxsize=256)  # Each pass over a log asks again, and a database is slow to open.
    def parse(cls, text: str, label: str) -> Expression:
        if len(text) > MAX_LENGTH:
            raise InputError(
                f"{label} has {len(text):,} characters; the limit is {MAX_LENGTH:,}. "
                "Compute it as a column of the log instead."
            )
        with _database(f"{label} does not parse: {text[:200]!r}") as database:
            duckdb.SQLExpression(text)
            tree = database.execute("select json_serialize_sql(?)", [f"select {text}"]).fetchall()
            objects = _objects(tree[0][0])
            nodes = [node for node in objects if "class" in node]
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
        # A margin's columns are features in this order, which a saved fit's fingerprint holds.
        names = {_name(n).lower(): _name(n) for n in reversed(nodes) if n["class"] == "COLUMN_REF"}
        texts = [n for n in _taken_as_text(objects) if n["class"] == "COLUMN_REF"]
        as_text = tuple({names[_name(node).lower()] for node in texts})
        sql = _rewritten(text, texts, [n for n in nodes if n["class"] == "CONSTANT"])
        return cls(text, label, tuple(names.values()), as_text, sql, _macros(nodes))

    def evaluate(
        self,
        columns: Mapping[str, pl.Series],
        rows: int,
        written: Mapping[str, pl.Series] | None = None,
    ) -> pl.Series:
        """One value a row. `columns` holds each of `self.columns`, and `written` some as typed."""
        texts = {
            _AS_TEXT.format(name): _as_text(columns[name], (written or {}).get(name))
            for name in self.as_text
        }
        frame = pl.DataFrame({**columns, **texts} or {"row": [0]})
        failure = f"{self.label} cannot be computed: {self.text[:200]!r}"
        # The query around the expression, and its macros, add levels that the user did not write.
        with _database(failure, 2 * MAX_DEPTH) as database:
            database.execute(self.macros)
            expression = duckdb.SQLExpression(self.sql or self.text).alias("value")
            values = database.from_arrow(frame.to_arrow()).select(expression).pl().to_series()
        return values if columns else values.new_from_index(0, rows)


@contextmanager
def _database(failure: str, depth: int = MAX_DEPTH) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with duckdb.connect(config=_SEALED) as database:
            database.execute(f"set max_expression_depth = {depth}")
            database.execute("set TimeZone = 'UTC'; set lock_configuration = true")
            yield database
    except (duckdb.Error, LookupError, RecursionError, TypeError, UnicodeError) as error:
        cause = re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0])
        raise InputError(f"{failure} ({cause[:200]}).") from error


def _objects(tree: str) -> list[dict[str, Any]]:
    """A JSON text's objects, with each inner one replaced by its place in the list.

    A long sum nests deeper than Python's own reader can go.
    """
    objects: list[dict[str, Any]] = []
    unclosed = [""]
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|[{}]|[^"{}]+', tree):
        if token == "{":
            unclosed.append("")
        unclosed[-1] += token
        if token == "}":
            objects.append(json.loads(unclosed.pop()))
            unclosed[-1] += str(len(objects) - 1)
    if objects[-1]["error"]:
        raise duckdb.ParserException(objects[-1]["error_message"])
    return objects


def _name(column: dict[str, Any]) -> str:
    return ".".join(column["column_names"])


def _taken_as_text(objects: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for node in objects:
        if node.get("function_name", "").lower() in _OF_TEXT and node["arguments"]:
            yield objects[objects[node["arguments"][0]]["expression"]]
        elif "type_expr" in node and objects[node["type_expr"]]["type_name"].lower() in _TEXT_TYPES:
            yield objects[node["child"]]


def _as_text(column: pl.Series, written: pl.Series | None) -> pl.Series:
    if not column.dtype.is_numeric():
        return column
    text = column.cast(pl.String)
    if written is None:
        return text
    return written.zip_with(written.str.contains(r"^\d+$").fill_null(False), text)


def _rewritten(text: str, texts: list[dict[str, Any]], constants: list[dict[str, Any]]) -> str:
    """Point `texts` at their own columns, and make each decimal a float.

    A whole number times DuckDB's exact decimals runs out of digits within a few factors.
    """
    sql = f"select {text}".encode()
    for node in sorted([*texts, *constants], key=lambda node: -node["query_location"]):
        start = node["query_location"]
        end = start + node["query_location_length"]
        if node["class"] == "COLUMN_REF":
            new = (' "' + _AS_TEXT.format(_name(node)).replace('"', '""') + '" ').encode()
        else:
            new = re.sub(rb"^[-\s]*\d*\.\d*$", rb"\g<0>e0", sql[start:end])
        sql = sql[:start] + new + sql[end:]
    return sql.decode().removeprefix("select ")


def _macros(nodes: list[dict[str, Any]]) -> str:
    """A macro takes a fixed number of arguments, so there is a form for each number in use."""
    macros = []
    for function, meaning in _MEANINGS.items():
        calls = (node for node in nodes if node.get("function_name", "").lower() == function)
        forms = []
        for size in {len(call["arguments"]) for call in calls}:
            names = [f"a{at}" for at in range(size)]
            listed = ", ".join(names)
            forms.append(f"({listed}) as {meaning.format('a0', 'a1', 'a2', all=listed)}")
        macros += [f'create macro "{function}"{", ".join(forms)};'] * bool(forms)
    return "".join(macros)
