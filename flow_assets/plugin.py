"""All that a plug-in imports. These names stay; the modules that they come from may move.

Importing this module imports neither Dagster nor Spark: `F`, `T` and `sql` load PySpark at their first use.
"""

from flow_assets.checks.base import ColumnCheck, SchemaCheck, Subject
from flow_assets.execution import Execution
from flow_assets.mappings.base import FilteredMapping, Mapping, MappingRef
from flow_assets.spark import F, T, sql
from loader.field_types import FieldType
from loader.models import Choice, Model
from loader.sql import Sql

__all__ = [
    "Choice",
    "ColumnCheck",
    "Execution",
    "F",
    "FieldType",
    "FilteredMapping",
    "Mapping",
    "MappingRef",
    "Model",
    "SchemaCheck",
    "Sql",
    "Subject",
    "T",
    "sql",
]
