"""All that a plug-in imports. These names stay, with the members that the docs list; their modules may move.

Importing this module imports neither Dagster nor Spark: `F` and `sql` load PySpark at their first use.
"""

from flow_assets.common.errors import BuildError, ForeignData, MissingInput
from flow_assets.core.checks.base import ColumnCheck, SchemaCheck, Subject
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.core.relations.base import PartitionedRelation, Relation, Snapshot
from flow_assets.core.relations.destination import Destination, Mode, Published, Staged
from flow_assets.core.relations.subscription import Subscription, Topic
from flow_assets.core.runtime import Runtime
from flow_assets.engines.spark import F, sql
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.models import Mark, Model
from loader.resources import Resource
from loader.sql import Sql

__all__ = [
    "BuildError", "BuildRecord", "ColumnCheck", "Columns", "Destination", "Execution", "F", "ForeignData", "Mapping",
    "MappingRef", "Mark", "MissingInput", "Mode", "Model", "PartitionedRelation", "Published", "Relation", "Resource",
    "Runtime", "SchemaCheck", "Selection", "Snapshot", "Sql", "Staged", "Stores", "Subject", "Subscription", "Topic",
    "Tracer", "sql",
]  # fmt: skip
