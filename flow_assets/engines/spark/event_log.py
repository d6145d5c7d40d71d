"""Reads Spark's event log while the engine runs. Task times are nowhere in the DataFrame API."""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from flow_assets.common.disk_space import lack_of_room
from flow_assets.engines.spark import sql

_SECONDS_TO_WAIT = 30
"""How long to wait for the log's next line."""
_SECONDS_ON_FULL_DISK = 1
_WANTED = (b"TaskEnd", b"JobStart", b"SQLExecutionStart", b"SQLAdaptiveExecutionUpdate")


class EventLog:
    """Reads the events that an engine logs after this object is made."""

    def __init__(self, spark: sql.SparkSession, folder: Path, application: str) -> None:
        self._spark, self._folder, self._application = spark, folder, application
        self._offsets = {file: file.stat().st_size for file in self._files()}

    @classmethod
    def of(cls, spark: sql.SparkSession) -> EventLog | None:
        """Open the engine's log, or return None unless it keeps an uncompressed one on this machine."""
        if str(spark.conf.get("spark.eventLog.enabled", "false")).lower() != "true":
            return None
        place = urlsplit(str(spark.conf.get("spark.eventLog.dir", "/tmp/spark-events")))
        if place.scheme in ("", "file"):
            with suppress(OSError):
                log = cls(spark, Path(unquote(place.path)), str(spark.conf.get("spark.app.id", "")))
                return log if log._offsets else None
        return None

    def _files(self) -> list[Path]:
        """List the parts of a rolling log in order, or else the one file."""
        parts = self._folder.glob(f"eventlog_v2_{self._application}/events_*_{self._application}")
        single = self._folder.glob(f"{self._application}.inprogress")
        return [*sorted(parts, key=lambda file: int(file.name.split("_")[1])), *single]

    def events(self) -> list[dict[str, Any]]:
        """Return the events about plans, jobs and tasks that have been logged so far."""
        # Spark logs in order, but from a queue: once this query is there, so is all before it.
        mark = f"flow_assets_end_{uuid.uuid4().hex}"
        self._spark.sql(f"SELECT * FROM VALUES (1) AS marks({mark})").collect()
        events: list[dict[str, Any]] = []
        patience = _SECONDS_ON_FULL_DISK if lack_of_room(self._folder) else _SECONDS_TO_WAIT
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            for line in self._new_lines():
                if mark.encode() in line:
                    return events
                if line.startswith(b'{"Event"') and any(name in line[:120] for name in _WANTED):
                    events.append(json.loads(line))
                deadline = time.monotonic() + patience
            time.sleep(0.005)
        raise TimeoutError("Spark's event log has fallen behind")

    def _new_lines(self) -> Iterator[bytes]:
        for file in self._files():
            with file.open("rb") as stream:
                stream.seek(self._offsets.setdefault(file, 0))
                for line in stream:
                    # Spark is writing this one. Reading on could take its rest for a line of its own.
                    if not line.endswith(b"\n"):
                        return
                    self._offsets[file] += len(line)
                    yield line
