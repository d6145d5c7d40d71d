"""Has Spark read files in full, to find every one that it cannot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from flow_assets.common.errors import StorageError, UnreadableInput
from flow_assets.connectors.files.formats import URL_COLUMN, Format, uri_of, without
from flow_assets.connectors.files.reading.input_files import (
    InputFile,
    Opener,
    are_too_large_to_fetch,
    opener_of,
    partitions_of,
    threads_for,
)
from flow_assets.connectors.files.reading.schema_groups import group_by_schema
from flow_assets.connectors.files.reading.typed import TYPED_FORMATS, as_bits, scan_format
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import collecting
from flow_assets.core.parsing.archives import HEAD, decompressor
from flow_assets.engines.spark import F
from flow_assets.engines.spark.conditions import any_of
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.spark.types import column
from loader.field_types import STRING, Column

_UNPARSED = "_unparsed_row"
_EASY_TO_TEST = (".gz", ".bz2")


@dataclass
class FullScan:
    execution: Execution
    rows: dict[InputFile, int] = field(default_factory=dict)
    bad_rows: dict[InputFile, tuple[int, str]] = field(default_factory=dict)
    """By file, how many rows did not fit the schema, and an example."""
    damaged: dict[InputFile, str] = field(default_factory=dict)
    """The files that cannot be read, with the reason."""

    def examine(self, files: Sequence[InputFile], file_format: Format, columns: Sequence[Column] | None) -> None:
        if file_format.name.lower() not in TYPED_FORMATS:
            return self._examine(files, file_format, columns)
        found = group_by_schema(files, file_format, self.execution)
        self.damaged |= found.damaged
        for footer, group in found.groups.items():
            stored = footer.columns if columns is None else without(footer.columns, without(footer.columns, columns))
            self._examine(group, scan_format(file_format, footer), as_bits(stored or footer.columns))
        return None

    def _examine(self, files: Sequence[InputFile], file_format: Format, columns: Sequence[Column] | None) -> None:
        """Scan the files in one pass, and again after each damaged file that Spark stops at."""
        by_uri, has_tested = {file.stored.uri: file for file in files}, False
        while rest := [file for file in files if file not in self.damaged]:
            try:
                return self._count(rest, file_format, columns)
            except Exception as error:
                failure = explain(error)
                if not isinstance(failure, UnreadableInput) or by_uri.get(failure.path) not in rest:
                    raise
                if not has_tested:
                    # Spark names one file for each pass.
                    self._test_compression(rest)
                    has_tested = True
                self.damaged.setdefault(by_uri[failure.path], failure.cause)
        return None

    def _count(self, files: list[InputFile], file_format: Format, columns: Sequence[Column] | None) -> None:
        by_uri, unparsed = {file.stored.uri: file for file in files}, F.lit(None).cast("string")
        if file_format.is_parsed and (columns or file_format.is_a("json")):
            file_format = file_format.overriding(mode="PERMISSIVE", columnNameOfCorruptRecord=_UNPARSED)
            columns, unparsed = [*(columns or [Column("_any", STRING)]), Column(_UNPARSED, STRING)], F.col(_UNPARSED)
        with collecting(None):
            rows = file_format.scan(partitions_of(files), columns, self.execution, with_url=True)
        # Spark parses only the cells that a query needs.
        every_cell = F.count_if(any_of(column(name).isNull() for name in rows.columns))
        by_file = rows.groupBy(URL_COLUMN)
        figures = by_file.agg(F.count("*"), F.count(unparsed), F.min(F.substring(unparsed, 1, 1000)), every_cell)
        for path, count, bad_rows, example, _ in figures.collect():
            self.rows[file := by_uri[uri_of(path)]] = count
            if bad_rows:
                self.bad_rows[file] = bad_rows, example

    def _test_compression(self, files: Sequence[InputFile]) -> None:
        files = [each for each in files if each.stored.name.endswith(_EASY_TO_TEST)]
        if not files or are_too_large_to_fetch(files, self.execution):
            return
        with threads_for(files, self.execution) as pool:
            found = pool.map(partial(_damage, opener_of(files, self.execution)), files)
            self.damaged |= {file: damage for file, damage in zip(files, found, strict=True) if damage}


def _damage(opened: Opener, file: InputFile) -> str | None:
    try:
        with opened(file) as handle:
            try:
                if decompress := decompressor(handle.read(8)):
                    handle.seek(0)
                    stream = decompress(handle)
                    while stream.read(HEAD):
                        pass
            except Exception as error:
                return f"it is cut short or corrupt: {error}"
    except StorageError:
        # No fault of the file's.
        return None
    return None
