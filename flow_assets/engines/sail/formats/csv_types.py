"""Infers the type of a column of CSV as Spark does, if the order of its values has no say in that."""

from __future__ import annotations

from typing import Any

from pyarrow import compute as pc
from pyspark.sql.types import DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats.cells import converted

_DAY = "[12][0-9]{3}-[0-9]{2}-[0-9]{2}"
_SORTS = {
    "whole": "[-+]?[0-9]{1,18}",
    "fraction": r"[-+]?[0-9]{0,18}\.[0-9]{1,18}",
    "boolean": "[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]",
    "date": _DAY,
    "timestamp": rf"{_DAY}[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{{1,6}})?(?:Z|[-+]0[0-9]:[03]0)?",
    # Java has more ways to spell numbers and times, and a time may end in the name of its zone.
    "unusual": r"(?s)[\x00-\x20\x7f]*[-+]?(?:(?:NaN|Inf|T[0-9]|0[xX]|[0-9]+(?:-[0-9-]+[T ]|:)).*|"
    r"[.,]*\p{Nd}[-+.,\p{Nd}eEfFdD\x00-\x20\x7f]*|[-+.,]*)",
}
_TYPES: list[tuple[set[str], DataType]] = [
    (set(), t.STRING),
    ({"whole"}, t.INT),
    ({"whole", "long"}, t.LONG),
    ({"whole", "long", "fraction"}, t.DOUBLE),
    ({"boolean"}, t.BOOLEAN),
    ({"date"}, t.DATE),
    ({"date", "timestamp"}, t.TIMESTAMP),
]


def sorts_in(texts: Any) -> set[str]:
    """Return the sorts of value among the texts. What fits no other sort is `text`."""
    found, texts = set(), texts.drop_null()
    for sort, pattern in _SORTS.items():
        fits = pc.match_substring_regex(texts, rf"\A(?:{pattern})\z")
        if not fits.true_count:
            continue
        found.add(sort)
        fitting, texts = texts.filter(fits), texts.filter(pc.invert(fits))
        if sort == "whole":
            ends = pc.min_max(converted(fitting, t.LONG, {})).as_py()
            found |= {"long"} if ends["min"] < -(2**31) or ends["max"] >= 2**31 else set()
        elif sort in ("date", "timestamp") and converted(fitting, t.TIMESTAMP, {}).null_count:
            found.add("unusual")
    return found | {"text"} if len(texts) else found


def inferred_type(sorts: set[str]) -> DataType:
    if "text" in sorts:
        return t.STRING
    for allowed, kind in _TYPES:
        if sorts <= allowed:
            return kind
    raise NeedsSpark("inferring the type of these values of CSV")
