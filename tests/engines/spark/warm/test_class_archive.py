"""`engine prepare`. `make tools` makes this installation's archive, which takes a minute."""

import sys

import pytest

from flow_assets.common.errors import BuildError
from flow_assets.engines.spark.java import class_archive
from flow_assets.engines.spark.warm.class_archive import prepare
from tests.support import command

pytestmark = pytest.mark.on_spark


def test_a_build_takes_sparks_classes_from_the_archive(shop):
    if not class_archive().exists():
        pytest.skip("run: make tools")
    made = class_archive().stat().st_mtime_ns
    assert str(class_archive()) in command("engine", "prepare").stdout
    assert class_archive().stat().st_mtime_ns == made

    shop.define("mappings: {one: {kind: sql, sql: SELECT 1 AS id}}")
    log = shop.data / "classes.log"
    options = f"spark.driver.extraJavaOptions=-XX:+UseSerialGC -Xlog:class+load:file={log}"
    done = shop.command("--conf", options, "mapping", "count", "one")
    assert (done.returncode, done.stdout.strip()) == (0, "1"), done.stderr
    assert "org.apache.spark.SparkContext source: shared objects file" in log.read_text()


def test_a_java_that_fails_is_quoted_and_leaves_no_archive(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Xwrong")
    with pytest.raises(BuildError, match=r"(?s)made no class archive.*-Xwrong"):
        prepare()
    assert [file.name for file in class_archive().parent.iterdir()] == ["lock"]


def test_an_installation_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    (tmp_path / "var").touch()
    with pytest.raises(BuildError, match=f"cannot write to {tmp_path}/var/cache"):
        prepare()


def test_a_spark_of_the_users_own_is_refused():
    done = command("engine", "prepare", env={"SPARK_HOME": "/opt/spark"})
    assert (done.returncode, "SPARK_HOME names another" in done.stderr) == (3, True)
