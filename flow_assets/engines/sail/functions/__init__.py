"""The table of the functions and operators that give Spark's answer on Sail. Each module adds its entries."""

from flow_assets.engines.sail.functions import (
    aggregates,
    arithmetic,
    arrays,
    dates,
    json_text,
    lists,
    logic,
    numbers,
    patterns,
    percentiles,
    texts,
)
from flow_assets.engines.sail.functions.table import TABLE, Entry, Role, entry_for

__all__ = [
    "TABLE", "Entry", "Role", "aggregates", "arithmetic", "arrays", "dates", "entry_for", "json_text", "lists",
    "logic", "numbers",
    "patterns", "percentiles", "texts",
]  # fmt: skip
