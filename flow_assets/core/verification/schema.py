"""Makes a relation's Pandera schema. It is a stock one: `schema.validate(frame)` works on its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandera.pyspark as pa
from pandera.config import ValidationDepth, config_context

from flow_assets.common.errors import BuildError
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.verification.check import Subject
from flow_assets.core.verification.rules import NOT_NULL, Rule
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column, field_type_of, required_members, required_nulls, spark_type
from flow_assets.storage.build_record import Severity
from flow_assets.storage.stores import Stores
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.core.relations.base import Relation


class _OwnCheck(pa.Check):
    @classmethod
    def get_backend(cls, check_obj: Any) -> Any:
        # Pandera registers its backends for the exact class.
        return pa.Check.get_backend(check_obj)


class RuleCheck(_OwnCheck):
    """A declared check. The verifier knows it by its `rule`, and can fuse it with others."""

    def __init__(self, rule: Rule, relation: Relation, stores: Stores) -> None:
        def passes(frame: sql.DataFrame) -> bool:
            with Execution(relation.scope.project, Inputs(stores), lambda: frame.sparkSession) as execution:
                _ = execution.spark
                return rule.check.judge(Subject(frame, execution, relation, path=rule.path)).passed

        warns = rule.severity is Severity.WARN
        super().__init__(passes, name=rule.name, error=rule.name, description=rule.description, raise_warning=warns)
        self.rule = rule


class TypeCheck(_OwnCheck):
    """For the types that Pandera has no dtype for, or tells apart by nullability."""

    def __init__(self, wanted: Column) -> None:
        def passes(frame: sql.DataFrame) -> bool:
            found = field_type_of(frame.select(column(wanted.name)).schema[0].dataType)
            return found.ddl().lower() == wanted.type.ddl().lower()

        super().__init__(passes, name="dtype", error=f"dtype('{wanted.type.ddl()}')")


class RequiredMembersCheck(_OwnCheck):
    """Pandera's `nullable` does not reach into structs, arrays and maps."""

    def __init__(self, declared: Column) -> None:
        super().__init__(lambda frame: frame.where(self.failing()).isEmpty(), name=NOT_NULL, error="not_nullable")
        self.declared = declared

    def failing(self) -> sql.Column:
        return required_nulls(column(self.declared.name), self.declared.type)


class NestedSchemaCheck(_OwnCheck):
    """A whole schema or model of the user's, as one check of ours."""

    def __init__(self, schema: pa.DataFrameSchema) -> None:
        super().__init__(lambda frame: not stock_errors(schema, frame), name=schema.name or "own schema")
        self.schema = schema


def stock_errors(schema: pa.DataFrameSchema, frame: sql.DataFrame) -> list[dict[str, Any]]:
    """Pandera's own validation, which no environment variable can switch off here."""
    with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        # Pandera keeps its errors on the DataFrame object.
        validated: Any = schema.validate(frame.select("*"))
    return [error for reasons in validated.pandera.errors.values() for errors in reasons.values() for error in errors]


def relation_schema(relation: Relation, execution: Execution) -> pa.DataFrameSchema:
    columns = relation.with_partitions(relation.verified_columns(execution) or [])
    partitions = [key.name for key in relation.partition_keys()]
    rules = relation.rules()
    spelling = {c.name.lower(): c.name for c in columns}
    checks: dict[str | None, list[pa.Check]] = {name: [] for name in [None, *spelling.values()]}
    for rule in rules:
        owner = spelling.get(rule.path[0].lower()) if rule.path else None
        checks[owner].append(RuleCheck(rule, relation, execution.stores))
    key = [spelling.get(name.lower(), name) for name in relation.key_columns()]
    schema = pa.DataFrameSchema(
        {c.name: _column(c, checks[c.name]) for c in columns},
        checks=list(checks[None]),
        unique=list(dict.fromkeys(key + partitions)) if key else None,
        name=relation.name or None,
        description=relation.summary,
    )
    return _extended(schema, relation)


def _column(declared: Column, checks: Sequence[pa.Check]) -> pa.Column:
    options: dict[str, Any] = {"nullable": declared.nullable, "description": declared.description}
    if not declared.type.members:
        try:
            dtype: Any = spark_type(declared.type)
            return pa.Column(dtype, checks=list(checks), **options)
        except TypeError:
            pass
    members = [RequiredMembersCheck(declared)] if required_members(declared.type) else []
    return pa.Column(None, checks=[TypeCheck(declared), *members, *checks], **options)


def _extended(schema: pa.DataFrameSchema, relation: Relation) -> pa.DataFrameSchema:
    if relation.pandera is None:
        return schema
    own, error = relation.pandera.load(), relation.pandera.origin.error
    if isinstance(own, type) and issubclass(own, pa.DataFrameModel):
        own = own.to_schema()
    if isinstance(own, pa.DataFrameSchema):
        schema.checks.append(NestedSchemaCheck(own))
        return schema
    if isinstance(own, type) or not callable(own):
        raise error(
            f"'{relation.pandera.attribute}' is neither a model or schema of pandera.pyspark, nor a function",
            "A function is given the relation's schema, and returns the one to verify with.",
        )
    try:
        extended = own(schema)
    except BuildError:
        raise
    except Exception as problem:
        raise error(f"'{relation.pandera.attribute}' raised {type(problem).__name__}: {problem}") from problem
    if not isinstance(extended, pa.DataFrameSchema):
        raise error(f"'{relation.pandera.attribute}' must return a pandera.pyspark.DataFrameSchema")
    return extended
