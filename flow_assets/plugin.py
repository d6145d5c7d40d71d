"""All that a plug-in imports. These names stay, with the members that docs/extending.md lists; their modules may move.

Importing this module imports neither Dagster nor Spark: `F` and `sql` load PySpark at their first use.
"""

from flow_assets.core.execution import Execution
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.core.verification.check import ColumnCheck, SchemaCheck, Subject
from flow_assets.engines.spark import F, sql
from loader.models import Model
from loader.sql import Sql

__all__ = ["ColumnCheck", "Execution", "F", "Mapping", "MappingRef", "Model", "SchemaCheck", "Sql", "Subject", "sql"]
