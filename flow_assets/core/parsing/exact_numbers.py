"""Keeps Spark's parsers from rounding a number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from flow_assets.core.conversion.conformer import Conformer
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column
from loader.field_types import STRING, Column, FieldType
from loader.models import Origin

_MOST_DIGITS = 38


def _with_all_places(wanted: FieldType) -> FieldType:
    if wanted.name != "decimal":
        return wanted
    digits, places = wanted.sizes
    return replace(wanted, sizes=(_MOST_DIGITS, places + _MOST_DIGITS - digits))


def doubles_as_text(inferred: FieldType) -> FieldType:
    """Widen a double to text. Spark infers a double for a long integer too, if another record has a fraction."""
    return STRING if inferred.name == "double" else inferred


def read_unrounded(
    read: Callable[[list[Column]], sql.DataFrame],
    columns: Sequence[Column],
    origin: Origin,
    execution: Execution,
    place_column: str | None = None,
    widened: Callable[[FieldType], FieldType] = _with_all_places,
) -> sql.DataFrame:
    """Has the values read in wider types, and then converts them. `place_column` names each row's file."""
    wide = [replace(each, type=each.type.with_leaves(widened)) for each in columns]
    frame = read(wide)
    pairs = [(have, want) for have, want in zip(wide, columns, strict=True) if have != want]
    if not pairs:
        return frame
    place = column(place_column) if place_column else None
    with converting(frame, origin, execution, Conformer(enters_arrays=True, may_round=False), place) as conformer:
        fitted = {
            want.name: conformer.fitted(column(want.name), have.type, want.type, want.name) for have, want in pairs
        }
    return frame.withColumns(fitted)
