"""The claims in a user's own Python file."""

from __future__ import annotations

import runpy
import sys
import traceback
from collections import deque
from collections.abc import Iterator, Mapping, ValuesView
from contextlib import redirect_stdout
from itertools import chain, starmap
from pathlib import Path
from types import GeneratorType
from typing import Any

from revelation.errors import InputError
from revelation.proofs.catalogue import Claim
from revelation.proofs.derivation import Derivation

_LAZY = (GeneratorType, map, filter, zip, chain, starmap)


def claims_in(path: str | Path) -> dict[str, Claim]:
    """Run a Python file, and give a claim for each `Derivation` and `Claim` that it names.

    They may be in lists, tuples and dicts. What the file prints goes to the standard error.
    """
    seen: set[int] = set()
    named = (
        pair for name, value in _run(Path(path)).items() for pair in _within(name, value, seen)
    )
    proofs = [(f"{path}:{name}", proof) for name, proof in named]
    if not proofs:
        raise InputError(
            f"{path} names no derivation, so nothing would be checked. At its top level, assign "
            "each Derivation or Claim to a name, or put them in a list."
        )
    return {
        name: Claim(name, proof.statement, proof.derivations)
        if isinstance(proof, Claim)
        else Claim(name, proof.title, [proof])
        for name, proof in proofs
    }


def _run(path: Path) -> dict[str, Any]:
    """The file's top-level names. As for a script, it can import the modules beside it."""
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"{path} is not a Python file. Give the path of a .py file that exists.")
    modules, search = set(sys.modules), list(sys.path)
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):
            return runpy.run_path(str(path))
    # A file that exits with 0 must not look like a proof that holds.
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        where = f"{path}{lines[-1] if lines else ''}"
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path[:] = search
        # The next file may have a module of the same name beside it.
        for name in set(sys.modules) - modules:
            if str(Path(getattr(sys.modules[name], "__file__", None) or "").parent) == folder:
                del sys.modules[name]


def _within(name: str, value: Any, seen: set[int]) -> Iterator[tuple[str, Claim | Derivation]]:
    if name.startswith("__") or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, Claim | Derivation):
        yield name, value
    elif isinstance(value, _LAZY) and getattr(value, "gi_frame", True):
        kind = type(value).__name__
        raise InputError(f"{name} is a {kind}, which may hide derivations. Make it a list.")
    elif isinstance(value, Mapping | list | tuple | deque | ValuesView):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _within(f"{name}[{key!r}]", item, seen)
