"""The settings that a Spark of ours starts with."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from flow_assets.common.ports import HOST
from flow_assets.common.state_folder import state_folder
from flow_assets.engines.spark.event_folder import private_event_log
from flow_assets.engines.spark.hive_settings import hive_settings
from flow_assets.engines.spark.jdbc_drivers import system_jars
from flow_assets.engines.spark.master import MASTER, REMOTE, installed_settings, master_of
from flow_assets.engines.spark.session import build_settings
from loader.project import Project

JARS, PACKAGES = "spark.jars", "spark.jars.packages"
_QUIET = {
    "spark.ui.showConsoleProgress": "false",
    # It notes the line of our Python behind each column, at several calls to the JVM apiece.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
LOCAL_ONLY = {"spark.driver.host": HOST, "spark.driver.bindAddress": HOST, "spark.ui.enabled": "false"}
_GIB = 1024**3


def machine_memory() -> int:
    """Returns the machine's memory in bytes, or the container's limit if that is lower."""
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            sizes.append(int(Path("/sys/fs/cgroup", limit).read_text()))
    return min(sizes)


def project_settings(project: Project) -> dict[str, str]:
    """Returns the settings that depend only on the project and the machine, not on the process."""
    master, installed = master_of(project), installed_settings()
    own = _without_master(project)
    if master.is_connect:
        return own | {REMOTE: master}
    defaults = _QUIET | (_local_defaults(project) if master.is_local else {})
    if hive := hive_settings(project):
        # Tables are data, which the state folder must not hold.
        defaults.pop("spark.sql.warehouse.dir", None)
    settings = {key: value for key, value in defaults.items() if key not in installed} | hive | own
    settings |= {MASTER: master} if master else {}
    if master.is_local and not installed.keys() & {JARS, PACKAGES} and PACKAGES not in own:
        # After the project's own, which so win.
        settings[JARS] = ",".join(filter(None, [own.get(JARS), *system_jars()]))
    return settings


def session_settings(project: Project) -> dict[str, str]:
    """Returns the settings to apply to a Spark that is already running."""
    return {key: value for key, value in _without_master(project).items() if "spark.eventLog." not in key}


def _without_master(project: Project) -> dict[str, str]:
    return {key: value for key, value in build_settings(project.config).items() if key not in (MASTER, REMOTE)}


def _local_defaults(project: Project) -> dict[str, str]:
    return {
        **LOCAL_ONLY,
        "spark.driver.memory": f"{max(1, min(machine_memory() // 4 // _GIB, max(8, os.cpu_count() or 1)))}g",
        # Or else each task of a shuffle opens 200 files, however few its rows.
        "spark.shuffle.sort.bypassMergeThreshold": "1",
        "spark.sql.warehouse.dir": str(state_folder(project) / "warehouse"),
    }


def start_settings(project: Project) -> dict[str, str]:
    """Returns the settings for a Spark that starts in this process."""
    return with_event_log({"spark.app.name": f"flow-assets: {project.name}"} | project_settings(project))


def with_event_log(settings: Mapping[str, str]) -> dict[str, str]:
    """Adds a private event log, unless the project or the installed Spark configures its own."""
    installed = installed_settings()
    if "spark.eventLog.enabled" not in settings and installed.get("spark.eventLog.enabled", "").lower() != "true":
        return {**settings, **private_event_log()}
    # Spark compresses by default, and task times are read only from a plain log.
    return {**({} if "spark.eventLog.compress" in installed else {"spark.eventLog.compress": "false"}), **settings}
