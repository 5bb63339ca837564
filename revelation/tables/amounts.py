"""Amounts of money, as people write them, to numbers."""

from __future__ import annotations

import polars as pl

_EMPTY = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
_CURRENCY = r"(?:US|[ACR])?\p{Sc}|\b(?:USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr|zł)\b"
_PATTERNS = {
    mark: rf"(?i)^[+-]?(?:(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    rf"(?:{point}\d*)?(?:e[+-]?\d+)?|inf|infinity)$"
    for mark, point, group in [(".", r"\.", r"[,\s'’]"), (",", ",", r"[.\s'’]")]
}


def is_empty(text: pl.Series) -> pl.Series:
    """Where a cell is blank, or one of the usual words for a missing number."""
    return text.str.strip_chars().str.to_lowercase().is_in(_EMPTY).fill_null(True)


def amounts(text: pl.Series, decimal: str) -> pl.Series:
    """Read text with this decimal mark. What is no amount under that reading becomes null."""
    bare = text.str.replace(_CURRENCY, "").str.strip_chars().str.replace(r"^[−-]\s*", "-")
    digits = bare.str.replace_all(r"[,\s'’]" if decimal == "." else r"[.\s'’]", "")
    numbers = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return pl.select(pl.when(bare.str.contains(_PATTERNS[decimal])).then(numbers)).to_series()


def decimal_marks(text: pl.Series) -> list[str]:
    """The marks that some cell needs in order to be an amount, the commoner first."""
    point, comma = (amounts(text, mark).is_not_null() for mark in ".,")
    needed = {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}
    marks = sorted(filter(needed.get, needed), key=lambda mark: -needed[mark])
    return marks or ["."] * text.str.contains(r"^-?[$£¥₹]").any()


def other_currency(text: pl.Series) -> pl.Series:
    """Where a cell's currency sign, or its currency code, differs from the column's first."""
    currencies = text.str.extract(r"(\p{Sc})"), text.str.extract(r"\b([A-Z]{3})\b")
    sign, code = (marks != marks.fill_null(strategy="backward").head(1) for marks in currencies)
    return (sign | code).fill_null(False)
