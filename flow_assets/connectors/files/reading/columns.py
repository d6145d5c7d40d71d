"""Tells which of a read's columns are in the files, and which come from file and folder names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from flow_assets.connectors.files.formats import Format, without
from flow_assets.connectors.files.layout import Layout
from flow_assets.connectors.files.reading.folder_columns import folder_names
from flow_assets.connectors.files.reading.input_files import InputFile
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column, columns_of, spark_type
from loader.field_types import STRING, Column


@dataclass
class ReadColumns:
    file_format: Format
    layout: Layout
    files: Sequence[InputFile]
    columns: list[Column] | None
    """The columns as declared, or as inferred so far."""
    execution: Execution

    @cached_property
    def _keys(self) -> list[Column]:
        return [Column(key.name, key.type) for key in self.layout.keys]

    @cached_property
    def _deeper_keys(self) -> list[Column]:
        """The columns of `key=value` folders below a partition's. They are text until all files are read."""
        return [Column(name, STRING) for name in folder_names(self.files, self.layout)]

    @property
    def folder_columns(self) -> list[Column]:
        return [*self._deeper_keys, *self._keys]

    def in_files(self, files: Sequence[InputFile]) -> list[Column]:
        """Return the columns to expect in the files. Other tools leave folder columns out of a CSV file."""
        if not self.file_format.is_a("csv") or all(file.partition.holds_every_column for file in files):
            return self.columns or []
        return without(self.columns or [], self.folder_columns if self.layout.is_hive else self._deeper_keys)

    @property
    def appended(self) -> list[Column]:
        """The columns from folder and file names, which follow the files' own."""
        named = [Column(name, STRING)] if (name := self.file_format.name_column) else []
        return [*self._deeper_keys, *named, *self._keys]

    def joined(self, frames: Sequence[sql.DataFrame]) -> sql.DataFrame:
        whole = reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)
        own = without(columns_of(whole.schema) if self.columns is None else self.columns, self.appended)
        appended = (column(each.name).cast(spark_type(each.type)).alias(each.name) for each in self.appended)
        return whole.select(*(column(each.name) for each in own), *appended)
