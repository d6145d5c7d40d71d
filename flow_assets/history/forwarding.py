"""Appends the history's rows to the relations that `assets.yml` names, as a build would."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import cast

from flow_assets.build import verification
from flow_assets.build.staging import stage
from flow_assets.common.file_locks import locked
from flow_assets.common.lock_waits import lock_timeout
from flow_assets.core.checks.base import Subject
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Relation, SchemaRelation
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.runtime import Runtime
from flow_assets.core.schemas.base import Schema
from flow_assets.engines.spark import F, T, sql
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.spark.types import columns_of
from flow_assets.history.outbox import Outbox, Row
from flow_assets.history.pending import PendingRuns
from flow_assets.storage.build_record import BuildRecord, Fingerprint, StoredColumn
from flow_assets.storage.stores import Stores
from loader.entities import Read
from loader.errors import FlowAssetsError, ProjectError, collected, located, suggest
from loader.field_types import Column
from loader.project import Project

_WRITER, _DAY = "the history", "day"
_NESTED = ("map", "array", "struct")


def has_unsent(project: Project, pending: PendingRuns) -> bool:
    return any(not Outbox(pending, table).is_empty for table in project.settings.history.relations())


def forward(runtime: Runtime, pending: PendingRuns) -> list[str]:
    """Sends the waiting rows, and returns a message for each failure. Unsent rows stay in the outbox."""
    problems = []
    for table, name in runtime.project.settings.history.relations().items():
        outbox = Outbox(pending, table)
        try:
            if not outbox.is_empty:
                with locked(outbox.lock, lock_timeout(runtime.project)):
                    for batch, rows in outbox.batches():
                        relation = _relation(runtime.project, table)
                        runtime.computed(partial(_append, relation, table, batch, rows, runtime), relation)
        except Exception as error:
            logging.getLogger("flow_assets.trace").debug("%s was not sent", table, exc_info=error)
            problems.append(f"the history's {table} were not sent to '{name}', and will be later: {explain(error)}")
    return problems


def forwarding_mistakes(project: Project) -> list[FlowAssetsError]:
    """Finds the history relations that cannot take the rows. The loader has already checked their names."""
    errors: list[FlowAssetsError] = []
    for table, name in project.settings.history.relations().items():
        with collected(errors), located(name.location):
            relation, names = _relation(project, table), [*_column_names(table), _DAY]
            try:
                _destination(relation, Stores(project))
            except ProjectError as error:
                raise ProjectError(f"{relation.label} cannot take the history: {error.message}") from None
            for key in relation.partition_keys():
                if key.name.lower() not in names:
                    message = f"{relation.label} is partitioned by '{key.name}', which is no column of {table}"
                    raise ProjectError(message, hint=suggest(key.name, names) or f"Partition it by '{_DAY}'.")
    return errors


def _column_names(table: str) -> list[str]:
    from flow_assets.history.tables import TABLES

    return list(TABLES[table].names)


def _relation(project: Project, table: str) -> Relation:
    name = project.settings.history.relations()[table]
    with located(name.location):
        return cast(Relation, project.scope().entity("relation", str(name)))


def _destination(relation: Relation, stores: Stores) -> Destination:
    return relation.destination({}, Mode.APPEND, _WRITER, stores)


def _append(relation: Relation, table: str, batch: str, rows: Sequence[Row], runtime: Runtime) -> None:
    destination = _destination(relation, runtime.stores)
    with runtime.execution() as execution:
        frame = _frame(relation, table, rows, execution)
        _create(relation, frame, runtime)
        with destination.lock():
            if batch in destination.published().batches:
                return
            with stage(frame, Read(relation, {}), destination, execution) as staged:
                stored = staged.staged.read()
                findings = [*verification.check_rows(relation, Subject(stored, execution, relation)), staged.lossless]
                verification.enforce(findings, relation, ", so nothing was published")
                record = BuildRecord(
                    target=_WRITER,
                    created=datetime.now(UTC).isoformat(timespec="milliseconds"),
                    rows=staged.count,
                    columns=[StoredColumn.of(column) for column in columns_of(stored.schema)],
                    fingerprint=Fingerprint(definitions={}, inputs={}, settings={}),
                    checks_digest="",
                    findings=findings,
                )
                staged.staged.publish(record, batch)


def _frame(relation: Relation, table: str, rows: Sequence[Row], execution: Execution) -> sql.DataFrame:
    """Builds a DataFrame of the rows. Nested columns become JSON text unless the relation declares them."""
    from pyspark.sql.pandas.types import from_arrow_schema

    from flow_assets.history.tables import TABLES

    declared = {c.name.lower(): c.type.name for c in relation.with_partitions(relation.data_columns(execution) or [])}
    schema = from_arrow_schema(TABLES[table]).add(_DAY, T.DateType())
    text = json.dumps([{**row, _DAY: row["started_at"][:10]} for row in rows])
    # createDataFrame would start Python workers.
    frame = execution.spark.range(1, numPartitions=1).select(F.inline(F.from_json(F.lit(text), T.ArrayType(schema))))
    for column in columns_of(schema):
        if column.type.name in _NESTED and declared.get(column.name) not in _NESTED:
            frame = frame.withColumn(column.name, F.to_json(column.name, {"timeZone": "UTC"}))
    return frame if _DAY in declared else frame.drop(_DAY)


class _OurColumns(Schema):
    given: list[Column]

    def declared_columns(self) -> list[Column]:
        return self.given


def _create(relation: Relation, frame: sql.DataFrame, runtime: Runtime) -> None:
    """A table that declares no columns is made with the history's. One that exists is then left as it is."""
    if relation.is_created_by_writing:
        return
    if isinstance(relation, SchemaRelation) and relation.schema_ is None and not getattr(relation, "sql", None):
        if not relation.exists(runtime.stores):
            columns = columns_of(frame.drop(*(key.name for key in relation.partition_keys())).schema)
            relation.model_copy(update={"schema_": _OurColumns.model_construct(given=columns)}).create(runtime)
    elif not relation.is_as_declared(runtime.stores):
        relation.create(runtime)
