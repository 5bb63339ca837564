"""The flags that several commands share."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import revelation as rv

Json = Annotated[bool, Parameter(help="Write only JSON to standard output.")]
LogFile = Annotated[Path, Parameter(help="The log: CSV, Parquet, JSON Lines or xlsx.")]
Seed = Annotated[int, Parameter(help="The same seed gives the same answer.")]
Policies = Annotated[
    list[str],
    Parameter(help="NAME=POLICY: a number, a column or a SQL expression. Repeat for more."),
]


@Parameter(name="*", group="The log")
@dataclass(frozen=True, kw_only=True)
class LogFlags:
    """
    Parameters
    ----------
    price
        The column with the price that was offered.
    bought
        The column with its outcome: 1/0, yes/no or true/false.
    lower
        With --upper, instead of --price and --bought: lower ≤ valuation < upper.
    upper
        An empty end is open, and equal ends give the valuation exactly.
    features
        Columns known before the offer, separated by commas.
    categories
        Features that are categories even if written in digits, separated by commas.
    propensity
        The column with the logged price's probability or density. Estimated when absent.
    logging
        Instead, the whole logging policy, such as 10=0.5,20=p20.
    randomised
        Prices were drawn without regard to the customer. Their shares are estimated.
    randomised_within
        The same, within each cell of these columns, separated by commas.
    reference
        Prices were set as multiples of this column. Found when absent.
    count
        The column that says how many customers each row stands for.
    cluster
        The column with a customer id, when one customer has many rows.
    margin
        The reward of a sale, an expression in price and columns. Default: price. In a log of
        intervals it may use valuation.
    reward
        Instead, the column with what each row really earned. In a general log, the action's
        reward; or with no --action, a column for each action: a=ra,b=rb.
    rising
        Acceptance rises with the amount, as for bids, wages and incentives.
    encoding
        The file's encoding, where it is not UTF-8.
    decimal
        The decimal mark, for a file in which 1,234 could be read either way.
    dates
        dmy or mdy, for a file in which 03/04/2026 could be read either way.
    scheduler
        The address of a Dask scheduler. The log is then a folder of Parquet files.
    """

    price: str | None = None
    bought: str | None = None
    lower: str | None = None
    upper: str | None = None
    features: list[str] | None = None
    categories: list[str] | None = None
    propensity: str | None = None
    logging: str | None = None
    randomised: bool = False
    randomised_within: list[str] | None = None
    reference: str | None = None
    count: str | None = None
    cluster: str | None = None
    margin: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    reward: str | None = None
    rising: bool = False
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    scheduler: str | None = None

    def read(self, file: Path, **more: Any) -> Any:
        """Call `read_log`."""
        from revelation.tables.distributed import open_on_cluster

        keywords = asdict(self)
        lists = "features", "categories", "randomised_within"
        keywords |= {name: split(keywords[name]) for name in lists}
        if self.logging is not None:
            keywords["logging"] = pairs([self.logging], "--logging")
        if self.reward and "=" in self.reward and not (self.price or "action" in more):
            keywords["reward"] = pairs([self.reward], "--reward")
        scheduler = keywords.pop("scheduler")
        source = open_on_cluster(file, scheduler) if scheduler else file
        return rv.read_log(source, **keywords, **more)


@Parameter(name="*", group="The model")
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """
    Parameters
    ----------
    family
        The demand families to average, separated by commas. Default: all that suit the log.
    prior_scale
        Prior scales by name, such as linear=0.5,jumps=1.
    inference
        auto, laplace or nuts.
    fit
        A file from --save, whose fit of this same log is used in place of a new one.
    """

    family: list[str] | None = None
    prior_scale: list[str] | None = None
    inference: str | None = None
    fit: Path | None = None

    def options(self) -> dict[str, Any]:
        """The keywords for `fit`, leaving out those not given."""
        given: dict[str, Any] = {
            "family": split(self.family),
            "prior_scales": pairs(self.prior_scale, "--prior-scale"),
            "inference": self.inference,
        }
        if self.fit:
            saved = rv.load(self.fit)
            saved = getattr(saved, "result", saved)
            given["fit"] = saved.fit if isinstance(saved, rv.Result) else saved
            if given["fit"] is None:
                raise rv.InputError(f"{self.fit.name} holds no fit: only a price log has one.")
        return {name: value for name, value in given.items() if value}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SharedFlags:
    """What every command that reads a log takes."""

    log: LogFlags = LogFlags()
    model: ModelFlags = ModelFlags()
    level: Annotated[float, Parameter(help="The coverage of every interval.")] = 0.95
    seed: Seed = 0
    json: Json = False

    def options(self) -> dict[str, Any]:
        return {"level": self.level, "seed": self.seed, **self.model.options()}


def split(values: list[str] | None) -> list[str]:
    """The items of a flag that is repeated, or separated by commas, or both."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def pairs(values: list[str] | None, flag: str) -> dict[str, float | str]:
    """NAME=VALUE items. A value that reads as a number is one."""
    named: dict[str, float | str] = {}
    for item in split(values):
        name, equals, value = map(str.strip, item.partition("="))
        if not equals or name in named:
            raise rv.InputError(f"{flag} takes NAME=VALUE pairs, each name once; got {item!r}.")
        try:
            named[name] = float(value)
        except ValueError:
            named[name] = value
    return named


def policies(flags: list[str]) -> dict[str, str]:
    """Split each --policy at its first equals sign. One without a name is named by its text."""
    from revelation.logs.policies import uniquely_named

    halves = ([half.strip() for half in flag.split("=", 1)] for flag in flags)
    return uniquely_named([(half[0] or half[-1], half[-1]) for half in halves])
