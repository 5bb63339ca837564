"""A progress bar on standard error, shown only to a person and only for long work."""

import sys
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")
#: Seconds before a bar first shows, and between two drawings of it.
DELAY, _PAUSE = 1.0, 0.1


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """The items, with a bar in a terminal or a notebook once they have taken a second.

    Rich's live display needs ipywidgets in Jupyter, and takes over the standard streams. So each
    bar is one write over the same line, which nested loops and threads can share.
    """
    if not ("ipykernel" in sys.modules or sys.stderr.isatty()):
        yield from items
        return
    console = Console(stderr=True, force_jupyter=False)
    bar = Progress(console=console)
    task = bar.add_task(description, total=len(items))
    due, drawn = monotonic() + DELAY, False
    try:
        for item in items:
            if monotonic() >= due:
                with console.capture() as line:
                    console.print(bar.get_renderable(), width=console.width - 1, justify="left")
                print("\r" + line.get().rstrip("\n"), end="", file=sys.stderr, flush=True)
                due, drawn = monotonic() + _PAUSE, True
            yield item
            bar.advance(task)
    finally:
        if drawn:
            print("\r" + " " * (console.width - 1), end="\r", file=sys.stderr, flush=True)
