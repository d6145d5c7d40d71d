"""Makes a relation's Pandera schema from its columns, its checks and its `pandera` key."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pandera.pyspark as pa

from flow_assets.common.errors import BuildError
from flow_assets.core.checks.base import Subject
from flow_assets.core.engine_needs import require_engine_for
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.verification.backend import OnePassSchema
from flow_assets.core.verification.pandera_checks import NestedSchemaCheck, RequiredMembersCheck, RuleCheck, TypeCheck
from flow_assets.engines.choice import require_spark
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import required_members, spark_type
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.core.relations.base import Relation


def relation_schema(relation: Relation, execution: Execution) -> OnePassSchema:
    require_engine_for(relation)
    stores = execution.stores

    @contextmanager
    def open_subject(frame: sql.DataFrame) -> Iterator[Subject]:
        # A user validates after `execution` has ended, and in the frame's own session.
        with Execution(relation.scope.project, Inputs(stores), lambda: frame.sparkSession) as own:
            _ = own.spark
            yield Subject(frame, own, relation)

    columns = relation.with_partitions(relation.verified_columns(execution) or [])
    partitions = [key.name for key in relation.partition_keys()]
    spelling = {c.name.lower(): c.name for c in columns}
    checks: dict[str | None, list[pa.Check]] = {name: [] for name in [None, *spelling.values()]}
    for rule in relation.rules():
        owner = spelling.get(rule.path[0].lower()) if rule.path else None
        checks[owner].append(RuleCheck(rule, open_subject))
    key = [spelling.get(name.lower(), name) for name in relation.key_columns()]
    schema = pa.DataFrameSchema(
        {c.name: _column(c, checks[c.name]) for c in columns},
        checks=list(checks[None]),
        unique=list(dict.fromkeys(key + partitions)) if key else None,
        name=relation.name or None,
        description=relation.summary,
    )
    return OnePassSchema.of(_extended(schema, relation), open_subject)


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
    # A plug-in's relation may have opted in to Sail without a thought for this key.
    require_spark("a Pandera schema of your own")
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
