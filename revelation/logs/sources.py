"""Files and frames to one `Table`."""

from __future__ import annotations

import gzip
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import polars as pl

from revelation.errors import InputError
from revelation.logs.table import Table, plain_name

_TITLE_ROWS = 50
# Every line comes back as text: DuckDB's own guesses at titles and comments can drop rows.
_EVERY_LINE = """from read_csv(?, delim=?, columns=?, auto_detect=false, header=false,
    null_padding=true, quote='"', escape='"', parallel=false)"""


def read_table(
    source: Any, wanted: Sequence[str], encoding: str | None = None, decimal: str | None = None
) -> Table:
    """Read a path, a pandas or Polars frame, or a dict of arrays.

    In a text file or a sheet, the header is the first row that names the most `wanted` columns.
    """
    if isinstance(source, Table):
        return source
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    separator = ","
    if isinstance(source, str | os.PathLike):
        frame, separator = _file(Path(source).expanduser(), wanted, encoding)
    else:
        frame = _frame(source)
    return Table(frame, decimal, separator, polars=isinstance(source, pl.DataFrame | pl.LazyFrame))


def _frame(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not isinstance(source, Mapping) and not hasattr(source, "iloc"):
        raise InputError(
            f"A log is a path, a data frame or a dict of arrays, not a {type(source).__name__}."
        )
    columns = [_series(str(name), values) for name, values in source.items()]
    if len({len(column) for column in columns}) > 1:
        lengths = ", ".join(f"{column.name!r} has {len(column)}" for column in columns)
        raise InputError(f"The columns differ in length: {lengths}.")
    names = _distinct([column.name for column in columns])
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if not hasattr(values, "iloc"):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if values.ndim != 1:
        raise InputError(f"Column {name!r} must hold one value for each row.")
    if values.dtype != object:
        return pl.Series(name, values)
    import pandas as pd

    mixed = pd.Series(values).infer_objects()
    return pl.Series(name, mixed.astype("string") if mixed.dtype == object else mixed)


def _file(path: Path, wanted: Sequence[str], encoding: str | None) -> tuple[pl.DataFrame, str]:
    if not path.exists():
        raise InputError(f"There is no file {str(path)!r}.")
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if path.is_dir():
            return pl.read_parquet(sorted(path.rglob("*.parquet")), glob=False), ","
        if kind in (".parquet", ".pq"):
            return pl.read_parquet(path, glob=False), ","
        if kind in (".jsonl", ".ndjson"):
            return pl.read_ndjson(path.read_bytes(), infer_schema_length=None), ","
        if kind in (".xlsx", ".xls"):
            cells = pl.read_excel(path, has_header=False, infer_schema_length=0)
            return _under_header(cells, wanted), ","
        cells, separator = _text_cells(path, encoding)
        return _under_header(cells, wanted), separator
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
        raise InputError(f"{path.name} could not be read: {cause}") from error


def _text_cells(path: Path, encoding: str | None) -> tuple[pl.DataFrame, str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with TemporaryDirectory() as folder, duckdb.connect() as database:
        # DuckDB knows few encodings and takes a name for a pattern, so it gets a plain copy.
        copy = Path(folder, "log.csv")
        with (
            opener(path, "rt", encoding=encoding or "utf-8-sig") as text,
            copy.open("w", encoding="utf-8") as out,
        ):
            shutil.copyfileobj(text, out)
        if not copy.stat().st_size:
            return pl.DataFrame(), ","
        database.execute("set enable_progress_bar=false")
        sniff = "select Delimiter, len(Columns) from sniff_csv(?, null_padding=true)"
        [(separator, width)] = database.sql(sniff, params=[str(copy)]).fetchall()
        # Spare columns catch the cells of a row that is too long, so that it can be named.
        columns = {f"c{at}": "VARCHAR" for at in range(width + 8)}
        return database.sql(_EVERY_LINE, params=[str(copy), separator, columns]).pl(), separator


def _under_header(cells: pl.DataFrame, wanted: Sequence[str]) -> pl.DataFrame:
    """Name the columns, and leave out the title above the header and rows with nothing in them."""
    if cells.width:
        cells = cells.select(pl.all().cast(pl.String).str.strip_chars().replace("", None))
        cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
    if cells.is_empty():
        return pl.DataFrame()
    names = {plain_name(name) for name in wanted}
    top = [[cell for cell in row if cell] for row in cells.head(_TITLE_ROWS).rows()]
    fit = [(len(names & set(map(plain_name, row))), len(row) > 1) for row in top]
    at = fit.index(max(fit))
    header, body = cells.row(at), cells.slice(at + 1)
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
    return [
        name + " " * (at + 1) if names.count(name) > 1 else name for at, name in enumerate(names)
    ]
