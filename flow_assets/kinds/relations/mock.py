from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Relation, Snapshot
from flow_assets.core.relations.unstored import DiscardingRelation
from flow_assets.engines.spark import sql
from flow_assets.kinds.inline_records import Records
from flow_assets.kinds.mocks import original_of, shape_fingerprint
from loader import entities
from loader.entities import Selection
from loader.field_types import Column
from loader.references import Ref
from loader.resources import Resource
from loader.scalars import Key


class MockRelation(DiscardingRelation):
    """Has the schema and partitions of another relation, and only the rows that are written here.

    A read gives all records, whichever partitions it asks for. What is written is computed and verified against the
    schema, and then dropped. The original's data need not exist if it declares a schema.

    ```yaml
    kind: mock
    relation: people_file
    records:
      - [1, Oslo, 30]
    ```
    """

    kind: Literal["mock"]
    relation: str | None = None
    """The relation to imitate, ignoring any override of it. By default, the one that this relation overrides."""
    records: Records = Records()
    """The rows, as for `values`. The partition columns come last."""

    def validate_definition(self) -> None:
        """Put validation off until the first use, since the original's name may lead back to this mock."""

    def _original(self) -> AbstractContextManager[Relation]:
        return original_of(self, self.relation)

    def partition_keys(self) -> list[Key]:
        with self._original() as original:
            return original.partition_keys()

    def declared_columns(self) -> list[Column] | None:
        with self._original() as original:
            return original.declared_columns()

    def shaped_like(self) -> Ref[entities.Mapping] | None:
        with self._original() as original:
            return original.shaped_like()

    def data_columns(self, execution: Execution) -> list[Column] | None:
        with self._original() as original:
            return original.data_columns(execution)

    def key_columns(self) -> list[str]:
        with self._original() as original:
            return original.key_columns()

    def upsert_key(self) -> list[str]:
        with self._original() as original:
            return original.upsert_key()

    def fingerprint(self) -> object:
        return [super().fingerprint(), shape_fingerprint(self, self.relation)]

    def resources(self, selection: Selection) -> list[Resource]:
        # A mock has no resources, but this is where `check` learns of bad records.
        super().validate_definition()
        if (columns := self.declared_columns()) is not None:
            self.records.rows(self._record_columns(columns))
        return []

    def _record_columns(self, columns: list[Column]) -> list[Column]:
        """The columns of a record. Partition columns are nullable, so that a record may leave them out."""
        keys = {key.name for key in self.partition_keys()}
        return [replace(c, nullable=True) if c.name in keys else c for c in self.with_partitions(columns)]

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        if (columns := self.data_columns(execution)) is None:
            with self._original() as original:
                columns = execution.stored_columns(original)
        return self.records.frame(execution.spark, self._record_columns(columns))
