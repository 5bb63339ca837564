"""A progress bar on standard error, shown only to a person and only for long work."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Sequence[T], description: str) -> Iterable[T]:
    """The items, with a bar in a terminal or a notebook once they have taken a second."""
    watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    return tqdm(items, description, leave=False, delay=1) if watched else items
