"""This process's one session on the warm engine."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass

from flow_assets.common.errors import BuildError
from flow_assets.common.ports import answers
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.launching import CONNECT_MODE
from flow_assets.engines.spark.warm import compatibility, control
from flow_assets.engines.spark.warm.client import open_session
from flow_assets.engines.spark.warm.folder import EngineFolder, EngineRecord
from loader.errors import some
from loader.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Joined:
    project: Project
    folder: EngineFolder
    record: EngineRecord
    spark: sql.SparkSession
    held: ExitStack


_joined: list[_Joined] = []
_lock = threading.Lock()


def join(folder: EngineFolder, project: Project) -> sql.SparkSession | None:
    """Returns a session on the warm engine. Warns and returns None if the engine is incompatible."""
    with _lock:
        if (
            _joined
            and _joined[0].project is project.top
            and folder.supervisor_pid()
            and answers(_joined[0].record.port)
        ):
            return _joined[0].spark
        leave()
        try:
            return _join(folder, project.top)
        except BuildError as error:
            log.warning("this build starts a Spark of its own, without the warm engine: %s", error)
            return None


def session() -> sql.SparkSession | None:
    return _joined[0].spark if _joined else None


@contextmanager
def side_session(spark: sql.SparkSession) -> Iterator[sql.SparkSession]:
    """Opens another session on the same Spark, with its own settings and views."""
    if spark is not session():
        yield spark.newSession()
        return
    joined = _joined[0]
    with closing(joined.folder.take_lease()) as lease, open_session(joined.record, lease.session) as side:
        _apply_settings(side, joined.project, joined.record)
        yield side


def leave() -> None:
    if _joined:
        _joined.pop().held.close()
        os.environ.pop(CONNECT_MODE, None)


def _join(folder: EngineFolder, project: Project) -> sql.SparkSession | None:
    if reason := compatibility.why_impossible(project):
        raise BuildError(reason)
    with ExitStack() as held:
        with folder.controlled():
            lease = held.enter_context(closing(folder.take_lease()))
            if (record := folder.record()) is None:
                return None
            if not folder.running():
                log.warning("the warm engine has died, and is replaced")
                record = control.replace(folder, project, record.idle_seconds)
        spark = held.enter_context(open_session(record, lease.session))
        _apply_settings(spark, project, record)
        os.environ[CONNECT_MODE] = "1"
        _joined.append(_Joined(project, folder, record, spark, held.pop_all()))
        return spark


def _apply_settings(spark: sql.SparkSession, project: Project, record: EngineRecord) -> None:
    """Applies the project's settings, since a session inherits those of whoever started the engine."""
    different = compatibility.differences(wanted := compatibility.startup_inputs(project), record)
    if static := [key for key in different if not (key.startswith("spark.sql.") and spark.conf.isModifiable(key))]:
        hint = "To start it anew for this project, run: flow-assets engine start"
        raise BuildError(f"it was started with another {some(static)}", hint=hint)
    for key in different:
        # A value that Spark refuses is the build's to report.
        with suppress(Exception):
            spark.conf.set(key, wanted[key]) if key in wanted else spark.conf.unset(key)
