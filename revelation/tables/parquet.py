"""Parquet files, folders and patterns, through Arrow's dataset reader, which pandas uses too."""

from __future__ import annotations

import os
import re
from glob import glob
from pathlib import Path

import polars as pl
import pyarrow as pa

#: Arrow's own rule for a folder. Spark, for one, keeps unfinished parts in _temporary.
_HIDDEN = ("_", ".")


def named_paths(given: str | os.PathLike[str]) -> list[Path]:
    """The file or folder of this name, or else the files that match it as a pattern."""
    path = Path(os.path.expanduser(given))
    if os.path.exists(path):
        return [path]
    return [
        file
        for file in sorted(map(Path, glob(str(path), recursive=True)))
        if file.is_file() and not any(name.startswith(_HIDDEN) for name in _below(path, file))
    ]


def read_parquet(path: Path) -> pl.DataFrame:
    """Every column of any part, and one of text for each folder such as region=north."""
    from pyarrow import dataset  # It imports pandas, which is slow.

    source = str(path) if path.exists() else list(map(str, named_paths(path)))
    parts = list(dataset.dataset(source).get_fragments())
    if not parts:
        return pl.DataFrame()
    # Left to itself, Arrow goes by the first part, and drops the columns that only others have.
    stored = pa.unify_schemas([p.physical_schema for p in parts], promote_options="permissive")
    folders = (name for part in parts for name in _below(path, Path(part.path).parent))
    keys = dict.fromkeys(name.partition("=")[0] for name in folders if "=" in name)
    added = pa.schema([(key, pa.string()) for key in keys if key not in stored.names])
    hive = dataset.partitioning(added, flavor="hive")
    whole = dataset.dataset(source, pa.schema([*stored, *added]), partitioning=hive)
    return from_arrow(whole.to_table())


def from_arrow(table: pa.Table) -> pl.DataFrame:
    """Polars has no zone for an offset such as +05:30, so those times are moved to UTC."""
    for at, column in enumerate(table.schema):
        if re.fullmatch(r"[+-]\d\d:(?!00)\d\d", getattr(column.type, "tz", None) or ""):
            moved = table.column(at).cast(pa.timestamp(column.type.unit, "UTC"))
            table = table.set_column(at, column.name, moved)
    return pl.DataFrame(table)


def _below(given: Path, found: Path) -> list[str]:
    """The names in a path that were found, and not typed."""
    return [name for name in found.parts if name not in given.parts]
