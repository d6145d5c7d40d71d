"""The Sail server of this process, and the requests that it gets."""

from __future__ import annotations

import atexit
import ctypes
import json
import os
import re
import shutil
import signal
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import cast

import grpc
import pyarrow as pa
from pyspark.errors.exceptions.connect import SparkRuntimeException
from pyspark.sql.connect import proto
from pyspark.sql.connect.proto.base_pb2_grpc import SparkConnectServiceStub
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type
from pyspark.sql.types import StructType

from flow_assets.common.temporary_folders import folder_of_this_process
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.listener import stop_listening
from flow_assets.engines.sail.memory import MEMORY_LIMIT, memory_limit
from flow_assets.engines.sail.values import UNPROVED_END, UNPROVED_START
from flow_assets.engines.sail.watchdog import Watchdog
from flow_assets.engines.spark.errors import stop_in

_SETTINGS = {
    "RUST_LOG": "off",
    # With huge pages, the allocator keeps what a scan has freed, and memory grows with the rows.
    "MIMALLOC_ALLOW_THP": "0",
    # Sail plans by recursion, and an overflow would end this process. Only the part in use takes memory.
    "SAIL_RUNTIME__STACK_SIZE": str(256 << 20),
    # Without a limit, the system would end the process instead of the query failing.
    "SAIL_RUNTIME__MEMORY_POOL__TYPE": "greedy",
    # The caches go by size and time, which a replaced file may share with the old one.
    "SAIL_PARQUET__FILE_METADATA_CACHE__TYPE": "none",
    "SAIL_PARQUET__FILE_STATISTICS_CACHE__TYPE": "none",
    "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(10**8),
}
_SESSION_SETTINGS = {"spark.sql.ansi.enabled": "false", "spark.sql.session.timeZone": "UTC"}
_CHANNEL = [
    ("grpc.enable_http_proxy", 0),
    # Sail would gzip the rows, which takes longer than computing them.
    ("grpc.compression_enabled_algorithms_bitset", 1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    # An error travels in the metadata.
    ("grpc.max_metadata_size", 1 << 24),
    # The server takes no second connection, so this one has to last.
    ("grpc.client_idle_timeout_ms", 2**31 - 1),
]
Observer = Callable[[proto.Plan, int, float], None]
"""It gets a query that has ended, its rows and its seconds."""
_limit = ContextVar[int | None]("memory_limit", default=None)
_observer = ContextVar[Observer | None]("query_observer", default=None)
_starting = threading.Lock()
_servers: dict[int, Server] = {}
"""By their memory limits, which are fixed at the start."""


class Server:
    def __init__(self, limit: int) -> None:
        self.process, self.is_lost, self._session = os.getpid(), False, str(uuid.uuid4())
        self._running: dict[str, grpc.Call] = {}
        spills = {"SAIL_RUNTIME__TEMPORARY_FILES__PATHS": json.dumps([str(temporary_folder())], ensure_ascii=False)}
        pairs = [proto.KeyValue(key=key, value=value) for key, value in _SESSION_SETTINGS.items()]
        setting = proto.ConfigRequest.Operation(set=proto.ConfigRequest.Set(pairs=pairs))
        with _keeping_ctrl_c(), self._translated_errors():
            with _environment(_SETTINGS | spills | {MEMORY_LIMIT: str(limit)}):
                # Its allocator reads the environment as the library loads.
                from pysail.spark import SparkConnectServer

                self._server = SparkConnectServer("127.0.0.1", 0)
                self._server.start()
            _never_wait_at_exit()
            self.address = self._server.listening_address or ("", 0)
            channel = grpc.insecure_channel("{}:{}".format(*self.address), _CHANNEL)
            self._stub = SparkConnectServiceStub(channel)  # type: ignore[no-untyped-call]
            self._stub.Config(proto.ConfigRequest(session_id=self._session, operation=setting))
            stop_listening(self.address)
        self._watchdog = Watchdog(self._cancel)

    def schema(self, relation: proto.Relation) -> StructType:
        question = proto.AnalyzePlanRequest.Schema(plan=proto.Plan(root=relation))
        with self._translated_errors():
            reply = self._stub.AnalyzePlan(proto.AnalyzePlanRequest(session_id=self._session, schema=question))
        schema = proto_schema_to_pyspark_data_type(reply.schema.schema)
        assert isinstance(schema, StructType)
        return schema

    def execute(self, plan: proto.Plan) -> Generator[proto.ExecutePlanResponse]:
        """The work stops when the caller does, as at Ctrl-C."""
        operation, start, rows = str(uuid.uuid4()), time.perf_counter(), 0
        replies = self._running[operation] = self._stub.ExecutePlan(
            proto.ExecutePlanRequest(session_id=self._session, plan=plan, operation_id=operation)
        )
        try:
            with self._translated_errors():
                for reply in self._watchdog.watched(operation, replies):
                    rows += reply.arrow_batch.row_count
                    yield reply
            if observer := _observer.get():
                observer(plan, rows, time.perf_counter() - start)
        except NeedsSpark:
            if operation in self._watchdog.stalled:
                raise NeedsSpark("a query in which Sail made no progress") from None
            raise
        finally:
            self._cancel(operation)

    def tables(self, relation: proto.Relation, expected: StructType | None = None) -> Generator[pa.Table]:
        """The rows, in at least one table."""
        with closing(self.execute(proto.Plan(root=relation))) as replies:
            for reply in replies:
                if expected and reply.HasField("schema"):
                    require_types(cast(StructType, proto_schema_to_pyspark_data_type(reply.schema)), expected)
                if reply.HasField("arrow_batch"):
                    yield pa.ipc.open_stream(reply.arrow_batch.data).read_all()

    def interrupt(self) -> None:
        """Stop the queries of all threads."""
        for operation in list(self._running):
            self._cancel(operation)

    def _cancel(self, operation: str) -> None:
        if (replies := self._running.pop(operation, None)) and replies.cancel():
            request = proto.InterruptRequest(session_id=self._session, operation_id=operation)
            request.interrupt_type = request.INTERRUPT_TYPE_OPERATION_ID
            with suppress(grpc.RpcError):
                self._stub.Interrupt(request, timeout=5)

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        """A lost value is the data's fault, and is raised as Spark would. Spark has to judge any other error."""
        try:
            yield
        except grpc.RpcError as error:
            self.is_lost |= error.code() is grpc.StatusCode.UNAVAILABLE
            text = error.details() or ""
            if found := re.match(f".*?{UNPROVED_START}(.*?){UNPROVED_END}", text, re.DOTALL):
                raise NeedsSpark(found[1]) from error
            if stop := stop_in(text):
                raise SparkRuntimeException(f"[USER_RAISED_EXCEPTION] {stop}") from None
            raise NeedsSpark(f"an error of Sail's ({' '.join(text.split())[:200]})") from error


def running_server() -> Server:
    # Its threads are gone in a copy of the process, where a request would wait for ever.
    if any(server.process != os.getpid() for server in list(_servers.values())):
        raise NeedsSpark("a process that was forked after Sail had started")
    limit = _limit.get() or memory_limit({})
    with _starting:
        if limit not in _servers or _servers[limit].is_lost:
            try:
                _servers[limit] = Server(limit)
            except (OSError, RuntimeError) as error:
                raise NeedsSpark(f"Sail failing to start ({error})") from error
        return _servers[limit]


def limit_memory(size: int) -> None:
    """It holds for this thread's queries from now on."""
    _limit.set(size)


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    before = _observer.get()
    _observer.set(observer)
    try:
        yield
    finally:
        if _observer.get() is observer:
            _observer.set(before)


@cache
def temporary_folder() -> Path:
    """It holds the checkpoints, the copies of files and what Sail spills."""
    folder, owner = folder_of_this_process("flow-assets-sail-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def require_types(found: StructType, expected: StructType) -> None:
    """A last check of the table: Sail has to arrive at the types that Spark's rules give."""
    for have, want in zip(found, expected, strict=True):
        if have.dataType.simpleString() != want.dataType.simpleString():
            raise NeedsSpark(f"Sail giving {have.dataType.simpleString()} for {want.dataType.simpleString()}")


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """Sail takes its settings from the environment alone. The user's own would undo what was proved."""
    before = {key: os.environ.pop(key) for key in list(os.environ) if key.startswith("SAIL_") or key in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for key in settings:
            del os.environ[key]
        os.environ.update(before)


class _TelemetryHook:
    """It equals the function that Sail registers with `atexit` and does not export."""

    def __eq__(self, other: object) -> bool:
        return getattr(other, "__name__", None) == "_shutdown_telemetry"


def _never_wait_at_exit() -> None:
    """Sail's own shutdown would wait for ever behind a cancelled query that does not yield, such as a cross join."""
    atexit.unregister(cast(Callable[[], None], _TelemetryHook()))


@contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """Sail installs a handler that shuts its server down for good. Python can put ours back only in the main thread."""
    sigaction, before = ctypes.CDLL(None).sigaction, ctypes.create_string_buffer(512)
    sigaction(signal.SIGINT, None, before)
    try:
        yield
    finally:
        sigaction(signal.SIGINT, before, None)
