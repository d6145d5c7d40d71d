"""The life of the Sail server: who can reach it, its memory, signals, forks and temporary files."""

import os
import signal
import socket
import subprocess
import sys
import textwrap

import psutil
import pytest
from pyarrow import parquet

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import memory, server
from flow_assets.engines.sail.memory import MEMORY_LIMIT, memory_limit
from flow_assets.engines.sail.server import Server, running_server, temporary_folder
from flow_assets.engines.spark import F
from tests.engines.sail.test_writing import on_sail
from tests.support import wait_for

PRELUDE = """
import os, signal, sys, threading, time
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.session import sail_session
from flow_assets.engines.spark import using_connect
signal.signal(signal.SIGINT, signal.default_int_handler)
with sail_session() as sail, using_connect(True):
"""


def started(script, folder):
    program = PRELUDE + textwrap.indent(textwrap.dedent(script), "    ")
    environment = os.environ | {"TMPDIR": str(folder), "PYTHONUNBUFFERED": "1"}
    return subprocess.Popen([sys.executable, "-c", program], env=environment, stdout=subprocess.PIPE, text=True)


def output_of(process):
    try:
        text = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return text.splitlines()


def test_no_other_client_can_connect():
    with on_sail() as sail:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(running_server().address)
        assert sail.range(3).count() == 3


def test_a_server_that_another_client_has_reached_first_is_given_up(monkeypatch):
    stop_listening = server.stop_listening

    def after_another(address):
        with socket.create_connection(address, timeout=60) as other:
            assert other.recv(1), "the server greets whom it has accepted"
            stop_listening(address)

    monkeypatch.setattr(server, "stop_listening", after_another)
    with pytest.raises(NeedsSpark, match="another client"):
        Server(1 << 20)


@pytest.mark.parametrize(
    ("setting", "megabytes"), [(None, 2048), ("512m", 512), ("1GB", 1024), ("700", 700), ("1t", 3072)]
)
def test_the_memory_limit_follows_the_drivers_and_the_containers(monkeypatch, setting, megabytes):
    monkeypatch.setattr(memory, "machine_memory", lambda: 4 << 30)
    assert memory_limit({"spark.driver.memory": setting} if setting else {}) == megabytes << 20


def temporary_files():
    return {each for each in temporary_folder().rglob("*") if each.is_file()}


def test_an_aggregation_beyond_the_limit_spills_and_a_join_is_left_to_spark(tmp_path, monkeypatch):
    cores = os.cpu_count()
    monkeypatch.setattr(server, "_limit", type(server._limit)("limit", default=None))
    monkeypatch.setenv(MEMORY_LIMIT, str(32 * cores << 20))
    size, of_other_tests = 3_000_000 * cores, temporary_files()
    with on_sail() as sail:
        rows = sail.range(size).selectExpr("id", "id % 1000 AS key")
        rows.groupBy("id").agg(F.max("key").alias("key")).write.parquet(f"file://{tmp_path}/grouped")
        assert parquet.ParquetDataset(tmp_path / "grouped").read(["key"]).num_rows == size
        with pytest.raises(NeedsSpark, match=r"memory pool|allocate"):
            rows.join(rows.toDF("id", "other"), "id").write.parquet(f"file://{tmp_path}/joined")
    wait_for(lambda: temporary_files() <= of_other_tests, "the spills to go", 30)


def test_a_query_that_idles_is_left_to_spark_but_not_one_whose_caller_idles(tmp_path):
    process = started(
        """
        from pyspark.sql.connect import functions, proto
        from flow_assets.engines.sail import server, watchdog
        watchdog.IDLE_SECONDS = 0.3
        numbers, rows = proto.Relation(range=proto.Range(start=0, end=10**6, step=1)), 0
        for table in server.running_server().tables(numbers):
            time.sleep(0 if rows else 1)
            rows += len(table)
        print(rows)
        waiting = functions.udf(lambda _: time.sleep(600))("id").to_plan(sail.client)
        stuck = proto.Relation(project=proto.Project(input=numbers, expressions=[waiting]))
        try:
            list(server.running_server().tables(stuck))
        except NeedsSpark as needs:
            print(needs.reason)
        os._exit(0)
        """,
        tmp_path,
    )
    assert output_of(process) == ["1000000", "a query in which Sail made no progress"]


def test_no_thread_runs_in_the_child_that_becomes_java(tmp_path, monkeypatch):
    monkeypatch.delenv("GRPC_ENABLE_FORK_SUPPORT")
    script = """
        import subprocess
        sail.range(1).count()
        subprocess.run(["true"], preexec_fn=lambda: print(len(os.listdir("/proc/self/task"))))
    """
    assert output_of(started(script, tmp_path)) == ["1"]


def test_ctrl_c_stops_the_query_and_not_the_server(tmp_path):
    process = started(
        """
        sail.range(1).count()
        try:
            print("computing")
            sail.range(10**15).where("id % 7 = 8 - id % 2").count()
        except KeyboardInterrupt:
            print(sail.range(3).count())
        before = -1
        while time.process_time() - before > 0.02:
            before = time.process_time()
            time.sleep(0.5)
        print("idle")
        """,
        tmp_path,
    )
    assert process.stdout.readline() == "computing\n"
    used = (child := psutil.Process(process.pid)).cpu_times().user
    wait_for(lambda: child.cpu_times().user > used + 0.3, "the query to run")
    process.send_signal(signal.SIGINT)
    assert output_of(process) == ["3", "idle"]
    assert list(tmp_path.iterdir()) == []


def test_a_forked_process_goes_to_spark_and_leaves_its_parent_alone(tmp_path):
    script = """
        kept = sail.range(3).localCheckpoint()
        if not os.fork():
            try:
                sail.range(2).count()
            except NeedsSpark as needs:
                print(needs.reason)
            os._exit(0)
        os.wait()
        print(kept.count())
    """
    assert output_of(started(script, tmp_path)) == ["a process that was forked after Sail had started", "3"]


def test_a_later_process_removes_the_files_of_a_killed_one(tmp_path):
    with started("kept = sail.range(3).localCheckpoint(); print(); time.sleep(600)", tmp_path) as killed:
        killed.stdout.readline()
        killed.kill()
    [checkpoint] = tmp_path.glob("*/*.arrow")
    os.utime(checkpoint.parent, (0, 0))
    assert output_of(started("print(sail.range(3).count())", tmp_path)) == ["3"]
    assert list(tmp_path.iterdir()) == []
