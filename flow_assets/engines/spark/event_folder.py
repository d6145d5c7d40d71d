"""A place for the event log of an engine that we start. Plans can quote secrets, so it is private and short-lived."""

import atexit
from functools import cache
from pathlib import Path

from flow_assets.common.temporary_folders import folder_of_this_process

_PREFIX = "flow-assets-events-"
_UNREAD = ("StageSubmitted", "StageCompleted", "TaskStart", "EnvironmentUpdate")
LOG_SETTINGS = {
    "spark.eventLog.enabled": "true",
    "spark.eventLog.compress": "false",
    "spark.eventLog.rolling.enabled": "true",
    "spark.eventLog.includeTaskMetricsAccumulators": "false",
    "spark.eventLog.excludedPatterns": ",".join(f"SparkListener{event}" for event in _UNREAD),
}


def private_event_log() -> dict[str, str]:
    return LOG_SETTINGS | {"spark.eventLog.dir": f"file://{_folder()}"}


def drop_finished_parts() -> None:
    """Deletes all but the latest part of the event log. Call it only while no build is reading."""
    parts = sorted(_folder().glob("*/events_*"), key=lambda file: int(file.name.split("_")[1]))
    for file in parts[:-1]:
        file.unlink(missing_ok=True)


@cache
def _folder() -> Path:
    folder = folder_of_this_process(_PREFIX)
    atexit.register(_empty, folder)
    return folder


def _empty(folder: Path) -> None:
    """Deletes the event files but keeps the folder, which the JVM needs until it exits."""
    for file in folder.glob("*/events_*"):
        file.unlink(missing_ok=True)
