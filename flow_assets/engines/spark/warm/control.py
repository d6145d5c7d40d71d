"""Starts and stops the engine's supervisor process."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from flow_assets.common.errors import BuildError
from flow_assets.common.lock_waits import lock_timeout
from flow_assets.common.state_folder import keeping_state, state_folder
from flow_assets.engines.spark.java import require_java
from flow_assets.engines.spark.master import master_of, require_usable
from flow_assets.engines.spark.start_settings import project_settings
from flow_assets.engines.spark.warm import compatibility
from flow_assets.engines.spark.warm.folder import WATCHING, EngineFolder, EngineRecord
from flow_assets.engines.spark.warm.supervisor import StartRequest
from loader.errors import counted, some
from loader.project import Project
from loader.secrets import known_secrets

_SECONDS_TO_START, _SECONDS_TO_STOP = 600, 30


def start(project: Project, idle_seconds: float) -> bool:
    """Starts the engine. Returns False if a compatible one was already running."""
    if reason := compatibility.why_unwanted(project) or compatibility.why_impossible(project):
        raise BuildError(f"this project cannot use the engine: {reason}")
    folder = EngineFolder(state_folder(project), lock_timeout(project))
    folder.prepare()
    with folder.controlled():
        if record := folder.running():
            if not (different := compatibility.differences(compatibility.startup_inputs(project), record)):
                folder.write(record.model_copy(update={"idle_seconds": idle_seconds}))
                return False
            if users := len(folder.leases(taken=True)):
                raise BuildError(
                    f"an engine with another {some(different)} has {counted(users, 'user')}",
                    hint="Wait for them, or end it with: flow-assets engine stop",
                )
        replace(folder, project, idle_seconds)
        return True


def replace(folder: EngineFolder, project: Project, idle_seconds: float) -> EngineRecord:
    """Stops any engine, starts a new one and waits until it is ready. The caller holds the control lock."""
    settings = project_settings(project)
    require_usable(master_of(project), settings)
    require_java()
    _end(folder)
    record = EngineRecord.new(idle_seconds)
    record = record.model_copy(
        update={"makeup": compatibility.digests(compatibility.startup_inputs(project), record.token)}
    )
    supervisor = _spawn(
        folder, StartRequest(state=folder.state, record=record, settings=settings, secrets=known_secrets())
    )
    try:
        while not folder.record():
            if supervisor.poll() is not None or time.time() > record.started + _SECONDS_TO_START:
                raise BuildError("the engine did not start", hint=f"See {folder.log}.")
            time.sleep(0.05)
    except BaseException:
        supervisor.terminate()
        raise
    return record


def _spawn(folder: EngineFolder, request: StartRequest) -> subprocess.Popen[bytes]:
    with keeping_state(folder.state), folder.log.open("w") as log:
        # With -P, a module in the working directory cannot stand in for a library.
        words = [sys.executable, "-P", "-m", "flow_assets.engines.spark.warm.supervisor"]
        supervisor = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True)
    assert supervisor.stdin is not None
    with supervisor.stdin:
        supervisor.stdin.write(request.model_dump_json().encode())
    return supervisor


def stop(folder: EngineFolder) -> bool:
    """Stops the engine. Returns False if none was running."""
    if not folder.path.is_dir():
        return False
    with folder.controlled():
        return _end(folder)


def _end(folder: EngineFolder) -> bool:
    folder.forget()
    if (pid := folder.supervisor_pid()) is None:
        return False
    deadline = time.monotonic() + _SECONDS_TO_STOP
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
        while folder.supervisor_pid():
            if time.monotonic() > deadline:
                os.killpg(pid, signal.SIGKILL)
            time.sleep(0.05)
    return True


@contextmanager
def temporary_engine(project: Project, say: Callable[[str], None], is_needed: bool = True) -> Iterator[None]:
    """Keeps the running engine from idling out, or else, if one is needed, starts one that ends with the block."""
    if compatibility.why_unwanted(project):
        yield
        return
    folder = EngineFolder(state_folder(project), lock_timeout(project))
    try:
        with closing(folder.take_lease(WATCHING)):
            if is_needed and (
                reason := compatibility.why_impossible(project) or _start_unless_up(folder, project, say)
            ):
                say(f"Each run starts a Spark of its own, without the warm engine: {reason}")
            yield
    finally:
        with folder.controlled():
            if (record := folder.record()) and not record.idle_seconds and not folder.leases(taken=True):
                _end(folder)


def _start_unless_up(folder: EngineFolder, project: Project, say: Callable[[str], None]) -> str | None:
    """Starts the engine unless it is running. Returns the error message if that fails."""
    with folder.controlled():
        if not folder.running():
            say("Starting the warm engine")
            try:
                replace(folder, project, idle_seconds=0)
            except BuildError as error:
                return str(error)
    return None
