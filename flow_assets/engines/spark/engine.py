"""Spark as an engine: embedded, warm, or on a cluster."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from flow_assets.common.errors import BuildError
from flow_assets.engines.base import Engine, Losses, W
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.event_log import EventLog
from flow_assets.engines.spark.interrupts import interrupt_all, is_ctrl_c
from flow_assets.engines.spark.tasks import SparkTasks
from flow_assets.engines.work import Recording, Work


@dataclass
class _LoggedWork(Recording):
    log: EventLog
    tag: str
    counts_filters = True

    def work(self) -> Work:
        return SparkTasks(self.log.events(), self.tag)


class SparkEngine(Engine):
    name = "spark"
    may_reach_s3 = True
    caches = True

    @property
    def version(self) -> str:
        return self.spark.version

    def load_files(
        self, reader: sql.DataFrameReader, paths: list[str], name_column: str | None, path_column: str | None
    ) -> sql.DataFrame:
        frame = reader.load(paths)
        for name, member in ((name_column, "file_name"), (path_column, "file_path")):
            if name:
                # Spark gives both as a URL spells them, where a plus is no space.
                spelled = F.replace(frame.metadataColumn("_metadata")[member], F.lit("+"), F.lit("%2B"))
                frame = frame.withColumn(name, F.url_decode(spelled))
        return frame

    @contextmanager
    def recording(self, tag: str) -> Iterator[Recording]:
        yield _LoggedWork(log, tag) if (log := EventLog.of(self.spark)) else Recording()

    def interrupt(self, tag: str) -> None:
        # An embedded Spark knows the tag only on the connection that Ctrl-C has just cut.
        interrupt_all(self.spark) if is_ctrl_c(sys.exception()) else self.spark.interruptTag(tag)

    def write_counting(
        self, frame: sql.DataFrame, losses: Losses, write: Callable[[sql.DataFrame], W]
    ) -> tuple[W, dict[str, Any]]:
        observation = sql.Observation()
        written = write(frame.observe(observation, F.count(F.lit(1)).alias("rows"), *losses.measures))
        # With no row, Spark may have dropped the observation with the rest of the plan.
        observed = observation.get if written.saw_rows else {}
        if written.saw_rows and not observed and not written.read().isEmpty():
            # Through Connect, one that never arrives reads as empty, which would pass for no loss.
            raise BuildError("Spark wrote rows, and did not report its counts", hint="Nothing was published.")
        return written, observed
