"""The `revelation` command. Bad input exits with 2, and a fit that failed with 1."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from revelation.cli.evaluate import demand, demo, evaluate
from revelation.cli.prove import prove
from revelation.errors import ConvergenceError, InputError

app = App(
    name="revelation",
    help="What a new pricing policy would earn: what the log identifies, and what the prior adds.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for command in (demo, evaluate, demand, prove):
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except (CycloptsError, InputError, ConvergenceError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1 if isinstance(error, ConvergenceError) else 2
