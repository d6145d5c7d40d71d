"""Finds the files that hold a column which their folder stands for too, with another value than the folder's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal, InvalidOperation

from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.reading.footers import Footer
from flow_assets.connectors.files.reading.input_files import InputFile, parts_of
from flow_assets.connectors.files.reading.schema_evolution import ColumnMismatch
from flow_assets.connectors.files.reading.stored_types import bits_of
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import SourceNotes, taking_notes
from flow_assets.engines.spark import F
from flow_assets.engines.spark.errors import file_uri
from flow_assets.engines.spark.types import column
from loader.secrets import redact

_HINT = "The folder's value is the one that is read. Move the file, or give the folders' column another name."


def overridden(
    footer: Footer, sources: Sequence[InputFile], file_format: Format, execution: Execution
) -> Iterator[ColumnMismatch]:
    foreign = {source.file.uri: source for source in sources if not source.is_ours and source.constants}
    names = {name.lower() for source in foreign.values() for name in source.constants}
    for stored in (each for each in footer.columns if each.name.lower() in names and bits_of(each.type) == each.type):
        # Without this option, Spark would give the folder's value here too.
        plain = replace(file_format, options={**file_format.options, "recursiveFileLookup": "true"})
        with taking_notes(SourceNotes()):
            rows = plain.scan(parts_of(list(foreign.values())), [stored], execution)
        path, value = rows.metadataColumn("_metadata")["file_path"], column(stored.name)
        ends = rows.groupBy(path).agg(F.min(value).cast("string"), F.max(value).cast("string"))
        for spelled, *values in ends.collect():
            source = foreign.get(file_uri(spelled))
            folders = {name.lower(): text for name, text in source.constants.items()} if source else {}
            given = folders.get(stored.name.lower())
            if source and given and (others := [each for each in values if each and _plain(each) != _plain(given)]):
                said = f"{source.place} has '{others[0]}' in the column '{stored.name}', and its folder says '{given}'"
                yield ColumnMismatch(redact(said), _HINT)
                break


def _plain(text: str) -> object:
    """The same for `01` and `1`, and for a day and its midnight."""
    with suppress(InvalidOperation):
        return Decimal(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return text.lower() if text in ("True", "False") else text.rstrip()
