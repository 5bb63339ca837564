"""The `revelation` command. Bad input exits with 2, and a fit that failed with 1."""

import gc
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Parameter
from platformdirs import user_cache_dir

from revelation.cli.decide import design, optimize, sensitivity
from revelation.cli.evaluate import demand, demo, evaluate, open_saved
from revelation.cli.prove import prove
from revelation.errors import ConvergenceError, InputError

_DAMAGED_ENTRY = re.compile(r"Error reading persistent compilation cache entry for '([^']*)'")

app = App(
    name="revelation",
    help="What a new pricing policy would earn: what the log identifies, and what the prior adds.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for command in (demo, evaluate, demand, optimize, design, sensitivity, prove):
    app.command(command)
app.command(open_saved, name="open")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except (CycloptsError, InputError, ConvergenceError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1 if isinstance(error, ConvergenceError) else 2


def run() -> int:
    """`main`, as a process of its own: it keeps compiled models between runs, and obeys Ctrl-C."""
    gc.set_threshold(200_000)  # Importing and tracing make many objects, and almost no garbage.
    with suppress(OSError):
        cache = user_cache_dir("revelation", ensure_exists=True)
        if os.access(cache, os.W_OK):
            os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", cache)
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
            warnings.filterwarnings("always", _DAMAGED_ENTRY.pattern)
            warnings.showwarning = partial(_mend_cache, Path(cache), warnings.showwarning)
    try:
        return main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr, flush=True)
        os._exit(130)  # A plain exit would wait for the threads that are still fitting.


def _mend_cache(cache: Path, show: Callable[..., None], message: Any, *details: Any) -> None:
    """Show a warning, unless it is of an entry that was cut short, as Ctrl-C can leave one.

    JAX then compiles afresh, but would never write over the entry. It names only the function.
    """
    damaged = _DAMAGED_ENTRY.match(str(message))
    entries = list(cache.glob(f"{damaged[1]}-*")) if damaged else []
    for entry in entries:
        with suppress(OSError):
            entry.unlink()
    if not entries:
        show(message, *details)
