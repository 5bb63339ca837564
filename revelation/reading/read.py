"""A file or a frame, and the role of each column, to a checked log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from revelation.errors import InputError
from revelation.keywords import known_keywords
from revelation.logs.log import Log
from revelation.logs.price_policies import Tariff
from revelation.logs.roles import Roles
from revelation.processes.kinds.earned import Earned
from revelation.processes.kinds.intervals import Intervals
from revelation.processes.kinds.monotone import Monotone
from revelation.processes.kinds.one_action import OneAction
from revelation.processes.kinds.posted_price import PostedPrice
from revelation.processes.kinds.sets import Sets
from revelation.processes.kinds.slates import Slates
from revelation.processes.kinds.surplus import Surplus
from revelation.processes.revelation import Revelation
from revelation.reading.feedback import read_feedback
from revelation.reading.vowpal import read_vowpal
from revelation.tables.distributed import is_distributed, partitions
from revelation.tables.features import feature_names
from revelation.tables.parts import InMemory
from revelation.tables.sources import read_table
from revelation.tables.table import plain_name

#: Unless one is named, a log is of the first kind that takes the keywords that were given.
REVELATIONS: list[type[Revelation[Any, Any]]] = [
    PostedPrice,
    Earned,
    Intervals,
    OneAction,
    Sets,
    Slates,
    Monotone,
]
_ANY_LOG = ("features", "categories", "count", "cluster")


@known_keywords
def read_log(
    source: Any,
    *,
    price: str | None = None,
    bought: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    margin: str | float | None = None,
    rising: bool = False,
    action: str | None = None,
    reward: str | Mapping[Any, str] | None = None,
    reward_range: Sequence[float] | None = None,
    actions: Sequence[Any] | None = None,
    event: str | None = None,
    slot: str | None = None,
    page: str | None = None,
    revelation: str | None = None,
    features: str | Sequence[str] | None = None,
    categories: str | Sequence[str] | None = None,
    propensity: str | None = None,
    logging: Mapping[Any, float | str] | None = None,
    randomised: bool = False,
    randomised_within: str | Sequence[str] | None = None,
    reference: str | None = None,
    count: str | None = None,
    cluster: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Log[Any, Any]:
    """Read and check a log. Bad input raises `InputError`, and no row is ever dropped.

    Args:
        source: A path (CSV, Parquet, JSON Lines or xlsx), a data frame, a Dask frame, a dict of
            arrays, or Open Bandit Pipeline's feedback dict.
        price: The column with the price that was offered.
        bought: The column with its outcome.
        lower: With `upper`, instead of `price` and `bought`: `lower ≤ valuation < upper`.
        upper: An empty or infinite end is open, and equal ends give the valuation exactly.
        margin: The reward of a sale, an expression in `price` and columns that are known before
            the offer. In a log of intervals it may use `valuation`. Default `price`.
        rising: Acceptance rises with the amount, as for bids, wages and incentives.
        action: In a general log, the column with the action that was taken.
        reward: The column with its reward; or `{action: column}`, where a row reveals several.
            In a price log, instead of `margin`: the column with what each row really earned.
        reward_range: The least and the greatest possible reward.
        actions: Every action that exists, where the log may lack some.
        event: The column that joins rows into one occasion, which revealed a set of rewards.
        slot: For ads, the column with each one's slot.
        page: The column with the page that the ad was on.
        revelation: What a row reveals, by name. Default: the kind that these keywords describe.
        features: Numeric or categorical columns, known before the action. Cells may be empty.
        categories: Features that are categories even if written in digits. They need not also be
            named in `features`.
        propensity: The column with the logged action's probability, or its density where
            prices vary continuously. Estimated when absent.
        logging: Instead, the whole logging policy: `{action: probability or column}`.
        randomised: Actions were drawn without regard to the customer. Their shares are estimated.
        randomised_within: The same, within each cell of these columns, which become features.
        reference: Prices were set as multiples of this column, which becomes a feature. Found when
            absent. Like `propensity` and `logging`, these three are checked against the log.
        count: The column that says how many customers each row stands for.
        cluster: The column with a customer id, when one customer has many rows.
        format: "vw" or "dsjson", for a file of Vowpal Wabbit's.
        encoding: A text file's encoding, where it is not UTF-8.
        decimal: "." or ",", for a file in which 1,234 could be read either way.
        dates: "dmy" or "mdy", for a file in which 03/04/2026 could be read either way.
    """
    if isinstance(rising, str):
        raise InputError(f"rising is True or False, not {rising!r}.")
    codes = feature_names(categories)
    named = {plain_name(name): name for name in (*feature_names(features), *codes)}
    within, listed = (
        tuple(named.get(plain_name(name), name) for name in feature_names(given))
        for given in (randomised_within, reference)
    )
    roles = Roles(
        price=price,
        bought=bought,
        lower=lower,
        upper=upper,
        margin=None if margin is None else str(margin),
        rising=bool(rising),
        action=action,
        reward=reward,
        reward_range=reward_range,
        actions=actions,
        event=event,
        slot=slot,
        page=page,
        features=feature_names([*feature_names(features), *codes, *within, *listed]),
        categories=codes,
        propensity=propensity,
        logging=logging,
        randomised=bool(randomised),
        randomised_within=within,
        reference=listed[0] if listed else None,
        count=count,
        cluster=cluster,
    )
    if logging is not None and not isinstance(logging, Mapping):
        raise InputError("logging maps each price or action to a probability or a column.")
    if propensity and logging:
        raise InputError("Give propensity or logging, not both: logging holds the propensity.")
    if randomised not in (True, False, None):
        raise InputError(
            f"randomised is True or False, not {randomised!r}. Columns go in randomised_within."
        )
    if randomised and within:
        raise InputError("Give randomised or randomised_within, not both.")
    if len(listed) > 1 or (listed and logging):
        raise InputError("reference is one column, for a log whose prices logging does not list.")
    feedback = isinstance(source, Mapping) and "n_actions" in source and not (price or lower)
    if (format or feedback) and revelation not in (None, OneAction.name):
        raise InputError("This format settles what a row reveals, so leave out revelation.")
    if format is not None:
        return read_vowpal(source, format, encoding, roles)
    if feedback:
        return read_feedback(source, roles)
    kind = _kind(roles, revelation)
    spelling = {"encoding": encoding, "decimal": decimal, "dates": dates}
    if is_distributed(source):
        return kind.read(roles, partitions(source, roles.group, spelling))
    table = read_table(source, kind.columns(roles), **spelling)
    if not len(table):
        raise InputError(
            "The log is empty: it has no rows. Check the export, and any filter on it."
        )
    return kind.read(roles, InMemory(table))


def _kind(roles: Roles, name: str | None) -> type[Revelation[Any, Any]]:
    kinds = [kind for kind in REVELATIONS if name in (None, kind.name)]
    if not kinds:
        names = ", ".join(kind.name for kind in REVELATIONS)
        raise InputError(f"revelation is one of {names}, not {name!r}.")
    given = [role for role in roles.given if role not in _ANY_LOG]
    if isinstance(roles.reward, Mapping):
        kinds = [kind for kind in kinds if kind is Sets]
    if roles.margin and roles.reward and roles.price:
        raise InputError("Give margin or reward, not both: reward is what each row really earned.")
    named = [kind for kind in kinds if set(kind.needs) <= set(given)]
    if not named:
        raise InputError(
            "Name the columns price and bought, or lower and upper, or action and reward; "
            f"got {' and '.join(given) or 'none of them'}."
        )
    spare = {kind: [r for r in given if r not in (*kind.needs, *kind.takes)] for kind in named}
    kind = min(named, key=lambda kind: len(spare[kind]))
    for role in spare[kind]:
        wanted = [" and ".join(other.needs) for other in REVELATIONS if role in other.needs]
        hint = f" That goes in a log with {wanted[0]}." if wanted else ""
        raise InputError(f"A log with {' and '.join(kind.needs)} takes no {role}.{hint}")
    return Surplus if kind is Intervals and Tariff.of(roles).uses_valuation else kind
