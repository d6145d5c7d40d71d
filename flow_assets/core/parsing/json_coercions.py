"""Finds the values that Spark's JSON reader takes only by a guess.

It reads the date `20130123` as days after 1970, the timestamp `10:30` as today's, the decimal `"1,5"` as 15, and the
byte 200 as -56. It also rounds numbers and times to their types.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flow_assets.core.conversion.casts import BELOW_MICROSECONDS, lost_in_cast
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import any_of
from flow_assets.engines.spark.types import spark_type
from loader.field_types import STRING, Column, FieldType

_DAY = r"[+-]?\d{4,}-\d\d?-\d\d?"
_SECONDS = r"0|-?\d{7,11}"
"""Matches seconds since 1970. Fewer digits may be a year, and more are milliseconds."""
_PLAIN = {
    "date": ("dateFormat", rf"{_DAY}([T ]00:00(:00(\.0+)?)?Z?)?"),
    "timestamp": ("timestampFormat", rf"{_DAY}([T ].*)?|{_SECONDS}"),
    "decimal": ("locale", "[^,]*"),
    "float": ("", ".*"),
    "double": ("", ".*"),
    "tinyint": ("", r"(?!12[89]|1[3-9]\d|2\d\d).*"),
}
"""By type, the option that says how to read it, if there is one, and what needs no guess without that option."""


@dataclass(frozen=True)
class JsonCoercions:
    options: Mapping[str, str]

    def may_be_in(self, columns: Sequence[Column]) -> bool:
        return self._may_be_coerced(FieldType.struct(columns))

    def found_in(self, record: sql.Column, columns: Sequence[Column]) -> sql.Column:
        """Whether the text of a JSON object has such a value. Never NULL."""
        row = FieldType("struct", members=tuple(columns))
        if not self._may_be_coerced(row):
            return F.lit(False)
        texts = F.from_json(record, spark_type(row.with_leaves(lambda _: STRING)), self.options or None)  # type: ignore[arg-type]
        # As an array, so that the record is parsed once for all columns.
        return F.coalesce(F.exists(F.array(texts), lambda each: self._is_coerced(each, row)), F.lit(False))

    def _may_be_coerced(self, wanted: FieldType) -> bool:
        if wanted.name in _PLAIN:
            return _PLAIN[wanted.name][0] not in self.options
        values = wanted.members[1:] if wanted.name == "map" else wanted.members
        return any(self._may_be_coerced(member.type) for member in values)

    def _is_coerced(self, value: sql.Column, wanted: FieldType) -> sql.Column:
        if wanted.name == "struct":
            members = (member for member in wanted.members if self._may_be_coerced(member.type))
            return any_of(self._is_coerced(value.getField(m.name), m.type) for m in members)
        if wanted.members:
            items = F.map_values(value) if wanted.name == "map" else value
            return F.exists(items, lambda item: self._is_coerced(item, wanted.members[-1].type))
        is_coerced = ~value.rlike(rf"^\s*({_PLAIN[wanted.name][1]})\s*$")
        if wanted.name in ("date", "tinyint"):
            return is_coerced
        if wanted.name == "timestamp":
            return is_coerced | value.rlike(BELOW_MICROSECONDS)
        return is_coerced | F.lit(lost_in_cast(value, value.cast(spark_type(wanted)), STRING, wanted, may_round=False))
