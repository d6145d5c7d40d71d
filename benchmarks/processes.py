"""Times whole processes."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

import psutil

# An installed package has its bytecode, and so does a checkout unless the last of these forbids it.
_UNSET = ("SPARK_REMOTE", "FLOW_ASSETS_", "DAGSTER_HOME", "DBT_", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
_SAME_FOR_ALL = {"SPARK_LOCAL_IP": "127.0.0.1", "DAGSTER_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


class CaseError(Exception):
    """A program failed or gave other rows than its rival, so its time means nothing."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    """The peak of the process and all below it, as seen twice a second."""
    output: str


def environment(**variables: str) -> dict[str, str]:
    return (
        {name: value for name, value in os.environ.items() if not name.startswith(_UNSET)} | _SAME_FOR_ALL | variables
    )


def run(*words: object, folder: Path, **variables: str) -> Timing:
    """Runs a program in `folder`. Returns once its JVM is gone too, which is not timed."""
    command, ended, sizes, below = list(map(str, words)), Event(), [0], set()

    def watch(process: psutil.Process) -> None:
        while not ended.wait(0.5):
            with suppress(psutil.Error):
                below.update(children := process.children(recursive=True))
                sizes.append(sum(each.memory_info().rss for each in (process, *children)))

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment(**variables), stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        ) as process:
            (watcher := Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True)).start()
        seconds = time.perf_counter() - start
        ended.set()
        watcher.join()
        psutil.wait_procs(below, timeout=10)
        output.seek(0), errors.seek(0)
        if process.returncode:
            said = output.read()[-1500:] + errors.read()[-3000:]
            raise CaseError(f"{' '.join(command)} ended with {process.returncode}:\n{said}")
        return Timing(seconds, max(sizes) / 1e6, output.read())
