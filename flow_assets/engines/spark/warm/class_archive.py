"""Makes the class archive, from a JVM that has done what builds and the engine do."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from flow_assets.common.errors import BuildError
from flow_assets.common.file_locks import locked
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.spark.java import EXTRA_OPTIONS, class_archive, own_spark, quoted
from flow_assets.engines.spark.master import MASTER
from flow_assets.engines.spark.start_settings import LOCAL_ONLY
from flow_assets.engines.spark.warm.folder import EngineRecord
from flow_assets.engines.spark.warm.server import start_warm
from loader.secrets import redact

_ENDED_IN_ORDER = 128 + signal.SIGTERM
_LINES_SHOWN = 5


def prepare() -> Path:
    if variable := own_spark():
        raise BuildError(f"only the Spark inside PySpark can be prepared, and {variable} names another")
    archive = class_archive()
    if archive.exists() and not os.access(archive.parent, os.W_OK):
        return archive
    # The JVM of a killed attempt may still be writing its own.
    draft = archive.with_name(f"{os.getpid()}.draft")
    try:
        with locked(archive.with_name("lock")):
            for outdated in {*archive.parent.glob("*.jsa"), *archive.parent.glob("*.draft")} - {archive}:
                outdated.unlink()
            if not archive.exists():
                _make(draft)
                draft.replace(archive)
    except OSError as error:
        hint = "Run this as the user who installed flow-assets."
        raise BuildError(f"cannot write to {archive.parent}: {error.strerror}", hint=hint) from error
    return archive


def _make(draft: Path) -> None:
    """Creates the archive in a child process, since this one may already have a Spark."""
    words = [sys.executable, "-P", "-m", __name__, str(draft)]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode or not draft.exists():
        draft.unlink(missing_ok=True)
        said = redact(done.stdout.decode(errors="replace")).splitlines()[-_LINES_SHOWN:]
        raise BuildError("\n  ".join(["Java made no class archive", *said]), hint="Builds work without one.")
    # Java maps the file without checking it, so a power cut must not leave a part.
    with draft.open("rb") as file:
        os.fsync(file.fileno())


def _dump(draft: Path) -> bool:
    """Starts and stops a JVM, which writes the archive as it exits. Returns whether it exited cleanly."""
    with tempfile.TemporaryDirectory() as warehouse:
        settings = {MASTER: "local[2]", "spark.sql.warehouse.dir": warehouse, **LOCAL_ONLY}
        settings[EXTRA_OPTIONS] = quoted(f"-XX:ArchiveClassesAtExit={draft}")
        start_warm(EngineRecord.new(idle_seconds=0), settings)
        (jvm,) = psutil.Process().children()
        jvm.terminate()
        return bool(jvm.wait() == _ENDED_IN_ORDER)


if __name__ == "__main__":
    try:
        sys.exit(0 if _dump(Path(sys.argv[1])) else "It did not end in order.")
    except Exception as error:
        sys.exit(explain(error).message)
