"""Has Spark read files in full, to find every one that it cannot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from flow_assets.common.errors import StorageError, UnreadableInput
from flow_assets.connectors.files.formats import Format, without
from flow_assets.connectors.files.reading.input_files import (
    InputFile,
    Opener,
    are_too_large_to_fetch,
    opener_of,
    parts_of,
    threads_for,
)
from flow_assets.connectors.files.reading.schema_groups import group_by_schema
from flow_assets.connectors.files.reading.typed import TYPED_FORMATS, as_bits, scan_format
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import SourceNotes, taking_notes
from flow_assets.core.parsing.archives import HEAD, decompressor
from flow_assets.engines.spark import F
from flow_assets.engines.spark.errors import explain, file_uri
from loader.field_types import STRING, Column

_UNPARSED = "_unparsed_row"
_EASY_TO_TEST = (".gz", ".bz2")


@dataclass
class FullScan:
    execution: Execution
    rows: dict[InputFile, int] = field(default_factory=dict)
    misfits: dict[InputFile, tuple[int, str]] = field(default_factory=dict)
    """How many rows did not fit, and one of them."""
    damaged: dict[InputFile, str] = field(default_factory=dict)
    """With what is wrong."""

    def examine(self, sources: Sequence[InputFile], source_format: Format, columns: Sequence[Column] | None) -> None:
        if source_format.name.lower() not in TYPED_FORMATS:
            return self._examine(sources, source_format, columns)
        found = group_by_schema(sources, source_format, self.execution)
        self.damaged |= found.damaged
        for footer, files in found.groups.items():
            stored = footer.columns if columns is None else without(footer.columns, without(footer.columns, columns))
            self._examine(files, scan_format(source_format, footer), as_bits(stored or footer.columns))
        return None

    def _examine(self, sources: Sequence[InputFile], source_format: Format, columns: Sequence[Column] | None) -> None:
        """One pass, unless a file is damaged."""
        by_uri, has_tested = {source.file.uri: source for source in sources}, False
        while rest := [source for source in sources if source not in self.damaged]:
            try:
                return self._count(rest, by_uri, source_format, columns)
            except Exception as error:
                failure = explain(error)
                if not isinstance(failure, UnreadableInput) or by_uri.get(failure.path) not in rest:
                    raise
                if not has_tested:
                    # Spark names one file for each pass.
                    self._test(rest)
                    has_tested = True
                self.damaged.setdefault(by_uri[failure.path], failure.cause)
        return None

    def _count(
        self,
        sources: list[InputFile],
        by_uri: dict[str, InputFile],
        source_format: Format,
        columns: Sequence[Column] | None,
    ) -> None:
        unparsed = F.lit(None).cast("string")
        if source_format.is_parsed and (columns or source_format.is_a("json")):
            source_format = source_format.overriding(mode="PERMISSIVE", columnNameOfCorruptRecord=_UNPARSED)
            columns, unparsed = [*(columns or [Column("_any", STRING)]), Column(_UNPARSED, STRING)], F.col(_UNPARSED)
        with taking_notes(SourceNotes()):
            rows = source_format.scan(parts_of(sources), columns, self.execution)
        # Spark parses only the cells that a query needs.
        every_cell = F.max(F.length(F.struct("*").cast("string")))
        files = rows.groupBy(rows.metadataColumn("_metadata")["file_path"])
        figures = files.agg(F.count("*"), F.count(unparsed), F.min(F.substring(unparsed, 1, 1000)), every_cell)
        for path, count, misfits, example, _ in figures.collect():
            self.rows[source := by_uri[file_uri(path)]] = count
            if misfits:
                self.misfits[source] = misfits, example

    def _test(self, sources: Sequence[InputFile]) -> None:
        sources = [each for each in sources if each.file.name.endswith(_EASY_TO_TEST)]
        if not sources or are_too_large_to_fetch(sources, self.execution):
            return
        with threads_for(sources, self.execution) as pool:
            found = pool.map(partial(_damage, opener_of(sources, self.execution)), sources)
            self.damaged |= {source: damage for source, damage in zip(sources, found, strict=True) if damage}


def _damage(opened: Opener, source: InputFile) -> str | None:
    try:
        with opened(source) as file:
            try:
                if decompress := decompressor(file.read(8)):
                    file.seek(0)
                    stream = decompress(file)
                    while stream.read(HEAD):
                        pass
            except Exception as error:
                return f"it is cut short or corrupt: {error}"
    except StorageError:
        # No fault of the file's.
        return None
    return None
