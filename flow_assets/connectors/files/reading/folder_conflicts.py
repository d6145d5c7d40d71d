"""Finds files that hold a column of their `key=value` folder, with a different value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal, InvalidOperation

from flow_assets.connectors.files.formats import URL_COLUMN, Format, uri_of
from flow_assets.connectors.files.reading.footers import Footer
from flow_assets.connectors.files.reading.input_files import InputFile, partitions_of
from flow_assets.connectors.files.reading.schema_evolution import ColumnMismatch
from flow_assets.connectors.files.reading.stored_types import bits_of
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import collecting
from flow_assets.core.parsing.value_parser import shown
from flow_assets.engines.spark import F
from flow_assets.engines.spark.types import column
from loader.secrets import redact

CONFLICT_HINT = "The folder's value is the one that is read. Move the file, or give the folders' column another name."


def folder_conflicts(
    footer: Footer, files: Sequence[InputFile], file_format: Format, execution: Execution
) -> Iterator[ColumnMismatch]:
    foreign = {file.stored.uri: file for file in files if not file.is_ours and file.folder_values}
    names = {name.lower() for file in foreign.values() for name in file.folder_values}
    for stored in (each for each in footer.columns if each.name.lower() in names and bits_of(each.type) == each.type):
        # Without this option, Spark would give the folder's value here too.
        plain = replace(file_format, options={**file_format.options, "recursiveFileLookup": "true"})
        with collecting(None):
            rows = plain.scan(partitions_of(list(foreign.values())), [stored], execution, with_url=True)
        value = column(stored.name)
        ends = rows.groupBy(URL_COLUMN).agg(F.min(value).cast("string"), F.max(value).cast("string"))
        for spelled, *values in ends.collect():
            file = foreign.get(uri_of(spelled))
            folders = {name.lower(): text for name, text in file.folder_values.items()} if file else {}
            given = folders.get(stored.name.lower())
            if not (file and given):
                continue
            if others := [each for each in values if each and comparable(each) != comparable(given)]:
                yield ColumnMismatch(conflict_message(file, stored.name, others[0], given), CONFLICT_HINT)
                break


def conflict_message(file: InputFile, name: str, found: str, given: str) -> str:
    return redact(f"{file.place} has {shown(found)} in the column '{name}', and its folder says '{given}'")


def comparable(text: str) -> object:
    """Normalize a value for comparison, so that `01` equals `1`, and a day equals its midnight."""
    with suppress(InvalidOperation):
        if not (number := Decimal(text)).is_nan():
            return number
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return text.lower() if text in ("True", "False") else text.rstrip()
