"""Results to standard output, as text or as JSON, and to files."""

import io
import json as json_module
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter
from rich.console import Console

import revelation as rv
from revelation.display import WIDTH


@Parameter(name="*", group="Files to write")
@dataclass(frozen=True, kw_only=True)
class FileFlags:
    """
    Parameters
    ----------
    report
        FILE.html: one self-contained page, for a reader who is no statistician.
    save
        FILE.nc: the result and its fit, for --fit and for revelation open. It holds no rows.
    save_rows
        With --save, also keep the price log in the file, with all its columns.
    """

    report: Path | None = None
    save: Path | None = None
    save_rows: bool = False

    def check(self, *inputs: Path | None, output: Path | None = None) -> None:
        """Refuse a bad path now, before the long work. `output` is the command's own, if any."""
        from revelation.tables.writing import check_outputs

        if self.save_rows and not self.save:
            raise rv.InputError("--save-rows needs --save FILE.nc.")
        check_outputs([(self.report, ".html"), (self.save, ".nc"), (output, "")], inputs)

    def write(self, result: Any) -> None:
        """Call this after `show`, so that a full disk does not cost the answer too."""
        if self.save:
            rv.save(result, self.save, rows=self.save_rows)
        if self.report:
            rv.report(result, self.report)


@Parameter(name="*", group="Prices to write")
@dataclass(frozen=True, kw_only=True)
class PriceFlags:
    """
    Parameters
    ----------
    output
        Write each customer's id and price to this CSV file. With --by and no --id, the table.
    id
        The column with the ids.
    apply
        The file of new customers to price. Default: the log's own rows.
    """

    output: Path | None = None
    id: str | None = None
    apply: Path | None = None

    def check(self, by: str | None) -> None:
        """Refuse before the long work."""
        whole = self.output and (self.id or (by and not self.apply))
        if (self.output or self.id or self.apply) and not whole:
            raise rv.InputError("To write prices, give --output and --id.")

    def write(self, found: Any, log: Path | None, **spelling: str | None) -> None:
        import polars as pl

        from revelation.tables.writing import write_csv

        if self.output and self.id:
            if not (customers := self.apply or log):
                raise rv.InputError("Name the file of customers to price with --apply.")
            found.policy.write(customers, self.output, id=self.id, **spelling)
        elif self.output:
            write_csv(pl.from_pandas(found.table), self.output, [log])


def show(result: Any, json: bool) -> None:
    """Print anything that is `Displayed` and has `to_dict`. With JSON, notes go to stderr too."""
    if not json:
        if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be in any script.
            sys.stdout.reconfigure(errors="backslashreplace")
        console = Console()
        console.width = console.width if console.is_terminal else WIDTH
        console.print(result)
        return
    answer = result.to_dict()
    print(json_module.dumps(answer, indent=1, allow_nan=False))
    for note in answer.get("notes", ()):
        Console(stderr=True).print(f"Note: {note}", markup=False, highlight=False, emoji=False)
