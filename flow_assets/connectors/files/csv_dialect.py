"""How the options of a CSV format spell quotes and NULL in the files that we write."""

from __future__ import annotations

from flow_assets.core.parsing.format_options import FormatOptions


def doubles_quotes(declared: FormatOptions) -> bool:
    """Whether we write the format with doubled quotes, as RFC 4180 does."""
    quote = quote_of(declared)
    return declared.is_a("csv") and bool(quote) and declared.option("escape") in (None, quote)


def quote_of(declared: FormatOptions) -> str:
    """Return the quote character, or the empty text if nothing is quoted."""
    return '"' if (quote := declared.option("quote")) is None else quote.strip("\0")


def tells_null_from_empty(declared: FormatOptions, width: int | None) -> bool:
    """Whether CSV without a `nullValue` tells NULL from empty text. With one column, NULL has to be quoted too."""
    return width != 1 and bool(quote_of(declared)) and not declared.flag("quoteAll", False)
