"""Reports 5 to 14 October 1582 as lost: Spark's ORC writer uses the Julian calendar, and makes them the 15th."""

from __future__ import annotations

from flow_assets.core.conversion.conformer import Loss
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import any_of
from flow_assets.engines.spark.types import column, columns_of
from loader.field_types import FieldType
from loader.models import Origin

_TARGET = FieldType("ORC, which lacks 5 to 14 October 1582 (write Parquet)")


def for_orc(frame: sql.DataFrame, origin: Origin, execution: Execution) -> sql.DataFrame:
    with converting(frame, origin, execution) as conformer:
        tests = {c.name: _is_skipped(column(c.name), c.type) for c in columns_of(frame.schema) if _has_days(c.type)}
        kept = [conformer.losing(Loss(n, _TARGET, test, column(n)), F.lit(True)) for n, test in tests.items()]
    return frame.where(F.array_min(F.array(*kept))) if kept else frame


def _has_days(field_type: FieldType) -> bool:
    return field_type.name in ("date", "timestamp") or any(_has_days(each.type) for each in field_type.members)


def _is_skipped(value: sql.Column, field_type: FieldType) -> sql.Column:
    if not field_type.members:
        return (value >= "1582-10-05") & (value < "1582-10-15")

    def in_member(at: int) -> sql.Column:
        member = field_type.members[at]
        if field_type.name == "struct":
            return _is_skipped(value.getField(member.name), member.type)
        elements = value if field_type.name == "array" else (F.map_keys, F.map_values)[at](value)
        return F.exists(elements, lambda element: _is_skipped(element, member.type))

    return any_of(in_member(at) for at, each in enumerate(field_type.members) if _has_days(each.type))
