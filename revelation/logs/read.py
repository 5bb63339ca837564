"""The door: a file or a frame, and the role of each column, to a checked log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from revelation.errors import InputError
from revelation.logs.pricing import Columns, PricingLog, read_offers
from revelation.tables.distributed import Distributed, is_distributed
from revelation.tables.expressions import Expression
from revelation.tables.features import feature_names
from revelation.tables.parts import InMemory
from revelation.tables.sources import read_table


def read_log(
    source: Any,
    *,
    price: str | None = None,
    bought: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    features: str | Sequence[str] | None = None,
    categories: str | Sequence[str] | None = None,
    propensity: str | None = None,
    logging: Mapping[Any, Any] | None = None,
    count: str | None = None,
    cluster: str | None = None,
    margin: str | float | None = None,
    rising: bool = False,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    **general: Any,
) -> Any:
    """Read and check a log. Bad input raises `InputError`, and no row is ever dropped.

    Args:
        source: A path (CSV, Parquet, JSON Lines or xlsx), a pandas, Polars or Dask frame, or a
            dict of arrays.
        price: The column with the price that was offered.
        bought: The column with its outcome.
        lower: With `upper`, instead of `price` and `bought`: `lower ≤ valuation < upper`.
        upper: An empty or infinite end is open, and equal ends give the valuation exactly.
        features: Numeric or categorical columns, known before the offer. Cells may be empty.
        categories: Features that are categories even if written in digits. They need not also be
            named in `features`.
        propensity: The column with the logged price's probability. Estimated when absent.
        logging: Instead, the whole logging policy: `{price: probability or column}`.
        count: The column that says how many customers each row stands for.
        cluster: The column with a customer id, when one customer has many rows.
        margin: The reward of a sale, an expression in `price` and columns. Default `price`.
        rising: Acceptance rises with the amount, as for bids, wages and incentives.
        encoding: A text file's encoding, where it is not UTF-8.
        decimal: "." or ",", for a file in which 1,234 could be read either way.
        dates: "dmy" or "mdy", for a file in which 03/04/2026 could be read either way.
        **general: `action`, `reward` and the other keywords of a general bandit log.
    """
    codes = feature_names(categories)
    names = feature_names([*feature_names(features), *codes])
    reading = {"encoding": encoding, "decimal": decimal, "dates": dates}
    pricing = {"price": price, "bought": bought, "lower": lower, "upper": upper, "margin": margin}
    stated = [role for role, value in pricing.items() if value is not None] + ["rising"] * rising
    general = {role: value for role, value in general.items() if value is not None}
    if general and stated:
        raise InputError(f"A log with {stated[0]} is a price log, and takes no {min(general)}.")
    if not stated and (general or (isinstance(source, Mapping) and "n_actions" in source)):
        from revelation.logs.bandit import read_bandit

        return read_bandit(
            source,
            reading,
            features=names,
            categories=codes,
            propensity=propensity,
            logging=logging,
            count=count,
            cluster=cluster,
            **general,
        )
    sale = Expression.parse("price" if margin is None else str(margin), "The margin")
    policy = None if logging is None else _logging(logging)
    columns = Columns(
        price,
        bought,
        lower,
        upper,
        names,
        propensity,
        policy,
        count,
        cluster,
        sale,
        bool(rising),
        codes,
    )
    read = partial(read_offers, columns)
    if is_distributed(source):
        return PricingLog.of(columns, Distributed.of(source, read, cluster, reading))
    wanted = [name for name in (*columns.roles, *columns.context) if isinstance(name, str)]
    return PricingLog.of(columns, InMemory(read(read_table(source, wanted, **reading))))


def _logging(given: Mapping[Any, Any]) -> dict[float, float | str]:
    try:
        return {float(a): p if isinstance(p, str) else float(p) for a, p in given.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"logging maps each price to a probability or a column, but {error}."
        ) from error
