"""Every file that we write: whole or not at all, and never over an input."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from revelation.errors import InputError
from revelation.tables.parquet import named_paths

Place = str | os.PathLike[str]

_FORMULA = r"^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?[0-9]+(?:\.[0-9]+)?$"


def check_outputs(
    outputs: Iterable[tuple[Place | None, str]], inputs: Iterable[Place | None]
) -> None:
    """Every output of a command, with its suffix, against every input and every other output."""
    sources, targets = list(inputs), set[Path]()
    for path, suffix in outputs:
        if path:
            if (target := writable(path, sources, suffix)) in targets:
                raise InputError(f"{str(path)!r} is named for two outputs. Give each its own file.")
            targets.add(target)


def writable(path: Place, inputs: Iterable[Place | None] = (), suffix: str = "") -> Path:
    """The file that `path` names, if we may write it. Call this before any long work.

    A required `suffix` keeps an output off a log even where the log's path is not known.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a file's name to write to, not a {type(path).__name__}.")
    with _refusing(path):
        target = Path(os.path.realpath(os.path.expanduser(path)))
        for source in (file for given in inputs if given for file in named_paths(given)):
            if target.exists() and target.samefile(source):
                raise InputError(f"{str(path)!r} is an input. Write to another file.")
            if source.resolve() in target.parents:  # It would be read as a part of the log.
                raise InputError(f"{str(path)!r} is in a folder that is an input. Write elsewhere.")
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(
                f"{str(path)!r} cannot be written: it is no writable file. Choose another path."
            )
        if not target.parent.is_dir():
            raise InputError(
                f"{str(path)!r} cannot be written: its folder does not exist. "
                "Make the folder first."
            )
        if not target.name.lower().endswith(suffix):
            raise InputError(f"{str(path)!r} must end in {suffix}.")
        TemporaryDirectory(prefix=".", dir=target.parent).cleanup()
    return target


@contextmanager
def atomic(path: Place, inputs: Iterable[Place | None] = ()) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` only if the block succeeds."""
    target = writable(path, inputs)
    with _refusing(path), TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def write_csv(frame: pl.DataFrame, path: Place, inputs: Iterable[Place | None] = ()) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    texts = pl.col(pl.String), pl.col(pl.Categorical), pl.col(pl.Enum)
    body = frame.with_columns(_inert(text.cast(pl.String)) for text in texts)
    names = pl.DataFrame({"name": frame.columns}).select(_inert(pl.col("name")))
    with atomic(path, inputs) as draft, draft.open("wb") as out:
        names.transpose().write_csv(out, include_header=False)
        body.write_csv(out, include_header=False)


def _inert(text: pl.Expr) -> pl.Expr:
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(risky).then("'" + text).otherwise(text).name.keep()


@contextmanager
def _refusing(path: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{str(path)!r} cannot be written: {error.strerror or error}.") from error
