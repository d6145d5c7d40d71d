"""The Dagster instance that the command line uses."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from flow_assets.common.state_folder import instance_folder, keeping_state
from flow_assets.engines.spark.start_settings import machine_memory
from loader.project import Project

_CORES_PER_RUN, _MEMORY_PER_RUN = 2, 4 * 1024**3
_ONE_EVENT_LOG = {"module": "dagster._core.storage.event_log", "class": "ConsolidatedSqliteEventLogStorage"}


def runs_that_fit() -> int:
    """Each run may need a Spark of its own."""
    return max(1, min((os.cpu_count() or 1) // _CORES_PER_RUN, machine_memory() // _MEMORY_PER_RUN, 4))


def prepare_instance(project: Project) -> Path:
    """The instance's folder. One that `DAGSTER_HOME` names is the user's, and is left as it is."""
    folder = instance_folder(project)
    with keeping_state(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if is_own_instance() and (settings := _settings_to_write(folder)):
            draft = folder / f".dagster.yaml.{os.getpid()}"
            draft.write_text(yaml.safe_dump(settings))
            draft.replace(folder / "dagster.yaml")
    return folder


def is_own_instance() -> bool:
    return not os.environ.get("DAGSTER_HOME")


def _settings_to_write(folder: Path) -> dict[str, Any] | None:
    """Returns the settings of a new instance, or those of one whose folder was moved or copied."""
    # Dagster's default makes a database for each run, which takes longer than a small run does.
    event_log = {**_ONE_EVENT_LOG, "config": {"base_dir": str(folder / "history")}}
    if not (file := folder / "dagster.yaml").exists():
        has_database_per_run = (folder / "history" / "runs").exists()
        return {
            "telemetry": {"enabled": False},
            "nux": {"enabled": False},
            # By default a run waits for up to five seconds before it starts.
            "run_queue": {"dequeue_interval_seconds": 1},
            "concurrency": {"runs": {"max_concurrent_runs": runs_that_fit()}},
            **({} if has_database_per_run else {"event_log_storage": event_log}),
        }
    # Dagster reports a file that it cannot read.
    with suppress(yaml.YAMLError, UnicodeError, AttributeError, LookupError, TypeError):
        settings: dict[str, Any] = yaml.safe_load(file.read_text())
        stored = settings["event_log_storage"]
        is_ours = stored.items() >= _ONE_EVENT_LOG.items() and stored["config"]["base_dir"].endswith("/dagster/history")
        if is_ours and stored != event_log:
            return settings | {"event_log_storage": event_log}
    return None
