"""Dates, as people write them, to times."""

from __future__ import annotations

import polars as pl

#: The two readings of 03/04/2026.
ORDERS = {"dmy": "%d %m", "mdy": "%m %d"}
_DAYS = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": "%Y %m %d",
    r"\d\d?(?:[-/]|\. ?)\d\d?(?:[-/]|\. ?)\d{4}": "{} %Y",
    # With a short year, single digits between points are a version number.
    r"(?:\d\d?/\d\d?/|\d\d[-.]\d\d[-.])\d\d": "{} %y",
    r"\d\d?[- ][a-z]{3,9}[- ]\d{4}": "%d %B %Y",
    r"\d\d?[- ][a-z]{3,9}[- ]\d\d": "%d %B %y",
    r"[a-z]{3,9} \d\d?,? \d{4}": "%B %d %Y",
}
_CLOCK = (
    r"(?<h>[01]?\d|2[0-3]):(?<m>[0-5]\d)(?::(?<s>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]m)? ?"
    r"(?:z|utc|(?<sign>[+-])(?<zone_h>\d\d):?(?<zone_m>\d\d)?)?"
)
DATE = rf"(?i)^(?<day>{'|'.join(_DAYS)})(?:,?[ t]{_CLOCK})?$"


def times(text: pl.Series, order: str) -> pl.Series:
    """Read text in this order of day and month. What is no date under it becomes null.

    A time with an offset is moved to UTC.
    """

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    written, half = pl.col("day"), pl.col("half")
    spaced = written.str.replace_all(r"[-/., ]+", " ")
    day = pl.coalesce(
        pl.when(written.str.contains(f"^(?:{shape})$"))
        .then(spaced)
        .str.to_datetime(form.format(ORDERS[order]), time_unit="us", strict=False)
        for shape, form in _DAYS.items()
    )
    hour = (
        pl.when(half.is_null()).then(number("h")).otherwise(number("h") % 12 + 12 * (half == "pm"))
    )
    east = (60 * number("zone_h") + number("zone_m")) * (1 - 2 * pl.col("sign").eq_missing("-"))
    seconds = 60 * (60 * hour + number("m") - east) + number("s")
    parts = text.str.to_lowercase().str.extract_groups(DATE).struct.unnest()
    moments = parts.select(day + pl.duration(microseconds=(1e6 * seconds).round().cast(pl.Int64)))
    return moments.to_series().alias(text.name)


def orders(text: pl.Series) -> list[str]:
    """The orders that make dates of the most cells: two only where the cells settle nothing."""
    day_first, month_first = (times(text, order) for order in ORDERS)
    if day_first.null_count() > month_first.null_count():
        return ["mdy"]
    # Where dates are written with points, the day comes first.
    unclear = day_first.ne_missing(month_first) & ~text.str.contains(r"^\d+\.")
    even = day_first.null_count() == month_first.null_count()
    return list(ORDERS) if even and unclear.any() else ["dmy"]
