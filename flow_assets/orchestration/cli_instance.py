"""Opens the command line's Dagster instance."""

import dagster as dg

from flow_assets.common.file_locks import locked
from flow_assets.common.lock_waits import lock_timeout
from flow_assets.common.state_folder import keeping_state
from flow_assets.orchestration.instance import prepare_instance
from loader.project import Project


def open_instance(project: Project) -> dg.DagsterInstance:
    folder = prepare_instance(project)
    # Two first commands at once would both create the instance's tables.
    with keeping_state(folder), locked(folder / ".flow-assets.lock", lock_timeout(project)):
        instance = dg.DagsterInstance.from_config(str(folder))
        instance.get_runs(limit=1), instance.all_asset_keys()
    return instance
