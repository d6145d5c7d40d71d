"""The table of the functions and operators that give Spark's answer on Sail. Each module adds its entries."""

from flow_assets.engines.sail.functions import (  # noqa: F401
    aggregates,
    arithmetic,
    arrays,
    date_formats,
    dates,
    digests,
    intervals,
    json_text,
    lists,
    logic,
    maps,
    numbers,
    patterns,
    percentiles,
    texts,
)
from flow_assets.engines.sail.functions.table import TABLE, Entry, Role, entry_for

__all__ = ["TABLE", "Entry", "Role", "entry_for"]
