"""The Dagster instance that the command line uses."""

import os
from pathlib import Path

import yaml

from flow_assets.common.state_folder import instance_folder, keeping_state
from flow_assets.engines.spark.start_settings import machine_memory
from loader.project import Project

_CORES_PER_RUN, _MEMORY_PER_RUN = 2, 4 * 1024**3


def runs_that_fit() -> int:
    """Each run may need a Spark of its own."""
    return max(1, min((os.cpu_count() or 1) // _CORES_PER_RUN, machine_memory() // _MEMORY_PER_RUN, 4))


def prepare_instance(project: Project) -> Path:
    """The instance's folder. One that `DAGSTER_HOME` names is the user's, and is left as it is."""
    folder = instance_folder(project)
    settings = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "concurrency": {"runs": {"max_concurrent_runs": runs_that_fit()}},
    }
    with keeping_state(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not os.environ.get("DAGSTER_HOME") and not (folder / "dagster.yaml").exists():
            draft = folder / f".dagster.yaml.{os.getpid()}"
            draft.write_text(yaml.safe_dump(settings))
            draft.replace(folder / "dagster.yaml")
    return folder
