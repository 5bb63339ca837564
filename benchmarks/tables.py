"""Keep a benchmark's rows in results/, and print them as a Markdown table."""

import json
from pathlib import Path

RESULTS = Path(__file__).with_name("results")


def record(name, rows):
    """`rows` are dicts with the same keys."""
    rows = [
        {key: float(f"{x:.3g}") if isinstance(x, float) else x for key, x in row.items()}
        for row in rows
    ]
    lines = ",\n".join(map(json.dumps, rows))
    (RESULTS / f"{name}.json").write_text(f"[\n{lines}\n]\n")
    for line in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(map(str, line)), "|")
