"""Reads the formats whose files hold their own types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from flow_assets.execution import Execution
from flow_assets.relations.files.sources import Source, parts_of
from flow_assets.spark import sql
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.relations.files.relation import RelationOfFiles

TYPED_FORMATS = ("parquet", "orc", "avro")


def read_typed(
    relation: RelationOfFiles, sources: Sequence[Source], columns: Sequence[Column] | None, execution: Execution
) -> sql.DataFrame:
    return relation.file_format.read(parts_of(sources), relation.layout, columns, execution)
