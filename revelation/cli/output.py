"""Results to standard output, as text or as JSON."""

import json as json_module
from typing import Any

from rich.console import Console


def show(result: Any, json: bool) -> None:
    """Print anything that is `Displayed` and has `to_dict`. With JSON, notes go to stderr too."""
    if not json:
        console = Console()
        console.width = console.width if console.is_terminal else 100
        console.print(result)
        return
    found = result.to_dict()
    print(json_module.dumps(found, indent=1, allow_nan=False))
    for note in found.get("notes", ()):
        Console(stderr=True).print(f"Note: {note}", markup=False, highlight=False, emoji=False)
