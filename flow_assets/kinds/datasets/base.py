"""The base classes of datasets."""

from __future__ import annotations

from typing import ClassVar, cast

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import UNKNOWN, Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.relations.base import Relation
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import columns_of
from loader.entities import Read
from loader.field_types import Column
from loader.kinds import Entity


class Dataset(Entity):
    """Rows that a target names in place."""

    category: ClassVar[str] = "dataset"

    def frame(self, execution: Execution) -> sql.DataFrame:
        raise NotImplementedError

    def describe(self, execution: Execution) -> list[Column]:
        """The columns, as declared if they are. Read from a file, every column would be nullable."""
        return columns_of(self.frame(execution).schema)

    def own_reads(self) -> list[Read]:
        """What the dataset reads itself, not through a mapping."""
        return []

    def lineage(self, tracer: Tracer) -> Columns:
        return UNKNOWN

    def output(self) -> Read:
        """The partition that a write goes to."""
        raise self.error(f"a dataset of kind '{self.kind}' cannot be written", "Use one of kind 'relation' or 'file'.")


class StoredDataset(Dataset):
    """Some partitions of a relation."""

    def read(self) -> Read:
        raise NotImplementedError

    def frame(self, execution: Execution) -> sql.DataFrame:
        return execution.read(self.read())

    def describe(self, execution: Execution) -> list[Column]:
        return cast(Relation, self.read().relation).all_columns(execution) or super().describe(execution)

    def own_reads(self) -> list[Read]:
        return [self.read()]

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.read(self.read())

    def output(self) -> Read:
        return self.read()
