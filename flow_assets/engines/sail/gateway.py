"""Answers PySpark's Connect client in place of a server. It types each plan itself, and has Sail run the rewrite."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pyarrow as pa
import pyspark
from pyspark.sql.connect import proto
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type, pyspark_types_to_proto_types
from pyspark.sql.types import StructType

from flow_assets.engines.choice import current_attempt, require_rows
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import reading
from flow_assets.engines.sail.parsing.queries import parse_type
from flow_assets.engines.sail.planning.dataframes import DataFramePlanner
from flow_assets.engines.sail.planning.plan import Plan
from flow_assets.engines.sail.server import require_types, running_server
from flow_assets.engines.sail.writing.checkpoints import checkpoint
from flow_assets.engines.sail.writing.operation import write
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.session import build_settings, unproved_settings

_NO_LIMIT = str(2**62)
_CASE = "spark.sql.caseSensitive"
"""It is set while the columns of JSON are inferred. There, keys that differ only in case go to Spark anyway."""
_CLIENT_SETTINGS = {
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.session.localRelationCacheThreshold": _NO_LIMIT,
    "spark.sql.session.localRelationSizeLimit": _NO_LIMIT,
    "spark.sql.session.localRelationChunkSizeRows": _NO_LIMIT,
    "spark.sql.session.localRelationChunkSizeBytes": _NO_LIMIT,
    "spark.sql.session.localRelationBatchOfChunksSizeBytes": _NO_LIMIT,
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    "spark.sql.execution.pyspark.binaryAsBytes": "true",
    "spark.sql.execution.pandas.structHandlingMode": "legacy",
    "spark.connect.session.planCompression.threshold": "-1",
    "spark.connect.session.planCompression.defaultAlgorithm": "NONE",
}


class Gateway:
    """Its public methods have the names of Spark Connect's calls."""

    def __init__(self) -> None:
        self.rows_written: int | None = None
        """The rows of the last write."""
        self._last_described = Plan.of_one_row()
        self._settings = build_settings({}) | _CLIENT_SETTINGS
        self._cleanup = ExitStack()
        self._planner = DataFramePlanner(reading.FileReader(self._cleanup))

    def clear(self) -> None:
        """Forget all plans, and remove the checkpoints."""
        self._planner = DataFramePlanner(reading.FileReader(self._cleanup))
        self._cleanup.close()

    def plan_of(self, frame: sql.DataFrame) -> Plan:
        # A frame shows its plan only by asking about it, and one that is new has no schema to remember.
        _ = frame.select("*").schema
        return self._last_described

    def Config(self, request: proto.ConfigRequest) -> proto.ConfigResponse:
        sort = request.operation.WhichOneof("op_type") or ""
        operation, found = getattr(request.operation, sort), dict[str, str | None]()
        if sort == "set":
            given = {pair.key: pair.value for pair in operation.pairs}
            if unproved := [key for key in unproved_settings(given) if key != _CASE]:
                raise NeedsSpark(f"the setting {unproved[0]}")
            self._settings |= given
        elif sort == "unset":
            self._settings = {key: value for key, value in self._settings.items() if key not in operation.keys}
        elif sort == "get_with_default":
            found = {
                p.key: self._settings.get(p.key, p.value if p.HasField("value") else None) for p in operation.pairs
            }
        elif sort == "is_modifiable":
            found = dict.fromkeys(operation.keys, "true")
        else:
            found = {key: self._settings.get(key) for key in operation.keys}
        pairs = [proto.KeyValue(key=key, value=value) for key, value in found.items()]
        return proto.ConfigResponse(session_id=request.session_id, pairs=pairs)

    def AnalyzePlan(self, request: proto.AnalyzePlanRequest) -> proto.AnalyzePlanResponse:
        sort, reply = request.WhichOneof("analyze") or "", proto.AnalyzePlanResponse(session_id=request.session_id)
        if sort == "schema":
            self._last_described = self._plan(request.schema.plan.root)
            reply.schema.schema.CopyFrom(pyspark_types_to_proto_types(self._last_described.schema()))
        elif sort == "ddl_parse":
            reply.ddl_parse.parsed.CopyFrom(pyspark_types_to_proto_types(parse_type(request.ddl_parse.ddl_string)))
        elif sort == "spark_version":
            reply.spark_version.version = pyspark.__version__
        elif sort in ("persist", "unpersist"):
            # What runs on Sail gives the same rows each time, so keeping them could only save time.
            getattr(reply, sort).SetInParent()
        else:
            raise NeedsSpark(f"the question `{sort}` about a DataFrame")
        return reply

    def Interrupt(self, request: proto.InterruptRequest) -> proto.InterruptResponse:
        """A query stops with the call that waits for it, so none is left to interrupt."""
        return proto.InterruptResponse(session_id=request.session_id)

    def ExecutePlan(self, request: proto.ExecutePlanRequest) -> Iterator[proto.ExecutePlanResponse]:
        has_root = request.plan.HasField("root")
        for reply in self._rows(request.plan.root) if has_root else [self._command(request.plan.command)]:
            reply.session_id, reply.operation_id = request.session_id, request.operation_id
            reply.ClearField("server_side_session_id")
            yield reply

    def _plan(self, relation: proto.Relation) -> Plan:
        is_inference = relation.WhichOneof("rel_type") in ("read", "parse")
        if self._settings.get(_CASE, "false") != "false" and not is_inference:
            raise NeedsSpark(f"the setting {_CASE}")
        with _within_the_stack():
            return self._planner(relation)

    def _rows(self, relation: proto.Relation) -> Iterator[proto.ExecutePlanResponse]:
        if relation.catalog.HasField("drop_temp_view"):
            was_there = self._planner.views.pop(relation.catalog.drop_temp_view.view_name.lower(), None) is not None
            yield _one_value(was_there)
            return
        plan = self._plan(relation)
        schema = plan.schema(needs_names=False)
        require_rows()
        for reply in running_server().execute(proto.Plan(root=plan.output(f"_{at}" for at in range(len(schema))))):
            if reply.HasField("schema"):
                found = proto_schema_to_pyspark_data_type(reply.schema)
                assert isinstance(found, StructType)
                require_types(found, schema)
                reply.schema.CopyFrom(pyspark_types_to_proto_types(schema))
            yield reply

    def _command(self, command: proto.Command) -> proto.ExecutePlanResponse:
        sort, reply = command.WhichOneof("command_type"), proto.ExecutePlanResponse()
        if sort == "sql_command":
            plan = self._plan(command.sql_command.input)
            plan.schema()
            reply.sql_command_result.relation.cached_remote_relation.relation_id = self._keep(plan)
        elif sort == "create_dataframe_view" and not command.create_dataframe_view.is_global:
            view = command.create_dataframe_view
            self._planner.views[view.name.lower()] = self._plan(view.input)
        elif sort == "checkpoint_command":
            plan = self._plan(command.checkpoint_command.relation)
            plan = plan if current_attempt().only_plans else checkpoint(plan, self._cleanup)
            reply.checkpoint_command_result.relation.relation_id = self._keep(plan)
        elif sort == "write_operation":
            self.rows_written = write(self._plan(command.write_operation.input), command.write_operation)
        elif sort not in ("remove_cached_remote_relation_command", "ml_command"):
            raise NeedsSpark(f"the command `{sort}`")
        return reply

    def _keep(self, plan: Plan) -> str:
        self._planner.kept[(name := uuid.uuid4().hex)] = plan
        return name


def _one_value(value: bool) -> proto.ExecutePlanResponse:
    table, sink = pa.table({"value": [value]}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    batch = proto.ExecutePlanResponse.ArrowBatch(row_count=1, data=sink.getvalue().to_pybytes())
    return proto.ExecutePlanResponse(arrow_batch=batch)


@contextmanager
def _within_the_stack() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise NeedsSpark("a query that is nested very deeply") from None
