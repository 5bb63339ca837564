"""The commands that turn estimates into decisions."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import revelation as rv
from revelation.cli.evaluate import evaluated
from revelation.cli.flags import LogFile, Policies, SharedFlags, policies, split
from revelation.cli.general import GeneralFlags
from revelation.cli.output import FileFlags, PriceFlags, show


@Parameter(name="*", group="The prices allowed")
@dataclass(frozen=True, kw_only=True)
class LimitFlags:
    """
    Parameters
    ----------
    floor
        The lowest price allowed: a number, or an expression such as cost * 1.1.
    ceiling
        The highest price allowed, likewise.
    prices
        The only prices, or multiples of the reference, allowed, separated by commas.
    """

    floor: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    ceiling: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    prices: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None

    def options(self) -> dict[str, Any]:
        listed = None if self.prices is None else split(self.prices)
        return {"floor": self.floor, "ceiling": self.ceiling, "prices": listed}


@Parameter(name="*", group="The decision")
@dataclass(frozen=True, kw_only=True)
class DecisionFlags:
    """
    Parameters
    ----------
    baseline
        Today's prices: a number, a column or an expression. Default: the logging policy.
    confidence
        The probability of beating the baseline that a change needs.
    volume
        How many customers, or offers, the total lift is for.
    by
        A column, such as the product. Each of its levels gets a price of its own.
    personalised
        Instead, give each customer a price of their own, from the features.
    where
        A condition on the columns. The choice is for the rows that meet it.
    min_conversion
        The least share of all customers who must be expected to buy.
    objective
        supported: the posterior mean, but the worst case at prices that the log cannot show.
        mean: trust the prior there too. worst: the lower sharp bound. regret: minimax regret.
    """

    baseline: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    confidence: float = 0.8
    volume: float | None = None
    by: str | None = None
    personalised: bool = False
    where: str | None = None
    min_conversion: float | None = None
    objective: str = "supported"


def optimize(
    file: LogFile,
    /,
    *,
    decision: DecisionFlags = DecisionFlags(),
    limits: LimitFlags = LimitFlags(),
    priced: PriceFlags = PriceFlags(),
    files: FileFlags = FileFlags(),
    shared: SharedFlags = SharedFlags(),
) -> None:
    """Recommend the best prices, and say whether they are worth a change."""
    priced.check(decision.by)
    files.check(file, shared.model.fit, priced.apply, output=priced.output)
    log, options = shared.log, asdict(decision) | limits.options() | shared.options()
    best = rv.optimize(log.read(file), **options)
    priced.write(best, file, encoding=log.encoding, decimal=log.decimal, dates=log.dates)
    show(best, shared.json)
    files.write(best)


def design(
    file: LogFile,
    /,
    *,
    policy: Policies,
    customers: int,
    rehearsals: int = 5,
    limits: LimitFlags = LimitFlags(),
    shared: SharedFlags = SharedFlags(),
) -> None:
    """Plan the next price test: which prices, in what shares, to what gain and at what cost.

    Parameters
    ----------
    customers
        How many new customers the test may use.
    rehearsals
        How many simulated tests the forecast averages.
    """
    asked, options = policies(policy), limits.options() | shared.options()
    plan = rv.design(shared.log.read(file), asked, customers, rehearsals=rehearsals, **options)
    show(plan, shared.json)


def sensitivity(
    file: LogFile,
    /,
    *,
    policy: Policies,
    general: GeneralFlags = GeneralFlags(),
    shared: SharedFlags = SharedFlags(),
) -> None:
    """Show how answers move under other priors, and what confounding would reverse each lift."""
    result = evaluated(file, policy, general, shared)
    show(rv.sensitivity(result, seed=shared.seed), shared.json)
