"""The process that holds the engine's JVM, cleans up after its users, and ends it when it is idle."""

from __future__ import annotations

import atexit
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

from flow_assets.common.output_redaction import RedactingPipe
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.spark.event_folder import drop_finished_parts
from flow_assets.engines.spark.warm.client import open_session
from flow_assets.engines.spark.warm.disk_space import DeletedFileWatch, collect_garbage
from flow_assets.engines.spark.warm.folder import WATCHING, EngineFolder, EngineRecord
from flow_assets.engines.spark.warm.server import start_warm
from loader.secrets import remember

_TICK_SECONDS = 0.25
_FATAL = ("java.lang.OutOfMemoryError", "# A fatal error", "# There is insufficient memory")


class StartRequest(BaseModel):
    """What the supervisor needs to start. It comes through standard input, since it holds secrets."""

    state: Path
    record: EngineRecord
    settings: dict[str, str]
    secrets: list[str]


def _clean_up(folder: EngineFolder, record: EngineRecord, engine: sql.SparkSession) -> None:
    """Cancels the Spark jobs of ended clients, and frees caches and disk space once no client is building."""
    ended = folder.leases(taken=False)
    for lease in ended:
        with suppress(Exception), open_session(record, lease.stem) as spark:
            spark.interruptAll()
        lease.unlink(missing_ok=True)
    if not ended:
        return
    with folder.controlled(wait=False) as is_alone:
        if not is_alone or any(lease.suffix != WATCHING for lease in folder.leases(taken=True)):
            return
        engine.catalog.clearCache()
        drop_finished_parts()
        _end_python_workers()
    collect_garbage(engine)


def _end_python_workers() -> None:
    """Ends the Python workers, which Spark starts for each session and never stops."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "pyspark.daemon" in process.cmdline():
                process.terminate()


@contextmanager
def _logging_only_the_start() -> Iterator[None]:
    """Logs only startup and fatal errors, since later output may hold secrets that are unknown here."""
    is_starting = True
    pipe = RedactingPipe(2, lambda line: line if is_starting or line.startswith(_FATAL) else "")
    for descriptor in (1, 2):
        os.dup2(pipe.entry, descriptor)
    atexit.register(pipe.close)
    yield
    is_starting = False


def _serve(folder: EngineFolder, token: str, engine: sql.SparkSession) -> None:
    """Serves until the engine is idle for too long, its record is removed, or the JVM exits."""
    last_used, deleted = time.monotonic(), DeletedFileWatch(engine)
    while (record := folder.record()) and record.token == token and os.waitpid(-1, os.WNOHANG) == (0, 0):
        _clean_up(folder, record, engine)
        deleted.check()
        if folder.leases(taken=True):
            last_used = time.monotonic()
        elif time.monotonic() - last_used > record.idle_seconds:
            with folder.controlled(wait=False) as is_alone:
                if is_alone and not folder.leases(taken=True):
                    return folder.forget()
        time.sleep(_TICK_SECONDS)
    return None


def _end_children() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(0, signal.SIGTERM)
    with suppress(ChildProcessError):
        while True:
            os.wait()


def main() -> None:
    request = StartRequest.model_validate_json(sys.stdin.read())
    for secret in [*request.secrets, request.record.token]:
        remember(secret)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = EngineFolder(request.state)
    with folder.supervising():
        try:
            with _logging_only_the_start():
                engine = start_warm(request.record, request.settings)
            folder.write(request.record)
            _serve(folder, request.record.token, engine)
        except KeyboardInterrupt:
            folder.forget()
        except Exception as error:
            print(explain(error).message, flush=True)
        finally:
            _end_children()


if __name__ == "__main__":
    main()
