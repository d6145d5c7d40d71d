"""Gives a project its Spark: a Connect server, the warm engine, or one that starts in this process."""

from __future__ import annotations

from flow_assets.common.lock_waits import lock_timeout
from flow_assets.common.state_folder import state_folder
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.launching import SessionWith, built_session, launch
from flow_assets.engines.spark.master import installed_settings, master_of, require_usable
from flow_assets.engines.spark.session import has_expired, is_connect, running_session
from flow_assets.engines.spark.start_settings import project_settings, session_settings, start_settings
from flow_assets.engines.spark.warm import session
from flow_assets.engines.spark.warm.compatibility import why_unwanted
from flow_assets.engines.spark.warm.folder import EngineFolder
from loader.project import Project


def start_spark(project: Project, session_with: SessionWith = built_session) -> sql.SparkSession:
    master, folder = master_of(project), EngineFolder(state_folder(project), lock_timeout(project))
    has_other = running_session() not in (None, session.session())
    # A supervisor without a record is starting.
    is_there = folder.record() or folder.supervisor_pid()
    if is_there and not (has_other or why_unwanted(project)) and (warm := session.join(folder, project)):
        return warm
    session.leave()
    running = running_session()
    # The builder would go on handing it out.
    if running and is_connect(running) and has_expired(running):
        running.stop()
        running = None
    if running is None:
        require_usable(master, installed_settings() | project.config)
    if master.is_connect:
        return session_with(project_settings(project))
    if running is None:
        return launch(start_settings(project), session_with)
    # It may be the user's own, which must not come to name our master and event log in place of its own.
    return running if is_connect(running) else session_with(session_settings(project))
