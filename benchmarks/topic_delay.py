"""Times the way from a message to its published row, through Dagster's daemon and a pulsar-lite broker on loopback."""

import json
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pulsar
import pyarrow.parquet as pq
from pulsar_lite.binary_finder import find_pulsar_lite_binary
from pyspark.sql import SparkSession

from flow_assets.common.ports import free_port

MESSAGES, INTERVAL = 5, 5
MODEL = """
relations:
  events: {kind: pulsar, url: "URL", topic: events, schema: {fields: {name: id, type: int}}}
  stored: {kind: file, format: parquet, location: "${project.basedir}/stored"}
mappings:
  events: {kind: relation, relation: events}
targets:
  stored: {kind: relation, mapping: events, relation: stored, mode: append}
jobs:
  main: {targets: stored}
"""


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


@contextmanager
def connect_server() -> Iterator[str]:
    settings = {
        "spark.master": "local[*]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": (port := free_port()),
    }
    with SparkSession.builder.config(map=settings).getOrCreate():
        yield f"sc://127.0.0.1:{port}"


@contextmanager
def serving(words: Callable[[int], list[str]], folder: Path, stop: signal.Signals) -> Iterator[int]:
    port = free_port()

    def answers() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        words(port),
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(answers)
            yield port
        finally:
            process.send_signal(stop)


def published(folder: Path) -> list[int]:
    try:
        return sorted(n for file in folder.glob("stored/*.parquet") for n in pq.read_table(file)["id"].to_pylist())
    except FileNotFoundError:
        return []


def delay(folder: Path, producer: pulsar.Producer) -> float:
    """For one message, sent at a random moment between ticks once the run before it has had time to end."""
    time.sleep(INTERVAL * (1 + random.random()))
    number = len(published(folder))
    start = time.monotonic()
    producer.send(json.dumps({"id": number}).encode())
    wait_for(lambda: published(folder) == list(range(number + 1)))
    return time.monotonic() - start


def measure(label: str, folder: Path, producer: pulsar.Producer, *options: str) -> float:
    command = [sys.executable, "-m", "flow_assets", *options, "ui", "-p"]
    with serving(lambda port: [*command, str(port)], folder, signal.SIGINT):
        # The first also waits for the daemon to start, and for a server to warm up.
        delays = [delay(folder, producer) for _ in range(MESSAGES + 1)][1:]
    median = statistics.median(delays)
    print(f"{label}: median {median:.1f} s, {min(delays):.1f} to {max(delays):.1f} s, load {os.getloadavg()[0]:.1f}")
    return median


def main() -> None:
    for name in ("DAGSTER_HOME", "FLOW_ASSETS_HOME", "SPARK_REMOTE"):
        os.environ.pop(name, None)
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    lite = str(find_pulsar_lite_binary())
    with (
        tempfile.TemporaryDirectory() as name,
        serving(lambda port: [lite, "--addr", f"127.0.0.1:{port}"], folder := Path(name), signal.SIGKILL) as port,
    ):
        url, quiet = f"pulsar://127.0.0.1:{port}", pulsar.FileLogger(pulsar.LoggerLevel.Error, os.devnull)
        (folder / "project.yml").write_text("name: bench\nmodules: [model.yml]")
        (folder / "model.yml").write_text(MODEL.replace("URL", url))
        (folder / "assets.yml").write_text(f"sensors: {{main: {{interval: {INTERVAL}s}}}}")
        with closing(pulsar.Client(url, logger=quiet)) as client:
            producer = client.create_producer("events")
            cold = measure("a Spark for each run", folder, producer)
            with connect_server() as remote:
                warm = measure("a Spark Connect server", folder, producer, "--spark-master", remote)
    print(f"ratio: {cold / warm:.1f}")


if __name__ == "__main__":
    main()
