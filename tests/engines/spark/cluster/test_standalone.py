"""Builds on a standalone cluster of two workers."""

import subprocess

import pytest

from tests.engines.spark.cluster.standalone import running_cluster
from tests.minio import with_connector
from tests.support import FLOW_ASSETS, wait_for
from tests.weather_project.expected import assert_matches_expected

# On the first worker, a task leaves a file to say that it has begun, and then stands still.
STALLS = (
    "IF(reflect('java.lang.System', 'getProperty', 'worker', '') != 'first', true,"
    " concat(reflect('java.io.File', 'createTempFile', 'stalled', ''),"
    " reflect('java.lang.Thread', 'sleep', 900000L)) = raw_data)"
)
WAITING_FOR_BOTH = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.cores.max": "2",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, minio):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in minio.environment.items():
            patch.setenv(name, value)
        with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
            yield running


def test_a_local_path_gets_a_warning_and_rows_that_stay_on_a_workers_disk_publish_nothing(shop, cluster):
    shop.define(f"""
        relations: {{out: {{kind: file, format: parquet, location: {cluster.unshared}/out}}}}
        mappings: {{ids: {{kind: sql, sql: SELECT * FROM range(10)}}}}
        targets: {{out: {{kind: relation, mapping: ids, relation: out}}}}
    """)
    shop.write("assets.yml", f"engine: {{master: '{cluster.url}'}}")
    shop.config |= WAITING_FOR_BOTH
    done = shop.command("target", "build", "out")
    assert f"warning: {cluster.unshared}/out is a local path, and Spark runs on {cluster.url}" in done.stderr
    assert (done.returncode, "Spark wrote 10 rows, and 0 arrived" in done.stderr) == (3, True), done.stderr
    assert list(cluster.unshared.rglob("_manifest.json")) == []


def test_the_weather_job_from_s3_to_s3_outlives_a_worker(shop, cluster, bucket, real_data):
    for folder in ("2013", "isd-history"):
        bucket.upload(real_data / "isd" / folder, f"isd/{folder}")
    shop.use_weather_project(f"{bucket.url}/isd")
    shop.environment["basedir"] = f"{bucket.url}/out"
    shop.edit("    partitions:", f'    filter: "{STALLS}"\n    partitions:', "mapping/measurements.yml")
    with_connector(shop)
    shop.config |= WAITING_FOR_BOTH
    words = [*FLOW_ASSETS, *shop.options(), "--spark-master", cluster.url, "job", "build", "main", "year=2013"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as build:
        try:
            wait_for(lambda: build.poll() is not None or any(cluster.folder.glob("first/stalled*")), "a task to stall")
            assert build.poll() is None, build.stdout.read()
        finally:
            cluster.kill("first")
        printed = build.stdout.read()
    assert (build.returncode, "warning" in printed, cluster.alive()) == (0, False, 1), printed

    for key, content in bucket.contents("out").items():
        shop.put(key, content)
    assert_matches_expected(shop, real_data, "2013")
    query = "SELECT value FROM run_metrics WHERE target = 'measurements' AND metric = 'records.out'"
    assert len(set(shop.command("history", "sql", "--csv", query).stdout.splitlines()[1:])) == 1
