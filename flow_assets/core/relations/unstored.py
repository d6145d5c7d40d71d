"""The base classes of the relations that store nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Relation, Snapshot
from flow_assets.core.relations.destination import Destination, Mode, Published, Staged
from flow_assets.core.relations.merge import Merge
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import spark_type
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.stores import Stores
from loader.entities import Selection


class UnstoredRelation(Relation):
    """A relation whose rows are in its definition."""

    def select(self, wanted: dict[str, Any]) -> Selection:
        # It may stand in for a partitioned relation without repeating its partition columns.
        return super().select(wanted) if self.partition_keys() else {}

    def snapshot(self, selection: Selection, stores: Stores) -> Snapshot:
        return Snapshot({})


class DiscardingRelation(UnstoredRelation):
    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        return _Nowhere(self, selection)

    def merge_destination(self, merge: Merge, writer: str, stores: Stores) -> Destination:
        return _Nowhere(self, {})


class Unrecorded(Destination):
    """A destination without a lock, and without a place for the record of a build."""

    keeps_rows = False

    def published(self) -> Published:
        return Published()

    def needs_sweep(self) -> bool:
        return False

    def lock(self) -> AbstractContextManager[object]:
        return nullcontext()

    def read(self, execution: Execution) -> sql.DataFrame | None:
        return None

    def amend(self, record: BuildRecord) -> None:
        """Does nothing, since no record is stored."""


class _Nowhere(Unrecorded):
    def __init__(self, relation: Relation, selection: Selection) -> None:
        self.uri, self.relation, self.selection = f"{relation.kind}:{relation.name}", relation, selection

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        # One action that both counts the rows and computes every cell.
        count, _ = frame.select(F.count("*"), F.max(F.length(F.struct("*").cast("string")))).collect()[0]
        keys = [key for key in self.relation.partition_keys() if key.name in self.selection]
        constants = {key.name: F.lit(self.selection[key.name][0]).cast(spark_type(key.type)) for key in keys}
        yield Evaluated(frame.drop(*constants).withColumns(constants) if constants else frame, count)


class Evaluated(Staged):
    """Rows that are staged in Spark alone. Without `save`, publishing drops them."""

    def __init__(
        self, frame: sql.DataFrame, count: int, save: Callable[[BuildRecord, str | None], None] = lambda *_: None
    ) -> None:
        self.frame, self.count, self.save, self.files, self.bytes = frame, count, save, 0, 0

    @property
    def saw_rows(self) -> bool:
        return self.count > 0

    def read(self) -> sql.DataFrame:
        return self.frame

    def publish(self, record: BuildRecord, batch: str | None) -> None:
        self.save(record, batch)
