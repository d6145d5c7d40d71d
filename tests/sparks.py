"""The tests' Spark, in their process or in one of its own."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from flow_assets.engines.spark import sql
from flow_assets.engines.spark.event_folder import LOG_SETTINGS
from tests.connectors.jdbc.servers import DRIVER_JARS
from tests.support import ROOT, killed_at_end

# Java's optimizing compiler and parallel collector would take as much time as the tests' queries.
_FOR_SMALL_QUERIES = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"


def embedded_spark(folder, connect_port):
    (folder / "events").mkdir()
    settings = {
        "spark.master": "local[2]",
        "spark.driver.memory": "3g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.log.level": "OFF",
        **LOG_SETTINGS,
        "spark.eventLog.dir": str(folder / "events"),
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:;databaseName={folder / 'metastore'};create=true",
        "spark.driver.extraJavaOptions": f"{_FOR_SMALL_QUERIES} -Dderby.stream.error.file={folder / 'derby.log'}",
        "spark.jars": ",".join(str(jar.resolve()) for jar in DRIVER_JARS if jar.exists()),
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(connect_port),
    }
    return sql.SparkSession.builder.config(map=settings).getOrCreate()


@contextmanager
def served_spark(folder, connect_port):
    def is_ready():
        assert server.poll() is None
        # The port opens before the server has its own session, without which Spark 4.1 fails each request.
        return (folder / "ready").exists()

    words = [sys.executable, "-m", "tests.sparks", folder, str(connect_port)]
    server = subprocess.Popen(words, stdin=subprocess.PIPE, cwd=ROOT)
    with killed_at_end(server, is_ready, "Spark Connect"):
        # In PySpark 4.1, a Connect session is no context manager.
        session = sql.SparkSession.builder.remote(f"sc://127.0.0.1:{connect_port}").getOrCreate()
        try:
            yield session
        finally:
            session.stop()


if __name__ == "__main__":
    with embedded_spark(Path(sys.argv[1]), sys.argv[2]):
        Path(sys.argv[1], "ready").touch()
        sys.stdin.read()
