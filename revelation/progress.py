"""A progress bar on standard error, shown only to a person and only for long work."""

from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")
_bar: ContextVar[Progress | None] = ContextVar("bar", default=None)


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield the items while a bar advances. Nested loops add a line to the same display."""
    outer = _bar.get()
    console = Console(stderr=True, force_jupyter=False)
    bar = outer or Progress(console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task(description, total=len(items))
    _bar.set(bar)
    bar.start()
    try:
        for item in items:
            yield item
            bar.advance(task)
    finally:
        bar.remove_task(task)
        _bar.set(outer)
        if outer is None:
            bar.stop()
