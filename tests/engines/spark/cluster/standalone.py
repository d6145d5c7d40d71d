"""A real standalone master with its workers, on loopback."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import pyspark
import pytest

from tests.support import free_port, wait_for

HOME = Path(pyspark.__file__).parent
WORKERS = ("first", "second")


@dataclass
class Cluster:
    folder: Path
    port: int
    page: int
    workers: dict

    @property
    def url(self):
        return f"spark://127.0.0.1:{self.port}"

    @property
    def unshared(self):
        """A folder where each worker has a disk of its own."""
        return self.folder / "unshared"

    def alive(self):
        with suppress(OSError), urlopen(f"http://127.0.0.1:{self.page}/json/") as reply:
            return json.load(reply)["aliveworkers"]

    def kill(self, worker):
        """With its executors, as when its machine fails."""
        os.killpg(self.workers[worker].pid, signal.SIGKILL)


@contextmanager
def _daemon(folder, role, arguments, java_options="", prefix=()):
    folder.mkdir()
    environment = {
        "SPARK_HOME": str(HOME),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_DAEMON_MEMORY": "256m",
        "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false",
        # Executors inherit these.
        "JAVA_TOOL_OPTIONS": f"-XX:TieredStopAtLevel=1 -Djava.io.tmpdir={folder} {java_options}",
    }
    words = [*prefix, HOME / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1", *arguments]
    with (folder / "log").open("w") as log:
        options = {"stdout": log, "stderr": log, "start_new_session": True}
        process = subprocess.Popen(list(map(str, words)), env=os.environ | environment, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def running_cluster(folder):
    """A task can tell its worker by Java's property `worker`."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("this test mounts a disk for each worker, which needs root on Linux")
    cluster = Cluster(folder, free_port(), free_port(), {})
    cluster.unshared.mkdir()
    own_disk = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', cluster.unshared]
    with ExitStack() as daemons:
        ports = ["--port", cluster.port, "--webui-port", cluster.page]
        daemons.enter_context(_daemon(folder / "master", "master.Master", ports))
        wait_for(lambda: cluster.alive() == 0, "the master to start")
        for name in WORKERS:
            words = ["--cores", 1, "--memory", "1g", "--webui-port", 0, "--work-dir", folder / name, cluster.url]
            worker = _daemon(folder / name, "worker.Worker", words, f"-Dworker={name}", own_disk)
            cluster.workers[name] = daemons.enter_context(worker)
        wait_for(lambda: cluster.alive() == len(WORKERS), "the workers to register")
        yield cluster
