"""Files and frames to one `Table`."""

from __future__ import annotations

import csv
import gzip
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import fastexcel
import narwhals as nw
import numpy as np
import polars as pl
import pyarrow as pa

from revelation.arrays import Array
from revelation.errors import InputError
from revelation.tables.dates import ORDERS
from revelation.tables.parquet import from_arrow, named_paths, read_parquet
from revelation.tables.table import Table, plain_name

_TITLE_ROWS = 50
_SEPARATORS = ",;\t|"
_END = "the end of the file"
# Every line comes back as text: DuckDB's own guesses at titles and comments can drop rows.
_EVERY_LINE = """from read_csv(?, delim=?, columns=?, auto_detect=false, header=false,
    null_padding=true, quote='"', escape='"', parallel=false)"""
_KEYS = """from read_json(?, records=true, sample_size=-1, maximum_depth=2,
    map_inference_threshold=-1, field_appearance_threshold=0)"""
_SPELLINGS = "select distinct unnest(json_keys(json)) from read_json_objects(?, format='auto')"
_CELLS = "select json ->> ? from read_json_objects(?, format='auto')"
_FILLED = pl.any_horizontal(pl.all().is_not_null())
_SHEET_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}
_EXACT = ("BIGINT", "UBIGINT", "DOUBLE", "BOOLEAN")


def read_table(
    source: Any,
    wanted: Sequence[str],
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """Read a path, a dict of arrays, or any frame that Narwhals knows.

    In a text file or a sheet, the header is the first row that names the most `wanted` columns.
    """
    if isinstance(source, Table):
        return source
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if dates not in (None, *ORDERS):
        raise InputError(f"dates must be 'dmy' or 'mdy', not {dates!r}.")
    if isinstance(source, str | os.PathLike):
        names = {plain_name(name) for name in wanted if isinstance(name, str)}
        table = _file(Path(os.path.expanduser(source)), names, encoding)
    else:
        table = Table(_frame(source), polars=isinstance(source, pl.DataFrame | pl.LazyFrame))
    return replace(table, decimal=decimal, dates=dates)


def matrix_columns(matrix: Array) -> dict[str, Array]:
    """A matrix has no names, so its columns are x0, x1 and so on."""
    return {f"x{at}": column for at, column in enumerate(matrix.T)}


def _frame(source: Any) -> pl.DataFrame:
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = matrix_columns(source)
    # Narwhals refuses a pandas frame with a repeated name, or with words among a column's numbers.
    if isinstance(source, Mapping) or (hasattr(source, "iloc") and source.ndim == 2):
        return _by_column(source)
    if isinstance(source, pa.Table):
        return from_arrow(source)
    frame = nw.from_native(source, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise InputError(
            f"A log is a path, a data frame or a dict of arrays, not a {type(source).__name__}."
        )
    return frame.lazy().collect("polars").to_native()


def _by_column(source: Any) -> pl.DataFrame:
    columns = []
    for name, values in source.items():
        try:
            columns.append(_series(str(name), values))
        except (TypeError, ValueError, NotImplementedError, OverflowError) as error:
            raise InputError(f"Column {name!r} cannot be read: {error}.") from error
    if len({len(column) for column in columns}) > 1:
        lengths = ", ".join(f"{column.name!r} has {len(column)}" for column in columns)
        raise InputError(
            f"The columns differ in length: {lengths}. Give each column a value for every row."
        )
    names = _distinct([column.name for column in columns])
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if not hasattr(values, "iloc"):
        values = values.tolist() if isinstance(values, np.ma.MaskedArray) else values
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if values.ndim != 1:
        raise ValueError("it must hold one value for each row")
    if values.dtype.name == "category":
        return pl.Series(name, values.astype("string")).cast(pl.Categorical)
    if getattr(getattr(values.dtype, "pyarrow_dtype", values.dtype), "tz", None):
        return from_arrow(pa.table({name: values})).to_series()
    if values.dtype != object:
        return pl.Series(name, values)
    import pandas as pd

    mixed = pd.Series(values).infer_objects()
    return _series(name, mixed.astype("string") if mixed.dtype == object else mixed)


def _file(path: Path, wanted: set[str], encoding: str | None) -> Table:
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    parquet = kind in (".parquet", ".pq") or os.path.isdir(path)
    if not (named_paths(path) if parquet else os.path.exists(path)):
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    try:
        if parquet:
            return Table(read_parquet(path))
        if kind in (".xlsx", ".xls"):
            return _sheet(path.read_bytes(), wanted)
        with _as_utf8(path, encoding) as (database, copy):
            if kind in (".jsonl", ".ndjson", ".json"):
                return Table(_records(database, copy))
            return _lines(database, copy, wanted)
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text. "
            "Name its encoding with --encoding (encoding= in Python), such as cp1252 or utf-16."
        ) from error
    except InputError:
        raise
    # Each reader has its own family of errors, and all of them mean the same here.
    except Exception as error:
        cause = " ".join(str(error).split("\n\n")[0].splitlines()[:3])
        cause = re.sub(r'^[\w ]+ Error: | in file "[^"]*"', "", cause)
        raise InputError(f"{path.name} could not be read: {cause[:300]}") from error


@contextmanager
def _as_utf8(path: Path, encoding: str | None) -> Iterator[tuple[Any, Path]]:
    """DuckDB knows few encodings and takes a name for a pattern, so it gets a plain copy."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with TemporaryDirectory() as folder, duckdb.connect() as database:
        copy = Path(folder, "log")
        with (
            opener(path, "rt", encoding=encoding or "utf-8-sig") as text,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            out.write(text.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(text, out)
        # In Jupyter without ipywidgets there is no bar, and DuckDB refuses even to turn it off.
        with suppress(duckdb.InvalidInputException):
            database.execute("set enable_progress_bar=false")
        yield database, copy


def _records(database: Any, copy: Path) -> pl.DataFrame:
    """Numbers and truth values stay so. Any other column is text, as it would be in a CSV."""
    if not copy.stat().st_size:
        return pl.DataFrame()
    records = database.sql(_KEYS, params=[str(copy)])
    kinds = [str(kind) if str(kind) in _EXACT else "VARCHAR" for kind in records.types]
    columns = dict(zip(records.columns, kinds, strict=True))
    frame = database.sql("from read_json(?, columns=?)", params=[str(copy), columns]).pl()
    # DuckDB renames a key that differs from another only in case, and then finds no cell for it.
    keys = sorted(key for (key,) in database.execute(_SPELLINGS, [str(copy)]).fetchall())
    frame = frame.drop(set(frame.columns) - set(keys))

    def cells(key: str) -> pl.Series:
        pointer = "/" + key.replace("~", "~0").replace("/", "~1")
        return database.sql(_CELLS, params=[pointer, str(copy)]).pl().to_series().alias(key)

    for name, times in Counter(map(plain_name, keys)).items():
        if times > 1:
            alike = pl.DataFrame([cells(key) for key in keys if plain_name(key) == name])
            # Keys that share a row are separate columns, as they would be in a header.
            if (alike.select(pl.all().is_not_null()).sum_horizontal() <= 1).all():
                frame = frame.drop(alike.columns, strict=False)
                alike = alike.select(pl.coalesce(pl.all()))
            frame = frame.with_columns(alike)
    return frame


def _lines(database: Any, copy: Path, wanted: set[str]) -> Table:
    # The header settles the separator. A sniffer goes by the rows, and takes decimal commas for it.
    with copy.open(encoding="utf-8") as text:
        lines = list(islice(filter(str.strip, text), _TITLE_ROWS))
    tops = {mark: list(csv.reader(lines, delimiter=mark)) or [[]] for mark in _SEPARATORS}
    separator = max(tops, key=lambda mark: max(_fits(tops[mark], wanted)))
    # DuckDB ends quietly at a quote that is never closed, so it must be seen to reach this line.
    with copy.open("a", encoding="utf-8", newline="") as out:
        out.write(f"\n{_END}\n")
    # Spare columns catch the cells of a row that is too long, so that it can be named.
    columns = {f"c{at}": "VARCHAR" for at in range(max(map(len, tops[separator])) + 8)}
    every = _trimmed(database.sql(_EVERY_LINE, params=[str(copy), separator, columns]).pl())
    filled = every.select(_FILLED).to_series()
    cells = every.filter(filled)
    if cells.is_empty() or cells[-1, 0] != _END:
        raise InputError(
            f"A quote opens in line {len(cells)} or the next, not counting empty ones, and is "
            "never closed. "
            "Close it, or remove it."
        )
    cells = cells.head(-1)
    if cells.is_empty():
        return Table(pl.DataFrame(), separator=separator)
    at = _header(cells, wanted)
    blank = int((~filled[filled.arg_true()[at] :]).sum())
    return Table(_named(cells.row(at), cells.slice(at + 1)), separator=separator, blank=blank)


def _sheet(book: bytes, wanted: set[str]) -> Table:
    """Every sheet as text to find the header, and then its sheet with the numbers as they are."""

    reader = fastexcel.read_excel(book)
    texts = {name: _sheet_text(reader, name) for name in reader.sheet_names}
    sheets = {name: cells for name, (cells, _) in texts.items() if len(_filled(cells)) > 1}
    if not sheets:
        return Table(pl.DataFrame())
    named = {name: max(_fits(c.head(_TITLE_ROWS).rows(), wanted))[0] for name, c in sheets.items()}
    best, *rivals = (name for name in named if named[name] == max(named.values()))
    if rivals and named[best] == len(wanted):
        raise InputError(
            f"The sheets {best!r} and {rivals[0]!r} both have the log's columns. "
            "Put the whole log on one sheet, in a workbook with no other like it."
        )
    cells = sheets[best]
    at = _header(cells, wanted)
    if at + 1 == len(cells):
        return Table(pl.DataFrame())
    errors = {place: shown.slice(at + 1) for place, shown in texts[best][1].items()}
    # Among numbers #N/A is an empty cell, and they stay exact whatever the decimal mark.
    broken = {
        cells.columns[place]: "string" for place, shown in errors.items() if (shown != "#N/A").any()
    }
    body = pl.read_excel(
        book,
        sheet_name=best,
        has_header=False,
        infer_schema_length=None,
        drop_empty_rows=False,
        drop_empty_cols=False,
        raise_if_empty=False,
        read_options={"skip_rows": at + 1, "dtypes": broken},
    )
    for place, shown in errors.items():
        if (column := body.to_series(place)).dtype == pl.String:
            body.replace_column(place, column.fill_null(shown))
    rows = _filled(body)
    return Table(_named(cells.row(at), rows), blank=len(body) - len(rows))


def _sheet_text(reader: Any, name: str) -> tuple[pl.DataFrame, dict[int, pl.Series]]:
    """A sheet's cells, and by column its errors such as #DIV/0!, which the cells leave empty."""
    sheet = reader.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    cells, failed = sheet.to_arrow_with_errors()
    errors = defaultdict[int, list[str | None]](lambda: [None] * len(cells))
    for error in failed.errors if failed else ():
        row, place = error.offset_position
        if code := re.search(r"Error\((\w+)\)", error.detail):
            errors[place][row] = _SHEET_ERRORS.get(code[1], f"#{code[1].upper()}!")
    return _trimmed(pl.DataFrame(cells)), {at: pl.Series(shown) for at, shown in errors.items()}


def _trimmed(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))


def _filled(cells: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that have nothing in them."""
    if not cells.width:
        return cells
    return _trimmed(cells).filter(_FILLED)


def _fits(rows: Sequence[Sequence[str | None]], wanted: set[str]) -> list[tuple[int, ...]]:
    """How good a header each row is. Of equally good ones the first is best."""
    filled = [[plain_name(cell) for cell in row if cell] for row in rows]
    return [
        (len(wanted.intersection(row)), min(len(row), 2), -at, len(row))
        for at, row in enumerate(filled)
    ]


def _header(cells: pl.DataFrame, wanted: set[str]) -> int:
    """The header's row. What is above it is a title, unless it looks like the rows below."""
    top = cells.head(_TITLE_ROWS + 1).rows()
    at = -max(_fits(top[:_TITLE_ROWS], wanted))[2]
    shapes = [[cell and cell[-1].isdigit() for cell in row] for row in top]
    for row, shape in zip(top[:at], shapes, strict=False):
        if any(shape) and shape in shapes[at + 1 :]:
            raise InputError(
                f"There is a row of data above the header: {[cell for cell in row if cell]}. "
                "Move the header to the top."
            )
    return at


def _named(header: Sequence[str | None], body: pl.DataFrame) -> pl.DataFrame:
    last = max(position for position, name in enumerate(header) if name)
    for column in body.get_columns()[last + 1 :]:
        for row in column.is_not_null().arg_true().head(1):
            raise InputError(
                f"Row {row + 1} has more cells than the header: {column[row]!r} is under no "
                "name. A cell that holds the separator needs quotes."
            )
    body = body.select(body.columns[: last + 1])
    body.columns = _distinct([name or "unnamed" for name in header[: last + 1]])
    return body


def _distinct(names: list[str]) -> list[str]:
    """Pad repeated names with spaces, so that they stay apart and `Table.find` sees the clash."""
    times = Counter(names)
    return [name + " " * (at + 1) if times[name] > 1 else name for at, name in enumerate(names)]
