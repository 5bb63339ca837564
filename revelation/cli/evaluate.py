"""The commands that evaluate policies and draw demand."""

from pathlib import Path

import revelation as rv
from revelation.cli.flags import Json, Level, LogFlags, ModelFlags, Policies, Seed, policies, split
from revelation.cli.general import GeneralFlags
from revelation.cli.output import FileFlags, show


def evaluate(
    file: Path,
    /,
    *,
    policy: Policies,
    log: LogFlags = LogFlags(),
    general: GeneralFlags = GeneralFlags(),
    model: ModelFlags = ModelFlags(),
    files: FileFlags = FileFlags(),
    level: Level = 0.95,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Estimate what each policy would earn, and how much of that the log identifies.

    Parameters
    ----------
    file
        The log: CSV, Parquet, JSON Lines or xlsx.
    """
    files.check(file, model.fit)
    options = {**model.options(), **general.options()}
    read = log.read(file, **general.keywords())
    result = rv.evaluate(read, policies(policy), level=level, seed=seed, **options)
    show(result, json)
    files.write(result)


def demand(
    file: Path,
    /,
    *,
    prices: list[str] | None = None,
    log: LogFlags = LogFlags(),
    model: ModelFlags = ModelFlags(),
    level: Level = 0.95,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Show the share who buy at each price: the posterior, and the nonparametric estimate.

    Parameters
    ----------
    file
        The log: CSV, Parquet, JSON Lines or xlsx.
    prices
        Where to read the curve, separated by commas. Default: the logged prices.
    """
    at = split(prices) or None
    show(rv.demand_curve(log.read(file), at, level=level, seed=seed, **model.options()), json)


def demo(*, files: FileFlags = FileFlags(), seed: Seed = 0, json: Json = False) -> None:
    """Simulate a market, evaluate some policies on its log, and show the truth beside them."""
    from revelation.evaluation.demo import run

    files.check()
    result = run(seed)
    show(result, json)
    files.write(result)


def open_saved(file: Path, /, *, files: FileFlags = FileFlags(), json: Json = False) -> None:
    """Show a saved result again.

    Parameters
    ----------
    file
        A file from --save.
    """
    files.check(file)
    result = rv.load(file)
    if not isinstance(result, rv.Result):
        raise rv.InputError(f"{file.name} holds a fit and no result. Give it to --fit.")
    show(result, json)
    files.write(result)
