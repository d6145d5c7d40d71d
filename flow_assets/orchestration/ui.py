"""Runs Dagster's UI and daemon for one project, as a child process."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import IO

import yaml

from flow_assets.common.errors import BuildError
from flow_assets.common.ports import HOST, answers
from flow_assets.orchestration.instance import prepare_instance
from loader.project import Project

OPTIONS_VARIABLE = "FLOW_ASSETS_SERVED"
_SECONDS_TO_STOP = 60


@contextmanager
def serving(project: Project, port: int, lenient: bool, log: IO[str] | None) -> Iterator[subprocess.Popen[bytes]]:
    """Starts the UI, yields its process once it answers, and stops it afterwards."""
    home = prepare_instance(project)
    options = {"project": str(project.file), **asdict(project.overrides), "lenient": lenient}
    process = subprocess.Popen(
        [sys.executable, "-m", "dagster", "dev", "-w", _workspace(project, home, port), "-h", HOST, "-p", str(port)],
        env=os.environ | {"DAGSTER_HOME": str(home), OPTIONS_VARIABLE: json.dumps(options)},
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
        # A shell ignores SIGINT for its background jobs, and that is the signal that stops Dagster.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        while not answers(port):
            if process.poll() is not None:
                raise BuildError("Dagster's UI did not start", hint=f"See {log.name}." if log else None)
            time.sleep(0.2)
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(_SECONDS_TO_STOP)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            os.killpg(process.pid, signal.SIGKILL)
        Path(_workspace_path(home, port)).unlink(missing_ok=True)


def _workspace_path(home: Path, port: int) -> Path:
    return home / f"flow-assets-workspace-{port}.yaml"


def _workspace(project: Project, home: Path, port: int) -> str:
    module = {"module_name": "flow_assets.orchestration.served", "working_directory": str(home)}
    location = {"python_module": module | {"location_name": project.name.replace("/", "_")}}
    (path := _workspace_path(home, port)).write_text(yaml.safe_dump({"load_from": [location]}))
    return str(path)
