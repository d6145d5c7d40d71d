"""Sail as an engine."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import version
from typing import Any

from flow_assets.engines.base import Engine, Losses, W
from flow_assets.engines.sail.memory import memory_limit
from flow_assets.engines.sail.reading import NAME_COLUMN, PATH_COLUMN
from flow_assets.engines.sail.recording import SailRecording
from flow_assets.engines.sail.server import limit_memory, observed_by
from flow_assets.engines.sail.session import gateway_of
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import stop_in, stop_marks
from flow_assets.engines.work import Recording

_LOSS = "a value is lost in writing".join(stop_marks(""))


class SailEngine(Engine):
    name = "sail"
    may_reach_s3 = False
    caches = False

    @property
    def version(self) -> str:
        return version("pysail")

    def load_files(
        self, reader: sql.DataFrameReader, paths: list[str], name_column: str | None, path_column: str | None
    ) -> sql.DataFrame:
        wanted = {added: name for added, name in ((NAME_COLUMN, name_column), (PATH_COLUMN, path_column)) if name}
        frame = reader.options(**dict.fromkeys(wanted, "true")).load(paths)
        for added, name in wanted.items():
            frame = frame.withColumn(name, F.col(added)).drop(added)
        return frame

    def configured(self, config: Mapping[str, str]) -> AbstractContextManager[None]:
        limit_memory(memory_limit(config))
        return super().configured(config)

    @contextmanager
    def recording(self, tag: str) -> Iterator[Recording]:
        with observed_by((recording := SailRecording(self.spark)).note):
            yield recording

    def interrupt(self, tag: str) -> None:
        """A query stops with the call that waits for it, so none is left."""

    def write_counting(
        self, frame: sql.DataFrame, losses: Losses, write: Callable[[sql.DataFrame], W]
    ) -> tuple[W, dict[str, Any]]:
        """Sail cannot measure rows while it writes them. So a loss stops the write, and costs two more passes."""
        gateway, measured = gateway_of(self.spark), {}
        gateway.rows_written = None
        stopping = frame if losses.happens is None else frame.where(_stop_if(losses.happens))
        try:
            written = write(stopping)
        except Exception as error:
            # Any other stop comes again, and is then explained from rows that do not have this one.
            if losses.happens is None or not stop_in(f"{error} {error.__cause__}"):
                raise
            measured = frame.agg(*losses.measures).collect()[0].asDict()
            written = write(frame)
        rows = gateway.rows_written
        if rows is None:
            rows = written.read().count() if written.saw_rows else 0
        return written, measured | {"rows": rows}


def _stop_if(condition: sql.Column) -> sql.Column:
    return F.when(condition, F.raise_error(F.lit(_LOSS))).otherwise(True)
