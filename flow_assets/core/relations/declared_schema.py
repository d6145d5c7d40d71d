"""Holds a table, which has columns and types of its own, to the schema that its relation declares."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flow_assets.common.errors import BuildError
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.conversion.conformer import ColumnPolicy, Conformer, Policies, TextPolicy
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import LENIENT_HINT
from flow_assets.engines.spark.types import spark_type
from flow_assets.storage.build_record import Finding
from loader.errors import some, suggest
from loader.field_types import FieldType

if TYPE_CHECKING:
    from flow_assets.core.execution import Execution
    from flow_assets.core.relations.base import Relation


def declared_types(relation: Relation, execution: Execution) -> dict[str, FieldType]:
    """The declared types by lower-case column name. Empty if the project sets its own policy for mismatches."""
    if "flowman.default.relation.input.typeMismatchPolicy" in execution.project.config:
        return {}
    return {column.name.lower(): column.type for column in relation.declared_columns() or ()}


def exact_conformer() -> Conformer:
    """A conformer that neither rounds nor cuts text, and keeps the undeclared members of a struct."""
    policies = Policies(ColumnPolicy.ADD_COLUMNS_OR_IGNORE, text=TextPolicy.IGNORE)
    return Conformer(policies, enters_arrays=True, may_round=False)


def absent_columns(relation: Relation, found: list[str], place: str, execution: Execution) -> list[sql.Column]:
    """NULL for each declared column that is not among those found, and may be missing."""
    declared, present = relation.declared_columns() or [], set(map(str.lower, found))
    absent = [column for column in declared if column.name.lower() not in present]
    needed = [column.name for column in absent if not column.optional]
    if needed and "add" not in Policies.for_input(execution.project.config).columns:
        message = f"{place} lacks the declared column {some([repr(name) for name in needed])}"
        if not execution.lenient:
            undeclared = [name for name in found if name.lower() not in {column.name.lower() for column in declared}]
            remedy = "If it may be missing, give the field 'optional: true'."
            hint = " ".join(filter(None, [suggest(needed[0], undeclared or found), remedy, LENIENT_HINT]))
            raise BuildError(message, hint=hint)
        finding = Finding(name=LOSSLESS, failing=len(needed), message=f"{relation.label}: {message}")
        execution.parse_losses.append(finding)
    return [F.lit(None).cast(spark_type(column.type)).alias(column.name) for column in absent]
