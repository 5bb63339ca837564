"""The commands that evaluate policies and draw demand."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import revelation as rv
from revelation.cli.flags import Json, LogFile, Policies, Seed, SharedFlags, policies, split
from revelation.cli.general import GeneralFlags
from revelation.cli.output import FileFlags, PriceFlags, show

By = Annotated[
    list[str] | None,
    Parameter(help="A column or an expression: an answer for each level. Repeat it to cross two."),
]
Where = Annotated[
    str | None,
    Parameter(help="A condition: the answer for the rows that meet it, from the one fit."),
]
Estimators = Annotated[bool, Parameter(help="Also show IPS, doubly robust and other estimates.")]


@Parameter(name="*", group="The question")
@dataclass(frozen=True, kw_only=True)
class QuestionFlags:
    """
    Parameters
    ----------
    baseline
        The policy that lifts are measured from, such as today's price, or the name of a --policy.
        Default: the logging policy.
    volume
        How many customers, or offers, the total lift is for.
    max_elasticity
        Assume that a price rise of 1% never loses more than this many percent of sales. It
        tightens the bounds at untried prices.
    """

    baseline: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    volume: float | None = None
    by: By = None
    where: Where = None
    max_elasticity: float | None = None


def evaluate(
    file: LogFile,
    /,
    *,
    policy: Policies,
    question: QuestionFlags = QuestionFlags(),
    general: GeneralFlags = GeneralFlags(),
    files: FileFlags = FileFlags(),
    shared: SharedFlags = SharedFlags(),
    estimators: Estimators = False,
) -> None:
    """Estimate what each policy would earn, and how much of that the log identifies."""
    files.check(file, shared.model.fit)
    result = evaluated(file, policy, general, shared, **asdict(question))
    _show(result, shared.json, estimators)
    files.write(result)


def evaluated(
    file: Path, policy: list[str], general: GeneralFlags, shared: SharedFlags, **asked: Any
) -> Any:
    options = shared.options() | general.options() | asked
    return rv.evaluate(shared.log.read(file, **general.keywords()), policies(policy), **options)


def demand(
    file: LogFile,
    /,
    *,
    prices: list[str] | None = None,
    by: By = None,
    where: Where = None,
    files: FileFlags = FileFlags(),
    shared: SharedFlags = SharedFlags(),
) -> None:
    """Show the share who buy at each price, its elasticity, and willingness to pay.

    Parameters
    ----------
    prices
        Where to read the curve, separated by commas: with a reference price, multiples of it.
        Default: those logged.
    """
    files.check(file, shared.model.fit)
    log, asked = shared.log.read(file), split(prices) or None
    curve = rv.demand_curve(log, asked, by=by, where=where, **shared.options())
    show(curve, shared.json)
    files.write(curve)


def demo(
    *,
    files: FileFlags = FileFlags(),
    seed: Seed = 0,
    json: Json = False,
    estimators: Estimators = False,
) -> None:
    """Simulate a market, evaluate some policies on its log, and show the truth beside them."""
    from revelation.evaluation.demo import run

    files.check()
    result = run(seed)
    _show(result, json, estimators)
    files.write(result)


def open_saved(
    file: Path,
    /,
    *,
    files: FileFlags = FileFlags(),
    priced: PriceFlags = PriceFlags(),
    json: Json = False,
    estimators: Estimators = False,
) -> None:
    """Show a saved result again, or price new customers by a saved recommendation.

    Parameters
    ----------
    file
        A file from --save.
    """
    files.check(file, priced.apply, output=priced.output)
    result = rv.load(file)
    curve = hasattr(result, "willingness_to_pay")
    if not curve and not isinstance(getattr(result, "result", result), rv.Result):
        raise rv.InputError(f"{file.name} holds a fit and no result. Give it to --fit.")
    if priced != PriceFlags():
        if curve or isinstance(result, rv.Result):
            raise rv.InputError(f"{file.name} holds no policy. Save one with optimize --save.")
        priced.check(result.by)
        priced.write(result, None)
    _show(result, json, estimators and not curve)
    files.write(result)


def _show(result: Any, json: bool, estimators: bool) -> None:
    """The JSON always holds the other estimators."""
    show(result, json)
    if estimators and not json:
        show(getattr(result, "result", result).estimators, json)
