"""Keeps rows on their way to a topic as Parquet, each beside the message that it becomes."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Staged
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column
from flow_assets.storage.attempt import Attempt
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.locking import Locks, slot_of
from flow_assets.storage.store import StoredFile, join
from flow_assets.storage.stores import Stores
from loader.resources import escape_glob

_MESSAGE = "__message"
_ROWS_AT_A_TIME, _GROUP_BYTES = 256, 16 * 1024**2
# Spark's default drops the microseconds.
_JSON = {
    "ignoreNullFields": "false",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


def as_json(names: list[str]) -> sql.Column:
    return F.to_json(F.struct(*map(column, names)), _JSON)


class StagingArea:
    """One writer's part of a folder."""

    def __init__(self, folder: str, writer: str, stores: Stores) -> None:
        self.stores, self.locks, self._slot = stores, Locks(stores.of(folder), join(folder, slot_of(writer))), "rows"

    @contextmanager
    def lock(self) -> Iterator[None]:
        with self.locks.hold(self._slot) as self._lock:
            yield

    @contextmanager
    def stage(self, frame: sql.DataFrame, message: sql.Column, execution: Execution) -> Iterator[StagedMessages]:
        attempt = Attempt.start(self.locks.store, self.locks.location, self._slot)
        try:
            folder = join(execution.files.scratch(attempt.staging), "rows")
            writer = frame.withColumn(_MESSAGE, message).write.option("parquet.block.size", _GROUP_BYTES)
            writer.parquet(execution.files.path(folder))
            files = [file for file in self.stores.of(folder).walk(folder) if file.name.endswith(".parquet")]
            self._lock.confirm()
            yield StagedMessages(sorted(files, key=lambda file: file.uri), execution)
        except BaseException:
            execution.interrupt()
            raise
        finally:
            attempt.discard(self._lock)


@dataclass
class StagedMessages(Staged):
    parquet: list[StoredFile]
    execution: Execution
    send: Callable[[BuildRecord, str | None], None] | None = None

    def __post_init__(self) -> None:
        self.files = self.bytes = None

    @property
    def saw_rows(self) -> bool:
        return next(self.messages(), None) is not None

    def read(self) -> sql.DataFrame:
        paths = [escape_glob(self.execution.files.path(file.uri)) for file in self.parquet]
        return self.execution.spark.read.parquet(*paths).drop(_MESSAGE)

    def messages(self, *parts: str) -> Iterator[dict[str, Any]]:
        """In the order of the rows, a few in memory at a time. With `parts`, only those members of each."""
        import pyarrow.parquet as pq

        wanted = [f"{_MESSAGE}.{part}" for part in parts] or [_MESSAGE]
        for file in self.parquet:
            with self._on_disk(file) as path, pq.ParquetFile(path, pre_buffer=False) as opened:
                for batch in opened.iter_batches(_ROWS_AT_A_TIME, columns=wanted):
                    yield from batch.column(0).to_pylist()

    @contextmanager
    def _on_disk(self, file: StoredFile) -> Iterator[str]:
        if file.uri.startswith("/"):
            yield file.uri
            return
        with tempfile.NamedTemporaryFile() as copy:
            copy.writelines(self.execution.stores.of(file.uri).chunks(file))
            copy.flush()
            yield copy.name

    def publish(self, record: BuildRecord, batch: str | None) -> None:
        assert self.send is not None
        self.send(record, batch)
