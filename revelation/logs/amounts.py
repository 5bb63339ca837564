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


def decimal_mark(text: pl.Series) -> str | None:
    """The mark under which more of the cells are amounts, or None where both do as well."""
    unread = {mark: amounts(text, mark).null_count() for mark in _PATTERNS}
    if unread["."] != unread[","]:
        return min(unread, key=unread.__getitem__)
    return "." if text.str.contains(r"^-?[$£¥₹]").any() else None
