"""Opens the command line's Dagster instance."""

import dagster as dg

from flow_assets.common.file_locks import locked
from flow_assets.common.lock_waits import lock_timeout
from flow_assets.common.state_folder import keeping_state
from flow_assets.orchestration.instance import is_own_instance, prepare_instance
from flow_assets.orchestration.sqlite_pool import pool_connections
from loader.project import Project

_NO_CAPTURE = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


def open_instance(project: Project, captures_output: bool = True) -> dg.DagsterInstance:
    """To capture a run's raw output, Dagster starts four processes. The user's own instance always does."""
    overrides = None if captures_output or not is_own_instance() else _NO_CAPTURE
    folder = prepare_instance(project)
    pool_connections(folder)
    # Two first commands at once would both create the instance's tables.
    with keeping_state(folder), locked(folder / ".flow-assets.lock", lock_timeout(project)):
        # Despite its name, this opens the lasting instance in the folder.
        instance = dg.DagsterInstance.local_temp(str(folder), overrides)
        instance.get_runs(limit=1), instance.all_asset_keys()
    return instance
