"""The commands that turn estimates into decisions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import revelation as rv
from revelation.cli.evaluate import evaluated
from revelation.cli.flags import LogFile, Policies, SharedFlags, policies, split
from revelation.cli.general import GeneralFlags
from revelation.cli.output import FileFlags, show


@Parameter(name="*", group="The prices allowed")
@dataclass(frozen=True, kw_only=True)
class LimitFlags:
    """
    Parameters
    ----------
    floor
        The lowest price allowed.
    ceiling
        The highest price allowed.
    prices
        The only prices allowed, separated by commas.
    """

    floor: float | None = None
    ceiling: float | None = None
    prices: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None

    def options(self) -> dict[str, Any]:
        listed = None if self.prices is None else split(self.prices)
        return {"floor": self.floor, "ceiling": self.ceiling, "prices": listed}


@Parameter(name="*", group="Personalised prices")
@dataclass(frozen=True, kw_only=True)
class PersonalFlags:
    """
    Parameters
    ----------
    personalised
        Give each customer a price of their own, from the features.
    output
        Write each customer's id and price to this CSV file.
    id
        The column with the ids.
    apply
        The file of new customers to price. Default: the log's own rows.
    """

    personalised: bool = False
    output: Path | None = None
    id: str | None = None
    apply: Path | None = None

    def check(self) -> None:
        """Refuse before the long work."""
        wanted = self.output or self.id or self.apply
        if wanted and not (self.personalised and self.output and self.id):
            raise rv.InputError("To write prices, give --personalised, --output and --id.")


def optimize(
    file: LogFile,
    /,
    *,
    objective: str = "supported",
    limits: LimitFlags = LimitFlags(),
    personal: PersonalFlags = PersonalFlags(),
    files: FileFlags = FileFlags(),
    shared: SharedFlags = SharedFlags(),
) -> None:
    """Recommend the best flat price, or a price for each customer.

    Parameters
    ----------
    objective
        supported: the posterior mean, but the worst case at prices that the log cannot show.
        mean: trust the prior there too. worst: the lower sharp bound. regret: minimax regret.
    """
    personal.check()
    files.check(file, shared.model.fit, personal.apply, output=personal.output)
    log, options = shared.log, limits.options() | shared.options()
    best = rv.optimize(
        log.read(file), objective=objective, personalised=personal.personalised, **options
    )
    if best.policy and personal.output and personal.id:
        reading = {name: getattr(log, name) for name in ("encoding", "decimal", "dates")}
        best.policy.write(personal.apply or file, personal.output, id=personal.id, **reading)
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
